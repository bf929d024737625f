package auth

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"maps"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.uber.org/zap"

	"github.com/stepstead/stepstead/internal/source"
)

// signingKeysKept is enough for two days of a few regions.
const signingKeysKept = 32

// Keys are the access keys and the identities in a file.
type Keys struct {
	// Sealer must be set before an identity is used.
	Sealer Sealer

	file       *keyFile
	current    atomic.Pointer[map[string]*key]
	identities atomic.Pointer[identities]
	sessions   *lru.Cache[string, *sessionKey] // by token
}

type key struct {
	caller      Caller
	secret      string
	fingerprint string
	signingKeys *lru.Cache[string, []byte] // by scope
	revoke      context.CancelFunc
}

// LoadKeys reads a file of access keys. Its errors quote no secret.
func LoadKeys(path string) (*Keys, error) {
	text, err := source.ReadText(path)
	if err != nil {
		return nil, err
	}
	file := parseKeyFile(path, text)
	keys, keysErr := file.keys()
	identities, identitiesErr := file.usableIdentities()
	if err := errors.Join(keysErr, identitiesErr); err != nil {
		return nil, err
	}
	k := &Keys{file: file}
	k.current.Store(&keys)
	k.replaceIdentities(identities, false)
	k.sessions, _ = lru.New[string, *sessionKey](sessionsKept) // fails only for a size below one
	return k, nil
}

// Watch follows changes to the file and to the secrets that it names, until ctx ends. Call it once.
//
// A key works only while the file shows that it should, since any edit may have been meant to revoke it.
func (k *Keys) Watch(ctx context.Context, logger *zap.Logger) {
	file, wasChanging := k.file, false
	watch(ctx, logger, "the access keys", "those that the fault may touch are refused", func() (changed bool, err error) {
		text, readErr := source.ReadText(file.path) // a file that cannot be read has no keys
		changing := text != file.text
		if changing {
			file = parseKeyFile(file.path, text)
		}
		// The file may be half written, so a change gets one more reading before it applies.
		justChanged := changing && !wasChanging
		if wasChanging = changing; justChanged {
			return false, nil
		}
		keys, keysErr := file.keys()
		identities, identitiesErr := file.usableIdentities()
		// Part of a file may be valid and yet lack a Deny, so it may only confirm keys as they are.
		onlyUnchanged := changing || file.fault != nil
		keysChanged, identitiesChanged := k.replace(keys, onlyUnchanged), k.replaceIdentities(identities, onlyUnchanged)
		return keysChanged || identitiesChanged, cmp.Or(readErr, errors.Join(keysErr, identitiesErr))
	})
}

// replace makes keys the current ones, and revokes those that they lack or change.
func (k *Keys) replace(keys map[string]*key, onlyUnchanged bool) (changed bool) {
	former := *k.current.Load()
	for id, read := range keys {
		if known := former[id]; known != nil && known.fingerprint == read.fingerprint {
			keys[id] = known
		} else if onlyUnchanged {
			delete(keys, id)
		}
	}
	k.current.Store(&keys)
	for id, known := range former {
		if keys[id] != known {
			known.revoke()
		}
	}
	return !maps.Equal(keys, former)
}

func (k *Keys) find(accessKeyID string) *key { return (*k.current.Load())[accessKeyID] }

// Check returns the owner of a key, if that is its secret.
func (k *Keys) Check(accessKeyID, secret string) (Caller, bool) {
	found := k.find(accessKeyID)
	// Digests are compared, so that the time taken does not reveal the length of the secret.
	if found == nil || subtle.ConstantTimeCompare([]byte(digest([]byte(secret))), []byte(digest([]byte(found.secret)))) == 0 {
		return Caller{}, false
	}
	return found.caller, true
}

// Lookup returns the owner of a key, for a caller who has already been authenticated. The
// fingerprint changes with anything about the key, and is the same on every replica.
func (k *Keys) Lookup(accessKeyID string) (caller Caller, fingerprint string, ok bool) {
	found := k.find(accessKeyID)
	if found == nil {
		return Caller{}, "", false
	}
	return found.caller, found.fingerprint, true
}

package auth

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/stepstead/stepstead/codec"
)

// SessionTokenPrefix tells Stepstead's session tokens from those of AWS.
const SessionTokenPrefix = "stepstead."

// A Purpose is what a session is for. A token of one is worthless for another.
type Purpose string

const (
	ForAPI     Purpose = "session of the API"
	ForConsole Purpose = "session of the console"
)

const (
	// PersonSessionLife is the longest that a person stays signed in.
	PersonSessionLife = 12 * time.Hour
	// sessionsKept is how many sessions are remembered, so that their requests cost no decryption.
	sessionsKept = 10_000
)

// A Sealer seals sessions for all replicas. Open returns [codec.ErrCorrupt] for a text that it did not seal.
type Sealer interface {
	Seal(ctx context.Context, purpose string, data []byte) (string, error)
	Open(ctx context.Context, purpose, text string) ([]byte, error)
}

// A Session is a grant for a while, with the key that signs its requests. Its token holds all of it.
type Session struct {
	Grant   *Grant    `json:"grant"`
	KeyID   string    `json:"keyId"`
	Secret  string    `json:"secret"`
	Expires time.Time `json:"expires"`
}

// NewSession returns a session and its token.
func (k *Keys) NewSession(ctx context.Context, purpose Purpose, grant *Grant, expires time.Time) (s Session, token string, _ error) {
	s = Session{Grant: grant, KeyID: "STEP" + rand.Text()[:16], Secret: rand.Text() + rand.Text(), Expires: expires.UTC().Truncate(time.Second)}
	data, err := json.Marshal(s)
	if err == nil {
		token, err = k.Sealer.Seal(ctx, string(purpose), data)
	}
	return s, SessionTokenPrefix + token, err
}

// OpenSession returns a session that may have expired, and its caller. A token that is refused gets an [*Error].
func (k *Keys) OpenSession(ctx context.Context, purpose Purpose, token string) (s Session, _ Caller, _ error) {
	sealed, isOurs := strings.CutPrefix(token, SessionTokenPrefix)
	if !isOurs {
		return s, Caller{}, UnrecognizedClient.errorf("%s It is not from this server, whose keys take no session token: unset AWS_SESSION_TOKEN.", unrecognized)
	}
	ended := UnrecognizedClient.errorf("%s No identity in the access file gives it its role any more.", unrecognized)
	if len(k.currentIdentities().list) == 0 {
		return s, Caller{}, ended
	}
	data, err := k.Sealer.Open(ctx, string(purpose), sealed)
	if errors.Is(err, codec.ErrCorrupt) {
		err = UnrecognizedClient.errorf(unrecognized)
	} else if err == nil {
		err = json.Unmarshal(data, &s)
	}
	if err != nil {
		return s, Caller{}, err
	}
	caller, ok := k.Resolve(s.Grant)
	if !ok {
		return s, caller, ended
	}
	return s, caller, nil
}

// A sessionKey is the key of a session that has been opened.
type sessionKey struct {
	key
	id      string
	expires time.Time
}

// keyOfSession returns the key even if it has expired, for the audit log.
func (k *Keys) keyOfSession(ctx context.Context, accessKeyID, token string, now time.Time) (*key, error) {
	found, known := k.sessions.Get(token)
	if !known || found.caller.valid.Err() != nil {
		s, caller, err := k.OpenSession(ctx, ForAPI, token)
		if err != nil {
			return nil, err
		}
		found = &sessionKey{key: key{caller: caller, secret: s.Secret}, id: s.KeyID, expires: s.Expires}
		found.signingKeys, _ = lru.New[string, []byte](signingKeysKept) // fails only for a size below one
		k.sessions.Add(token, found)
	}
	switch {
	case found.id != accessKeyID:
		return nil, UnrecognizedClient.errorf(unrecognized)
	case !now.Before(found.expires):
		return &found.key, ExpiredSession.errorf("The security token included in the request is expired")
	default:
		return &found.key, nil
	}
}

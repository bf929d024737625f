package store

import (
	"context"
	"crypto/hmac"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"sync/atomic"

	"github.com/stepstead/stepstead/codec"
)

// A SessionSealer seals what callers carry with them, so that any replica can open it and no row is needed.
//
// The installation's keys seal it, so it stops opening when its key is removed. A keyed digest goes
// before it, because otherwise a made-up header would cost a call to the key service.
type SessionSealer struct {
	store     *Store
	digestKey atomic.Pointer[SearchKey]
}

// SessionSealer returns a new one.
func (s *Store) SessionSealer() *SessionSealer { return &SessionSealer{store: s} }

const sessionDigestBytes = 8

// Seal returns text that is fit for a header or a cookie, and opens only for the same purpose.
func (s *SessionSealer) Seal(ctx context.Context, purpose string, data []byte) (string, error) {
	sealed, err := s.store.options.Keyring.Store(codec.Key{}).Seal(ctx, data, []byte(purpose))
	if err != nil {
		return "", err
	}
	digest, err := s.digest(ctx, sealed)
	return base64.RawURLEncoding.EncodeToString(append(digest, sealed...)), err
}

// Open returns [codec.ErrCorrupt] for any text that will never open.
func (s *SessionSealer) Open(ctx context.Context, purpose, text string) ([]byte, error) {
	raw, err := base64.RawURLEncoding.Strict().DecodeString(text)
	if err != nil || len(raw) < sessionDigestBytes {
		return nil, codec.ErrCorrupt
	}
	given, sealed := raw[:sessionDigestBytes], raw[sessionDigestBytes:]
	if digest, err := s.digest(ctx, sealed); err != nil {
		return nil, err
	} else if !hmac.Equal(given, digest) {
		return nil, codec.ErrCorrupt
	}
	data, err := s.store.options.Keyring.Store(codec.Key{}).Open(ctx, sealed, []byte(purpose))
	if errors.Is(err, codec.ErrUnknownKey) {
		return nil, codec.ErrCorrupt
	}
	return data, err
}

func (s *SessionSealer) digest(ctx context.Context, sealed []byte) ([]byte, error) {
	if s.digestKey.Load() == nil {
		if err := s.store.MakeSearchKey(ctx); err != nil {
			return nil, err
		}
		key, err := s.store.SearchKey(ctx)
		if err != nil {
			return nil, err
		}
		s.digestKey.Store(&key)
	}
	return binary.BigEndian.AppendUint64(nil, uint64(s.digestKey.Load().Term("session", string(sealed)))), nil
}

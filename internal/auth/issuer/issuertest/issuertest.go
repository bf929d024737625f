// Package issuertest runs OpenID Connect issuers on loopback.
package issuertest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
)

// Audience is that of a token, unless it is given another.
const Audience = "stepstead"

// Claims are those of a token.
type Claims map[string]any

// A Signer is an issuer that signs whatever a test asks it to.
type Signer struct {
	URL string
	// Requests counts those that it has had.
	Requests atomic.Int64

	t   testing.TB
	key atomic.Pointer[signingKey]
}

type signingKey struct {
	*ecdsa.PrivateKey
	id string
}

// NewSigner starts one. Among its algorithms it lists two that must never be accepted.
func NewSigner(t testing.TB) *Signer {
	s := &Signer{t: t}
	s.Rotate()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.Requests.Add(1)
		key := s.key.Load()
		published := oidctest.Server{
			PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: key.id, Algorithm: oidc.ES256}},
			Algorithms: []string{oidc.ES256, "HS256", "none"},
		}
		published.SetIssuer("http://" + r.Host)
		published.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Rotate replaces its key.
func (s *Signer) Rotate() {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(s.t, err)
	s.key.Store(&signingKey{key, rand.Text()})
}

// Payload returns those of a valid token, with any that are given in their place.
func (s *Signer) Payload(claims Claims) string {
	all := Claims{"iss": s.URL, "aud": Audience, "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(all, claims)
	text, err := json.Marshal(all)
	check(s.t, err)
	return string(text)
}

// Token returns the signed [Signer.Payload].
func (s *Signer) Token(claims Claims) string {
	key := s.key.Load()
	return oidctest.SignIDToken(key.PrivateKey, key.id, oidc.ES256, s.Payload(claims))
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Package issuer talks to OpenID Connect issuers: it verifies their tokens, and signs people in.
package issuer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"
)

// ErrUnreachable marks an error in asking the issuer. The rest of its text is for the operator.
var ErrUnreachable = errors.New("the issuer could not be asked")

// algorithms has none that is symmetric, since an issuer's keys are public.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// An Issuer is first asked when it is needed, so that one which is down keeps no process from starting.
type Issuer struct {
	Config
	latest    atomic.Pointer[discovery]
	asking    singleflight.Group
	exchanges *rate.Limiter
}

// New returns the Issuer of a valid Config.
func New(config Config) *Issuer {
	return &Issuer{Config: config, exchanges: rate.NewLimiter(exchangesPerSecond, exchangesPerSecond)}
}

// A Token is one that nothing has been checked of yet.
type Token struct {
	// Issuer is the URL of the issuer that it claims to be from.
	Issuer      string
	text, keyID string
}

// Parse reads a JSON Web Token.
func Parse(text string) (Token, error) {
	signed, err := jose.ParseSignedCompact(text, algorithms)
	if err != nil {
		return Token{}, errors.New("the token is not a JWT that is signed with RSA, ECDSA or EdDSA")
	}
	var claims struct {
		Issuer string `json:"iss"`
	}
	if json.Unmarshal(signed.UnsafePayloadWithoutVerification(), &claims) != nil {
		return Token{}, errors.New("the token's claims cannot be read")
	}
	return Token{claims.Issuer, text, signed.Signatures[0].Header.KeyID}, nil
}

// Verify checks a token's algorithm, signature, issuer and times, and that it is for one of the audiences.
func (i *Issuer) Verify(ctx context.Context, token Token, audiences ...string) (*oidc.IDToken, error) {
	known, err := i.discover(keysLife)
	if err != nil {
		return nil, err
	}
	verified, err := i.verify(ctx, known, token)
	if _, expired := errors.AsType[*oidc.TokenExpiredError](err); err != nil && !expired {
		newer, askErr := i.discover(leastPause) // the issuer may have a new key
		if askErr != nil {
			return nil, askErr
		} else if newer != known {
			verified, err = i.verify(ctx, newer, token)
		}
	}
	if err == nil && !slices.ContainsFunc(verified.Audience, func(a string) bool { return slices.Contains(audiences, a) }) {
		return nil, fmt.Errorf("the token has an incorrect audience, %q", verified.Audience)
	}
	return verified, err
}

// verify does not use go-oidc's RemoteKeySet, which asks the issuer after every bad signature, and never after a good one.
func (i *Issuer) verify(ctx context.Context, known *discovery, token Token) (*oidc.IDToken, error) {
	var keys oidc.StaticKeySet
	for _, key := range known.keys {
		if token.keyID == "" || token.keyID == key.KeyID {
			keys.PublicKeys = append(keys.PublicKeys, key.Key)
		}
	}
	return oidc.NewVerifier(i.URL, &keys, &oidc.Config{SupportedSigningAlgs: known.Algorithms, SkipClientIDCheck: true}).Verify(ctx, token.text)
}

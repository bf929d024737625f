package codecendpoint

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/stepstead/stepstead/internal/auth/issuer"
	"github.com/stepstead/stepstead/internal/secret"
)

// minKeyLength puts a key beyond guessing.
const minKeyLength = 20

// A guard knows callers by their bearer tokens.
type guard struct {
	Config
	logger *zap.Logger
	issuer *issuer.Issuer // nil without OIDC
}

func newGuard(config Config, logger *zap.Logger) *guard {
	g := &guard{Config: config, logger: logger}
	if config.OIDC != nil {
		g.issuer = issuer.New(issuer.Config{URL: config.OIDC.Issuer})
	}
	return g
}

// identify returns who the caller is, even when it refuses one that it knows.
func (g *guard) identify(r *http.Request) (caller string, refused *refusal) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") || token == "" {
		return "", &refusal{status: http.StatusUnauthorized, reason: "a bearer token is needed"}
	}
	if name, ok := g.keyNamed(token); ok {
		return "key " + name, nil
	}
	invalid := &refusal{status: http.StatusUnauthorized, reason: "the token is not valid"}
	parsed, err := issuer.Parse(token)
	if g.OIDC == nil || err != nil {
		return "", invalid
	}
	verified, err := g.issuer.Verify(r.Context(), parsed, g.OIDC.Audience)
	if errors.Is(err, issuer.ErrUnreachable) {
		return "", &refusal{http.StatusServiceUnavailable, "the token's issuer cannot be reached", err}
	}
	var claims map[string]any
	if err == nil {
		err = verified.Claims(&claims)
	}
	if err != nil {
		invalid.cause = err
		return "", invalid
	}
	for _, rule := range g.OIDC.Allow {
		if value, ok := rule.match(claims); ok {
			return fmt.Sprintf("%s (%s)", verified.Subject, value), nil
		}
	}
	return verified.Subject, &refusal{status: http.StatusForbidden, reason: "this caller may not decode"}
}

// keyNamed compares digests, so that the time taken tells neither a key nor its length.
func (g *guard) keyNamed(token string) (found string, ok bool) {
	given := sha256.Sum256([]byte(token))
	for name, value := range g.Keys {
		key, err := readKey(value)
		if err != nil {
			g.logger.Warn("could not read a key of the codec endpoint", zap.String("key", name), zap.Error(err))
			continue
		}
		if want := sha256.Sum256([]byte(key)); subtle.ConstantTimeCompare(given[:], want[:]) == 1 {
			found, ok = name, true
		}
	}
	return found, ok
}

var errShortKey = errors.New("a key needs 20 characters or more")

func readKey(value secret.Value) (string, error) {
	key, err := new(secret.Keeper).Read(value)
	if key = strings.TrimSpace(key); err == nil && len(key) < minKeyLength {
		return "", errShortKey
	}
	return key, err
}

func (r Rule) match(claims map[string]any) (value string, ok bool) {
	if verified, _ := claims["email_verified"].(bool); r.Claim == "email" && !verified {
		return "", false // at many issuers, anyone may type any address
	}
	held, isList := claims[r.Claim].([]any)
	if !isList {
		held = []any{claims[r.Claim]}
	}
	for _, element := range held {
		if text, ok := element.(string); ok && slices.Contains(r.Values, text) {
			return text, true
		}
	}
	return "", false
}

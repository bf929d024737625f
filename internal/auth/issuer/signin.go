package issuer

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/url"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

// exchangesPerSecond bounds how often anyone can have a code sent to the issuer.
const exchangesPerSecond = 20

// A Client is an application that is registered with an issuer, to sign people in by authorization code with PKCE.
type Client struct {
	Issuer *Issuer
	ID     string
	// Secret is empty for a public client.
	Secret string
	// Scopes are asked for besides openid.
	Scopes []string
}

// An Attempt is what must be kept, in secret, from the start of a sign-in to its end.
type Attempt struct{ RedirectURL, State, Nonce, Verifier string }

// NewAttempt returns one after which the issuer sends the browser to redirectURL.
func NewAttempt(redirectURL string) Attempt {
	return Attempt{redirectURL, rand.Text(), rand.Text(), oauth2.GenerateVerifier()}
}

// IsAnsweredBy reports whether the query of a request to the redirect URL belongs to this attempt.
func (a Attempt) IsAnsweredBy(query url.Values) bool {
	return a.State != "" && subtle.ConstantTimeCompare([]byte(query.Get("state")), []byte(a.State)) == 1
}

// Begin returns the issuer's page for the browser to open.
func (c Client) Begin(a Attempt) (string, error) {
	config, err := c.config(a)
	if err != nil {
		return "", err
	}
	return config.AuthCodeURL(a.State, oidc.Nonce(a.Nonce), oauth2.S256ChallengeOption(a.Verifier)), nil
}

// Finish takes the query with which the browser came back, and returns the person's verified ID token.
func (c Client) Finish(ctx context.Context, a Attempt, query url.Values) (string, error) {
	switch {
	case !a.IsAnsweredBy(query), query.Has("iss") && query.Get("iss") != c.Issuer.URL: // RFC 9207
		return "", errors.New("this answer is not to the latest sign-in that began here")
	case query.Has("error"):
		return "", fmt.Errorf("the issuer refused: %.64q %.256q", query.Get("error"), query.Get("error_description"))
	case !c.Issuer.exchanges.Allow():
		return "", errors.New("too many people are signing in at once")
	}
	text, err := c.exchange(ctx, a, query.Get("code"))
	if err != nil {
		return "", err
	}
	token, err := Parse(text)
	if err != nil {
		return "", err
	}
	verified, err := c.Issuer.Verify(ctx, token, c.ID)
	if err != nil {
		return "", err
	} else if verified.Nonce != a.Nonce {
		return "", errors.New("the token has the nonce of another sign-in")
	}
	return text, nil
}

func (c Client) exchange(ctx context.Context, a Attempt, code string) (idToken string, _ error) {
	config, err := c.config(a)
	if err != nil {
		return "", err
	}
	client, err := c.Issuer.client()
	if err != nil {
		return "", err
	}
	tokens, err := config.Exchange(oidc.ClientContext(ctx, client), code, oauth2.VerifierOption(a.Verifier))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return "", fmt.Errorf("the issuer refused the code: %s %.64q %.256q", refusal.Response.Status, refusal.ErrorCode, refusal.ErrorDescription)
	} else if err != nil {
		return "", fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	idToken, _ = tokens.Extra("id_token").(string) // Parse refuses an empty one
	return idToken, nil
}

func (c Client) config(a Attempt) (*oauth2.Config, error) {
	known, err := c.Issuer.discover(keysLife)
	if err != nil {
		return nil, err
	}
	if !c.Issuer.isSafe(known.AuthURL) || !c.Issuer.isSafe(known.TokenURL) {
		return nil, fmt.Errorf("%s has no https:// endpoints at which to sign in", c.Issuer.URL)
	}
	endpoint := oauth2.Endpoint{AuthURL: known.AuthURL, TokenURL: known.TokenURL}
	if c.Secret == "" {
		endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	return &oauth2.Config{
		ClientID: c.ID, ClientSecret: c.Secret, Endpoint: endpoint, RedirectURL: a.RedirectURL, Scopes: append([]string{oidc.ScopeOpenID}, c.Scopes...),
	}, nil
}

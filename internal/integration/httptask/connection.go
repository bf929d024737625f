package httptask

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/netip"
	"net/url"

	"golang.org/x/net/http/httpguts"

	"github.com/stepstead/stepstead/internal/secret"
	"github.com/stepstead/stepstead/internal/task"
)

// A Connection takes the place of an EventBridge connection: credentials, and the
// hosts that they may be sent to. It has at most one kind of credentials.
type Connection struct {
	Hosts []Host `koanf:"hosts"`
	// Networks are the loopback and private ranges that Hosts may resolve to.
	Networks []netip.Prefix `koanf:"networks"`

	Basic  *Basic  `koanf:"basic"`
	APIKey *APIKey `koanf:"api-key"`
	OAuth  *OAuth  `koanf:"oauth"`

	Extras     `koanf:",squash"`
	task.Limit `koanf:",squash"`
}

// Extras are added to a request, and win over what the state gives under the same name.
type Extras struct {
	Headers map[string]secret.Value `koanf:"headers"`
	Query   map[string]secret.Value `koanf:"query"`
	Body    map[string]secret.Value `koanf:"body"`
}

// Basic is HTTP's basic authentication.
type Basic struct {
	Username secret.Value `koanf:"username"`
	Password secret.Value `koanf:"password"`
}

// An APIKey is a secret in a header.
type APIKey struct {
	Header string       `koanf:"header"`
	Value  secret.Value `koanf:"value"`
}

// OAuth is the client credentials grant. Its Extras go to the token endpoint.
type OAuth struct {
	TokenURL     string       `koanf:"token-url"`
	ClientID     secret.Value `koanf:"client-id"`
	ClientSecret secret.Value `koanf:"client-secret"`

	Extras `koanf:",squash"`
}

// Validate reports the first thing wrong with c, naming its key. It reads no secret.
func (c Connection) Validate() error {
	const notSecret = "must be {env: NAME} or {file: PATH}"
	switch {
	case len(c.Hosts) == 0:
		return errors.New("hosts must list where the connection may be used")
	case c.Basic != nil && (c.APIKey != nil || c.OAuth != nil), c.APIKey != nil && c.OAuth != nil:
		return errors.New("only one of basic, api-key and oauth may be given")
	case c.Basic != nil && c.Basic.Username == secret.Value{}:
		return errors.New("basic.username is missing")
	case c.Basic != nil && c.Basic.Password.Plain != "":
		return errors.New("basic.password " + notSecret)
	case c.APIKey != nil && !httpguts.ValidHeaderFieldName(c.APIKey.Header):
		return errors.New("api-key.header must be the name of a header")
	case c.APIKey != nil && !c.APIKey.Value.IsSecret():
		return errors.New("api-key.value " + notSecret)
	case c.OAuth != nil && !isWebURL(c.OAuth.TokenURL):
		return errors.New("oauth.token-url must be an https:// or http:// URL")
	case c.OAuth != nil && c.OAuth.ClientID == secret.Value{}:
		return errors.New("oauth.client-id is missing")
	case c.OAuth != nil && !c.OAuth.ClientSecret.IsSecret():
		return errors.New("oauth.client-secret " + notSecret)
	}
	for name := range c.Headers {
		if !httpguts.ValidHeaderFieldName(name) {
			return fmt.Errorf("headers: %q is not the name of a header", name)
		}
	}
	return nil
}

func isWebURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && defaultPorts[u.Scheme] != "" && u.Hostname() != "" && u.User == nil
}

// additions are Extras with their secrets read.
type additions struct{ headers, query, body map[string]string }

func (e Extras) read(keeper *secret.Keeper) (additions, error) {
	headers, headersErr := keeper.ReadAll(e.Headers)
	query, queryErr := keeper.ReadAll(e.Query)
	body, bodyErr := keeper.ReadAll(e.Body)
	return additions{headers, query, body}, errors.Join(headersErr, queryErr, bodyErr)
}

// authorization returns the value of the Authorization header.
func (b *Basic) authorization(keeper *secret.Keeper) (string, error) {
	username, usernameErr := keeper.Read(b.Username)
	password, passwordErr := keeper.Read(b.Password)
	encoded := base64.StdEncoding.EncodeToString([]byte(username + ":" + password))
	keeper.Keep(encoded)
	return "Basic " + encoded, errors.Join(usernameErr, passwordErr)
}

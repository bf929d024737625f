package issuer

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/stepstead/stepstead/internal/auth/loopback"
	"github.com/stepstead/stepstead/internal/secret"
)

const (
	// keysLife is how long a key is trusted after its issuer has withdrawn it.
	keysLife = 5 * time.Minute
	// outageLife is how long the last keys serve while the issuer cannot be reached.
	outageLife = time.Hour
	// leastPause bounds how often anyone can have the issuer asked for its keys.
	leastPause = 2 * time.Second

	timeout          = 10 * time.Second
	maxDocumentBytes = 1 << 20
)

// Config says how to reach an issuer.
type Config struct {
	URL string
	// CA, if set, has the only authorities to trust, in PEM.
	CA secret.Value
	// DiscoveryToken, if set, is the bearer token with which to ask for the issuer's keys.
	DiscoveryToken secret.Value
}

// Validate reads the files that c names, and asks the issuer nothing.
func (c Config) Validate() error {
	if u, err := url.Parse(c.URL); err != nil || !c.isSafe(c.URL) || u.User != nil || strings.ContainsAny(c.URL, "?#") {
		return errors.New("issuer: must be an https:// URL with no query, or http:// on loopback")
	}
	if _, err := new(secret.Keeper).Read(c.DiscoveryToken); err != nil {
		return fmt.Errorf("discovery-token: %w", err)
	}
	_, err := c.client()
	return err
}

// Host names the issuer to people.
func (c Config) Host() string {
	_, rest, _ := strings.Cut(c.URL, "://")
	host, _, _ := strings.Cut(rest, "/")
	return host
}

// isSafe allows plain HTTP only to loopback, and only if the issuer is there too.
func (c Config) isSafe(address string) bool {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return false
	}
	return u.Scheme == "https" || u.Scheme == "http" && loopback.IsHost(u.Host) && strings.HasPrefix(c.URL, "http://")
}

// client follows no redirect. It is made for each use, so that a new CA needs no restart.
func (c Config) client() (*http.Client, error) {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if c.CA != (secret.Value{}) {
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
		if text, err := new(secret.Keeper).Read(c.CA); err != nil {
			return nil, fmt.Errorf("ca: %w", err)
		} else if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(text)) {
			return nil, errors.New("ca: must be certificates in PEM, or {file: PATH}")
		}
	}
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &http.Client{Transport: transport, Timeout: timeout, CheckRedirect: stay}, nil
}

// A discovery is what an issuer last said of itself.
type discovery struct {
	oidc.ProviderConfig
	keys                []jose.JSONWebKey
	askedAt, answeredAt time.Time
	// err is set only if the issuer has not answered within outageLife.
	err error
}

// discover asks the issuer, unless it was asked within maxAge.
func (i *Issuer) discover(maxAge time.Duration) (*discovery, error) {
	isStale := func() bool {
		d := i.latest.Load()
		return d == nil || time.Since(d.askedAt) >= maxAge || d.err != nil && time.Since(d.askedAt) >= leastPause
	}
	if isStale() {
		_, _, _ = i.asking.Do("", func() (any, error) { // the outcome is in latest
			if isStale() { // unless another call has just asked
				i.refresh()
			}
			return nil, nil
		})
	}
	d := i.latest.Load()
	return d, d.err
}

func (i *Issuer) refresh() {
	d, err := i.ask()
	switch former := i.latest.Load(); {
	case err == nil:
		d.answeredAt = time.Now()
	case former != nil && time.Since(former.answeredAt) < outageLife:
		d = *former
	default:
		d.err = fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	d.askedAt = time.Now()
	i.latest.Store(&d)
}

func (c Config) ask() (d discovery, _ error) {
	if err := c.get(strings.TrimSuffix(c.URL, "/")+"/.well-known/openid-configuration", &d.ProviderConfig); err != nil {
		return d, err
	}
	if d.IssuerURL != c.URL {
		return d, fmt.Errorf("%s calls itself %q, and must be configured by just that name", c.URL, d.IssuerURL)
	}
	var set struct {
		Keys []jsontext.Value `json:"keys"`
	}
	err := c.get(d.JWKSURL, &set)
	for _, text := range set.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(text) == nil && key.IsPublic() && key.Use != "enc" { // RFC 7517 says to skip a key that is not understood
			d.keys = append(d.keys, key)
		}
	}
	return d, err
}

func (c Config) get(address string, document any) error {
	if !c.isSafe(address) {
		return fmt.Errorf("%s names %q, which is not an https:// URL", c.URL, address)
	}
	client, clientErr := c.client()
	token, tokenErr := new(secret.Keeper).Read(c.DiscoveryToken)
	request, err := http.NewRequestWithContext(context.Background(), http.MethodGet, address, nil) // others may wait for the answer too
	if err := cmp.Or(clientErr, tokenErr, err); err != nil {
		return err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", address, response.Status)
	}
	if err := json.UnmarshalRead(io.LimitReader(response.Body, maxDocumentBytes), document); err != nil {
		return fmt.Errorf("%s did not answer with JSON of at most %d bytes: %w", address, maxDocumentBytes, err)
	}
	return nil
}

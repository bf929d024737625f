package codecendpoint

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/stepstead/stepstead/internal/auth/issuer"
	"github.com/stepstead/stepstead/internal/secret"
)

// Config says who may decode. The zero Config lets nobody.
type Config struct {
	// Origins are the Web UIs that a browser may call from, such as https://cloud.temporal.io.
	Origins []string `koanf:"origins"`
	// Keys are bearer tokens, by the name that the log gives their holder.
	Keys map[string]secret.Value `koanf:"keys"`
	OIDC *OIDC                   `koanf:"oidc"`
}

// OIDC admits the holders of an issuer's tokens.
type OIDC struct {
	Issuer   string `koanf:"issuer"`
	Audience string `koanf:"audience"`
	// Allow admits a token that meets any one rule. Temporal Cloud has one issuer
	// and one audience for all of its customers, so those alone prove little.
	Allow []Rule `koanf:"allow"`
}

// A Rule is met by a token whose claim is one of the values, or is a list that holds one.
type Rule struct {
	Claim  string   `koanf:"claim"`
	Values []string `koanf:"values"`
}

// Enabled reports whether anyone may decode.
func (c Config) Enabled() bool { return len(c.Keys) > 0 || c.OIDC != nil }

// Validate reports the first thing wrong with c, naming its key. It reads no secret.
func (c Config) Validate() error {
	if len(c.Origins) > 0 && !c.Enabled() {
		return errors.New("keys or oidc must say who may decode")
	}
	for _, origin := range c.Origins {
		u, err := url.Parse(origin)
		if err != nil || u.Host == "" || strings.Contains(origin, "*") || origin != u.Scheme+"://"+strings.ToLower(u.Host) {
			return fmt.Errorf("origins: %q must be a scheme and a host in lower case, as in https://cloud.temporal.io", origin)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Keys)) {
		if !c.Keys[name].IsSecret() {
			return fmt.Errorf("keys.%s must be {env: NAME} or {file: PATH}", name)
		}
	}
	if c.OIDC == nil {
		return nil
	}
	return c.OIDC.validate()
}

func (o *OIDC) validate() error {
	switch {
	case issuer.Config{URL: o.Issuer}.Validate() != nil:
		return errors.New("oidc.issuer must be an https:// URL")
	case o.Audience == "":
		return errors.New("oidc.audience is missing")
	case len(o.Allow) == 0:
		return errors.New("oidc.allow must say whose tokens may decode")
	}
	for i, rule := range o.Allow {
		if rule.Claim == "" || len(rule.Values) == 0 || slices.Contains(rule.Values, "") {
			return fmt.Errorf("oidc.allow[%d] needs a claim, and values that are not empty", i)
		}
	}
	return nil
}

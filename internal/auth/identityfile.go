package auth

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/stepstead/stepstead/internal/auth/issuer"
	"github.com/stepstead/stepstead/internal/auth/policy"
	"github.com/stepstead/stepstead/internal/secret"
)

// rolePattern captures a role's partition, account and name.
var rolePattern = regexp.MustCompile(`^arn:(aws[a-z-]*):iam::(\d{12}):role/(?:[!-~]+/)?([\w+=,.@-]{1,64})$`)

// sharedClaims do not tell one holder of an issuer's tokens from another.
var sharedClaims = []string{"iss", "aud", "azp", "typ", "ver", "exp", "iat", "nbf", "email_verified"}

// An identity gives a role and a policy to the holders of certain tokens.
type identity struct {
	Issuer         string           `json:"issuer"`
	CA             secretSetting    `json:"ca"`
	DiscoveryToken secretSetting    `json:"discovery-token"`
	Audience       words            `json:"audience"`
	Claims         map[string]words `json:"claims"`
	Role           string           `json:"role"`
	SignIn         *signInSetting   `json:"sign-in"`
	entry

	patterns map[string][]policy.Wildcard // by claim
}

// A signInSetting says that an identity is for people. Its first audience is the console's client id.
type signInSetting struct {
	Secret secretSetting `json:"secret"`
	Scopes words         `json:"scopes"`
}

// words are one value or a list of them. A number or a boolean counts as its text.
type words []string

func (w *words) UnmarshalJSON(text []byte) error {
	values := []jsontext.Value{text}
	if text[0] == '[' {
		values = nil
		_ = json.Unmarshal(text, &values) // it has been parsed once already
	}
	for _, value := range values {
		switch value.Kind() {
		case '"':
			value, _ = jsontext.AppendUnquote(nil, value) // as above
		case '{', '[', 'n':
			return valueError("must be text, or a list of texts")
		default: // a number or a Boolean stands for its own text
		}
		*w = append(*w, string(value))
	}
	return nil
}

func (*identity) form() string {
	return "each identity has an issuer, an audience, claims, a role, a policy and perhaps ca, discovery-token and sign-in, with its secret and scopes"
}

func (i *identity) complete(dir string) error {
	switch {
	case len(i.Audience) == 0 || slices.Contains(i.Audience, ""):
		return errors.New("audience: is required")
	case !rolePattern.MatchString(i.Role):
		return errors.New("role: must be an ARN such as arn:aws:iam::123456789012:role/checkout")
	}
	i.CA.locate(dir)
	i.DiscoveryToken.locate(dir)
	if i.SignIn != nil {
		i.SignIn.Secret.locate(dir)
		i.SignIn.Scopes = strings.Fields(strings.Join(i.SignIn.Scopes, " "))
	}
	return cmp.Or(i.parseClaims(), i.parsePolicy())
}

func (i *identity) parseClaims() error {
	i.patterns = map[string][]policy.Wildcard{}
	selects := false
	for _, name := range slices.Sorted(maps.Keys(i.Claims)) {
		if len(i.Claims[name]) == 0 {
			return fmt.Errorf("claims: %s: needs a pattern", name)
		}
		narrow := !slices.Contains(sharedClaims, name)
		for _, text := range i.Claims[name] {
			pattern, err := policy.ParseWildcard(text)
			if err != nil {
				return fmt.Errorf("claims: %s: %w", name, err)
			}
			i.patterns[name] = append(i.patterns[name], pattern)
			narrow = narrow && strings.ContainsFunc(text, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) })
		}
		selects = selects || narrow
	}
	if !selects {
		return errors.New("claims: must say whose tokens are meant, by a claim such as sub or groups, or else everyone who has a token of the issuer would get in")
	}
	return nil
}

func (i *identity) issuerConfig() issuer.Config {
	return issuer.Config{URL: i.Issuer, CA: secret.Value(i.CA), DiscoveryToken: secret.Value(i.DiscoveryToken)}
}

// fingerprint changes with any setting.
func (i *identity) fingerprint() string {
	return fmt.Sprintf("%q %q %q %q %q %q", i.issuerConfig(), i.Audience, i.Claims, i.Role, i.Policy.String(), fmt.Sprint(i.SignIn))
}

// usableIdentities returns the identities that have no fault as their files now are, and the faults of the rest.
func (f *keyFile) usableIdentities() (usable []*identity, _ error) {
	var faults []error
	firsts := map[string]*identity{} // by issuer
	for _, i := range f.identities {
		err := i.fault
		if err == nil {
			err = i.check(firsts[i.Issuer])
		}
		if err != nil {
			faults = append(faults, err)
			continue
		}
		usable, firsts[i.Issuer] = append(usable, i), cmp.Or(firsts[i.Issuer], i)
	}
	return usable, errors.Join(faults...)
}

// check is given the first identity that has the same issuer, or nil.
func (i *identity) check(first *identity) error {
	if first == nil {
		if err := i.issuerConfig().Validate(); err != nil {
			return i.errorf("%v", err)
		}
	} else if first.issuerConfig() != i.issuerConfig() {
		return i.errorf("ca and discovery-token: must be as on line %d, which has the same issuer", first.position.Line)
	}
	if i.SignIn != nil {
		if _, err := new(secret.Keeper).Read(secret.Value(i.SignIn.Secret)); err != nil {
			return i.errorf("sign-in: secret: %v", err)
		}
	}
	return nil
}

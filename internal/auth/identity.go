package auth

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/stepstead/stepstead/internal/auth/issuer"
	"github.com/stepstead/stepstead/internal/auth/policy"
	"github.com/stepstead/stepstead/internal/secret"
)

// maxNameLength is OpenID Connect's limit on a subject.
const maxNameLength = 255

// A Grant is what a token showed of its holder. It has no rights of its own:
// [Keys.Resolve] looks for them among the identities as they now are.
type Grant struct {
	Issuer   string `json:"issuer"`
	Subject  string `json:"subject"`
	Audience string `json:"audience"`
	// Claims has the value by which each of the identity's claims matched.
	Claims map[string]string `json:"claims"`
	Role   string            `json:"role"`
	// Name is the holder's, for logs and for the record of who answered a task.
	Name string `json:"name"`
	// SessionName is the caller's own choice, so it proves nothing.
	SessionName string `json:"sessionName,omitzero"`
	// SignIn says that the identity is one for people.
	SignIn bool `json:"signIn,omitzero"`
}

// AssumedRoleARN is the ARN that STS gives the session.
func (g *Grant) AssumedRoleARN() string {
	return rolePattern.ReplaceAllString(g.Role, "arn:$1:sts::$2:assumed-role/$3/") + g.SessionName
}

// identities are those of one reading of the file.
type identities struct {
	list    []*identity
	issuers map[string]*issuer.Issuer // by URL
	// valid ends when any of them changes.
	valid  context.Context
	revoke context.CancelFunc
}

func (k *Keys) currentIdentities() *identities { return cmp.Or(k.identities.Load(), new(identities)) }

// replaceIdentities is to identities what [Keys.replace] is to keys.
func (k *Keys) replaceIdentities(list []*identity, onlyUnchanged bool) (changed bool) {
	former := k.currentIdentities()
	same := func(a, b *identity) bool { return a == b || a.fingerprint() == b.fingerprint() }
	if onlyUnchanged {
		known := map[string]bool{}
		for _, i := range former.list {
			known[i.fingerprint()] = true
		}
		list = slices.DeleteFunc(list, func(i *identity) bool { return !known[i.fingerprint()] })
	}
	if slices.EqualFunc(list, former.list, same) {
		return false
	}
	next := &identities{list: list, issuers: map[string]*issuer.Issuer{}}
	next.valid, next.revoke = context.WithCancel(context.Background())
	for _, i := range list {
		if next.issuers[i.Issuer] = former.issuers[i.Issuer]; next.issuers[i.Issuer] == nil || next.issuers[i.Issuer].Config != i.issuerConfig() {
			next.issuers[i.Issuer] = issuer.New(i.issuerConfig())
		}
	}
	if k.identities.Store(next); former.revoke != nil {
		former.revoke()
	}
	return true
}

// ErrNoIdentity says that a token is valid, but that no identity gives its holder what was asked for.
var ErrNoIdentity = errors.New("no identity in the access file matches the token's claims")

// Assume returns the caller that a token's holder is in a role.
// With [ErrNoIdentity] it returns one that has a name and no rights.
func (k *Keys) Assume(ctx context.Context, token, role string) (Caller, error) {
	return k.identify(ctx, token, func(i *identity) bool { return i.Role == role })
}

// SignIn is like [Keys.Assume], but takes the role of the first identity for people that matches.
func (k *Keys) SignIn(ctx context.Context, token string) (Caller, error) {
	return k.identify(ctx, token, func(i *identity) bool { return i.SignIn != nil })
}

func (k *Keys) identify(ctx context.Context, token string, wanted func(*identity) bool) (Caller, error) {
	current := k.currentIdentities()
	verified, err := current.verify(ctx, token)
	if err != nil {
		return Caller{}, err
	}
	claims := claimsOf(verified)
	grant := &Grant{Issuer: verified.Issuer, Subject: verified.Subject, Name: nameOf(verified.Subject, claims)}
	for _, i := range current.list {
		audience := slices.IndexFunc(i.Audience, func(a string) bool { return slices.Contains(verified.Audience, a) })
		if i.Issuer != grant.Issuer || audience < 0 || !wanted(i) {
			continue
		}
		if matched, ok := i.match(func(name string) []string { return claims[name] }); ok {
			grant.Audience, grant.Claims, grant.Role, grant.SignIn = i.Audience[audience], matched, i.Role, i.SignIn != nil
			return current.caller(i, grant), nil
		}
	}
	return Caller{Name: grant.Name, Grant: grant}, ErrNoIdentity
}

func (c *identities) verify(ctx context.Context, text string) (*oidc.IDToken, error) {
	token, err := issuer.Parse(text)
	if err != nil {
		return nil, err
	}
	var audiences []string
	for _, i := range c.list {
		if i.Issuer == token.Issuer {
			audiences = append(audiences, i.Audience...)
		}
	}
	if audiences == nil {
		return nil, errors.New("no identity in the access file has the token's issuer")
	}
	verified, err := c.issuers[token.Issuer].Verify(ctx, token, audiences...)
	if err == nil && (verified.Subject == "" || len(verified.Subject) > maxNameLength) {
		return nil, errors.New("the token must have a sub of 1 to 255 bytes")
	}
	return verified, err
}

// claimsOf leaves out a claim that no pattern could match, and an email address that anyone may have typed.
func claimsOf(token *oidc.IDToken) map[string]words {
	var raw map[string]jsontext.Value
	_ = token.Claims(&raw) // they have been parsed once already
	claims := map[string]words{}
	for name, text := range raw {
		if values := (words{}); json.Unmarshal(text, &values) == nil {
			claims[name] = values
		}
	}
	if !slices.Equal(claims["email_verified"], words{"true"}) {
		delete(claims, "email")
	}
	return claims
}

// nameOf adds the subject to a user name, since at some issuers a person may choose that of someone else.
func nameOf(subject string, claims map[string]words) string {
	isName := func(values words) bool { return len(values) > 0 && values[0] != "" && len(values[0]) <= maxNameLength }
	switch email, username := claims["email"], claims["preferred_username"]; {
	case isName(email):
		return email[0]
	case isName(username):
		return username[0] + " (" + subject + ")"
	default:
		return subject
	}
}

// match returns, for each of the identity's claims, a value that fits one of its patterns.
func (i *identity) match(valuesOf func(claim string) []string) (matched map[string]string, ok bool) {
	matched = map[string]string{}
	for name, patterns := range i.patterns {
		values := valuesOf(name)
		at := slices.IndexFunc(values, func(value string) bool {
			return slices.ContainsFunc(patterns, func(p policy.Wildcard) bool { return p.Matches(value) })
		})
		if at < 0 {
			return nil, false
		}
		matched[name] = values[at]
	}
	return matched, true
}

// Resolve returns the holder of a grant, with the policy of the first identity that still gives it its role.
func (k *Keys) Resolve(grant *Grant) (Caller, bool) {
	current := k.currentIdentities()
	valuesOf := func(claim string) []string {
		if value, ok := grant.Claims[claim]; ok {
			return []string{value}
		}
		return nil
	}
	for _, i := range current.list {
		if i.Role != grant.Role || i.Issuer != grant.Issuer || !slices.Contains(i.Audience, grant.Audience) || grant.SignIn != (i.SignIn != nil) {
			continue
		}
		if _, ok := i.match(valuesOf); ok {
			return current.caller(i, grant), true
		}
	}
	return Caller{}, false
}

func (c *identities) caller(i *identity, grant *Grant) Caller {
	account := rolePattern.FindStringSubmatch(i.Role)[2]
	return Caller{Grant: grant, Name: grant.Name, ARN: i.Role, Account: account, Policy: i.policy, valid: c.valid}
}

// SignInClients returns the clients by which people sign in to the console. Each asks for the scopes of all its identities.
func (k *Keys) SignInClients() (clients []issuer.Client) {
	current := k.currentIdentities()
	for _, i := range current.list {
		if i.SignIn == nil {
			continue
		}
		at := slices.IndexFunc(clients, func(c issuer.Client) bool { return c.Issuer.URL == i.Issuer && c.ID == i.Audience[0] })
		if at < 0 {
			at, clients = len(clients), append(clients, issuer.Client{Issuer: current.issuers[i.Issuer], ID: i.Audience[0]})
		}
		client := &clients[at]
		text, _ := new(secret.Keeper).Read(secret.Value(i.SignIn.Secret)) // the next reading of the file reports a fault
		client.Secret = cmp.Or(client.Secret, text)
		client.Scopes = slices.Compact(slices.Sorted(slices.Values(append(client.Scopes, i.SignIn.Scopes...))))
	}
	return clients
}

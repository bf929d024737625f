package auth_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stepstead/stepstead/internal/auth"
	"github.com/stepstead/stepstead/internal/auth/issuer"
	"github.com/stepstead/stepstead/internal/auth/issuer/issuertest"
	"github.com/stepstead/stepstead/internal/testenv"
)

const someIssuer, someRole = "https://issuer.invalid", "arn:aws:iam::123456789012:role/checkout"

func identityEntry(issuerURL, claims string) string {
	return fmt.Sprintf(`  - issuer: %s
    audience: stepstead
    claims: %s
    role: %s
    policy: {Statement: {Effect: Allow, Action: "states:*", Resource: "*"}}
`, issuerURL, claims, someRole)
}

func TestAnUnsafeIdentityIsRefused(t *testing.T) {
	good := identityEntry(someIssuer, "{sub: a}")
	edited := func(old, replacement string) string { return strings.Replace(good, old, replacement, 1) }
	const everyone = ":2:5: claims: must say whose"
	for text, want := range map[string]string{
		edited("claims: ", "# "):                         everyone,
		edited("{sub: a}", "{}"):                         everyone,
		edited("sub: a", `sub: "*"`):                     everyone,
		edited("sub: a", `sub: [a, "?*"]`):               everyone,
		edited("sub: a", `email: "*@*.*"`):               everyone,
		edited("sub: a", "aud: a, email_verified: true"): everyone,
		edited("sub: a", "sub: a, groups: []"):           "groups: needs a pattern",
		edited("sub: a", "sub: a, groups: null"):         "must be text",
		edited("sub: a", "k8s: {namespace: a}"):          "must be text",
		edited("sub: a", `sub: "${aws:SourceIp}"`):       "policy variable",
		edited("https:", "http:"):                        ":2:5: issuer: must be an https:// URL",
		edited("issuer: ", "ca: "):                       "issuer: must be an https:// URL",
		edited("audience: ", "# "):                       "audience: is required",
		edited("role/", "user/"):                         "role: must be an ARN",
		edited("policy: ", "# "):                         "policy: is required",
		edited("audience", "audiences"):                  ":3:5: unknown setting: each identity has",
		good + "    ca: ca.pem":                          "ca: must be certificates in PEM",
		good + "    discovery-token: {file: absent}":     "absent: no such file",
		good + "    sign-in: {secret: {env: NOT_SET}}":   "sign-in: secret:",
		good + good + "    discovery-token: a":           ":7:5: ca and discovery-token: must be as on line 2",
	} {
		if _, err := load(t, "identities:\n"+text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v, want %q", text, err, want)
		}
	}
}

func TestHowClaimsMatch(t *testing.T) {
	signer := issuertest.NewSigner(t)
	for _, test := range []struct {
		patterns string
		claims   issuertest.Claims
		want     bool
	}{
		{`{email: "*@example.com"}`, issuertest.Claims{"email": "a@example.com", "email_verified": true}, true},
		{`{email: "*@example.com"}`, issuertest.Claims{"email": "a@example.com"}, false},
		{`{email: "*@example.com"}`, issuertest.Claims{"email": "a@example.com.invalid", "email_verified": true}, false},
		{`{project: 42, protected: true}`, issuertest.Claims{"project": "42", "protected": "true"}, true},
		{`{project: 42, protected: true}`, issuertest.Claims{"project": 42, "protected": true}, true},
		{`{project: 42, protected: true}`, issuertest.Claims{"project": 42, "protected": false}, false},
		{`{sub: a, groups: "*"}`, issuertest.Claims{"groups": []string{}}, false},
		{`{groups: [a, b]}`, issuertest.Claims{"groups": []string{"c", "b"}, "nested": map[string]int{}, "aud": []string{"x", "stepstead"}}, true},
		{`{groups: a}`, issuertest.Claims{"groups": "A"}, false},
	} {
		test.claims["sub"] = "a"
		_, err := must(load(t, "identities:\n"+identityEntry(signer.URL, test.patterns))).Assume(t.Context(), signer.Token(test.claims), someRole)
		if (err == nil) != test.want || err != nil && !errors.Is(err, auth.ErrNoIdentity) {
			t.Errorf("%s with %v: got %v", test.patterns, test.claims, err)
		}
	}
}

func TestNobodyCanChooseTheNameOfSomeoneElse(t *testing.T) {
	signer := issuertest.NewSigner(t)
	keys := must(load(t, "identities:\n"+identityEntry(signer.URL, "{sub: a}")))
	for want, claims := range map[string]issuertest.Claims{
		"a":                 {"email": "b@example.com"},
		"a@example.com":     {"email": "a@example.com", "email_verified": true, "preferred_username": "b"},
		"b@example.com (a)": {"preferred_username": "b@example.com"},
	} {
		claims["sub"] = "a"
		if got := must(keys.Assume(t.Context(), signer.Token(claims), someRole)).Name; got != want {
			t.Errorf("%v is named %q, want %q", claims, got, want)
		}
	}
}

func TestAnIssuerThatIsDownIsNotBlamedOnTheToken(t *testing.T) {
	down := "http://" + testenv.FreeAddress(t)
	token := issuertest.NewSigner(t).Token(issuertest.Claims{"iss": down, "sub": "a"})
	if _, err := must(load(t, "identities:\n"+identityEntry(down, "{sub: a}"))).Assume(t.Context(), token, someRole); !errors.Is(err, issuer.ErrUnreachable) {
		t.Errorf("got %v", err)
	}
}

func TestAFaultKeepsNoIdentityThatMayHaveBeenRemoved(t *testing.T) {
	of := func(subject string) string { return identityEntry(someIssuer, "{sub: "+subject+"}") }
	const unparsable = "  - issuer: [d\n"
	for text, want := range map[string]string{
		of("b") + of("c"):                        "bc",
		of("b") + of(`"*"`) + of("c"):            "bc",
		of("b") + of("c") + unparsable:           "b",
		of("a") + of("[b, c]") + unparsable:      "a",
		of("a") + of("b") + "    label: unknown": "a",
	} {
		synctest.Test(t, func(t *testing.T) {
			path := write(t, filepath.Join(t.TempDir(), "access.yaml"), "identities:\n"+of("a")+of("b"))
			keys := must(auth.LoadKeys(path))
			settle := watching(t, keys.Watch)
			write(t, path, "identities:\n"+text)
			settle()
			var admitted []string
			for _, subject := range []string{"a", "b", "c"} {
				if _, ok := keys.Resolve(&auth.Grant{Issuer: someIssuer, Audience: "stepstead", Role: someRole, Claims: map[string]string{"sub": subject}}); ok {
					admitted = append(admitted, subject)
				}
			}
			if got := strings.Join(admitted, ""); got != want {
				t.Errorf("%s\nlets in %q, want %q", text, got, want)
			}
		})
	}
}

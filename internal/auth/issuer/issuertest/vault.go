package issuertest

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	vault "github.com/hashicorp/vault/api"

	"github.com/stepstead/stepstead/internal/testenv"
	"github.com/stepstead/stepstead/internal/testenv/codectest"
)

// A Provider is Vault's OpenID Connect provider. Its scope "groups" gives a person's groups and name.
type Provider struct {
	// URL is on localhost, which to a browser is another site than 127.0.0.1.
	URL string
	// ConsoleID and ConsoleSecret are a confidential client's, and LoginID is a public one's. Both may redirect to any port of 127.0.0.1.
	ConsoleID, ConsoleSecret, LoginID string

	address string
	tokens  map[string]string // by person
}

const providerPath = "identity/oidc/provider/company"

// StartProvider runs one that knows some people, each with a group.
func StartProvider(t testing.TB, groupOf map[string]string) *Provider {
	t.Helper()
	server := codectest.StartVault(t)
	p := &Provider{address: server.Address, tokens: map[string]string{}}
	pages := http.NewServeMux()
	pages.Handle("/", testenv.ReverseProxyTo(server.Address))
	pages.HandleFunc("/ui/", p.authorize)
	front := httptest.NewServer(pages)
	t.Cleanup(front.Close)
	origin := strings.Replace(front.URL, "127.0.0.1", "localhost", 1)
	p.URL = origin + "/v1/" + providerPath

	server.Post("sys/auth/userpass", `{"type": "userpass"}`)
	for person, group := range groupOf {
		server.Post("auth/userpass/users/"+person, `{"password": "test"}`)
		var login vault.Secret
		check(t, json.Unmarshal(server.Post("auth/userpass/login/"+person, `{"password": "test"}`), &login))
		p.tokens[person] = login.Auth.ClientToken
		server.Post("identity/entity/id/"+login.Auth.EntityID, fmt.Sprintf(`{"name": %q}`, person))
		server.Post("identity/group", fmt.Sprintf(`{"name": %q, "member_entity_ids": [%q]}`, group, login.Auth.EntityID))
	}
	server.Post("identity/oidc/scope/groups",
		`{"template": "{\"groups\": {{identity.entity.groups.names}}, \"preferred_username\": {{identity.entity.name}}}"}`)
	server.Post(providerPath, fmt.Sprintf(`{"issuer": %q, "allowed_client_ids": ["*"], "scopes_supported": ["groups"]}`, origin))
	register := func(kind, path string) (id, secret string) {
		server.Post("identity/oidc/client/"+kind,
			fmt.Sprintf(`{"client_type": %q, "assignments": ["allow_all"], "redirect_uris": ["http://127.0.0.1:1%s"]}`, kind, path))
		var client struct {
			Data struct {
				ID     string `json:"client_id"`
				Secret string `json:"client_secret"`
			} `json:"data"`
		}
		check(t, p.get(t.Context(), server.Token, "identity/oidc/client/"+kind, &client))
		return client.Data.ID, client.Data.Secret
	}
	p.ConsoleID, p.ConsoleSecret = register("confidential", "/console/sso/callback")
	p.LoginID, _ = register("public", "/callback")
	return p
}

// authorize stands in for the page of Vault's UI, which not every build has. It asks who is there, unless
// the query has "person", and then calls the same API. Vault checks the request and makes the code.
func (p *Provider) authorize(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	token, known := p.tokens[r.FormValue("person")]
	if !known {
		fmt.Fprint(w, `<!doctype html><form method="post"><input name="person"><button id="continue">Continue</button></form>`)
		return
	}
	var answer map[string]string
	if err := p.get(r.Context(), token, providerPath+"/authorize?"+query.Encode(), &answer); err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	back := url.Values{}
	for name, value := range answer {
		back.Set(name, value)
	}
	http.Redirect(w, r, query.Get("redirect_uri")+"?"+back.Encode(), http.StatusSeeOther) //nolint:gosec // only a test comes here
}

func (p *Provider) get(ctx context.Context, token, path string, reply any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.address+"/v1/"+path, nil) //nolint:gosec // the address is that of the test's own Vault
	if err != nil {
		return err
	}
	request.Header.Set("X-Vault-Token", token)
	response, err := http.DefaultClient.Do(request) //nolint:gosec // as above
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return json.UnmarshalRead(response.Body, reply)
}

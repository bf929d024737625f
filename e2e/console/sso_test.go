package console

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/stepstead/stepstead/internal/api"
	"github.com/stepstead/stepstead/internal/api/client"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/auth"
	"github.com/stepstead/stepstead/internal/auth/issuer"
	"github.com/stepstead/stepstead/internal/auth/issuer/issuertest"
	"github.com/stepstead/stepstead/internal/console"
	"github.com/stepstead/stepstead/internal/testenv"
)

const staffRole = "arn:aws:iam::123456789012:role/staff"

// behindTwoReplicas returns a URL at which they take requests in turn.
func (a account) behindTwoReplicas(accessFile string, logger *zap.Logger) string {
	var replicas [2]*api.Server
	for i := range replicas {
		keys, store := must(auth.LoadKeys(accessFile)), a.stack.Service.Store
		keys.Sealer = store.SessionSealer()
		go keys.Watch(a.t.Context(), logger)
		options := api.Options{Engine: a.stack.Service.Engine, Keys: keys, Logger: logger}
		options.Mounts = []api.Mount{{Path: console.Path, Handler: console.New(console.Options{API: api.New(options).Client, Keys: keys, Sessions: store, Logger: logger})}}
		replicas[i] = api.New(options)
	}
	var turn atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { replicas[turn.Add(1)%2].ServeHTTP(w, r) }))
	a.t.Cleanup(server.Close)
	return server.URL
}

func TestGroupsPickThePolicyOfThoseWhoSignIn(t *testing.T) {
	b, a := newBrowser(t), newAccount(t, "us-east-1")
	provider := issuertest.StartProvider(t, map[string]string{"operator": "on-call", "reader": "support", "visitor": "guests"})
	file := filepath.Join(t.TempDir(), "access.yaml")
	allow := func(entries ...string) {
		require.NoError(t, os.WriteFile(file, []byte("identities:\n"+strings.Join(entries, "")), 0o600))
	}
	entry := func(group, actions string) string {
		return fmt.Sprintf("  - {issuer: %q, audience: [%q, %q], sign-in: {secret: %q, scopes: groups}, claims: {groups: %s}, role: %q,\n"+
			"     policy: {Statement: {Effect: Allow, Action: %s, Resource: '*'}}}\n",
			provider.URL, provider.ConsoleID, provider.LoginID, provider.ConsoleSecret, group, staffRole, actions)
	}
	onCall, support := entry("on-call", "'states:*'"), entry("support", "['states:Describe*', 'states:List*', 'states:GetExecutionHistory']")
	allow(onCall, support)
	execution := a.start(a.create("guarded", waits), "guarded", "{}")
	core, logs := observer.New(zap.InfoLevel)
	a.endpoint = a.behindTwoReplicas(file, zap.New(core))
	answerAs := func(person string) {
		b.fill("[name=person]", person)
		b.click("#continue")
	}
	signIn := func(page, person string) {
		b.open(page)
		b.click("a.primary")
		answerAs(person)
	}
	const stopLink = `a[href^="/console/stop"]`

	signIn(a.page("execution", execution), "visitor")
	b.see("[role=alert]", "visitor (", ") has no access here")
	b.shoot("single-sign-on")

	signIn(a.page("execution", execution), "reader")
	b.see(state("Rest", "running"))
	b.see(".caller", "reader")
	require.False(t, evaluate[bool](b, "Boolean("+element(stopLink)+")"))
	b.click(".caller button")
	b.see("h1", "Sign in")

	// An answer with another sign-in's state, nonce or challenge is refused.
	for name, want := range map[string]string{"state": "not to the latest sign-in", "nonce": "nonce", "code_challenge": "refused the code"} {
		b.open(a.endpoint + "/console/")
		b.click("a.primary")
		b.see("#continue")
		b.open(strings.Replace(evaluate[string](b, "location.href"), "&"+name+"=", "&"+name+"=A", 1))
		answerAs("operator")
		b.see("[role=alert]", want)
	}

	signIn(a.endpoint+"/console/sign-in?next=//localhost:1/console/", "operator")
	b.see("h1", "State machines")
	b.open(a.page("execution", execution))
	b.click(stopLink)
	b.see("h1", "Stop")
	b.click("button.primary")
	b.see("#status", "Aborted")
	stop := logs.FilterField(zap.String("operation", "StopExecution")).All()[0].ContextMap()
	require.Equal(t, fmt.Sprintf("operator (%s)", stop["subject"]), stop["caller"])

	// The command line signs in once, and then has its cache.
	pages := 0
	login := client.Login{
		Client: issuer.Client{Issuer: issuer.New(issuer.Config{URL: provider.URL}), ID: provider.LoginID, Scopes: []string{"groups"}},
		Role:   staffRole, CacheDir: filepath.Join(t.TempDir(), "logins"),
		Open: func(page string) {
			pages++
			b.open(page)
			answerAs("operator")
			b.see("body", "You can close this page")
		},
	}
	anonymous := client.New(a.endpoint, aws.Config{})
	keys := must(anonymous.LogIn(t.Context(), login, true))
	require.Equal(t, keys.SessionToken, must(anonymous.LogIn(t.Context(), login, true)).SessionToken)
	require.Equal(t, 1, pages)
	for _, path := range append(must(filepath.Glob(login.CacheDir+"/*")), login.CacheDir) {
		require.Zero(t, must(os.Stat(path)).Mode()&0o077, path)
	}
	commands := client.New(a.endpoint, aws.Config{Credentials: credentials.NewStaticCredentialsProvider(keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken)})
	describe := func() error {
		_, err := wire.DescribeAnyExecution.Call(t.Context(), commands, wire.DescribeExecutionInput{ExecutionARN: execution})
		return err
	}
	require.NoError(t, describe())

	allow(support)
	testenv.Await(t, "both replicas to end the sessions", func() bool { return logs.FilterMessageSnippet("reloaded").Len() >= 2 })
	require.Error(t, describe())
	b.open(a.page("execution", execution))
	b.see("h1", "Sign in")
	_, err := anonymous.LogIn(t.Context(), login, true)
	require.ErrorContains(t, err, "AccessDenied")
	require.Equal(t, 2, pages)
}

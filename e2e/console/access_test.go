package console

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sfn/types"
	"github.com/chromedp/chromedp"

	"github.com/stepstead/stepstead/internal/api"
	"github.com/stepstead/stepstead/internal/api/apitest"
	"github.com/stepstead/stepstead/internal/console"
	"github.com/stepstead/stepstead/internal/testenv"
)

const waits = `{"StartAt":"Rest","States":{"Rest":{"Type":"Wait","Seconds":3600,"End":true}}}`

// stopFromAnotherPage has a page of another origin send the form that stops an execution.
func (b *browser) stopFromAnotherPage(a account, execution string) {
	b.t.Helper()
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><form method="post" action="%s"><button>Go</button></form>`, a.page("stop", execution))
	}))
	defer other.Close()
	// On another port it is the same site, and gets the cookie. Under another name it is not.
	for _, url := range []string{other.URL, strings.Replace(other.URL, "127.0.0.1", "localhost", 1)} {
		b.open(url)
		b.click("button")
		b.see("body", "cross-origin request detected")
	}
	if status := a.describe(execution).Status; status != types.ExecutionStatusRunning {
		b.t.Errorf("the execution is %s", status)
	}
}

func TestAnotherPageCannotActInDev(t *testing.T) {
	b, a := newBrowser(t), newAccount(t, "us-east-1")
	b.stopFromAnotherPage(a, a.start(a.create("open", waits), "open", "{}"))
}

var key = apitest.Key{ID: "operator", Statements: `{"Effect": "Allow", "Action": "states:*", "Resource": "*"}`}

// guard returns the URL of another console on the same store, which needs the key.
func (a account) guard() string {
	keys := apitest.LoadKeys(a.t, key)
	guarded := api.New(api.Options{Engine: a.stack.Service.Engine, Keys: keys})
	server := httptest.NewServer(console.New(console.Options{API: guarded.Client, Keys: keys, Sessions: a.stack.Service.Store}))
	a.t.Cleanup(server.Close)
	return server.URL
}

func TestSignInNeedsHTTPSWhichAProxyMayEnd(t *testing.T) {
	b := newBrowser(t, chromedp.Flag("host-resolver-rules", "MAP stepstead.test 127.0.0.1"),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("ignore-certificate-errors", true))
	plain := newAccount(t, "us-east-1").guard()
	proxy := httptest.NewTLSServer(testenv.ReverseProxyTo(plain))
	defer proxy.Close()
	named := strings.NewReplacer("127.0.0.1", "stepstead.test").Replace

	b.open(named(proxy.URL) + "/console")
	b.fill("[name=id]", key.ID)
	b.fill("[name=secret]", key.Credentials().SecretAccessKey)
	b.click("button.primary")
	b.see("h1", "State machines")

	// The cookie stays behind too.
	b.open(named(plain) + "/console")
	b.see("[role=alert]", "HTTPS is needed")
}

func TestSignInActAndSignOut(t *testing.T) {
	b, a := newBrowser(t), newAccount(t, "us-east-1")
	execution := a.start(a.create("guarded", waits), "guarded", "{}")
	a.endpoint = a.guard()

	b.open(a.page("execution", execution))
	b.fill("[name=id]", key.ID)
	b.fill("[name=secret]", "not the secret")
	b.click("button.primary")
	b.see("[role=alert]", "No access key")
	b.shoot("sign-in")
	b.fill("[name=secret]", key.Credentials().SecretAccessKey)
	b.click("button.primary")
	b.see(state("Rest", "running"))
	if cookies := evaluate[string](b, "document.cookie"); cookies != "" {
		t.Errorf("a script can read %s", cookies)
	}

	b.stopFromAnotherPage(a, execution)
	b.open(a.page("stop", execution))
	b.click("button.primary")
	b.see("#status", "Aborted")
	b.shoot("signed-in")
	b.click(".caller button")
	b.see("h1", "Sign in")
	b.open(a.page("execution", execution))
	b.see("h1", "Sign in")
}

package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/api/apitest"
	"github.com/stepstead/stepstead/internal/engine/enginetest"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/testenv"
	"github.com/stepstead/stepstead/internal/testenv/codectest"
)

func allowed(id string, actions ...string) apitest.Key {
	return apitest.Key{ID: id, Statements: `{"Effect": "Allow", "Resource": "*", "Action": ["states:` + strings.Join(actions, `", "states:`) + `"]}`}
}

var admin = allowed("admin", "*")

func credentials(key apitest.Key) url.Values {
	return url.Values{"id": {key.ID}, "secret": {key.Credentials().SecretAccessKey}}
}

func (s *site) signIn(key apitest.Key) {
	s.t.Helper()
	s.post("/sign-in", credentials(key)).leadsTo("/console/")
}

func TestNothingIsShownOrDoneWithoutASession(t *testing.T) {
	s := newSite(t, admin)
	e := s.run("order", waits, "{}")
	for _, page := range []string{"", "machine", "executions", "execution", "map-run", "start", "stop", "redrive", "answer"} {
		s.get("/" + page + "?arn=" + e.ARN).leadsTo("/console/sign-in?next=")
		s.post("/"+page+"?arn="+e.ARN, nil).leadsTo("/console/sign-in?next=")
	}
	if status := s.status(e); status != interp.Running {
		t.Errorf("the execution is %s", status)
	}
}

func TestSignInsAreLoggedWithoutSecrets(t *testing.T) {
	s := newSite(t, admin)
	secret := admin.Credentials().SecretAccessKey
	s.post("/sign-in", url.Values{"id": {"admin"}, "secret": {"wrong"}}).is(http.StatusForbidden)
	s.post("/sign-in", url.Values{"id": {secret}, "secret": {"admin"}}).is(http.StatusForbidden)
	s.post("/sign-in?"+credentials(admin).Encode(), nil).is(http.StatusForbidden)
	s.get("/").leadsTo("/console/sign-in")
	s.signIn(admin)

	var got []string
	for _, entry := range s.logs.All() {
		got = append(got, fmt.Sprint(entry.Message, " ", entry.ContextMap()["caller"]))
		if strings.Contains(fmt.Sprint(entry.ContextMap()), secret) {
			t.Errorf("the log has a secret: %v", entry)
		}
	}
	if want := "[denial admin denial  denial  sign-in admin]"; fmt.Sprint(got) != want {
		t.Errorf("logged %q, want %s", got, want)
	}
}

func TestTheCookieIsSecureOverTLS(t *testing.T) {
	s := newSite(t, admin)
	for _, test := range []struct {
		url, origin string
		secure      bool
	}{
		{"http://localhost", "http://localhost", false},
		{"https://stepstead.test", "", true},
		{"http://stepstead.test", "https://stepstead.test", true}, // behind a proxy
	} {
		s.send(http.MethodPost, test.url+"/console/sign-in", credentials(admin), "Origin", test.origin).leadsTo("/console/")
		if c := s.cookies[0]; c.Secure != test.secure || !c.HttpOnly || c.SameSite != http.SameSiteLaxMode || c.Path != "/console" {
			t.Errorf("%+v got %s", test, c)
		}
	}
}

func TestNoSecretIsAskedForInClear(t *testing.T) {
	s := newSite(t, admin)
	const page = "http://stepstead.test/console/sign-in"
	s.get(page).is(http.StatusForbidden, "HTTPS is needed").lacks(`name="secret"`)
	s.send(http.MethodPost, page, credentials(admin), "Origin", "http://stepstead.test").is(http.StatusForbidden, "HTTPS is needed")
	if len(s.cookies) > 0 {
		t.Errorf("it set %v", s.cookies)
	}
	s.send(http.MethodGet, page, nil, "Sec-Fetch-Site", "none").is(http.StatusOK, `name="secret"`) // behind a proxy
	s.get("https://stepstead.test/console/sign-in").is(http.StatusOK, `name="secret"`)
	s.get("/sign-in").is(http.StatusOK, `name="secret"`)
}

func TestASignInLeadsOnlyIntoTheConsole(t *testing.T) {
	s := newSite(t, admin)
	for next, want := range map[string]string{
		"/console/execution?arn=a": "/console/execution?arn=a",
		"//other.test":             "/console/",
		"https://other.test":       "/console/",
		`/console/../\other.test`:  "/console/",
	} {
		form := credentials(admin)
		form.Set("next", next)
		if got := s.post("/sign-in", form).Header().Get("Location"); got != want {
			t.Errorf("%s leads to %s", next, got)
		}
	}
}

func TestWhatEndsASession(t *testing.T) {
	for name, end := range map[string]func(*site){
		"time":           func(s *site) { s.now = s.now.Add(12 * time.Hour) },
		"a removed key":  func(s *site) { s.restart(allowed("other", "*")) },
		"a changed key":  func(s *site) { s.restart(allowed("admin", "List*")) },
		"a later expiry": func(s *site) { s.cookies[0].Value = strings.Replace(s.cookies[0].Value, ":", ":1", 1) },
		"another key id": func(s *site) { s.cookies[0].Value = strings.Replace(s.cookies[0].Value, "admin", "other", 1) },
		"signing out":    func(s *site) { s.post("/sign-out", nil) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, admin)
			s.signIn(admin)
			s.restart(admin, allowed("other", "*"))
			s.now = s.now.Add(11 * time.Hour)
			s.get("/").is(http.StatusOK, "State machines")
			end(s)
			s.get("/").leadsTo("/console/sign-in")
		})
	}
}

func TestACallerHasOnlyItsOwnPermissions(t *testing.T) {
	reader, stranger := allowed("reader", "DescribeExecution", "DescribeStateMachineForExecution"), allowed("stranger", "*")
	stranger.Account = "999999999999"
	local := apitest.Key{ID: "local", Statements: `{"Effect": "Allow", "Resource": "*", "Action": "states:*",
		"Condition": {"Bool": {"aws:SecureTransport": "true"}}}`}
	s := newSite(t, admin, reader, stranger, local)
	e := s.run("order", waits, "{}")
	page := "/execution?arn=" + e.ARN

	s.signIn(admin)
	s.get(page).is(http.StatusOK, "Rest") // which fills the caches
	s.signIn(stranger)
	s.get("/executions").is(http.StatusOK).lacks(">order<")
	s.get("/answer?attempt=2&arn="+e.ARN).is(http.StatusBadRequest, "AccessDenied")
	s.get(page).is(http.StatusBadRequest, "AccessDenied")
	s.signIn(local)
	s.get(page).is(http.StatusBadRequest, "AccessDenied")
	s.get("https://localhost/console"+page).is(http.StatusOK, "Rest")
	s.signIn(reader)
	s.get(page).is(http.StatusOK, "Running", "states:GetExecutionHistory").lacks("Rest")
	s.get("/executions").is(http.StatusOK, "that your key may list").lacks(">order<")
	s.post("/stop?arn="+e.ARN, nil).is(http.StatusBadRequest, "states:StopExecution")
	if status := s.status(e); status != interp.Running {
		t.Errorf("the execution is %s", status)
	}

	s.signIn(admin)
	s.post("/stop?arn="+e.ARN, nil).leadsTo("/console" + page)
	if changes := s.logs.FilterMessage("change").All(); len(changes) != 1 || changes[0].ContextMap()["caller"] != "admin" {
		t.Errorf("the audit log has %v", changes)
	}
}

func TestARevokedKeyHidesWhatWasCached(t *testing.T) {
	keys := new(codectest.Service)
	s := &site{t: t, db: enginetest.Open(t, store.Options{Keyring: keys.Keyring(t)})}
	s.restart()
	creation := enginetest.NewCreation("keyed", asks(`$states.context.Task.Token`))
	creation.Revision.Encryption = store.Encryption{KeyID: "alias/own", ReuseSeconds: 1}
	saved, err := s.db.CreateMachine(t.Context(), creation)
	s.db.Check(err)
	e := s.db.Begin(saved.Revision, "order", "{}")
	answer, _ := s.waitingAttempt(e)
	pages := []string{answer, "/execution?arn=" + e.ARN, "/machine?tab=definition&arn=" + saved.Revision.MachineARN}
	for _, page := range pages {
		s.get(page).is(http.StatusOK, "Ask")
	}
	keys.Revoke("alias/own")
	testenv.Await(t, "the key's reuse period to pass", func() bool { return s.get(pages[1]).Code != http.StatusOK })
	for _, page := range pages {
		s.get(page).is(http.StatusBadRequest, "Kms").lacks("Ask")
	}
}

func TestSigningOutEndsEveryCopyOfTheCookie(t *testing.T) {
	other := allowed("other", "*")
	for name, signOut := range map[string]func(*site){
		"plainly": func(s *site) {
			s.post("/sign-out", nil).leadsTo("/console/sign-in")
			if logged := s.logs.FilterMessage("sign-out").FilterField(zap.String("keyId", "admin")); logged.Len() != 1 {
				s.t.Errorf("the audit log has %v", s.logs.All())
			}
		},
		"while the key is refused": func(s *site) {
			s.restart(other)
			s.post("/sign-out", nil).leadsTo("/console/sign-in")
		},
		"by signing in again": func(s *site) { s.signIn(admin) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, admin)
			s.signIn(admin)
			anotherBrowser := s.cookies
			s.cookies = nil
			s.signIn(admin)
			copied := s.cookies
			signOut(s)

			s.db.Reopen()
			s.restart(admin)
			s.cookies = copied
			s.get("/").leadsTo("/console/sign-in")
			s.cookies = anotherBrowser
			s.get("/").is(http.StatusOK, "State machines")
		})
	}
}

func TestASessionThatCannotBeCheckedIsNeitherUsedNorForgotten(t *testing.T) {
	s := newSite(t, admin)
	s.signIn(admin)
	s.db.Reopen() // the console keeps the store that is now closed
	s.get("/start").is(http.StatusInternalServerError).lacks("Sign out")
	if cookies := s.post("/sign-out", nil).is(http.StatusInternalServerError).Result().Cookies(); len(cookies) > 0 {
		t.Errorf("a sign-out that failed set %v", cookies)
	}
}

func TestWhoReadAPayloadInTheConsoleIsLogged(t *testing.T) {
	s := newSite(t, admin)
	e := s.run("order", waits, `"4111-1111"`)
	s.signIn(admin)
	s.get("/execution?arn="+e.ARN).is(http.StatusOK, "4111-1111")
	reads := s.logs.FilterMessage("read").FilterField(zap.String("keyId", "admin")).FilterField(zap.String("resource", e.ARN))
	if reads.Len() == 0 || strings.Contains(fmt.Sprint(s.logs.All()), "4111-1111") {
		t.Errorf("the audit log has %v", s.logs.All())
	}
}

package console_test

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"html"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/api"
	"github.com/stepstead/stepstead/internal/api/apitest"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/auth"
	"github.com/stepstead/stepstead/internal/console"
	"github.com/stepstead/stepstead/internal/engine/enginetest"
	"github.com/stepstead/stepstead/internal/store"
)

const waits = `{"StartAt":"Rest","States":{"Rest":{"Type":"Wait","Seconds":3600,"End":true}}}`

// A site is a console on a real API and store, and the cookies of one visitor.
type site struct {
	t       *testing.T
	db      *enginetest.DB
	console http.Handler
	logs    *observer.ObservedLogs
	now     time.Time
	cookies []*http.Cookie
	// region is the console's default.
	region string
}

func newSite(t *testing.T, keys ...apitest.Key) *site {
	s := &site{t: t, db: enginetest.Open(t, store.Options{}), now: time.Now()}
	s.restart(keys...)
	return s
}

// restart stands for another replica, which shares only the store. It is open if it has no keys.
func (s *site) restart(keys ...apitest.Key) {
	core, logs := observer.New(zap.InfoLevel)
	options := api.Options{Engine: s.db.Engine, Logger: zap.New(core)}
	if len(keys) > 0 {
		options.Keys = apitest.LoadKeys(s.t, keys...)
	}
	s.logs, s.console = logs, console.New(console.Options{
		API: api.New(options).Client, Keys: options.Keys, Sessions: s.db.Store, Region: s.region, Logger: options.Logger, Now: func() time.Time { return s.now },
	})
}

// replace gives operations answers that are slow or hard to come by.
func (s *site) replace(status int, answers map[string]string) {
	server := api.New(api.Options{Engine: s.db.Engine})
	s.console = console.New(console.Options{Sessions: s.db.Store, API: func(origin *http.Request, caller auth.Caller, region string) wire.Client {
		return replaced{server.Client(origin, caller, region), status, answers}
	}})
}

type replaced struct {
	wire.Client
	status  int
	answers map[string]string
}

func (r replaced) Post(ctx context.Context, target string, body []byte) ([]byte, error) {
	_, operation, _ := strings.Cut(target, ".")
	switch answer, ok := r.answers[operation]; {
	case !ok:
		return r.Client.Post(ctx, target, body)
	case r.status == http.StatusOK:
		return []byte(answer), nil
	default:
		refusal := &wire.Error{Status: r.status}
		return nil, cmp.Or[error](json.Unmarshal([]byte(answer), refusal), refusal)
	}
}

func (s *site) run(name, definition, input string) *store.Execution {
	e := s.db.Begin(s.db.Define(name, definition), name, input)
	s.db.Settle(e.Generation)
	return e
}

func (s *site) status(e *store.Execution) interp.Status { return s.db.Describe(e.ARN).Status }

type reply struct {
	*httptest.ResponseRecorder
	t *testing.T
}

// send takes the names and values of headers in turn.
func (s *site) send(method, target string, form url.Values, headers ...string) reply {
	if strings.HasPrefix(target, "/") {
		target = "http://localhost" + console.Path + target
	}
	request := httptest.NewRequest(method, target, strings.NewReader(form.Encode()))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	for _, cookie := range s.cookies {
		request.AddCookie(cookie)
	}
	r := reply{httptest.NewRecorder(), s.t}
	s.console.ServeHTTP(r, request)
	if set := r.Result().Cookies(); len(set) > 0 {
		s.cookies = set
	}
	return r
}

func (s *site) get(target string) reply { return s.send(http.MethodGet, target, nil) }

// post sends a form that has not been sent before.
func (s *site) post(target string, form url.Values) reply {
	fresh := url.Values{"once": {rand.Text()}}
	maps.Copy(fresh, form)
	return s.send(http.MethodPost, target, fresh)
}

func (r reply) is(status int, texts ...string) reply {
	r.t.Helper()
	body := html.UnescapeString(r.Body.String())
	if r.Code != status {
		r.t.Fatalf("got %d, want %d:\n%.3000s", r.Code, status, body)
	}
	for _, text := range texts {
		if !strings.Contains(body, text) {
			r.t.Errorf("%q is not in:\n%.5000s", text, body)
		}
	}
	return r
}

func (r reply) lacks(text string) reply {
	r.t.Helper()
	if strings.Contains(html.UnescapeString(r.Body.String()), text) {
		r.t.Errorf("the page has %q", text)
	}
	return r
}

func (r reply) leadsTo(prefix string) {
	r.t.Helper()
	if location := r.is(http.StatusSeeOther).Header().Get("Location"); !strings.HasPrefix(location, prefix) {
		r.t.Errorf("it leads to %s, want %s", location, prefix)
	}
}

func TestOtherSitesAndNamesAreKeptOut(t *testing.T) {
	s := newSite(t)
	e := s.run("order", waits, "{}")
	stop := "/stop?arn=" + e.ARN
	s.send(http.MethodGet, "http://rebound.test/console/", nil).is(http.StatusForbidden).lacks("order")
	s.send(http.MethodPost, "http://rebound.test/console"+stop, nil, "Sec-Fetch-Site", "same-origin").is(http.StatusForbidden)
	s.send(http.MethodPost, stop, nil, "Origin", "http://localhost:3000").is(http.StatusForbidden)
	s.send(http.MethodPost, stop, nil, "Sec-Fetch-Site", "same-site", "Sec-Fetch-Dest", "document").is(http.StatusForbidden)
	s.send(http.MethodGet, "/", nil, "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "image").is(http.StatusForbidden)
	linked := s.send(http.MethodGet, stop, nil, "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document").is(http.StatusOK)
	if policy := linked.Header().Get("Content-Security-Policy"); !strings.Contains(policy, "frame-ancestors 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("the policy is %q", policy)
	}
	if status := s.status(e); status != interp.Running {
		t.Errorf("the execution is %s", status)
	}
}

func TestOnlyAPagesURLDecidesItsRegion(t *testing.T) {
	s := newSite(t)
	e := s.run("order", waits, "{}")
	s.get("/").is(http.StatusOK, ">order<")
	s.get("/?region=eu-west-1").is(http.StatusOK).lacks(">order<")
	s.get("/executions?region=eu-west-1").is(http.StatusOK, `value="eu-west-1"`).lacks(">order<")
	s.get("/executions").is(http.StatusOK, `value="us-east-1"`, ">order<")
	s.get("/execution?arn="+e.ARN).is(http.StatusOK, `value="us-east-1"`)
	s.get("/?region=a/b").is(http.StatusBadRequest, "A region is")
}

func TestBadAddressesGetAnAnswer(t *testing.T) {
	s := newSite(t)
	e := s.run("order", waits, "{}")
	s.get("/nowhere").is(http.StatusNotFound)
	s.get("/assets/nothing.js").is(http.StatusNotFound)
	s.get("/execution").is(http.StatusBadRequest, "executionArn")
	s.get("/execution?arn="+e.ARN+"x").is(http.StatusBadRequest, "ExecutionDoesNotExist")
	s.get("/executions?name=%ff").is(http.StatusOK, "UTF-8")
	s.get("/executions?name=+" + e.ARN).leadsTo("/console/execution?arn=" + e.ARN)
	s.get("/answer?arn="+e.ARN+"&attempt=2").is(http.StatusConflict, "Not waiting")
	for _, query := range []string{"visit=99", "event=-1", "event=99", "walk=1.1", "state=None", "visit=2&item=x", "tab=events&page=9223372036854775807"} {
		s.get("/execution?arn="+e.ARN+"&"+query).is(http.StatusOK, "Rest")
	}
}

func TestALongHistoryIsPagedAndAnyItemCanBeSelected(t *testing.T) {
	s := newSite(t)
	items := strings.Repeat(`0,`, 299) + `"the last"`
	e := s.run("many", `{"StartAt":"Each","States":{"Each":{"Type":"Map","End":true,
		"ItemProcessor":{"StartAt":"One","States":{"One":{"Type":"Pass","End":true}}}}}}`, "["+items+"]")
	page := "/execution?arn=" + e.ARN
	s.get(page).is(http.StatusOK, "300 of 300 done")
	s.get(page+"&visit=2").is(http.StatusOK, `min="0" max="299"`)
	s.get(page+"&tab=events").is(http.StatusOK, "1–200 of 1,206").lacks("ExecutionSucceeded")
	s.get(page+"&tab=events&page=7").is(http.StatusOK, "ExecutionSucceeded")
	s.get(page+"&tab=timeline&visit=2&item=299").is(http.StatusOK, "401–600 of 601", "<h2>Item 299</h2>", `"the last"`)
}

func TestAGraphTooLargeToDrawLeavesTheRest(t *testing.T) {
	s := newSite(t)
	var states strings.Builder
	for i := range 2001 {
		fmt.Fprintf(&states, `"%d":{"Type":"Wait","Seconds":60,"Next":"%d"},`, i, i+1)
	}
	e := s.run("vast", `{"StartAt":"0","States":{`+states.String()+`"2001":{"Type":"Succeed"}}}`, `"the input"`)
	s.get("/execution?arn="+e.ARN).is(http.StatusOK, "too large to draw", `"the input"`)
}

func TestAnExpressStartThatWasNotAwaitedSaysThatItBegan(t *testing.T) {
	const prefix = "arn:aws:states:us-east-1:123456789012:"
	s := newSite(t)
	s.replace(http.StatusOK, map[string]string{"StartExecution": `{"executionArn":"` + prefix + `express:undescribed:a:1"}`})
	s.post("/start?arn="+prefix+"stateMachine:undescribed", url.Values{"name": {"a"}}).is(http.StatusOK, "It has started", "express:undescribed:a:1")
}

func TestAMapRunShowsTheItemsThatTimedOut(t *testing.T) {
	s := newSite(t)
	s.replace(http.StatusOK, map[string]string{
		"DescribeMapRun":    `{"status":"FAILED"}`,
		"ListExecutions":    `{"executions":[{"name":"0","status":"TIMED_OUT"}]}`,
		"DescribeExecution": `{"input":"\"kettle\""}`,
	})
	s.get("/map-run").is(http.StatusOK, "Timed out", `"kettle"`)
}

package function_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/integration/function"
	"github.com/stepstead/stepstead/internal/integration/mapping"
	"github.com/stepstead/stepstead/internal/secret"
	"github.com/stepstead/stepstead/internal/task"
)

// Functions on a task queue are tested in internal/devserver, against a real Temporal.

func TestEndpoint(t *testing.T) {
	t.Setenv("FUNCTION_AUTH", "Bearer hunter2")
	echo := func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, `[%q, %q, %q, %s]`, r.Method, r.Header.Get("Idempotency-Key"), r.Header.Get("Authorization"), body)
	}
	for want, handler := range map[string]http.HandlerFunc{
		`["POST","key-1","XXXXXXXX",{"n":1.50}]`: echo,

		`null`:   answer(204, ""),
		`"done"`: answer(200, "done"),

		`Declined: {"errorType":"Declined","errorMessage":"XXXXXXXX"}`:            answer(402, `{"errorType": "Declined", "errorMessage": "hunter2"}`),
		`Lambda.Unknown: The function answered with status 500: "oops"`:           answer(500, "oops"),
		`Lambda.Unknown: The function answered with status 504`:                   answer(504, strings.Repeat("x", 1<<16)),
		`Lambda.Unknown: The function answered with status 307`:                   http.RedirectHandler("/", http.StatusTemporaryRedirect).ServeHTTP,
		`Lambda.ServiceException: The function answered with status 503`:          answer(503, ""),
		`Lambda.TooManyRequestsException: The function answered with status 429`:  answer(429, ""),
		`States.DataLimitExceeded: The function returned more than 262144 bytes.`: answer(200, strings.Repeat("1", 1<<20)),

		`broken: EOF`: func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		t.Run(want, func(t *testing.T) {
			var calls atomic.Int32
			target := function.Target{Headers: map[string]secret.Value{"Authorization": {Env: "FUNCTION_AUTH"}}}
			f := serve(t, target, func(w http.ResponseWriter, r *http.Request) {
				calls.Add(1)
				handler(w, r)
			})
			if got := invoke(t.Context(), f); got != want || calls.Load() != 1 {
				t.Errorf("got %.200s after %d calls", got, calls.Load())
			}
		})
	}
}

func TestEndpointBehindAGateway(t *testing.T) {
	target := function.Target{Headers: map[string]secret.Value{"host": {Plain: "charge.example.com"}}}
	f := serve(t, target, func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Host) })
	if got := invoke(t.Context(), f); got != `"charge.example.com"` {
		t.Errorf("the request was for the host %s", got)
	}
}

func TestEndpointThatHangs(t *testing.T) {
	ctx, abort := context.WithCancel(t.Context())
	hang := func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		abort()
		<-r.Context().Done()
	}
	if got := invoke(ctx, serve(t, function.Target{}, hang)); got != "broken: context canceled" {
		t.Errorf("aborted: %s", got)
	}
	if got := invoke(t.Context(), serve(t, function.Target{Timeout: 50 * time.Millisecond}, hang)); !strings.HasPrefix(got, "Sandbox.Timedout: ") {
		t.Errorf("timed out: %s", got)
	}
}

func TestNew(t *testing.T) {
	functions := function.New(map[string]function.Target{
		"charge": {URL: "http://localhost"},
		"quote":  {URL: "http://localhost", Idempotent: true},
	}, nil, "")
	if functions["charge"].Idempotent(0) || !functions["quote"].Idempotent(0) {
		t.Error("only quote was declared idempotent")
	}
}

func serve(t *testing.T, target function.Target, handler http.HandlerFunc) integration.Function {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	target.URL = mapping.URL(server.URL)
	return function.New(map[string]function.Target{"charge": target}, nil, "")["charge"]
}

func invoke(ctx context.Context, f integration.Function) string {
	reply, err := f.Invoke(ctx, integration.Invocation{Name: "charge", Key: "key-1", Payload: []byte(`{"n": 1.50}`), MaxReplyBytes: asl.MaxPayloadBytes})
	if failure, ok := errors.AsType[*asl.Failure](err); ok {
		return failure.Error()
	}
	if err != nil {
		return "broken: " + err.Error()
	}
	return string(reply)
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func TestAnEventIsRetriedAsOnLambda(t *testing.T) {
	const always = 5
	for name, test := range map[string]struct {
		handler  http.HandlerFunc
		attempts int
		fails    bool
	}{
		"success":             {answer(200, "{}"), 1, false},
		"a long reply":        {answer(200, strings.Repeat("1", asl.MaxPayloadBytes+1)), 1, false},
		"a named error":       {answer(400, `{"errorType": "Declined"}`), 3, true},
		"another error":       {answer(500, ""), 3, true},
		"throttled":           {answer(429, ""), always, true},
		"unavailable":         {answer(503, ""), always, true},
		"a broken connection": {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, always, true},
	} {
		f, attempts, retry := serve(t, function.Target{}, test.handler), 0, true
		var err error
		for retry && attempts < always {
			attempts++
			retry, err = function.Deliver(t.Context(), f, integration.Invocation{Key: "key-1", Payload: []byte("{}")}, attempts)
		}
		if attempts != test.attempts || (err != nil) != test.fails {
			t.Errorf("%s: %d attempts, ending with %v", name, attempts, err)
		}
	}
}

func TestAPatternsURLAndTheHeadersOfACall(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, r.URL.Path, r.Header.Get("Stepstead-Execution"), r.Header.Get("Stepstead-State"))
	}))
	defer server.Close()
	caller := integration.New(integration.Options{Unchecked: true, Functions: function.New(map[string]function.Target{
		"shop-*": {URL: mapping.URL(server.URL + "/{name}/run")},
		"Host*":  {URL: "http://{name}.invalid"},
	}, nil, "")})
	const execution = "arn:aws:states:us-east-1:123456789012:execution:order:7"
	submit := func(name string) (*value.Doc, error) {
		resource, err := asl.ParseResource("arn:aws:lambda:us-east-1:123456789012:function:" + name)
		require.NoError(t, err)
		return caller.Submit(t.Context(), task.Call{Resource: resource, Parameters: "{}", ExecutionARN: execution, State: " Pay 5 €\r\nHost: a"})
	}
	reply, err := submit("shop-Pay1F:live")
	require.NoError(t, err)
	assert.Equal(t, "/shop-Pay1F/run "+execution+" %20Pay%205%20%E2%82%AC%0D%0AHost:%20a\n", reply.Value())
	_, err = submit("Host1")
	assert.ErrorContains(t, err, `States.TaskFailed: the name "Host1" cannot be part of a host's name`)
}

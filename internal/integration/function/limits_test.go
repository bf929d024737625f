package function_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/trace"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/integration/function"
	"github.com/stepstead/stepstead/internal/integration/httptask"
	"github.com/stepstead/stepstead/internal/task"
)

// overHTTP returns a call of a mapped function and an HTTP Task, which both go to handler.
func overHTTP(t *testing.T, handler http.HandlerFunc) (*integration.Caller, []task.Call) {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	var host httptask.Host
	require.NoError(t, host.UnmarshalText([]byte(server.URL)))
	mapped := serve(t, function.Target{}, handler)
	caller := integration.New(integration.Options{
		Unchecked: true,
		Functions: map[string]integration.Function{"*": mapped},
		HTTP:      httptask.New(httptask.Options{AllowPrivate: true, Connections: map[string]httptask.Connection{"c": {Hosts: []httptask.Host{host}}}}),
	})
	var calls []task.Call
	for arn, parameters := range map[string]string{
		"arn:aws:states:::lambda:invoke": `{"FunctionName": "charge"}`,
		"arn:aws:states:::http:invoke":   fmt.Sprintf(`{"ApiEndpoint": %q, "Method": "GET", "Authentication": {"ConnectionArn": ":connection/c/1"}}`, server.URL),
	} {
		resource, err := asl.ParseResource(arn)
		require.NoError(t, err)
		calls = append(calls, task.Call{Resource: resource, Parameters: parameters})
	}
	return caller, calls
}

func TestRepliesFollowThePayloadLimit(t *testing.T) {
	body := strings.Repeat("x", 2*asl.MaxPayloadBytes)
	caller, calls := overHTTP(t, answer(http.StatusOK, body))
	for _, call := range calls {
		for _, call.MaxPayloadBytes = range []int{0, len(body) - 1} {
			_, err := caller.Submit(t.Context(), call)
			assert.ErrorContains(t, err, asl.ErrorDataLimitExceeded, call.Resource.ARN)
		}
		call.MaxPayloadBytes = len(body)
		reply, err := caller.Submit(t.Context(), call)
		require.NoError(t, err)
		assert.True(t, strings.Contains(reply.Text(), body), call.Resource.ARN)
	}
}

func TestASpanIsPassedOn(t *testing.T) {
	parents := make(chan string, 1)
	caller, calls := overHTTP(t, func(_ http.ResponseWriter, r *http.Request) { parents <- r.Header.Get("Traceparent") })
	span := trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{15: 1}, SpanID: trace.SpanID{7: 2}, TraceFlags: trace.FlagsSampled})
	for _, call := range calls {
		_, err := caller.Submit(trace.ContextWithSpanContext(t.Context(), span), call)
		require.NoError(t, err)
		assert.Equal(t, "00-00000000000000000000000000000001-0000000000000002-01", <-parents)

		_, err = caller.Submit(t.Context(), call)
		require.NoError(t, err)
		assert.Empty(t, <-parents)
	}
}

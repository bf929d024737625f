package devserver

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"go.temporal.io/sdk/client"
	"go.uber.org/zap"

	"github.com/stepstead/stepstead/activities"
	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/integration/function"
	"github.com/stepstead/stepstead/internal/integration/mapping"
	"github.com/stepstead/stepstead/worker"
)

func TestAnEventIsDeliveredWithItsOriginIfItHasOne(t *testing.T) {
	c := dial(t, start(t, Options{DataDir: t.TempDir(), Listen: anyPort, Throwaway: true}).Address())
	received := make(chan []string, 2)
	endpoint := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		received <- []string{string(body), r.Header.Get("Stepstead-Execution"), r.Header.Get("Stepstead-State")}
	}))
	defer endpoint.Close()
	temporal := &activities.Standalone{Encrypting: c}
	notify := function.New(map[string]function.Target{"notify": {URL: mapping.URL(endpoint.URL)}}, temporal, queue)["notify"]
	stop, err := worker.DeliverEvents(t.Context(), worker.EventOptions{
		Temporal: c, TaskQueue: queue, Logger: zap.NewNop(), Functions: func(string) integration.Function { return notify },
	})
	check(t, err)
	defer stop(t.Context())
	await := func(id string) []string {
		check(t, c.GetActivityHandle(client.GetActivityHandleOptions{ActivityID: id}).Get(t.Context(), nil))
		return <-received
	}

	call := invocation("notify", "new", []byte(`{"n":1}`))
	call.Origin = integration.Origin{ExecutionARN: "arn:1", State: "Tell them"}
	check(t, notify.Enqueue(t.Context(), call))
	assert.Equal(t, []string{`{"n":1}`, "arn:1", "Tell%20them"}, await("new"))

	// Earlier releases stored an event with its payload as the only argument.
	check(t, temporal.Enqueue(t.Context(), function.Activity{Type: "notify", TaskQueue: queue, Timeout: time.Minute, ID: "old", Input: []byte(`{"n":2}`)}, 1))
	assert.Equal(t, []string{`{"n":2}`, "", ""}, await("old"))
}

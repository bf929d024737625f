package function

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"go.opentelemetry.io/otel/propagation"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/memory"
	"github.com/stepstead/stepstead/internal/secret"
)

// An endpoint is a function behind a URL. The operator chose the URL, and a definition
// chooses only a name in it, so it needs none of an HTTP Task's guards.
type endpoint struct {
	eventQueue
	target Target
	client *http.Client
	// failureOf returns nil for a response that is the function's reply.
	failureOf func(response, *secret.Keeper) *asl.Failure
}

type response struct {
	status int
	header http.Header
	body   []byte
}

func (e *endpoint) Destination(name string) string { return e.target.URL.Shown(name) }

func (e *endpoint) CheckName(name string) error {
	_, err := e.target.URL.For(name)
	return err
}

func (e *endpoint) Idempotent(time.Duration) bool { return e.target.Idempotent }

func (e *endpoint) Invoke(ctx context.Context, call integration.Invocation) ([]byte, error) {
	limited, cancel := context.WithTimeout(ctx, e.target.Timeout)
	defer cancel()
	var keeper secret.Keeper
	answer, err := e.post(limited, call, &keeper)
	switch {
	case err == nil:
		if failure := e.failureOf(answer, &keeper); failure != nil {
			return nil, failure
		}
		return replyOf(answer.body, call.MaxReplyBytes, &keeper)
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case limited.Err() != nil:
		return nil, TimedOut(e.target.Timeout)
	}
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err // without the URL, whose query may hold a key
	}
	return nil, errors.New(keeper.Hide(err.Error()))
}

func (e *endpoint) post(ctx context.Context, call integration.Invocation, keeper *secret.Keeper) (response, error) {
	headers, err := keeper.ReadAll(e.target.Headers)
	if err != nil {
		return response{}, err
	}
	location, err := e.target.URL.For(call.Name)
	if err != nil {
		return response{}, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, location, bytes.NewReader(call.Payload))
	if err != nil {
		return response{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	for name, text := range headers {
		request.Header.Set(name, text)
	}
	request.Header.Set("Idempotency-Key", call.Key)
	request.Header.Set("X-Amzn-Requestid", call.Key) // which a Lambda handler finds in its context
	call.SetHeaders(request.Header.Set)
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(request.Header))
	request.Host = request.Header.Get("Host") // by which a gateway such as Knative's routes
	answer, err := e.client.Do(request)
	if err != nil {
		return response{}, err
	}
	defer answer.Body.Close()
	body, err := memory.ReadAll(ctx, io.LimitReader(answer.Body, int64(call.MaxReplyBytes)+1), -1)
	return response{answer.StatusCode, answer.Header, body}, err
}

func failureByStatus(r response, keeper *secret.Keeper) *asl.Failure {
	if r.status/100 == 2 {
		return nil
	}
	return statusFailure(r.status, r.body, keeper)
}

// statusFailure returns the errorType in the body, as Lambda does. Without one,
// it returns the Lambda error that is closest to the status.
func statusFailure(status int, answer []byte, keeper *secret.Keeper) *asl.Failure {
	const maxName, maxCause = 256, 32 << 10 // AWS's limits
	cause := fmt.Sprintf("The function answered with status %d", status)
	if len(answer) > 0 && len(answer) < maxCause-len(cause) {
		body := keeper.HideReply(string(answer))
		if name, _ := value.Member[string](body, "errorType"); name != "" && len(name) <= maxName {
			return asl.NewFailure(name, value.Format(body))
		}
		cause += ": " + value.Format(body)
	}
	switch status {
	case http.StatusTooManyRequests:
		return asl.NewFailure(errorThrottled, cause)
	case http.StatusServiceUnavailable:
		return asl.NewFailure(errorService, cause)
	default:
		// Not 502 or 504: the function may have run, and most definitions retry errorService.
		return asl.NewFailure(ErrorUnknown, cause)
	}
}

package function

import (
	"bytes"
	"context"
	"net/http"
	"strings"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/integration/mapping"
	"github.com/stepstead/stepstead/internal/secret"
)

// emulatorPath is the one path that AWS's Lambda runtime interface emulator serves, whatever the function's name.
const emulatorPath = "/2015-03-31/functions/function/invocations"

// An emulator is a Lambda container image, behind the emulator that AWS's base images start outside Lambda.
type emulator struct {
	*endpoint
	// busy is nil if the emulator takes concurrent invocations. Otherwise it is held during each, since a second would crash it.
	busy chan struct{}
}

func newEmulator(e *endpoint) *emulator {
	base := strings.TrimSuffix(strings.TrimSuffix(string(e.target.LambdaURL), emulatorPath), "/")
	e.target.URL, e.failureOf = mapping.URL(base+emulatorPath), emulatorFailure
	if e.target.MaxConcurrency > 1 {
		return &emulator{endpoint: e}
	}
	return &emulator{e, make(chan struct{}, 1)}
}

// Invoke returns when ctx ends. But the emulator runs on, so it counts as busy until it has answered.
func (e *emulator) Invoke(ctx context.Context, call integration.Invocation) (reply []byte, err error) {
	if e.busy == nil {
		return e.endpoint.Invoke(ctx, call)
	}
	select {
	case e.busy <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	type outcome struct {
		reply []byte
		err   error
	}
	answered := make(chan outcome, 1)
	go func() {
		reply, err := e.endpoint.Invoke(context.WithoutCancel(ctx), call)
		<-e.busy
		answered <- outcome{reply, err}
	}()
	select {
	case o := <-answered:
		return o.reply, o.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// emulatorFailure reads the body, because the emulator answers a function's error or timeout with a plain 200.
func emulatorFailure(r response, keeper *secret.Keeper) *asl.Failure {
	if bytes.HasPrefix(r.body, []byte("Task timed out after ")) {
		return Raised(errorTimedOut, string(r.body))
	}
	// An emulator that takes concurrent invocations does have a header for errors.
	if r.status != http.StatusOK || r.header.Get("Error-Type") != "" || isRuntimeError(r.body) {
		return statusFailure(r.status, r.body, keeper)
	}
	return nil
}

// isRuntimeError recognises the object in which Lambda's runtimes report an error.
func isRuntimeError(body []byte) bool {
	if !bytes.Contains(body, []byte(`"errorType"`)) {
		return false
	}
	reply := value.FromText(string(body))
	name, _ := value.Member[string](reply, "errorType")
	_, hasMessage := value.Member[string](reply, "errorMessage")
	_, hasTrace := value.Member[[]any](reply, "stackTrace")
	return name != "" && (hasMessage || hasTrace)
}

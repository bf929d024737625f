package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/api/wire"
)

// call runs an operation as the request's caller.
func call[In, Out any](r *request, op wire.Operation[In, Out], in In) (Out, error) {
	return op.Call(r.http.Context(), r, in)
}

// Post makes a request a [wire.Client].
func (r *request) Post(ctx context.Context, target string, body []byte) ([]byte, error) {
	out, err := r.options.API(r.http, r.caller, r.region).Post(ctx, target, body)
	if refused, ok := errors.AsType[*wire.Error](err); ok && refused.Code == "ThrottlingException" {
		// AWS's status is 400, but a page that refreshes itself must know to try again.
		return out, &wire.Error{Code: refused.Code, Message: refused.Message, Status: http.StatusServiceUnavailable}
	}
	return out, err
}

// optional leaves an empty field of a form out of a request.
func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// locateSyntaxError rewords the refusal of a payload that is not JSON, because AWS's message has no position.
func locateSyntaxError(err error, payload string) error {
	refused, ok := errors.AsType[*wire.Error](err)
	if !ok || (refused.Code != "InvalidExecutionInput" && refused.Code != "InvalidOutput") {
		return err
	}
	_, parseErr := value.Parse(payload)
	syntax, ok := errors.AsType[*value.SyntaxError](parseErr)
	if !ok {
		return err
	}
	message, start, _ := syntax.Explain(payload)
	line, column := asl.LineAndColumn(payload, start)
	return &wire.Error{Code: refused.Code, Status: refused.Status, Message: fmt.Sprintf("Line %d, column %d: %s", line, column, message)}
}

func (r *request) describeExecution(executionARN string) (wire.Execution, error) {
	return call(r, wire.DescribeAnyExecution, wire.DescribeExecutionInput{ExecutionARN: executionARN})
}

func (r *request) describeMapRun(mapRunARN string) (wire.MapRun, error) {
	return call(r, wire.DescribeMapRun, wire.MapRunInput{MapRunARN: mapRunARN})
}

// visibleMapRun returns only the ARN of a Map Run that cannot be described. Its own page says why.
func (r *request) visibleMapRun(mapRunARN string) (run wire.MapRun) {
	if r.may("DescribeMapRun", mapRunARN) {
		run, _ = r.describeMapRun(mapRunARN)
	}
	run.ARN = mapRunARN
	return run
}

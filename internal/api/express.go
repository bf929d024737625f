package api

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/engine/express"
	"github.com/stepstead/stepstead/internal/memory"
	"github.com/stepstead/stepstead/internal/store"
)

var errNoExpress = refuse("UnsupportedOperation", "This server runs no Express executions")

func (c *call) startExpress(ctx context.Context, start store.Start, machine arn.ARN) (wire.Execution, error) {
	if c.options.Express == nil {
		return wire.Execution{}, errNoExpress
	}
	start.ARN = express.NewARN(machine, start.Name)
	startedAt, err := c.options.Express.Start(ctx, start)
	return wire.Execution{ARN: start.ARN, StartedAt: epoch(startedAt)}, explain(explainExpress(err), machine)
}

// billingFor rounds a duration up as AWS does. Memory is not measured, and is reported as AWS's minimum.
func billingFor(took time.Duration) wire.Billing {
	const unit = 100 * time.Millisecond
	return wire.Billing{Milliseconds: (took.Truncate(unit) + unit).Milliseconds(), Megabytes: 64}
}

// startSyncExecution answers 200 however the execution ends.
func (c *call) startSyncExecution(ctx context.Context, in wire.StartInput) (out wire.Execution, err error) {
	start, machine, err := c.prepareStart(ctx, in)
	switch {
	case err != nil:
		return out, err
	case start.Revision.Type != store.Express:
		return out, errTypeNotSupported
	case c.options.Express == nil:
		return out, errNoExpress
	}
	done, err := c.admitStart(ctx, start)
	if err != nil {
		return out, err
	}
	defer done()
	start.ARN = express.NewARN(machine, start.Name)
	c.startedARN = start.ARN
	result, err := c.options.Express.Execute(ctx, start)
	if err != nil {
		return out, explainExpress(err)
	}
	out = wire.Execution{
		ARN: start.ARN, Name: start.Name, MachineARN: start.Revision.MachineARN, Status: result.Status, TraceHeader: start.TraceHeader,
		StartedAt: epoch(result.StartedAt), StoppedAt: epoch(result.At), Billing: billingFor(result.At.Sub(result.StartedAt)),
	}
	addData(&out, start.Input, textOf(result.Output), result.Failure, in.IncludedData)
	return out, nil
}

// textOf returns the text of an output, or "" if there is none.
func textOf(output *value.Doc) string {
	if output == nil {
		return ""
	}
	return output.Text()
}

// explainExpress turns the runner's errors into ones that SDKs retry.
func explainExpress(err error) error {
	_, parentIsFull := errors.AsType[*memory.TooLargeError](err)
	switch {
	case errors.Is(err, express.ErrThrottled), errors.Is(err, memory.ErrBusy), parentIsFull:
		return throttle("%v", err)
	case errors.Is(err, express.ErrStopping):
		return refuseWith(http.StatusServiceUnavailable, "ServiceUnavailable", "The server is shutting down")
	case errors.As(err, new(express.RoleError)):
		return refuseWith(http.StatusServiceUnavailable, "ServiceUnavailable", err.Error())
	default:
		return err
	}
}

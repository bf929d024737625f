package trigger

import (
	"cmp"
	"context"
	"errors"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/engine/express"
	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/store"
)

// prepareStart checks a delivery to a machine as StartExecution would, and picks its revision.
func (d *Dispatcher) prepareStart(reader store.Reader, v *Delivery) (start store.Start, err error) {
	named := arn.Of(v.Target.ARN)
	if err := d.options.Checker.CheckLocal(v.call(), integration.ToStart(named)); err != nil {
		return start, permanent(noPermissions, "%v", err)
	}
	if limit := d.options.Limits.Payload(); len(v.Payload) > limit {
		return start, permanent(invalidParameter, "The input has %d bytes, and an execution takes at most %d.", len(v.Payload), limit)
	}
	input, err := value.ParseDoc(cmp.Or(v.Payload, "{}"))
	if err != nil {
		return start, permanent(invalidJSON, "The input of an execution must be JSON.")
	}
	if start, err = reader.NewStart(named); err != nil {
		return start, explainStart(err)
	}
	start.Name = cmp.Or(v.Name, v.ID())
	if start.ARN = named.With(arn.Execution, start.Name).String(); start.Revision.Type == store.Express {
		start.ARN = express.NewARN(named, start.Name)
	}
	start.Input, start.ParsedInput, start.Limits = input.Text(), input, d.options.Limits
	start.Cause, start.StartedBy, start.TraceHeader = v.Cause, v.ExecutionARN, v.TraceHeader
	return start, nil
}

func explainStart(err error) error {
	switch {
	case errors.Is(err, engine.ErrExecutionExists):
		return nil // the firing has been repeated
	case errors.Is(err, store.ErrNotFound), errors.Is(err, store.ErrMachineDeleting):
		return permanent(noResource, "The state machine, version or alias does not exist.")
	case errors.Is(err, express.ErrThrottled):
		return &Failure{Code: throttling, Message: err.Error()}
	default:
		return err
	}
}

func (d *Dispatcher) startStandard(tx *store.Tx, start store.Start) error {
	return explainStart(d.options.Engine.StartIn(tx, start))
}

func (d *Dispatcher) start(ctx context.Context, v *Delivery, alsoWrite func(*store.Tx) error) (executionARN string, err error) {
	start, err := store.WithKeys(ctx, d.store, func(q store.Reader) (store.Start, error) { return d.prepareStart(q, v) })
	if err != nil {
		return "", err
	}
	started, err := d.admitStart(ctx, v, start)
	if err != nil {
		return "", err
	}
	defer started()
	if start.Revision.Type == store.Express {
		_, err = d.options.Express.Start(ctx, start)
		return start.ARN, explainStart(err)
	}
	done, err := d.options.Engine.AwaitStartTurn(ctx, start.Revision.MachineARN)
	if err != nil {
		return "", err
	}
	defer done()
	return start.ARN, d.store.Write(ctx, func(tx *store.Tx) error {
		if err := alsoWrite(tx); err != nil {
			return err
		}
		return d.startStandard(tx, start)
	})
}

// execute runs an Express machine to its end.
func (d *Dispatcher) execute(ctx context.Context, v *Delivery) (executionARN string, result express.Result, err error) {
	start, err := store.WithKeys(ctx, d.store, func(q store.Reader) (store.Start, error) { return d.prepareStart(q, v) })
	if err != nil {
		return "", result, err
	}
	if start.Revision.Type != store.Express {
		return "", result, permanent(invalidParameter, "Only an Express state machine can be waited for.")
	}
	started, err := d.admitStart(ctx, v, start)
	if err != nil {
		return "", result, err
	}
	defer started()
	result, err = d.options.Express.Execute(ctx, start)
	return start.ARN, result, explainStart(err)
}

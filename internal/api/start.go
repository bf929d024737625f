package api

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/google/uuid"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/store"
)

func (c *call) startExecution(ctx context.Context, in wire.StartInput) (out wire.Execution, err error) {
	start, machine, err := c.prepareStart(ctx, in)
	if err != nil {
		return out, err
	}
	return c.start(ctx, start, machine)
}

// start takes what [call.prepareStart] has returned.
func (c *call) start(ctx context.Context, start store.Start, machine arn.ARN) (out wire.Execution, err error) {
	done, err := c.admitStart(ctx, start)
	if err != nil {
		return out, err
	}
	defer done()
	if start.Revision.Type == store.Express {
		out, err = c.startExpress(ctx, start, machine)
		c.startedARN = out.ARN
		return out, err
	}
	c.startedARN = start.ARN
	// Throttling a nested execution would fail a parent that has already been accepted.
	if !c.isFromTask() {
		if err := c.backlog.admit(ctx); err != nil {
			return out, err
		}
	}
	startedAt, err := c.engine.StartExecution(ctx, start)
	if errors.Is(err, engine.ErrExecutionExists) {
		return out, refuse("ExecutionAlreadyExists", "Execution Already Exists: '%s'", start.ARN)
	}
	return wire.Execution{ARN: start.ARN, StartedAt: epoch(startedAt)}, explain(err, machine)
}

// prepareStart checks a request to start an execution of either type, and picks
// its revision. The ARN is that of a Standard execution. It also returns what
// the request named: a machine, a version or an alias.
func (c *call) prepareStart(ctx context.Context, in wire.StartInput) (start store.Start, named arn.ARN, err error) {
	// Step Functions Local picks a test case of its mock file by "ARN#case".
	text, testCase, mocked := strings.Cut(in.MachineARN, "#")
	named, err = c.parseARN(text, arn.StateMachine)
	input, inputErr := parseInput(in.Input)
	if err := cmp.Or(err, checkName(in.Name), inputErr); err != nil {
		return start, named, err
	}
	start, err = store.WithKeys(ctx, c.store, func(q store.Reader) (store.Start, error) { return q.NewStart(named) })
	if err != nil {
		return start, named, explain(err, named)
	}
	if mocked && (testCase == "" || c.options.Mocks == nil || c.options.Mocks(named.Name(), testCase) == nil) {
		return start, named, invalid("The mock file has no test case '%s' for the state machine '%s'", testCase, named.Name())
	}
	start.Name = cmp.Or(in.Name, uuid.NewString())
	start.ARN = named.With(arn.Execution, start.Name).String()
	start.Input, start.ParsedInput = input.Text(), input
	start.TestCase, start.TraceHeader, start.Limits = testCase, c.traceHeader(in), c.options.Limits
	start.StartedBy = c.caller.ExecutionARN
	start.Cause = cmp.Or(c.cause, engine.CauseIn(ctx), store.Cause{Depth: c.caller.TriggerDepth})
	return start, named, nil
}

// traceHeader prefers the HTTP header to the member, as AWS does, unless the header is invalid.
func (c *call) traceHeader(in wire.StartInput) string {
	header := c.header.Get("X-Amzn-Trace-Id")
	if header == "" || validate(shapeNamed("TraceHeader"), header, c.options.Limits) != nil {
		return in.TraceHeader
	}
	return header
}

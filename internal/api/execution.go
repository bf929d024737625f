package api

import (
	"cmp"
	"context"
	"strings"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/store"
)

// isExtension reports whether the operation is Stepstead's own. Only those know of the Express executions whose histories are kept.
func (c *call) isExtension() bool { return strings.HasPrefix(c.target, "Stepstead.") }

// parseExecutionARN reads the ARN of an execution that the operation can find in the store.
func (c *call) parseExecutionARN(text string) (arn.ARN, error) {
	if c.isExtension() {
		return c.parseARN(text, arn.Execution, arn.Express)
	}
	return c.parseARN(text, arn.Execution)
}

// executionNamed returns the execution with the given ARN.
func (c *call) executionNamed(ctx context.Context, text string, included wire.IncludedData) (*store.Execution, arn.ARN, error) {
	name, err := c.parseExecutionARN(text)
	if err != nil {
		return nil, name, err
	}
	read := c.store.Execution
	if included == wire.MetadataOnly {
		read = c.store.ExecutionMetadata
	}
	e, err := read(ctx, text)
	return e, name, explain(err, name)
}

func newExecutionItem(e store.ListedExecution) wire.Execution {
	return wire.Execution{
		ARN: e.ARN, Name: e.Name, MachineARN: e.MachineARN, VersionARN: e.VersionARN, AliasARN: e.AliasARN,
		Status: e.Status, StartedAt: epoch(e.StartedAt), StoppedAt: epoch(e.StoppedAt()),
		Redrives: new(e.Redrives), RedrivenAt: epoch(e.RedrivenAt),
	}
}

// addData sets an execution's input and result. The output may be empty and the failure nil.
func addData(e *wire.Execution, input, output string, failure *asl.Failure, included wire.IncludedData) {
	e.InputDetails = &wire.DataDetails{Included: included != wire.MetadataOnly}
	if e.Status == interp.Succeeded {
		e.OutputDetails = e.InputDetails
	}
	if included == wire.MetadataOnly {
		return
	}
	e.Input, e.Output = input, output
	if failure != nil {
		e.Error, e.Cause = failure.Name, failure.Cause
	}
}

// setRedriveStatus takes the reason that the execution cannot be redriven, or "".
func setRedriveStatus(out *wire.Execution, reason string) {
	out.WhyNotRedrivable, out.RedriveStatus = reason, engine.RedriveStatus(reason, out.MapRunARN != "")
}

func (c *call) describeExecution(ctx context.Context, in wire.DescribeExecutionInput) (out wire.Execution, err error) {
	c.showsPayloads = in.IncludedData != wire.MetadataOnly
	if name, ok := c.expressChildNamed(in.ExecutionARN); ok {
		return c.describeExpressChild(ctx, name, in.IncludedData)
	}
	e, _, err := c.executionNamed(ctx, in.ExecutionARN, in.IncludedData)
	if err != nil {
		return out, err
	}
	out = newExecutionItem(store.ListedExecution{ExecutionSummary: e.ExecutionSummary, MachineARN: e.MachineARN()})
	out.TraceHeader = e.Origin.TraceHeader
	if c.isExtension() {
		out.Processor = e.Origin.Processor
	}
	addData(&out, e.Input, e.Output, e.Failure, in.IncludedData)
	if child := e.Origin.Child; child != nil {
		out.MapRunARN = child.MapRunARN
		if waits, err := c.store.AwaitsRedrive(ctx, child); err != nil {
			return out, err
		} else if waits {
			out.Status = interp.PendingRedrive
		}
	}
	reason, err := c.engine.WhyNotRedrivable(ctx, e)
	setRedriveStatus(&out, reason)
	return out, err
}

func redriveFilter(in wire.ListExecutionsInput) *bool {
	if in.RedriveFilter == "" {
		return nil
	}
	return new(in.RedriveFilter == "REDRIVEN")
}

func (c *call) listExecutions(ctx context.Context, in wire.ListExecutionsInput) (out wire.Listing, err error) {
	switch {
	case (in.MachineARN == "") == (in.MapRunARN == ""):
		return out, invalid("Must provide either a state machine ARN or a Map Run ARN, but not both")
	case in.MapRunARN != "":
		return c.listChildren(ctx, in)
	case in.Status == interp.PendingRedrive:
		return out, invalid("The status filter %s needs a Map Run ARN", interp.PendingRedrive)
	}
	filter, err := c.executionsOf(ctx, in.MachineARN)
	p, tokenErr := newPager(in.Page, "executions", in.MachineARN, string(in.Status), in.RedriveFilter)
	if err := cmp.Or(err, tokenErr); err != nil {
		return out, err
	}
	filter.Status, filter.Redriven = in.Status, redriveFilter(in)
	executions, next, err := c.store.Executions(ctx, filter, p.Page)
	return wire.Listing{Executions: each(executions, newExecutionItem), NextToken: p.token(next)}, err
}

// executionsOf returns the filter for the executions of a machine, or of one of its versions or aliases.
func (c *call) executionsOf(ctx context.Context, text string) (filter store.ExecutionFilter, err error) {
	name, err := c.parseARN(text, arn.StateMachine)
	if err != nil {
		return filter, err
	}
	m, err := c.owner(ctx, name)
	if err != nil {
		return filter, explain(err, name)
	}
	if m.Type != store.Standard && !c.isExtension() {
		return filter, errTypeNotSupported
	}
	filter = store.ExecutionFilter{Scope: c.stored(), MachineID: m.ID}
	if name.IsAlias() {
		filter.AliasARN = text
	} else if name.Qualifier() != "" {
		filter.VersionARN = text
	}
	return filter, nil
}

func (c *call) stopExecution(ctx context.Context, in wire.StopInput) (out wire.Stopped, err error) {
	name, err := c.parseARN(in.ExecutionARN, arn.Execution)
	if err != nil {
		return out, err
	}
	var failure *asl.Failure
	if in.Failure != (wire.Failure{}) {
		failure = failureOf(in.Failure)
	}
	stoppedAt, err := c.engine.StopExecution(ctx, in.ExecutionARN, failure)
	return wire.Stopped{At: epoch(stoppedAt)}, explain(err, name)
}

func (c *call) redriveExecution(ctx context.Context, in wire.RedriveInput) (out wire.Redriven, err error) {
	name, err := c.parseARN(in.ExecutionARN, arn.Execution)
	if err != nil {
		return out, err
	}
	redriven, err := c.redriveWithinQuotas(ctx, engine.Redrive{ARN: in.ExecutionARN, ClientToken: in.ClientToken})
	return wire.Redriven{At: epoch(redriven.At)}, explain(err, name)
}

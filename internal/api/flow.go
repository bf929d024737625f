package api

import (
	"context"
	"slices"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/integration/awsclient/model"
	"github.com/stepstead/stepstead/internal/store"
)

const (
	// maxCap is AWS's quota of open executions.
	maxCap = 1_000_000
	// timedExecutions is how many of a machine's executions a summary times.
	timedExecutions = 25
)

func flowShape(more ...*model.Member) *model.Shape {
	return &model.Shape{Kind: model.Structure, Members: append(more, &model.Member{Name: "stateMachine", Shape: shapeNamed("Arn"), Required: true})}
}

func capShape() *model.Shape {
	return flowShape(&model.Member{Name: "maxRunning", Shape: shapeNamed("MaxConcurrency"), Required: true})
}

func toChangeFlow(s scope, in wire.FlowInput) requirement { return about(s.machineARN(in.Machine)) }

func toCapMachine(s scope, in wire.CapInput) requirement { return about(s.machineARN(in.Machine)) }

func (c *call) pauseMachine(ctx context.Context, in wire.FlowInput) (wire.Flow, error) {
	return c.changeFlow(ctx, in.Machine, func(m store.MachineSummary) (store.Flow, error) { return c.engine.SetPaused(ctx, m, true) })
}

func (c *call) resumeMachine(ctx context.Context, in wire.FlowInput) (wire.Flow, error) {
	return c.changeFlow(ctx, in.Machine, func(m store.MachineSummary) (store.Flow, error) { return c.engine.SetPaused(ctx, m, false) })
}

func (c *call) capMachine(ctx context.Context, in wire.CapInput) (wire.Flow, error) {
	if in.MaxRunning > maxCap {
		return wire.Flow{}, invalid("maxRunning must be at most %d", maxCap)
	}
	return c.changeFlow(ctx, in.Machine, func(m store.MachineSummary) (store.Flow, error) {
		if m.Type != store.Standard {
			return store.Flow{}, refuse("StateMachineTypeNotSupported", "Only a Standard machine can have a cap. Limit what an Express machine calls instead")
		}
		return c.engine.SetMaxRunning(ctx, m, in.MaxRunning)
	})
}

func (c *call) changeFlow(ctx context.Context, machine string, change func(store.MachineSummary) (store.Flow, error)) (wire.Flow, error) {
	name, err := c.parseARN(c.machineARN(machine), arn.StateMachine)
	if err != nil {
		return wire.Flow{}, err
	}
	if name.String() != name.Machine().String() {
		return wire.Flow{}, invalid("Name the state machine itself. A version, an alias or a Map Run cannot be paused or capped")
	}
	m, err := c.activeOwner(ctx, name)
	if err != nil {
		return wire.Flow{}, explain(err, name)
	}
	flow, err := change(m.MachineSummary)
	return wire.Flow(flow), explain(err, name)
}

func (c *call) summarizeMachines(ctx context.Context, in wire.SummarizeInput) (out wire.SummarizeOutput, err error) {
	if len(in.Names) > wire.MaxPageSize {
		return out, invalid("names may have at most %d members", wire.MaxPageSize)
	}
	if in.ByState && len(in.Names) != 1 {
		return out, invalid("byState needs exactly one name")
	}
	var allowed []string
	for _, name := range slices.Compact(slices.Sorted(slices.Values(in.Names))) {
		if machineARN := c.arn(arn.StateMachine, name).String(); checkName(name) == nil && c.denial("ListExecutions", machineARN) == nil {
			allowed = append(allowed, machineARN)
		}
	}
	reader, since := c.store.Read(ctx), c.store.Now().Add(-wire.SummaryPeriod)
	overviews, err := reader.Overviews(allowed, since, timedExecutions)
	out.Machines = each(overviews, func(o store.Overview) wire.MachineSummary {
		m := wire.MachineSummary{ARN: o.ARN, Name: o.Name, Type: o.Type, Flow: wire.Flow(o.Flow), Running: o.Running, Queued: o.Queued, Failed: o.Failed}
		if n := len(o.Durations); n > 0 && o.Type == store.Standard {
			m.Succeeded, m.MedianSeconds, m.LongestSeconds = o.Succeeded, o.Durations[n/2].Seconds(), o.Durations[n-1].Seconds()
		}
		return m
	})
	if err != nil || !in.ByState || len(overviews) == 0 {
		return out, err
	}
	counts, err := reader.StateCounts(overviews[0].ID, since)
	out.Machines[0].States = each(counts, func(count store.StateCount) wire.StateCount { return wire.StateCount(count) })
	return out, err
}

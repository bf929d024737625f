package api

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/integration/awsclient/model"
	"github.com/stepstead/stepstead/internal/store"
)

const (
	tracePageSize = 10_000
	// traceDetailBytes limits a response with details. The event that exceeds it is the last.
	traceDetailBytes = 4 << 20
)

func traceExecutionShape() *model.Shape {
	return &model.Shape{Kind: model.Structure, Members: []*model.Member{{Name: "executionArn", Shape: shapeNamed("Arn"), Required: true}}}
}

func (c *call) traceExecution(ctx context.Context, in wire.TraceExecutionInput) (out wire.TraceExecutionOutput, err error) {
	if len(in.EventIDs) > wire.MaxDetailedEvents {
		return out, invalid("eventIds may have at most %d members", wire.MaxDetailedEvents)
	}
	e, name, err := c.executionNamed(ctx, in.ExecutionARN, wire.MetadataOnly)
	if err != nil {
		return out, err
	}
	if out.LastEventID, out.Shortened = e.LastEventID, e.Origin.Shortened; c.options.WorkflowID != nil && name.Kind() == arn.Execution {
		out.WorkflowID = c.options.WorkflowID(e.Workflow())
	}
	if cause := e.Origin.Cause; cause.TriggerARN != "" {
		out.Trigger = &wire.Firing{TriggerARN: cause.TriggerARN, ID: cause.ID}
	}
	if len(in.EventIDs) == 0 {
		if out.Holdups, err = c.holdupsOf(ctx, &e.ExecutionSummary); err != nil {
			return out, err
		}
	}
	switch {
	case len(in.EventIDs) > 0:
		c.showsPayloads = true
		out.Events, err = c.detailedEvents(ctx, e, in.EventIDs)
	case in.After < e.LastEventID:
		events, _, err := c.store.History(ctx, store.HistoryQuery{ARN: e.ARN, From: in.After + 1, Limit: tracePageSize})
		out.Events, c.showsPayloads = each(events, wire.Outline), true // an outline names errors
		return out, explain(err, name)
	}
	return out, explain(err, name)
}

func (c *call) detailedEvents(ctx context.Context, e *store.Execution, ids []int64) (detailed []wire.Event, err error) {
	size := 0
	for _, id := range ids {
		events, _, err := c.store.History(ctx, store.HistoryQuery{ARN: e.ARN, From: id, Limit: 1})
		if err != nil {
			return nil, err
		}
		if len(events) == 0 || events[0].ID != id {
			continue
		}
		event := wire.Outline(events[0])
		if member, details := events[0].AWSDetails(true); member != "" {
			text := value.Format(details)
			event.Details, event.Tokens = jsontext.Value(text), engine.TokensIn(text, e)
		}
		detailed = append(detailed, event)
		if size += len(event.Details); size >= traceDetailBytes {
			break
		}
	}
	return detailed, nil
}

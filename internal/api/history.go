package api

import (
	"context"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/store"
)

func (c *call) getHistory(ctx context.Context, in wire.GetHistoryInput) (out wire.History, err error) {
	name, err := c.parseExecutionARN(in.ExecutionARN)
	if err != nil {
		return out, err
	}
	p, err := newPager(in.Page, "history", in.ExecutionARN, strconv.FormatBool(in.Reverse))
	if err != nil {
		return out, err
	}
	events, next, err := c.store.History(ctx, store.HistoryQuery{ARN: in.ExecutionARN, From: p.After.Number, Reverse: in.Reverse, Limit: p.Limit})
	c.showsPayloads = true // errors and causes show even without the execution's data
	includeData := in.IncludeData == nil || *in.IncludeData
	format := func(e interp.Event) jsontext.Value { return formatEvent(&e, includeData) }
	return wire.History{Events: each(events, format), NextToken: p.token(store.Position{Number: next})}, explain(err, name)
}

func formatEvent(e *interp.Event, includeData bool) jsontext.Value {
	event := value.NewObject(5).
		Set("timestamp", value.Float(epoch(e.Time).Seconds())).
		Set("type", string(e.Type)).
		Set("id", value.Int(e.ID)).
		Set("previousEventId", value.Int(e.PreviousID))
	if member, details := e.AWSDetails(includeData); member != "" {
		event.Set(member, details)
	}
	return jsontext.Value(value.Format(event))
}

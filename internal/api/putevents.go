package api

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"

	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/trigger"
	"github.com/stepstead/stepstead/internal/trigger/pattern"
)

// maxEntriesBytes is AWS's limit on all the entries of a request.
const maxEntriesBytes = 1 << 20

// sizeOfEntry counts as AWS does.
func sizeOfEntry(e wire.EventEntry) int {
	const timeBytes = 14
	size := len(e.Source) + len(e.DetailType) + len(e.Detail)
	if !e.Time.IsZero() {
		size += timeBytes
	}
	for _, resource := range e.Resources {
		size += len(resource)
	}
	return size
}

// checkEntry refuses an entry that lacks a member.
func checkEntry(e wire.EventEntry) *wire.Error {
	for _, member := range [][2]string{{"Source", e.Source}, {"DetailType", e.DetailType}, {"Detail", e.Detail}} {
		if member[1] == "" {
			return refuse("InvalidArgument", "Parameter %s is not valid. Reason: %[1]s is a required argument.", member[0])
		}
	}
	return nil
}

// putEvents commits, all together, the starts and the deliveries of the entries that it acknowledges.
func (c *call) putEvents(ctx context.Context, in wire.PutEventsInput) (out wire.PutEventsOutput, err error) {
	size := 0
	for _, entry := range in.Entries {
		size += sizeOfEntry(entry)
	}
	if size > maxEntriesBytes {
		return out, invalid("Total size of the entries in the request is over the limit of %d bytes.", maxEntriesBytes)
	}
	if !slices.ContainsFunc(in.Entries, func(e wire.EventEntry) bool { return checkEntry(e) == nil }) {
		return out, invalid("%s", checkEntry(in.Entries[0]).Message)
	}
	events := make([]trigger.Event, len(in.Entries))
	out.Entries = make([]wire.EventResult, len(in.Entries))
	for i, entry := range in.Entries {
		events[i], err = c.eventOf(ctx, entry)
		if refusal, ok := errors.AsType[*wire.Error](err); ok {
			out.Entries[i] = wire.EventResult{ErrorCode: refusal.Code, ErrorMessage: refusal.Message}
			out.FailedEntryCount++
			continue
		}
		if out.Entries[i].EventID = events[i].ID; err == nil && !c.isFromTask() {
			err = c.backlog.admit(ctx)
		}
		if err != nil {
			return out, err
		}
	}
	done, err := c.engine.AwaitStartTurn(ctx, c.busARN(in.Entries[0].EventBusName))
	if err != nil {
		return out, err
	}
	defer done()
	return out, c.store.Write(ctx, func(tx *store.Tx) (err error) {
		for i := 0; i < len(events) && err == nil; i++ {
			if out.Entries[i].EventID != "" {
				err = c.options.Triggers.Put(tx, c.busARN(in.Entries[i].EventBusName), events[i])
			}
		}
		return err
	})
}

// eventOf returns an entry's event. A [*wire.Error] fails only that entry.
func (c *call) eventOf(ctx context.Context, e wire.EventEntry) (event trigger.Event, err error) {
	if refusal := checkEntry(e); refusal != nil {
		return event, refusal
	}
	if trigger.IsReservedSource(e.Source) {
		return event, refuse("NotAuthorizedForSourceException", "Not authorized for the source.")
	}
	// AWS acknowledges an event for a bus that does not exist, and drops it.
	if c.busARN(e.EventBusName) != c.busARN(trigger.DefaultBus) {
		if _, err := c.bus(ctx, e.EventBusName); err != nil {
			return event, err
		}
	}
	event, err = trigger.Envelope{
		ID: uuid.NewString(), Source: e.Source, DetailType: e.DetailType, Resources: e.Resources,
		Time: cmp.Or(e.Time.Time, c.store.Now()), Detail: jsontext.Value(e.Detail),
	}.Event(c.place())
	if err != nil {
		return event, refuse("MalformedDetail", "Detail is malformed.")
	}
	event.Depth, event.ExecutionARN, event.TraceHeader = c.caller.TriggerDepth, c.caller.ExecutionARN, e.TraceHeader
	return event, nil
}

func (c *call) testEventPattern(_ context.Context, in wire.TestEventPatternInput) (out wire.TestEventPatternOutput, err error) {
	p, err := parsePattern(in.EventPattern)
	if err != nil {
		return out, err
	}
	event, err := pattern.ParseEvent([]byte(in.Event))
	var members map[string]jsontext.Value
	if err != nil || json.Unmarshal([]byte(in.Event), &members, lenient, jsontext.AllowDuplicateNames(true)) != nil {
		return out, invalid("Parameter Event is not valid. Reason: It is not a JSON object.")
	}
	for _, name := range []string{"id", "account", "source", "time", "region", "detail-type"} {
		if members[name] == nil {
			return out, invalid("Parameter Event is not valid. Reason: It has no %s.", name)
		}
	}
	return wire.TestEventPatternOutput{Result: p.Matches(event)}, nil
}

package trigger

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/auth/policy"
	"github.com/stepstead/stepstead/internal/store"
)

// This file delivers to a target that is a bus.

// isOwnBus reports whether the target is a bus that Stepstead has in the trigger's account and region. Any other is AWS's.
func (d *Dispatcher) isOwnBus(ctx context.Context, v *Delivery) (bool, error) {
	if store.ScopeOf(v.Target.ARN) != store.ScopeOf(v.Cause.TriggerARN) {
		return false, nil
	}
	_, err := store.WithKeys(ctx, d.store, func(q store.Reader) (store.Trigger, error) { return FindBus(q, v.Target.ARN) })
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// eventFor returns the event that a delivery puts on a bus.
func (d *Dispatcher) eventFor(v *Delivery) (envelope Envelope, event Event, err error) {
	if t := v.Target; t.Source != "" {
		if IsReservedSource(t.Source) { // it may have come from a message
			return envelope, event, permanent(noPermissions, "The source %s is reserved for AWS's own events.", t.Source)
		}
		envelope = Envelope{ID: v.ID(), Source: t.Source, DetailType: t.DetailType, Resources: t.Resources, Time: d.store.Now(), Detail: jsontext.Value(v.Payload)}
		event, err = envelope.Event(arn.Of(t.ARN))
		return envelope, event, err
	}
	event.JSON = []byte(v.Payload)
	if json.Unmarshal(event.JSON, &envelope, lenient) != nil || envelope.ID == "" || envelope.Source == "" || envelope.DetailType == "" {
		return envelope, event, permanent(invalidParameter, "A payload for a bus must be an event, with an id, a source and a detail-type.")
	}
	event.ID = envelope.ID
	return envelope, event, nil
}

func (d *Dispatcher) putOnOwnBus(ctx context.Context, v *Delivery, alsoWrite func(*store.Tx) error) error {
	_, event, err := d.eventFor(v)
	if err != nil {
		return err
	}
	if err := d.options.Checker.CheckLocal(v.call(), policy.Request{Action: "events:PutEvents", Resource: v.Target.ARN}); err != nil {
		return permanent(noPermissions, "%v", err)
	}
	event.Depth, event.ExecutionARN, event.TraceHeader = v.Cause.Depth, v.ExecutionARN, v.TraceHeader
	return d.store.Write(ctx, func(tx *store.Tx) error {
		if err := alsoWrite(tx); err != nil {
			return err
		}
		return d.Put(tx, v.Target.ARN, event)
	})
}

func (d *Dispatcher) putOnAWSBus(ctx context.Context, v *Delivery) error {
	envelope, _, err := d.eventFor(v)
	if err != nil {
		return err
	}
	if IsReservedSource(envelope.Source) { // AWS takes it from nobody
		envelope.Source = strings.Replace(envelope.Source, "aws", "stepstead", 1)
	}
	resources := make([]any, len(envelope.Resources))
	for i, resource := range envelope.Resources {
		resources[i] = resource
	}
	entry := value.NewObject(6).Set("EventBusName", v.Target.ARN).Set("Source", envelope.Source).Set("DetailType", envelope.DetailType).
		Set("Detail", string(envelope.Detail)).Set("Resources", resources).Set("Time", envelope.Time.UTC().Format(time.RFC3339))
	reply, err := d.submit(ctx, v, request{"aws-sdk:eventbridge:putEvents", v.Target.ARN, value.NewObject(1).Set("Entries", []any{entry})})
	results, _ := value.Member[[]any](reply, "Entries")
	for _, result := range results {
		if code, _ := value.Member[string](result, "ErrorCode"); code != "" {
			message, _ := value.Member[string](result, "ErrorMessage")
			mayPass := strings.HasPrefix(code, "Internal") || strings.HasPrefix(code, "Throttling")
			return &Failure{Code: errorFromTarget, Message: code + ": " + message, Permanent: !mayPass}
		}
	}
	return err
}

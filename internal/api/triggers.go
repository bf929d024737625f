package api

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/integration/awsclient/model"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/trigger"
)

// This file has Stepstead's own operations on triggers of every kind, and what the kinds' own operations share.

// A triggerKind is a kind of record that fires.
type triggerKind struct {
	kind store.TriggerKind
	// service is that of its ARNs.
	service string
	// These are the actions that a caller must be allowed on one. Sending a delivery again needs enable.
	describe, enable, disable string
	summarize                 func(store.Trigger) (firesOn string, targetARNs []string, err error)
}

var triggerKinds = []triggerKind{
	{store.Rule, "events", "events:DescribeRule", "events:EnableRule", "events:DisableRule", summarizeRule},
	{store.Schedule, "scheduler", "scheduler:GetSchedule", "scheduler:UpdateSchedule", "scheduler:UpdateSchedule", summarizeSchedule},
	{store.Pipe, "pipes", "pipes:DescribePipe", "pipes:StartPipe", "pipes:StopPipe", summarizePipe},
	{store.Webhook, "states", "states:DescribeWebhook", "states:PutWebhook", "states:PutWebhook", summarizeWebhook},
}

// kindOf returns the kind that a trigger's ARN shows. It takes any other text for a rule's ARN, and no rule has it.
func kindOf(triggerARN string) triggerKind {
	return triggerKinds[max(0, slices.IndexFunc(triggerKinds, func(k triggerKind) bool { return k.service == arn.Of(triggerARN).Service }))]
}

func (c *call) mayDescribeTrigger(triggerARN string) bool {
	return c.caller.Unrestricted || c.check(permission{kindOf(triggerARN).describe, triggerARN}, nil) == nil
}

func (c *call) maySetTriggerState(triggerARN string, enabled bool) bool {
	r := toSetTriggerState(c.scope, wire.SetTriggerStateInput{TriggerARN: triggerARN, Enabled: enabled})
	return c.caller.Unrestricted || c.check(permission{r.action, r.resource}, nil) == nil
}

// encodeSpec returns a record's specification as JSON.
func encodeSpec(spec any) []byte {
	encoded, _ := json.Marshal(spec, lenient) // it has only texts, numbers and times, so it cannot fail
	return encoded
}

// quotaExceeded is the code of a limit, except in EventBridge's API.
const quotaExceeded = "ServiceQuotaExceededException"

// insertWithin adds a record, unless its region or its parent then has more of the kind than a limit. The refusal has the given code.
func insertWithin(tx *store.Tx, record *store.Trigger, tags store.Tags, limit int64, code string) error {
	if err := tx.InsertTrigger(record, tags); err != nil {
		return explainTagLimit(err)
	}
	count, err := tx.CountTriggers(store.TriggerFilter{Scope: store.ScopeOf(record.ARN), Kind: record.Kind, Parent: record.Parent})
	if count > limit {
		return refuse(code, "The requested resource exceeds the maximum number allowed, which is %d.", limit)
	}
	return err
}

// storeDefault gives the default bus or schedule group a record, which it needs only to be listed, described or tagged.
func (c *call) storeDefault(ctx context.Context, record store.Trigger) error {
	_, err := c.store.Trigger(ctx, record.ARN)
	if errors.Is(err, store.ErrNotFound) {
		err = c.store.Write(ctx, func(tx *store.Tx) error { return tx.InsertTrigger(&record, nil) })
	}
	if errors.Is(err, store.ErrTriggerExists) {
		return nil
	}
	return err
}

// errLeftOut leaves a record out of a listing.
var errLeftOut = errors.New("left out")

// pageOfTriggers returns a page of the records in the call's scope, as show makes them, and the token of the next.
func pageOfTriggers[T any](
	ctx context.Context, c *call, filter store.TriggerFilter, in wire.Page, show func(store.Trigger) (T, error),
) (items []T, nextToken string, err error) {
	filter.Scope, items = c.stored(), []T{}
	p, err := newPager(in, c.target, c.account, c.region, string(filter.Kind), filter.Parent, filter.NamePrefix)
	for after := p.After; err == nil; {
		var records []store.Trigger
		records, p.After, err = c.store.Triggers(ctx, filter, store.Page{After: after, Limit: max(p.Limit, defaultPageSize)})
		for _, record := range records {
			if len(items) == p.Limit {
				return items, p.token(after), err
			}
			if item, err := show(record); err == nil {
				items = append(items, item)
			} else if !errors.Is(err, errLeftOut) {
				return nil, "", err
			}
			after = store.Position{Text: record.ARN}
		}
		if p.After == (store.Position{}) {
			break
		}
	}
	return items, "", err
}

func triggerShape(needsARN bool) *model.Shape {
	return &model.Shape{Kind: model.Structure, Members: []*model.Member{
		{Name: "triggerArn", Shape: shapeNamed("LongArn"), Required: needsARN},
		{Name: "maxResults", Shape: shapeNamed("PageSize")},
		{Name: "nextToken", Shape: shapeNamed("PageToken")},
	}}
}

func (c *call) listTriggers(ctx context.Context, in wire.ListTriggersInput) (out wire.ListTriggersOutput, err error) {
	wanted := store.TriggerKind(in.Kind)
	if wanted != "" && !slices.ContainsFunc(triggerKinds, func(k triggerKind) bool { return k.kind == wanted }) {
		return out, invalid("kind must be one of %v", each(triggerKinds, func(k triggerKind) store.TriggerKind { return k.kind }))
	}
	counts, err := c.store.Read(ctx).CountDeliveries()
	if err != nil {
		return out, err
	}
	out.Triggers, out.NextToken, err = pageOfTriggers(ctx, c, store.TriggerFilter{Kind: wanted}, in.Page, func(record store.Trigger) (t wire.Trigger, err error) {
		if kindOf(record.ARN).kind != record.Kind || !c.mayDescribeTrigger(record.ARN) {
			return t, errLeftOut
		}
		t = wire.Trigger{
			ARN: record.ARN, Kind: string(record.Kind), Parent: record.Parent, Name: record.Name, Enabled: record.Enabled,
			NextFiringAt: record.NextFiringAt, LastFiringAt: record.LastFiring.At, LastResult: record.LastFiring.Result,
			Pending: counts[record.ARN].Pending, Failed: counts[record.ARN].Failed, MayToggle: c.maySetTriggerState(record.ARN, !record.Enabled),
		}
		if record.Enabled {
			t.Trouble = record.Trouble
		}
		t.FiresOn, t.TargetARNs, err = kindOf(record.ARN).summarize(record)
		isTheMachine := func(target string) bool { return about(target).resource == about(c.machineARN(in.Machine)).resource }
		if err == nil && in.Machine != "" && !slices.ContainsFunc(t.TargetARNs, isTheMachine) {
			return t, errLeftOut
		}
		return t, err
	})
	return out, err
}

func toSetTriggerState(_ scope, in wire.SetTriggerStateInput) requirement {
	if in.Enabled {
		return requirement{resource: in.TriggerARN, action: kindOf(in.TriggerARN).enable}
	}
	return requirement{resource: in.TriggerARN, action: kindOf(in.TriggerARN).disable}
}

// setEnabled turns a record on or off. The caller saves it.
func (c *call) setEnabled(record *store.Trigger, enabled bool) error {
	old := *record
	record.Enabled = enabled
	return trigger.SetNextFiring(record, old, c.store.Now())
}

func (c *call) setTriggerState(ctx context.Context, in wire.SetTriggerStateInput) (wire.Empty, error) {
	return wire.Empty{}, c.store.Write(ctx, func(tx *store.Tx) error {
		record, err := tx.LockTrigger(in.TriggerARN)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		if record.Kind != kindOf(in.TriggerARN).kind || store.ScopeOf(in.TriggerARN) != c.stored() {
			return refuseResource("ResourceNotFound", in.TriggerARN, "Resource not found: '%s'", in.TriggerARN)
		}
		if err := c.setEnabled(&record, in.Enabled); err != nil {
			return err
		}
		return tx.UpdateTrigger(&record)
	})
}

// listDeliveries shows no payload, and only the deliveries of the triggers that the caller may describe.
func (c *call) listDeliveries(ctx context.Context, in wire.DeliveriesInput) (out wire.ListDeliveriesOutput, err error) {
	p, err := newPager(in.Page, "deliveries", c.account, c.region, in.TriggerARN)
	if err != nil {
		return out, err
	}
	found, next, err := c.store.TroubledDeliveries(ctx, store.DeliveryFilter{Scope: c.stored(), TriggerARN: in.TriggerARN}, p.Page)
	found = slices.DeleteFunc(found, func(d store.Delivery) bool { return !c.mayDescribeTrigger(d.TriggerARN) })
	return wire.ListDeliveriesOutput{Deliveries: each(found, c.showDelivery), NextToken: p.token(next)}, err
}

func (c *call) showDelivery(d store.Delivery) wire.Delivery {
	shown := wire.Delivery{ID: d.ID, TriggerARN: d.TriggerARN, TargetARN: d.TargetARN, QueuedAt: d.QueuedAt, Attempts: d.Attempts, FailedAt: d.FailedAt}
	shown.MayResend = c.maySetTriggerState(d.TriggerARN, true)
	if shown.ErrorCode, shown.ErrorMessage = d.Failure.Parts(); d.FailedAt.IsZero() {
		shown.NextAttemptAt = d.DueAt
	}
	return shown
}

func toResendDeliveries(_ scope, in wire.ResendInput) requirement {
	return requirement{resource: in.TriggerARN, action: kindOf(in.TriggerARN).enable}
}

func (c *call) resendDeliveries(ctx context.Context, in wire.ResendInput) (out wire.Resent, err error) {
	err = c.store.Write(ctx, func(tx *store.Tx) (err error) {
		out.Count, err = tx.RequeueDeliveries(store.DeliveryFilter{Scope: c.stored(), TriggerARN: in.TriggerARN, ID: in.ID})
		return err
	})
	if in.ID != "" && out.Count == 0 {
		err = cmp.Or[error](err, refuseResource("ResourceNotFound", in.ID, "The trigger has no delivery '%.64s' that has failed", in.ID))
	}
	return out, err
}

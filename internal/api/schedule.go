package api

import (
	"bytes"
	"cmp"
	"context"
	"errors"

	"github.com/go-json-experiment/json"

	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/trigger"
	"github.com/stepstead/stepstead/internal/trigger/timetable"
)

func (s scope) schedulerARN(resource string) string {
	return "arn:" + s.partition + ":scheduler:" + s.region + ":" + s.account + ":" + resource
}

func groupOf(in wire.ScheduleInput) string { return cmp.Or(in.GroupName, wire.DefaultScheduleGroup) }

func (s scope) scheduleARN(in wire.ScheduleInput) string {
	return s.schedulerARN("schedule/" + groupOf(in) + "/" + in.Name)
}

func onSchedule(s scope, in wire.ScheduleInput) requirement {
	return requirement{resource: s.scheduleARN(in)}
}

func toSaveSchedule(s scope, in wire.SaveScheduleInput) requirement {
	return requirement{resource: s.scheduleARN(in.ScheduleInput), role: in.Target.RoleARN}.alsoIf(len(in.Tags) > 0, "TagResource")
}

func toListFromScheduler(every string) func(scope, wire.ListSchedulesInput) requirement {
	return func(s scope, _ wire.ListSchedulesInput) requirement {
		return requirement{resource: s.schedulerARN(every)}
	}
}

// explainMissing turns the store's error about a "Schedule" or a "Schedule group" into AWS's.
func explainMissing(err error, what, name string) error {
	if errors.Is(err, store.ErrNotFound) {
		return refuse("ResourceNotFoundException", "%s %s does not exist.", what, name)
	}
	return err
}

// checkSchedule returns the specification that a request asks for.
func (c *call) checkSchedule(in wire.SaveScheduleInput) (trigger.Schedule, error) {
	t := in.Target
	s := trigger.Schedule{
		Description: in.Description, ClientToken: in.ClientToken, Input: t.Input,
		When:          timetable.Spec{Expression: in.Expression, Zone: cmp.Or(in.Timezone, "UTC"), Start: in.StartDate.UTC(), End: in.EndDate.UTC()},
		WindowMinutes: in.FlexibleTimeWindow.Minutes, DeleteAfter: in.ActionAfterCompletion == "DELETE",
		Target: trigger.Target{
			ARN: t.ARN, RoleARN: t.RoleARN, DeadLetterARN: t.DeadLetterConfig.ARN, MessageGroupID: t.SQSParameters.MessageGroupID,
			Source: t.EventBridgeParameters.Source, DetailType: t.EventBridgeParameters.DetailType,
			MaxRetries:    cmp.Or(t.RetryPolicy.MaximumRetryAttempts, new(trigger.MaxRetries)),
			MaxAgeSeconds: *cmp.Or(t.RetryPolicy.MaximumEventAgeInSeconds, new(int(trigger.MaxAge.Seconds()))),
		},
	}
	if (in.FlexibleTimeWindow.Mode == "FLEXIBLE") != (s.WindowMinutes > 0) {
		return s, invalid("MaximumWindowInMinutes must be provided if the FlexibleTimeWindow's Mode is FLEXIBLE, and only then.")
	}
	if err := c.options.Triggers.CheckSchedule(c.scheduleARN(in.ScheduleInput), s); err != nil {
		return s, invalid("%v", err)
	}
	return s, nil
}

// settingsOf is the reverse of checkSchedule.
func settingsOf(s trigger.Schedule) wire.ScheduleSettings {
	out := wire.ScheduleSettings{
		Description: s.Description, Expression: s.When.Expression, Timezone: s.When.Zone, StartDate: epoch(s.When.Start), EndDate: epoch(s.When.End),
		FlexibleTimeWindow: wire.FlexibleTimeWindow{Mode: "OFF", Minutes: s.WindowMinutes}, ActionAfterCompletion: "NONE",
		Target: wire.ScheduleTarget{ARN: s.Target.ARN, RoleARN: s.Target.RoleARN, Input: s.Input},
	}
	if s.WindowMinutes > 0 {
		out.FlexibleTimeWindow.Mode = "FLEXIBLE"
	}
	if s.DeleteAfter {
		out.ActionAfterCompletion = "DELETE"
	}
	t := &out.Target
	t.DeadLetterConfig.ARN, t.SQSParameters.MessageGroupID = s.Target.DeadLetterARN, s.Target.MessageGroupID
	t.EventBridgeParameters.Source, t.EventBridgeParameters.DetailType = s.Target.Source, s.Target.DetailType
	t.RetryPolicy.MaximumRetryAttempts, t.RetryPolicy.MaximumEventAgeInSeconds = s.Target.MaxRetries, &s.Target.MaxAgeSeconds
	return out
}

// saveSchedule gives write the record that a request asks for, in a write during which its group cannot be deleted.
func (c *call) saveSchedule(ctx context.Context, in wire.SaveScheduleInput, write func(*store.Tx, store.Trigger) error) (out wire.SavedSchedule, err error) {
	s, err := c.checkSchedule(in)
	if err != nil {
		return out, err
	}
	record := store.Trigger{
		ARN: c.scheduleARN(in.ScheduleInput), Kind: store.Schedule, Parent: groupOf(in.ScheduleInput), Name: in.Name, Enabled: in.State != "DISABLED",
		Spec: encodeSpec(s),
	}
	return wire.SavedSchedule{ARN: record.ARN}, c.store.Write(ctx, func(tx *store.Tx) error {
		if err := c.lockGroup(tx, record.Parent); err != nil {
			return err
		}
		return write(tx, record)
	})
}

func (c *call) createSchedule(ctx context.Context, in wire.SaveScheduleInput) (wire.SavedSchedule, error) {
	return c.saveSchedule(ctx, in, func(tx *store.Tx, record store.Trigger) error {
		tags, err := parseEventsTags(in.Tags)
		if err := cmp.Or(err, trigger.SetNextFiring(&record, store.Trigger{}, c.store.Now())); err != nil {
			return err
		}
		return explainInsert(tx, explainTagLimit(tx.InsertTrigger(&record, tags)), record, in.ClientToken, "Schedule")
	})
}

// explainInsert explains the error of inserting a schedule or a group. A repeated request succeeds, since its specification has the same client token.
func explainInsert(tx *store.Tx, err error, record store.Trigger, clientToken, what string) error {
	if !errors.Is(err, store.ErrTriggerExists) {
		return err
	}
	existing, err := tx.Trigger(record.ARN)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return store.ErrRaced
	case err == nil && (clientToken == "" || !bytes.Equal(existing.Spec, record.Spec)):
		return refuse("ConflictException", "%s %s already exists.", what, record.Name)
	default:
		return err
	}
}

func (c *call) updateSchedule(ctx context.Context, in wire.SaveScheduleInput) (wire.SavedSchedule, error) {
	return c.saveSchedule(ctx, in, func(tx *store.Tx, record store.Trigger) error {
		old, err := tx.LockTrigger(record.ARN)
		if err != nil {
			return explainMissing(err, "Schedule", in.Name)
		}
		record.Revision = old.Revision
		if err := trigger.SetNextFiring(&record, old, c.store.Now()); err != nil {
			return err
		}
		return tx.UpdateTrigger(&record)
	})
}

func (c *call) deleteSchedule(ctx context.Context, in wire.ScheduleInput) (wire.Empty, error) {
	return wire.Empty{}, c.store.Write(ctx, func(tx *store.Tx) error {
		record, err := tx.LockTrigger(c.scheduleARN(in))
		if err != nil {
			return explainMissing(err, "Schedule", in.Name)
		}
		return tx.DeleteTrigger(record)
	})
}

func (c *call) getSchedule(ctx context.Context, in wire.ScheduleInput) (wire.Schedule, error) {
	record, err := c.store.Trigger(ctx, c.scheduleARN(in))
	if err != nil {
		return wire.Schedule{}, explainMissing(err, "Schedule", in.Name)
	}
	return describeSchedule(record)
}

func describeSchedule(record store.Trigger) (wire.Schedule, error) {
	var s trigger.Schedule
	err := json.Unmarshal(record.Spec, &s, lenient)
	out := wire.Schedule{
		ARN: record.ARN, Name: record.Name, GroupName: record.Parent, State: "DISABLED",
		CreationDate: epoch(record.CreatedAt), LastModificationDate: epoch(record.UpdatedAt), ScheduleSettings: settingsOf(s),
	}
	if record.Enabled {
		out.State = "ENABLED"
	}
	return out, err
}

func (c *call) listSchedules(ctx context.Context, in wire.ListSchedulesInput) (out wire.ScheduleListing, err error) {
	if in.GroupName != "" {
		if _, err := c.getScheduleGroup(ctx, wire.ScheduleGroupInput{Name: in.GroupName}); err != nil {
			return out, err
		}
	}
	out.Schedules, out.NextToken, err = pageForScheduler(ctx, c, store.Schedule, in, func(record store.Trigger) (wire.Schedule, error) {
		listed, err := describeSchedule(record)
		if in.State != "" && in.State != listed.State {
			return listed, errLeftOut
		}
		listed.ScheduleSettings = wire.ScheduleSettings{Target: wire.ScheduleTarget{ARN: listed.Target.ARN}}
		return listed, err
	})
	return out, err
}

func pageForScheduler[T any](ctx context.Context, c *call, kind store.TriggerKind, in wire.ListSchedulesInput, show func(store.Trigger) (T, error)) ([]T, string, error) {
	filter := store.TriggerFilter{Kind: kind, Parent: in.GroupName, NamePrefix: in.NamePrefix}
	items, token, err := pageOfTriggers(ctx, c, filter, wire.Page{MaxResults: in.MaxResults, NextToken: in.NextToken}, show)
	if errors.Is(err, errInvalidToken) {
		err = invalid("The NextToken is not one of this listing.")
	}
	return items, token, err
}

func summarizeSchedule(record store.Trigger) (firesOn string, targetARNs []string, err error) {
	s, err := describeSchedule(record)
	if firesOn = s.Expression; s.Timezone != "UTC" {
		firesOn += " in " + s.Timezone
	}
	return firesOn, []string{s.Target.ARN}, err
}

package api

import (
	"context"
	"errors"
	"strings"

	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/store"
)

// maxScheduleGroups is AWS's limit for a region.
const maxScheduleGroups = 500

func (s scope) scheduleGroup(name string) store.Trigger {
	return store.Trigger{ARN: s.schedulerARN("schedule-group/" + name), Kind: store.ScheduleGroup, Name: name, Spec: []byte("{}")}
}

func onScheduleGroup(s scope, in wire.ScheduleGroupInput) requirement {
	return requirement{resource: s.scheduleGroup(in.Name).ARN}.alsoIf(len(in.Tags) > 0, "TagResource")
}

func toDeleteScheduleGroup(s scope, in wire.ScheduleGroupInput) requirement {
	schedules := s.scheduleARN(wire.ScheduleInput{GroupName: in.Name, Name: "*"})
	return requirement{resource: s.scheduleGroup(in.Name).ARN, more: []permission{{"scheduler:DeleteSchedule", schedules}}}
}

// lockGroup keeps a group from being deleted until tx ends. The default group never is.
func (c *call) lockGroup(tx *store.Tx, name string) error {
	if name == wire.DefaultScheduleGroup {
		return nil
	}
	_, err := tx.LockTrigger(c.scheduleGroup(name).ARN)
	return explainMissing(err, "Schedule group", name)
}

func (c *call) storeDefaultGroup(ctx context.Context) error {
	return c.storeDefault(ctx, c.scheduleGroup(wire.DefaultScheduleGroup))
}

func (c *call) createScheduleGroup(ctx context.Context, in wire.ScheduleGroupInput) (out wire.SavedScheduleGroup, err error) {
	group := c.scheduleGroup(in.Name)
	tags, err := parseEventsTags(in.Tags)
	if err != nil {
		return out, err
	}
	group.Spec = encodeSpec(map[string]string{"clientToken": in.ClientToken})
	if err := c.storeDefaultGroup(ctx); err != nil {
		return out, err
	}
	return wire.SavedScheduleGroup{ARN: group.ARN}, c.store.Write(ctx, func(tx *store.Tx) error {
		return explainInsert(tx, insertWithin(tx, &group, tags, maxScheduleGroups, quotaExceeded), group, in.ClientToken, "Schedule group")
	})
}

// deleteScheduleGroup deletes the group's schedules in the same commit, so no group is ever seen DELETING.
func (c *call) deleteScheduleGroup(ctx context.Context, in wire.ScheduleGroupInput) (out wire.Empty, err error) {
	if in.Name == wire.DefaultScheduleGroup {
		return out, invalid("The default schedule group cannot be deleted.")
	}
	return out, c.store.Write(ctx, func(tx *store.Tx) error {
		if err := c.lockGroup(tx, in.Name); err != nil {
			return err
		}
		group := c.scheduleGroup(in.Name)
		return errors.Join(tx.DeleteTriggers(store.TriggerFilter{Scope: c.stored(), Kind: store.Schedule, Parent: in.Name}), tx.DeleteTrigger(group))
	})
}

func (c *call) getScheduleGroup(ctx context.Context, in wire.ScheduleGroupInput) (wire.ScheduleGroup, error) {
	if err := c.storeDefaultGroup(ctx); err != nil {
		return wire.ScheduleGroup{}, err
	}
	group, err := c.store.Trigger(ctx, c.scheduleGroup(in.Name).ARN)
	return describeScheduleGroup(group), explainMissing(err, "Schedule group", in.Name)
}

func describeScheduleGroup(group store.Trigger) wire.ScheduleGroup {
	return wire.ScheduleGroup{ARN: group.ARN, Name: group.Name, State: "ACTIVE", CreationDate: epoch(group.CreatedAt), LastModificationDate: epoch(group.UpdatedAt)}
}

func (c *call) listScheduleGroups(ctx context.Context, in wire.ListSchedulesInput) (wire.ScheduleListing, error) {
	if err := c.storeDefaultGroup(ctx); err != nil {
		return wire.ScheduleListing{}, err
	}
	groups, token, err := pageForScheduler(ctx, c, store.ScheduleGroup, in, func(group store.Trigger) (wire.ScheduleGroup, error) {
		return describeScheduleGroup(group), nil
	})
	return wire.ScheduleListing{ScheduleGroups: groups, NextToken: token}, err
}

// withGroupTags calls do with the tags of the group that an ARN names, and explains its error.
func (c *call) withGroupTags(ctx context.Context, groupARN string, do func(store.Taggable) error) error {
	name, isOwn := strings.CutPrefix(groupARN, c.scheduleGroup("").ARN)
	if !isOwn {
		return explainMissing(store.ErrNotFound, "Schedule group", groupARN)
	}
	if err := c.storeDefaultGroup(ctx); err != nil {
		return err
	}
	return explainTagLimit(explainMissing(do(store.TriggerTags(groupARN)), "Schedule group", name))
}

func (c *call) tagScheduleGroup(ctx context.Context, in wire.ScheduleGroupTagsInput) (out wire.Empty, err error) {
	tags, err := parseEventsTags(in.Tags)
	if err != nil {
		return out, err
	}
	return out, c.withGroupTags(ctx, in.ResourceARN, func(group store.Taggable) error { return c.store.Retag(ctx, group, tags, nil) })
}

func (c *call) untagScheduleGroup(ctx context.Context, in wire.ScheduleGroupTagsInput) (wire.Empty, error) {
	return wire.Empty{}, c.withGroupTags(ctx, in.ResourceARN, func(group store.Taggable) error { return c.store.Retag(ctx, group, nil, in.TagKeys) })
}

func (c *call) listScheduleGroupTags(ctx context.Context, in wire.ScheduleGroupTagsInput) (out wire.ScheduleListing, err error) {
	err = c.withGroupTags(ctx, in.ResourceARN, func(group store.Taggable) error {
		tags, err := c.store.Tags(ctx, group)
		out.Tags = eventsTagList(tags)
		return err
	})
	return out, err
}

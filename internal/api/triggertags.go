package api

import (
	"context"
	"errors"
	"strconv"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/integration/awsclient/model"
	"github.com/stepstead/stepstead/internal/store"
)

// These operations treat triggers of every kind alike, so that a stack can mark its own. AWS has no tags for some kinds.

func triggerTagsShape() *model.Shape {
	return &model.Shape{Kind: model.Structure, Members: []*model.Member{
		{Name: "resourceArn", Shape: shapeNamed("LongArn"), Required: true},
		{Name: "tags", Shape: shapeNamed("TagList")},
		{Name: "tagKeys", Shape: shapeNamed("TagKeyList")},
	}}
}

// ofItsService returns an action of the service that a trigger's ARN names.
func ofItsService(triggerARN, action string) string { return arn.Of(triggerARN).Service + ":" + action }

func toTagTrigger(action string) func(scope, wire.TagsInput) requirement {
	return func(_ scope, in wire.TagsInput) requirement {
		return requirement{resource: in.ResourceARN, action: ofItsService(in.ResourceARN, action)}
	}
}

// withTrigger calls do if an ARN is in the call's scope, and explains its error.
func (c *call) withTrigger(triggerARN string, do func() error) error {
	err := store.ErrNotFound
	if store.ScopeOf(triggerARN) == c.stored() {
		err = do()
	}
	if errors.Is(err, store.ErrNotFound) {
		return refuseResource("ResourceNotFound", triggerARN, "Resource not found: '%s'", triggerARN)
	}
	return explainTagLimit(err)
}

func (c *call) withTags(ctx context.Context, record store.Trigger) (wire.TaggedTrigger, error) {
	tags, err := c.store.Tags(ctx, store.TriggerTags(record.ARN))
	return wire.TaggedTrigger{
		ARN: record.ARN, Kind: wire.TriggerKind(record.Kind), Enabled: record.Enabled, Revision: strconv.FormatInt(record.Revision, 36), Tags: tagList(tags),
	}, err
}

func (c *call) describeTriggerTags(ctx context.Context, in wire.TagsInput) (out wire.TaggedTrigger, err error) {
	err = c.withTrigger(in.ResourceARN, func() error {
		record, err := c.store.Trigger(ctx, in.ResourceARN)
		if err == nil {
			out, err = c.withTags(ctx, record)
		}
		return err
	})
	return out, err
}

func (c *call) listTriggerTags(ctx context.Context, in wire.Page) (out wire.TaggedTriggers, err error) {
	out.Triggers, out.NextToken, err = pageOfTriggers(ctx, c, store.TriggerFilter{}, in, func(record store.Trigger) (t wire.TaggedTrigger, err error) {
		if !c.caller.Unrestricted && c.check(permission{ofItsService(record.ARN, "ListTagsForResource"), record.ARN}, nil) != nil {
			return t, errLeftOut
		}
		if t, err = c.withTags(ctx, record); errors.Is(err, store.ErrNotFound) || err == nil && len(t.Tags) == 0 {
			return t, errLeftOut
		}
		return t, err
	})
	return out, err
}

func (c *call) tagTrigger(ctx context.Context, in wire.TagsInput) (out wire.Empty, err error) {
	tags, err := parseTags(in.Tags)
	if err != nil {
		return out, err
	}
	return out, c.withTrigger(in.ResourceARN, func() error { return c.store.Retag(ctx, store.TriggerTags(in.ResourceARN), tags, nil) })
}

func (c *call) untagTrigger(ctx context.Context, in wire.TagsInput) (wire.Empty, error) {
	return wire.Empty{}, c.withTrigger(in.ResourceARN, func() error { return c.store.Retag(ctx, store.TriggerTags(in.ResourceARN), nil, in.Keys) })
}

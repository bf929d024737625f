package api

import (
	"context"
	"errors"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/trigger"
)

func parseEventsTags(list []wire.EventsTag) (store.Tags, error) {
	return parseTags(each(list, func(t wire.EventsTag) wire.Tag { return wire.Tag(t) }))
}

func eventsTagList(tags store.Tags) []wire.EventsTag {
	return each(tagList(tags), func(t wire.Tag) wire.EventsTag { return wire.EventsTag(t) })
}

func explainTagLimit(err error) error {
	if errors.Is(err, store.ErrTooManyTags) {
		return invalid("A resource may have at most %d tags.", store.MaxTags)
	}
	return err
}

// withEventsTags calls do with the tags of a bus or a rule, and explains its error.
func (c *call) withEventsTags(ctx context.Context, text string, do func(store.Taggable) error) error {
	if text == c.busARN(trigger.DefaultBus) {
		if err := c.storeDefaultBus(ctx); err != nil {
			return err
		}
	}
	err := store.ErrNotFound
	if arn.Of(text).Service == "events" && store.ScopeOf(text) == c.stored() {
		err = do(store.TriggerTags(text))
	}
	if errors.Is(err, store.ErrNotFound) {
		return refuse(eventsNotFound, "%s does not exist.", text)
	}
	return explainTagLimit(err)
}

func (c *call) tagEventsResource(ctx context.Context, in wire.EventsTagsInput) (out wire.Empty, err error) {
	tags, err := parseEventsTags(in.Tags)
	if err != nil {
		return out, err
	}
	return out, c.withEventsTags(ctx, in.ResourceARN, func(resource store.Taggable) error { return c.store.Retag(ctx, resource, tags, nil) })
}

func (c *call) untagEventsResource(ctx context.Context, in wire.EventsTagsInput) (wire.Empty, error) {
	return wire.Empty{}, c.withEventsTags(ctx, in.ResourceARN, func(resource store.Taggable) error { return c.store.Retag(ctx, resource, nil, in.TagKeys) })
}

func (c *call) listEventsTags(ctx context.Context, in wire.EventsTagsInput) (out wire.EventsListing, err error) {
	err = c.withEventsTags(ctx, in.ResourceARN, func(resource store.Taggable) error {
		tags, err := c.store.Tags(ctx, resource)
		out.Tags = eventsTagList(tags)
		return err
	})
	return out, err
}

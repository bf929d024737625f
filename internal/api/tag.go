package api

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/engine/search"
	"github.com/stepstead/stepstead/internal/store"
)

var tagPattern = regexp.MustCompile(`^[\pL\pN\pZ\s_.:/=+@-]*$`)

// parseTags applies the rules that AWS documents and its model leaves out.
func parseTags(list []wire.Tag) (store.Tags, error) {
	tags := store.Tags{}
	for _, t := range list {
		switch {
		case t.Key == "":
			return nil, invalid("A tag must have a key")
		case strings.HasPrefix(t.Key, "aws:"):
			return nil, invalid("The prefix aws: of the tag '%s' is reserved", t.Key)
		case !tagPattern.MatchString(t.Key + t.Value):
			return nil, invalid("The tag '%s' may contain only letters, digits, white space and _ . : / = + - @", t.Key)
		}
		tags[t.Key] = t.Value
	}
	if _, err := search.ParseFields(tags[store.IndexTag]); err != nil {
		return nil, invalid("The tag '%s' is not valid: %v", store.IndexTag, err)
	}
	return tags, nil
}

func tagList(tags store.Tags) []wire.Tag {
	return each(slices.Sorted(maps.Keys(tags)), func(key string) wire.Tag { return wire.Tag{Key: key, Value: tags[key]} })
}

// withTaggable calls do with the resource that an ARN names, and explains its error.
func (c *call) withTaggable(text string, do func(store.Taggable) error) error {
	name, err := c.parseARN(text, arn.StateMachine, arn.Activity)
	if err != nil {
		return err
	}
	resource := store.MachineTags(text)
	if name.Kind() == arn.Activity {
		resource = store.ActivityTags(text)
	}
	if err = do(resource); errors.Is(err, store.ErrNotFound) {
		return refuseResource("ResourceNotFound", text, "Resource not found: '%s'", text)
	}
	return explain(err, name)
}

func (c *call) tagResource(ctx context.Context, in wire.TagsInput) (out wire.Empty, err error) {
	tags, err := parseTags(in.Tags)
	if err != nil {
		return out, err
	}
	return out, c.withTaggable(in.ResourceARN, func(resource store.Taggable) error { return c.store.Retag(ctx, resource, tags, nil) })
}

func (c *call) untagResource(ctx context.Context, in wire.TagsInput) (wire.Empty, error) {
	return wire.Empty{}, c.withTaggable(in.ResourceARN, func(resource store.Taggable) error { return c.store.Retag(ctx, resource, nil, in.Keys) })
}

func (c *call) listTags(ctx context.Context, in wire.TagsInput) (out wire.Listing, err error) {
	err = c.withTaggable(in.ResourceARN, func(resource store.Taggable) error {
		tags, err := c.store.Tags(ctx, resource)
		out.Tags = tagList(tags)
		return err
	})
	return out, err
}

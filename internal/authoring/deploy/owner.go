package deploy

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/stepstead/stepstead/internal/api/wire"
)

// The tags that say who made a resource.
const (
	reservedPrefix = "stepstead:"
	// stackTag names the stack that may change the resource.
	stackTag = reservedPrefix + "stack"
	// importTag names the source of an imported resource. A stack takes the resource over by removing this tag.
	importTag = reservedPrefix + "imported-from"
	// managedTag, followed by a number, lists what the owner put on the resource. Anything else is a person's.
	managedTag = reservedPrefix + "managed-"
)

const (
	maxTags = 50
	// digestsPerTag fills the 256 characters of a tag's value.
	digestsPerTag = 28
)

// tags maps keys to values.
type tags map[string]string

func tagsOf(list []wire.Tag) tags {
	t := tags{}
	for _, tag := range list {
		t[tag.Key] = tag.Value
	}
	return t
}

func readTags(ctx context.Context, api wire.Client, resourceARN string) (tags, error) {
	listing, err := wire.ListTags.Call(ctx, api, wire.TagsInput{ResourceARN: resourceARN})
	return tagsOf(listing.Tags), err
}

func (t tags) keys() []string { return slices.Sorted(maps.Keys(t)) }

func (t tags) list() (list []wire.Tag) {
	for _, key := range t.keys() {
		list = append(list, wire.Tag{Key: key, Value: t[key]})
	}
	return list
}

// mayChange reports whether a resource with these tags is the stack's to change.
func (s *Stack) mayChange(t tags) bool {
	if s.ImportedFrom != "" {
		return t[importTag] == s.ImportedFrom
	}
	return s.Name != "" && t[stackTag] == s.Name
}

// mayDelete is like mayChange, but leaves out what was imported and has not been taken over.
func (s *Stack) mayDelete(t tags) bool {
	return s.ImportedFrom == "" && t[importTag] == "" && s.mayChange(t)
}

// owner says who made a resource with these tags.
func (t tags) owner() string {
	switch {
	case t[importTag] != "":
		return "was imported from " + t[importTag]
	case t[stackTag] != "":
		return "belongs to the stack " + t[stackTag]
	default:
		return "was not made by a stack"
	}
}

// managed is a set of digests, since names would not fit in a tag.
type managed map[string]bool

func digest(kind, name string) string {
	return fmt.Sprintf("%.4x", sha256.Sum256([]byte(kind+" "+name)))
}

func tagDigest(key string) string    { return digest("tag", key) }
func aliasDigest(name string) string { return digest("alias", name) }

// secretDigest marks a definition that holds a secret, so that a later diff does not show it.
var secretDigest = digest("definition", "secret")

// retainDigest marks a resource whose DeletionPolicy forbids deleting it.
var retainDigest = digest("deletion policy", "Retain")

func logicalIDDigest(id string) string { return digest("logical id", id) }

// record has the tags say where the resource is declared, with each nested stack around it, and whether it is retained.
func (r *resource) record(d Declaration) {
	for id := d.LogicalID; id != ""; id = id[:max(strings.LastIndexByte(id, '/'), 0)] {
		r.willManage[logicalIDDigest(id)] = true
	}
	if d.Retain {
		r.willManage[retainDigest] = true
	}
}

func (t tags) managed() managed {
	m := managed{}
	for key, digests := range t {
		if strings.HasPrefix(key, managedTag) {
			for d := range strings.FieldsSeq(digests) {
				m[d] = true
			}
		}
	}
	return m
}

// readOwner fills in the tags of an existing resource, and reports whether the stack may change it.
func (r *resource) readOwner(ctx context.Context) (ok bool, err error) {
	found, err := readTags(ctx, r.api, r.ARN)
	return err == nil && r.adopt(found), err
}

// adopt is readOwner for tags that have been read.
func (r *resource) adopt(found tags) (ok bool) {
	switch r.tags, r.managed = found, found.managed(); {
	case r.stack.mayChange(r.tags):
		return true
	case r.stack.ImportedFrom == "":
		r.refuse("it exists and %s. Choose another name, or hand it over by giving it the tag %s=%s", r.tags.owner(), stackTag, r.stack.Name)
	case r.tags[stackTag] != "" && r.tags[importTag] == "":
		r.skip("it %s here", r.tags.owner())
	default:
		r.refuse("it exists here and %s. Delete it, or leave it out with --exclude", r.tags.owner())
	}
	return false
}

// mayRemove reports whether the stack put a tag or an alias on the resource. A stack that takes over
// an imported resource removes nothing, since a person may have added it at the source.
func (r *resource) mayRemove(digest string) bool {
	return r.managed[digest] && (r.stack.ImportedFrom != "" || r.tags[importTag] == "")
}

// finalTags returns all the tags that the resource is to have: the wanted ones, people's, and the owner's.
func (r *resource) finalTags(wanted []wire.Tag) tags {
	final := maps.Clone(r.tags)
	maps.DeleteFunc(final, func(key, _ string) bool { return strings.HasPrefix(key, reservedPrefix) || r.mayRemove(tagDigest(key)) })
	for _, tag := range wanted {
		switch value, exists := r.tags[tag.Key]; {
		case tag.Key == stackTag && r.stack.ImportedFrom != "":
		case strings.HasPrefix(tag.Key, reservedPrefix):
			r.refuse("the prefix of its tag %s is reserved", tag.Key)
		case !exists || r.managed[tagDigest(tag.Key)]:
			r.willManage[tagDigest(tag.Key)] = true
		case value != tag.Value:
			r.refuse("someone else gave it the tag %s, with another value. Remove that tag first", tag.Key)
		}
		final[tag.Key] = tag.Value
	}
	if r.stack.ImportedFrom != "" {
		final[importTag] = r.stack.ImportedFrom
	} else {
		final[stackTag] = r.stack.Name
	}
	for i, digests := range slices.Collect(slices.Chunk(slices.Sorted(maps.Keys(r.willManage)), digestsPerTag)) {
		final[managedTag+strconv.Itoa(i+1)] = strings.Join(digests, " ")
	}
	if len(final) > maxTags {
		r.refuse("it would have %d tags with those that say who made it, and may have %d", len(final), maxTags)
	}
	return final
}

// retag removes tags before it records what is managed, so that no tag of the stack's is ever left unrecorded.
// The record itself shrinks last.
func (r *resource) retag(final tags) {
	var dropped, droppedRecords []string
	for _, key := range r.tags.keys() {
		if _, stays := final[key]; stays {
			continue
		} else if strings.HasPrefix(key, reservedPrefix) {
			droppedRecords = append(droppedRecords, key)
		} else {
			dropped = append(dropped, key)
			r.detail("remove the tag %s", key)
		}
	}
	changed := maps.Clone(final)
	maps.DeleteFunc(changed, func(key, value string) bool {
		old, exists := r.tags[key]
		return exists && old == value
	})
	for _, tag := range changed.list() {
		if !strings.HasPrefix(tag.Key, reservedPrefix) {
			r.detail("set the tag %s=%s", tag.Key, tag.Value)
		}
	}
	if slices.Contains(droppedRecords, importTag) {
		r.detail("take it over from the import")
	}
	if len(dropped) > 0 {
		send(r, r.untag, wire.TagsInput{ResourceARN: r.ARN, Keys: dropped})
	}
	if len(changed) > 0 {
		send(r, r.tag, wire.TagsInput{ResourceARN: r.ARN, Tags: changed.list()})
	}
	if len(droppedRecords) > 0 {
		send(r, r.untag, wire.TagsInput{ResourceARN: r.ARN, Keys: droppedRecords})
	}
}

// confirmOwner follows a creation. The API also reports success if someone else has just created the same resource.
func (r *resource) confirmOwner() {
	r.steps = append(r.steps, step{run: func(ctx context.Context) error {
		found, err := readTags(ctx, r.api, r.ARN)
		if err == nil && !r.stack.mayChange(found) {
			return fmt.Errorf("it was created after the plan was made, and %s", found.owner())
		}
		return err
	}})
}

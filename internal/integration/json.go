package integration

import (
	"slices"
	"strconv"
	"strings"

	"github.com/stepstead/stepstead/asl/value"
)

// A path leads into a JSON value by member names and array indexes:
// "Tasks.0.TaskArn". The empty path is the value itself.
type path string

func (p path) steps() []string {
	return strings.FieldsFunc(string(p), func(r rune) bool { return r == '.' })
}

// at returns the T that p leads to in v, or T's zero value.
func at[T any](v any, p path) T {
	for _, step := range p.steps() {
		if index, err := strconv.Atoi(step); err != nil {
			v, _ = value.Member[any](v, step)
		} else if array, _ := v.([]any); index < len(array) {
			v = array[index]
		} else {
			v = nil
		}
	}
	found, _ := v.(T)
	return found
}

// object returns an object that has one member so far.
func object(name string, v any) *value.Object { return value.NewObject(4).Set(name, v) }

// without returns a copy of o that lacks the named members.
func without(o *value.Object, names ...string) *value.Object {
	o = o.Clone()
	for _, name := range names {
		o.Delete(name)
	}
	return o
}

// sorted returns a copy of o with its members in the order that optimized
// integrations write them.
func sorted(o *value.Object) *value.Object {
	result := value.NewObject(o.Len())
	for _, name := range slices.Sorted(slices.Values(o.Keys())) {
		member, _ := o.Get(name)
		result.Set(name, member)
	}
	return result
}

// objectAt returns the object that p leads to in o, and makes those on the way that are missing.
func objectAt(o *value.Object, p path) *value.Object {
	for _, step := range p.steps() {
		inner, ok := value.Member[*value.Object](o, step)
		if !ok {
			inner = value.NewObject(1)
			o.Set(step, inner)
		}
		o = inner
	}
	return o
}

// put sets the member that p leads to in o.
func put(o *value.Object, p path, v any) {
	last := strings.LastIndexByte(string(p), '.')
	objectAt(o, p[:last+1]).Set(string(p[last+1:]), v)
}

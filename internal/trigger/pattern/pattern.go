// Package pattern matches events against EventBridge's patterns. It does no I/O.
//
// A pattern is kept as a list of alternatives, one for each way through its $or lists. An alternative
// is a list of conditions, each on one field, and an event must meet them all.
//
// quamina is not used: its patterns have no numeric ranges, cidr or $or.
package pattern

import (
	"slices"
	"strings"
)

// A Pattern is safe for concurrent use.
type Pattern struct{ alternatives []alternative }

// An alternative's conditions are sorted by path, so those on one object stand together.
type alternative []*condition

// A condition is met if any value of the field passes any test.
type condition struct {
	path        []string
	tests       []test
	mayBeAbsent bool
}

func (c *condition) accepts(v value) bool {
	return slices.ContainsFunc(c.tests, func(t test) bool { return t.passes(v) })
}

// Matches reports whether the event meets the pattern.
func (p *Pattern) Matches(event *Event) bool {
	return slices.ContainsFunc(p.alternatives, func(a alternative) bool { return a.matches(event) })
}

func (a alternative) matches(event *Event) bool { return a.checkMembers(&event.root, 0) != unmet }

type outcome int

const (
	unmet outcome = iota
	metByAbsence
	metByValue
)

// checkField checks conditions whose paths all lead through the field, which is at the given depth.
func (a alternative) checkField(f *field, depth int) outcome {
	if len(a[0].path) > depth {
		return a.checkObjects(f, depth)
	}
	result := unmet
	switch {
	case slices.ContainsFunc(f.values, a[0].accepts):
		result = metByValue
	case len(f.values) == 0 && a[0].mayBeAbsent:
		result = metByAbsence
	}
	if len(a) > 1 {
		return both(result, a[1:].checkObjects(f, depth))
	}
	return result
}

// checkObjects looks for one object of the field that meets all the conditions. As in AWS, conditions
// that are met only by absence must be met by every object of an array.
func (a alternative) checkObjects(f *field, depth int) outcome {
	result := a.checkMembers(f, depth)
	if result == metByValue {
		return result
	}
	for _, element := range f.elements {
		found := a.checkMembers(element, depth)
		if found == metByValue {
			return found
		}
		result = min(result, found)
	}
	return result
}

func (a alternative) checkMembers(object *field, depth int) outcome {
	result := metByAbsence
	for len(a) > 0 && result != unmet {
		name, n := a[0].path[depth], 1
		for n < len(a) && a[n].path[depth] == name {
			n++
		}
		result = both(result, a[:n].checkField(object.member(name), depth+1))
		a = a[n:]
	}
	return result
}

func both(a, b outcome) outcome {
	if a == unmet || b == unmet {
		return unmet
	}
	return max(a, b)
}

// CouldMatch reports whether some event with this source and detail-type might meet the pattern.
func (p *Pattern) CouldMatch(source, detailType string) bool {
	return slices.ContainsFunc(p.alternatives, func(a alternative) bool { return a.couldMatch(source, detailType) })
}

func (a alternative) couldMatch(source, detailType string) bool {
	allows := func(name, text string) bool {
		c := a.on(name)
		return c == nil || c.accepts(value{kindString, text})
	}
	return allows("source", source) && allows("detail-type", detailType)
}

// Confines returns the strings of which an event with this source and detail-type must have one at
// the dotted path to meet the pattern. It returns false if the pattern lets other values pass too.
func (p *Pattern) Confines(source, detailType, path string) (values []string, confined bool) {
	for _, a := range p.alternatives {
		if !a.couldMatch(source, detailType) {
			continue
		}
		c := a.on(path)
		if c == nil || c.mayBeAbsent {
			return nil, false
		}
		for _, t := range c.tests {
			if t.key.kind != kindString {
				return nil, false
			}
			values = append(values, t.key.text)
		}
	}
	slices.Sort(values)
	return slices.Compact(values), true
}

// on returns the condition on a dotted path, or nil.
func (a alternative) on(path string) *condition {
	if i, found := a.find(strings.Split(path, ".")); found {
		return a[i]
	}
	return nil
}

func (a alternative) find(path []string) (int, bool) {
	return slices.BinarySearchFunc(a, path, func(c *condition, path []string) int { return slices.Compare(c.path, path) })
}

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
type Pattern struct {
	alternatives []alternative
	all          alternativeSet
	root         patternField
}

func newPattern(alternatives []alternative) *Pattern {
	p := &Pattern{alternatives: alternatives}
	for i, a := range alternatives {
		p.all.add(i)
		for _, c := range a {
			p.root.add(c, i)
		}
	}
	return p
}

// An alternative's conditions are sorted by path.
type alternative []*condition

// A condition is met if any value of the field passes any test.
type condition struct {
	path        []string
	tests       []test
	mayBeAbsent bool

	// These are the tests again, so that a long list of plain values costs one look-up.
	plain  map[value]bool
	others []test
}

func (c *condition) add(t test) {
	c.tests = append(c.tests, t)
	switch t.key.kind {
	case kindString, kindNumber, kindLiteral:
		if c.plain == nil {
			c.plain = map[value]bool{}
		}
		c.plain[t.key] = true
	default:
		c.others = append(c.others, t)
	}
}

func (c *condition) accepts(v value) bool {
	return c.plain[v] || slices.ContainsFunc(c.others, func(t test) bool { return t.passes(v) })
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

package pattern

import (
	"maps"
	"slices"
	"strings"
	"unicode"
)

// An Index finds which of many patterns an event meets, without trying each. It never changes, and is
// safe for concurrent use.
//
// Each alternative is filed under the values, prefixes, suffixes or ranges of one of its conditions: the
// one that it shares with the fewest others. A group that is still large is divided again in the same way.
type Index struct{ root group }

const (
	smallGroup = 2    // a group of this size is not divided
	maxCopies  = 1024 // in how many groups one pattern may be filed
)

type group struct {
	candidates []candidate
	divided    indexField
}

// A candidate is one alternative of a pattern.
type candidate struct {
	pattern  *Pattern
	position int
	unused   []*condition // those that it can still be filed under
	copies   int
}

// An indexField has the groups that an event leads to by what it has at one path.
type indexField struct {
	groups  map[value]*group
	lengths map[kind]*[]int // the lengths of the keys of groups that are the beginning or the end of a value
	folds   bool            // whether some key of groups is a foldedKey
	members map[string]*indexField
}

// NewIndex indexes the patterns.
func NewIndex(patterns []*Pattern) *Index {
	index := &Index{}
	for i, p := range patterns {
		for _, a := range p.alternatives {
			keyed := slices.DeleteFunc(slices.Clone(a), func(c *condition) bool {
				return c.mayBeAbsent || slices.ContainsFunc(c.tests, func(t test) bool { return t.key.kind == kindNone })
			})
			index.root.candidates = append(index.root.candidates, candidate{p, i, keyed, len(p.alternatives)})
		}
	}
	index.root.divide()
	return index
}

func (g *group) divide() {
	if len(g.candidates) <= smallGroup {
		return
	}
	all := g.candidates
	g.candidates = nil
	var counted indexField
	sharers := map[*group]int{}
	for _, candidate := range all {
		for _, c := range candidate.unused {
			for _, t := range c.tests {
				sharers[counted.group(c.path, t.key)]++
			}
		}
	}
	parts := map[*group]bool{}
	for _, candidate := range all {
		best, fewest := -1, 0
		for i, c := range candidate.unused {
			shared := 0
			for _, t := range c.tests {
				shared = max(shared, sharers[counted.group(c.path, t.key)])
			}
			if candidate.copies*len(c.tests) <= maxCopies && (best < 0 || shared < fewest) {
				best, fewest = i, shared
			}
		}
		if best < 0 {
			g.candidates = append(g.candidates, candidate)
			continue
		}
		c := candidate.unused[best]
		candidate.unused = slices.Concat(candidate.unused[:best], candidate.unused[best+1:])
		candidate.copies *= len(c.tests)
		for _, t := range c.tests {
			part := g.divided.group(c.path, t.key)
			part.candidates = append(part.candidates, candidate)
			parts[part] = true
		}
	}
	for part := range parts {
		part.divide()
	}
}

// group returns the group of a key at a path, and makes it if need be.
func (f *indexField) group(path []string, key value) *group {
	for _, name := range path {
		f = entry(&f.members, name)
	}
	switch key.kind {
	case kindFolded:
		f.folds = true
	case kindPrefix, kindSuffix, kindNumberBits, kindAddressBits:
		if lengths := entry(&f.lengths, key.kind); !slices.Contains(*lengths, len(key.text)) {
			*lengths = append(*lengths, len(key.text))
		}
	default:
	}
	return entry(&f.groups, key)
}

// foldedKey is the same for all the texts that [strings.EqualFold] takes to be equal.
func foldedKey(text string) value {
	return value{kindFolded, strings.Map(func(r rune) rune {
		least := r
		for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
			least = min(least, other)
		}
		return least
	}, text)}
}

// Match returns the positions of the patterns that the event meets, in order.
func (x *Index) Match(event *Event) []int {
	s := x.search(event)
	maps.DeleteFunc(s.met, func(_ int, met bool) bool { return !met })
	return slices.Sorted(maps.Keys(s.met))
}

type search struct {
	event   *Event
	visited map[*group]bool
	met     map[int]bool // has each pattern that was tried
}

func (x *Index) search(event *Event) search {
	s := search{event, map[*group]bool{}, map[int]bool{}}
	s.visit(&x.root)
	return s
}

func (s search) visit(g *group) {
	if g == nil || s.visited[g] {
		return
	}
	s.visited[g] = true
	for _, c := range g.candidates {
		if _, tried := s.met[c.position]; !tried {
			s.met[c.position] = c.pattern.Matches(s.event)
		}
	}
	s.follow(&g.divided, &s.event.root)
}

// follow visits the groups that the event's field, and all below it, lead to.
func (s search) follow(indexed *indexField, f *field) {
	if indexed == nil || f == nil {
		return
	}
	for _, v := range f.values {
		s.visit(indexed.groups[v])
		if indexed.folds && v.kind == kindString {
			s.visit(indexed.groups[foldedKey(v.text)])
		}
		for kind, lengths := range indexed.lengths {
			text, ok := v.textFor(kind)
			for _, length := range *lengths {
				switch {
				case !ok || length > len(text):
				case kind == kindSuffix:
					s.visit(indexed.groups[value{kind, text[len(text)-length:]}])
				default:
					s.visit(indexed.groups[value{kind, text[:length]}])
				}
			}
		}
	}
	if len(indexed.members) == 0 {
		return
	}
	for _, element := range f.elements {
		s.follow(indexed, element)
	}
	if len(indexed.members) < len(f.members) {
		for name, member := range indexed.members {
			s.follow(member, f.members[name])
		}
		return
	}
	for name, member := range f.members {
		s.follow(indexed.members[name], member)
	}
}

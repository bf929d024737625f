package pattern

import "slices"

// A patternField has the conditions of all alternatives at one path. So each condition is checked
// once, however many alternatives have it.
type patternField struct {
	conditions map[*condition]*alternativeSet
	members    map[string]*patternField
}

func (p *patternField) add(c *condition, alternative int) {
	for _, name := range c.path {
		p = entry(&p.members, name)
	}
	entry(&p.conditions, c).add(alternative)
}

// An alternativeSet has a bit for each alternative of a pattern.
type alternativeSet [(maxCombinations + 63) / 64]uint64

func (s *alternativeSet) add(alternative int) { s[alternative/64] |= 1 << (alternative % 64) }

func (s *alternativeSet) addAll(other *alternativeSet) {
	for i := range s {
		s[i] |= other[i]
	}
}

func (s *alternativeSet) removeAll(other *alternativeSet) {
	for i := range s {
		s[i] &^= other[i]
	}
}

// An outcome says which alternatives have a condition that is unmet, and which have one that a value meets.
type outcome struct{ unmet, metByValue alternativeSet }

// Matches reports whether the event meets the pattern.
func (p *Pattern) Matches(event *Event) bool {
	var result outcome
	p.root.checkMembers(&event.root, &result)
	return result.unmet != p.all
}

func (p *patternField) checkMembers(object *field, result *outcome) {
	for name, member := range p.members {
		member.check(object.member(name), result)
	}
}

func (p *patternField) check(f *field, result *outcome) {
	for c, alternatives := range p.conditions {
		switch {
		case slices.ContainsFunc(f.values, c.accepts):
			result.metByValue.addAll(alternatives)
		case len(f.values) > 0 || !c.mayBeAbsent:
			result.unmet.addAll(alternatives)
		}
	}
	if len(f.elements) == 0 || len(p.members) == 0 {
		p.checkMembers(f, result)
	} else {
		p.checkArray(f, result)
	}
}

// checkArray looks for one object that meets all of an alternative's conditions below the field. As in
// AWS, conditions that are met only by absence must be met by every object.
func (p *patternField) checkArray(f *field, result *outcome) {
	var found, unmetByAny alternativeSet
	for _, object := range append([]*field{f}, f.elements...) { // dotted keys can give f members of its own
		var one outcome
		p.checkMembers(object, &one)
		one.metByValue.removeAll(&one.unmet)
		found.addAll(&one.metByValue)
		unmetByAny.addAll(&one.unmet)
	}
	unmetByAny.removeAll(&found)
	result.unmet.addAll(&unmetByAny)
	result.metByValue.addAll(&found)
}

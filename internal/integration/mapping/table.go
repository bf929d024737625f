// Package mapping finds the entry of the settings that stands in for one of AWS's
// resources, and puts the resource's name into that entry's URL.
package mapping

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// A Table has entries under names and patterns. In a pattern, one * stands for any part of a name.
type Table[T any] map[string]T

// plainName has the characters of the names of functions, queues, topics, job definitions and
// clusters. None of them needs escaping in a URL, and none is a wildcard to a broker.
var plainName = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)

// Find returns the entry of that name, or else that of the longest pattern that matches.
// The key is "" if there is none.
func (t Table[T]) Find(name string) (key string, entry T) {
	if len(t) == 0 || !plainName.MatchString(name) {
		return "", entry
	}
	if entry, ok := t[name]; ok {
		return name, entry
	}
	for pattern := range t {
		if len(pattern) > len(key) && matches(pattern, name) {
			key = pattern
		}
	}
	return key, t[key]
}

func matches(pattern, name string) bool {
	prefix, suffix, isPattern := strings.Cut(pattern, "*")
	rest, begins := strings.CutPrefix(name, prefix)
	return isPattern && begins && strings.HasSuffix(rest, suffix)
}

// Problems returns a line for each key that is wrong, and for each entry that validate refuses.
// Each line begins with section, which is the table's own key in the settings.
func (t Table[T]) Problems(section string, validate func(T) error) (problems []string) {
	keys := slices.Sorted(maps.Keys(t))
	for i, key := range keys {
		err := checkKey(key, keys[:i])
		if err == nil {
			err = validate(t[key])
		}
		if err != nil {
			problems = append(problems, fmt.Sprintf("%s[%s]: %v", section, key, err))
		}
	}
	return problems
}

func checkKey(key string, others []string) error {
	if !plainName.MatchString(strings.Replace(key, "*", "x", 1)) {
		return errors.New("must be a bare name, with no ARN, version or alias, and at most one *")
	}
	for _, other := range others {
		if len(key) == len(other) && overlap(key, other) {
			return fmt.Errorf("is no more specific than %s, and a name can match both: make one of them longer", other)
		}
	}
	return nil
}

// overlap reports whether a and b are patterns that some name matches both of.
func overlap(a, b string) bool {
	aPrefix, aSuffix, aIsPattern := strings.Cut(a, "*")
	bPrefix, bSuffix, bIsPattern := strings.Cut(b, "*")
	return aIsPattern && bIsPattern &&
		(strings.HasPrefix(aPrefix, bPrefix) || strings.HasPrefix(bPrefix, aPrefix)) &&
		(strings.HasSuffix(aSuffix, bSuffix) || strings.HasSuffix(bSuffix, aSuffix))
}

package pattern

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// AWS's limits.
const (
	MaxLength       = 4096
	maxCombinations = 1000 // the product of the lengths of all $or lists
)

// Parse reads a pattern. An error's text is the message of AWS's InvalidEventPatternException.
func Parse(text string) (*Pattern, error) {
	alternatives, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("Event pattern is not valid. Reason: %w", err)
	}
	return newPattern(alternatives), nil
}

func parse(text string) ([]alternative, error) {
	if utf8.RuneCountInString(text) > MaxLength {
		return nil, fmt.Errorf("Filter is longer than %d characters", MaxLength)
	}
	raw := jsontext.Value(text)
	if err := raw.Compact(lenient...); err != nil {
		return nil, fmt.Errorf("Filter is not valid JSON: %w", err)
	}
	p := parser{tokens: newTokens(raw), combinations: 1}
	if p.next().Kind() != '{' {
		return nil, errors.New("Filter is not an object")
	}
	return p.object(nil, []alternative{nil}, false)
}

type parser struct {
	tokens
	combinations int
}

// object reads the members of an object at the path, and adds their conditions to each alternative.
func (p *parser) object(path []string, alternatives []alternative, withinOr bool) (_ []alternative, err error) {
	if p.PeekKind() == '}' {
		return nil, errors.New("Empty objects are not allowed")
	}
	for err == nil && p.more() {
		name := p.next().String()
		member := slices.Concat(path, strings.Split(name, "."))
		switch kind := p.next().Kind(); {
		case name == "$or" && kind == '[':
			alternatives, err = p.or(path, alternatives)
		case name == "$or":
			err = errors.New("It must be an Array followed with $or.")
		case withinOr && slices.Contains(reservedWithinOr, name):
			err = fmt.Errorf("%s is a reserved field name which cannot be used inside $or.", name)
		case kind == '{':
			alternatives, err = p.object(member, alternatives, withinOr)
		case kind == '[':
			err = p.condition(member, alternatives)
		default:
			err = fmt.Errorf("%q must be an object or an array", name)
		}
	}
	return alternatives, err
}

var reservedWithinOr = []string{
	"exactly", "prefix", "suffix", "equals-ignore-case", "wildcard", "anything-but", "exists", "numeric", "cidr",
	"=", "<", "<=", ">", ">=",
}

// or reads a list of objects, and returns a copy of the alternatives for each.
func (p *parser) or(path []string, before []alternative) ([]alternative, error) {
	var after []alternative
	tooMany := fmt.Errorf("The $or lists make more than %d rule combinations", maxCombinations)
	count := 0
	for ; p.more(); count++ {
		if p.next().Kind() != '{' {
			return nil, errors.New("Only JSON object is allowed in array of $or relationship.")
		}
		copies := make([]alternative, len(before))
		for i, a := range before {
			copies[i] = slices.Clone(a)
		}
		branch, err := p.object(path, copies, true)
		if err != nil {
			return nil, err
		}
		if after = append(after, branch...); len(after) > maxCombinations {
			return nil, tooMany
		}
	}
	if count < 2 {
		return nil, errors.New("There must have at least 2 Objects in $or relationship.")
	}
	if p.combinations *= count; p.combinations > maxCombinations {
		return nil, tooMany
	}
	return after, nil
}

// condition reads a field's list. As in AWS, it replaces an earlier list for the same field.
func (p *parser) condition(path []string, alternatives []alternative) error {
	if p.PeekKind() == ']' {
		return errors.New("Empty arrays are not allowed")
	}
	c := &condition{path: path}
	for p.more() {
		switch token := p.next(); token.Kind() {
		case '[':
			return errors.New("Match value must be String, number, true, false, or null")
		case '{':
			if err := p.expression(func(name string) error { return p.operator(name, c) }); err != nil {
				return err
			}
		default:
			c.add(equals(valueOf(token)))
		}
	}
	for i, a := range alternatives {
		if at, found := a.find(path); found {
			a[at] = c
		} else {
			alternatives[i] = slices.Insert(a, at, c)
		}
	}
	return nil
}

// expression reads the rest of an object with one member, whose value is for operand to read.
func (p *parser) expression(operand func(name string) error) error {
	if !p.more() {
		return errors.New("Match expression name not found")
	}
	if err := operand(p.next().String()); err != nil {
		return err
	}
	if p.more() {
		return errors.New("Only one key allowed in match expression")
	}
	return nil
}

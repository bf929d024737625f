// Package input makes a target's input from an event or a message, as EventBridge's rules and pipes do. It does no I/O.
//
// Events, records and results are the JSON values of package value. Unlike AWS, a template
// escapes what it inserts, so an event's text can never change the shape of the input.
package input

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/value"
)

// ErrTooLarge reports an input that would be longer than its limit.
var ErrTooLarge = errors.New("the transformed input is too large")

// A template is JSON text with placeholders, such as <name>, inside or outside its strings.
type template []part

// A part is literal text, and then a placeholder unless find is nil.
type part struct {
	literal  string
	find     finder
	inString bool
}

// A finder returns a placeholder's value, given the event and the predefined variables.
type finder func(event any, predefined map[string]any) (any, bool)

func byPath(text string) (finder, error) {
	selector, err := asl.ParseSelector(text)
	if err != nil {
		return nil, fmt.Errorf("the JSONPath %q is not valid: %w", text, err)
	}
	return func(event any, _ map[string]any) (any, bool) { return selector.Find(event) }, nil
}

func byName(name string) finder {
	return func(_ any, predefined map[string]any) (any, bool) {
		v, ok := predefined[name]
		return v, ok
	}
}

// jsonString finds a string, and the colon that follows it if it is an object's key.
var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"(\s*:)?`)

// parse splits text at each match of placeholder, and asks define what the name in it means.
func parse(text string, placeholder *regexp.Regexp, define func(name string) (finder, error)) (t template, err error) {
	quoted, from := jsonString.FindAllStringSubmatchIndex(text, -1), 0
	for _, at := range placeholder.FindAllStringIndex(text, -1) {
		for len(quoted) > 0 && quoted[0][1] <= at[0] {
			quoted = quoted[1:]
		}
		p := part{literal: text[from:at[0]], inString: len(quoted) > 0 && quoted[0][0] < at[0]}
		if p.inString && quoted[0][2] >= 0 {
			return nil, fmt.Errorf("the placeholder %s cannot be used in an object's key", text[at[0]:at[1]])
		}
		if p.find, err = define(text[at[0]+1 : at[1]-1]); err != nil {
			return nil, err
		}
		t, from = append(t, p), at[1]
	}
	return append(t, part{literal: text[from:]}), nil
}

// sample returns text that is JSON only if every result of the template is.
func (t template) sample() string {
	var text strings.Builder
	for _, p := range t {
		switch text.WriteString(p.literal); {
		case p.inString:
			text.WriteString("?") // completes no escape sequence
		case p.find != nil:
			text.WriteString("null")
		}
	}
	return text.String()
}

// render fills in the placeholders. One whose value is missing becomes the empty string.
func (t template) render(event any, predefined map[string]any, limit int) (string, error) {
	var text strings.Builder
	for _, p := range t {
		if text.WriteString(p.literal); p.find != nil {
			v, ok := p.find(event, predefined)
			if !ok {
				v = ""
			}
			inserted, err := value.FormatWithin(v, limit)
			if err != nil {
				return "", ErrTooLarge
			}
			if p.inString {
				inserted = withinString(v, inserted)
			}
			text.WriteString(inserted)
		}
		if text.Len() > limit {
			return "", ErrTooLarge
		}
	}
	return text.String(), nil
}

// withinString returns a value, whose JSON is given, as part of a string. As on AWS, an object or an array loses its quotes.
func withinString(v any, json string) string {
	if _, isString := v.(string); !isString {
		json = value.Format(strings.ReplaceAll(json, `"`, ""))
	}
	return json[1 : len(json)-1]
}

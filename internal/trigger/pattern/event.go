package pattern

import (
	"bytes"
	"errors"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// An Event is a JSON object, read once to be matched against any number of patterns.
type Event struct{ root field }

// A field holds all that an event has at one path. As in AWS, {"a.b": 1} is the same as {"a": {"b": 1}},
// and an array stands for its items.
type field struct {
	values   []value
	members  map[string]*field
	elements []*field // the objects of an array
}

var absent = &field{}

func (f *field) member(name string) *field {
	if member, ok := f.members[name]; ok {
		return member
	}
	return absent
}

// A value is a string, a number, true, false or null. Equal numbers have the same text.
type value struct {
	kind kind
	text string
}

type kind byte

const (
	kindNone kind = iota
	kindString
	kindNumber
	kindLiteral

	// These are only keys of the index.
	kindPrefix
	kindSuffix
	kindFolded      // see foldedKey
	kindNumberBits  // the first of a number's bits: see numberBits
	kindAddressBits // the first of an IP address's bits
)

func valueOf(token jsontext.Token) value {
	text := token.String()
	switch token.Kind() {
	case '"':
		return value{kindString, text}
	case '0':
		// An integer keeps its digits, since a float64 would confuse long ids.
		if strings.ContainsAny(text, ".eE") {
			text = strconv.FormatFloat(value{kindNumber, text}.number(), 'f', -1, 64)
		}
		return value{kindNumber, text}
	default:
		return value{kindLiteral, text}
	}
}

func (v value) number() float64 {
	number, _ := strconv.ParseFloat(v.text, 64) // a number out of range is an infinity
	return number
}

// lenient takes the JSON that AWS takes.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// ParseEvent reads a JSON object.
func ParseEvent(text []byte) (*Event, error) {
	if raw := jsontext.Value(text); raw.Kind() != '{' || !raw.IsValid(lenient...) {
		return nil, errors.New("the event is not a JSON object")
	}
	event := &Event{}
	event.root.read(newTokens(text))
	return event, nil
}

// tokens reads JSON that is known to be valid.
type tokens struct{ *jsontext.Decoder }

func newTokens(valid []byte) tokens {
	return tokens{jsontext.NewDecoder(bytes.NewBuffer(valid), lenient...)}
}

func (t tokens) next() jsontext.Token {
	token, _ := t.ReadToken()
	return token
}

// more reports whether the open array or object goes on, and reads its end if not.
func (t tokens) more() bool {
	if kind := t.PeekKind(); kind != ']' && kind != '}' {
		return true
	}
	t.next()
	return false
}

func (f *field) read(t tokens) {
	switch token := t.next(); token.Kind() {
	case '{':
		for t.more() {
			f.add(t.next().String()).read(t)
		}
	case '[':
		for t.more() {
			item := f
			if t.PeekKind() == '{' {
				item = &field{}
				f.elements = append(f.elements, item)
			}
			item.read(t)
		}
	default:
		f.values = append(f.values, valueOf(token))
	}
}

func (f *field) add(dotted string) *field {
	for name := range strings.SplitSeq(dotted, ".") {
		f = entry(&f.members, name)
	}
	return f
}

// entry returns a map's entry, and first makes the map and the entry if need be.
func entry[K comparable, V any](m *map[K]*V, key K) *V {
	if *m == nil {
		*m = map[K]*V{}
	}
	if (*m)[key] == nil {
		(*m)[key] = new(V)
	}
	return (*m)[key]
}

// Package outline walks a file of mocks or tests and checks its shape, with
// errors that give the line. It keeps the first error and goes on with zero
// values, so a caller need check only [Node.Err], once, when it has read everything.
package outline

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/source"
)

// A Node is a value in a file. A nil Node is an absent one, and reads as empty.
type Node struct {
	// Key is the name of the member that holds the value.
	Key string

	walk       *walk
	label      string // what errors call it
	place      int    // the offset of its key, or else its own
	start, end int
}

type walk struct {
	document *source.Document
	err      error
}

// Read returns the outermost value of a JSON or YAML file.
func Read(path string) (*Node, error) {
	document, err := source.Read(path)
	if err != nil {
		return nil, err
	}
	start := skipSeparators(document.JSON, 0)
	return &Node{walk: &walk{document: document}, label: "the file", place: start, start: start, end: len(document.JSON)}, nil
}

// Err returns the first error of the whole walk.
func (n *Node) Err() error { return n.walk.err }

// Position returns where the node is in its file.
func (n *Node) Position() source.Position { return n.walk.document.Position(n.place) }

// Failf notes an error at the node.
func (n *Node) Failf(format string, args ...any) {
	if n.walk.err == nil {
		n.walk.err = &source.Error{Position: n.Position(), Message: fmt.Sprintf(format, args...)}
	}
}

// JSON returns the node's text, or "".
func (n *Node) JSON() string {
	if n == nil {
		return ""
	}
	return n.walk.document.JSON[n.start:n.end]
}

// Value returns the value of a node that is present.
func (n *Node) Value() any { return value.MustParse(n.JSON()) }

// Text returns a string's text.
func (n *Node) Text() string {
	if n == nil {
		return ""
	}
	text, ok := n.Value().(string)
	if !ok {
		n.mismatch("a string")
	}
	return text
}

// OptionalText is Text that tells an absent or null string from an empty one.
func (n *Node) OptionalText() *string {
	if n == nil || n.JSON() == "null" {
		return nil
	}
	return new(n.Text())
}

// Count returns a whole number that is not negative.
func (n *Node) Count() int {
	if n == nil {
		return 0
	}
	if number, ok := n.Value().(value.Number); ok {
		if count, whole := number.Int(); whole && count >= 0 && count <= 1e9 {
			return int(count)
		}
	}
	n.mismatch("a whole number from 0 to 1000000000")
	return 0
}

// IsList reports whether the node is an array.
func (n *Node) IsList() bool { return strings.HasPrefix(n.JSON(), "[") }

// IsObject reports whether the node is an object.
func (n *Node) IsObject() bool { return strings.HasPrefix(n.JSON(), "{") }

// Elements returns an array's elements.
func (n *Node) Elements() []*Node { return n.children('[', "a list") }

// Members returns an object's members, in order.
func (n *Node) Members() []*Node { return n.children('{', "an object") }

// Member returns the member with the given name, or nil.
func (n *Node) Member(key string) *Node {
	members := n.Members()
	if i := slices.IndexFunc(members, func(m *Node) bool { return m.Key == key }); i >= 0 {
		return members[i]
	}
	return nil
}

// Fields returns the members of an object that may have only the given keys.
func (n *Node) Fields(keys ...string) map[string]*Node {
	fields := map[string]*Node{}
	for _, member := range n.Members() {
		if !slices.Contains(keys, member.Key) {
			member.Failf("unknown key %q in %s, which takes %s%s", member.Key, n.label, strings.Join(keys, ", "), Suggest(member.Key, keys))
		}
		fields[member.Key] = member
	}
	return fields
}

// Suggest returns the end of a message that offers the known name nearest to a misspelt one, or "".
func Suggest(name string, known []string) string {
	if nearest := asl.Nearest(name, known); nearest != "" {
		return fmt.Sprintf("; did you mean %q?", nearest)
	}
	return ""
}

// Require notes an error for a key that the object lacks.
func (n *Node) Require(keys ...string) {
	for _, key := range keys {
		if n.Member(key) == nil {
			n.Failf("%s needs the key %q", n.label, key)
		}
	}
}

func (n *Node) mismatch(want string) {
	const longest = 40
	got := n.JSON()
	if len(got) > longest || strings.Contains(got, "\n") {
		got = "this " + value.Kind(n.Value())
	}
	n.Failf("%s must be %s, not %s", n.label, want, got)
}

func (n *Node) children(opening byte, want string) (children []*Node) {
	if n == nil {
		return nil
	}
	text := n.JSON()
	if text[0] != opening {
		n.mismatch(want)
		return nil
	}
	// The document is valid JSON, so no read fails.
	decoder := jsontext.NewDecoder(strings.NewReader(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	next := func() int { return n.start + skipSeparators(text, int(decoder.InputOffset())) }
	seen := map[string]bool{}
	for _, _ = decoder.ReadToken(); !strings.ContainsRune("}]\x00", rune(decoder.PeekKind())); {
		child := &Node{walk: n.walk, label: "an entry of " + n.label, place: next()}
		if opening == '{' {
			key, _ := decoder.ReadToken()
			child.Key, child.label = key.String(), fmt.Sprintf("%q", key.String())
			if seen[child.Key] {
				child.Failf("the key %q appears twice in %s", child.Key, n.label)
			}
			seen[child.Key] = true
		}
		child.start = next()
		_ = decoder.SkipValue()
		child.end = n.start + int(decoder.InputOffset())
		children = append(children, child)
	}
	return children
}

func skipSeparators(text string, offset int) int {
	return len(text) - len(strings.TrimLeft(text[offset:], " \t\r\n,:"))
}

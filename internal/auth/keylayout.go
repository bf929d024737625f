package auth

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"go.yaml.in/yaml/v4"

	"github.com/stepstead/stepstead/internal/source"
)

// A keyLayout edits the text of an access file in place, since writing YAML anew would lose its layout.
// It reads each result back, and refuses one that differs by more than was meant.
type keyLayout struct {
	path, text string
	content    map[string]any
	// name and list are "keys" and its value, or nil. next is the name that follows them, or nil.
	name, list, next *yaml.Node
}

// A member has its value in JSON, which is also YAML.
type member struct{ name, value string }

// quote is for text in ASCII, which Go and JSON quote alike.
func quote(text string) string { return strconv.Quote(text) }

func readLayout(path, text string) (l *keyLayout, err error) {
	l = &keyLayout{path: path, text: text}
	if l.content, err = readContent(path, text); err != nil {
		return nil, err
	}
	var document yaml.Node
	if yaml.Unmarshal([]byte(text), &document) != nil {
		return nil, l.refusal()
	}
	root := document.Content[0]
	if i := indexOf(root, "keys"); i >= 0 {
		if l.name, l.list = root.Content[i], root.Content[i+1]; i+2 < len(root.Content) {
			l.next = root.Content[i+2]
		}
	}
	return l, nil
}

func readContent(path, text string) (content map[string]any, err error) {
	document, err := source.Parse(path, text)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal([]byte(document.JSON), &content)
	return content, err
}

// indexOf returns where a name is in the content of a mapping, or -1.
func indexOf(mapping *yaml.Node, name string) int {
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == name {
			return i
		}
	}
	return -1
}

func (l *keyLayout) offset(line, column int) int {
	return source.Offsets(l.text)(source.Position{Line: line, Column: column})
}

func (l *keyLayout) start(n *yaml.Node) int { return l.offset(n.Line, n.Column) }

var (
	emptyList = regexp.MustCompile(`\A\[\s*\]`)
	// afterList matches the lines at the end of a list's text that belong to what follows it.
	afterList = regexp.MustCompile(`\n((#.*|\.\.\.|---|[ \t]*)(\n|\z))*\z`)
	scalar    = regexp.MustCompile(`\A("[^"]*"|'[^']*'|[\w:.+-]*)`)
)

// add returns the text with one more key.
func (l *keyLayout) add(members []member) (string, error) {
	var inJSON, inYAML []string
	for _, m := range members {
		inJSON, inYAML = append(inJSON, quote(m.name)+": "+m.value), append(inYAML, m.name+": "+m.value)
	}
	object := "{" + strings.Join(inJSON, ", ") + "}"
	block := func(indent int) string {
		margin := "\n" + strings.Repeat(" ", indent)
		return margin + "- " + strings.Join(inYAML, margin+"  ")
	}
	var key any
	if err := json.Unmarshal([]byte(object), &key); err != nil {
		return "", err
	}
	keys, _ := l.content["keys"].([]any)
	l.content["keys"] = append(slices.Clone(keys), key)

	switch {
	case l.list == nil:
		return l.checked(l.text + "\nkeys:" + block(2) + "\n")
	case l.list.Style&yaml.FlowStyle == 0:
		end := len(l.text)
		if l.next != nil {
			end = l.offset(l.next.Line, 1)
		}
		if found := afterList.FindStringIndex(l.text[:end]); found != nil {
			end = found[0]
		}
		return l.checked(l.text[:end] + block(l.list.Column-1) + l.text[end:])
	}
	start := l.start(l.list)
	before, list := l.text[:start], l.text[start:]
	if empty := emptyList.FindString(list); empty != "" && l.name.Column == 1 && source.IsYAML(l.path, l.text) {
		comment, rest, _ := strings.Cut(list[len(empty):], "\n")
		return l.checked(strings.TrimRight(before, " ") + comment + block(2) + "\n" + rest)
	}
	// In brackets the key goes first, since only the start of the list is known.
	if l.content["keys"] = slices.Insert(keys, 0, key); len(keys) > 0 {
		object += ", "
	}
	return l.checked(before + "[" + object + list[1:])
}

// set returns the text with one member of a key added or replaced.
func (l *keyLayout) set(index int, m member) (string, error) {
	var value any
	if err := json.Unmarshal([]byte(m.value), &value); err != nil {
		return "", err
	}
	if l.list == nil || index >= len(l.list.Content) { // the list is an alias
		return "", l.refusal()
	}
	l.content["keys"].([]any)[index].(map[string]any)[m.name] = value

	key := l.list.Content[index]
	switch present, id := indexOf(key, m.name), indexOf(key, "id"); {
	case present >= 0:
		start := l.start(key.Content[present+1])
		return l.checked(l.text[:start] + m.value + l.text[start+len(scalar.FindString(l.text[start:])):])
	case id < 0:
		return "", l.refusal()
	case key.Style&yaml.FlowStyle != 0:
		start := l.start(key.Content[id])
		return l.checked(l.text[:start] + quote(m.name) + ": " + m.value + ", " + l.text[start:])
	default:
		end := l.offset(key.Content[id+1].Line, len(l.text))
		return l.checked(l.text[:end] + "\n" + strings.Repeat(" ", key.Content[id].Column-1) + m.name + ": " + m.value + l.text[end:])
	}
}

func (l *keyLayout) checked(text string) (string, error) {
	if content, err := readContent(l.path, text); err != nil || !reflect.DeepEqual(content, l.content) {
		return "", l.refusal()
	}
	return text, nil
}

func (l *keyLayout) refusal() error {
	return fmt.Errorf("%s is written so that this change might alter something else, as through an alias: edit it by hand", l.path)
}

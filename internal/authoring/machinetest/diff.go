package machinetest

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/stepstead/stepstead/asl/value"
)

const (
	maxDifferences = 20
	maxShownBytes  = 200
)

// diff returns a line for each place where two JSON values differ. Root names the whole.
// With inPart, an object of got's may have members that want does not name.
func diff(root string, got, want any, inPart bool) []string {
	d := differ{inPart: inPart}
	d.compare(root, got, want)
	if d.count > maxDifferences {
		return append(d.lines, fmt.Sprintf("%s: and %d more differences", root, d.count-maxDifferences))
	}
	return d.lines
}

// distance counts the places where two JSON values differ.
func distance(a, b any) int {
	d := differ{count: maxDifferences} // from there on it only counts
	d.compare("", a, b)
	return d.count - maxDifferences
}

type differ struct {
	inPart bool
	lines  []string
	count  int
}

// absent stands for a member or an element that one side lacks.
type absent struct{}

func (d *differ) compare(path string, got, want any) {
	switch got := got.(type) {
	case *value.Object:
		if want, ok := want.(*value.Object); ok {
			d.compareObjects(path, got, want)
			return
		}
	case []any:
		if want, ok := want.([]any); ok {
			for i := range max(len(got), len(want)) {
				d.compare(fmt.Sprintf("%s[%d]", path, i), element(got, i), element(want, i))
			}
			return
		}
	}
	if value.Equal(got, want) {
		return
	}
	if d.count++; d.count <= maxDifferences {
		gotText, wantText := excerpts(show(got), show(want))
		d.lines = append(d.lines, fmt.Sprintf("%s: got %s, want %s", path, gotText, wantText))
	}
}

func (d *differ) compareObjects(path string, got, want *value.Object) {
	for key, wanted := range want.All() {
		member, ok := got.Get(key)
		if !ok {
			member = absent{}
		}
		d.compare(memberPath(path, key), member, wanted)
	}
	for key, member := range got.All() {
		if _, ok := want.Get(key); !ok && !d.inPart {
			d.compare(memberPath(path, key), member, absent{})
		}
	}
}

func element(array []any, i int) any {
	if i < len(array) {
		return array[i]
	}
	return absent{}
}

var plainKey = regexp.MustCompile(`^[\pL_][\pL\d_]*$`)

func memberPath(path, key string) string {
	if plainKey.MatchString(key) {
		return path + "." + key
	}
	return path + "[" + value.Format(key) + "]"
}

func show(v any) string {
	if v == (absent{}) {
		return "nothing"
	}
	return value.Format(v)
}

// excerpts shortens two texts around the first place where they differ.
func excerpts(a, b string) (string, string) {
	shared := 0
	for shared < min(len(a), len(b)) && a[shared] == b[shared] {
		shared++
	}
	cut := func(text string) string {
		if shared > maxShownBytes/2 {
			text = "…" + text[shared-maxShownBytes/4:]
		}
		if len(text) > maxShownBytes {
			text = text[:maxShownBytes] + "…"
		}
		return strings.ToValidUTF8(text, "")
	}
	return cut(a), cut(b)
}

package api

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/integration/awsclient/model"
)

const (
	// These bound the answer to a request that is wrong in very many ways, or at great length.
	maxViolations   = 100
	maxQuotedLength = 8192

	// payloadShape is the one shape whose length AWS counts in bytes and not in characters.
	payloadShape = "SensitiveData"
)

// enumOrders has the enums that AWS lists in another order than its model does.
var enumOrders = map[string][]string{
	"ExecutionStatus": {"SUCCEEDED", "TIMED_OUT", "PENDING_REDRIVE", "ABORTED", "FAILED", "RUNNING"},
}

// validate checks a request against the constraints of its shape, and reports
// them all at once in AWS's words. Decoding has checked the types.
func validate(shape *model.Shape, request any, limits interp.Limits) error {
	v := violations{payloadBytes: limits.Payload()}
	v.check(shape, request, "")
	switch found := v.messages; len(found) {
	case 0:
		return nil
	case 1:
		return invalid("1 validation error detected: %s", found[0])
	default:
		return invalid("%d validation errors detected: %s", len(found), strings.Join(found, "; "))
	}
}

type violations struct {
	messages     []string
	payloadBytes int
}

func (found *violations) check(shape *model.Shape, v any, path string) {
	for _, constraint := range found.brokenConstraints(shape, v) {
		found.add(quote(shape, v), path, constraint)
	}
	switch v := v.(type) {
	case *value.Object:
		if path != "" {
			path += "."
		}
		for _, member := range shape.Members {
			memberValue, _ := v.Get(member.Name)
			found.checkPart(member.Shape, memberValue, path+strings.ToLower(member.Name[:1])+member.Name[1:], member.Required)
		}
		for key, entry := range v.All() {
			if shape.Kind == model.Map && len(found.messages) < maxViolations {
				found.check(shape.Key.Shape, key, path+"key")
				found.checkPart(shape.Value.Shape, entry, path+"value", true)
			}
		}
	case []any:
		for i := 0; shape.Kind == model.List && i < len(v) && len(found.messages) < maxViolations; i++ {
			found.checkPart(shape.Element.Shape, v[i], path+"."+strconv.Itoa(i+1)+".member", true)
		}
	}
}

func (found *violations) checkPart(shape *model.Shape, v any, path string, required bool) {
	if v != nil {
		found.check(shape, v, path)
	} else if required {
		found.add("null ", path, "not be null")
	}
}

func (found *violations) add(quoted, path, constraint string) {
	found.messages = append(found.messages, "Value "+quoted+"at '"+path+"' failed to satisfy constraint: Member must "+constraint)
}

func (found *violations) brokenConstraints(shape *model.Shape, v any) []string {
	switch v := v.(type) {
	case value.Number:
		return brokenBounds(shape, "value", v.Float())
	case string:
		if shape.Name != payloadShape {
			return brokenByString(shape, v)
		}
		if len(v) > found.payloadBytes {
			return []string{fmt.Sprintf("have size less than or equal to %d bytes in UTF-8 encoding", found.payloadBytes)}
		}
	case []any:
		if shape.Kind == model.List {
			return brokenBounds(shape, "length", float64(len(v)))
		}
	case *value.Object:
		return brokenBounds(shape, "length", float64(v.Len()))
	}
	return nil
}

func brokenBounds(shape *model.Shape, measure string, n float64) []string {
	switch {
	case shape.Min != nil && n < *shape.Min:
		return []string{fmt.Sprintf("have %s greater than or equal to %.0f", measure, *shape.Min)}
	case shape.Max != nil && n > *shape.Max:
		return []string{fmt.Sprintf("have %s less than or equal to %.0f", measure, *shape.Max)}
	default:
		return nil
	}
}

func brokenByString(shape *model.Shape, text string) []string {
	broken := brokenBounds(shape, "length", float64(utf8.RuneCountInString(text)))
	if shape.Pattern != "" && !javaPatternOf(shape.Pattern).MatchString(text) {
		broken = append(broken, "satisfy regular expression pattern: "+shape.Pattern)
	}
	if len(shape.Enum) > 0 && !slices.Contains(shape.Enum, text) {
		listed, ok := enumOrders[shape.Name]
		if !ok {
			listed = shape.Enum
		}
		broken = append(broken, "satisfy enum value set: ["+strings.Join(listed, ", ")+"]")
	}
	return broken
}

// quote returns a value as a violation shows it, which for a sensitive one is not at all.
func quote(shape *model.Shape, v any) string {
	if shape.Sensitive {
		return ""
	}
	return fmt.Sprintf("'%.*s' ", maxQuotedLength, javaString(shape, v))
}

// javaString writes a value as the toString methods of AWS's classes do.
func javaString(shape *model.Shape, v any) string {
	var parts []string
	switch v := v.(type) {
	case string:
		return v
	case []any:
		for _, element := range v {
			parts = append(parts, javaString(shape.Element.Shape, element))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case *value.Object:
		for _, member := range shape.Members {
			memberValue, _ := v.Get(member.Name)
			parts = append(parts, member.Name+"="+javaString(member.Shape, memberValue))
		}
		return shape.Name + "(" + strings.Join(parts, ", ") + ")"
	default:
		return value.Format(v)
	}
}

// patterns has the models' patterns that have been compiled.
var patterns sync.Map

func javaPatternOf(pattern string) javaPattern {
	compiled, ok := patterns.Load(pattern)
	if !ok {
		compiled, _ = patterns.LoadOrStore(pattern, compileJavaPattern(pattern))
	}
	p, _ := compiled.(javaPattern)
	return p
}

// A javaPattern matches a whole string. Go has no lookahead, so one that begins
// the pattern becomes a second expression. A pattern with any other is not checked.
type javaPattern struct{ lookahead, whole *regexp.Regexp }

func compileJavaPattern(pattern string) javaPattern {
	var lookahead string
	if rest, ok := strings.CutPrefix(pattern, "^(?="); ok {
		lookahead, pattern, _ = strings.Cut(rest, ")")
	}
	whole, _ := regexp.Compile(`^(?:` + pattern + `)$`)
	return javaPattern{regexp.MustCompile(`^(?:` + lookahead + `)`), whole}
}

func (p javaPattern) MatchString(text string) bool {
	return p.whole == nil || p.lookahead.MatchString(text) && p.whole.MatchString(text)
}

package graph

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/value"
)

func caption(s *State) string {
	switch {
	case s.Type == asl.TaskState:
		return taskCaption(s.Resource)
	case len(s.Blocks) == 1 && s.Blocks[0].distributed():
		return "Distributed Map"
	}
	if seconds, ok := value.Member[value.Number](s.Source, "Seconds"); ok {
		return fmt.Sprintf("Wait · %s s", seconds)
	}
	return string(s.Type)
}

func taskCaption(r asl.Resource) string {
	switch {
	case r.Kind == asl.LambdaFunction:
		return "lambda"
	case r.Kind == asl.Activity:
		return "activity"
	case r.Service == "":
		return string(asl.TaskState)
	}
	text := strings.TrimPrefix(r.Service, "aws-sdk:") + " · " + r.Action
	switch {
	case r.Pattern == asl.WaitForToken:
		return text + " · callback"
	case r.Pattern.RunsJob():
		return text + " · sync"
	default:
		return text
	}
}

// ruleLabel prefers a Choice rule's comment to its condition.
func ruleLabel(rule any) string { return cmp.Or(member[string](rule, "Comment"), condition(rule)) }

func condition(rule any) string {
	fields, _ := rule.(*value.Object)
	for name, operand := range fields.All() {
		switch name {
		case "Condition":
			return strings.TrimSpace(strings.TrimSuffix(strings.TrimPrefix(value.AsText(operand), "{%"), "%}"))
		case "Not":
			return "not (" + condition(operand) + ")"
		case "And", "Or":
			var parts []string
			for _, part := range member[[]any](rule, name) {
				text := condition(part)
				if member[any](part, "And") != nil || member[any](part, "Or") != nil {
					text = "(" + text + ")"
				}
				parts = append(parts, text)
			}
			return strings.Join(parts, " "+strings.ToLower(name)+" ")
		}
		if test := comparison(name, operand); test != "" {
			return member[string](rule, "Variable") + " " + test
		}
	}
	return ""
}

// operators has the suffixes of the comparisons' names. A longer suffix comes before any that it ends with.
var operators = []struct{ suffix, symbol string }{
	{"LessThanEquals", "<="}, {"GreaterThanEquals", ">="}, {"LessThan", "<"}, {"GreaterThan", ">"}, {"Equals", "=="}, {"Matches", "matches"},
}

// comparison returns a label for a field of a Choice rule, or "" if the field is not a comparison.
func comparison(field string, operand any) string {
	if kind, ok := strings.CutPrefix(field, "Is"); ok {
		if operand == false {
			return "is not " + strings.ToLower(kind)
		}
		return "is " + strings.ToLower(kind)
	}
	text := value.Format(operand)
	if name, ok := strings.CutSuffix(field, "Path"); ok {
		field, text = name, value.AsText(operand)
	}
	for _, operator := range operators {
		if strings.HasSuffix(field, operator.suffix) {
			return operator.symbol + " " + text
		}
	}
	return ""
}

func catcherLabel(catcher any) string {
	var names []string
	for _, name := range member[[]any](catcher, "ErrorEquals") {
		names = append(names, value.AsText(name))
	}
	return strings.Join(names, ", ")
}

// longestLabel is how many characters fit on a line. The whole text is in a tooltip.
const longestLabel = 38

// shortCaption drops the service of a long action.
func (s *State) shortCaption() string {
	text := s.Caption
	if _, action, ok := strings.Cut(text, " · "); ok && len([]rune(text)) > longestLabel {
		text = action
	}
	return shorten(printable(text), longestLabel)
}

// A longer label than wholeLabel is cut, to its beginning and the places where it parts from its rivals.
const wholeLabel, beforeDifference, afterDifference = 3 * longestLabel, 14, 20

// label is the text on an edge of a block. A Catch of all errors has none.
func (e *Edge) label(b *Block) string {
	if len(e.Labels) == 0 || (e.Catch && len(e.Labels) == 1 && e.Labels[0] == asl.ErrorAll) {
		return ""
	}
	text := e.Labels[0]
	if utf8.RuneCountInString(text) > wholeLabel {
		var rivals []string
		for _, other := range b.Edges {
			if other != e && other.From == e.From && len(other.Labels) > 0 {
				rivals = append(rivals, other.Labels[0])
			}
		}
		text = abridge(text, rivals)
	}
	if more := len(e.Labels) - 1; more > 0 {
		text += fmt.Sprintf(" +%d", more)
	}
	return strings.Join(strings.Fields(printable(text)), " ")
}

// abridge keeps of a text its beginning, and what is around its first difference from each rival.
func abridge(text string, rivals []string) string {
	keep := make([]bool, len(text)) // by byte
	mark := func(from, to int) {
		for i := max(from, 0); i < min(to, len(text)); i++ {
			keep[i] = true
		}
	}
	mark(0, 2*longestLabel)
	for _, rival := range rivals {
		shared := 0
		for shared < min(len(text), len(rival)) && text[shared] == rival[shared] {
			shared++
		}
		mark(shared-beforeDifference, shared+afterDifference)
	}
	var kept strings.Builder
	for i, r := range text {
		if keep[i] {
			kept.WriteRune(r)
		} else if !strings.HasSuffix(kept.String(), "…") {
			kept.WriteRune('…')
		}
	}
	return kept.String()
}

// title names a block, above its first state.
func (b *Block) title() string {
	switch {
	case b.Owner == nil:
		return "Start"
	case b.distributed():
		return "Each child execution"
	case b.Owner.Type == asl.MapState:
		return "Each item"
	default:
		return fmt.Sprintf("Branch %d", b.Index)
	}
}

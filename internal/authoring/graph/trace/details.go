package trace

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/api/wire"
)

// Details has the data of some events, by id.
type Details map[int64]Detail

// A Detail is an event's details as GetExecutionHistory gives them, and the task tokens in those.
type Detail struct {
	Members *value.Object
	Tokens  []string
}

// ReadDetails returns the data of some events. It skips the ids that are zero.
func ReadDetails(ctx context.Context, client wire.Client, executionARN string, ids ...int64) (Details, error) {
	all := Details{}
	for batch, err := range DetailBatches(ctx, client, executionARN, ids) {
		if err != nil {
			return nil, err
		}
		maps.Copy(all, batch)
	}
	return all, nil
}

// DetailBatches is [ReadDetails] for as many events at a time as fit in one response.
func DetailBatches(ctx context.Context, client wire.Client, executionARN string, ids []int64) iter.Seq2[Details, error] {
	return func(yield func(Details, error) bool) {
		rest := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(ids))), func(id int64) bool { return id == 0 })
		for len(rest) > 0 {
			out, err := wire.TraceExecution.Call(ctx, client,
				wire.TraceExecutionInput{ExecutionARN: executionARN, EventIDs: rest[:min(len(rest), wire.MaxDetailedEvents)]})
			batch := Details{}
			for _, event := range out.Events {
				parsed, _ := value.Parse(string(event.Details)) // some types of event have none
				members, _ := parsed.(*value.Object)
				batch[event.ID] = Detail{members, event.Tokens}
				rest = rest[slices.Index(rest, event.ID)+1:]
			}
			if !yield(batch, err) || len(batch) == 0 {
				return
			}
		}
	}
}

// Text returns a member of an event's details, or "".
func (d Details) Text(eventID int64, member string) string {
	text, _ := value.Member[string](d[eventID].Members, member)
	return text
}

// Variable returns the JSON that an event gave a variable, or "".
func (d Details) Variable(eventID int64, name string) string {
	assigned, _ := value.Member[*value.Object](d[eventID].Members, "assignedVariables")
	text, _ := value.Member[string](assigned, name)
	return text
}

// EntryEvents returns the ids of the events that have the visit's input, and the variables that it could read.
func (v *Visit) EntryEvents() []int64 {
	return append(slices.Collect(maps.Values(v.Variables())), v.Entered)
}

// Describe returns lines of text for a visit: its state and outcome, its input, and each variable
// that it could read. It needs the [Visit.EntryEvents].
func (d Details) Describe(v *Visit) []string {
	place := []string{v.State}
	for _, w := range v.Strand.Path() {
		place = append(place, strings.ToLower(w.Title())+" of "+w.Owner.State)
	}
	lines := []string{strings.TrimSuffix(fmt.Sprintf("%s: %s %s", strings.Join(place, ", "), v.Outcome, v.Failure.Error), " ")}
	add := func(name, text string) {
		if parsed, err := value.Parse(text); err == nil {
			text = value.Format(parsed) // on one line
		}
		lines = append(lines, "  "+name+" = "+text)
	}
	add("input", d.Text(v.Entered, "input"))
	scope := v.Variables()
	for _, name := range slices.Sorted(maps.Keys(scope)) {
		add("$"+name, d.Variable(scope[name], name))
	}
	return lines
}

// Shorten cuts each of [Details.Describe]'s lines to what suits the report of a failure.
func Shorten(lines []string) []string {
	const longest = 1000
	for i, line := range lines {
		if len(line) > longest {
			lines[i] = fmt.Sprintf("%s… (%d more bytes)", strings.ToValidUTF8(line[:longest], ""), len(line)-longest)
		}
	}
	return lines
}

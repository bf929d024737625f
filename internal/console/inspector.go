package console

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/authoring/graph"
	"github.com/stepstead/stepstead/internal/authoring/graph/trace"
)

const (
	// maxListed bounds each of the inspector's lists. The timeline has everything.
	maxListed = 60
	// maxVariableBytes is the size of a value that is shown among others, and not just linked to.
	maxVariableBytes = 4 << 10
)

// An inspector is what is shown of a selection. Any part may be empty.
type inspector struct {
	// State is as the revision that it ran on has it.
	State      *graph.State
	Definition string
	Event      wire.Event
	Facts      []section

	Error, Cause string
	Sections     []section
	// Assigned has the variables that a state set, and InScope those that it could read.
	Assigned, InScope []variable

	ChildARN string
	MapRun   *wire.MapRun

	Attempts excerpt[attempt]
	Strands  excerpt[*trace.Strand]
	Visits   excerpt[*trace.Visit]
}

type section struct {
	Title, Text string
	Folded      bool
}

// A variable has no Text if it is too large to show.
type variable struct {
	Name, Text string
	Event      int64
}

type attempt struct {
	*trace.Attempt
	Number     int
	AnsweredBy string
}

// An excerpt is the start of a list.
type excerpt[T any] struct {
	Items []T
	Total int
}

func excerptOf[T any](items []T) excerpt[T] {
	return excerpt[T]{items[:min(len(items), maxListed)], len(items)}
}

func (e excerpt[T]) Omitted() int { return e.Total - len(e.Items) }

// LastStrand is the index of the last branch or item that has begun.
func (in inspector) LastStrand() int { return in.Strands.Total - 1 }

func (in *inspector) add(title, text string, folded bool) {
	if text != "" {
		in.Sections = append(in.Sections, section{title, text, folded})
	}
}

// hide replaces a text in each section.
func (in *inspector) hide(text, replacement string) {
	for i := range in.Sections {
		in.Sections[i].Text = strings.ReplaceAll(in.Sections[i].Text, text, replacement)
	}
}

func (r *request) inspect(c *tracedHistory, s selection) (in inspector, err error) {
	if in.State = c.drawing.State(s.State); s.Visit != nil {
		in.State = c.stateOf(s.Visit)
	}
	if in.State != nil {
		in.Definition = value.Format(in.State.Source)
	}
	switch {
	case s.Event != 0:
		err = r.inspectEvent(&in, c, s.Event)
	case s.Visit != nil:
		err = r.inspectVisit(&in, c, s.Visit)
	case s.Strand != nil:
		err = r.inspectStrand(&in, c, s.Strand)
	}
	return in, err
}

func (r *request) inspectEvent(in *inspector, c *tracedHistory, id int64) error {
	d, err := r.detailsOf(c, id)
	if in.Event = c.Events[id-1]; in.Event.AnsweredBy != "" {
		in.Facts = []section{{Title: "answeredBy", Text: in.Event.AnsweredBy}}
	}
	for name, member := range d[id].Members.All() {
		switch {
		case strings.HasSuffix(name, "Details"): // each says only that nothing was cut off
		case name == "assignedVariables":
			for _, name := range in.Event.Assigned {
				in.add("$"+name, d.Variable(id, name), false)
			}
		case slices.Contains([]string{"input", "parameters", "output", "cause"}, name):
			in.add(sentence(name), value.AsText(member), false)
		default:
			in.Facts = append(in.Facts, section{Title: name, Text: value.AsText(member)})
		}
	}
	return err
}

func (r *request) inspectStrand(in *inspector, c *tracedHistory, w *trace.Strand) error {
	if in.Visits = excerptOf(w.Visits); len(w.Visits) == 0 {
		return nil
	}
	first, last := w.Visits[0], w.Last()
	d, err := r.detailsOf(c, first.Entered, last.Exited, last.Failure.Event)
	in.add("Input", d.Text(first.Entered, "input"), false)
	switch w.Outcome {
	case graph.Succeeded:
		in.add("Output", d.Text(last.Exited, "output"), false)
	case graph.Failed:
		in.Error, in.Cause = last.Failure.Error, d.Text(last.Failure.Event, "cause")
	default:
	}
	return err
}

func (r *request) inspectVisit(in *inspector, c *tracedHistory, v *trace.Visit) error {
	a, scope := cmp.Or(v.Last(), new(trace.Attempt)), v.Variables()
	names := slices.Sorted(maps.Keys(scope))
	d, err := r.detailsOf(c, v.Entered, v.Exited, v.Failure.Event, a.Opened, a.Submitted, a.Closed, a.MapRun)
	if err != nil {
		return err
	}
	var setters []int64
	for _, name := range excerptOf(names).Items {
		setters = append(setters, scope[name])
	}
	// A variable that does not fit in the first response is only linked to.
	for first, err := range trace.DetailBatches(r.http.Context(), r, c.arn, setters) {
		if err != nil {
			return err
		}
		maps.Copy(d, first)
		break
	}

	in.Error, in.Cause = v.Failure.Error, d.Text(v.Failure.Event, "cause")
	in.add("Input", d.Text(v.Entered, "input"), false)
	in.add("Sent to the task", cmp.Or(d.Text(a.Opened, "parameters"), d.Text(a.Opened, "input")), true)
	in.add("Result of the task", d.Text(a.Closed, "output"), true)
	in.add("Output", d.Text(v.Exited, "output"), false)
	for _, name := range v.Assigned {
		in.Assigned = append(in.Assigned, newVariable(d, v.Exited, name))
	}
	for _, name := range names {
		in.InScope = append(in.InScope, newVariable(d, scope[name], name))
	}

	if in.State != nil && slices.Contains([]string{"states", "aws-sdk:sfn"}, in.State.Resource.Service) {
		if child := stringIn(d.Text(cmp.Or(a.Submitted, a.Closed), "output"), "ExecutionArn"); arn.Of(child).Kind() == arn.Execution {
			in.ChildARN = child
		}
	}
	if mapRunARN := d.Text(a.MapRun, "mapRunArn"); mapRunARN != "" {
		in.MapRun = new(r.visibleMapRun(mapRunARN))
	}
	in.list(c, v)
	return nil
}

func newVariable(d trace.Details, eventID int64, name string) variable {
	text := d.Variable(eventID, name)
	if len(text) > maxVariableBytes {
		text = ""
	}
	return variable{name, text, eventID}
}

// list fills in a visit's attempts, its strands and its state's other visits, each with the most urgent first.
func (in *inspector) list(c *tracedHistory, v *trace.Visit) {
	var attempts []attempt
	for i, a := range slices.Backward(v.Attempts) {
		listed := attempt{Attempt: a, Number: i + 1}
		if id := cmp.Or(a.Closed, a.Failure.Event); id != 0 {
			listed.AnsweredBy = c.Events[id-1].AnsweredBy
		}
		attempts = append(attempts, listed)
	}
	strands := slices.Clone(v.Strands())
	if len(strands) > maxListed {
		slices.SortStableFunc(strands, func(a, b *trace.Strand) int { return trace.Urgency(b.Shown()) - trace.Urgency(a.Shown()) })
	}
	var visits []*trace.Visit
	for _, other := range slices.Backward(c.Visits) {
		if other.State == v.State {
			visits = append(visits, other)
		}
	}
	slices.SortStableFunc(visits, func(a, b *trace.Visit) int { return trace.Urgency(b.Outcome) - trace.Urgency(a.Outcome) })
	in.Attempts, in.Strands, in.Visits = excerptOf(attempts), excerptOf(strands), excerptOf(visits)
}

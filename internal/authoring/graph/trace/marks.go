package trace

import (
	"fmt"
	"slices"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/internal/authoring/graph"
)

// urgency orders outcomes, so that the graph shows the most urgent of a Map's items.
var urgency = []graph.Outcome{graph.Succeeded, graph.Caught, graph.Aborted, graph.Running, graph.Failed}

// Urgency is highest for a failure and lowest for a success.
func Urgency(o graph.Outcome) int { return slices.Index(urgency, o) }

// A View is what the graph shows of a trace.
type View struct {
	graph.Marks
	// Visits and Strands have the one that is shown for each state and block.
	Visits  map[string]*Visit
	Strands map[*graph.Block]*Strand

	trace *Trace
	focus []*Strand
	// counts has the visits of each state, and tallies the strands of each block.
	counts  map[string]int
	tallies map[*graph.Block]*tally
}

type tally struct {
	length   int
	outcomes map[graph.Outcome]int
}

// View shows the latest visit of each state, over all the items of each Map. The
// focus, which may be nil, narrows that to one branch or item and those around it.
func (t *Trace) View(focus *Strand) *View {
	v := &View{
		Marks:  graph.Marks{OfExecution: true, States: map[string]graph.Mark{}, Blocks: map[*graph.Block]graph.Mark{}, Taken: map[graph.Link]bool{}},
		Visits: map[string]*Visit{}, Strands: map[*graph.Block]*Strand{},
		trace: t, counts: map[string]int{}, tallies: map[*graph.Block]*tally{},
	}
	if focus != nil {
		v.focus = focus.Path()
	}
	v.follow(t.Top)
	for name, visit := range v.Visits {
		v.States[name] = graph.Mark{Outcome: visit.Outcome, Note: v.stateNote(visit)}
	}
	for block, w := range v.Strands {
		v.Blocks[block] = graph.Mark{Outcome: w.Shown(), Note: v.blockNote(block, w)}
	}
	v.Blocks[t.graph.Top] = graph.Mark{Outcome: graph.Succeeded}
	return v
}

func (v *View) follow(w *Strand) {
	shown := map[string]*Visit{}
	var from graph.Link
	for _, visit := range w.Visits {
		from.To = visit.State
		v.Taken[from] = true
		from = graph.Link{From: visit.State, Catch: visit.Outcome == graph.Caught}
		v.counts[visit.State]++
		if v.focusIn(shown[visit.State]) == nil {
			shown[visit.State] = visit
		}
	}
	if w.Owner == nil && w.Outcome == graph.Succeeded {
		v.Taken[from] = true
	}
	for _, visit := range w.Visits {
		if shown[visit.State] == visit {
			v.show(visit)
		}
	}
}

// focusIn returns the branch or item of a visit that is in focus, or nil.
func (v *View) focusIn(visit *Visit) *Strand {
	for _, w := range v.focus {
		if w.Owner == visit {
			return w
		}
	}
	return nil
}

func (v *View) show(visit *Visit) {
	if other := v.Visits[visit.State]; other == nil || Urgency(visit.Outcome) > Urgency(other.Outcome) {
		v.Visits[visit.State] = visit
	}
	strands := visit.Strands()
	if focus := v.focusIn(visit); focus != nil && visit.Type == asl.MapState {
		strands = []*Strand{focus}
	} else if focus != nil {
		strands = focus.Attempt.Strands
	}
	for i, w := range strands {
		v.follow(w)
		block := v.trace.blockOf(w)
		if other := v.Strands[block]; other == nil {
			v.Strands[block], v.tallies[block] = w, &tally{outcomes: map[graph.Outcome]int{}}
		} else if Urgency(w.Shown()) > Urgency(other.Shown()) {
			v.Strands[block] = w
		}
		t := v.tallies[block]
		if i == 0 {
			t.length += w.Attempt.Length
		}
		t.outcomes[w.Shown()]++
	}
}

func (v *View) stateNote(visit *Visit) string {
	switch count := v.counts[visit.State]; {
	case count > 1:
		return fmt.Sprintf("×%d", count)
	case len(visit.Attempts) > 1:
		return fmt.Sprintf("%d tries", len(visit.Attempts))
	default:
		return ""
	}
}

func (v *View) blockNote(block *graph.Block, w *Strand) string {
	switch t := v.tallies[block]; {
	case w.Owner.Type != asl.MapState:
		return ""
	case slices.Contains(v.focus, w):
		return w.Title() + " only"
	case t.outcomes[graph.Failed] > 0:
		return fmt.Sprintf("%d of %d failed", t.outcomes[graph.Failed], t.length)
	case t.outcomes[graph.Caught] > 0 && t.outcomes[graph.Running] == 0:
		return fmt.Sprintf("%d of %d caught", t.outcomes[graph.Caught], t.length)
	default:
		return fmt.Sprintf("%d of %d done", t.outcomes[graph.Succeeded]+t.outcomes[graph.Caught], t.length)
	}
}

// blockOf returns the block that a strand goes through, or nil if the graph no longer has it.
func (t *Trace) blockOf(w *Strand) *graph.Block {
	if w.Owner == nil {
		return t.graph.Top
	}
	index := w.Index
	if w.Owner.Type == asl.MapState {
		index = 0
	}
	if s := t.graph.State(w.Owner.State); s != nil && index < len(s.Blocks) {
		return s.Blocks[index]
	}
	return nil
}

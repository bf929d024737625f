package trace_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/authoring/graph"
	"github.com/stepstead/stepstead/internal/authoring/graph/trace"
	"github.com/stepstead/stepstead/internal/testenv/interptest"
)

// A run is a real execution on a virtual clock.
type run struct {
	t         *testing.T
	x         *interp.Execution
	clock     *interptest.Clock
	graph     *graph.Graph
	events    []wire.Event
	revisions []trace.Revision
}

func (r *run) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *run) load(definition string) *asl.Machine {
	r.t.Helper()
	definition = strings.ReplaceAll(definition, "FN:", interptest.FunctionARN)
	machine, err := asl.Load(definition)
	r.check(err)
	r.graph, err = graph.Parse(definition)
	r.check(err)
	return machine
}

func start(t *testing.T, definition, input string) *run {
	t.Helper()
	r := &run{t: t, clock: interptest.NewClock()}
	world := interp.World{Now: r.clock.Now, Rand: rand.New(rand.NewPCG(1, 1)), NewToken: func() string { return "token" }, History: true}
	r.x = interp.Start(r.load(definition), interp.Info{Input: value.TrustedDoc(input), StartedAt: r.clock.Now()}, world)
	return r
}

func (r *run) step(do func(*interp.Execution)) {
	do(r.x)
	changes, err := r.x.Flush()
	r.check(err)
	for _, event := range changes.Events {
		r.events = append(r.events, wire.Outline(event))
	}
}

func (r *run) finish() *run {
	interptest.Simulate(r.step, r.clock)
	return r
}

func (r *run) redrive(correction *interp.Correction) *run {
	r.step(func(x *interp.Execution) {
		_, err := x.Redrive(correction)
		r.check(err)
	})
	return r
}

func (r *run) fold() *trace.Trace { return trace.Fold(r.graph, r.events, r.revisions...) }

// outline writes a strand as State=outcome/error(its attempts), with the strands of each in brackets.
func outline(w *trace.Strand) string {
	var words []string
	for _, v := range w.Visits {
		word := strings.TrimSuffix(fmt.Sprintf("%s=%s/%s", v.State, v.Outcome, v.Failure.Error), "/")
		for _, a := range v.Attempts {
			parts := []string{string(a.Outcome)}
			for _, inner := range a.Strands {
				parts = append(parts, fmt.Sprintf("%d[%s]", inner.Index, outline(inner)))
			}
			word = fmt.Sprintf("%s(%s)", word, strings.Join(parts, " "))
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func (r *run) want(want string) {
	r.t.Helper()
	if got := outline(r.fold().Top); got != strings.Join(strings.Fields(want), " ") {
		r.t.Errorf("got  %s\nwant %s", got, want)
	}
}

func scenarios(t *testing.T) []interptest.Scenario {
	t.Helper()
	all, err := interptest.Scenarios()
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func TestOutcomes(t *testing.T) {
	all := scenarios(t)
	for name, want := range map[string]string{
		"evaluation_error_is_caught": `First=succeeded Call=caught/States.QueryEvaluationError Caught=succeeded`,
		"map_failure":                `Each=failed/Boom(failed 0[Call=succeeded(succeeded)] 1[Call=failed/Boom(failed)])`,
		"map_selector_fails":         `Each=failed/States.QueryEvaluationError(failed 0[Call=succeeded(succeeded)])`,
		"parallel_retry":             `Both=failed/Boom(failed 0[Call=failed/Boom(failed)])(failed 0[Call=failed/Boom(failed)])`,
		"parallel_abort": `All=caught(failed 0[Soon=succeeded Give=failed] 1[Long=aborted] 2[Each=aborted(aborted 0[Longer=aborted])])
			Caught=succeeded`,
		"nested": `Each=succeeded(succeeded 0[Both=succeeded(succeeded 0[Call=succeeded(succeeded)])]
			1[Both=succeeded(succeeded 0[Call=succeeded(succeeded)])])`,
	} {
		t.Run(name, func(t *testing.T) {
			s := all[slices.IndexFunc(all, func(s interptest.Scenario) bool { return s.Name == name })]
			start(t, s.Definition, s.Input).finish().want(want)
		})
	}
}

// Each of its items fails in one branch, while the other waits.
const stuck = `{"StartAt":"Each","States":{"Each":{"Type":"Map","End":true,"ItemProcessor":{"StartAt":"Both","States":{
	"Both":{"Type":"Parallel","End":true,"Branches":[
		{"StartAt":"Nap","States":{"Nap":{"Type":"Wait","Seconds":5,"End":true}}},
		{"StartAt":"Call","States":{"Call":{"Type":"Task","Resource":"FN:fail","End":true}}}]}}}}}}`

func TestARedriveGoesOnInTheSameVisits(t *testing.T) {
	r := start(t, stuck, `[{"error":"A"},{"error":"B"}]`).finish()
	r.want(`Each=failed/A(failed 0[Both=failed/A(failed 0[Nap=aborted] 1[Call=failed/A(failed)])]
		1[Both=aborted(aborted 0[Nap=aborted] 1[Call=aborted(aborted)])])`)

	// The second item gets ahead of the first.
	r.redrive(nil).step(func(x *interp.Execution) {
		for _, effect := range slices.Backward(slices.Collect(x.Effects())) {
			x.Advance(effect.Strand)
		}
	})
	r.finish().want(`Each=failed/A(failed 0[Both=failed/A(failed 0[Nap=aborted] 1[Call=failed/A(failed)(failed)])]
		1[Both=aborted(aborted 0[Nap=aborted] 1[Call=aborted(aborted)(aborted)])])`)

	r.redrive(&interp.Correction{Machine: r.load(strings.Replace(stuck, "FN:fail", "FN:echo", 1))}).finish()
	r.want(`Each=succeeded(succeeded 0[Both=succeeded(succeeded 0[Nap=succeeded] 1[Call=succeeded(failed)(failed)(succeeded)])]
		1[Both=succeeded(succeeded 0[Nap=succeeded] 1[Call=succeeded(aborted)(aborted)(succeeded)])])`)
}

func TestEachEventIsReadWithItsOwnRevision(t *testing.T) {
	const definition = `{"StartAt":"Both","States":{"Both":{"Type":"Parallel","End":true,"Branches":[
		{"StartAt":"Fine","States":{"Fine":{"Type":"Pass","End":true}}},
		{"StartAt":"Call","States":{"Call":{"Type":"Task","Resource":"FN:fail","End":true}}}]}}}`
	r := start(t, definition, `{"error":"Boom"}`).finish()
	first := r.graph
	longer := r.load(strings.Replace(definition, `"Pass","End":true}`, `"Pass","Next":"More"},"More":{"Type":"Succeed"}`, 1))
	r.revisions = []trace.Revision{{FirstEvent: 1, Graph: first}, {FirstEvent: int64(len(r.events)) + 1, Graph: r.graph}}
	tr := r.redrive(&interp.Correction{Machine: longer}).finish().fold()
	fine, call := tr.Top.Last().Strands()[0], tr.Top.Last().Strands()[1]
	if fine.Outcome != graph.Succeeded || call.Outcome != graph.Failed {
		t.Errorf("the branches are %s and %s", fine.Outcome, call.Outcome)
	}
	if tr.RevisionOf(fine.Last()).Graph != first || tr.RevisionOf(call.Last()).Graph != r.graph {
		t.Error("a visit has the wrong revision")
	}
}

func TestTheCulpritIsFoundAtTheGreatestDepth(t *testing.T) {
	definition := `{"StartAt":"Deep","States":{"Deep":{"Type":"Fail","Error":"Boom"}}}`
	for depth := range asl.MaxNesting {
		definition = fmt.Sprintf(`{"StartAt":"P%d","States":{"P%[1]d":{"Type":"Parallel","End":true,"Branches":[%s]}}}`, depth, definition)
	}
	if v := start(t, definition, "{}").finish().fold().Top.FailedVisit(); v.State != "Deep" || v.Failure.Error != "Boom" {
		t.Errorf("the culprit is %s, with %+v", v.State, v.Failure)
	}
}

func TestAViewShowsTheWorstItemUnlessOneIsInFocus(t *testing.T) {
	r := start(t, `{"StartAt":"Each","States":{"Each":{"Type":"Map","MaxConcurrency":1,"End":true,"ItemProcessor":{"StartAt":"Call","States":{
		"Call":{"Type":"Task","Resource":"FN:fail","Next":"Done"},"Done":{"Type":"Succeed"}}}}}}`, `[{},{"error":"Boom"},{}]`).finish()
	tr, block := r.fold(), r.graph.State("Each").Blocks[0]
	items := tr.Top.Last().Strands()
	for focus, want := range map[*trace.Strand][]graph.Mark{
		nil:      {{Outcome: graph.Failed, Note: "1 of 3 failed"}, {Outcome: graph.Failed, Note: "×2"}, {Outcome: graph.Succeeded}},
		items[0]: {{Outcome: graph.Succeeded, Note: "Item 0 only"}, {Outcome: graph.Succeeded}, {Outcome: graph.Succeeded}},
		items[1]: {{Outcome: graph.Failed, Note: "Item 1 only"}, {Outcome: graph.Failed}, {}},
	} {
		view := tr.View(focus)
		if diff := cmp.Diff(want, []graph.Mark{view.Blocks[block], view.States["Call"], view.States["Done"]}); diff != "" {
			t.Error(diff)
		}
		if taken := view.Taken[graph.Link{From: "Call", To: "Done"}]; taken != (focus != items[1]) || view.Taken[graph.Link{From: "Each"}] {
			t.Errorf("took %v", view.Taken)
		}
	}
}

func TestAVisitSeesTheVariablesOfItsOwnScopes(t *testing.T) {
	tr := start(t, `{"StartAt":"A","States":{"A":{"Type":"Pass","Assign":{"outer":1},"Next":"Both"},
		"Both":{"Type":"Parallel","Next":"D","Branches":[
			{"StartAt":"B","States":{"B":{"Type":"Pass","Assign":{"inner":1},"Next":"C"},"C":{"Type":"Succeed"}}},
			{"StartAt":"E","States":{"E":{"Type":"Succeed"}}}]},
		"D":{"Type":"Pass","Assign":{"late":1},"End":true}}}`, `{}`).finish().fold()
	got := map[string]string{}
	for _, v := range tr.Visits {
		got[v.State] = strings.Join(slices.Sorted(maps.Keys(v.Variables())), " ")
	}
	if diff := cmp.Diff(map[string]string{"A": "", "Both": "outer", "B": "outer", "C": "inner outer", "E": "outer", "D": "outer"}, got); diff != "" {
		t.Error(diff)
	}
}

// agree compares the fold with the interpreter's own account of where the execution is.
func (r *run) agree() {
	r.t.Helper()
	tr := r.fold()
	running := map[string]int{}
	for _, v := range tr.Visits {
		if v.Outcome == graph.Running {
			running[v.State]++
		}
		if block := r.graph.State(v.State).Enclosing; (block.Owner == nil) != (v.Strand.Owner == nil) ||
			block.Owner != nil && (block.Owner.Name != v.Strand.Owner.State || block.Owner.Type == asl.ParallelState && block.Index != v.Strand.Index) {
			r.t.Fatalf("%s is in the wrong block: %s", v.State, outline(tr.Top))
		}
	}
	if end := r.x.Ending(); end != nil {
		if culprit := tr.Top.FailedVisit(); len(running) > 0 || end.Status == interp.Failed && (culprit == nil || culprit.State != end.State && len(r.graph.State(end.State).Blocks) == 0) {
			r.t.Fatalf("it ended as %+v, but folds to %s", end, outline(tr.Top))
		}
		return
	}
	waiting := map[string]int{}
	for effect := range r.x.Effects() {
		if effect.Kind == interp.Run {
			return // it may be between states
		}
		waiting[effect.State.Name]++
	}
	if !maps.Equal(running, waiting) {
		r.t.Fatalf("it waits in %v, but folds to %s", waiting, outline(tr.Top))
	}
}

func TestTheFoldAgreesWithTheInterpreterThroughStopsAndRedrives(t *testing.T) {
	all := scenarios(t)
	for seed := range uint64(300) {
		all = append(all, interptest.Generate(seed))
	}
	for i, s := range all {
		t.Run(s.Name, func(t *testing.T) {
			r, random := start(t, s.Definition, s.Input), rand.New(rand.NewPCG(uint64(i), 2))
			for round := range 3 {
				interptest.Simulate(func(do func(*interp.Execution)) {
					if round < 2 && random.IntN(12) == 0 {
						r.x.Stop(nil)
					}
					r.step(do)
					r.agree()
				}, r.clock)
				if r.x.Ending().Status == interp.Succeeded {
					return
				}
				r.redrive(nil).agree()
			}
		})
	}
}

// A tracer answers TraceExecution.
type tracer func(wire.TraceExecutionInput) (wire.TraceExecutionOutput, error)

func (answer tracer) Post(_ context.Context, _ string, body []byte) ([]byte, error) {
	var in wire.TraceExecutionInput
	if err := json.Unmarshal(body, &in); err != nil {
		return nil, err
	}
	out, err := answer(in)
	if err != nil {
		return nil, err
	}
	return json.Marshal(out)
}

func TestUpdateAsksOnlyForWhatIsNew(t *testing.T) {
	stored, workflow, sent := make([]wire.Event, 5), "first", 0
	source := func(in wire.TraceExecutionInput) (wire.TraceExecutionOutput, error) {
		rest := stored[min(int(in.After), len(stored)):]
		page := rest[:min(2, len(rest))]
		sent += len(page)
		return wire.TraceExecutionOutput{WorkflowID: workflow, LastEventID: int64(len(stored)), Events: page}, nil
	}
	var h trace.History
	update := func(wantEvents, wantSent int) {
		t.Helper()
		var err error
		if h, err = h.Update(t.Context(), tracer(source), "arn"); err != nil || len(h.Events) != wantEvents || sent != wantSent {
			t.Fatalf("has %d events after %d were sent (%v), want %d and %d", len(h.Events), sent, err, wantEvents, wantSent)
		}
	}
	update(5, 5)
	stored = make([]wire.Event, 6)
	update(6, 6)
	stored, workflow = make([]wire.Event, 1), "second"
	update(1, 7)
}

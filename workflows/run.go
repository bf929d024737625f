package workflows

import (
	"cmp"
	"fmt"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/stepstead/stepstead/activities"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/engine"
)

// effectsPerRun is how many effects a run carries out before it continues as new. That keeps its
// history to a few thousand events. Replay depends on it, so a change needs workflow.GetVersion.
const effectsPerRun = 1000

// A run is the state of one run of the workflow.
type run struct {
	Input

	// stop cancels stoppable, and so the run's timers, regular activities and children.
	// Nothing cancels disconnected.
	stoppable, disconnected workflow.Context
	stop                    workflow.CancelFunc

	coroutines   workflow.WaitGroup
	queue        []*strand // those whose calls were begun early
	queueReaders int

	// inParent says that the run is only a part of its parent's, and stops as soon as a lane must wait.
	inParent bool

	effects       int
	continueAsNew bool
	over          bool // its fan-out or its execution has ended
	ending        *engine.Ending
	failure       *engine.Visit // that failed the latest fan-out
	format        int           // of the latest effect

	waiting map[wait]int // counts the strands that wait for a timer, a signal, a regular activity or a child
	heading string
	path    *path
	// replacedChild says that an operator has terminated one of the run's children.
	replacedChild bool
	indexedState  string

	task             workflowTask
	awaitingNextTask int // counts strands
	// markersAtRisk identifies, by its history length, the last workflow task that ran a
	// local activity while a timer, a signal or a result could arrive. See recordMarkers.
	markersAtRisk int
}

func newRun(ctx workflow.Context, input Input) *run {
	r := &run{Input: input, coroutines: workflow.NewWaitGroup(ctx), waiting: map[wait]int{}, heading: heading(ctx, &input), path: new(path)}
	r.stoppable, r.stop = workflow.WithCancel(ctx)
	r.disconnected, _ = workflow.NewDisconnectedContext(ctx)
	return r
}

// driveAll drives the run's strands, or its Map Run, until they have finished or the run is stopped.
func (r *run) driveAll() {
	if r.MapRun {
		r.driveMapRun()
		return
	}
	effects := []engine.Effect{{Kind: interp.Run, State: r.State}}
	if r.Lanes > 0 {
		effects = r.firstEffects()
	}
	for i, effect := range effects {
		r.schedule(r.newStrand(r.stoppable, interp.StrandID{FanOut: r.First.FanOut, Lane: r.First.Lane + i}, effect))
	}
	r.coroutines.Wait(r.disconnected)
}

// firstEffects reads the effects of all lanes with one activity. If that fails, each lane asks for its own.
func (r *run) firstEffects() []engine.Effect {
	var effects []engine.Effect
	request := engine.Request{Generation: r.Generation, Strand: r.First, Seen: r.Seen, BeginEarly: r.beginsEarly(), Brief: r.path.bytes > briefAfter}
	if r.Items {
		request.Item = new(r.First.Lane)
	}
	ctx := localOptions(r.disconnected, name(r.State))
	if err := workflow.ExecuteLocalActivity(ctx, activities.Effects, request, r.Lanes).Get(r.disconnected, &effects); err != nil {
		return slices.Repeat([]engine.Effect{{Kind: interp.Run, State: r.State}}, r.Lanes)
	}
	for _, effect := range effects {
		r.observe(effect)
	}
	return effects
}

// abort aborts the execution, and retries for as long as the store is
// unavailable. A workflow must not close while its execution is running.
func (r *run) abort() {
	root := r.newStrand(r.disconnected, interp.Root, engine.Effect{State: r.State})
	for root.executeLocal(activities.Abort); !r.over; root.executeLocal(activities.Abort) {
		_ = workflow.Sleep(r.disconnected, root.effect.After) // nothing cancels it
	}
}

// observe updates the run from an effect that an activity has returned.
func (r *run) observe(effect engine.Effect) {
	if effect.Format > engine.Format {
		// This fails only the workflow task, which Temporal offers again until a newer worker takes it.
		panic(fmt.Sprintf("an effect has format %d, and this worker reads only up to %d", effect.Format, engine.Format))
	}
	r.Seen, r.format = max(r.Seen, effect.Seen), effect.Format
	if i := slices.IndexFunc(effect.Visits, func(v engine.Visit) bool { return v.FailedLane }); i >= 0 {
		r.failure = &effect.Visits[i]
		r.failure.State = cmp.Or(r.failure.State, r.Within) // a Map Run fails as a whole
	}
	r.path.add(effect)
	if effect.Kind == interp.Over {
		r.over, r.ending = true, cmp.Or(effect.Ending, r.ending)
		r.showStatus()
		r.stop()
	}
}

// awaitReplacement issues no command before its signal, so histories that have none replay as they did.
func (r *run) awaitReplacement(ctx workflow.Context) {
	workflow.GetSignalChannel(ctx, ReplaceSignal).Receive(ctx, nil)
	r.continueAsNew = true
	r.stop()
}

// countEffect stops the run once it is time to continue as new.
func (r *run) countEffect() {
	if r.effects++; r.effects >= effectsPerRun || r.path.bytes >= bytesPerRun || workflow.GetInfo(r.stoppable).GetContinueAsNewSuggested() {
		r.continueAsNew = true
		r.stop()
	}
}

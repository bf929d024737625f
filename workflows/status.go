package workflows

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/engine"
)

// The texts here are only shown in the Web UI, so changing them cannot break a replay.

// forReplacement is the workflow's own reason, after an operator has terminated a child.
const forReplacement engine.Reason = "replacement"

const (
	childNotice = "**A child workflow was terminated, and has been replaced.** To stop the execution, cancel or terminate its top-level workflow."
	resetNotice = "**This workflow was reset, which repeats nothing.** The execution stands where it stood. To run states again, redrive it."
)

var awaited = map[engine.Reason]string{
	engine.ForTimer:    "a timer",
	engine.ForRetry:    "its next retry",
	engine.ForCall:     "a call",
	engine.ForSlot:     "a free slot for its call",
	engine.ForLimit:    "its turn under a limit on calls",
	engine.ForResume:   "its machine to be resumed",
	engine.ForCap:      "its turn under its machine's cap",
	engine.ForJob:      "a .sync job",
	engine.ForToken:    "a task token",
	engine.ForWorker:   "an activity worker",
	engine.ForAnswer:   "a delayed answer",
	engine.ForBranches: "its branches",
	engine.ForItems:    "its items",
	engine.ForMapRun:   "its Map Run",
	engine.ForRecovery: "Stepstead to try again after a fault",
	forReplacement:     "a new child: terminate this workflow to stop it",
}

// A wait is what a strand waits for, and in which state.
type wait struct {
	state  string
	reason engine.Reason
}

func (w wait) suffix() string {
	if what, known := awaited[w.reason]; known {
		return " waits for " + what
	}
	return ""
}

// summary names the strand's state, and its item if it is a Map's lane.
func (s *strand) summary() string { return name(s.effect.State) + itemSuffix(s.item()) }

func (s *strand) wait() wait { return wait{s.effect.State, s.effect.Waits} }

// beginWait counts the strand as waiting until endWait is called.
func (s *strand) beginWait() (endWait func()) {
	w := s.wait()
	s.waiting[w]++
	s.showStatus()
	return func() {
		if s.waiting[w]--; s.waiting[w] == 0 {
			delete(s.waiting, w)
		}
		s.showStatus()
	}
}

// showStatus sets the current details, which stay in the worker until the Web UI asks for them.
func (r *run) showStatus() {
	var status strings.Builder
	if e := r.ending; e != nil && e.State != "" {
		fmt.Fprintf(&status, "- %s in %s", endings[e.Status], code(e.State))
		if e.Error != "" {
			status.WriteString(" with " + code(strings.TrimSuffix(e.Error+": "+e.Cause, ": ")))
		}
		status.WriteByte('\n')
	}
	for _, wait := range slices.SortedFunc(maps.Keys(r.waiting), func(a, b wait) int {
		return cmp.Or(cmp.Compare(a.state, b.state), cmp.Compare(a.reason, b.reason))
	}) {
		status.WriteString("- " + code(wait.state) + wait.suffix())
		if lanes := r.waiting[wait]; lanes > 1 {
			fmt.Fprintf(&status, " (%d items)", lanes)
		}
		status.WriteByte('\n')
	}
	status.WriteString(r.heading)
	if r.replacedChild {
		status.WriteString("\n" + childNotice + "\n")
	}
	if info := workflow.GetInfo(r.disconnected); info.OriginalRunID != info.WorkflowExecution.RunID {
		status.WriteString("\n" + resetNotice + "\n")
	}
	workflow.SetCurrentDetails(r.disconnected, status.String()+r.path.String())
}

var endings = map[interp.Status]string{
	interp.Succeeded: "Succeeded", interp.Failed: "Failed", interp.TimedOut: "Timed out", interp.Aborted: "Aborted",
}

// heading repeats the static summary and details, which Temporal drops when a run continues as new.
func heading(ctx workflow.Context, input *Input) string {
	if workflow.GetInfo(ctx).ContinuedExecutionRunID == "" {
		return ""
	}
	return "- " + input.Summary() + "\n" + input.Details()
}

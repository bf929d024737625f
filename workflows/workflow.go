// Package workflows holds the Temporal workflow that runs any state machine, and [Timer], which fires schedules.
//
// It is part of the adapter between the engine and Temporal, and promises nothing to
// other programs. They run a worker through package stepstead.
//
// The workflow knows nothing of ASL. It drives strands: an execution's top level, or the
// lanes of a Parallel or an inline Map. An activity tells it a strand's effect, which is
// what the strand waits for. The workflow does that waiting, and asks again:
//
//	Sleep, Await   a timer, which a signal with no payload cuts short
//	Call           a local activity, or a regular one if the call is slow
//	Watch          a timer, and then an activity that polls until the job ends
//	FanOut         local activities until a lane must wait, and then child workflows of this same type
//	Distribute     one such child, which drives the Map Run
//
// All state is in the store, and every run begins by asking for its effects. So a run
// can end at any point and another can take over. Continuing as new, replacing a
// failed child and recovering a lost workflow all rely on that.
package workflows

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/stepstead/stepstead/activities"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/store"
)

// Name is the workflow's type.
const Name = "StateMachine"

// lanesPerChild keeps a child far from Temporal's limit on pending activities.
// An inline Map always fits in one.
const lanesPerChild = 100

// Input is the workflow's argument. It names the strands to drive.
type Input struct {
	// Data is the execution's input, or in a child that of the state Within. It is first, because the Web UI opens on it.
	Data    engine.Excerpt `json:"input,omitzero"`
	Subject Subject        `json:"subject,omitzero"`

	Generation store.Generation `json:"run"`
	// RootID is the id of the workflow that drives the top level.
	RootID string `json:"rootId"`
	// First is the first strand to drive, and Lanes is how many. Lanes is zero for the top level.
	First interp.StrandID `json:"first,omitzero"`
	Lanes int             `json:"lanes,omitzero"`
	// MapRun says to drive, instead of strands, the Map Run that the event First.FanOut started.
	MapRun bool `json:"mapRun,omitzero"`
	// Within is the state whose lanes or Map Run it drives, and Items says that the lanes are a Map's.
	Within string `json:"within,omitzero"`
	Items  bool   `json:"items,omitzero"`

	// State labels the first activity in the Web UI.
	State string `json:"runBeginsAt,omitzero"`
	// Seen is the id of the execution's newest event that earlier runs knew of.
	Seen int64 `json:"seen,omitzero"`
	// KeepsMarkers is set for every child, and never read. Without it, a v0.1.0 worker makes other
	// decisions than this one, so a rolling upgrade or a rollback could leave the child stuck.
	KeepsMarkers bool `json:"keepsMarkers,omitzero"`
	// MayFail says that a child's parent expects it to fail if one of its lanes does.
	MayFail bool `json:"mayFail,omitzero"`
	// Indexed says that the root keeps its search attributes up to date.
	Indexed bool `json:"indexed,omitzero"`
}

// RootID returns the id of the workflow that drives an execution's top level. With names
// of 80 characters, it and its children's ids stay under Temporal's limit of 255.
func RootID(machineName, executionName, installation string, generation store.Generation) string {
	return fmt.Sprintf("%s/%s/%s.%s.%d", ascii(machineName), ascii(executionName), installation, generation.Key(), generation.Redrives)
}

var rootIDPattern = regexp.MustCompile(`/\w+\.([0-9a-f-]{36})(?:-\w+)?\.\d+$`)

// ExecutionID returns the id of the execution in a [RootID], and false for any other workflow id.
func ExecutionID(workflowID string) (string, bool) {
	if match := rootIDPattern.FindStringSubmatch(workflowID); match != nil {
		return match[1], true
	}
	return "", false
}

// ascii replaces all other characters, since Temporal's client sends a workflow's id in a gRPC header.
func ascii(name string) string {
	return strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII {
			return '_'
		}
		return r
	}, name)
}

// WorkflowID returns the id of the workflow that drives a strand.
func WorkflowID(rootID string, strand interp.StrandID) string {
	if strand == interp.Root {
		return rootID
	}
	return fmt.Sprintf("%s/%d.%d", rootID, strand.FanOut, strand.Lane/lanesPerChild)
}

// WakeSignal returns the name of the signal that makes a workflow ask for a strand's effect again.
func WakeSignal(strand interp.StrandID) string { return "wake " + strand.String() }

// ReplaceSignal makes a run continue as new at once. The next run's history has only payloads that are sealed with the current key.
const ReplaceSignal = "replace run"

// Execute is the workflow. The root's result is the execution's ending, and it
// fails if the execution did. A child has no result, and fails if one of its lanes did.
func Execute(ctx workflow.Context, input Input) (*engine.Ending, error) {
	r := newRun(ctx, input)
	workflow.Go(r.disconnected, r.awaitReplacement)
	r.driveAll()
	r.recordMarkers()
	isRoot := input.First == interp.Root
	if ctx.Err() != nil && isRoot {
		r.abort()
	}
	if r.ending != nil && isRoot {
		r.index(ctx, r.ending.Status, r.ending.State)
	}
	// Unread signals can be dropped, since the next run asks for every effect anyway.
	for _, name := range workflow.GetUnhandledSignalNames(ctx) {
		drain(workflow.GetSignalChannel(ctx, name))
	}

	switch {
	case r.over && isRoot:
		return r.result()
	case r.failure != nil && r.MayFail:
		return nil, temporal.NewApplicationError(activities.FailureMessage(*r.failure), laneFailed, r.failure)
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case r.continueAsNew && !r.over:
		return nil, workflow.NewContinueAsNewError(ctx, Name, r.Input)
	default:
		return nil, nil //nolint:nilnil // see above
	}
}

// laneFailed is the type of a child's error. The error's details are the visit at fault.
const laneFailed = string(interp.Failed)

func (r *run) result() (*engine.Ending, error) {
	switch ending := r.ending; {
	case ending == nil:
		return nil, temporal.NewApplicationError("The execution has since been redriven or deleted.", "Stepstead.Superseded")
	case ending.Status == interp.Succeeded:
		return ending, nil
	case ending.Status == interp.Aborted:
		return nil, temporal.NewCanceledError(ending)
	default:
		// A failure's type is never encrypted, so the error's name goes in the message.
		failure := engine.Visit{State: ending.State, Error: cmp.Or(ending.Error, string(ending.Status)), Cause: ending.Cause}
		if r.failure != nil && r.failure.State == ending.State {
			failure.Item = r.failure.Item
		}
		return nil, temporal.NewApplicationError(activities.FailureMessage(failure), string(ending.Status))
	}
}

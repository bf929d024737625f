package engine

import (
	"strings"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/interp"
)

// A Reason is what a state waits for. It tells apart waits that the workflow carries out alike.
type Reason string

// The reasons.
const (
	ForTimer    Reason = "timer"
	ForRetry    Reason = "retry"
	ForCall     Reason = "call"
	ForSlot     Reason = "slot"
	ForLimit    Reason = "limit"
	ForResume   Reason = "pause"
	ForCap      Reason = "cap"
	ForJob      Reason = "job"
	ForToken    Reason = "token"
	ForWorker   Reason = "worker"
	ForAnswer   Reason = "answer" // that is known but not due, as a mock's
	ForBranches Reason = "branches"
	ForItems    Reason = "items"
	ForMapRun   Reason = "mapRun"
	// ForRecovery is the workflow's own, after an activity or a child has failed.
	ForRecovery Reason = "recovery"
)

func reasonOf(e interp.Effect) Reason {
	switch e.Kind {
	case interp.Call:
		if holdup, isHeldUp := strings.CutPrefix(e.Attempt.Queue, holdupQueues); isHeldUp {
			reason, _, _ := strings.Cut(holdup, " ")
			return Reason(reason) // ForSlot, ForLimit or ForResume
		}
		return ForCall
	case interp.Watch:
		return ForJob
	case interp.Distribute:
		return ForMapRun
	case interp.FanOut:
		if e.State.Type == asl.MapState {
			return ForItems
		}
		return ForBranches
	case interp.Await:
		if e.State.Task.Resource.Kind == asl.Activity {
			return ForWorker
		}
		return ForToken
	case interp.Sleep:
		if e.Attempt != nil {
			return ForAnswer
		} else if e.State.Type == asl.WaitState {
			return ForTimer
		}
		return ForRetry
	default:
		return ""
	}
}

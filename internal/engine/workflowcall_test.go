package engine_test

import (
	"testing"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/task"
)

// The workflow may go on after it has answered a token, or be another attempt's that holds the name.
func TestAFailedCallCancelsNoWorkflow(t *testing.T) {
	f := newFixture(t)
	f.With(engine.Options{StartsWorkflow: func(task.Call) bool { return true }})
	_, request := f.schedule("failed", callsOnce)
	f.Stepper(request.Generation)(func(x *interp.Execution) {
		id := x.Effect(interp.Root).AttemptID()
		x.Claim(id, "worker")
		if x.Submitted(id, "worker", interp.Outcome{Failure: asl.NewFailure("Declined", "")}); x.Ending() == nil {
			t.Error("the execution goes on")
		}
	})
	for len(f.FreshMessages()) > 0 {
		if m := <-f.FreshMessages(); m.Kind == store.CancelJob {
			t.Errorf("%+v is cancelled", m.Job)
		}
	}
}

func TestAStopCancelsTheWorkflowOfADeadWorkersCall(t *testing.T) {
	f := newFixture(t)
	for name, c := range map[string]struct{ isClaimed, startsWorkflow, want bool }{
		"workflow": {true, true, true}, "unclaimed": {false, true, false}, "plain": {true, false, false},
	} {
		f.With(engine.Options{StartsWorkflow: func(task.Call) bool { return c.startsWorkflow }})
		arn, request := f.schedule(name, callsOnce)
		if c.isClaimed {
			f.Stepper(request.Generation)(func(x *interp.Execution) { x.Claim(x.Effect(interp.Root).AttemptID(), "dead") })
		}
		_, err := f.StopExecution(t.Context(), arn, nil)
		f.Check(err)
		var cancelled bool
		for len(f.FreshMessages()) > 0 {
			m := <-f.FreshMessages()
			cancelled = cancelled || m.Kind == store.CancelJob && m.Job.Submitted == task.Running.Text()
		}
		if cancelled != c.want {
			t.Errorf("%s: cancelled is %v", name, cancelled)
		}
	}
}

package replaytests

import (
	"path"
	"slices"
	"strings"
	"testing"

	commonpb "go.temporal.io/api/common/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/converter"

	"github.com/stepstead/stepstead/activities"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/codec/payload"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/workflows"
)

// A summary is what one history shows.
type summary struct {
	input   workflows.Input
	effects []engine.Effect
	// happened has the types of its events, and its activities as in "local Step" and "regular Call".
	happened map[string]bool
}

func read(t *testing.T, key converter.DataConverter, history *historypb.History) summary {
	t.Helper()
	r := summary{happened: map[string]bool{}}
	open := func(payloads *commonpb.Payloads, target any) {
		if !payload.IsSealed(payloads.GetPayloads()[0]) {
			t.Fatalf("%s is in clear", payloads)
		}
		check(t, key.FromPayloads(payloads, target))
	}
	result := func(payloads *commonpb.Payloads) {
		r.effects = append(r.effects, engine.Effect{})
		open(payloads, &r.effects[len(r.effects)-1])
	}
	for _, event := range history.GetEvents() {
		r.happened[event.GetEventType().String()] = true
		switch attributes := event.GetAttributes().(type) {
		case *historypb.HistoryEvent_WorkflowExecutionStartedEventAttributes:
			if started := attributes.WorkflowExecutionStartedEventAttributes; started.GetWorkflowType().GetName() == workflows.Name {
				open(started.GetInput(), &r.input)
			}
		case *historypb.HistoryEvent_ActivityTaskScheduledEventAttributes:
			r.happened["regular "+attributes.ActivityTaskScheduledEventAttributes.GetActivityType().GetName()] = true
		case *historypb.HistoryEvent_ActivityTaskCompletedEventAttributes:
			if payloads := attributes.ActivityTaskCompletedEventAttributes.GetResult(); payloads != nil { // StopExecution has none
				result(payloads)
			}
		case *historypb.HistoryEvent_MarkerRecordedEventAttributes:
			details := attributes.MarkerRecordedEventAttributes.GetDetails()
			var marker struct{ ActivityType string }
			check(t, key.FromPayloads(details["data"], &marker))
			name := activities.Unlabelled(marker.ActivityType)
			if r.happened["local "+name] = true; details["result"] != nil && name != activities.Effects && name != activities.CheckAttributes {
				result(details["result"])
			}
		}
	}
	return r
}

func (r summary) has(holds func(engine.Effect) bool) bool {
	return slices.ContainsFunc(r.effects, holds)
}

func (r summary) endsAs(status interp.Status) bool {
	return r.has(func(effect engine.Effect) bool { return effect.Ending != nil && effect.Ending.Status == status })
}

func (r summary) hasKind(kind interp.EffectKind) bool {
	return r.has(func(effect engine.Effect) bool { return effect.Kind == kind })
}

// ofMapRunChild goes by the machine's name, which for a child ends in a label.
func (r summary) ofMapRunChild() bool { return strings.Count(r.input.RootID, "/") == 3 }

// A feature is looked for in each history. It is also given all the histories of the same execution.
type feature func(r summary, related []summary) bool

func features() map[string]feature {
	succeeded := func(r summary) bool { return r.endsAs(interp.Succeeded) }
	isItem := func(effect engine.Effect) bool { return effect.Item > 0 }
	all := map[string]feature{
		"a Parallel":       func(r summary, _ []summary) bool { return r.input.Lanes > 1 && !r.has(isItem) },
		"an inline Map":    func(r summary, _ []summary) bool { return r.input.Lanes > 1 && r.has(isItem) },
		"a nested fan-out": func(r summary, _ []summary) bool { return r.input.Lanes > 0 && r.hasKind(interp.FanOut) },
		"a Map Run of Standard children": func(r summary, related []summary) bool {
			return r.input.MapRun && slices.ContainsFunc(related, succeeded) && slices.ContainsFunc(related, summary.ofMapRunChild)
		},
		"a Map Run of Express children": func(r summary, related []summary) bool {
			return r.input.MapRun && slices.ContainsFunc(related, succeeded) && !slices.ContainsFunc(related, summary.ofMapRunChild)
		},
		"a Map Run that is woken": func(r summary, _ []summary) bool { return r.input.MapRun && r.happened["WorkflowExecutionSignaled"] },
		"a token's answer": func(r summary, _ []summary) bool {
			return !r.input.MapRun && r.hasKind(interp.Await) && r.happened["WorkflowExecutionSignaled"] && r.happened["WorkflowExecutionCompleted"]
		},
		"a call begun early": func(r summary, _ []summary) bool {
			return r.has(func(effect engine.Effect) bool { return effect.BegunEarly })
		},
		"a redrive": func(r summary, _ []summary) bool { return r.input.Generation.Redrives > 0 },
	}
	for _, kind := range []interp.EffectKind{
		interp.Run, interp.Sleep, interp.Call, interp.Watch, interp.Await, interp.FanOut, interp.Distribute, interp.Idle, interp.Over,
	} {
		all["the effect "+string(kind)] = func(r summary, _ []summary) bool { return r.hasKind(kind) }
	}
	for _, status := range []interp.Status{interp.Succeeded, interp.Failed, interp.TimedOut, interp.Aborted} {
		all["the ending "+string(status)] = func(r summary, _ []summary) bool { return r.endsAs(status) }
	}
	for _, what := range []string{
		"local " + activities.Step, "local " + activities.Effects, "local " + activities.Call, "local " + activities.Abort, "local " + activities.Fire,
		"regular " + activities.Call, "regular " + activities.Poll, "regular " + activities.Distribute,
		"TimerFired", "TimerCanceled", "ChildWorkflowExecutionCanceled", "WorkflowExecutionContinuedAsNew",
	} {
		all[what] = func(r summary, _ []summary) bool { return r.happened[what] }
	}
	return all
}

func TestTheHistoriesCoverTheWorkflow(t *testing.T) {
	key, executions := testKey(t), map[string][]summary{}
	for name, history := range readAll(t) {
		executions[path.Dir(name)] = append(executions[path.Dir(name)], read(t, key, history))
	}
	for name, shows := range features() {
		covered := false
		for _, related := range executions {
			for _, r := range related {
				covered = covered || shows(r, related)
			}
		}
		if !covered {
			t.Errorf("no history has %s", name)
		}
	}
}

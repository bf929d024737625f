package engine_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/engine/enginetest"
	"github.com/stepstead/stepstead/internal/store"
)

// A forgetfulRuntime has every workflow, asleep, and notes the wake-ups.
type forgetfulRuntime struct {
	engine.Runtime
	mu    sync.Mutex
	woken []string
}

func (*forgetfulRuntime) Status(context.Context, store.Workflow) (engine.WorkflowStatus, error) {
	return engine.WorkflowStatus{}, nil
}

func (r *forgetfulRuntime) Wake(_ context.Context, w store.Workflow, strand interp.StrandID) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	kind := "lane"
	if strand == interp.Root {
		kind = "root"
	}
	r.woken = append(r.woken, w.MachineName+" "+kind)
	return nil
}

func TestOnlyWhatIsOverdueIsWoken(t *testing.T) {
	clock := new(enginetest.SharedClock)
	db := enginetest.Open(t, store.Options{Now: clock.Now})
	runtime := new(forgetfulRuntime)
	reconciler := db.NewReconciler(runtime)
	wantWoken := func(after time.Duration, want ...string) {
		t.Helper()
		clock.Micros.Add(after.Microseconds())
		runtime.woken = nil
		if db.Check(reconciler.WakeOverdue(t.Context())); !slices.Equal(slices.Sorted(slices.Values(runtime.woken)), want) {
			t.Errorf("after another %v it woke %q, want %q", after, runtime.woken, want)
		}
	}
	const approval = `"Approval":{"Type":"Task","Next":"Pay","Resource":"arn:aws:states:::sqs:sendMessage.waitForTaskToken","Parameters":{"MessageBody.$":"$$.Task.Token"}}`
	begin := func(name, definition string) (arn string, first interp.Effect) {
		e := db.Begin(db.Define(name, definition), "run", `{}`)
		return e.ARN, db.Settle(e.Generation)[0]
	}
	_, calls := begin("calls", `{"StartAt":"Approval","States":{`+approval+`,"Pay":{"Type":"Task","Resource":"FN:pay","End":true}}}`)
	_, fans := begin("fans", `{"StartAt":"Approval","States":{`+approval+`,"Pay":{"Type":"Parallel","Branches":[`+callsOnce+`],"End":true}}}`)
	waits, _ := begin("waits", enginetest.WaitsAnHour)
	db.EmptyOutbox()
	wantWoken(time.Minute)

	for _, waiting := range []interp.Effect{calls, fans} {
		if _, err := db.AnswerTask(t.Context(), enginetest.Scope, waiting.Attempt.Token, answer(`{}`)); err != nil {
			t.Fatal(err)
		}
	}
	wantWoken(time.Second)
	wantWoken(20*time.Second, "calls root", "fans lane", "fans root")
	wantWoken(time.Second)
	wantWoken(40*time.Second, "calls root", "fans lane", "fans root")
	wantWoken(time.Hour, "calls root", "fans lane", "fans root", "waits root")

	_, err := db.StopExecution(t.Context(), waits, nil)
	db.Check(err)
	wantWoken(time.Hour, "calls root", "fans lane", "fans root")
}

func TestAMapRunIsWokenOnlyIfNobodyAttendsToIt(t *testing.T) {
	clock := new(enginetest.SharedClock)
	db := enginetest.Open(t, store.Options{Now: clock.Now})
	runtime := new(forgetfulRuntime)
	reconciler := db.NewReconciler(runtime)
	claim := db.Distribute(db.Define("m", enginetest.Distributes("EXPRESS")), `1`) // for a worker that has no lease
	db.EmptyOutbox()
	clock.Micros.Add(time.Minute.Microseconds())
	if db.Check(reconciler.WakeOverdue(t.Context())); len(runtime.woken) != 2 {
		t.Errorf("with its owner gone, it woke %q", runtime.woken)
	}
	_, err := claim.Exchange(t.Context(), nil, 1)
	db.Check(err)
	_, err = claim.ReleaseIfIdle(t.Context())
	db.Check(err)
	clock.Micros.Add(time.Minute.Microseconds())
	if db.Check(reconciler.WakeOverdue(t.Context())); len(runtime.woken) != 2 {
		t.Errorf("when it was idle, it woke %q", runtime.woken[2:])
	}
}

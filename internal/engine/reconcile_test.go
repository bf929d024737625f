package engine_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/engine/enginetest"
	"github.com/stepstead/stepstead/internal/store"
)

// A namespace is a runtime that knows only which workflows have been started.
type namespace struct {
	engine.Runtime
	started sync.Map
}

func (n *namespace) Start(_ context.Context, w store.Workflow) error {
	n.started.Store(w.ARN, true)
	return nil
}

func (n *namespace) Status(_ context.Context, w store.Workflow) (status engine.WorkflowStatus, _ error) {
	_, started := n.started.Load(w.ARN)
	if status.Missing = !started; started && w.Name == "stuck" {
		status.WhyStuck = "its workflow task keeps failing"
	}
	return status, nil
}

func TestTheReconcilerLeavesAStartThatWaitsInTheOutbox(t *testing.T) {
	age := time.Hour
	db := enginetest.Open(t, store.Options{Now: func() time.Time { return time.Now().Add(-age) }})
	e, runtime := db.Begin(db.Define("m", enginetest.WaitsAnHour), "run", `{}`), new(namespace)
	r := db.NewReconciler(runtime)
	age = 0
	for _, lost := range []bool{false, true} {
		db.Check(r.WakeOverdue(t.Context()))
		db.Check(r.Pass(t.Context()))
		if _, started := runtime.started.Load(e.ARN); started != lost {
			t.Errorf("it started the workflow: %t, want %t", started, lost)
		}
		db.EmptyOutbox()
	}
}

func TestTheReconcilerHurriesOnlyWhileWorkflowsAreLost(t *testing.T) {
	db := enginetest.Open(t, store.Options{Now: func() time.Time { return time.Now().Add(-time.Hour) }})
	revision := db.Define("m", enginetest.WaitsAnHour)
	for i := range (engine.FastPages + 2) * engine.ReconcilePage {
		db.Begin(revision, fmt.Sprint(i), `{}`)
	}
	db.EmptyOutbox()
	r := db.NewReconciler(new(namespace))
	for pass, want := range []time.Duration{0, engine.FastPages*time.Second + 2*engine.SlowPause} {
		var paused time.Duration
		db.Check(r.PassWith(t.Context(), func(pause time.Duration) error {
			paused += pause
			return nil
		}))
		if paused != want {
			t.Errorf("pass %d paused for %v, want %v", pass, paused, want)
		}
	}
}

func TestALongPassNoticesANewExecutionThatIsStuck(t *testing.T) {
	age := time.Hour
	db := enginetest.Open(t, store.Options{Now: func() time.Time { return time.Now().Add(-age) }})
	revision := db.Define("m", enginetest.WaitsAnHour)
	for i := range (engine.FastPages + 2) * engine.ReconcilePage {
		db.Begin(revision, fmt.Sprint(i), `{}`)
	}
	db.EmptyOutbox()
	runtime := new(namespace)
	r := db.NewReconciler(runtime)
	db.Check(r.PassWith(t.Context(), nil)) // it starts them all, and so never pauses

	pauses := 0
	db.Check(r.PassWith(t.Context(), func(time.Duration) error {
		switch pauses++; pauses {
		case engine.FastPages:
			age = engine.StuckAfter + engine.ReconcileInterval
			db.Check(runtime.Start(t.Context(), db.Begin(revision, "stuck", `{}`).Workflow()))
			db.EmptyOutbox()
		case engine.FastPages + 1:
			if stuck(db, r) != 1 {
				t.Errorf("in mid-pass %d are stuck", stuck(db, r))
			}
		}
		return nil
	}))
	if pauses <= engine.FastPages || stuck(db, r) != 1 {
		t.Errorf("after %d pauses %d are stuck", pauses, stuck(db, r))
	}
}

func TestAPassThatCannotReadTheStoreKeepsTheCountOfStuckExecutions(t *testing.T) {
	db := enginetest.Open(t, store.Options{Now: func() time.Time { return time.Now().Add(-time.Hour) }})
	db.Begin(db.Define("m", enginetest.WaitsAnHour), "stuck", `{}`)
	db.EmptyOutbox()
	r := db.NewReconciler(new(namespace))
	db.Check(r.Pass(t.Context()))
	db.Check(r.Pass(t.Context()))
	unreadable, cancel := context.WithCancel(t.Context())
	cancel()
	if err := r.Pass(unreadable); err == nil || stuck(db, r) != 1 {
		t.Errorf("the pass gave %v, and %d are stuck", err, stuck(db, r))
	}
}

func stuck(db *enginetest.DB, r *engine.Reconciler) int {
	count, err := r.Stuck(context.Background())
	db.Check(err)
	return count
}

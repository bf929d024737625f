package engine_test

import (
	"testing"
	"time"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/engine/enginetest"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/testenv"
)

func TestAReplyOutwaitsAKeyServiceAndIsNotShownToTemporal(t *testing.T) {
	f := newFixture(t)
	w := f.newWorker(1)
	creation := enginetest.NewCreation("m", callsOnce)
	creation.Revision.Encryption = store.Encryption{KeyID: "alias/own", ReuseSeconds: 1}
	saved, err := f.CreateMachine(t.Context(), creation)
	f.Check(err)
	e := f.Begin(saved.Revision, "run", `"card"`)
	effect, err := w.Step(t.Context(), engine.Request{Generation: e.Generation})
	if f.Check(err); effect.Kind != interp.Call || effect.Input != "" {
		t.Errorf("the first effect is %+v", effect)
	}

	result := w.call(engine.Request{Generation: e.Generation, Attempt: effect.Attempt})
	<-f.service.calls
	f.keys.Stop("alias/own")
	time.Sleep(time.Second) // the reuse period
	f.service.replies <- `"paid"`
	before := f.keys.Calls()
	testenv.Await(t, "more tries at the key", func() bool { return f.keys.Calls() > before+2 })
	if len(result) > 0 {
		t.Fatalf("with no key the call ended in %+v", <-result)
	}

	f.keys.Restore("alias/own")
	last := <-result
	f.wantEnding(last, engine.Ending{Status: interp.Succeeded})
	if len(last.Visits) != 1 || last.Visits[0] != (engine.Visit{State: last.Visits[0].State, Exited: true}) {
		t.Errorf("the last effect shows %+v", last.Visits)
	}
	if got := f.Describe(e.ARN).Output; got != `"paid"` {
		t.Errorf("the output is %s", got)
	}
}

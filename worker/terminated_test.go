package worker

import (
	"testing"

	"go.temporal.io/sdk/client"
	"go.uber.org/zap"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/engine/enginetest"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/testenv"
)

func TestATerminatedWorkflowIsFoundWithoutAPass(t *testing.T) {
	db := enginetest.Open(t, store.Options{})
	temporal, err := client.DialContext(t.Context(), client.Options{HostPort: testenv.StartTemporal(t).Address, Logger: SDKLogger(zap.NewNop())})
	db.Check(err)
	defer temporal.Close()
	runtime := &Runtime{Client: temporal, Installation: db.Installation()}
	w := &Worker{Options: Options{Runtime: runtime, Reconciler: db.NewReconciler(runtime)}}
	revision := db.Define("m", `{"StartAt":"S","States":{"S":{"Type":"Succeed"}}}`)
	start := func(name string) store.Workflow {
		workflow := db.Begin(revision, name, `{}`).Workflow()
		db.Check(runtime.Start(t.Context(), workflow))
		return workflow
	}
	kept, terminated := start("kept"), start("terminated")
	db.EmptyOutbox()

	db.Check(temporal.TerminateWorkflow(t.Context(), runtime.WorkflowID(terminated), "", "by an operator"))
	testenv.Await(t, "the record to close", func() bool {
		db.Check(w.reconcileTerminated(t.Context()))
		return db.Describe(terminated.ARN).Status == interp.Aborted
	})
	db.Check(w.reconcileTerminated(t.Context())) // it is still listed
	if status := db.Describe(kept.ARN).Status; status != interp.Running {
		t.Errorf("the other execution is %s", status)
	}
}

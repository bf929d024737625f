package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/engine/quota"
	"github.com/stepstead/stepstead/internal/store"
)

// ErrExecutionExists reports a name that another execution of the machine holds.
var ErrExecutionExists = errors.New("the execution already exists")

// StartExecution records an execution, has its workflow started, and returns
// when it began. Starting a running execution again with the same input returns
// the same. [store.ErrNotFound] means that the machine is gone.
func (e *Engine) StartExecution(ctx context.Context, start store.Start) (startedAt time.Time, err error) {
	if start.Revision, err = e.store.Unseal(ctx, start.Revision); err != nil {
		return time.Time{}, err
	}
	if _, err := start.Revision.Machine(); err != nil { // compiled outside the write
		return time.Time{}, err
	}
	done, err := e.starts.take(ctx, start.Revision.MachineARN)
	if err != nil {
		return time.Time{}, err
	}
	defer done()
	waiter, _ := ctx.Value(waiterKey{}).(*store.Message)
	err = e.store.Write(ctx, func(tx *store.Tx) (err error) {
		startedAt, err = e.start(tx, start, waiter)
		return err
	})
	return startedAt, err
}

// Quotas returns what admits the starts that come from outside any execution. Their callers ask it first.
func (e *Engine) Quotas() *quota.Enforcer { return e.quotas }

// StartIn is [Engine.StartExecution] as part of a write. It has written nothing if it
// returns [ErrExecutionExists], [store.ErrMachineDeleting] or [store.ErrNotFound].
func (e *Engine) StartIn(tx *store.Tx, start store.Start) (err error) {
	if start.Revision, err = tx.Unseal(start.Revision); err == nil {
		_, err = e.start(tx, start, nil)
	}
	return err
}

func (e *Engine) start(tx *store.Tx, start store.Start, waiter *store.Message) (startedAt time.Time, err error) {
	flow, err := tx.KeepActive(start.Revision)
	if err != nil {
		return time.Time{}, err
	}
	record := newRecord(store.NewID(), start)
	record.Origin.Waiter = waiter
	x, err := e.begin(tx, record)
	if errors.Is(err, ErrExecutionExists) {
		return repeatedStart(tx, record)
	} else if err != nil {
		return time.Time{}, err
	}
	if err := linkToStarter(tx, record.ExecutionID, start.StartedBy); err != nil {
		return time.Time{}, err
	}
	if err := x.queueIfCapped(tx, flow); err != nil {
		return time.Time{}, err
	}
	return record.StartedAt, e.save(tx, x)
}

// A context holds under waiterKey the message that an execution started with it posts when
// it closes. That wakes the parent of a nested execution, which need not wait for its next poll.
type waiterKey struct{}

type causeKey struct{}

// WithCaller returns the context in which a native workflow's request starts an execution. The
// cause's ID names a workflow of the runtime, which is woken when the execution closes.
func WithCaller(ctx context.Context, cause store.Cause) context.Context {
	waiter := &store.Message{Kind: store.WakeStrand, Workflow: store.Workflow{ARN: cause.TriggerARN, CallerID: cause.ID}}
	return context.WithValue(context.WithValue(ctx, waiterKey{}, waiter), causeKey{}, cause)
}

// CauseIn returns what [WithCaller] was given, or the zero Cause.
func CauseIn(ctx context.Context) store.Cause {
	cause, _ := ctx.Value(causeKey{}).(store.Cause)
	return cause
}

func newRecord(id string, start store.Start) *store.Execution {
	record := &store.Execution{
		ExecutionSummary: store.ExecutionSummary{
			Generation: store.Generation{ExecutionID: id}, ARN: start.ARN, Name: start.Name,
			VersionARN: start.VersionARN, AliasARN: start.AliasARN, Status: interp.Running, RevisionID: start.Revision.ID,
		},
		Revision: start.Revision,
		Input:    start.Input,
		Origin: store.Origin{
			TraceHeader: start.TraceHeader, TestCase: start.TestCase, TokenKey: rand.Text(), Limits: start.Limits, Child: start.Child, Cause: start.Cause,
		},
	}
	record.Origin.Processor = start.Processor
	if start.Child != nil {
		record.Label = start.Child.Label
	}
	return record
}

// begin inserts an execution and asks for its workflow. The caller saves it.
func (e *Engine) begin(tx *store.Tx, record *store.Execution) (*execution, error) {
	machine, err := record.Revision.Machine()
	if err != nil {
		return nil, err
	}
	record.StartedAt = e.store.Now()
	if inserted, err := tx.InsertExecution(record); !inserted || err != nil {
		return nil, cmp.Or(err, ErrExecutionExists)
	}
	x := newExecution(record)
	x.Execution = interp.Start(machine, record.Info(), e.world(record))
	x.startWorkflow()
	x.messages[0].ID = record.ExecutionID // for awaitsDelivery
	return x, nil
}

// startWorkflow has the next save ask for the workflow of the execution's present generation.
func (x *execution) startWorkflow() {
	m := newMessage(store.StartWorkflow, x.workflow())
	m.Child, m.Input = x.record.Origin.Child, shownInput(x.record)
	if state := x.Effect(interp.Root).State; state != nil {
		m.State = state.Name
	}
	x.messages = append(x.messages, m)
}

// shownInput returns what an execution's workflow shows of its input.
func shownInput(record *store.Execution) string {
	if record.Revision.HasOwnKey() {
		return `"… not shown, since the machine has its own key"`
	}
	return string(excerpt(record.Input, excerptBytes))
}

// withInput adds the input, which only a fresh message has, if that can be read.
func (e *Engine) withInput(ctx context.Context, workflow store.Workflow) store.Workflow {
	if workflow.Input != "" {
		return workflow
	}
	record, err := e.store.ExecutionMetadata(ctx, workflow.ARN)
	if err == nil && !record.Revision.HasOwnKey() {
		record, err = e.store.Execution(ctx, workflow.ARN)
	}
	if err == nil && record.ExecutionID == workflow.Generation.ExecutionID {
		workflow.Input = shownInput(record)
	}
	return workflow
}

// repeatedStart returns the start time of the execution that holds a record's name, if the record only repeats it.
func repeatedStart(tx *store.Tx, record *store.Execution) (time.Time, error) {
	first, err := tx.Namesake(record)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return time.Time{}, store.ErrRaced // it has just been swept
	case err != nil:
		return time.Time{}, err
	case first.Status != interp.Running || first.Input != record.Input:
		return time.Time{}, ErrExecutionExists
	default:
		return first.StartedAt, nil
	}
}

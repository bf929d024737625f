package engine

import (
	cryptorand "crypto/rand"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/secret"
	"github.com/stepstead/stepstead/internal/store"
)

// An execution is one in memory: the interpreter's state, with what is needed to commit it.
type execution struct {
	*interp.Execution
	// The record's status, generation and revision are those that were last saved.
	record *store.Execution
	// commit tells whether a cached execution is current.
	commit store.Commit
	// held is as of when it was locked. See restart.go.
	held bool
	// standing is too.
	standing store.Standing
	// cachedBytes is its memory as of when it was last cached.
	cachedBytes int
	// recent is also used after a step has committed.
	recent recentEvents

	// messages are posted with the next save.
	messages []message
	// alsoSave has more writes for the next save.
	alsoSave []func(*store.Tx) error
	// lookupErr is the failure of a query that the interpreter asked for.
	lookupErr error
}

func newExecution(record *store.Execution) *execution {
	return &execution{record: record}
}

// closing reports whether the execution has ended since it was last saved.
func (x *execution) closing() bool { return x.record.Status == interp.Running && x.Ending() != nil }

// wake has the next save tell a strand's workflow to ask for its effect again.
func (x *execution) wake(strand interp.StrandID) {
	x.messages = append(x.messages, wakeMessage(x.workflow(), strand))
}

// wakeIfClosing follows a change that may have ended the execution from outside its workflow.
func (x *execution) wakeIfClosing() {
	if x.closing() {
		x.wake(interp.Root)
	}
}

// wakeLaterIfClosing follows a step whose effect only a pending request will bring to its workflow. If this
// process dies first, nothing else would wake that workflow, since no strand of a closed execution is overdue.
func (x *execution) wakeLaterIfClosing(strand interp.StrandID) {
	if m := wakeMessage(x.workflow(), strand); x.closing() {
		m.background, m.delay = true, messageLease
		x.messages = append(x.messages, m)
	}
}

func (x *execution) workflow() store.Workflow { return x.record.Workflow() }

// lock locks an execution and takes it out of the cache, so that a change
// that fails halfway leaves nothing behind.
func (e *Engine) lock(tx *store.Tx, id string) (*execution, error) {
	commit, standing, err := tx.LockExecution(id)
	if err != nil {
		return nil, err
	}
	x, err := e.cached(tx, id, commit)
	if err != nil {
		return nil, err
	}
	if x == nil {
		if x, err = e.load(tx, id); err != nil {
			return nil, err
		}
		x.commit = commit
	}
	// A cached execution must not outlast its key.
	if err := tx.CheckOwnKey(x.record.Revision); err != nil {
		return nil, err
	}
	reader := tx.Outside() // a step may outlast tx
	x.World.MachineDeleted, x.held, x.standing = standing.MachineDeleted, standing.Held, standing
	x.World.HasActivity = func(arn string) bool {
		if store.ScopeOf(arn) != store.ScopeOf(x.record.Revision.MachineARN) {
			return false
		}
		found, err := reader.HasActivity(arn)
		x.lookupErr = errors.Join(x.lookupErr, err)
		return found
	}
	return x, stopIfMapRunIsEnding(tx, x)
}

func (e *Engine) load(tx *store.Tx, id string) (*execution, error) {
	record, err := tx.Execution(id)
	if err != nil {
		return nil, err
	}
	machine, err := record.Revision.Machine()
	if err != nil {
		return nil, err
	}
	checkpoints, err := tx.Checkpoints(record)
	if err != nil {
		return nil, err
	}
	x := newExecution(record)
	x.Execution, err = interp.Restore(machine, record.Info(), e.world(record), record.Header, checkpoints)
	if errors.Is(err, interp.ErrNewerFormat) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("the checkpoints of execution %s do not fit together: %w", id, secret.Redact(err))
	}
	if end := x.Ending(); end != nil {
		*end = interp.Ending{Status: record.Status, At: record.ChangedAt, Failure: record.Failure, State: record.FailedState}
		if record.Output != "" {
			end.Output = value.TrustedDoc(record.Output)
		}
	}
	return x, nil
}

func (e *Engine) world(record *store.Execution) interp.World {
	var seed [32]byte
	_, _ = cryptorand.Read(seed[:]) // never fails
	return interp.World{
		Now:         e.store.Now,
		Rand:        rand.New(rand.NewChaCha8(seed)),
		NewToken:    func() string { return newToken(record) },
		Mock:        e.Mocks(record.Revision.MachineName, record.Origin.TestCase),
		History:     true,
		Checkpoints: true,
	}
}

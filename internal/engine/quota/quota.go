// Package quota refuses the starts that would take an account past its quotas.
//
// The quotas are in the store, so all processes go by the same ones. A process asks the
// store for a small allowance of starts at a time, and remembers a refusal for a moment.
package quota

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/store"
)

// A Kind is one of an account's quotas.
type Kind string

// The kinds.
const (
	StartsPerSecond Kind = "starts-per-second"
	OpenExecutions  Kind = "open-executions"
	StoredBytes     Kind = "stored-bytes"
)

// An ExceededError refuses a start.
type ExceededError struct {
	Account string
	Kind    Kind
	Limit   int64
}

func (e *ExceededError) Error() string {
	return fmt.Sprintf("the account %s has reached its quota of %d for %s", e.Account, e.Limit, e.Kind)
}

// An Enforcer admits the starts of one process.
type Enforcer struct {
	store     *store.Store
	onRefusal func(*ExceededError)
	accounts  sync.Map // of an *account by its id, for those that have a quota
}

type account struct {
	quotas atomic.Pointer[store.Account]
	// starting counts the Standard starts that have been admitted, and that the store may not show yet.
	starting atomic.Int64

	mu           sync.Mutex
	starts, open allowance
}

// New returns an Enforcer that knows no quota before [Enforcer.Reload]. It calls onRefusal, if that is not nil.
func New(s *store.Store, onRefusal func(*ExceededError)) *Enforcer {
	return &Enforcer{store: s, onRefusal: onRefusal}
}

// Reload reads the quotas.
func (e *Enforcer) Reload(ctx context.Context) error {
	stored, err := e.store.Read(ctx).Accounts()
	if err != nil {
		return err
	}
	current := map[any]bool{}
	for _, quotas := range stored {
		if quotas.StartsPerSecond == 0 && quotas.OpenExecutions == 0 && quotas.StoredBytes == 0 {
			continue
		}
		a := e.find(quotas.ID)
		if a == nil {
			a = new(account)
		}
		a.quotas.Store(&quotas)
		e.accounts.Store(quotas.ID, a)
		current[quotas.ID] = true
	}
	for id := range e.accounts.Range {
		if !current[id] {
			e.accounts.Delete(id)
		}
	}
	return nil
}

func (e *Enforcer) find(id string) *account {
	found, _ := e.accounts.Load(id)
	a, _ := found.(*account)
	return a
}

// Applies reports whether an account has any quota.
func (e *Enforcer) Applies(account string) bool { return e.find(account) != nil }

// Admit counts a start, or refuses it with an [*ExceededError]. It must not be called within
// a write. Unless there is an error, the caller calls done once the start has committed or failed.
func (e *Enforcer) Admit(ctx context.Context, start store.Start) (done func(), err error) {
	// A start that is repeated must get its usual answer, or its caller would think that nothing runs.
	return e.admit(ctx, start.Revision.MachineARN, start.Revision.Type != store.Express, func() bool {
		_, err := e.store.Read(ctx).ExecutionID(start.ARN)
		return err == nil
	})
}

// AdmitRedrive is [Enforcer.Admit] for a redrive.
func (e *Enforcer) AdmitRedrive(ctx context.Context, executionARN string) (done func(), err error) {
	return e.admit(ctx, executionARN, true, func() bool {
		x, err := e.store.Execution(ctx, executionARN)
		return err == nil && x.Status == interp.Running
	})
}

func (e *Enforcer) admit(ctx context.Context, subject string, isStandard bool, isRepeated func() bool) (done func(), err error) {
	a := e.find(arn.Of(subject).Account)
	if a == nil {
		return func() {}, nil
	}
	a.mu.Lock()
	if err = a.check(ctx, e.store, isStandard); err == nil {
		done = a.take(isStandard)
	}
	a.mu.Unlock()
	if refusal, ok := errors.AsType[*ExceededError](err); ok {
		if isStandard && isRepeated() {
			return func() {}, nil
		}
		if e.onRefusal != nil {
			e.onRefusal(refusal)
		}
	}
	return done, err
}

// Check returns the error that [Enforcer.Admit] would give a start of the machine, and counts nothing.
func (e *Enforcer) Check(ctx context.Context, machine arn.ARN) error {
	a := e.find(machine.Account)
	if a == nil {
		return nil
	}
	start, err := store.WithKeys(ctx, e.store, func(q store.Reader) (store.Start, error) { return q.NewStart(machine) })
	if err != nil {
		return nil // the start itself reports it
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.check(ctx, e.store, start.Revision.Type != store.Express)
}

// check holds an Express start only to the rate, since it is never open in the store.
func (a *account) check(ctx context.Context, s *store.Store, isStandard bool) error {
	q := a.quotas.Load()
	if isStandard {
		if q.StoredBytes > 0 && q.MeasuredBytes >= q.StoredBytes {
			return &ExceededError{q.ID, StoredBytes, q.StoredBytes}
		}
		if ok, err := a.open.ensure(q.OpenExecutions, func() (int64, error) { return a.roomToOpen(ctx, s, q) }); !ok {
			return cmp.Or[error](err, &ExceededError{q.ID, OpenExecutions, q.OpenExecutions})
		}
	}
	if ok, err := a.starts.ensure(q.StartsPerSecond, func() (int64, error) { return reserveStarts(ctx, s, q) }); !ok {
		return cmp.Or[error](err, &ExceededError{q.ID, StartsPerSecond, q.StartsPerSecond})
	}
	return nil
}

func (a *account) take(isStandard bool) (done func()) {
	if a.starts.left--; !isStandard {
		return func() {}
	}
	a.open.left--
	a.starting.Add(1)
	return func() { a.starting.Add(-1) }
}

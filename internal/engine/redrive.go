package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/store"
)

// redriveTokenLife is how long AWS remembers a redrive's client token.
const redriveTokenLife = 15 * time.Minute

// A NotRedrivableError says why a redrive was refused.
type NotRedrivableError struct{ Reason string }

func (e *NotRedrivableError) Error() string { return e.Reason }

// A Redrive asks for an execution to be resumed.
type Redrive struct {
	ARN string
	// ClientToken, if not empty, makes the request safe to repeat.
	ClientToken string
	// Revision, if not nil, is another revision of the execution's machine to go on with.
	Revision *store.Revision
	// DryRun only checks the request and says what would run.
	DryRun bool
}

// Redriven is the answer to a Redrive.
type Redriven struct {
	At time.Time
	// Resumes is empty when the request only repeats an earlier one.
	Resumes []interp.Resumption
}

var errDryRun = errors.New("dry run")

// RedriveExecution reopens an execution under a new generation, and has a new workflow started for it.
// It returns [ErrHeld] until it is known what a restart lost, since that may include a redrive of the same execution.
func (e *Engine) RedriveExecution(ctx context.Context, request Redrive) (answer Redriven, err error) {
	if arn.Of(request.ARN).Kind() == arn.Express {
		return Redriven{}, &NotRedrivableError{expressReason}
	}
	id, err := e.store.Read(ctx).ExecutionID(request.ARN)
	if err != nil {
		return Redriven{}, err
	}
	do := func(tx *store.Tx, x *execution) (err error) {
		answer = Redriven{}
		if answer.At, err = tx.RedrivenWith(x.record, request.ClientToken, e.store.Now().Add(-redriveTokenLife)); !errors.Is(err, store.ErrNotFound) {
			return err
		}
		if x.record.Origin.Child != nil {
			return &NotRedrivableError{"The execution is the child of a Map Run, and is redriven with its parent"}
		}
		if answer.Resumes, err = x.redrive(tx, request.Revision); err != nil {
			return err
		}
		if request.DryRun {
			return errDryRun
		}
		if err := refuseAfterRestart(tx.Reader); err != nil {
			return err
		}
		answer.At = x.RedrivenAt
		return x.reopen(tx, x.RedrivenAt.UnixMilli(), request.ClientToken)
	}
	err = e.store.Write(ctx, func(tx *store.Tx) error { return e.change(tx, id, func(x *execution) error { return do(tx, x) }) })
	if errors.Is(err, errDryRun) {
		err = nil
	}
	return answer, err
}

const (
	machineDeletedReason = "State machine is in DELETING status"
	expressReason        = "Execution is an Express execution"
)

// WhyNotRedrivable returns the reason that RedriveExecution would give for refusing an execution, or "" if it would not.
func (e *Engine) WhyNotRedrivable(ctx context.Context, record *store.Execution) (string, error) {
	if arn.Of(record.ARN).Kind() == arn.Express {
		return expressReason, nil
	}
	if active, err := e.store.Read(ctx).IsActive(record.Revision); !active {
		return machineDeletedReason, err
	}
	if reason := interp.WhyNotRedrivable(record.Status, record.LastEventID, record.Origin.Limits, record.StartedAt, record.ChangedAt, e.store.Now()); reason != "" {
		return reason, nil
	}
	if erasing, err := e.store.Read(ctx).IsErasing(record.ExecutionID); !erasing {
		return "", err
	}
	return erasingReason, nil
}

// RedriveStatus returns AWS's word for whether an execution can be redriven. The reason is empty if it can.
func RedriveStatus(whyNot string, isChild bool) string {
	switch {
	case whyNot != "":
		return "NOT_REDRIVABLE"
	case isChild:
		return "REDRIVABLE_BY_MAP_RUN"
	default:
		return "REDRIVABLE"
	}
}

// redrive resumes the execution in memory, on another revision if that is not nil.
func (x *execution) redrive(tx *store.Tx, revision *store.Revision) ([]interp.Resumption, error) {
	current := x.record.Revision
	flow, err := tx.KeepActive(current)
	if errors.Is(err, store.ErrMachineDeleting) || errors.Is(err, store.ErrNotFound) {
		return nil, &NotRedrivableError{machineDeletedReason}
	} else if err != nil {
		return nil, err
	}
	if erasing, err := tx.IsErasing(x.record.ExecutionID); erasing || err != nil {
		return nil, cmp.Or[error](err, &NotRedrivableError{erasingReason})
	}
	var correction *interp.Correction
	if revision != nil && revision.ID != current.ID {
		if revision.MachineID != current.MachineID {
			return nil, &NotRedrivableError{"The revision belongs to another state machine"}
		}
		if revision.Encryption.KeyID != current.Encryption.KeyID {
			return nil, &NotRedrivableError{"The revision has another encryption key"}
		}
		revision, err := tx.Unseal(revision)
		if err != nil {
			return nil, err
		}
		machine, err := revision.Machine()
		if err != nil {
			return nil, err
		}
		correction = &interp.Correction{Machine: machine, RoleARN: revision.RoleARN, FromRevision: current.ID, ToRevision: revision.ID}
		x.record.Revision, x.record.RevisionID = revision, revision.ID
	}
	resumes, err := x.Redrive(correction)
	if err != nil {
		return nil, &NotRedrivableError{err.Error()}
	}
	x.alsoSave = append(x.alsoSave, func(tx *store.Tx) error { return x.queueIfCapped(tx, flow) })
	return resumes, nil
}

// reopen writes the new generation of an execution that has been redriven in memory, and asks for its workflow.
func (x *execution) reopen(tx *store.Tx, epoch int64, clientToken string) error {
	record := x.record
	record.Status, record.Redrives, record.Epoch, record.RedrivenAt = interp.Running, record.Redrives+1, epoch, x.RedrivenAt
	x.startWorkflow()
	return tx.ReopenExecution(record, clientToken)
}

package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/task"
)

const (
	// maxFreshMessages is how many new messages wait for the Outbox to queue them. Any more wait in the table.
	maxFreshMessages = 4096
	// messageLease is how long a message is left to whoever has it, before it is offered again, unless they renew it.
	messageLease = 5 * time.Second
)

// A message is one that is about to be posted to the outbox.
type message struct {
	store.Message
	// background leaves it to the workers' first look at the table after the delay, so that it delays no fresh message.
	background bool
	delay      time.Duration
}

func newMessage(kind store.MessageKind, workflow store.Workflow) message {
	return message{Message: store.Message{Kind: kind, Workflow: workflow}}
}

func wakeMessage(workflow store.Workflow, strand interp.StrandID) message {
	m := newMessage(store.WakeStrand, workflow)
	m.Strand = strand
	return m
}

func cancelMessage(workflow store.Workflow, revision *store.Revision, job interp.Job) message {
	m := newMessage(store.CancelJob, workflow)
	m.Job, m.RoleARN, m.Region = &job, revision.RoleARN, revision.Region
	m.JobKey = store.JobKey{Encryption: revision.Encryption, MachineARN: revision.MachineARN}
	return m
}

// workflowsOf returns those unanswered calls that may have started a native workflow, as if they had.
func (e *Engine) workflowsOf(unanswered []interp.Job) (started []interp.Job) {
	for _, job := range unanswered {
		if e.startsWorkflow(job) {
			job.Submitted = task.Running.Text()
			started = append(started, job)
		}
	}
	return started
}

func (e *Engine) startsWorkflow(job interp.Job) bool {
	starts := e.options.StartsWorkflow
	return starts != nil && starts(task.Call{Resource: job.Resource, Parameters: job.Parameters})
}

func (e *Engine) post(tx *store.Tx, m message) error {
	if m.ID = cmp.Or(m.ID, store.NewID()); m.background {
		return tx.InsertMessage(&m.Message, m.delay)
	}
	tx.AfterCommit(func() {
		select {
		case e.fresh <- m.Message:
		default:
		}
	})
	return tx.InsertMessage(&m.Message, messageLease)
}

// FreshMessages yields the messages that this process commits, as it commits them.
func (e *Engine) FreshMessages() <-chan store.Message { return e.fresh }

// OverdueMessages leases the oldest messages that nobody has acknowledged in time.
// It leaves out those that it cannot read, which come due again like any other.
func (e *Engine) OverdueMessages(ctx context.Context, limit int) (messages []store.Message, err error) {
	for now := e.store.Now(); len(messages) == 0 && err == nil; {
		leased, leaseErr := e.store.LeaseMessages(ctx, now, messageLease, limit)
		if leaseErr != nil || len(leased) == 0 {
			return nil, leaseErr
		}
		for _, m := range leased {
			switch {
			case m.Err == nil:
				messages = append(messages, m.Message)
			case isRevoked(m.Err):
				e.reportJobLeft(m.Message, m.Err)
				err = errors.Join(err, e.store.Acknowledge(ctx, []string{m.ID}))
			default:
				e.options.Logger.Warn("could not read a message of the outbox; it will be tried again", zap.String("id", m.ID), zap.Error(m.Err))
			}
		}
	}
	return messages, err
}

// awaitsDelivery reports whether an execution has no workflow yet only because its start waits its turn in the outbox.
func (e *Engine) awaitsDelivery(ctx context.Context, executionID string) (bool, error) {
	return e.store.Read(ctx).HasMessage(executionID)
}

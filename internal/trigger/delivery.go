package trigger

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/codec"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/task"
)

// A Delivery is one payload for one target.
type Delivery struct {
	Cause   store.Cause `json:"cause"`
	Target  Target      `json:"target"`
	Payload string      `json:"payload"`

	// Name, if not empty, names the execution in place of the delivery's id.
	Name string `json:"name,omitzero"`
	// ExecutionARN is the execution whose data the payload holds, if any. The
	// delivery, and the execution that it starts, are erased with that one.
	ExecutionARN string `json:"executionArn,omitzero"`
	// TraceHeader is for the execution that it starts.
	TraceHeader string `json:"traceHeader,omitzero"`
	// DeadLetter, if not empty, goes to the dead-letter queue in place of the payload.
	DeadLetter string `json:"deadLetter,omitzero"`
	// Attributes are added to the dead letter's, to say which firing it came from.
	Attributes map[string]string `json:"attributes,omitzero"`
	// Refusal, if not nil, fails the delivery untried, as when no payload could be made.
	Refusal *Failure `json:"refusal,omitzero"`

	// maxReplyBytes, if not zero, replaces the limit on the result of a call.
	maxReplyBytes int
	// queuedAt is zero unless it is made from its row in the store.
	queuedAt time.Time
	// patience is how long a start may wait for its account's quotas.
	patience time.Duration
}

// ID returns a UUID that is the same whenever the firing is repeated.
func (v *Delivery) ID() string {
	return uuid.NewSHA1(uuid.NameSpaceURL, fmt.Appendf(nil, "%q %q %q", v.Cause.TriggerARN, v.Cause.ID, v.Target.ID)).String()
}

// call returns a call as the target's role, with no resource yet.
func (v *Delivery) call() task.Call {
	return task.Call{
		Key: v.ID(), ExecutionARN: v.Cause.TriggerARN, ExecutionRole: v.Target.RoleARN,
		Region: arn.Of(v.Cause.TriggerARN).Region, TriggerDepth: v.Cause.Depth, MaxPayloadBytes: v.maxReplyBytes, QueuedAt: v.queuedAt,
	}
}

// Deliver sees to it that a delivery is made if tx commits. Its error is never the target's.
func (d *Dispatcher) Deliver(tx *store.Tx, v Delivery) error {
	start, err := d.prepareStartIn(tx, new(v.numbered(1)))
	if errors.As(err, new(*codec.MissingKeyError)) {
		return err // the write fetches the key, and begins again
	}
	if err == nil {
		if err = d.startStandard(tx, start); !errors.As(err, new(*Failure)) {
			firedAt := d.store.Now()
			tx.AfterCommit(func() { d.note(v.Cause.TriggerARN, firedAt, Delivered) })
			return err
		}
	}
	return queue(tx, v) // if something is wrong, a worker meets it too, and applies the retry policy
}

var errLeftToWorkers = errors.New("only a worker makes this delivery")

// prepareStartIn returns a start that cannot fail or hold up the rest of a write, as a machine's own key or a quota could.
func (d *Dispatcher) prepareStartIn(tx *store.Tx, v *Delivery) (start store.Start, err error) {
	if v.Target.Kind() != ToMachine || v.Refusal != nil || d.options.Engine.Quotas().Applies(arn.Of(v.Target.ARN).Account) {
		return start, errLeftToWorkers
	}
	if start, err = d.prepareStart(tx.Reader, v); err != nil {
		return start, err
	}
	if start.Revision.Type == store.Express || start.Revision.HasOwnKey() {
		return start, errLeftToWorkers
	}
	if start.Revision, err = tx.Unseal(start.Revision); err == nil {
		_, err = start.Revision.Machine()
	}
	return start, err
}

// queue leaves a delivery to the workers.
func queue(tx *store.Tx, v Delivery) error {
	return tx.InsertDelivery(store.Delivery{ID: v.ID(), TriggerARN: v.Cause.TriggerARN, TargetARN: v.Target.ARN, ExecutionARN: v.ExecutionARN}, &v)
}

// Keep stores a delivery as failed without trying it, for an operator to send or not.
func (d *Dispatcher) Keep(tx *store.Tx, v Delivery, why Failure) error {
	if err := queue(tx, v); err != nil {
		return err
	}
	return tx.UpdateDelivery(store.Delivery{ID: v.ID(), FailedAt: d.store.Now(), Failure: asl.NewFailure(why.Code, why.Message)})
}

// Note records a firing of a trigger whose own source tries again after an error, as a queue or a webhook's caller does.
func (d *Dispatcher) Note(triggerARN string, firedAt time.Time, err error) {
	if err != nil {
		d.note(triggerARN, firedAt, Failed)
	} else {
		d.note(triggerARN, firedAt, Delivered)
	}
}

// attempt hands a payload to its target. If the target is a Standard machine or one of
// Stepstead's buses, alsoWrite is part of the same commit, and its error undoes the attempt.
func (d *Dispatcher) attempt(ctx context.Context, v *Delivery, alsoWrite func(*store.Tx) error) (executionARN string, err error) {
	switch kind := v.Target.Kind(); {
	case v.Refusal != nil:
		return "", v.Refusal
	case kind == ToMachine:
		return d.start(ctx, v, alsoWrite)
	case kind == ToBus:
		if isOwn, err := d.isOwnBus(ctx, v); err != nil {
			return "", err
		} else if isOwn {
			return "", d.putOnOwnBus(ctx, v, alsoWrite)
		}
	}
	return "", d.callTarget(ctx, v)
}

package trigger

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/chore"
	"github.com/stepstead/stepstead/internal/secret"
	"github.com/stepstead/stepstead/internal/store"
)

const (
	// A lease outlasts an attempt together with its dead letter.
	attemptTimeout, deadLetterTimeout, lease = 10 * time.Second, 4 * time.Second, 15 * time.Second

	// MaxRetries and MaxAge are the limits and the defaults of AWS's retry policy.
	MaxRetries, MaxAge = 185, 24 * time.Hour
	// With this pause, MaxRetries take about MaxAge.
	longestPause = 10 * time.Minute
)

// Run makes the deliveries that are due, until ctx ends. It then waits for the attempts in progress.
func (d *Dispatcher) Run(ctx context.Context) {
	queued := d.store.Subscribe(store.DeliveriesTopic)
	defer queued.Close()
	var running sync.WaitGroup
	defer running.Wait()
	slots := attemptSlots{memory: d.options.Engine.CallMemory(), byTrigger: map[string]int{}}

	chore.Every(ctx, store.RecheckInterval, d.options.Logger, "look for deliveries", func(ctx context.Context) error {
		for ctx.Err() == nil {
			limit, busyTriggers := slots.room()
			leased, err := d.lease(ctx, limit, busyTriggers)
			if err != nil {
				return err
			}
			for _, row := range leased {
				release := slots.take(row)
				running.Go(func() {
					d.deliverLeased(context.WithoutCancel(ctx), row)
					release()
					queued.WakeNext()
				})
			}
			if len(leased) < max(limit, 1) {
				select {
				case <-queued.C:
				case <-time.After(store.RecheckInterval):
				case <-ctx.Done():
				}
			}
		}
		return nil
	})
}

func (d *Dispatcher) lease(ctx context.Context, limit int, busyTriggers []string) ([]store.Delivery, error) {
	if limit == 0 {
		return nil, nil
	}
	// After a restart of the database, a row may be one that was delivered in a commit which is lost.
	if restarts, err := d.store.Read(ctx).Restarts(); len(restarts) > 0 || err != nil {
		return nil, err
	}
	leased, err := d.store.LeaseDeliveries(ctx, busyTriggers, lease, limit)
	if len(leased) == 0 || err != nil {
		return nil, err
	}
	lostUntil, err := d.store.Read(ctx).LostUntil()
	for i := 0; i < len(leased) && err == nil; i++ {
		if row := leased[i]; !row.QueuedAt.After(lostUntil) {
			err = d.withhold(ctx, row)
		}
	}
	return slices.DeleteFunc(leased, func(row store.Delivery) bool { return !row.QueuedAt.After(lostUntil) }), err
}

// withhold leaves to an operator a delivery that was pending when the database went back in time.
func (d *Dispatcher) withhold(ctx context.Context, row store.Delivery) error {
	row.FailedAt = d.store.Now()
	row.Failure = asl.NewFailure(storeRestored, "The database has gone back to an earlier time, so the delivery may have been made already.")
	return d.store.Write(ctx, func(tx *store.Tx) error {
		tx.AfterCommit(func() { d.note(row.TriggerARN, row.QueuedAt, Failed) })
		tx.Notify(store.DeliveriesTopic) // more may be due
		return tx.UpdateDelivery(row)
	})
}

// errSettled undoes an attempt whose row is gone: another worker has delivered it, or it has been erased.
var errSettled = errors.New("the delivery has been settled")

// deliverLeased makes one attempt, and records what came of it. If it cannot, the lease runs out and the attempt is repeated.
func (d *Dispatcher) deliverLeased(ctx context.Context, row store.Delivery) {
	var v Delivery
	deleted := false
	deleteRow := func(tx *store.Tx) (err error) {
		if deleted, err = tx.DeleteDelivery(row.ID); !deleted && err == nil {
			return errSettled
		}
		return err
	}
	err := secret.WithoutPanic(func() error {
		ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
		defer cancel()
		if err := d.store.OpenDelivery(ctx, row, &v); err != nil {
			return err
		}
		v = v.numbered(row.Attempts)
		v.queuedAt = row.QueuedAt
		_, err := d.attempt(ctx, &v, deleteRow)
		return err
	})
	result := Delivered
	if err != nil && !errors.Is(err, errSettled) {
		result, deleted = d.applyRetryPolicy(ctx, &row, &v, err), false
	}
	switch {
	case result == Retrying || result == Failed:
		err = d.store.Write(ctx, func(tx *store.Tx) error { return tx.UpdateDelivery(row) })
	case !deleted:
		err = d.store.Write(ctx, deleteRow)
	}
	if err == nil {
		d.note(row.TriggerARN, row.QueuedAt, result)
	} else if !errors.Is(err, errSettled) {
		d.options.Logger.Warn("could not record what came of a delivery", zap.String("trigger", row.TriggerARN), zap.Error(err))
	}
}

// applyRetryPolicy decides what becomes of a delivery whose attempt has failed, and puts that in its row.
func (d *Dispatcher) applyRetryPolicy(ctx context.Context, row *store.Delivery, v *Delivery, err error) Result {
	fields := []zap.Field{zap.String("trigger", row.TriggerARN), zap.String("target", row.TargetARN), zap.String("delivery", row.ID)}
	failure, isTargets := errors.AsType[*Failure](err)
	if !isTargets {
		failure = &Failure{Code: internalError, Message: "The attempt failed because of a fault in the worker, whose log tells more."}
		d.options.Logger.Warn("could not make a delivery", append(fields, zap.Error(err))...)
	}
	now, retries := d.store.Now(), row.Attempts-1
	pause := min(time.Second<<min(retries, 10), longestPause)
	if failure.Code == quotaExceeded {
		pause = min(max(now.Sub(row.QueuedAt), time.Second), longestQuotaPause)
	}
	row.DueAt, row.Failure = now.Add(pause/2+rand.N(pause/2)), asl.NewFailure(failure.Code, failure.Message)
	if row.Untried = failure.Code == atLimit || failure.Code == quotaExceeded; failure.Code == atLimit {
		row.DueAt = now
	}

	oneLine := strings.Join(strings.Fields(failure.Message), " ") // a mapped queue may make it a header
	attributes := map[string]string{"TARGET_ARN": row.TargetARN, "ERROR_CODE": failure.Code, "ERROR_MESSAGE": oneLine, "RETRY_ATTEMPTS": strconv.Itoa(retries)}
	switch {
	case failure.Permanent:
	case isTargets && !row.Untried && retries >= *cmp.Or(v.Target.MaxRetries, new(MaxRetries)):
		attributes["EXHAUSTED_RETRY_CONDITION"] = "MaximumRetryAttempts"
	case row.DueAt.Sub(row.QueuedAt) > cmp.Or(time.Duration(v.Target.MaxAgeSeconds)*time.Second, MaxAge):
		attributes["EXHAUSTED_RETRY_CONDITION"] = "MaximumEventAgeInSeconds"
	case failure.Code == atLimit:
		row.DueAt = row.QueuedAt // so that it comes before later ones
		return Retrying
	default:
		return Retrying
	}
	if v.Target.DeadLetterARN != "" {
		if err = d.sendDeadLetter(ctx, v, attributes); err == nil {
			return DeadLettered
		}
		row.Failure = asl.NewFailure(failure.Code, failure.Message+" The dead-letter queue did not take it either: "+err.Error())
	}
	row.FailedAt = now
	d.options.Logger.Error("gave up a delivery; it is kept, and can be sent again", append(fields, zap.String("code", failure.Code))...)
	return Failed
}

func (d *Dispatcher) sendDeadLetter(ctx context.Context, v *Delivery, attributes map[string]string) error {
	ctx, cancel := context.WithTimeout(ctx, deadLetterTimeout)
	defer cancel()
	maps.Copy(attributes, v.Attributes)
	asAttribute := func(text string) any { return value.NewObject(2).Set("DataType", "String").Set("StringValue", text) }
	message := value.NewObject(3).Set("MessageBody", cmp.Or(v.DeadLetter, v.Payload, "{}")).Set("MessageAttributes", objectOf(attributes, asAttribute))
	_, err := d.submit(ctx, v, toQueue(v.Target.DeadLetterARN, message))
	return err
}

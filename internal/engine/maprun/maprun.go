// Package maprun drives Map Runs, the work of Distributed Map states.
//
// A Map Run is a table of children in the store, and whoever claims it
// ([engine.MapRunClaim]) takes it through these phases:
//
//	read       the items become pending children, up to a thousand to a commit
//	dispatch   children start as its [interp.Schedule] allows, until that has a final status
//	close      those that still run are stopped, and the results gathered or exported
//
// A Standard child is an execution with a workflow of its own, which reports its
// ending to the table in the commit that closes it. An Express child runs here,
// in memory, and runs again if this process dies. Nothing else is kept in memory,
// so another worker can take over at any point.
package maprun

import (
	"context"
	"errors"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"go.uber.org/zap"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/engine/express"
	"github.com/stepstead/stepstead/internal/integration/dataset"
	"github.com/stepstead/stepstead/internal/memory"
	"github.com/stepstead/stepstead/internal/secret"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/task"
)

// recheck is how often an owner looks at the store without being notified, or tries it again.
const recheck = time.Second

// Options is what a Driver works with.
type Options struct {
	Engine  *engine.Engine
	Express *express.Runner
	S3      *dataset.S3
	// Access returns the credentials of a call's role for an action, if the role is allowed it.
	Access func(ctx context.Context, call task.Call, action, resourceARN string) (aws.CredentialsProvider, error)
	// WorkerID is the id of this process's lease.
	WorkerID string
	Logger   *zap.Logger
}

// A Driver drives the Map Runs of one worker. It is safe for concurrent use.
type Driver struct {
	Options
	// starting has a place for each Standard child that no worker has picked up yet.
	starting chan struct{}
	// longestStart frees the place of a child that has gone astray, so that it holds back no other.
	longestStart time.Duration
	// releaseAfter is how long a Map Run stays claimed with nothing to do. Waking it costs a signal and an activity.
	releaseAfter time.Duration
}

// New returns a Driver.
func New(options Options) *Driver {
	return &Driver{Options: options, starting: make(chan struct{}, maxStarting), longestStart: 2 * time.Second, releaseAfter: 5 * time.Second}
}

// A mapRun is one that this worker has claimed.
type mapRun struct {
	*Driver
	claim   *engine.MapRunClaim
	changed <-chan struct{}
	// draining is closed when the worker is to take no more work.
	draining <-chan struct{}
	// buffers is the memory of its reader or its writer.
	buffers *memory.Reservation
}

// errIdle ends the dispatching of a Map Run that can only wait.
var errIdle = errors.New("the Map Run is idle")

// Drive takes the Map Run that an event of an execution started as far as it can
// go. It returns when that has closed, or else when it is idle and its workflow
// will be woken. Only one call at a time may name a Map Run.
func (d *Driver) Drive(ctx context.Context, executionID string, event int64, draining <-chan struct{}) (closed bool, err error) {
	claim, err := d.Engine.ClaimMapRun(ctx, executionID, event, d.WorkerID)
	if errors.Is(err, engine.ErrMapRunEnded) || errors.Is(err, store.ErrNotFound) {
		return true, nil
	} else if claim == nil {
		return false, err
	}
	changed := claim.Subscribe()
	defer changed.Close()

	r := &mapRun{Driver: d, claim: claim, changed: changed.C, draining: draining, buffers: d.Engine.CallMemory().Reserve()}
	if err == nil {
		err = secret.WithoutPanic(func() error { return r.drive(ctx) })
	}
	switch {
	case err == nil:
		return true, nil
	case errors.Is(err, errIdle):
		return false, nil
	default:
		if !errors.Is(err, task.ErrWorkerStopping) && ctx.Err() == nil {
			d.Logger.Warn("could not drive a Map Run; it will be tried again", zap.String("mapRun", claim.ARN), zap.Error(err))
		}
		// Otherwise no other would take over while this worker lives.
		_ = r.retry(ctx, "release", claim.Release) // it fails only if one has, or this worker is ending
		return false, err
	}
}

func (r *mapRun) drive(ctx context.Context) (err error) {
	if r.claim.Phase == interp.Reading && !r.claim.Decided() {
		err = r.read(ctx)
	}
	for err == nil && r.claim.Phase == interp.Requeueing {
		err = r.claim.Requeue(ctx)
	}
	if err != nil {
		return err
	}
	dispatch := r.dispatchStandard
	if r.claim.Express {
		dispatch = r.dispatchExpress
	}
	if err := dispatch(ctx); err != nil {
		return err
	}
	return r.close(ctx)
}

func (r *mapRun) isDraining() bool {
	select {
	case <-r.draining:
		return true
	default:
		return false
	}
}

// retry repeats do through faults of the store, for as long as this worker has the claim.
func (r *mapRun) retry(ctx context.Context, what string, do func(context.Context) error) error {
	for failures := 0; ; failures++ {
		err := do(ctx)
		if err == nil || errors.Is(err, engine.ErrMapRunClaimed) || errors.Is(err, store.ErrNotFound) {
			return err
		}
		if failures == 0 && ctx.Err() == nil {
			r.Logger.Warn("could not "+what+" a Map Run; it will be tried again", zap.String("mapRun", r.claim.ARN), zap.Error(err))
		}
		select {
		case <-time.After(recheck):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// s3 returns a client that acts as the parent's role.
func (r *mapRun) s3() *dataset.Client {
	parent := r.claim.Parent
	call := task.Call{State: r.claim.Plan.State, ExecutionARN: parent.ARN, ExecutionRole: parent.Revision.RoleARN, Region: parent.Revision.Region}
	client := r.S3.As(arn.Of(parent.ARN).Partition, call.Region, func(ctx context.Context, action, resourceARN string) (aws.CredentialsProvider, error) {
		return r.Access(ctx, call, action, resourceARN)
	})
	client.Reserve = func(ctx context.Context, bytes int) error {
		// A dataset within the documented limits must not fail for its size. One that is larger than the share has all of it.
		return r.Engine.AwaitMemory(ctx, parent.ExecutionID, r.buffers, min(bytes, r.Engine.CallMemory().Share()))
	}
	return client
}

package express

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/chore"
	"github.com/stepstead/stepstead/internal/store"
)

const (
	// upkeepInterval is the pause between looks for orphans, and between tries at the store.
	upkeepInterval = time.Second
	// maxReruns is how often an execution is run again after a crash, which it may itself have caused.
	maxReruns = 5
)

// Start begins an execution and returns when it began. From then on it runs to
// its end, here or after a crash elsewhere. Equal starts are separate executions.
// That of a paused machine begins once the machine is resumed.
func (r *Runner) Start(ctx context.Context, start store.Start) (startedAt time.Time, err error) {
	if start.Revision, err = r.store.Unseal(ctx, start.Revision); err != nil {
		return time.Time{}, err
	}
	if err := r.checkRole(start.Revision.RoleARN); err != nil {
		return time.Time{}, err
	}
	x, err := r.admit(ctx, r.memory.Reserve(), start.Input)
	if err != nil {
		return time.Time{}, err
	}
	accepted, err := r.store.AcceptExpress(ctx, r.options.WorkerID, start)
	if startedAt = time.Now(); err != nil || accepted.Paused {
		x.release()
		return startedAt, err
	}
	go r.runAccepted(x, accepted, startedAt)
	return startedAt, nil
}

// Run adopts the executions of workers that are gone, until ctx ends. It then
// refuses new executions and gives the others their grace. Asynchronous ones that
// outlast it stay in the store, for whichever worker outlives this one's lease.
func (r *Runner) Run(ctx context.Context) {
	chore.Every(ctx, upkeepInterval, r.options.Logger, "look for interrupted Express executions", func(ctx context.Context) error {
		return errors.Join(r.noteDeletions(ctx), r.adoptOrphans(ctx))
	})

	idle := r.slots.close()
	// An orderly stop is no sign that these executions are harmful. This comes before the grace, which the store may not outlast.
	if !r.slots.empty() {
		excusing, cancel := context.WithTimeout(context.WithoutCancel(ctx), upkeepInterval)
		defer cancel()
		if err := r.store.UncountReruns(excusing, r.options.WorkerID); err != nil {
			r.options.Logger.Warn("could not hand over the Express executions; they will be treated as after a crash", zap.Error(err))
		}
	}
	select {
	case <-idle:
	case <-time.After(r.options.Grace):
	}
	r.halt(ErrStopping)
	<-idle
}

func (r *Runner) adoptOrphans(ctx context.Context) error {
	// Holding a slot during the look would throttle a start for nothing.
	for after := ""; r.mayAdopt(); {
		orphan, err := r.options.Engine.AdoptExpress(ctx, r.options.WorkerID, after)
		if errors.Is(err, store.ErrNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		if after = orphan.ID; orphan.MachineDeleted || orphan.Reruns > maxReruns {
			if err := r.giveUp(ctx, orphan); err != nil {
				return err
			}
			continue
		}
		if orphan.Reruns > 0 {
			r.options.Logger.Info("running an interrupted Express execution again", zap.String("execution", orphan.ARN), zap.Int("rerun", orphan.Reruns))
		}
		x := &execution{runner: r, memory: r.memory.Reserve()}
		x.memory.Set(startingBytes(orphan.Input))
		r.slots.seize()
		go r.runAccepted(x, orphan, time.Now()) // with its five minutes afresh
	}
	return nil
}

func (r *Runner) mayAdopt() bool {
	return (r.options.MayAdopt == nil || r.options.MayAdopt()) && r.slots.free() && r.memory.Room() > 0
}

func (r *Runner) giveUp(ctx context.Context, orphan store.ExpressStart) error {
	why := "it has been interrupted too often"
	if orphan.MachineDeleted {
		why = "its machine has been deleted"
	}
	if err := r.forget(ctx, orphan); err != nil {
		return err
	}
	r.options.Logger.Error("an interrupted Express execution has failed, because "+why, zap.String("execution", orphan.ARN))
	now := time.Now()
	r.options.Counter.Closed(closureOf(&orphan.Start, now, interp.Ending{Status: interp.Failed, At: now, Failure: asl.NewFailure(asl.ErrorRuntime, why)}))
	return nil
}

// runAccepted runs an execution that has been admitted, and then has the store forget it.
func (r *Runner) runAccepted(x *execution, accepted store.ExpressStart, startedAt time.Time) {
	defer x.release()
	x.start, x.atLeastOnce, x.throttles, x.machineDeleted = accepted.Start, true, false, r.deletions.watch(accepted.ID)
	defer r.deletions.forget(accepted.ID)
	err := x.begin(r.lifetime, startedAt)
	if err == nil {
		err = x.finish(r.lifetime)
	}
	if errors.Is(err, ErrStopping) {
		return
	}
	if err != nil {
		// It would fail in the same way each time, so it is not kept.
		r.options.Logger.Error("cannot run an Express execution", zap.String("execution", accepted.ARN), zap.Error(err))
	}
	_ = r.forget(r.lifetime, accepted) // it fails only when the Runner stops
}

// forget removes an execution from the store, and tries until ctx ends.
func (r *Runner) forget(ctx context.Context, ended store.ExpressStart) error {
	for {
		err := r.store.FinishExpress(ctx, ended.ID)
		if err == nil {
			return nil
		}
		r.options.Logger.Warn("cannot record the end of an Express execution", zap.String("execution", ended.ARN), zap.Error(err))
		if err := chore.Sleep(ctx, upkeepInterval); err != nil {
			return err
		}
	}
}

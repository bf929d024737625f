package deploy

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/chore"
)

// deletionTimeout bounds the wait for a deleted machine, which lasts until its executions reach their next state.
const deletionTimeout = 2 * time.Minute

// Apply carries out a plan, unless it has problems. If it fails, a new plan has the work that is left.
func (p *Plan) Apply(ctx context.Context) error {
	if err := p.Err(); err != nil {
		return err
	}
	for _, r := range p.resources {
		if r.awaitsDeletion {
			if err := r.awaitDeletion(ctx); err != nil {
				return r.explain(err)
			}
		}
	}
	for s := busStage; s <= triggerStage; s++ {
		for _, action := range []Action{Create, Replace, Update} {
			if err := p.apply(ctx, s, action); err != nil {
				return err
			}
		}
	}
	for s := triggerStage; s >= busStage; s-- {
		if err := p.apply(ctx, s, Delete); err != nil {
			return err
		}
	}
	p.Applied = true
	return nil
}

func (p *Plan) apply(ctx context.Context, s stage, action Action) error {
	return each(p.resources, func(_ int, r *resource) error {
		for i := 0; r.stage == s && r.Action == action && i < len(r.steps); i++ {
			if err := r.steps[i].run(ctx); err != nil {
				return r.explain(err)
			}
		}
		return nil
	})
}

// A redactedError is an error with its secrets hidden.
type redactedError struct {
	text  string
	cause error
}

func (e *redactedError) Error() string { return e.text }
func (e *redactedError) Unwrap() error { return e.cause }

func (r *resource) explain(err error) error {
	return &redactedError{r.options.Redact(fmt.Sprintf("%s %s: %v\nThe same command again does what is left.", r.Action, r.subject(), err)), err}
}

func (r *resource) awaitDeletion(ctx context.Context) error {
	for deadline := time.Now().Add(deletionTimeout); time.Now().Before(deadline); {
		m, err := wire.DescribeMachine.Call(ctx, r.api, wire.DescribeMachineInput{MachineARN: r.ARN, IncludedData: wire.MetadataOnly})
		if isMissing(err) || (err == nil && m.Status != deleting) {
			return nil
		} else if err != nil {
			return err
		}
		if err := chore.Sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
	return errors.New("the old machine is still being deleted, because executions of it are running. Stop them, or wait")
}

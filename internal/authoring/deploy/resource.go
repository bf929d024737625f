package deploy

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/stepstead/stepstead/internal/api/wire"
)

// A resource is the plan for one machine, activity or trigger.
type resource struct {
	Change
	*region
	stack *Stack
	stage stage
	// tag and untag are the operations for its kind.
	tag, untag wire.Operation[wire.TagsInput, wire.Empty]
	// definition is the one that is wanted. It is empty for an activity and for a removal.
	definition string

	// tags and managed are as the server has them. They are empty for a new resource.
	tags                tags
	managed, willManage managed

	steps             []step
	needs             []wire.Need
	routes            []wire.CallRoute
	problems, skipped []string
	// awaitsDeletion says that an earlier machine of this name is still being deleted.
	awaitsDeletion bool
}

// A stage is a group of resources that are applied together. Each may need those of the stages before it.
type stage int

const (
	busStage stage = iota // and whatever else only serves triggers
	machineStage
	triggerStage
)

// A step is one request, or one wait. Its check is nil if there is nothing left to check.
type step struct {
	check func(context.Context) (wire.CheckRequestOutput, error)
	run   func(context.Context) error
}

func (r *resource) detail(format string, args ...any) {
	r.Details = append(r.Details, fmt.Sprintf(format, args...))
}

func (r *resource) refuse(format string, args ...any) {
	if problem := fmt.Sprintf(format, args...); !slices.Contains(r.problems, problem) {
		r.problems = append(r.problems, problem)
	}
}

func (r *resource) skip(format string, args ...any) {
	r.skipped = append(r.skipped, fmt.Sprintf(format, args...))
}

// send adds a request to the plan.
func send[In, Out any](r *resource, op wire.Operation[In, Out], in In) {
	sendLater(r, op, func() In { return in }, func(Out) {})
}

// sendLater is for a request that depends on an earlier reply, or whose reply a later one needs.
func sendLater[In, Out any](r *resource, op wire.Operation[In, Out], request func() In, use func(Out)) {
	r.steps = append(r.steps, step{
		check: func(ctx context.Context) (wire.CheckRequestOutput, error) { return check(ctx, r.api, op, request()) },
		run: func(ctx context.Context) error {
			out, err := op.Call(ctx, r.api, request())
			if err == nil {
				use(out)
			}
			return err
		},
	})
}

// checkSteps turns each request that the server would refuse into a problem.
func (r *resource) checkSteps(ctx context.Context) error {
	for _, s := range r.steps {
		if s.check == nil {
			continue
		}
		checked, err := s.check(ctx)
		if err := r.noteRefusal(err); err != nil {
			return err
		}
		r.note(checked)
	}
	return nil
}

// noteRefusal records a refusal as a problem, and returns any other error.
func (r *resource) noteRefusal(err error) error {
	if refusal, ok := errors.AsType[*wire.Error](err); ok && refusal.Status < http.StatusInternalServerError {
		r.refuse("%v", err)
		return nil
	}
	return err
}

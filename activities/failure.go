package activities

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"go.temporal.io/sdk/temporal"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/engine"
)

// AttemptFailed is the type of the error of an activity that did its work, and found that a task's attempt
// had failed. The error's details are the activity's effect.
const AttemptFailed = "Stepstead.AttemptFailed"

// failingWithAttempt makes an activity fail if its attempt did.
func failingWithAttempt(do activityFunc) activityFunc {
	return func(ctx context.Context, request engine.Request) (engine.Effect, error) {
		effect, err := do(ctx, request)
		if visit, failed := effect.FailedAttempt(); failed && err == nil && request.Shows {
			return engine.Effect{}, benign(visit, AttemptFailed, effect)
		}
		return effect, err
	}
}

// fail is the activity [Failure].
func fail(visit engine.Visit) error { return benign(visit, string(interp.Failed)) }

// benign returns an error that the SDK does not count as a fault of the worker.
func benign(visit engine.Visit, errorType string, details ...any) error {
	return temporal.NewApplicationErrorWithOptions(FailureMessage(visit), errorType,
		temporal.ApplicationErrorOptions{Details: details, Category: temporal.ApplicationErrorCategoryBenign})
}

// FailureMessage says what failed and where, as in "SoldOut in Reserve (item 3): No kettles.".
func FailureMessage(visit engine.Visit) string {
	message := cmp.Or(visit.Error, "Failed")
	if visit.State != "" {
		message += " in " + visit.State
	}
	if visit.Item != nil {
		message += fmt.Sprintf(" (item %d)", *visit.Item)
	}
	if visit.Cause != "" {
		message += ": " + visit.Cause
	}
	return message
}

// Details decodes the details of an error of some type, and reports whether it is one. It is for workflow code.
func Details(err error, errorType string, details any) bool {
	failure, ok := errors.AsType[*temporal.ApplicationError](err)
	if !ok || failure.Type() != errorType {
		return false
	}
	if err := failure.Details(details); err != nil {
		panic(err) // as when a key is out of reach; this fails only the workflow task
	}
	return true
}

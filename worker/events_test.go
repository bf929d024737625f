package worker

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.uber.org/zap"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/task"
)

// functionAtLimit never has its turn.
type functionAtLimit struct{ integration.Function }

func (functionAtLimit) Invoke(context.Context, integration.Invocation) ([]byte, error) {
	return nil, asl.NewFailure(task.ErrorAtLimit, "It waits.")
}

func TestAnEventThatWaitsAtALimitComesBackAtOnce(t *testing.T) {
	env := new(testsuite.WorkflowTestSuite).NewTestActivityEnvironment()
	env.RegisterActivityWithOptions(func(ctx context.Context) error {
		return deliver(ctx, functionAtLimit{}, integration.Invocation{}, zap.NewNop())
	}, activity.RegisterOptions{Name: "bill"})
	_, err := env.ExecuteActivity("bill")
	var failure *temporal.ApplicationError
	require.ErrorAs(t, err, &failure)
	assert.False(t, failure.NonRetryable())
	assert.Equal(t, time.Millisecond, failure.NextRetryDelay())
}

package client

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/stepstead/stepstead/internal/api/wire"
)

// RunExpress runs an Express execution to its end. It has no history to follow.
func (c *Client) RunExpress(ctx context.Context, start wire.StartInput) (executionARN string, ending Ending, err error) {
	e, err := wire.StartSyncExecution.Call(ctx, c, start)
	return e.ARN, endingOf(e), err
}

func endingOf(e wire.Execution) Ending {
	ending := Ending{Status: e.Status, Output: e.Output, Error: aws.ToString(e.Error), Cause: aws.ToString(e.Cause)}
	for event, status := range closingEvents {
		if status == e.Status {
			ending.Event = event
		}
	}
	return ending
}

package client

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/chore"
)

// An execution that does nothing is asked about less and less often.
const shortestPause, longestPause = 10 * time.Millisecond, time.Second

// Wait returns how an execution closes. Unlike [Client.Follow], it needs only DescribeExecution.
func (c *Client) Wait(ctx context.Context, executionARN string) (Ending, error) {
	request := wire.DescribeExecutionInput{ExecutionARN: executionARN, IncludedData: wire.MetadataOnly}
	for pause := shortestPause; ; pause = min(2*pause, longestPause) {
		e, err := wire.DescribeExecution.Call(ctx, c, request)
		switch {
		case err != nil:
			return Ending{}, err
		case e.Status == interp.Running:
			err = chore.Sleep(ctx, pause)
		case request.IncludedData == "":
			return endingOf(e), nil
		default:
			request.IncludedData = ""
		}
		if err != nil {
			return Ending{}, err
		}
	}
}

// Events yields an execution's events, some at a time and without their data. With follow, it goes on until the execution closes.
func (c *Client) Events(ctx context.Context, executionARN string, follow bool) iter.Seq2[[]wire.Event, error] {
	return func(yield func([]wire.Event, error) bool) {
		var last wire.Event
		for pause := shortestPause; ; pause = min(2*pause, longestPause) {
			page, err := wire.TraceExecution.Call(ctx, c, wire.TraceExecutionInput{ExecutionARN: executionARN, After: last.ID})
			if err != nil {
				yield(nil, err)
				return
			}
			for events := range slices.Chunk(page.Events, wire.MaxDetailedEvents) {
				if last, pause = events[len(events)-1], shortestPause; !yield(events, nil) {
					return
				}
			}
			if _, closed := closingEvents[last.Type]; last.ID >= page.LastEventID && (closed || !follow) {
				return
			}
			if err := chore.Sleep(ctx, pause); err != nil {
				yield(nil, err)
				return
			}
		}
	}
}

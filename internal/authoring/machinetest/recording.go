package machinetest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/authoring/graph"
	"github.com/stepstead/stepstead/internal/authoring/graph/trace"
)

// maxChildren bounds the Map Runs' children whose histories are read for one recording.
const maxChildren = 1000

// A recording is what a real execution was given from outside.
type recording struct {
	wire.Execution
	traced trace.Execution
	// calls has each Task state's, with those of the Map Runs' children.
	calls map[string][]*recordedCall
	// items has the inputs of each Distributed Map's children.
	items    map[string][]any
	children int
	// largest is the size of its largest payload, and longest that of its longest history.
	largest, longest int
}

type recordedCall struct {
	sent any
	// outcome is nil for a call that timed out or was abandoned.
	outcome *interp.Outcome
	ended   time.Time
	// limit is when a mock would time out, or zero.
	limit time.Duration
}

func record(ctx context.Context, client wire.Client, executionARN string) (r *recording, err error) {
	r = &recording{calls: map[string][]*recordedCall{}, items: map[string][]any{}}
	if r.Execution, err = wire.DescribeAnyExecution.Call(ctx, client, wire.DescribeExecutionInput{ExecutionARN: executionARN}); err != nil {
		return nil, err
	}
	if !slices.Contains([]interp.Status{interp.Failed, interp.TimedOut, interp.Succeeded}, r.Status) {
		return nil, fmt.Errorf("the execution is %s, and a test can repeat only one that has failed, timed out or succeeded", r.Status)
	}
	r.traced, _, err = r.read(ctx, client, executionARN)
	return r, err
}

// read adds the calls of an execution and of its children, and returns its input too.
func (r *recording) read(ctx context.Context, client wire.Client, executionARN string) (e trace.Execution, input string, err error) {
	if e, err = trace.Read(ctx, client, executionARN); err != nil {
		return e, "", err
	}
	ids := []int64{1}
	for _, v := range e.Visits {
		for _, a := range v.Attempts {
			ids = append(ids, a.Opened, a.Closed, a.Failure.Event, a.MapRun)
		}
	}
	d, err := trace.ReadDetails(ctx, client, executionARN, ids...)
	if err != nil {
		return e, "", err
	}
	r.longest, r.largest = max(r.longest, len(e.Events)), max(r.largest, len(d.Text(1, "input")))
	for _, v := range e.Visits {
		for _, a := range v.Attempts {
			switch {
			case v.Type == asl.TaskState && a.Opened > v.Resumed: // a test has no redrives, so it skips what those made up for
				r.addCall(v.State, a, e.Events, d)
			case a.MapRun != 0:
				if err := r.readChildren(ctx, client, v.State, d.Text(a.MapRun, "mapRunArn")); err != nil {
					return e, "", fmt.Errorf("read the children of %q: %w", v.State, err)
				}
			}
		}
	}
	return e, d.Text(1, "input"), nil
}

func (r *recording) addCall(state string, a *trace.Attempt, events []wire.Event, d trace.Details) {
	sent, output := cmp.Or(d.Text(a.Opened, "parameters"), d.Text(a.Opened, "input")), d.Text(a.Closed, "output")
	call := &recordedCall{ended: a.Ended}
	call.sent, _ = value.Parse(sent)                                            // it only helps to tell calls apart
	for _, member := range []string{"timeoutInSeconds", "heartbeatInSeconds"} { // a heartbeat's is the shorter
		if seconds, ok := value.Member[value.Number](d[a.Opened].Members, member); ok {
			call.limit = time.Duration(seconds.Float()) * time.Second
		}
	}
	switch failed := a.Failure.Event; {
	case a.Outcome == graph.Succeeded:
		call.outcome = &interp.Outcome{Output: value.TrustedDoc(output)}
	case failed != 0 && !events[failed-1].Type.TimesOutTask():
		text := func(member string) *string {
			if text, ok := value.Member[string](d[failed].Members, member); ok {
				return &text
			}
			return nil
		}
		call.outcome = &interp.Outcome{Failure: &asl.Failure{Name: text("error"), Cause: text("cause")}}
	}
	r.calls[state], r.largest = append(r.calls[state], call), max(r.largest, len(sent), len(output))
}

func (r *recording) readChildren(ctx context.Context, client wire.Client, state, mapRunARN string) error {
	listed, err := wire.ListExecutions.Call(ctx, client, wire.ListExecutionsInput{MapRunARN: mapRunARN, Page: wire.Page{MaxResults: maxChildren}})
	if err != nil {
		return err
	}
	if r.children += len(listed.Executions); r.children > maxChildren || listed.NextToken != "" {
		return fmt.Errorf("there are more than %d: record a child that failed instead", maxChildren)
	}
	r.items[state] = []any{}
	for _, child := range slices.Backward(listed.Executions) {
		_, input, err := r.read(ctx, client, child.ARN)
		if err != nil {
			return err
		}
		item, err := value.Parse(input)
		if err != nil {
			return err
		}
		r.items[state] = append(r.items[state], item)
	}
	return nil
}

// path returns the top-level states that the execution entered. A state that a redrive entered again counts once.
func (r *recording) path() (states []string) {
	for i, v := range r.traced.Top.Visits {
		if v.Exited != 0 || i == len(r.traced.Top.Visits)-1 {
			states = append(states, v.State)
		}
	}
	return states
}

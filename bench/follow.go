package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/stepstead/stepstead/internal/chore"
)

// A follower learns of executions' ends by DescribeExecution, since the API has no long poll.
// It first sleeps for most of the time that earlier ones took, so that it polls only a few times.
type follower struct {
	api
	// precision is an execution's usual time divided by the interval between polls.
	precision int
	typical   atomic.Int64
}

const (
	// coarse costs about as much as Temporal's long poll. Under load, others fill the time that it loses.
	coarse = 8
	// fine is for an execution that is timed alone.
	fine = 40
)

// follow returns the description of a closed execution, which was started at began.
func (f *follower) follow(ctx context.Context, executionARN string, began time.Time) (answer, error) {
	typical := time.Duration(f.typical.Load())
	for pause := typical*3/4 - time.Since(began); ; pause = min(max(time.Since(began)/time.Duration(f.precision), time.Millisecond), time.Second) {
		if err := chore.Sleep(ctx, pause); err != nil {
			return answer{}, err
		}
		if described, err := f.call(ctx, "DescribeExecution", fields{"executionArn": executionARN}); err != nil || described.Status != "RUNNING" {
			// It falls at once and rises slowly, so that one slow execution delays no other.
			took := time.Since(began)
			f.typical.Store(int64(min(took, (3*typical+took)/4)))
			return described, err
		}
	}
}

// run executes a machine to its end, and fails unless it gives the wanted output.
func (f *follower) run(ctx context.Context, machineARN, input, want string) (executionARN string, err error) {
	began := time.Now()
	if executionARN, err = f.start(ctx, machineARN, input); err != nil {
		return "", err
	}
	described, err := f.follow(ctx, executionARN, began)
	if err != nil {
		return "", err
	}
	return executionARN, described.check(want)
}

func (a answer) succeeded() error {
	if a.Status != "SUCCEEDED" {
		return fmt.Errorf("%s is %s: %s %s", a.ExecutionARN, a.Status, a.Error, a.Cause)
	}
	return nil
}

func (a answer) check(want string) error {
	if err := a.succeeded(); err != nil {
		return err
	}
	return checkOutput(a.Output, want)
}

// runner creates a Standard machine, and returns what executes it once.
func (a api) runner(ctx context.Context, j job, precision int) (task, error) {
	machineARN, err := a.createMachine(ctx, standard, j.definition)
	f := &follower{api: a, precision: precision}
	return func(ctx context.Context) error {
		_, err := f.run(ctx, machineARN, j.input, j.output)
		return err
	}, err
}

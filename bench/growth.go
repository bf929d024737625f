package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A growth compares the time of some work at its full size with that at a tenth.
type growth struct {
	name  string
	tenth int
	// prepare returns the work at a size, and a task that waits until its server is idle.
	prepare func(b *bench, ctx context.Context, size int) (work, awaitIdle task, err error)
}

var growthMeasurements = []measurement{
	growth{"growth/states", 1000, onDev(growStates)}.measurement(),
	growth{"growth/items", 200, onDev(growItems)}.measurement(),
	growth{"growth/branches", 50, onDev(growBranches)}.measurement(),
	growth{"growth/pure-branches", 1000, onDev(growPureBranches)}.measurement(),
	growth{"growth/express", 20 << 10, onDev(growExpress)}.measurement(),
	growth{"growth/payload", 20 << 10, onDev(growPayload)}.measurement(),
	growth{"growth/history", 400, onDev(growHistory)}.measurement(),
	growth{"growth/stored", storedExecutions / 10, (*bench).growStore}.measurement(),
}

func (g growth) measurement() measurement {
	return measurement{[]string{g.name}, func(b *bench, ctx context.Context) (err error) {
		var sides [2]side
		tenth := b.scaled(g.tenth)
		for i, size := range []int{10 * tenth, tenth} {
			work, awaitIdle, err := g.prepare(b, ctx, size)
			if err != nil {
				return err
			}
			measure := alone(work, awaitIdle)
			sides[i] = func(ctx context.Context, length time.Duration) (float64, error) {
				took, err := measure(ctx, length)
				return took, errors.Join(err, awaitIdle(ctx)) // since the other side has another server
			}
		}
		r := row{name: g.name, unit: "ms", target: atMostTimes(12), note: fmt.Sprintf("%d against %d", 10*tenth, tenth)}
		if r.ours, r.baseline, err = b.alternate(ctx, b.period, sides[0], sides[1]); err != nil {
			return err
		}
		return b.report(r)
	}}
}

func onDev(prepare func(context.Context, api, int) (task, error)) func(*bench, context.Context, int) (task, task, error) {
	return func(b *bench, ctx context.Context, size int) (work, awaitIdle task, err error) {
		s, err := b.startDev(ctx)
		if err != nil {
			return nil, nil, err
		}
		work, err = prepare(ctx, s.api, size)
		return work, s.awaitIdle, err
	}
}

// growStates creates a machine and runs it.
func growStates(_ context.Context, a api, states int) (task, error) {
	j := job{inSequence(states, func(i int) string { return fmt.Sprintf(`"Type":"Pass","Result":%d`, i) }), "{}", strconv.Itoa(states - 1)}
	return func(ctx context.Context) error {
		run, err := a.runner(ctx, j, fine)
		if err != nil {
			return err
		}
		return run(ctx)
	}, nil
}

func growItems(ctx context.Context, a api, items int) (task, error) {
	return a.runner(ctx, mapOfTasks(items), fine)
}

func growBranches(ctx context.Context, a api, branches int) (task, error) {
	return a.runner(ctx, parallelTasks(branches), fine)
}

func growPureBranches(ctx context.Context, a api, branches int) (task, error) {
	branch := func(i int) string { return only(fmt.Sprint("B", i, "-"), `"Type":"Pass"`) }
	return a.runner(ctx, job{only("Parallel", `"Type":"Parallel","OutputPath":"$[0]","Branches":`+list(branches, branch)), "1", "1"}, fine)
}

// growExpress has JSONata rewrite each line of an order, and count them.
func growExpress(ctx context.Context, a api, size int) (task, error) {
	input := order(size)
	machineARN, err := a.createMachine(ctx, express, only("Count", `"Type":"Pass","QueryLanguage":"JSONata",
		"Output":"{% $count($states.input.lines.{'sku': $uppercase(sku), 'cost': price * quantity}[cost > 0]) %}"`))
	if err != nil {
		return nil, err
	}
	lines := strconv.Itoa(strings.Count(input, `"sku"`))
	return a.repeater(ctx, "StartSyncExecution", fields{"stateMachineArn": machineARN, "input": input}, member("output", lines))
}

func growPayload(ctx context.Context, a api, size int) (task, error) {
	return a.runner(ctx, tasksInTurn("hop", 10, order(size)), fine)
}

// growHistory runs tasks in sequence, and reads every event.
func growHistory(ctx context.Context, a api, tasks int) (task, error) {
	j, f := tasksInTurn("hop", tasks, smallOrder), &follower{api: a, precision: fine}
	machineARN, err := a.createMachine(ctx, standard, j.definition)
	return func(ctx context.Context) error {
		executionARN, err := f.run(ctx, machineARN, j.input, j.output)
		events := 0
		for request, more := (fields{"executionArn": executionARN, "maxResults": 1000}), true; more && err == nil; {
			var page answer
			page, err = a.call(ctx, "GetExecutionHistory", request)
			events, request["nextToken"], more = events+len(page.Events), page.NextToken, page.NextToken != ""
		}
		if want := 2 + 5*tasks; err == nil && events != want {
			return fmt.Errorf("the history has %d events; want %d", events, want)
		}
		return err
	}, err
}

// growStore makes each read of executions, and runs one more.
func (b *bench) growStore(ctx context.Context, executions int) (work, awaitIdle task, err error) {
	at, err := b.devSite(ctx)
	if err != nil {
		return nil, nil, err
	}
	s, err := b.startStocked(ctx, at, executions)
	if err != nil {
		return nil, nil, err
	}
	run, err := s.runner(ctx, tasksInTurn("hop", 1, smallOrder), fine)
	repeats := 0
	return func(ctx context.Context) error {
		repeats++
		for _, p := range s.executionReads(repeats) {
			read, err := s.repeater(ctx, p.operation, p.request, p.want)
			if err == nil {
				err = read(ctx)
			}
			if err != nil {
				return err
			}
		}
		return run(ctx)
	}, s.awaitIdle, err
}

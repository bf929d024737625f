package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stepstead/stepstead/internal/testenv"
)

const (
	replicaBytesRow, replicaCPURow, replicaItemsRow = "replicas/map-bytes", "replicas/map-cpu", "replicas/express-items"
	replicaTasksRow                                 = "replicas/tasks"
	// networkDelay is about that between two zones of a region, each way.
	networkDelay = time.Millisecond
)

var replicaMeasurements = []measurement{
	{[]string{replicaTasksRow}, (*bench).measureDistantTasks},
	{[]string{replicaBytesRow, replicaCPURow}, (*bench).measureSharedMap},
	{[]string{replicaItemsRow}, (*bench).measureDistantChildren},
}

// replicas are two `serve` and two `worker`, which reach PostgreSQL and Temporal through proxies that delay.
type replicas struct {
	servers [2]*server
	proxy   *testenv.Proxy // PostgreSQL's
}

func (b *bench) startReplicas(ctx context.Context) (r replicas, err error) {
	at, err := b.postgresSiteVia(ctx, func(t testing.TB, url string) string {
		proxy := testenv.StartProxy(t, url, networkDelay)
		r.proxy = cmp.Or(r.proxy, proxy)
		return proxy.URL
	})
	for i := 0; i < len(r.servers) && err == nil; i++ {
		r.servers[i], err = at.start(ctx)
	}
	return r, err
}

// used returns what all four processes have used so far.
func (r replicas) used() (readMB, cpuSeconds float64, err error) {
	for _, s := range r.servers {
		for _, p := range []*process{s.process, s.worker} {
			used, usageErr := p.usage()
			cpuSeconds, err = cpuSeconds+used.cpu.Seconds(), errors.Join(err, usageErr)
		}
	}
	return float64(r.proxy.BytesRead.Load()) / 1e6, cpuSeconds, err
}

// measureDistantTasks has enough clients for both sides to be bound by the CPU, and not by the delay.
func (b *bench) measureDistantTasks(ctx context.Context) error {
	const clients = 64
	r, err := b.startReplicas(ctx)
	if err != nil {
		return err
	}
	s, j := r.servers[0], tasksInTurn("hop", 10, smallOrder)
	machineARN, err := s.createMachine(ctx, standard, j.definition)
	if err := cmp.Or(err, b.startWorkerByHand(s.temporal, "hop")); err != nil {
		return err
	}
	followers := [2]*follower{{api: s.api, precision: coarse}, {api: r.servers[1].api, precision: coarse}}
	var turn atomic.Int64
	ours := &load{clients: clients, server: s.worker, drain: s.awaitDrained, task: func(ctx context.Context) error {
		_, err := followers[turn.Add(1)%2].run(ctx, machineARN, j.input, j.output)
		return err
	}}
	byHand := &load{clients: clients, server: s.worker, drain: s.awaitDrained, task: runnerByHand(s.temporal, inTurnByHand, 10, j)}
	result := row{name: replicaTasksRow, unit: "executions/s", target: atLeastTimes(3)}
	if result.ours, result.baseline, err = b.alternate(ctx, b.period, ours.rate, byHand.rate); err != nil {
		return err
	}
	var cpu [2]time.Duration
	for _, s := range r.servers {
		for i, p := range []*process{s.process, s.worker} {
			used, usageErr := p.usage()
			cpu[i], err = cpu[i]+used.cpu, errors.Join(err, usageErr)
		}
	}
	count := float64(turn.Load())
	result.note = fmt.Sprintf("for each execution, start-up and idle time included: %s CPU ms in serve, %s in worker, and %s round trips to the database",
		digits(milliseconds(cpu[0])/count), digits(milliseconds(cpu[1])/count), digits(float64(r.proxy.RoundTrips.Load())/count))
	return errors.Join(err, b.report(result))
}

// measureSharedMap runs an inline Map of activities, whose tasks are taken from one `serve` and answered at the other.
func (b *bench) measureSharedMap(ctx context.Context) error {
	r, err := b.startReplicas(ctx)
	if err != nil {
		return err
	}
	activity, err := r.servers[0].call(ctx, "CreateActivity", fields{"name": newName()})
	if err != nil {
		return err
	}
	definition := only("Map", `"Type":"Map","ItemProcessor":`+only("Work", `"Type":"Task","Resource":"`+activity.ActivityARN+`"`))
	sizes := [2]int{b.scaled(100), b.scaled(1000)}
	var read, cpu [2]figure
	for i, items := range sizes {
		input := list(items, item)
		run, err := r.servers[0].runner(ctx, job{definition: definition, input: input, output: input}, coarse)
		readBefore, cpuBefore, usageErr := r.used()
		if err := errors.Join(err, usageErr); err != nil {
			return err
		}
		group, running := errgroup.WithContext(ctx)
		group.Go(func() error { return run(running) })
		group.Go(func() error {
			return each(running, items, 8, func(ctx context.Context, i int) error { return r.echoTask(ctx, activity.ActivityARN, i) })
		})
		err = group.Wait()
		readAfter, cpuAfter, usageErr := r.used()
		if err := errors.Join(err, usageErr); err != nil {
			return err
		}
		read[i], cpu[i] = exactly(readAfter-readBefore), exactly(cpuAfter-cpuBefore)
	}
	note := fmt.Sprintf("%d items, against %d", sizes[1], sizes[0])
	return errors.Join(
		b.report(row{name: replicaBytesRow, unit: "MB read", ours: read[1], baseline: &read[0], target: atMostTimes(12), note: note}),
		b.report(row{name: replicaCPURow, unit: "CPU s", ours: cpu[1], baseline: &cpu[0], target: atMostTimes(12), note: note}))
}

func (r replicas) echoTask(ctx context.Context, activityARN string, turn int) error {
	taken, err := r.servers[turn%2].call(ctx, "GetActivityTask", fields{"activityArn": activityARN})
	if err == nil {
		_, err = r.servers[(turn+1)%2].call(ctx, "SendTaskSuccess", fields{"taskToken": taken.Token, "output": taken.Input})
	}
	return err
}

func (b *bench) measureDistantChildren(ctx context.Context) error {
	r, err := b.startReplicas(ctx)
	if err != nil {
		return err
	}
	cost, err := b.runMap(ctx, r.servers[0], replicaItemsRow, express, countsHop, b.scaled(20_000))
	if err != nil {
		return err
	}
	items := cost.row(replicaItemsRow, atLeast(5000))
	items.note = fmt.Sprintf("%d items, in %d round trips to the database", cost.items, r.proxy.RoundTrips.Load())
	return b.report(items)
}

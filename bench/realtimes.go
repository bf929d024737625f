package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"go.temporal.io/sdk/client"
)

// These rows have tasks and waits that take as long as real ones, and a payload of a real size.

const slowTasksRow, waitsRow, storedLoopRow = "standard/1s-tasks-cpu", "standard/waits-lateness", "stored/loop"

var realTimeMeasurements = []measurement{
	{[]string{slowTasksRow}, (*bench).measureSlowTasks},
	{[]string{waitsRow}, (*bench).measureWaits},
	{[]string{storedLoopRow}, (*bench).measureStoredLoop},
}

func (b *bench) startDevAndWorkerByHand(ctx context.Context, function string) (*server, error) {
	s, err := b.startDev(ctx)
	if err != nil {
		return nil, err
	}
	return s, b.startWorkerByHand(s.temporal, function)
}

// measureSlowTasks counts the CPU of both the server and this process, which has the clients, the function and the baseline's worker.
func (b *bench) measureSlowTasks(ctx context.Context) error {
	b.defineSlow(time.Second)
	s, err := b.startDevAndWorkerByHand(ctx, "slow")
	if err != nil {
		return err
	}
	j := tasksInTurn("slow", 10, smallOrder)
	ours, err := s.runner(ctx, j, coarse)
	if err != nil {
		return err
	}
	cpuOf := func(do task) side {
		return func(ctx context.Context, _ time.Duration) (float64, error) {
			l := &load{task: do, clients: b.scaled(500), server: s.process, drain: s.awaitDrained}
			if _, err := l.rate(ctx, 0); err != nil { // one execution for each client
				return 0, err
			}
			return l.serverCPU[0] + l.benchCPU[0], nil
		}
	}
	r := row{name: slowTasksRow, unit: "CPU ms each", target: atMostTimes(0.5)}
	if r.ours, r.baseline, err = b.alternate(ctx, 0, cpuOf(ours), cpuOf(runnerByHand(s.temporal, inTurnByHand, 10, j))); err != nil {
		return err
	}
	return b.report(r)
}

// A startWait starts something that waits until a time. Once that has passed, woke says when it went on.
type startWait func(ctx context.Context, until time.Time) (woke func(context.Context) (string, error), err error)

func (b *bench) measureWaits(ctx context.Context) error {
	s, err := b.startDevAndWorkerByHand(ctx, "hop")
	if err != nil {
		return err
	}
	machineARN, err := s.createMachine(ctx, standard, inSequence(2, func(i int) string {
		return [...]string{`"Type":"Wait","TimestampPath":"$"`, `"Type":"Pass","InputPath":"$$.State.EnteredTime"`}[i]
	}))
	if err != nil {
		return err
	}
	r := row{name: waitsRow, unit: "ms late at worst", target: atMostTimes(1)}
	ours, err := b.worstLateness(ctx, s, func(ctx context.Context, until time.Time) (func(context.Context) (string, error), error) {
		executionARN, err := s.start(ctx, machineARN, `"`+until.UTC().Format(time.RFC3339Nano)+`"`)
		return func(ctx context.Context) (string, error) {
			described, err := s.call(ctx, "DescribeExecution", fields{"executionArn": executionARN})
			return described.Output, err
		}, err
	})
	if err != nil {
		return err
	}
	byHand, err := b.worstLateness(ctx, s, func(ctx context.Context, until time.Time) (func(context.Context) (string, error), error) {
		run, err := s.temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{TaskQueue: queueByHand, EnableEagerStart: true}, waitByHand, until)
		return func(ctx context.Context) (string, error) {
			var woke document
			err := run.Get(ctx, &woke)
			return string(woke), err
		}, err
	})
	if err != nil {
		return err
	}
	r.ours, r.baseline = exactly(ours), new(exactly(byHand))
	return b.report(r)
}

// worstLateness has 2,000 waits end within one second.
func (b *bench) worstLateness(ctx context.Context, s *server, start startWait) (float64, error) {
	count := b.scaled(2000)
	first, results := time.Now().Add(5*time.Second+time.Duration(count)*15*time.Millisecond), make([]func(context.Context) (string, error), count)
	due := func(i int) time.Time { return first.Add(time.Second * time.Duration(i) / time.Duration(count)) }
	err := each(ctx, count, 16, func(ctx context.Context, i int) (err error) {
		results[i], err = start(ctx, due(i))
		return err
	})
	if err != nil {
		return 0, err
	}
	if quiet, err := s.awaitQuiet(ctx); err != nil || quiet.After(first) {
		return 0, errors.Join(err, errors.New("the first wait ended before all had begun"))
	}
	time.Sleep(time.Until(due(count)))
	if err := s.awaitIdle(ctx); err != nil {
		return 0, err
	}
	late := make([]float64, count)
	err = each(ctx, count, 16, func(ctx context.Context, i int) error {
		var woke time.Time
		result, err := results[i](ctx)
		if err == nil {
			err = json.Unmarshal([]byte(result), &woke)
		}
		late[i] = milliseconds(woke.Sub(due(i)))
		if err == nil && late[i] <= -1 { // a time in the context object has whole milliseconds
			err = fmt.Errorf("a wait ended %g ms early", -late[i])
		}
		return err
	})
	return slices.Max(late), err
}

func (b *bench) measureStoredLoop(ctx context.Context) error {
	at, err := b.devSite(ctx)
	if err != nil {
		return err
	}
	s, err := at.start(ctx)
	if err != nil {
		return err
	}
	b.cloud.define("same", func(_ *http.Request, event []byte) []byte { return event })
	turns := b.scaled(2000)
	definition := fmt.Sprintf(`{"QueryLanguage":"JSONata","StartAt":"Begin","States":{
		"Begin":{"Type":"Pass","Assign":{"turn":0},"Next":"Count"},
		"Count":{`+calls("same")+`,"Assign":{"turn":"{%% $turn + 1 %%}"},"Next":"More"},
		"More":{"Type":"Choice","Choices":[{"Condition":"{%% $turn < %d %%}","Next":"Count"}],"Default":"Done"},
		"Done":{"Type":"Succeed","Output":"{%% $turn %%}"}}}`, turns)
	machineARN, err := s.createMachine(ctx, standard, definition)
	if err != nil {
		return err
	}
	payload := order(200_000)
	executionARN, err := (&follower{api: s.api, precision: coarse}).run(ctx, machineARN, payload, fmt.Sprint(turns))
	if err != nil {
		return err
	}
	// The third event from the end is the entry to Done.
	last, err := s.call(ctx, "GetExecutionHistory", fields{"executionArn": executionARN, "reverseOrder": true, "maxResults": 3})
	if err != nil || len(last.Events) < 3 || last.Events[2].Entered.Input != payload {
		return errors.Join(err, errors.New("the history's last state does not have the payload"))
	}
	var stored int64
	for _, suffix := range []string{"", "-wal"} {
		if file, err := os.Stat(at.database + suffix); err == nil {
			stored += file.Size()
		}
	}
	return b.report(row{name: storedLoopRow, unit: "MiB", ours: exactly(float64(stored) / (1 << 20)), target: atMost(50), note: "the store's files, with its log"})
}

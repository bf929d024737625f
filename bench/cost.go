package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"sync"
	"time"

	"github.com/stepstead/stepstead/internal/chore"
)

// List prices, in dollars for a million.
const actionPrice, transitionPrice = 50, 25

var costMeasurements = []measurement{
	costOfTasks("cost/quick-calls", 0, 0.5),
	costOfTasks("cost/1s-calls", time.Second, 0.5),
	costOfTasks("cost/30s-calls", 30*time.Second, 2),
	{[]string{jobCostRow}, (*bench).measureJobCost},
}

const jobCostRow = "cost/sync-job"

// defineSlow adds the function "slow", which is "hop" after a time.
func (b *bench) defineSlow(takes time.Duration) {
	b.cloud.define("slow", func(r *http.Request, event []byte) []byte {
		_ = chore.Sleep(r.Context(), time.Duration(b.scaled(int(takes)))) // a caller that has left reads no reply
		return hop(event)
	})
}

func costOfTasks(name string, takes time.Duration, timesAWS float64) measurement {
	const tasks, transitions = 10, 12 // AWS counts the start and the end too
	return measurement{[]string{name}, func(b *bench, ctx context.Context) error {
		b.defineSlow(takes)
		actions, err := b.actionsOf(ctx, tasksInTurn("slow", tasks, smallOrder))
		if err != nil {
			return err
		}
		return b.report(row{
			name: name, unit: "$ a million", ours: exactly(actions * actionPrice), baseline: new(exactly(transitions * transitionPrice)),
			target: atMostTimes(timesAWS), note: fmt.Sprintf("%g actions, against %d transitions", actions, transitions),
		})
	}}
}

func (b *bench) measureJobCost(ctx context.Context) error {
	length := time.Duration(b.scaled(int(b.job)))
	end := sync.OnceValue(func() time.Time { return time.Now().Add(length) })
	b.cloud.mux.HandleFunc("POST /{$}", func(w http.ResponseWriter, _ *http.Request) { // Glue's StartJobRun and GetJobRun
		state := "RUNNING"
		if time.Now().After(end()) {
			state = "SUCCEEDED"
		}
		fmt.Fprintf(w, `{"JobRunId":"1","JobRun":{"JobRunState":%q}}`, state)
	})
	const runsJob = `"Type":"Task","Resource":"arn:aws:states:::glue:startJobRun.sync","Parameters":{"JobName":"load"},"OutputPath":"$.JobRunState"`
	actions, err := b.actionsOf(ctx, job{only("Load", runsJob), "{}", `"SUCCEEDED"`})
	if err != nil {
		return err
	}
	r := row{name: jobCostRow, unit: "actions", ours: exactly(actions), note: "a job of " + length.String()}
	if length >= time.Hour {
		r.target = atMost(10)
	}
	return b.report(r)
}

var actionCounter = regexp.MustCompile(`(?m)^action(?:_total)?\{.*namespace="default".*\} (\S+)$`)

// actionsOf runs a machine's first execution on a new Temporal, and returns the actions that the server itself has counted.
func (b *bench) actionsOf(ctx context.Context, j job) (actions float64, err error) {
	at, err := b.postgresSite(ctx)
	if err != nil {
		return 0, err
	}
	s, err := at.start(ctx)
	if err != nil {
		return 0, err
	}
	run, err := s.runner(ctx, j, coarse)
	for _, do := range []task{run, s.awaitIdle, func(ctx context.Context) error { return chore.Sleep(ctx, 2*time.Second) }} { // it publishes each second
		if err == nil {
			err = do(ctx)
		}
	}
	if err != nil {
		return 0, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, at.temporalMetrics, nil)
	if err != nil {
		return 0, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	for _, groups := range actionCounter.FindAllSubmatch(metrics, -1) {
		count, _ := strconv.ParseFloat(string(groups[1]), 64) // Prometheus wrote it
		actions += count
	}
	if err == nil && actions == 0 {
		err = fmt.Errorf("%s counts no action", at.temporalMetrics)
	}
	return actions, err
}

package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"time"
)

// Each row times a page of the console to its last byte, beside the calls that give an SDK the same data.
var consoleMeasurements = []measurement{
	{[]string{"console/execution"}, (*bench).measureExecutionPage},
	{[]string{"console/list"}, (*bench).measureListPage},
	{[]string{"console/overview"}, (*bench).measureOverview},
}

const pageMilliseconds = 1000

// page returns the task of loading one, which must hold a text so many times.
func (a api) page(path, want string, times int) task {
	return func(ctx context.Context) error {
		get, err := http.NewRequestWithContext(ctx, http.MethodGet, a.url+"/console/"+path, nil)
		if err != nil {
			return err
		}
		reply, err := httpClient.Do(get)
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		body, err := readBody(reply.Body, reply.ContentLength)
		if found := bytes.Count(body, []byte(want)); err == nil && found != times {
			return fmt.Errorf("the page %s is %s, and has %q %d times; want %d", path, reply.Status, want, found, times)
		}
		return err
	}
}

// measureExecutionPage runs a new execution for each round, since only a first load reads the whole history.
func (b *bench) measureExecutionPage(ctx context.Context) error {
	const eventsPerItem, otherEvents = 7, 6
	items := b.scaled((25_000 - otherEvents) / eventsPerItem)
	s, err := b.startDev(ctx)
	if err != nil {
		return err
	}
	j, f := mapOfTasks(items), &follower{api: s.api, precision: fine}
	machineARN, err := s.createMachine(ctx, standard, j.definition)
	if err != nil {
		return err
	}

	var executionARN string
	var cpu, again []float64
	load := func(ctx context.Context) error {
		return s.page("execution?arn="+executionARN, fmt.Sprintf(">%d of %[1]d done</text>", items), 1)(ctx)
	}
	first := func(ctx context.Context, _ time.Duration) (took float64, err error) {
		if executionARN, err = f.run(ctx, machineARN, j.input, j.output); err != nil {
			return 0, err
		}
		if err := s.awaitIdle(ctx); err != nil {
			return 0, err
		}
		l := &pageLoad{server: s.process}
		if err := l.time(ctx, load); err != nil {
			return 0, err
		}
		took, cpu = l.took, append(cpu, l.cpu)
		err = l.time(ctx, load)
		again = append(again, l.took)
		return took, err
	}
	history := func(ctx context.Context) error {
		for request, more := (fields{"executionArn": executionARN, "maxResults": 1000}), true; more; {
			page, err := s.call(ctx, "GetExecutionHistory", request)
			if err != nil {
				return err
			}
			request["nextToken"], more = page.NextToken, page.NextToken != ""
		}
		return nil
	}

	r := row{name: "console/execution", unit: "ms", target: atMost(pageMilliseconds)}
	if r.ours, r.baseline, err = b.alternate(ctx, 0, first, alone(history, s.awaitIdle)); err != nil {
		return err
	}
	r.note = fmt.Sprintf("%d events; %s ms of the server's CPU; a second load takes %s ms",
		items*eventsPerItem+otherEvents, medianOf(cpu[1:]), medianOf(again[1:]))
	return b.report(r)
}

// A pageLoad is what the latest one took, in ms of the clock and of the server's CPU.
type pageLoad struct {
	server    *process
	took, cpu float64
}

func (l *pageLoad) time(ctx context.Context, load task) error {
	before, err := l.server.usage()
	if err != nil {
		return err
	}
	began := time.Now()
	if err := load(ctx); err != nil {
		return err
	}
	l.took = milliseconds(time.Since(began))
	after, err := l.server.usage()
	l.cpu = milliseconds(after.cpu - before.cpu)
	return err
}

func (b *bench) measureListPage(ctx context.Context) error {
	const rows = 50
	at, err := b.devSite(ctx)
	if err != nil {
		return err
	}
	s, err := b.startStocked(ctx, at, b.scaled(storedExecutions))
	if err != nil {
		return err
	}
	list := func(ctx context.Context) error {
		_, err := s.call(ctx, "ListExecutions", fields{"stateMachineArn": s.orders, "maxResults": rows})
		return err
	}
	page := func(query string, rows int) side {
		return alone(s.page("executions?"+query, `<th scope="row">`, rows), s.awaitIdle)
	}
	r := row{name: "console/list", unit: "ms", target: atMost(pageMilliseconds)}
	if r.ours, r.baseline, err = b.alternate(ctx, b.period, page("", rows), alone(list, s.awaitIdle)); err != nil {
		return err
	}
	fruitless, err := page("state=Nowhere", 0)(ctx, b.period)
	if err != nil {
		return err
	}
	r.note = fmt.Sprintf("a search by state that finds nothing takes %s ms", digits(fruitless))
	return b.report(r)
}

func (b *bench) measureOverview(ctx context.Context) error {
	const machines = 300
	at, err := b.devSite(ctx)
	if err != nil {
		return err
	}
	s, err := b.startStocked(ctx, at, b.scaled(storedExecutions))
	for i := 2; i < machines && err == nil; i++ {
		_, err = s.createMachine(ctx, standard, ordersDefinition)
	}
	if err != nil {
		return err
	}
	list := func(ctx context.Context) error {
		_, err := s.call(ctx, "ListStateMachines", fields{"maxResults": machines})
		return err
	}
	r := row{name: "console/overview", unit: "ms", target: atMost(pageMilliseconds)}
	if r.ours, r.baseline, err = b.alternate(ctx, b.period, alone(s.page("", `<th scope="row">`, machines), s.awaitIdle), alone(list, s.awaitIdle)); err != nil {
		return err
	}
	activity, err := alone(s.page("machine?tab=activity&arn="+s.orders, " failed</text>", 1), s.awaitIdle)(ctx, b.period)
	if err != nil {
		return err
	}
	r.note = fmt.Sprintf("%d machines, of which the baseline lists only the names; a machine's graph of failures takes %s ms", machines, digits(activity))
	return b.report(r)
}

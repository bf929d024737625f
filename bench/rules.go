package main

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/stepstead/stepstead/internal/api/client"
	"github.com/stepstead/stepstead/internal/api/wire"
)

var ruleMeasurements = []measurement{
	{[]string{"rules/starts"}, (*bench).ruleStarts},
	{[]string{"rules/ten-thousand"}, (*bench).manyRules},
}

const succeedsAtOnce = `{"StartAt": "Done", "States": {"Done": {"Type": "Succeed"}}}`

// A ruleBus is a new bus whose rules all start one new machine.
type ruleBus struct {
	wire.Client
	name, machineARN string
}

// newRuleBus gives each rule a tenant of its own, and one of four kinds of pattern.
func (s *server) newRuleBus(ctx context.Context, rules int) (bus ruleBus, err error) {
	settings := aws.Config{Region: region, HTTPClient: httpClient, Credentials: credentials.StaticCredentialsProvider{Value: keys}}
	bus = ruleBus{Client: client.New(s.url, settings), name: newName()}
	if bus.machineARN, err = s.createMachine(ctx, standard, succeedsAtOnce); err != nil {
		return bus, err
	}
	if _, err := wire.CreateEventBus.Call(ctx, bus, wire.CreateEventBusInput{Name: bus.name}); err != nil {
		return bus, err
	}
	details := []string{
		`{"tenant": ["t%d."]}`,
		`{"tenant": [{"prefix": "t%d."}]}`,
		`{"tenant": ["t%d."], "total": [{"numeric": [">", 10]}]}`,
		`{"tenant": [{"equals-ignore-case": "T%d."}], "state": [{"anything-but": "test"}]}`,
	}
	return bus, each(ctx, rules, 16, func(ctx context.Context, i int) error {
		name := wire.RuleName{Name: fmt.Sprint("r", i), EventBusName: bus.name}
		pattern := fmt.Sprintf(`{"source": ["shop"], "detail": `+details[i%len(details)]+`}`, i)
		if _, err := wire.PutRule.Call(ctx, bus, wire.PutRuleInput{RuleName: name, RuleSettings: wire.RuleSettings{EventPattern: pattern}}); err != nil {
			return err
		}
		_, err := wire.PutTargets.Call(ctx, bus, wire.PutTargetsInput{
			TargetsOf: wire.TargetsOf{Rule: name.Name, EventBusName: bus.name}, Targets: []wire.RuleTarget{{ID: "a", ARN: bus.machineARN, RoleARN: roleARN}},
		})
		return err
	})
}

func orderOf(tenant int) string {
	return fmt.Sprintf(`{"tenant": "t%d.", "total": 25, "state": "paid"}`, tenant)
}

// put sends one event, alone in its request.
func (bus ruleBus) put(ctx context.Context, tenant int) error {
	entry := wire.EventEntry{EventBusName: bus.name, Source: "shop", DetailType: "Order", Detail: orderOf(tenant)}
	out, err := wire.PutEvents.Call(ctx, bus, wire.PutEventsInput{Entries: []wire.EventEntry{entry}})
	if err == nil && out.FailedEntryCount > 0 {
		err = fmt.Errorf("the event was refused: %s", out.Entries[0].ErrorMessage)
	}
	return err
}

// checkStarts fails unless the machine has had so many executions.
func (bus ruleBus) checkStarts(ctx context.Context, want int) error {
	count := 0
	for in := (wire.ListExecutionsInput{MachineARN: bus.machineARN, Page: wire.Page{MaxResults: wire.MaxPageSize}}); ; {
		page, err := wire.ListExecutions.Call(ctx, bus, in)
		if count, in.NextToken = count+len(page.Executions), page.NextToken; err != nil || (in.NextToken == "" && count == want) {
			return err
		} else if in.NextToken == "" {
			return fmt.Errorf("the triggers started %d executions, and not %d", count, want)
		}
	}
}

// ruleStarts compares how fast starts are acknowledged. It leaves out the running of the executions, which is the same for both.
func (b *bench) ruleStarts(ctx context.Context) error {
	s, err := b.startDev(ctx)
	if err != nil {
		return err
	}
	bus, err := s.newRuleBus(ctx, 10)
	if err != nil {
		return err
	}
	directARN, err := s.createMachine(ctx, standard, succeedsAtOnce)
	if err != nil {
		return err
	}
	var events atomic.Int64
	byRule := func(ctx context.Context) error { return bus.put(ctx, int(events.Add(1)%10)) }
	direct := func(ctx context.Context) error {
		_, err := wire.StartExecution.Call(ctx, bus, wire.StartInput{MachineARN: directARN, Input: new(orderOf(0))})
		return err
	}
	whenIdle := func(do task) side { return s.whenIdle((&load{task: do, clients: 16, server: s.process}).rate) }
	r := row{name: "rules/starts", unit: "starts/s", target: atLeastTimes(0.8)}
	if r.ours, r.baseline, err = b.alternate(ctx, b.period/3, whenIdle(byRule), whenIdle(direct)); err != nil {
		return err
	}
	if err := bus.checkStarts(ctx, int(events.Load())); err != nil {
		return err
	}
	return b.report(r)
}

// manyRules times an event that matches no rule, so that no start hides the cost of matching.
func (b *bench) manyRules(ctx context.Context) error {
	s, err := b.startDev(ctx)
	if err != nil {
		return err
	}
	var sides []side
	for _, rules := range []int{b.scaled(10_000), 10} {
		bus, err := s.newRuleBus(ctx, rules)
		if err == nil {
			err = bus.put(ctx, rules-1)
		}
		if err == nil {
			err = bus.checkStarts(ctx, 1)
		}
		if err != nil {
			return err
		}
		sides = append(sides, alone(func(ctx context.Context) error { return bus.put(ctx, rules) }, s.awaitIdle))
	}
	r := row{name: "rules/ten-thousand", unit: "ms", target: atMostTimes(2)}
	if r.ours, r.baseline, err = b.alternate(ctx, b.period, sides[0], sides[1]); err != nil {
		return err
	}
	return b.report(r)
}

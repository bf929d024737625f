package deploy

import (
	"cmp"
	"context"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/api/wire"
)

// triggerQuery has the members of the listings of EventBridge and Scheduler that an import uses.
type triggerQuery struct {
	Bus       string `json:"EventBusName,omitzero"`
	Rule      string `json:"Rule,omitzero"`
	NextToken string `json:"NextToken,omitzero"`
}

type triggerPage struct {
	EventBuses, Rules, Targets, Schedules []triggerItem
	NextToken                             string
}

// A triggerItem is a bus, a rule, a target or a schedule.
type triggerItem struct {
	Name, GroupName string
	ARN             string `json:"Arn"`
	Target          struct {
		ARN string `json:"Arn"`
	}
}

func (s *Source) listItems(ctx context.Context, service, operation string, query triggerQuery) (items []triggerItem, err error) {
	for {
		body, err := json.Marshal(query)
		if err == nil {
			body, err = s.call(ctx, service, operation, body)
		}
		var page triggerPage
		if err == nil {
			err = json.Unmarshal(body, &page)
		}
		if err != nil {
			return nil, err
		}
		for _, part := range [][]triggerItem{page.EventBuses, page.Rules, page.Targets, page.Schedules} {
			items = append(items, part...)
		}
		if query.NextToken = page.NextToken; query.NextToken == "" {
			return items, nil
		}
	}
}

// listTriggers returns a note for each rule and schedule that starts one of the machines, a version or an alias.
// A service that does not answer gets a note too, and does not stop the import.
func (s *Source) listTriggers(ctx context.Context, machines []wire.Machine) (notes []Note) {
	imported := map[string]bool{}
	for _, m := range machines {
		imported[m.ARN] = true
	}
	note := func(subject, targetARN string) {
		if target := arn.Of(targetARN); target.Kind() == arn.StateMachine && imported[target.Machine().String()] {
			notes = append(notes, Note{subject, fmt.Sprintf("it goes on starting %s at the source, and a copy would start it here too. Deploy its template when you switch over", target.Name())})
		}
	}
	if err := s.visitRules(ctx, note); err != nil {
		notes = append(notes, Note{"rules", "they cannot be listed: " + err.Error()})
	}
	schedules, err := s.listItems(ctx, "scheduler", "ListSchedules", triggerQuery{})
	if err != nil {
		notes = append(notes, Note{"schedules", "they cannot be listed: " + err.Error()})
	}
	for _, schedule := range schedules {
		note("schedule "+cmp.Or(schedule.GroupName, "default")+"/"+schedule.Name, schedule.Target.ARN)
	}
	return notes
}

// visitRules reads each rule's targets. ListRuleNamesByTarget would need a call for each bus, machine, version and alias.
func (s *Source) visitRules(ctx context.Context, visit func(subject, targetARN string)) error {
	const service = "eventbridge"
	buses, err := s.listItems(ctx, service, "ListEventBuses", triggerQuery{})
	if err != nil {
		return err
	}
	for _, bus := range buses {
		rules, err := s.listItems(ctx, service, "ListRules", triggerQuery{Bus: bus.Name})
		if err != nil {
			return err
		}
		for _, rule := range rules {
			targets, err := s.listItems(ctx, service, "ListTargetsByRule", triggerQuery{Bus: bus.Name, Rule: rule.Name})
			if err != nil {
				return err
			}
			for _, target := range targets {
				visit("rule "+bus.Name+"/"+rule.Name, target.ARN)
			}
		}
	}
	return nil
}

package api

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/auth/policy"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/trigger"
	"github.com/stepstead/stepstead/internal/trigger/pattern"
	"github.com/stepstead/stepstead/internal/trigger/timetable"
)

const (
	maxRulesOfBus = 20_000

	ruleEnabled, ruleDisabled = "ENABLED", "DISABLED"
)

func (s scope) ruleARN(name wire.RuleName) string {
	return trigger.RuleARN(s.busARN(name.EventBusName), name.Name)
}

// A storedRule is a rule's record, with its specification decoded.
type storedRule struct {
	store.Trigger
	trigger.Rule
}

func decodeRule(record store.Trigger) (r storedRule, err error) {
	r.Trigger = record
	err = json.Unmarshal(record.Spec, &r.Rule)
	return r, err
}

// findRule reads a rule's record with read. It returns [store.ErrNotFound] only if the bus exists.
func (c *call) findRule(reader store.Reader, name wire.RuleName, read func(arn string) (store.Trigger, error)) (storedRule, error) {
	if _, err := c.findBus(reader, c.busARN(name.EventBusName)); err != nil {
		return storedRule{}, err
	}
	record, err := read(c.ruleARN(name))
	if err != nil {
		return storedRule{}, err
	}
	return decodeRule(record)
}

func (c *call) explainRule(err error, name wire.RuleName) error {
	if errors.Is(err, store.ErrNotFound) {
		return refuse(eventsNotFound, "Rule %s does not exist on EventBus %s.", name.Name, trigger.BusName(c.busARN(name.EventBusName)))
	}
	return err
}

func (c *call) rule(ctx context.Context, name wire.RuleName) (storedRule, error) {
	r, err := store.WithKeys(ctx, c.store, func(q store.Reader) (storedRule, error) { return c.findRule(q, name, q.Trigger) })
	return r, c.explainRule(err, name)
}

// changeRule locks a rule, lets change alter it, and saves it.
func (c *call) changeRule(ctx context.Context, name wire.RuleName, change func(*storedRule) error) error {
	return c.explainRule(c.store.Write(ctx, func(tx *store.Tx) error {
		r, err := c.findRule(tx.Reader, name, tx.LockTrigger)
		if err != nil {
			return err
		}
		if err := change(&r); err != nil {
			return err
		}
		r.Spec = encodeSpec(r.Rule)
		return tx.UpdateTrigger(&r.Trigger)
	}), name)
}

func parsePattern(text string) (*pattern.Pattern, error) {
	p, err := pattern.Parse(text)
	if err != nil {
		return nil, refuse("InvalidEventPatternException", "%v", err)
	}
	return p, nil
}

// checkPattern also refuses a pattern that could match the status changes of executions which the caller may not describe.
// That holds on every bus, since another's rule may forward them there.
func (c *call) checkPattern(text string) error {
	if text == "" {
		return nil
	}
	p, err := parsePattern(text)
	if err != nil || c.caller.Unrestricted {
		return err
	}
	for _, machine := range trigger.WatchedMachines(p) {
		r := policy.Request{
			Action: "states:DescribeExecution", Resource: c.arn(arn.Execution, "").String(), UnknownEnd: "*:*",
			Context: c.caller.Conditions(c.request, c.region, c.began),
		}
		if machine != trigger.AnyMachine {
			r.Resource, r.UnknownEnd = c.arn(arn.Execution, arn.Of(machine).Name()+":").String(), "*"
		}
		if err := c.caller.Policy.Check(c.caller.ARN, r); err != nil {
			c.permission = permission{r.Action, r.Resource + r.UnknownEnd}
			return refuse(accessDenied, "%v. The rule could match those executions' status changes, which hold their data. "+
				"Narrow its pattern by source, or by detail.stateMachineArn.", err)
		}
	}
	return nil
}

// checkRule checks all of a request to put a rule that does not depend on the store, and returns its tags.
func (c *call) checkRule(in wire.PutRuleInput) (store.Tags, error) {
	busARN := c.busARN(in.EventBusName)
	switch {
	case in.EventPattern == "" && in.ScheduleExpression == "":
		return nil, invalid("Parameter(s) EventPattern or ScheduleExpression must be specified.")
	case in.ScheduleExpression != "" && trigger.BusName(busARN) != trigger.DefaultBus:
		return nil, invalid("ScheduleExpression is supported only on the default event bus.")
	case !slices.Contains([]string{"", ruleEnabled, ruleDisabled}, in.State):
		return nil, invalid("Stepstead does not support the State %s, since it has no CloudTrail.", in.State)
	case in.RoleARN != "" && checkRole(in.RoleARN) != nil:
		return nil, invalid("%s is not the ARN of a role.", in.RoleARN)
	}
	if in.ScheduleExpression != "" {
		if err := timetable.CheckForRule(in.ScheduleExpression); err != nil {
			return nil, invalid("Parameter ScheduleExpression is not valid. Reason: %v", err)
		}
	}
	tags, err := parseEventsTags(in.Tags)
	return tags, cmp.Or(c.checkPattern(in.EventPattern), err)
}

// putRule replaces all of a rule but its targets and its tags.
func (c *call) putRule(ctx context.Context, in wire.PutRuleInput) (out wire.PutRuleOutput, err error) {
	tags, err := c.checkRule(in)
	if err != nil {
		return out, err
	}
	busARN := c.busARN(in.EventBusName)
	out.ARN = c.ruleARN(in.RuleName)
	return out, c.store.Write(ctx, func(tx *store.Tx) error {
		// The lock keeps the bus from being deleted meanwhile.
		if _, err := tx.LockTrigger(busARN); err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		r, err := c.findRule(tx.Reader, in.RuleName, tx.LockTrigger)
		isNew := errors.Is(err, store.ErrNotFound)
		if isNew {
			r.Trigger = store.Trigger{ARN: out.ARN, Kind: store.Rule, Parent: trigger.BusName(busARN), Name: in.Name}
		} else if err != nil {
			return err
		}
		if err := c.replaceRule(&r, in.RuleSettings); err != nil {
			return err
		}
		if !isNew {
			return tx.UpdateTrigger(&r.Trigger)
		}
		if err = insertWithin(tx, &r.Trigger, tags, maxRulesOfBus, eventsLimit); errors.Is(err, store.ErrTriggerExists) {
			return store.ErrRaced
		}
		return err
	})
}

// replaceRule checks again the targets that have no role of their own.
func (c *call) replaceRule(r *storedRule, in wire.RuleSettings) error {
	for _, t := range r.Targets {
		if t.RoleARN == "" {
			if err := c.checkTarget(r.ARN, in.RoleARN, t); err != nil {
				return err
			}
		}
	}
	old := r.Trigger
	r.Description, r.Pattern, r.Schedule, r.RoleARN = in.Description, in.EventPattern, in.ScheduleExpression, in.RoleARN
	r.Enabled, r.Spec = in.State != ruleDisabled, encodeSpec(r.Rule)
	return trigger.SetNextFiring(&r.Trigger, old, c.store.Now())
}

func showRule(record store.Trigger) (wire.Rule, error) {
	r, err := decodeRule(record)
	shown := wire.Rule{ARN: r.ARN, RuleName: wire.RuleName{Name: r.Name, EventBusName: r.Parent}, RuleSettings: wire.RuleSettings{
		EventPattern: r.Pattern, ScheduleExpression: r.Schedule, State: ruleDisabled, Description: r.Description, RoleARN: r.RoleARN,
	}}
	if r.Enabled {
		shown.State = ruleEnabled
	}
	return shown, err
}

func (c *call) describeRule(ctx context.Context, in wire.RuleName) (out wire.Rule, err error) {
	r, err := c.rule(ctx, in)
	if err != nil {
		return out, err
	}
	out, err = showRule(r.Trigger)
	out.CreatedBy = c.account
	return out, err
}

func (c *call) enableRule(ctx context.Context, in wire.RuleName) (wire.Empty, error) {
	return wire.Empty{}, c.changeRule(ctx, in, func(r *storedRule) error { return c.setEnabled(&r.Trigger, true) })
}

func (c *call) disableRule(ctx context.Context, in wire.RuleName) (wire.Empty, error) {
	return wire.Empty{}, c.changeRule(ctx, in, func(r *storedRule) error { return c.setEnabled(&r.Trigger, false) })
}

func (c *call) deleteRule(ctx context.Context, in wire.DeleteRuleInput) (wire.Empty, error) {
	return wire.Empty{}, c.store.Write(ctx, func(tx *store.Tx) error {
		switch r, err := c.findRule(tx.Reader, in.RuleName, tx.LockTrigger); {
		case errors.Is(err, store.ErrNotFound):
			return nil
		case err != nil:
			return err
		case len(r.Targets) > 0:
			return invalid("Rule can't be deleted since it has targets.")
		default:
			return tx.DeleteTrigger(r.Trigger)
		}
	})
}

func (c *call) listRules(ctx context.Context, in wire.ListRulesInput) (out wire.EventsListing, err error) {
	bus, err := c.bus(ctx, in.EventBusName)
	if err != nil {
		return out, err
	}
	filter := store.TriggerFilter{Kind: store.Rule, Parent: bus.Name, NamePrefix: in.NamePrefix}
	out.Rules, out.NextToken, err = pageOfTriggers(ctx, c, filter, eventsPage(in.EventsPage), showRule)
	return out, err
}

func (c *call) listRuleNamesByTarget(ctx context.Context, in wire.ListRuleNamesInput) (out wire.EventsListing, err error) {
	bus, err := c.bus(ctx, in.EventBusName)
	if err != nil {
		return out, err
	}
	filter := store.TriggerFilter{Kind: store.Rule, Parent: bus.Name}
	out.RuleNames, out.NextToken, err = pageOfTriggers(ctx, c, filter, eventsPage(in.EventsPage), func(record store.Trigger) (string, error) {
		r, err := decodeRule(record)
		if !slices.ContainsFunc(r.Targets, func(t trigger.RuleTarget) bool { return t.ARN == in.TargetARN }) {
			return "", cmp.Or(err, errLeftOut)
		}
		return r.Name, nil
	})
	return out, err
}

func summarizeRule(record store.Trigger) (firesOn string, targetARNs []string, err error) {
	r, err := decodeRule(record)
	if firesOn = cmp.Or(r.Schedule, r.Pattern); r.Schedule != "" && r.Pattern != "" {
		firesOn += " and " + r.Pattern
	}
	return firesOn, each(r.Targets, func(t trigger.RuleTarget) string { return t.ARN }), err
}

package api

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/trigger"
	"github.com/stepstead/stepstead/internal/trigger/input"
)

// maxTargetsOfRule is AWS's limit.
const maxTargetsOfRule = 5

func ruleOf(in wire.TargetsOf) wire.RuleName {
	return wire.RuleName{Name: in.Rule, EventBusName: in.EventBusName}
}

func parseRuleTarget(t wire.RuleTarget) trigger.RuleTarget {
	return trigger.RuleTarget{
		Target: trigger.Target{
			ID: t.ID, ARN: t.ARN, RoleARN: t.RoleARN, MessageGroupID: t.SQS.MessageGroupID,
			PathValues: t.HTTP.PathValues, Headers: t.HTTP.Headers, Query: t.HTTP.Query,
			MaxRetries: t.RetryPolicy.MaximumRetryAttempts, MaxAgeSeconds: t.RetryPolicy.MaximumEventAgeInSeconds, DeadLetterARN: t.DeadLetterConfig.ARN,
		},
		Input: t.Input, InputPath: t.InputPath, Transformer: (*input.Transformer)(t.InputTransformer),
	}
}

func showRuleTarget(t trigger.RuleTarget) wire.RuleTarget {
	return wire.RuleTarget{
		ID: t.ID, ARN: t.ARN, RoleARN: t.RoleARN, Input: t.Input, InputPath: t.InputPath, InputTransformer: (*wire.InputTransformer)(t.Transformer),
		SQS:              wire.RuleSQSParameters{MessageGroupID: t.MessageGroupID},
		HTTP:             wire.RuleHTTPParameters{PathValues: t.PathValues, Headers: t.Headers, Query: t.Query},
		DeadLetterConfig: wire.RuleDeadLetters{ARN: t.DeadLetterARN},
		RetryPolicy:      wire.RuleRetryPolicy{MaximumRetryAttempts: t.MaxRetries, MaximumEventAgeInSeconds: t.MaxAgeSeconds},
	}
}

// checkTarget checks a target of a rule whose own role may be empty.
func (c *call) checkTarget(ruleARN, ruleRole string, t trigger.RuleTarget) error {
	if t.RoleARN == "" && ruleRole != "" {
		if t.RoleARN = ruleRole; !c.caller.Unrestricted {
			if err := c.check(permission{passRole, ruleRole}, nil); err != nil {
				return err
			}
		}
	}
	if t.Kind() == trigger.ToBus && (t.Input != "" || t.InputPath != "" || t.Transformer != nil) {
		return invalid("Modifying the input for target %s is not supported, since it is an event bus.", t.ID)
	}
	_, err := input.ForRule(t.ID, t.Input, t.InputPath, t.Transformer)
	if err = cmp.Or(err, c.options.Triggers.CheckTarget(ruleARN, t.Target)); err != nil {
		return invalid("%v", err)
	}
	return nil
}

// checkTargets checks all of a request to put targets that does not depend on the store.
func (c *call) checkTargets(in wire.PutTargetsInput, ruleRole string) error {
	for i, t := range in.Targets {
		if slices.ContainsFunc(in.Targets[:i], func(earlier wire.RuleTarget) bool { return earlier.ID == t.ID }) {
			return invalid("Parameter targets is not valid. Reason: More than one target has the Id %s.", t.ID)
		}
		if err := c.checkTarget(c.ruleARN(ruleOf(in.TargetsOf)), ruleRole, parseRuleTarget(t)); err != nil {
			return err
		}
	}
	return nil
}

func (c *call) putTargets(ctx context.Context, in wire.PutTargetsInput) (wire.TargetsChanged, error) {
	return wire.TargetsChanged{}, c.changeRule(ctx, ruleOf(in.TargetsOf), func(r *storedRule) error {
		if err := cmp.Or(c.checkPattern(r.Pattern), c.checkTargets(in, r.RoleARN)); err != nil {
			return err
		}
		r.removeTargets(each(in.Targets, func(t wire.RuleTarget) string { return t.ID }))
		if r.Targets = append(r.Targets, each(in.Targets, parseRuleTarget)...); len(r.Targets) > maxTargetsOfRule {
			return refuse(eventsLimit, "The requested resource exceeds the maximum number allowed. A rule may have %d targets.", maxTargetsOfRule)
		}
		slices.SortFunc(r.Targets, func(a, b trigger.RuleTarget) int { return strings.Compare(a.ID, b.ID) })
		return nil
	})
}

func (r *storedRule) removeTargets(ids []string) {
	r.Targets = slices.DeleteFunc(r.Targets, func(t trigger.RuleTarget) bool { return slices.Contains(ids, t.ID) })
}

func (c *call) removeTargets(ctx context.Context, in wire.RemoveTargetsInput) (wire.TargetsChanged, error) {
	return wire.TargetsChanged{}, c.changeRule(ctx, ruleOf(in.TargetsOf), func(r *storedRule) error {
		r.removeTargets(in.IDs)
		return nil
	})
}

func (c *call) listTargetsByRule(ctx context.Context, in wire.ListRuleTargetsInput) (out wire.EventsListing, err error) {
	r, err := c.rule(ctx, ruleOf(in.TargetsOf))
	p, tokenErr := newPager(eventsPage(in.EventsPage), "targets", r.ARN)
	if err := cmp.Or(err, tokenErr); err != nil {
		return out, err
	}
	targets := slices.DeleteFunc(r.Targets, func(t trigger.RuleTarget) bool { return t.ID <= p.After.Text })
	if len(targets) > p.Limit {
		targets, out.NextToken = targets[:p.Limit], p.token(store.Position{Text: targets[p.Limit-1].ID})
	}
	out.Targets = each(targets, showRuleTarget)
	return out, nil
}

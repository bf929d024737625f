package deploy

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/authoring/template"
)

// deployedTag has a digest of what a stack last asked of a trigger, and of the revision that came of it.
// So a change on either side shows, although each of AWS's APIs fills in defaults of its own.
const deployedTag = reservedPrefix + "deployed"

func deployedDigest(want *template.Trigger, revision string) string {
	settings, _ := json.Marshal([]any{want.Settings, want.Targets, want.Webhook, want.Enabled}, json.Deterministic(true)) // they are JSON values
	return digest(revision, string(settings))
}

// stateDigest records whether the stack last declared a trigger as on or as off.
func stateDigest(enabled bool) string { return digest("enabled", strconv.FormatBool(enabled)) }

// listTriggers returns the triggers of all kinds that have tags, as far as the caller may read those.
func listTriggers(ctx context.Context, api wire.Client) (triggers []wire.TaggedTrigger, err error) {
	for page := (wire.Page{MaxResults: wire.MaxPageSize}); ; {
		listing, err := wire.ListTriggerTags.Call(ctx, api, page)
		if triggers, page.NextToken = append(triggers, listing.Triggers...), listing.NextToken; page.NextToken == "" {
			return triggers, err
		}
	}
}

func (g *region) newTrigger(stack *Stack, kind wire.TriggerKind, triggerARN string) *resource {
	r := g.newResource(stack, arn.Of(triggerARN))
	r.tag, r.untag = wire.TagTrigger, wire.UntagTrigger
	_, r.Name, _ = strings.Cut(strings.Replace(arn.Of(triggerARN).Resource, ":", "/", 1), "/")
	if r.Kind, r.stage = string(kind), triggerStage; !kind.Fires() {
		r.Name, _, _ = strings.Cut(r.Name, "/") // an API destination's ARN ends in an id
		r.stage = busStage
	}
	return r
}

func (r *resource) planTrigger(ctx context.Context, want *template.Trigger) error {
	r.record(Declaration{want.LogicalID, want.Retain})
	r.willManage[stateDigest(want.Enabled)] = true
	have, err := wire.DescribeTriggerTags.Call(ctx, r.api, wire.TagsInput{ResourceARN: r.ARN})
	exists := err == nil
	if !exists && !isMissing(err) {
		return err
	}
	if exists && !r.adopt(tagsOf(have.Tags)) {
		return nil
	}
	enabled, final := r.chooseState(want, have), r.finalTags(want.Tags)
	r.needs = append(r.needs, eventsFromAWS(want)...)
	switch deployed := deployedDigest(want, have.Revision); {
	case !exists:
		r.Action = Create
		r.createTrigger(want, enabled, final)
	case r.tags[deployedTag] == deployed:
		final[deployedTag] = deployed
		r.retag(final)
		return nil
	default:
		r.detail("its settings have changed, in the stack or on the server")
		if err := r.updateTrigger(ctx, want, enabled, final); err != nil {
			return err
		}
	}
	r.describeTrigger(want)
	r.steps = append(r.steps, step{run: func(ctx context.Context) error { return r.markDeployed(ctx, want) }})
	return nil
}

// chooseState leaves a trigger as an operator has turned it, until the stack declares another state.
func (r *resource) chooseState(want *template.Trigger, have wire.TaggedTrigger) (enabled bool) {
	firesByItself := want.Kind == wire.KindPipe || want.Settings["ScheduleExpression"] != nil
	switch {
	case !want.Kind.Fires():
		return true
	case r.managed[stateDigest(want.Enabled)]:
		if want.Enabled && !have.Enabled {
			r.detail("it is off, and stays so: `stepstead triggers enable` turns it on")
		}
		return have.Enabled
	case want.Enabled && want.IsAtAWS && firesByItself:
		r.detail("it begins turned off, since it also fires at AWS: turn it off there, and then run `stepstead triggers enable`")
		return false
	default:
		return want.Enabled
	}
}

func (r *resource) describeTrigger(want *template.Trigger) {
	if on := cmp.Or(want.Settings["ScheduleExpression"], want.Settings["EventPattern"], want.Settings["Source"]); on != nil {
		r.detail("on %s", on)
	}
	for _, target := range append(slices.Clip(want.Targets), asObject(want.Settings["Target"])) {
		if to := target["Arn"]; to != nil {
			r.detail("to %s", to)
		}
	}
	switch {
	case want.Kind == wire.KindPipe:
		r.detail("to %s", want.Settings["Target"])
	case want.Kind == wire.KindWebhook && want.Webhook.Auth == wire.Public:
		r.detail("to %s, for anyone who can reach the server", want.Webhook.MachineARN)
	case want.Kind == wire.KindWebhook:
		r.detail("to %s; `stepstead webhook secret %s` prints its secret", want.Webhook.MachineARN, want.Name)
	}
}

func asObject(v any) map[string]any {
	object, _ := v.(map[string]any)
	return object
}

// markDeployed comes last, so that a new plan repeats the steps of one that did not finish.
// It also confirms the owner, since a request that creates a rule or a webhook succeeds if one has just appeared.
func (r *resource) markDeployed(ctx context.Context, want *template.Trigger) error {
	have, err := wire.DescribeTriggerTags.Call(ctx, r.api, wire.TagsInput{ResourceARN: r.ARN})
	if err != nil {
		return err
	}
	if found := tagsOf(have.Tags); !r.stack.mayChange(found) {
		return fmt.Errorf("it was created after the plan was made, and %s", found.owner())
	}
	_, err = wire.TagTrigger.Call(ctx, r.api, wire.TagsInput{ResourceARN: r.ARN, Tags: []wire.Tag{{Key: deployedTag, Value: deployedDigest(want, have.Revision)}}})
	return err
}

// planTriggerRemovals finds the triggers that the stacks made in this region and no longer have.
func (g *region) planTriggerRemovals(ctx context.Context, stacks []Stack) (removed []*resource, err error) {
	triggers, err := listTriggers(ctx, g.api)
	for _, have := range triggers {
		found := tagsOf(have.Tags)
		owner := slices.IndexFunc(stacks, func(s Stack) bool { return s.mayDelete(found) })
		if g.planned[have.ARN] || owner < 0 {
			continue
		}
		r := g.newTrigger(&stacks[owner], have.Kind, have.ARN)
		r.tags, r.managed, removed = found, found.managed(), append(removed, r)
		if reason := r.reasonToRetain(); reason != "" {
			r.Action = Retain
			r.detail("%s", reason)
			continue
		}
		r.Action = Delete
		if err := cmp.Or(r.noteRefusal(r.deleteTrigger(ctx)), r.checkSteps(ctx)); err != nil {
			return nil, err
		}
	}
	return removed, err
}

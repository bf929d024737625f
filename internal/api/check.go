package api

import (
	"cmp"
	"context"
	"errors"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/integration/awsclient/model"
	"github.com/stepstead/stepstead/internal/store"
)

func checkRequestShape() *model.Shape {
	return &model.Shape{Kind: model.Structure, Members: []*model.Member{{Name: "target", Shape: shapeNamed("Arn"), Required: true}}}
}

// checkRequest validates and authorizes another request. It does not refuse one whose machine is
// missing, because the caller may be about to create that.
func (c *call) checkRequest(ctx context.Context, in wire.CheckRequestInput) (out wire.CheckRequestOutput, err error) {
	checked := *c
	checked.route, checked.checkOnly = c.routeOf(in.Target), true
	request, err := checked.run(ctx, &checked, in.Request)
	if err != nil {
		c.permission = checked.permission
		return out, err
	}
	out.Account = c.account
	switch in := request.(type) {
	case wire.CreateMachineInput:
		name := c.arn(arn.StateMachine, in.Name)
		_, tagsErr := parseTags(in.Tags)
		if err = cmp.Or(checkName(in.Name), tagsErr, c.checkRevision(name, in.Type, in.Settings, in.Publication)); err == nil {
			out.Needs, out.Routes = c.needs(name, in.Settings), c.routes(in.Settings)
		}
	case wire.UpdateMachineInput:
		m, name, findErr := c.machineToCheck(ctx, in.MachineARN)
		if err = cmp.Or(findErr, c.checkRevision(name, m.Type, in.Settings, in.Publication)); err == nil {
			out.Needs, out.Routes = c.needs(name, in.Settings), c.routes(in.Settings)
		}
	case wire.CopyVersionInput:
		m, name, findErr := c.machineToCheck(ctx, in.MachineARN)
		err = cmp.Or(findErr, c.checkCopy(name, m.Type, in), explainCopy(c.store.CheckVersionNumber(ctx, m.ID, in.Number), name))
	case wire.CreateActivityInput:
		_, tagsErr := parseTags(in.Tags)
		_, encryptionErr := c.parseEncryption(in.Encryption, c.arn(arn.Activity, in.Name))
		err = cmp.Or(checkName(in.Name), tagsErr, encryptionErr)
	case wire.TagsInput:
		_, err = parseTags(in.Tags)
	case wire.PutRuleInput:
		_, err = c.checkRule(in)
	case wire.PutTargetsInput:
		err = c.checkTargets(in, "")
	case wire.SaveScheduleInput:
		_, err = c.checkSchedule(in)
	case wire.CreatePipeInput:
		_, err = store.WithKeys(ctx, c.store, func(q store.Reader) ([]byte, error) { return c.pipeSpec(q, c.pipeARN(in.Name), in.PipeSettings) })
	case wire.APIDestinationSettings:
		err = c.applyDestination(&store.Trigger{ARN: c.destinationARN(in.Name), Spec: []byte("{}")}, in)
	case wire.PutWebhookInput:
		_, err = c.checkPutWebhook(in)
	case wire.CreateAliasInput:
		_, _, err = c.parseRouting(in.Routing)
	case wire.UpdateAliasInput:
		if in.Routing != nil {
			_, _, err = c.parseRouting(in.Routing)
		}
	}
	return out, err
}

// machineToCheck returns the zero Machine for one that does not exist.
func (c *call) machineToCheck(ctx context.Context, text string) (m store.Machine, name arn.ARN, err error) {
	if name, err = c.parseARN(text, arn.StateMachine); err != nil {
		return m, name, err
	}
	if m, err = c.store.Machine(ctx, text); errors.Is(err, store.ErrNotFound) {
		return store.Machine{}, name, nil
	}
	return m, name, err
}

// checkRevision checks those of the settings that are given.
func (c *call) checkRevision(machine arn.ARN, machineType string, s wire.Settings, p wire.Publication) error {
	_, encryptionErr := c.parseEncryption(s.Encryption, machine)
	if err := cmp.Or(checkSettings(s, p), encryptionErr); err != nil || s.Definition == "" {
		return err
	}
	return checkDefinition(c.diagnose(s.Definition, machineType))
}

// needs answers only a request with a role. Its caller may pass that role, and so could learn the same by running a machine.
func (c *call) needs(machine arn.ARN, s wire.Settings) []wire.Need {
	if c.options.Needs == nil || s.RoleARN == "" {
		return nil
	}
	return each(c.options.Needs(machine, s.RoleARN, s.Definition), func(n integration.Need) wire.Need { return wire.Need(n) })
}

// routes also answers only a request with a role.
func (c *call) routes(s wire.Settings) []wire.CallRoute {
	if c.options.Routes == nil || s.RoleARN == "" {
		return nil
	}
	return each(c.options.Routes(s.Definition), func(r integration.Route) wire.CallRoute {
		return wire.CallRoute{Kind: string(r.Kind), Name: r.Name, To: r.To}
	})
}

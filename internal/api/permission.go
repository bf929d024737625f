package api

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/integration/awsclient/model"
	"github.com/stepstead/stepstead/internal/store"
)

func checkPermissionShape() *model.Shape {
	return &model.Shape{Kind: model.Structure, Members: []*model.Member{
		{Name: "action", Shape: shapeNamed("Name"), Required: true},
		{Name: "resource", Shape: shapeNamed("LongArn"), Required: true},
	}}
}

func findMachinesShape() *model.Shape {
	return &model.Shape{Kind: model.Structure, Members: []*model.Member{
		{Name: "maxResults", Shape: shapeNamed("PageSize")},
		{Name: "nextToken", Shape: shapeNamed("PageToken")},
	}}
}

// denial returns what a request for an action on an ARN would be refused with, or nil.
func (c *call) denial(action, text string) error {
	if c.caller.Unrestricted {
		return nil
	}
	r := about(text)
	return c.check(permission{"states:" + action, r.resource}, r.qualifiers)
}

func (c *call) checkPermission(_ context.Context, in wire.CheckPermissionInput) (wire.CheckPermissionOutput, error) {
	if denied, ok := errors.AsType[*wire.Error](c.denial(in.Action, in.Resource)); ok {
		return wire.CheckPermissionOutput{Reason: denied.Message}, nil
	}
	return wire.CheckPermissionOutput{Allowed: true}, nil
}

func (c *call) findMachines(ctx context.Context, in wire.FindMachinesInput) (out wire.FindMachinesOutput, err error) {
	p, err := newPager(in.Page, "found machines", c.account, c.region, in.Name)
	if err != nil {
		return out, err
	}
	every := c.arn(arn.StateMachine, "*").String()
	out.Limited = c.denial("ListStateMachines", every) != nil
	// An action that is allowed on every machine singles out none, and must not stand in for ListStateMachines.
	actions := slices.DeleteFunc([]string{"DescribeStateMachine", "ListExecutions", "StartExecution", "StartSyncExecution"},
		func(action string) bool { return c.denial(action, every) == nil })
	for page := (store.Page{Limit: wire.MaxPageSize, After: p.After}); ; {
		machines, next, err := c.store.Machines(ctx, c.stored(), page)
		for _, m := range machines {
			singlesOut := func(action string) bool { return c.denial(action, m.ARN) == nil }
			if !strings.Contains(strings.ToLower(m.Name), strings.ToLower(in.Name)) || (out.Limited && !slices.ContainsFunc(actions, singlesOut)) {
				continue
			}
			if len(out.Machines) == p.Limit {
				out.NextToken = p.token(store.Position{Text: out.Machines[p.Limit-1].Name})
				return out, nil
			}
			out.Machines = append(out.Machines, newMachineItem(m))
		}
		if page.After = next; err != nil || next == (store.Position{}) {
			return out, err
		}
	}
}

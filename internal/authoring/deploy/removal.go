package deploy

import (
	"context"
	"maps"
	"slices"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/api/wire"
)

// planRemovals finds the resources that the stacks made in this region and no longer have.
func (g *region) planRemovals(ctx context.Context, stacks []Stack) ([]*resource, error) {
	stacks = slices.DeleteFunc(slices.Clone(stacks), func(s Stack) bool { return s.Region != g.place.Region || s.ImportedFrom != "" })
	if len(stacks) == 0 {
		return nil, nil
	}
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(g.existing)), func(resourceARN string) bool { return g.planned[resourceARN] })
	removed := make([]*resource, len(others))
	err := each(others, func(i int, resourceARN string) error {
		found, err := readTags(ctx, g.api, resourceARN)
		if isMissing(err) || refusedAs(err, accessDenied) { // a key may be limited to its own stack's names
			return nil
		}
		owner := slices.IndexFunc(stacks, func(s Stack) bool { return s.mayDelete(found) })
		if err != nil || owner < 0 {
			return err
		}
		r := g.newResource(&stacks[owner], arn.Of(resourceARN))
		r.tags, r.managed, removed[i] = found, found.managed(), r
		if err := r.noteRefusal(r.planRemoval(ctx)); err != nil {
			return err
		}
		return r.checkSteps(ctx)
	})
	if err != nil {
		return nil, err
	}
	triggers, err := g.planTriggerRemovals(ctx, stacks)
	return append(slices.DeleteFunc(removed, func(r *resource) bool { return r == nil || r.Action == "" && len(r.problems) == 0 }), triggers...), err
}

func (r *resource) planRemoval(ctx context.Context) error {
	isMachine := arn.Of(r.ARN).Kind() == arn.StateMachine
	if isMachine {
		m, err := wire.DescribeMachine.Call(ctx, r.api, wire.DescribeMachineInput{MachineARN: r.ARN, IncludedData: wire.MetadataOnly})
		if isMissing(err) || m.Status == deleting {
			return nil
		} else if err != nil {
			return err
		}
	}
	if reason := r.reasonToRetain(); reason != "" {
		r.Action = Retain
		r.detail("%s", reason)
		return nil
	}
	if r.Action = Delete; isMachine {
		return r.planDeletion(ctx)
	}
	send(r, wire.DeleteActivity, wire.ActivityInput{ActivityARN: r.ARN})
	return nil
}

// reasonToRetain returns "" for a resource that is to be deleted.
func (r *resource) reasonToRetain() string {
	for _, id := range r.stack.Unread {
		if r.managed[logicalIDDigest(id)] {
			return "it came from " + id + ", which is skipped"
		}
	}
	switch {
	case r.managed[retainDigest]:
		return "the stack no longer has it; its DeletionPolicy keeps it"
	case !r.options.Prune:
		return "the stack no longer has it; --prune deletes it"
	default:
		return ""
	}
}

// planDeletion deletes a machine, unless a person's alias would go with it.
func (r *resource) planDeletion(ctx context.Context) error {
	aliases, err := describeAliases(ctx, r.api, r.ARN)
	for _, alias := range aliases {
		if err == nil && !r.managed[aliasDigest(alias.Name)] {
			r.refuse("deleting it would delete the alias %s, which someone else made. Delete that alias first", alias.Name)
		}
	}
	send(r, wire.DeleteMachine, wire.MachineInput{MachineARN: r.ARN})
	return err
}

package api

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/store"
)

// maxPipes is AWS's quota for an account in a region.
const maxPipes = 1000

func (s scope) pipeARN(name string) string {
	return arn.ARN{Partition: s.partition, Service: "pipes", Region: s.region, Account: s.account, Resource: "pipe/" + name}.String()
}

func onPipe(s scope, in wire.PipeName) requirement { return requirement{resource: s.pipeARN(in.Name)} }

func toCreatePipe(s scope, in wire.CreatePipeInput) requirement {
	return requirement{resource: s.pipeARN(in.Name), role: in.RoleARN}.alsoIf(len(in.Tags) > 0, "TagResource")
}

func toUpdatePipe(s scope, in wire.UpdatePipeInput) requirement {
	return requirement{resource: s.pipeARN(in.Name), role: in.RoleARN}
}

func toTagPipe(_ scope, in wire.PipeTagsInput) requirement { return requirement{resource: in.ARN} }

func explainPipe(err error, name string) error {
	switch {
	case errors.Is(err, store.ErrNotFound):
		return refuse("NotFoundException", "Pipe %s does not exist.", name)
	case errors.Is(err, store.ErrTriggerExists):
		return refuse("ConflictException", "Pipe with Name %s already exists.", name)
	default:
		return explainTagLimit(err)
	}
}

// showPipe returns what every operation says of a pipe.
func showPipe(t store.Trigger) wire.Pipe {
	p := wire.Pipe{Name: t.Name, ARN: t.ARN, DesiredState: wire.PipeStopped, CreationTime: epoch(t.CreatedAt), LastModifiedTime: epoch(t.UpdatedAt)}
	if t.Enabled {
		p.DesiredState, p.StateReason = wire.PipeRunning, t.Trouble
	}
	p.CurrentState = p.DesiredState
	return p
}

func (c *call) createPipe(ctx context.Context, in wire.CreatePipeInput) (out wire.Pipe, err error) {
	t := store.Trigger{ARN: c.pipeARN(in.Name), Kind: store.Pipe, Name: in.Name, Enabled: in.DesiredState != wire.PipeStopped}
	tags, err := parseTags(tagList(in.Tags))
	if err != nil {
		return out, err
	}
	err = c.store.Write(ctx, func(tx *store.Tx) (err error) {
		if t.Spec, err = c.pipeSpec(tx.Reader, t.ARN, in.PipeSettings); err != nil {
			return err
		}
		return insertWithin(tx, &t, tags, maxPipes, quotaExceeded)
	})
	return showPipe(t), explainPipe(err, in.Name)
}

func (c *call) describePipe(ctx context.Context, in wire.PipeName) (out wire.Pipe, err error) {
	t, err := c.store.Trigger(ctx, c.pipeARN(in.Name))
	if err != nil {
		return out, explainPipe(err, in.Name)
	}
	out = showPipe(t)
	if out.PipeSettings, err = settingsOfPipe(t); err == nil {
		out.Tags, err = c.store.Tags(ctx, store.TriggerTags(t.ARN))
	}
	return out, explainPipe(err, in.Name)
}

func settingsOfPipe(t store.Trigger) (wire.PipeSettings, error) {
	var stored storedPipe
	err := json.Unmarshal(t.Spec, &stored)
	return stored.Settings, err
}

func summarizePipe(t store.Trigger) (firesOn string, targetARNs []string, err error) {
	s, err := settingsOfPipe(t)
	return s.Source, []string{s.Target}, err
}

func (c *call) listPipes(ctx context.Context, in wire.ListPipesInput) (out wire.ListPipesOutput, err error) {
	filter, page := store.TriggerFilter{Kind: store.Pipe, NamePrefix: in.NamePrefix}, wire.Page{MaxResults: in.Limit, NextToken: in.NextToken}
	out.Pipes, out.NextToken, err = pageOfTriggers(ctx, c, filter, page, func(t store.Trigger) (wire.Pipe, error) {
		s, err := settingsOfPipe(t)
		p := showPipe(t)
		p.Source, p.Enrichment, p.Target = s.Source, s.Enrichment, s.Target
		inState := cmp.Or(in.DesiredState, p.DesiredState) == p.DesiredState && cmp.Or(in.CurrentState, p.CurrentState) == p.CurrentState
		if err == nil && (!inState || !strings.HasPrefix(s.Source, in.SourcePrefix) || !strings.HasPrefix(s.Target, in.TargetPrefix)) {
			err = errLeftOut
		}
		return p, err
	})
	return out, err
}

// changePipe runs change in a write that has locked the pipe.
func (c *call) changePipe(ctx context.Context, name string, change func(*store.Tx, *store.Trigger) error) (wire.Pipe, error) {
	var t store.Trigger
	err := c.store.Write(ctx, func(tx *store.Tx) (err error) {
		if t, err = tx.LockTrigger(c.pipeARN(name)); err != nil {
			return err
		}
		return change(tx, &t)
	})
	return showPipe(t), explainPipe(err, name)
}

func (c *call) updatePipe(ctx context.Context, in wire.UpdatePipeInput) (wire.Pipe, error) {
	return c.changePipe(ctx, in.Name, func(tx *store.Tx, t *store.Trigger) error {
		old, err := settingsOfPipe(*t)
		if err == nil {
			t.Spec, err = c.pipeSpec(tx.Reader, t.ARN, updatedPipe(old, in))
		}
		if err != nil {
			return err
		}
		if in.DesiredState != "" {
			t.Enabled = in.DesiredState == wire.PipeRunning
		}
		return tx.UpdateTrigger(t)
	})
}

func (c *call) startPipe(ctx context.Context, in wire.PipeName) (wire.Pipe, error) {
	return c.changePipe(ctx, in.Name, switchPipe(true))
}

func (c *call) stopPipe(ctx context.Context, in wire.PipeName) (wire.Pipe, error) {
	return c.changePipe(ctx, in.Name, switchPipe(false))
}

func switchPipe(enabled bool) func(*store.Tx, *store.Trigger) error {
	return func(tx *store.Tx, t *store.Trigger) error {
		t.Enabled = enabled
		return tx.UpdateTrigger(t)
	}
}

func (c *call) deletePipe(ctx context.Context, in wire.PipeName) (wire.Pipe, error) {
	out, err := c.changePipe(ctx, in.Name, func(tx *store.Tx, t *store.Trigger) error { return tx.DeleteTrigger(*t) })
	out.DesiredState, out.CurrentState, out.StateReason = "DELETED", "DELETING", ""
	return out, err
}

// withPipeTags calls do with the tags of a pipe, and of no other kind of trigger.
func (c *call) withPipeTags(pipeARN string, do func(store.Taggable) error) error {
	name, isPipe := strings.CutPrefix(pipeARN, c.pipeARN(""))
	if !isPipe {
		return explainPipe(store.ErrNotFound, pipeARN)
	}
	return explainPipe(do(store.TriggerTags(pipeARN)), name)
}

func (c *call) tagPipe(ctx context.Context, in wire.PipeTagsInput) (out wire.Empty, err error) {
	tags, err := parseTags(tagList(in.Tags))
	if err != nil {
		return out, err
	}
	return out, c.withPipeTags(in.ARN, func(pipe store.Taggable) error { return c.store.Retag(ctx, pipe, tags, nil) })
}

func (c *call) untagPipe(ctx context.Context, in wire.PipeTagsInput) (out wire.Empty, err error) {
	return out, c.withPipeTags(in.ARN, func(pipe store.Taggable) error { return c.store.Retag(ctx, pipe, nil, in.TagKeys) })
}

func (c *call) listPipeTags(ctx context.Context, in wire.PipeTagsInput) (out wire.PipeTags, err error) {
	err = c.withPipeTags(in.ARN, func(pipe store.Taggable) (err error) {
		out.Tags, err = c.store.Tags(ctx, pipe)
		return err
	})
	return out, err
}

package api

import (
	"cmp"
	"context"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/integration/awsclient/model"
	"github.com/stepstead/stepstead/internal/store"
)

func rerunShape() *model.Shape {
	return &model.Shape{Kind: model.Structure, Members: []*model.Member{
		{Name: "executionArn", Shape: shapeNamed("Arn"), Required: true},
		{Name: "name", Shape: shapeNamed("Name")},
		{Name: "revision", Shape: shapeNamed("Name")},
	}}
}

// toRerun is only the first half of the rule: the caller must also be allowed the start.
func toRerun(_ scope, in wire.RerunInput) requirement {
	return requirement{resource: in.ExecutionARN, action: "DescribeExecution"}
}

// rerunExecution starts an execution with another's input. For a Map Run's child, the new one runs only the Map's ItemProcessor.
func (c *call) rerunExecution(ctx context.Context, in wire.RerunInput) (out wire.Rerun, err error) {
	earlier, err := c.describeExecution(ctx, wire.DescribeExecutionInput{ExecutionARN: in.ExecutionARN})
	c.showsPayloads = false // the input goes only to the new execution
	if err != nil {
		return out, err
	}
	starter, processor, err := c.starterOf(ctx, earlier)
	if err != nil {
		return out, explain(err, arn.Of(in.ExecutionARN))
	}
	target, err := c.rerunTarget(ctx, starter, in.Revision)
	if err != nil {
		return out, err
	}
	if testCase := starter.Origin.TestCase; testCase != "" { // or its tasks would call real services
		target += "#" + testCase
	}
	toStart := about(target)
	toStart.action = "StartExecution"
	if err := c.authorize(toStart); err != nil {
		return out, err
	}
	start, named, err := c.prepareStart(ctx, wire.StartInput{MachineARN: target, Name: in.Name, Input: &earlier.Input})
	if err != nil {
		return out, err
	}
	if start.Processor = processor; processor != "" {
		if err := c.checkProcessor(ctx, start); err != nil {
			return out, err
		}
	}
	started, err := c.start(ctx, start, named)
	return wire.Rerun{ExecutionARN: started.ARN}, err
}

// rerunTarget returns the ARN of the machine, version or alias to start.
func (c *call) rerunTarget(ctx context.Context, e *store.Execution, revision string) (string, error) {
	machine := arn.Of(e.Revision.MachineARN)
	switch {
	case revision != "":
		return withRevision(machine, revision), nil
	case e.AliasARN != "" || e.VersionARN == "" || e.Redrives == 0:
		return cmp.Or(e.AliasARN, e.VersionARN, machine.String()), nil
	}
	// A redrive may have moved it off the version that it started on.
	version, err := c.store.VersionOf(ctx, e.Revision)
	if err != nil {
		return machine.String(), ignoreNotFound(err)
	}
	return machine.WithVersion(version.Number).String(), nil
}

// withRevision returns the ARN that a [wire.RerunInput.Revision] stands for.
func withRevision(machine arn.ARN, revision string) string {
	if revision == wire.Latest {
		return machine.String()
	}
	return machine.With(arn.StateMachine, revision).String()
}

// starterOf returns the execution that a caller started, which for a child is its parent,
// and the Map whose ItemProcessor alone the given one ran, if any.
func (c *call) starterOf(ctx context.Context, e wire.Execution) (starter *store.Execution, processor string, err error) {
	if e.MapRunARN == "" {
		starter, err = c.store.ExecutionMetadata(ctx, e.ARN)
		return starter, e.Processor, err
	}
	run, err := c.store.MapRun(ctx, e.MapRunARN)
	if err != nil {
		return nil, "", err
	}
	data, err := store.WithKeys(ctx, c.store, func(q store.Reader) (data store.MapRunData, err error) {
		if starter, err = q.ExecutionMetadata(run.ExecutionID); err != nil {
			return data, err
		}
		return q.MapRunData(starter, run.ID)
	})
	return starter, data.Plan.State, err
}

func (c *call) checkProcessor(ctx context.Context, start store.Start) error {
	machine, err := c.definitionOf(ctx, start.Revision.ID)
	if err != nil {
		return err
	}
	if state := machine.State(start.Processor); state == nil || state.Map == nil || state.Map.Distribution == nil {
		return invalid("The definition no longer has the Distributed Map '%s'", start.Processor)
	}
	return nil
}

func (s *Server) definitionOf(ctx context.Context, revisionID string) (*asl.Machine, error) {
	revision, err := s.store.Revision(ctx, revisionID)
	if err == nil {
		revision, err = s.store.Unseal(ctx, revision)
	}
	if err != nil {
		return nil, err
	}
	return revision.Machine()
}

package api

import (
	"cmp"
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/trigger"
)

// A storedPipe is what workers run, and the settings as they were given, which Terraform wants back unchanged.
type storedPipe struct {
	trigger.Pipe
	Settings wire.PipeSettings `json:"settings"`
}

// checkPipe reads no record.
func (c *call) checkPipe(pipeARN string, s wire.PipeSettings) error {
	p := pipeOf(s)
	if err := c.options.Triggers.CheckPipe(pipeARN, p); err != nil {
		return invalid("%v", err)
	}
	if fitting(s.TargetParameters, p.Target.Kind()) != s.TargetParameters {
		return invalid("TargetParameters has parameters for another kind of target than %s.", s.Target)
	}
	return nil
}

// pipeSpec checks a pipe's settings and the machines that it waits for, and returns the spec of its record.
func (c *call) pipeSpec(reader store.Reader, pipeARN string, s wire.PipeSettings) ([]byte, error) {
	p, err := pipeOf(s), c.checkPipe(pipeARN, s)
	if err == nil && p.Waits {
		err = refuseStandard(reader, s.Target, "Set the InvocationType in StepFunctionStateMachineParameters to FIRE_AND_FORGET.")
	}
	if err == nil {
		err = refuseStandard(reader, s.Enrichment, "An enrichment must be an Express state machine.")
	}
	return encodeSpec(storedPipe{p, s}), err
}

// refuseStandard lets pass what is not a machine, or does not exist yet.
func refuseStandard(reader store.Reader, waitedFor, advice string) error {
	if (trigger.Target{ARN: waitedFor}).Kind() != trigger.ToMachine {
		return nil
	}
	switch start, err := reader.NewStart(arn.Of(waitedFor)); {
	case errors.Is(err, store.ErrNotFound), errors.Is(err, store.ErrMachineDeleting):
		return nil
	case err == nil && start.Revision.Type != store.Express:
		return invalid("A pipe cannot wait for the Standard state machine %s. %s", waitedFor, advice)
	default:
		return err
	}
}

func orZero[T any](given *T) T { return *cmp.Or(given, new(T)) }

func pipeOf(s wire.PipeSettings) trigger.Pipe {
	batching, to := orZero(s.SourceParameters.Queue), s.TargetParameters
	queue, bus, url := orZero(to.Queue), orZero(to.Bus), orZero(to.HTTP)
	p := trigger.Pipe{
		Source: s.Source, BatchSize: batching.BatchSize, WindowSeconds: batching.WindowSeconds,
		Filters:    each(orZero(s.SourceParameters.FilterCriteria).Filters, func(f wire.PipeFilter) string { return f.Pattern }),
		Enrichment: s.Enrichment, EnrichmentTemplate: aws.ToString(s.EnrichmentParameters.InputTemplate), Template: aws.ToString(to.InputTemplate),
		Target: trigger.Target{
			ARN: s.Target, RoleARN: s.RoleARN, MessageGroupID: queue.GroupID, DeduplicationID: queue.DeduplicationID,
			Source: bus.Source, DetailType: bus.DetailType, Resources: bus.Resources, PathValues: url.PathValues, Headers: url.Headers, Query: url.Query,
		},
	}
	p.Waits = p.Target.TakesBatches() && orZero(cmp.Or(to.Machine, to.Function)).InvocationType != "FIRE_AND_FORGET"
	return p
}

// fitting returns those of the parameters that a kind of target takes.
func fitting(all wire.PipeTargetParameters, kind trigger.TargetKind) wire.PipeTargetParameters {
	kept := wire.PipeTargetParameters{PipeTemplate: all.PipeTemplate}
	switch kind {
	case trigger.ToMachine:
		kept.Machine = all.Machine
	case trigger.ToFunction:
		kept.Function = all.Function
	case trigger.ToQueue:
		kept.Queue = all.Queue
	case trigger.ToBus:
		kept.Bus = all.Bus
	case trigger.ToAPIDestination:
		kept.HTTP = all.HTTP
	default:
	}
	return kept
}

// updatedPipe replaces each group of parameters that an update has, and drops those that no longer apply.
func updatedPipe(s wire.PipeSettings, in wire.UpdatePipeInput) wire.PipeSettings {
	s.RoleARN, s.Target = in.RoleARN, cmp.Or(in.Target, s.Target)
	s.Description, s.Enrichment = *cmp.Or(in.Description, &s.Description), *cmp.Or(in.Enrichment, &s.Enrichment)
	if s.Enrichment == "" {
		s.EnrichmentParameters = wire.PipeTemplate{}
	}
	s.EnrichmentParameters = updatedTemplate(s.EnrichmentParameters, in.EnrichmentParameters)

	from := &s.SourceParameters
	from.Queue, from.FilterCriteria = cmp.Or(in.SourceParameters.Queue, from.Queue), cmp.Or(in.SourceParameters.FilterCriteria, from.FilterCriteria)
	if len(orZero(from.FilterCriteria).Filters) == 0 {
		from.FilterCriteria = nil
	}
	old, given := fitting(s.TargetParameters, trigger.Target{ARN: s.Target}.Kind()), in.TargetParameters
	s.TargetParameters = wire.PipeTargetParameters{
		PipeTemplate: updatedTemplate(old.PipeTemplate, given.PipeTemplate),
		Machine:      cmp.Or(given.Machine, old.Machine), Function: cmp.Or(given.Function, old.Function),
		Queue: cmp.Or(given.Queue, old.Queue), Bus: cmp.Or(given.Bus, old.Bus), HTTP: cmp.Or(given.HTTP, old.HTTP),
	}
	return s
}

func updatedTemplate(old, given wire.PipeTemplate) wire.PipeTemplate {
	if text := cmp.Or(given.InputTemplate, old.InputTemplate); aws.ToString(text) != "" {
		return wire.PipeTemplate{InputTemplate: text}
	}
	return wire.PipeTemplate{}
}

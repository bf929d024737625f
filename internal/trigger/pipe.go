package trigger

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/trigger/input"
	"github.com/stepstead/stepstead/internal/trigger/pattern"
)

const (
	// sqsBatch is the most messages that one call of SQS takes or returns.
	sqsBatch = 10
	// wholeBody is the input template with which a pipe puts the events in its queue on a bus unchanged.
	wholeBody = "<$.body>"
)

// A Pipe is the specification of a queue whose messages go to a target.
type Pipe struct {
	Source        string   `json:"source"`
	Filters       []string `json:"filters,omitzero"`
	BatchSize     int      `json:"batchSize,omitzero"`
	WindowSeconds int      `json:"windowSeconds,omitzero"`

	// Enrichment is an Express machine or a function, whose result replaces each batch.
	Enrichment         string `json:"enrichment,omitzero"`
	EnrichmentTemplate string `json:"enrichmentTemplate,omitzero"`

	// Target's role also reads the source and calls the enrichment.
	Target   Target `json:"target"`
	Template string `json:"template,omitzero"`
	// Waits says that a message is deleted only once the machine or the function has succeeded.
	Waits bool `json:"waits,omitzero"`
}

// TakesBatches reports whether the target gets a batch as one array, and not an item at a time.
func (t Target) TakesBatches() bool { return t.Kind() == ToMachine || t.Kind() == ToFunction }

// largestBatch is AWS's limit.
func (p Pipe) largestBatch() int {
	switch {
	case p.Target.Kind() == ToAPIDestination:
		return 1
	case !p.Target.TakesBatches() || strings.HasSuffix(p.Source, ".fifo"):
		return sqsBatch
	default:
		return 10_000
	}
}

// A compiledPipe is a pipe that is ready to run, with its defaults filled in.
type compiledPipe struct {
	Pipe
	names                        input.PipeNames
	filters                      []*pattern.Pattern
	enrichmentTemplate, template input.Pipe
}

func (p Pipe) compile(pipeARN string) (c compiledPipe, err error) {
	name := strings.TrimPrefix(arn.Of(pipeARN).Resource, "pipe/")
	p.BatchSize = cmp.Or(p.BatchSize, min(sqsBatch, p.largestBatch()))
	if t := &p.Target; t.Kind() == ToBus && (p.Template != wholeBody || t.Source+t.DetailType != "" || len(t.Resources) > 0) {
		t.Source, t.DetailType = cmp.Or(t.Source, "Pipe "+name), cmp.Or(t.DetailType, "Event from aws:sqs")
	}
	c.Pipe, c.names = p, input.PipeNames{ARN: pipeARN, Name: name, Source: p.Source, Enrichment: p.Enrichment, Target: p.Target.ARN}
	for _, text := range p.Filters {
		filter, err := pattern.Parse(text)
		if err != nil {
			return c, fmt.Errorf("Invalid filter pattern: %w", err)
		}
		c.filters = append(c.filters, filter)
	}
	if c.enrichmentTemplate, err = input.ForPipe(p.EnrichmentTemplate); err == nil {
		c.template, err = input.ForPipe(p.Template)
	}
	return c, err
}

// CheckPipe says, in words for an API caller, why a pipe could not run.
func (d *Dispatcher) CheckPipe(pipeARN string, p Pipe) error {
	c, err := p.compile(pipeARN)
	enrichment := Target{ARN: p.Enrichment, RoleARN: p.Target.RoleARN}
	switch {
	case Target{ARN: p.Source}.Kind() != ToQueue:
		return fmt.Errorf("Stepstead does not support the source %s. A pipe reads a queue, and no stream or broker.", p.Source)
	case p.Enrichment != "" && !enrichment.TakesBatches():
		return fmt.Errorf("Stepstead does not support the enrichment %s. An enrichment is an Express state machine or a function.", p.Enrichment)
	case p.Enrichment == "" && p.EnrichmentTemplate != "":
		return errors.New("EnrichmentParameters need an Enrichment.")
	case p.BatchSize > p.largestBatch():
		return fmt.Errorf("With this source and target, BatchSize may be at most %d.", p.largestBatch())
	case err == nil && p.Enrichment != "":
		err = d.CheckTarget(pipeARN, enrichment)
	}
	return cmp.Or(err, d.CheckTarget(pipeARN, c.Target))
}

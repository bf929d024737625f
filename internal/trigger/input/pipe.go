package input

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/stepstead/stepstead/asl/value"
)

// A Pipe makes a target's input from each record of a pipe. The zero Pipe passes records on. It is safe for concurrent use.
type Pipe struct{ template template }

// PipeNames are the values of a pipe's reserved variables.
type PipeNames struct{ ARN, Name, Source, Enrichment, Target string }

const (
	pipeARN        = "aws.pipes.pipe-arn"
	pipeName       = "aws.pipes.pipe-name"
	pipeSource     = "aws.pipes.source-arn"
	pipeEnrichment = "aws.pipes.enrichment-arn"
	pipeTarget     = "aws.pipes.target-arn"
	pipeReceived   = "aws.pipes.event.ingestion-time"
	pipeEvent      = "aws.pipes.event"
	pipeEventJSON  = "aws.pipes.event.json"
)

var (
	pipeVariables   = []string{pipeARN, pipeName, pipeSource, pipeEnrichment, pipeTarget, pipeReceived, pipeEvent, pipeEventJSON}
	pipePlaceholder = regexp.MustCompile(`<(\$([.\[][^<>"\s]*)?|aws\.pipes\.[\w.-]+)>`)
)

// ForPipe compiles a pipe's InputTemplate, which is JSON or free text. Text that begins as an object must be JSON.
func ForPipe(text string) (Pipe, error) {
	if text == "" {
		return Pipe{}, nil
	}
	compiled, err := parse(text, pipePlaceholder, definePipeVariable)
	if err == nil {
		_, err = value.Parse(compiled.sample())
		if err != nil && !strings.HasPrefix(strings.TrimSpace(text), "{") {
			compiled, err = parse(value.Format(text), pipePlaceholder, definePipeVariable)
		}
	}
	if err != nil {
		return Pipe{}, fmt.Errorf("Invalid InputTemplate: %w", err)
	}
	return Pipe{compiled}, nil
}

func definePipeVariable(name string) (finder, error) {
	switch {
	case name[0] == '$':
		return byPath(name)
	case slices.Contains(pipeVariables, name):
		return byName(name), nil
	default:
		return nil, undefinedError(name)
	}
}

// WithParsedBody returns a record as filters and paths see it: with the value of its body, if that is JSON.
func WithParsedBody(record any) any {
	object, _ := record.(*value.Object)
	if body, ok := value.Member[string](object, "body"); ok {
		return object.With("body", value.FromText(body))
	}
	return record
}

// Apply returns the value that a record becomes, of at most limit bytes as JSON. Free text becomes a string.
func (p Pipe) Apply(record any, names PipeNames, received time.Time, limit int) (any, error) {
	if p.template == nil {
		return record, nil
	}
	parsed := WithParsedBody(record)
	text, err := p.template.render(parsed, map[string]any{
		pipeARN: names.ARN, pipeName: names.Name, pipeSource: names.Source, pipeEnrichment: names.Enrichment, pipeTarget: names.Target,
		pipeReceived: received.UTC().Format(timeLayout), pipeEvent: record, pipeEventJSON: parsed,
	}, limit)
	if err != nil {
		return nil, err
	}
	return value.Parse(text)
}

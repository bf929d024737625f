package input

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/stepstead/stepstead/asl/value"
)

// A Transformer is a target's InputTransformer.
type Transformer struct {
	Paths    map[string]string `json:"InputPathsMap,omitzero"`
	Template string            `json:"InputTemplate"`
}

// A Rule makes the input of one of a rule's targets. The zero Rule passes the whole event on. It is safe for concurrent use.
type Rule struct {
	path     finder
	template template
}

// An Origin says which rule matched an event, and when the event was received.
type Origin struct {
	RuleARN, RuleName string
	Received          time.Time
}

const (
	ruleARN       = "aws.events.rule-arn"
	ruleName      = "aws.events.rule-name"
	ruleReceived  = "aws.events.event.ingestion-time"
	ruleEnvelope  = "aws.events.event"
	ruleEventJSON = "aws.events.event.json"

	timeLayout = "2006-01-02T15:04:05.000Z"
)

var (
	ruleVariables   = []string{ruleARN, ruleName, ruleReceived, ruleEnvelope, ruleEventJSON}
	rulePlaceholder = regexp.MustCompile(`<([\w-]+|aws\.events\.[\w.-]+)>`)
)

// ForRule compiles a target's Input, InputPath and InputTransformer. Its errors are ValidationException's messages.
func ForRule(targetID, constant, path string, transformer *Transformer) (r Rule, err error) {
	switch {
	case constant != "" && path != "", transformer != nil && constant+path != "":
		return r, fmt.Errorf("Only one of Input, InputPath, or InputTransformer must be provided for target %s.", targetID)
	case constant != "":
		r.template = template{{literal: constant}}
		if _, err := value.Parse(constant); err != nil {
			return r, fmt.Errorf("JSON syntax error in input for target %s: %w", targetID, err)
		}
	case path != "":
		if r.path, err = byPath(path); err != nil {
			return r, fmt.Errorf("InputPath for target %s is invalid: %w", targetID, err)
		}
	case transformer != nil:
		r.template, err = transformer.compile()
		if name, ok := errors.AsType[undefinedError](err); ok {
			return r, fmt.Errorf("InputTemplate for target %s contains invalid placeholder %s.", targetID, string(name))
		} else if err != nil {
			return r, fmt.Errorf("Invalid InputTemplate for target %s: %w", targetID, err)
		}
	}
	return r, nil
}

// An undefinedError is the name of a placeholder that means nothing.
type undefinedError string

func (e undefinedError) Error() string { return "there is no variable <" + string(e) + ">" }

func (t Transformer) compile() (template, error) {
	compiled, err := parse(t.Template, rulePlaceholder, func(name string) (finder, error) {
		if slices.Contains(ruleVariables, name) {
			return byName(name), nil
		}
		if path, ok := t.Paths[name]; ok {
			return byPath(path)
		}
		return nil, undefinedError(name)
	})
	if err != nil {
		return nil, err
	}
	if _, err := value.Parse(compiled.sample()); err != nil && !isQuotedLines(compiled.sample()) {
		return nil, fmt.Errorf("it must be JSON, or text with each line in double quotes: %w", err)
	}
	return compiled, nil
}

func isQuotedLines(text string) bool {
	return !slices.ContainsFunc(strings.Split(strings.TrimSpace(text), "\n"), func(line string) bool {
		v, _ := value.Parse(line)
		_, isString := v.(string)
		return !isString
	})
}

// Apply returns the input for an event, of at most limit bytes. It is JSON unless the template is several lines of quoted text.
func (r Rule) Apply(event *value.Object, origin Origin, limit int) (string, error) {
	if r.template != nil {
		return r.template.render(event, map[string]any{
			ruleARN: origin.RuleARN, ruleName: origin.RuleName, ruleReceived: origin.Received.UTC().Format(timeLayout),
			ruleEnvelope: envelope(event), ruleEventJSON: event,
		}, limit)
	}
	selected, found := any(event), true
	if r.path != nil {
		selected, found = r.path(event, nil)
	}
	if !found {
		return "", errors.New("the target's InputPath finds nothing in the event")
	}
	text, err := value.FormatWithin(selected, limit)
	if err != nil {
		return "", ErrTooLarge
	}
	return text, nil
}

// envelope returns an event without its detail. AWS renames detail-type there.
func envelope(event *value.Object) *value.Object {
	rest := event.Clone()
	if detailType, ok := event.Get("detail-type"); ok {
		rest.Set("detailType", detailType)
	}
	rest.Delete("detail-type")
	rest.Delete("detail")
	return rest
}

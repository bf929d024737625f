package trigger

import (
	"cmp"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/trigger/input"
	"github.com/stepstead/stepstead/internal/trigger/pattern"
)

// maxPayloadBytes bounds what an input transformer may make of an event.
const maxPayloadBytes = 1 << 20

// A Rule is the specification of a rule. It has a pattern, a schedule or both.
type Rule struct {
	Description string `json:"description,omitzero"`
	Pattern     string `json:"pattern,omitzero"`
	Schedule    string `json:"schedule,omitzero"`
	// RoleARN is the role of the targets that have none.
	RoleARN string       `json:"roleArn,omitzero"`
	Targets []RuleTarget `json:"targets,omitzero"`
}

// A RuleTarget is a target with what makes its payload out of an event.
type RuleTarget struct {
	Target
	Input       string             `json:"input,omitzero"`
	InputPath   string             `json:"inputPath,omitzero"`
	Transformer *input.Transformer `json:"transformer,omitzero"`
}

// RuleARN returns the ARN of a rule of a bus.
func RuleARN(busARN, name string) string {
	if bus := BusName(busARN); bus != DefaultBus {
		name = bus + "/" + name
	}
	return eventsARN(arn.Of(busARN), "rule/"+name)
}

type compiledRule struct {
	arn, name string
	revision  int64
	pattern   *pattern.Pattern // nil if it has only a schedule
	watches   []string
	targets   []compiledTarget
}

type compiledTarget struct {
	Target
	input input.Rule
	// takesEventAsIs says that neither its payload nor its parameters need the event to be parsed.
	takesEventAsIs bool
}

func compileRule(record store.Trigger) (rule *compiledRule, err error) {
	var spec Rule
	if err := json.Unmarshal(record.Spec, &spec, lenient); err != nil {
		return nil, err
	}
	rule = &compiledRule{arn: record.ARN, name: record.Name, revision: record.Revision}
	if spec.Pattern != "" {
		if rule.pattern, err = pattern.Parse(spec.Pattern); err != nil {
			return nil, err
		}
		rule.watches = WatchedMachines(rule.pattern)
	}
	for _, t := range spec.Targets {
		target := compiledTarget{Target: t.Target}
		target.RoleARN = cmp.Or(t.RoleARN, spec.RoleARN)
		target.takesEventAsIs = t.Input == "" && t.InputPath == "" && t.Transformer == nil && t.MessageGroupID == "" && t.Kind() != ToAPIDestination
		if target.input, err = input.ForRule(t.ID, t.Input, t.InputPath, t.Transformer); err != nil {
			return nil, err
		}
		rule.targets = append(rule.targets, target)
	}
	return rule, nil
}

// fire gives deliver a delivery of an event for each of the rule's targets.
func (r *compiledRule) fire(tx *store.Tx, event Event, deliver func(*store.Tx, Delivery) error) error {
	text := string(event.JSON)
	parse := sync.OnceValue(func() *value.Object {
		parsed, _ := value.FromText(text).(*value.Object)
		return parsed
	})
	for _, target := range r.targets {
		v := Delivery{
			Cause: store.Cause{TriggerARN: r.arn, ID: event.ID, Depth: event.Depth + 1}, Target: target.Target, Payload: text,
			ExecutionARN: event.ExecutionARN, TraceHeader: event.TraceHeader, Attributes: map[string]string{"RULE_ARN": r.arn},
		}
		switch {
		case target.takesEventAsIs:
		case parse() == nil:
			v.Refusal = permanent(invalidJSON, "The event is nested too deeply to be transformed.")
		default:
			payload, err := target.input.Apply(parse(), input.Origin{RuleARN: r.arn, RuleName: r.name, Received: time.Now()}, maxPayloadBytes)
			if v.Payload, v.Target = payload, target.FilledFrom(parse()); err != nil {
				v.Refusal = permanent(invalidJSON, "%v", err)
			}
			if target.DeadLetterARN != "" {
				v.DeadLetter = text
			}
		}
		if v.Cause.Depth > MaxDepth {
			v.Refusal = permanent(loopDetected, "%d rules have fired one because of another, so a rule may be feeding itself.", MaxDepth)
		}
		if err := deliver(tx, v); err != nil {
			return err
		}
	}
	return nil
}

// fireOnSchedule fires the rule with AWS's "Scheduled Event" of a time.
func (r *compiledRule) fireOnSchedule(tx *store.Tx, scheduled time.Time, deliver func(*store.Tx, Delivery) error) error {
	event, err := Envelope{
		ID:     uuid.NewSHA1(uuid.NameSpaceURL, []byte(r.arn+" "+scheduled.UTC().Format(time.RFC3339))).String(),
		Source: "aws.events", DetailType: "Scheduled Event", Time: scheduled, Resources: []string{r.arn}, Detail: jsontext.Value("{}"),
	}.Event(arn.Of(r.arn))
	if err != nil {
		return err
	}
	return r.fire(tx, event, deliver)
}

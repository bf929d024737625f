package trigger

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/trigger/timetable"
)

// maxScheduleInput is AWS's limit.
const maxScheduleInput = 256 << 10

// A Schedule is the specification of one of Scheduler's schedules.
type Schedule struct {
	Description string `json:"description,omitzero"`
	// ClientToken is that of the request that last saved it.
	ClientToken string `json:"clientToken,omitzero"`

	// When has no Start unless the schedule has a start date.
	When          timetable.Spec `json:"when"`
	WindowMinutes int            `json:"windowMinutes,omitzero"`
	// DeleteAfter says to delete it with its last firing.
	DeleteAfter bool `json:"deleteAfter,omitzero"`

	Target Target `json:"target"`
	Input  string `json:"input,omitzero"`
}

// readOnlyAction matches the universal targets that AWS refuses.
var readOnlyAction = regexp.MustCompile(`^aws-sdk:[^:]+:(get|describe|list|poll|receive|search|scan|query|select|read|lookup|discover|validate|` +
	`batch(Get|Describe|Read)|transactGet|admin(Get|List)|test(Migration|Connection)|retrieve|translateDocument|isAuthorized|invokeModel)`)

// CheckSchedule says, in words for an API caller, what is wrong with a schedule.
func (d *Dispatcher) CheckSchedule(scheduleARN string, s Schedule) error {
	if _, err := timetable.Parse(s.When); err != nil {
		return fmt.Errorf("Invalid Schedule Expression %s: %w.", s.When.Expression, err)
	}
	kind := s.Target.Kind()
	sample := s.delivery(scheduleARN, d.store.Now()).numbered(1).Payload
	switch {
	case !s.When.End.IsZero() && !s.When.Start.Before(s.When.End):
		return errors.New("The StartDate must be earlier than the EndDate.")
	case len(s.Input) > maxScheduleInput:
		return fmt.Errorf("The target's Input has %d bytes, and may have at most %d.", len(s.Input), maxScheduleInput)
	case kind == ToAPIDestination:
		return errors.New("An API destination cannot be the target of a schedule. Use a rule with a ScheduleExpression.")
	case kind == ToOperation && readOnlyAction.MatchString(arn.Of(s.Target.ARN).Resource):
		return fmt.Errorf("The target %s only reads, and so cannot be scheduled.", s.Target.ARN)
	case kind == ToBus && s.Target.Source == "":
		return errors.New("A target that is an event bus needs EventBridgeParameters.")
	}
	if err := d.CheckTarget(scheduleARN, s.Target); err != nil {
		return err
	}
	if kind != ToQueue && kind != ToTopic && !jsontext.Value(cmp.Or(sample, "{}")).IsValid(lenient) {
		return fmt.Errorf("The Input for the target %s must be JSON.", s.Target.ARN)
	}
	return nil
}

// delivery returns the delivery of a firing. It still has the placeholder that [Delivery.numbered] fills.
func (s Schedule) delivery(scheduleARN string, scheduled time.Time) Delivery {
	when := scheduled.UTC().Format(time.RFC3339)
	v := Delivery{Cause: store.Cause{TriggerARN: scheduleARN, ID: when}, Target: s.Target}
	executionID := strings.ReplaceAll(v.ID(), "-", "")[:16]
	v.Attributes = map[string]string{"SCHEDULE_ARN": scheduleARN, "SCHEDULED_TIME": when, "EXECUTION_ID": executionID}
	v.Payload = strings.NewReplacer(
		"<aws.scheduler.schedule-arn>", scheduleARN, "<aws.scheduler.scheduled-time>", when, "<aws.scheduler.execution-id>", executionID,
	).Replace(s.Input)
	switch named := arn.Of(scheduleARN); {
	case arn.Of(s.Target.ARN).Resource == "aws-sdk:sfn:startExecution":
		return v.asStart()
	case s.Input == "" && s.Target.Kind() != ToOperation:
		// Unlike a rule's, this event has a string for its detail.
		notification, _ := json.Marshal(Envelope{ // it has only strings
			Version: "0", ID: v.ID(), DetailType: "Scheduled Event", Source: "aws.scheduler", Account: named.Account, Region: named.Region,
			Time: scheduled.UTC().Truncate(time.Second), Resources: []string{scheduleARN}, Detail: jsontext.Value(`"{}"`),
		})
		v.Payload = string(notification)
	}
	return v
}

var plainName = regexp.MustCompile(`^[\w-]{0,80}$`)

// asStart turns a request to StartExecution into a delivery to the machine, which is made exactly once.
// Any request that it leaves either has a name, and so is not carried out twice, or is for the API to refuse.
func (v Delivery) asStart() Delivery {
	var request struct{ StateMachineARN, Name, Input string }
	err := json.Unmarshal([]byte(v.Payload), &request, lenient, json.MatchCaseInsensitiveNames(true))
	if err == nil && plainName.MatchString(request.Name) && (Target{ARN: request.StateMachineARN}).Kind() == ToMachine &&
		store.ScopeOf(request.StateMachineARN) == store.ScopeOf(v.Cause.TriggerARN) {
		v.Target.ARN, v.Name, v.Payload = request.StateMachineARN, request.Name, request.Input
	}
	return v
}

// numbered returns a delivery as one attempt makes it, counting from 1. Only a schedule's payload can tell them apart.
func (v Delivery) numbered(attempt int) Delivery {
	if arn.Of(v.Cause.TriggerARN).Service == "scheduler" {
		v.Payload = strings.ReplaceAll(v.Payload, "<aws.scheduler.attempt-number>", strconv.Itoa(attempt))
	}
	return v
}

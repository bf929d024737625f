package trigger

import (
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/trigger/pattern"
)

const (
	statusSource, statusDetailType = "aws.states", "Step Functions Execution Status Change"

	// maxStatusData is how much an event holds of an execution's input and result, once they are escaped.
	maxStatusData = 248 << 10
	// maxCause is AWS's limit on a cause, in characters.
	maxCause = 32768

	// AnyMachine stands for every machine in what [WatchedMachines] returns.
	AnyMachine = "*"
)

// WatchedMachines returns the ARNs of the machines whose status changes a pattern could match.
func WatchedMachines(p *pattern.Pattern) []string {
	if !p.CouldMatch(statusSource, statusDetailType) {
		return nil
	}
	if machines, confined := p.Confines(statusSource, statusDetailType, "detail.stateMachineArn"); confined {
		return machines
	}
	return []string{AnyMachine}
}

// Announce puts a status change on the default bus. It is for [engine.Options].
// It leaves even starts to the workers, so that no target can fail or slow the execution's own step.
func (b *Buses) Announce(tx *store.Tx, change engine.StatusChange) error {
	named := arn.Of(change.ARN)
	rules, err := b.rulesOf(tx, BusARN(named, DefaultBus))
	if err != nil || (!rules.watched[AnyMachine] && !rules.watched[change.MachineARN()]) {
		return err
	}
	detail, err := json.Marshal(newStatusDetail(change), lenient)
	if err != nil {
		return err
	}
	id := uuid.NewSHA1(uuid.NameSpaceURL, fmt.Appendf(nil, "%s %d %s", change.Key(), change.Redrives, change.Status))
	event, err := Envelope{
		ID: id.String(), Source: statusSource, DetailType: statusDetailType, Time: change.At, Resources: []string{change.ARN}, Detail: detail,
	}.Event(named)
	if err != nil {
		return err
	}
	event.Depth, event.ExecutionARN = change.Origin.Cause.Depth, change.ARN
	return rules.route(tx, event, queue)
}

// statusDetail is the detail of a status change. What does not apply is null.
type statusDetail struct {
	ExecutionARN     string        `json:"executionArn"`
	MachineARN       string        `json:"stateMachineArn"`
	MapRunARN        string        `json:"mapRunArn,omitzero"`
	Name             string        `json:"name"`
	Status           interp.Status `json:"status"`
	StartDate        *int64        `json:"startDate"`
	StopDate         *int64        `json:"stopDate"`
	Input            *string       `json:"input"`
	Output           *string       `json:"output"`
	VersionARN       *string       `json:"stateMachineVersionArn"`
	AliasARN         *string       `json:"stateMachineAliasArn"`
	Redrives         int           `json:"redriveCount"`
	RedriveDate      *int64        `json:"redriveDate"`
	RedriveStatus    string        `json:"redriveStatus"`
	WhyNotRedrivable *string       `json:"redriveStatusReason"`
	InputDetails     *dataDetails  `json:"inputDetails"`
	OutputDetails    *dataDetails  `json:"outputDetails"`
	Error            *string       `json:"error"`
	Cause            *string       `json:"cause"`
}

type dataDetails struct {
	Included bool `json:"included"`
}

func newStatusDetail(change engine.StatusChange) *statusDetail {
	detail := &statusDetail{
		ExecutionARN: change.ARN, MachineARN: change.MachineARN(), Name: change.Name, Status: change.Status,
		StartDate: millis(change.StartedAt), VersionARN: unlessEmpty(change.VersionARN), AliasARN: unlessEmpty(change.AliasARN),
		Redrives: change.Redrives, RedriveDate: millis(change.RedrivenAt), WhyNotRedrivable: unlessEmpty(change.WhyNotRedrivable),
		RedriveStatus: engine.RedriveStatus(change.WhyNotRedrivable, change.Origin.Child != nil),
	}
	if child := change.Origin.Child; child != nil {
		detail.MapRunARN = child.MapRunARN
	}
	if change.Ending != nil {
		detail.StopDate = millis(change.At)
	}
	// As on AWS, the data of a machine with its own key stays out of events.
	if !change.Revision.HasOwnKey() && !change.KeyLost {
		detail.addData(change.Input, change.Ending)
	}
	detail.InputDetails = &dataDetails{detail.Input != nil}
	if change.Status == interp.Succeeded {
		detail.OutputDetails = &dataDetails{detail.Output != nil}
	}
	return detail
}

// addData leaves out the input if it does not fit beside the result, and the output if it does not fit alone.
func (d *statusDetail) addData(input string, ending *interp.Ending) {
	room := maxStatusData
	fits := func(text string) bool {
		room -= len(value.Format(text))
		return room >= 0
	}
	switch {
	case ending == nil:
	case ending.Status == interp.Succeeded:
		if output := ending.Output.Text(); fits(output) {
			d.Output = &output
		}
	case ending.Failure != nil:
		d.Error, d.Cause = ending.Failure.Name, ending.Failure.Cause
		if name, cause := ending.Failure.Parts(); !fits(name + cause) {
			d.Error, d.Cause = new(fmt.Sprintf("%.256s", name)), new(fmt.Sprintf("%.*s", maxCause, cause))
		}
	}
	if fits(input) {
		d.Input = &input
	}
}

func millis(t time.Time) *int64 {
	if t.IsZero() {
		return nil
	}
	return new(t.UnixMilli())
}

func unlessEmpty(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

package deploy

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/authoring/template"
)

// eventsFromAWS returns a need for each of AWS's services whose events a rule waits for.
func eventsFromAWS(rule *template.Trigger) (needs []wire.Need) {
	var pattern struct {
		Sources []any `json:"source"`
	}
	text, _ := rule.Settings["EventPattern"].(string)
	_ = json.Unmarshal([]byte(text), &pattern) // the server judges the pattern
	for _, source := range pattern.Sources {
		if name, _ := source.(string); strings.HasPrefix(name, "aws.") && name != "aws.states" {
			needs = append(needs, wire.Need{
				Kind: "source", Name: name, Message: "puts its events on AWS's own bus. Have a rule there send them to a queue, and pipe that queue to the bus here",
			})
		}
	}
	return needs
}

// applies is false if tasks' calls of EventBridge or Scheduler go to AWS, and the stack has nothing here that they should reach.
func (s *Stack) applies(need wire.Need) bool {
	return need.Kind != "events" || slices.ContainsFunc(s.Triggers, func(t *template.Trigger) bool {
		if need.Name == "scheduler" {
			return t.Kind == wire.KindScheduleGroup || t.Kind == wire.KindSchedule
		}
		return t.Kind == wire.KindBus || t.Settings["EventPattern"] != nil
	})
}

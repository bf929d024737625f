package wire

import "time"

// The operations that watch machines and slow them down.
const (
	SummarizeMachines Operation[SummarizeInput, SummarizeOutput] = "Stepstead.SummarizeMachines"
	PauseMachine      Operation[FlowInput, Flow]                 = "Stepstead.PauseStateMachine"
	ResumeMachine     Operation[FlowInput, Flow]                 = "Stepstead.ResumeStateMachine"
	CapMachine        Operation[CapInput, Flow]                  = "Stepstead.CapStateMachine"
)

type FlowInput struct {
	// Machine is the name or the ARN of a machine, and not of a version or an alias.
	Machine string `json:"stateMachine"`
}

type CapInput struct {
	Machine string `json:"stateMachine"`
	// MaxRunning is how many executions may run at once. Zero removes the cap.
	MaxRunning int `json:"maxRunning"`
}

// A Flow is how an operator has slowed a machine down.
type Flow struct {
	// PausedAt is zero unless it is paused.
	PausedAt   time.Time `json:"pauseDate,omitzero"`
	MaxRunning int       `json:"maxRunning,omitzero"`
}

// SummaryPeriod is how far back a [MachineSummary] counts closed executions.
const SummaryPeriod = 24 * time.Hour

type SummarizeInput struct {
	// Names has at most [MaxPageSize] names of machines.
	Names []string `json:"names"`
	// ByState asks for [MachineSummary.States], of only one machine.
	ByState bool `json:"byState,omitzero"`
}

// SummaryOf asks for the summaries of a page of machines.
func SummaryOf(machines []Machine) (in SummarizeInput) {
	for _, m := range machines {
		in.Names = append(in.Names, m.Name)
	}
	return in
}

// SummarizeOutput leaves out the machines that do not exist, and those whose executions the caller may not list.
type SummarizeOutput struct {
	Machines []MachineSummary `json:"stateMachines"`
}

// A MachineSummary says how a machine's executions stand. For an Express machine it counts only the failures whose histories are kept.
type MachineSummary struct {
	ARN  string `json:"stateMachineArn"`
	Name string `json:"name"`
	Type string `json:"type"`
	Flow
	Running int `json:"running"`
	// Queued counts those of the running that the cap keeps waiting.
	Queued    int `json:"queued"`
	Succeeded int `json:"succeeded"`
	// Failed includes those that timed out.
	Failed int `json:"failed"`
	// These are of the latest 25 that succeeded.
	MedianSeconds  float64 `json:"medianSeconds,omitzero"`
	LongestSeconds float64 `json:"longestSeconds,omitzero"`

	States []StateCount `json:"states,omitempty"`
}

// A StateCount says how many executions are in a state, which may be a Parallel or a Map around theirs, and how many failed in it.
type StateCount struct {
	State   string `json:"state"`
	Running int    `json:"running"`
	Failed  int    `json:"failed"`
}

func (m MachineSummary) IsExpress() bool { return m.Type == "EXPRESS" }

func (m MachineSummary) Median() time.Duration {
	return time.Duration(m.MedianSeconds * float64(time.Second))
}

func (m MachineSummary) Longest() time.Duration {
	return time.Duration(m.LongestSeconds * float64(time.Second))
}

package wire

import (
	"time"
)

// The operations that Stepstead adds to Step Functions. Their times are RFC 3339.
const (
	FindExecutions    Operation[FindExecutionsInput, FindExecutionsOutput]       = "Stepstead.FindExecutions"
	RedriveOnRevision Operation[RedriveOnRevisionInput, RedriveOnRevisionOutput] = "Stepstead.RedriveOnRevision"
	EraseExecution    Operation[EraseInput, EraseOutput]                         = "Stepstead.EraseExecution"
	// TraceExecution reads a history from any event on, and says which state each event belongs to.
	TraceExecution Operation[TraceExecutionInput, TraceExecutionOutput] = "Stepstead.TraceExecution"

	// These answer as AWS's operations of the same names do, and also for an Express execution whose history is kept.
	DescribeAnyExecution           Operation[DescribeExecutionInput, Execution] = "Stepstead.DescribeExecution"
	DescribeMachineForAnyExecution Operation[DescribeExecutionInput, Machine]   = "Stepstead.DescribeStateMachineForExecution"
	GetAnyHistory                  Operation[GetHistoryInput, History]          = "Stepstead.GetExecutionHistory"
)

// A Holdup keeps a running execution waiting, although its definition does not.
type Holdup struct {
	// Reason is "slot", "permission", "memory", "key", "recovery", "limit", "pause" or "cap".
	Reason string `json:"reason"`
	// State is empty if the whole execution waits.
	State string    `json:"state,omitzero"`
	Since time.Time `json:"since"`
	// Message says it in a sentence.
	Message string `json:"message"`
}

// Latest names a machine's current revision.
const Latest = "latest"

// RedriveOnRevisionInput asks for an execution to resume under another definition of its machine.
type RedriveOnRevisionInput struct {
	ExecutionARN string `json:"executionArn"`
	// Revision is [Latest], the number or the ARN of a version, or the id of a revision. If empty, it is the execution's own.
	Revision string `json:"revision,omitzero"`
	// DryRun only checks the request and says what would run.
	DryRun bool `json:"dryRun,omitzero"`
	// ClientToken makes the request safe to repeat.
	ClientToken string `json:"clientToken,omitzero"`
}

// RedriveOnRevisionOutput says what a redrive runs.
type RedriveOnRevisionOutput struct {
	// RevisionID is what Revision stood for. Send it after a dry run, so that
	// what runs is what was checked.
	RevisionID string `json:"revisionId"`
	// RedrivenAt is zero after a dry run.
	RedrivenAt time.Time `json:"redriveDate,omitzero"`
	// Resumes is empty if the request only repeats an earlier one.
	Resumes []Resumption `json:"resumes"`
}

// FailsAgainAt returns the Fail state that the redrive is bound to reach, or "".
func (out RedriveOnRevisionOutput) FailsAgainAt() string {
	for _, r := range out.Resumes {
		if r.FailsAgain {
			return r.State
		}
	}
	return ""
}

// A Resumption is a state that runs again.
type Resumption struct {
	State string `json:"state"`
	// Within names the enclosing branches and items, outermost first, as in "Ship[2]".
	Within []string `json:"within,omitempty"`
	// FailsAgain marks a Fail state that is bound to fail the execution again.
	FailsAgain bool `json:"failsAgain,omitzero"`
}

// EraseInput asks for a closed Standard execution to be deleted, with its children.
type EraseInput struct {
	ExecutionARN string `json:"executionArn"`
	// ExecutionID is from an earlier answer. It keeps a repeated request from erasing another execution that has the same name.
	ExecutionID string `json:"executionId,omitzero"`
}

// EraseOutput says how an erasure stands. One that is not done goes on by itself.
type EraseOutput struct {
	ExecutionID string `json:"executionId"`
	Done        bool   `json:"done"`
}

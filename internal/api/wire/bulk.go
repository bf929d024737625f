package wire

import (
	"strings"
	"time"
)

// A bulk action is created, which counts what its search finds, and then confirmed, which acts on exactly that.
const (
	CreateBulkAction   Operation[CreateBulkActionInput, BulkAction]   = "Stepstead.CreateBulkAction"
	DescribeBulkAction Operation[DescribeBulkActionInput, BulkAction] = "Stepstead.DescribeBulkAction"
	ConfirmBulkAction  Operation[BulkActionInput, BulkAction]         = "Stepstead.ConfirmBulkAction"
	CancelBulkAction   Operation[BulkActionInput, BulkAction]         = "Stepstead.CancelBulkAction"
	ListBulkActions    Operation[Empty, ListBulkActionsOutput]        = "Stepstead.ListBulkActions"
	// RerunExecution starts a new execution with the input of an earlier one.
	RerunExecution Operation[RerunInput, Rerun] = "Stepstead.RerunExecution"
)

// A BulkKind is what a bulk action does to each execution.
type BulkKind string

const (
	BulkRedrive BulkKind = "REDRIVE"
	BulkStop    BulkKind = "STOP"
	BulkRerun   BulkKind = "RERUN"
)

// Verb returns "redrive", "stop" or "rerun".
func (k BulkKind) Verb() string { return strings.ToLower(string(k)) }

// A BulkStatus says how far a bulk action is.
type BulkStatus string

const (
	BulkCounting BulkStatus = "COUNTING"
	// BulkCounted awaits confirmation.
	BulkCounted   BulkStatus = "COUNTED"
	BulkRunning   BulkStatus = "RUNNING"
	BulkDone      BulkStatus = "DONE"
	BulkCancelled BulkStatus = "CANCELLED"
	BulkFailed    BulkStatus = "FAILED"
)

// Busy reports whether the server is at work on the action.
func (s BulkStatus) Busy() bool { return s == BulkCounting || s == BulkRunning }

// DefaultBulkRate is gentle, since what the executions call may have only just recovered.
const DefaultBulkRate = "10/s"

type CreateBulkActionInput struct {
	Action BulkKind `json:"action"`
	Search Search   `json:"search"`
	// Revision is as in [RedriveOnRevisionInput] or [RerunInput].
	Revision string `json:"revision,omitzero"`
	// Rate is such as "5/s", "30/m" or "100/h".
	Rate string `json:"rate,omitzero"`
}

type BulkActionInput struct {
	ID string `json:"bulkActionId"`
}

// DescribeBulkActionInput also picks a page of [BulkAction.SkippedExecutions].
type DescribeBulkActionInput struct {
	ID string `json:"bulkActionId"`
	Page
}

type BulkAction struct {
	ID string `json:"bulkActionId"`
	// A redrive's Revision has become the id that it stood for.
	CreateBulkActionInput
	Status    BulkStatus `json:"status"`
	CreatedAt time.Time  `json:"creationDate"`
	CreatedBy string     `json:"createdBy,omitzero"`
	// Coverage is that of the search.
	Coverage Coverage `json:"coverage"`
	// Total is how many the search has found. Some may be Skipped as soon as they are counted.
	Total   int `json:"total"`
	Done    int `json:"done"`
	Skipped int `json:"skipped"`
	// Problem says why it has failed, or what holds it up.
	Problem string `json:"problem,omitzero"`

	SkippedExecutions []SkippedExecution `json:"skippedExecutions,omitempty"`
	NextToken         string             `json:"nextToken,omitzero"`
}

// Pending returns how many executions it has neither acted on nor skipped.
func (a BulkAction) Pending() int { return a.Total - a.Done - a.Skipped }

type SkippedExecution struct {
	ARN    string `json:"executionArn"`
	Reason string `json:"reason"`
}

// ListBulkActionsOutput has the newest first, and only those that have been confirmed.
type ListBulkActionsOutput struct {
	BulkActions []BulkAction `json:"bulkActions"`
}

type RerunInput struct {
	ExecutionARN string `json:"executionArn"`
	// Name is that of the new execution, as in StartExecution.
	Name string `json:"name,omitzero"`
	// Revision is [Latest], a version's number or an alias. If empty, it is what the earlier execution was started through.
	Revision string `json:"revision,omitzero"`
}

// A Rerun is the new execution.
type Rerun struct {
	ExecutionARN string `json:"executionArn"`
}

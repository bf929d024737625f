package store

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/interp"
)

// A Generation is the life of an execution from its start, or from a redrive, until it closes.
type Generation struct {
	// ExecutionID is unique for ever, whereas a name can be used again.
	ExecutionID string `json:"executionId"`
	Redrives    int    `json:"generation,omitzero"`
	// Epoch is the Unix millisecond of the redrive that began it, its own or its parent's, or else zero.
	// A restored store repeats counts of redrives and ids of events, but never an epoch.
	Epoch int64 `json:"epoch,omitzero"`
}

// Key is unique together with the id of any event that the generation records.
func (g Generation) Key() string {
	if g.Epoch == 0 {
		return g.ExecutionID
	}
	return g.ExecutionID + "-" + strconv.FormatInt(g.Epoch, 36)
}

// An ExecutionSummary is what a listing tells of a Standard execution.
type ExecutionSummary struct {
	Generation
	ARN, Name            string
	VersionARN, AliasARN string
	Status               interp.Status
	StartedAt            time.Time
	RedrivenAt           time.Time // zero if it never was
	// ChangedAt is when it last started, was redriven or closed.
	ChangedAt   time.Time
	FailedState string
	LastEventID int64
	// Label is that of the Map Run whose child it is, or empty.
	Label      string
	RevisionID string
}

// StoppedAt returns when the execution closed, or zero while it runs.
func (e *ExecutionSummary) StoppedAt() time.Time {
	if e.Status == interp.Running {
		return time.Time{}
	}
	return e.ChangedAt
}

// Workflow names the workflow of the execution's present generation.
func (e *ExecutionSummary) Workflow() Workflow {
	// The ARN has the machine's name, so a revision that cannot be read is no obstacle.
	machineName := arn.Of(e.ARN).Name()
	return Workflow{
		Generation: e.Generation, MachineName: machineName, Name: e.Name, ARN: e.ARN,
		Revision: e.RevisionID, Through: cmp.Or(e.AliasARN, e.VersionARN),
	}
}

const summaryColumns = `e.id, e.generation, e.epoch, e.arn, e.name, e.version_arn, e.alias_arn, e.status,
	e.started_at, e.redriven_at, e.changed_at, e.failed_state, e.last_event, e.label, e.revision_id`

func (e *ExecutionSummary) columns() []any {
	return []any{
		&e.ExecutionID, &e.Redrives, &e.Epoch, &e.ARN, &e.Name, &e.VersionARN, &e.AliasARN, &e.Status,
		(*micros)(&e.StartedAt), (*micros)(&e.RedrivenAt), (*micros)(&e.ChangedAt), &e.FailedState, &e.LastEventID, &e.Label, &e.RevisionID,
	}
}

func scanSummary(row scanner) (e ExecutionSummary, err error) {
	err = row.Scan(e.columns()...)
	return e, err
}

// An Execution is the whole record of a Standard execution, without its history.
type Execution struct {
	ExecutionSummary
	Revision *Revision // unsealed, like the rest, unless it comes from [Store.ExecutionMetadata]
	Input    string
	Output   string       // empty unless it succeeded
	Failure  *asl.Failure // nil unless it failed, or was stopped with one
	Origin   Origin
	// Header is the interpreter's, and holds none of the users' data.
	Header []byte

	// KeyLost says that the execution's own key cannot be used, so its ending is sealed with the installation's.
	KeyLost bool

	// recentTexts is right only for as long as every write of this record has been committed.
	recentTexts recentTexts
}

// An Origin is what an execution keeps of the call that started it.
type Origin struct {
	TraceHeader string `json:"traceHeader,omitzero"`
	TestCase    string `json:"testCase,omitzero"`
	// TokenKey signs the execution's task tokens.
	TokenKey string `json:"tokenKey"`
	// Waiter goes into the outbox when the execution closes.
	Waiter *Message `json:"waiter,omitzero"`
	Cause  Cause    `json:"cause,omitzero"`

	Limits interp.Limits `json:"limits,omitzero"`
	Child  *Lineage      `json:"child,omitzero"`
	// Shortened says that the kept history of an Express execution lacks events before its last.
	Shortened bool `json:"shortened,omitzero"`
	// Processor is [Start.Processor].
	Processor string `json:"processor,omitzero"`
}

// MachineARN returns the ARN of the execution's machine, which for a child ends in its label.
func (e *Execution) MachineARN() string { return labelled(e.Revision.MachineARN, e.Label) }

// MachineName returns the name in [Execution.MachineARN].
func (e *Execution) MachineName() string { return labelled(e.Revision.MachineName, e.Label) }

// Info returns what the interpreter is to know of the execution.
func (e *Execution) Info() interp.Info {
	start := Start{
		Revision: e.Revision, ARN: e.ARN, Name: e.Name, VersionARN: e.VersionARN, AliasARN: e.AliasARN,
		Input: e.Input, Limits: e.Origin.Limits, Child: e.Origin.Child, TraceHeader: e.Origin.TraceHeader, Processor: e.Origin.Processor, Cause: e.Origin.Cause,
	}
	return start.Info(e.StartedAt)
}

// newestByARN picks among executions that share an ARN, which happens when a
// machine is deleted and created again.
const newestByARN = `e.arn = $1 ORDER BY e.started_at DESC LIMIT 1`

// Execution returns the execution with the given ARN.
func (s *Store) Execution(ctx context.Context, arn string) (*Execution, error) {
	return WithKeys(ctx, s, func(q Reader) (*Execution, error) { return s.execution(q.querier, newestByARN, arn) })
}

// ExecutionMetadata is Execution without what needs the machine's own key: the definition, input, output and failure.
func (s *Store) ExecutionMetadata(ctx context.Context, arn string) (*Execution, error) {
	return WithKeys(ctx, s, func(q Reader) (*Execution, error) {
		e, _, err := s.executionMetadata(q.querier, newestByARN, arn)
		return e, err
	})
}

// sealedData is the row of execution_data.
type sealedData struct{ origin, failure, input, output []byte }

// executionMetadata returns the execution even with an error, if that is only about its origin.
func (s *Store) executionMetadata(q querier, where string, args ...any) (e *Execution, sealed sealedData, err error) {
	e = new(Execution)
	err = q.row(`
		SELECT `+summaryColumns+`, e.header, d.origin, d.failure, d.input, d.output
		FROM executions e JOIN execution_data d ON d.execution_id = e.id WHERE `+where, args...).
		Scan(append(e.columns(), &e.Header, &sealed.origin, &sealed.failure, &sealed.input, &sealed.output)...)
	if err == nil {
		e.Revision, err = s.revision(q, e.RevisionID)
	}
	if err != nil {
		return nil, sealed, err
	}
	return e, sealed, s.installationKey().cell(executionOrigin, e.ExecutionID).openJSON(sealed.origin, &e.Origin)
}

func (s *Store) execution(q querier, where string, args ...any) (*Execution, error) {
	e, sealed, err := s.executionMetadata(q, where, args...)
	if err != nil {
		return nil, err
	}
	k, id := s.keyOf(e.Revision), e.ExecutionID
	var ending error
	if e.Status == interp.Succeeded {
		ending = k.cell(executionOutput, id).openText(sealed.output, &e.Output)
	} else if e.Status != interp.Running {
		ending = k.cell(executionFailure, id).openJSON(sealed.failure, &e.Failure)
	}
	e.Revision, err = e.Revision.unseal(q, k)
	return e, errors.Join(err, k.cell(executionInput, id).openText(sealed.input, &e.Input), ending)
}

// Execution returns the execution with the given id.
func (q Reader) Execution(id string) (*Execution, error) {
	return q.store.execution(q.querier, `e.id = $1`, id)
}

// ExecutionMetadata is [Store.ExecutionMetadata] by id. It returns the execution even
// with an error, if that is only about its Origin.
func (q Reader) ExecutionMetadata(id string) (*Execution, error) {
	e, _, err := q.store.executionMetadata(q.querier, `e.id = $1`, id)
	return e, err
}

// Namesake returns the execution of e's machine that has e's name.
func (q Reader) Namesake(e *Execution) (*Execution, error) {
	return q.store.execution(q.querier, `e.arn = $1 AND e.machine_id = $2`, e.ARN, e.Revision.MachineID)
}

// ExecutionID returns the id of the execution with the given ARN.
func (q Reader) ExecutionID(arn string) (string, error) {
	return scanText(q.row(`SELECT e.id FROM executions e WHERE `+newestByARN, arn))
}

// Summary returns the summary of the execution with the given id.
func (q Reader) Summary(id string) (ExecutionSummary, error) {
	return scanSummary(q.row(`SELECT `+summaryColumns+` FROM executions e WHERE e.id = $1`, id))
}

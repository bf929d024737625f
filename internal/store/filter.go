package store

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/stepstead/stepstead/asl/interp"
)

// An ExecutionFilter picks executions of the machines of a scope. Each other field that is set narrows it.
type ExecutionFilter struct {
	Scope                Scope
	MachineID            string
	VersionARN, AliasARN string
	Name                 string
	Status               interp.Status
	// Unsuccessful picks those that have closed without succeeding.
	Unsuccessful bool
	Redriven     *bool
	// Since and Until bound ChangedAt. Until is excluded.
	Since, Until time.Time
	// State is among those that [Store.States] returns. It and NameContains ignore the case of ASCII letters.
	State, NameContains string

	// Terms picks the executions that have any of them, and those that have yet to be indexed.
	// They are of errors, and need Unsuccessful, unless they are OfFields.
	Terms    []Term
	OfFields bool
}

// A ListedExecution is an execution with the ARN of its machine.
type ListedExecution struct {
	ExecutionSummary
	MachineARN string
}

// Position returns the execution's place in a listing.
func (e ListedExecution) Position() Position { return Position{e.ChangedAt.UnixMicro(), e.ExecutionID} }

// Executions lists the executions that a filter picks, the most recently changed first.
func (s *Store) Executions(ctx context.Context, filter ExecutionFilter, page Page) ([]ListedExecution, Position, error) {
	scan := func(row scanner) (e ListedExecution, err error) {
		err = row.Scan(append(e.columns(), &e.MachineARN)...)
		return e, err
	}
	query, args := filter.query(s.db, page)
	return collectPage(s.read(ctx), page, scan, ListedExecution.Position, query, args...)
}

// arguments collects those of a statement.
type arguments []any

// bind adds an argument and returns its placeholder.
func (a *arguments) bind(arg any) string {
	*a = append(*a, arg)
	return placeholder(len(*a))
}

const unsuccessful = `e.status <> 'RUNNING' AND e.status <> 'SUCCEEDED'`

// unindexedBy repeats the condition of a partial index: of the executions that lack the terms of their fields, or else of their errors.
func unindexedBy(fields bool) string {
	const unindexed = `e.indexed_at <> e.changed_at AND e.label = '' AND `
	if fields {
		return unindexed + `e.has_fields`
	}
	return unindexed + unsuccessful
}

// A source is executions that an index has in the order of a listing.
type source struct {
	table, condition string
	// time and id are the columns of that order.
	time, id string
}

// query has one SELECT for each source. Each reads an index in order, and the
// database merges them, so a page costs the same however many executions there are.
func (f *ExecutionFilter) query(db database, page Page) (string, []any) {
	var args arguments
	with := ``
	if f.Name != "" {
		// Few executions share a name, but a planner would rather scan in order than sort them.
		with = `WITH named AS MATERIALIZED (SELECT * FROM executions WHERE name = ` + args.bind(f.Name) + `) `
	}
	machineID, ofMachine := f.machineConditions(&args)
	conditions := strings.Join(slices.Concat(ofMachine, f.conditions(&args)), ` AND `)
	var selects []string
	for _, from := range f.sources(conditions, &args) {
		part := `
			SELECT ` + summaryColumns + `, (SELECT arn FROM machines WHERE machines.id = ` + machineID + `)
			FROM ` + from.table + ` WHERE ` + from.condition + f.bounds(from, page.After, &args)
		if !db.mergesUnions() || f.usesTerms() {
			part = `SELECT * FROM (` + part + ` ORDER BY ` + from.time + ` DESC, ` + from.id + ` DESC LIMIT ` + args.bind(page.Limit+1) + `) AS part`
		}
		selects = append(selects, part)
	}
	return with + strings.Join(selects, ` UNION ALL `) + ` ORDER BY changed_at DESC, id DESC`, args
}

func (f *ExecutionFilter) usesTerms() bool { return len(f.Terms) > 0 && f.Name == "" }

// sources has one for each status, or else one for each term and one for what is not indexed. No execution is in two.
func (f *ExecutionFilter) sources(conditions string, args *arguments) (sources []source) {
	table := `executions e`
	if f.Name != "" {
		table = `named e`
	}
	if !f.usesTerms() {
		for _, status := range f.statuses() {
			sources = append(sources, source{table, `e.status = ` + args.bind(string(status)) + ` AND ` + conditions, `e.changed_at`, `e.id`})
		}
		return sources
	}
	if f.Status != "" {
		conditions += ` AND ` + hidden(`e.status = `+args.bind(string(f.Status)))
	}
	for _, term := range f.Terms {
		sources = append(sources, source{
			`search_terms t CROSS JOIN executions e`, // which SQLite joins in this order
			`t.term = ` + args.bind(int64(term)) + ` AND e.id = t.execution_id AND ` + hidden(`e.indexed_at = e.changed_at AND `+conditions),
			`t.changed_at`, `t.execution_id`,
		})
	}
	return append(sources, source{table, unindexedBy(f.OfFields) + ` AND ` + conditions, `e.changed_at`, `e.id`})
}

// hidden keeps a condition from the planner, which might guess that few rows meet it and start from another index.
func hidden(condition string) string { return `CASE WHEN ` + condition + ` THEN TRUE END` }

func (f *ExecutionFilter) statuses() []interp.Status {
	switch {
	case f.Status != "":
		return []interp.Status{f.Status}
	case f.Unsuccessful:
		return []interp.Status{interp.Failed, interp.TimedOut, interp.Aborted}
	case f.State != "":
		return []interp.Status{interp.Running, interp.Failed, interp.TimedOut, interp.Aborted}
	default:
		return []interp.Status{interp.Running, interp.Failed, interp.TimedOut, interp.Aborted, interp.Succeeded}
	}
}

// machineConditions returns those on the scope, machine, version and alias, and SQL for the machine's id.
func (f *ExecutionFilter) machineConditions(args *arguments) (machineID string, conditions []string) {
	machineID = `e.machine_id`
	if f.MachineID != "" {
		machineID = args.bind(f.MachineID) // so that it is looked up once, and not for each row
		conditions = append(conditions, `e.machine_id = `+machineID)
	}
	// A partial index serves only a query that repeats its condition.
	if f.VersionARN != "" {
		conditions = append(conditions, `e.version_arn <> '' AND e.version_arn = `+args.bind(f.VersionARN))
	}
	if f.AliasARN != "" {
		conditions = append(conditions, `e.alias_arn <> '' AND e.alias_arn = `+args.bind(f.AliasARN))
	}
	inScope := `account = ` + args.bind(f.Scope.Account) + ` AND region = ` + args.bind(f.Scope.Region)
	return machineID, append(conditions, `(SELECT `+inScope+` FROM machines WHERE machines.id = `+machineID+`)`)
}

var escapeForLike = strings.NewReplacer(`!`, `!!`, `%`, `!%`, `_`, `!_`)

func (f *ExecutionFilter) conditions(args *arguments) []string {
	conditions := []string{`e.label = ''`} // a Map Run lists its own children
	if f.Redriven != nil && *f.Redriven {
		conditions = append(conditions, `e.generation > 0`)
	} else if f.Redriven != nil {
		conditions = append(conditions, `e.generation = 0`)
	}
	if f.Unsuccessful {
		conditions = append(conditions, unsuccessful)
	}
	if f.NameContains != "" {
		conditions = append(conditions, `LOWER(e.name) LIKE `+args.bind("%"+escapeForLike.Replace(lowerASCII(f.NameContains))+"%")+` ESCAPE '!'`)
	}
	if f.State != "" {
		state := args.bind(lowerASCII(f.State))
		conditions = append(conditions, `CASE WHEN e.status IN ('SUCCEEDED', 'FAILED') THEN LOWER(e.failed_state) = `+state+`
			ELSE EXISTS (SELECT 1 FROM checkpoints c WHERE c.execution_id = e.id AND LOWER(c.state) = `+state+`) END`)
	}
	return conditions
}

// lowerASCII does what LOWER does to a column, in both databases.
func lowerASCII(text string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, text)
}

func (f *ExecutionFilter) bounds(from source, after Position, args *arguments) (sql string) {
	if !f.Since.IsZero() {
		sql += ` AND ` + from.time + ` >= ` + args.bind(micros(f.Since))
	}
	// A planner would start from only one upper bound, and a page's is the tighter.
	if after != (Position{}) {
		sql += ` AND (` + from.time + `, ` + from.id + `) < (` + args.bind(after.Number) + `, ` + args.bind(after.Text) + `)`
	} else if !f.Until.IsZero() {
		sql += ` AND ` + from.time + ` < ` + args.bind(micros(f.Until))
	}
	return sql
}

// MapRunBefore pages, the newest parent first, through the Map Runs of a filter's scope, machine, version and alias.
// It returns the one that follows the given parent and id. The first follows an empty executionID.
func (q Reader) MapRunBefore(f ExecutionFilter, executionID string, id int64) (*MapRun, error) {
	args := arguments{cmp.Or(executionID, endOfPrefix("")), id}
	_, conditions := f.machineConditions(&args)
	return scanMapRun(q.row(selectMapRuns+`WHERE execution_id <= $1 AND (execution_id < $1 OR id < $2)
		AND EXISTS (SELECT 1 FROM executions e WHERE e.id = map_runs.execution_id AND `+strings.Join(conditions, ` AND `)+`)
		ORDER BY execution_id DESC, id DESC LIMIT 1`, args...))
}

// keepsStrands reports whether an execution's checkpoints say which states it is in, or was stopped in.
func keepsStrands(status interp.Status) bool {
	return status != interp.Succeeded && status != interp.Failed
}

// States returns the state that an execution failed in, or else, sorted, those
// that it is in or was stopped in, enclosing Parallel and Map states among them.
func (s *Store) States(ctx context.Context, e *ExecutionSummary) ([]string, error) {
	switch {
	case keepsStrands(e.Status):
		return collect(s.read(ctx), scanText,
			`SELECT DISTINCT state FROM checkpoints WHERE execution_id = $1 AND state <> '' ORDER BY state`, e.ExecutionID)
	case e.FailedState != "":
		return []string{e.FailedState}, nil
	default:
		return nil, nil
	}
}

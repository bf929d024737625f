// Package enginetest sets up real stores, engines and executions for tests.
package enginetest

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/testenv"
	"github.com/stepstead/stepstead/internal/testenv/codectest"
	"github.com/stepstead/stepstead/internal/testenv/interptest"
)

const arnPrefix = "arn:aws:states:us-east-1:123456789012:"

// Scope is where the machines of [NewCreation] are.
var Scope = store.Scope{Account: "123456789012", Region: "us-east-1"}

// A DB is a store with its engine. It is closed when its test ends.
type DB struct {
	*store.Store
	*engine.Engine
	t             testing.TB
	location      string
	options       store.Options
	engineOptions engine.Options
}

// Location returns that of an empty, migrated store. See [testenv.Database] for its kind.
func Location(t testing.TB) string {
	t.Helper()
	location := testenv.Database(t)
	if testenv.OnPostgres() {
		if _, _, err := store.Migrate(t.Context(), location); err != nil {
			t.Fatal(err)
		}
	}
	return location
}

// Open returns an empty store at a new [Location].
func Open(t testing.TB, options store.Options) *DB {
	t.Helper()
	// SQLite's lock is not fair, so a busy store can keep its Peer out for as long as it has work.
	options.Throwaway, options.LockWait = true, 5*time.Minute
	return OpenAt(t, Location(t), options)
}

// Peer opens the same database again, as another process would: with nothing cached.
func (db *DB) Peer() *DB { return OpenAt(db.t, db.location, db.options).With(db.engineOptions) }

// Reopen closes the store and opens it again.
func (db *DB) Reopen() {
	db.t.Helper()
	db.Check(db.Close())
	db.open()
}

func (db *DB) open() {
	db.t.Helper()
	options := db.options
	if options.Keyring == nil {
		options.Keyring = codectest.Keyring(db.t)
	}
	var err error
	db.Store, err = store.Open(context.Background(), db.location, options)
	db.Check(err)
	db.With(db.engineOptions)
}

// With gives the store a new engine, with other options.
func (db *DB) With(options engine.Options) *DB {
	db.engineOptions, db.Engine = options, engine.New(db.Store, options)
	return db
}

// OpenAt returns the store at a location. Unless the options have a keyring, it gets a new [codectest.Keyring].
func OpenAt(t testing.TB, location string, options store.Options) *DB {
	t.Helper()
	db := &DB{t: t, location: location, options: options}
	db.open()
	t.Cleanup(func() { db.Check(db.Close()) })
	return db
}

// Check ends the test if err is not nil.
func (db *DB) Check(err error) {
	db.t.Helper()
	if err != nil {
		db.t.Fatal(err)
	}
}

// NewCreation returns the request to create a Standard machine. In its definition, FN: stands for [interptest.FunctionARN].
func NewCreation(name, definition string) store.Creation {
	return store.Creation{Revision: store.Revision{
		MachineARN: arnPrefix + "stateMachine:" + name, MachineName: name, Region: "us-east-1", Type: store.Standard,
		Definition: strings.ReplaceAll(definition, "FN:", interptest.FunctionARN), RoleARN: "arn:aws:iam::123456789012:role/test",
	}}
}

// Define creates the machine of [NewCreation].
func (db *DB) Define(name, definition string) *store.Revision {
	db.t.Helper()
	saved, err := db.CreateMachine(db.t.Context(), NewCreation(name, definition))
	db.Check(err)
	return saved.Revision
}

// NewStart returns the request to start an execution.
func NewStart(revision *store.Revision, name, input string) store.Start {
	return store.Start{Revision: revision, ARN: arnPrefix + "execution:" + revision.MachineName + ":" + name, Name: name, Input: input}
}

// Begin starts an execution and returns its record.
func (db *DB) Begin(revision *store.Revision, name, input string) *store.Execution {
	db.t.Helper()
	start := NewStart(revision, name, input)
	_, err := db.StartExecution(db.t.Context(), start)
	db.Check(err)
	return db.Describe(start.ARN)
}

// EmptyOutbox takes the messages that have been committed as delivered.
func (db *DB) EmptyOutbox() {
	db.t.Helper()
	var ids []string
	for len(db.FreshMessages()) > 0 {
		ids = append(ids, (<-db.FreshMessages()).ID)
	}
	db.Check(db.Acknowledge(db.t.Context(), ids))
}

// Describe returns an execution's record.
func (db *DB) Describe(arn string) *store.Execution {
	db.t.Helper()
	e, err := db.Execution(db.t.Context(), arn)
	db.Check(err)
	return e
}

// Stepper returns the function that steps an execution.
func (db *DB) Stepper(generation store.Generation) interptest.Stepper {
	return func(do func(*interp.Execution)) {
		db.t.Helper()
		db.Check(db.Step(db.t.Context(), generation, 0, func(x *interp.Execution, _ *store.Revision) { do(x) }))
	}
}

// Expire deletes what a retention period no longer keeps.
func (db *DB) Expire(retention time.Duration) error {
	_, err := db.Sweep(db.t.Context(), retention)
	return err
}

// Settle takes every step of an execution that needs no time to pass, and returns the effects that are left.
func (db *DB) Settle(generation store.Generation) (effects []interp.Effect) {
	db.t.Helper()
	for acted := true; acted; {
		db.Stepper(generation)(func(x *interp.Execution) {
			acted, effects = interptest.Act(x), slices.Collect(x.Effects())
		})
	}
	return effects
}

// Events returns an execution's whole history.
func Events(t testing.TB, s *store.Store, arn string) (events []interp.Event) {
	t.Helper()
	for query := (store.HistoryQuery{ARN: arn, From: 1, Limit: 1000}); query.From != 0; {
		page, next, err := s.History(t.Context(), query)
		if err != nil {
			t.Fatal(err)
		}
		events, query.From = append(events, page...), next
	}
	return events
}

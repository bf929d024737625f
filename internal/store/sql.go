package store

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/stepstead/stepstead/internal/secret"
)

// A database is SQLite or PostgreSQL.
type database interface {
	reader() session
	// write runs do in one transaction. It gives up with ctx only until do begins. An
	// urgent write does not queue behind others that are waiting for locks.
	write(ctx context.Context, urgent bool, do func(querier) error) error
	// announce notifies a topic's subscribers in other processes, if it can.
	announce(topic string)
	// mergesUnions reports whether the planner applies a UNION ALL's order and limit to each of its parts.
	mergesUnions() bool
	// fingerprint is an SQL expression whose value differs in a copy of the database, but not in a standby.
	fingerprint() string
	// checkConnections makes each connection notice a restart of its server, and fail with ErrCopied
	// while the database is one, unless that is accepted. It needs the schema.
	checkConnections(current *currentServer)
	close() error
}

// A session sends statements to a database.
type session interface {
	exec(ctx context.Context, query string, args []any) error
	count(ctx context.Context, query string, args []any) (int64, error)
	// each runs a query once for each list of arguments, all in one round trip.
	each(ctx context.Context, visit func(scanner) error, query string, argLists ...[]any) error
	lock(ctx context.Context, name string, shared bool) error
}

// A querier runs queries, inside a transaction or outside any. It lasts for one
// call of the Store, which is why it may hold that call's context.
type querier struct {
	ctx     context.Context //nolint:containedctx // see above
	session session
}

// A Reader reads rows, inside a transaction or outside any.
type Reader struct {
	querier
	store *Store
}

// A Tx is a write in progress.
type Tx struct {
	Reader
	committed []func()
	topics    []string // to notify
	steps     []rememberedStep
	// rulesRevision is nil until a statement has read it.
	rulesRevision *int64
}

// Outside returns a Reader that is no part of the write, and so may be used after it.
func (tx *Tx) Outside() Reader { return tx.store.Read(tx.ctx) }

// AfterCommit has f called if the write commits.
func (tx *Tx) AfterCommit(f func()) { tx.committed = append(tx.committed, f) }

// lock locks a name until tx ends. It protects a rule that spans several rows.
func (tx *Tx) lock(name string) error { return tx.session.lock(tx.ctx, name, false) }

// share is like lock, but keeps out only those who lock the name.
func (tx *Tx) share(name string) error { return tx.session.lock(tx.ctx, name, true) }

// Read returns a Reader that sees every write that has returned, and waits for none.
// What it opens needs its key in memory already; [WithKeys] sees to that.
func (s *Store) Read(ctx context.Context) Reader { return Reader{s.read(ctx), s} }

func (s *Store) read(ctx context.Context) querier { return querier{ctx, s.db.reader()} }

// ErrRaced makes a write begin again, because it conflicted with another.
var ErrRaced = errors.New("another write got in the way")

const maxWriteAttempts = 10

// Write runs do in a transaction, which is on disk when Write returns nil. Any error
// from do rolls back all that it did. Do may be called again, and only its last call counts.
//
// Other writes run meanwhile, and each statement sees what they have committed,
// so do must lock a row before it reads it to make a decision.
//
// No transaction waits for a key service. It is rolled back, and begun again once the key is there.
func (s *Store) Write(ctx context.Context, do func(*Tx) error) error {
	return s.options.Keyring.Do(ctx, func() error { return s.transact(ctx, false, do) })
}

// WriteOrSkip is Write for one entry of a queue. It soon gives up on a key that is slow to fetch.
func (s *Store) WriteOrSkip(ctx context.Context, do func(*Tx) error) error {
	return s.options.Keyring.DoWithin(ctx, queueKeyWait, func() error { return s.transact(ctx, false, do) })
}

// WriteUrgently is Write on a connection of its own, for a change that needs no key.
func (s *Store) WriteUrgently(ctx context.Context, do func(*Tx) error) error {
	return s.transact(ctx, true, do)
}

// transact is Write without the fetching of keys.
func (s *Store) transact(ctx context.Context, urgent bool, do func(*Tx) error) (err error) {
	for range maxWriteAttempts {
		tx := &Tx{Reader: Reader{store: s}}
		err = s.db.write(ctx, urgent, func(q querier) error {
			tx.querier = q
			return secret.WithoutPanic(func() error { return do(tx) })
		})
		if err == nil {
			err = s.current.accept(tx)
		}
		if err == nil {
			for _, topic := range tx.topics {
				s.subscribers.notify(topic)
				s.db.announce(topic)
			}
			for _, f := range tx.committed {
				f()
			}
		}
		if !errors.Is(err, ErrRaced) {
			break
		}
	}
	s.health.note(ctx, urgent, err)
	return err
}

// exec runs a statement. In a write it may be sent with a later one, which then reports its error.
func (q querier) exec(query string, args ...any) error { return q.session.exec(q.ctx, query, args) }

// count runs a statement and returns how many rows it changed.
func (q querier) count(query string, args ...any) (int64, error) {
	return q.session.count(q.ctx, query, args)
}

// A scanner is a row of a result.
type scanner interface {
	Scan(columns ...any) error
}

type row struct {
	querier
	query string
	args  []any
}

// row returns a query for one row. Its Scan runs it, and returns ErrNotFound if there is none.
func (q querier) row(query string, args ...any) row { return row{q, query, args} }

func (r row) Scan(columns ...any) error {
	scanned := ErrNotFound
	err := r.each(func(first scanner) error {
		scanned = first.Scan(columns...)
		return errEnough
	}, r.query, r.args...)
	return cmp.Or(err, scanned)
}

// exists reports whether a query of one column has any row.
func (q querier) exists(query string, args ...any) (bool, error) {
	err := q.row(query, args...).Scan(new(sql.NullString))
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// errEnough ends each early, without an error.
var errEnough = errors.New("enough rows")

// each calls visit for every row of a query. Visit must run no query of its own.
// PostgreSQL sends even the rows that follow errEnough.
func (q querier) each(visit func(scanner) error, query string, args ...any) error {
	if err := q.session.each(q.ctx, visit, query, args); !errors.Is(err, errEnough) {
		return err
	}
	return nil
}

// eachOf is each for many lists of arguments. It takes one round trip, however many there are.
func (q querier) eachOf(visit func(scanner) error, query string, argLists [][]any) error {
	if len(argLists) == 0 {
		return nil
	}
	return q.session.each(q.ctx, visit, query, argLists...)
}

// A cursor is the result of a query.
type cursor interface {
	scanner
	Next() bool
	Err() error
}

func visitAll(rows cursor, visit func(scanner) error) error {
	for rows.Next() {
		if err := visit(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// collect returns every row of a query, as scan reads it.
func collect[T any](q querier, scan func(scanner) (T, error), query string, args ...any) ([]T, error) {
	var all []T
	err := q.each(func(row scanner) error {
		item, err := scan(row)
		all = append(all, item)
		return err
	}, query, args...)
	return all, err
}

// micros reads and writes a time as a column. The zero time is 0.
type micros time.Time

func (t micros) Value() (driver.Value, error) {
	if time.Time(t).IsZero() {
		return int64(0), nil
	}
	return time.Time(t).UnixMicro(), nil
}

func (t *micros) Scan(column any) error {
	count, ok := column.(int64)
	if !ok {
		return fmt.Errorf("a time column holds a %T", column)
	}
	if *t = (micros{}); count != 0 {
		*t = micros(time.UnixMicro(count).UTC())
	}
	return nil
}

// encoded reads and writes what a pointer points to as a column of JSON, in clear.
type encoded[T any] struct{ target *T }

func inClear[T any](target *T) encoded[T] { return encoded[T]{target} }

// Text from outside may hold bytes that are not UTF-8. They must not block a commit.
var lenient = jsontext.AllowInvalidUTF8(true)

func (e encoded[T]) Value() (driver.Value, error) { return json.Marshal(e.target, lenient) }

func (e encoded[T]) Scan(column any) error {
	data, _ := column.([]byte)
	return json.Unmarshal(data, e.target)
}

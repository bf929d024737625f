package store

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/testenv"
	"github.com/stepstead/stepstead/internal/testenv/codectest"
)

const crowd = 100_000

func emptyStore(t testing.TB) *Store {
	t.Helper()
	location := testenv.Database(t)
	if _, _, err := Migrate(t.Context(), location); err != nil {
		t.Fatal(err)
	}
	s, err := Open(t.Context(), location, Options{Keyring: codectest.Keyring(t), Throwaway: true, LockWait: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// insertCrowd runs an INSERT that selects from counter, which has n from 1 to crowd. That is quicker than the Store's methods.
func insertCrowd(t testing.TB, s *Store, insert string, args ...any) {
	t.Helper()
	counter := fmt.Sprintf(`WITH RECURSIVE counter (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counter WHERE n < %d) `, crowd)
	if err := s.Write(t.Context(), func(tx *Tx) error { return tx.exec(counter+insert, args...) }); err != nil {
		t.Fatal(err)
	}
}

// crowdedStore has one machine with a crowd of executions, of which one in a
// thousand is of each rare kind.
func crowdedStore(t testing.TB) (s *Store, machineID string) {
	t.Helper()
	s = emptyStore(t)
	m, err := s.CreateMachine(t.Context(), Creation{Revision: Revision{MachineARN: "arn:aws:states:r:a:m"}})
	if err != nil {
		t.Fatal(err)
	}
	insertCrowd(t, s, `
		INSERT INTO executions (id, arn, name, machine_id, revision_id, started_at, changed_at,
			version_arn, alias_arn, generation, status, failed_state, label, indexed_at)
		SELECT 'e' || n, 'e' || n, 'e' || n, $1, $2, n, n,
			CASE n % 1000 WHEN 1 THEN 'version' ELSE '' END, CASE n % 1000 WHEN 2 THEN 'alias' ELSE '' END,
			CASE n % 1000 WHEN 3 THEN 1 ELSE 0 END, CASE n % 1000 WHEN 4 THEN 'FAILED' ELSE 'SUCCEEDED' END,
			CASE n % 1000 WHEN 4 THEN 'Charge' ELSE '' END, '', n
		FROM counter`, m.ID, m.Revision.ID)
	insertCrowd(t, s, `
		INSERT INTO search_terms (execution_id, term, changed_at)
		SELECT 'e' || n, CASE WHEN n % 1000 = 4 THEN -1 WHEN n % 10 = 8 THEN -2 ELSE n END, n FROM counter`)
	if testenv.OnPostgres() { // as autovacuum would
		if err := s.read(t.Context()).exec(`ANALYZE`); err != nil {
			t.Fatal(err)
		}
	}
	return s, m.ID
}

// halfway is a page from the middle of the crowd.
var halfway = Page{After: Position{Number: crowd / 2, Text: "e"}, Limit: 50}

type crowdQuery struct {
	name   string
	filter ExecutionFilter
	index  string
	first  string
}

func crowdQueries(m string) []crowdQuery {
	return []crowdQuery{
		{"machine", ExecutionFilter{Scope: Scope{"a", "r"}, MachineID: m}, "executions_by_machine_status", "e49999"},
		{"status", ExecutionFilter{Scope: Scope{"a", "r"}, MachineID: m, Status: interp.Failed}, "executions_by_machine_status", "e49004"},
		{"version", ExecutionFilter{Scope: Scope{"a", "r"}, MachineID: m, VersionARN: "version"}, "executions_by_version", "e49001"},
		{"alias", ExecutionFilter{Scope: Scope{"a", "r"}, MachineID: m, AliasARN: "alias"}, "executions_by_alias", "e49002"},
		{"redriven", ExecutionFilter{Scope: Scope{"a", "r"}, MachineID: m, Redriven: new(true)}, "executions_redriven", "e49003"},
		{"name", ExecutionFilter{Scope: Scope{"a", "r"}, MachineID: m, Name: "e7"}, "executions_by_name", "e7"},
		{"region", ExecutionFilter{Scope: Scope{"a", "r"}}, "executions_by_status", "e49999"},
		{"time", ExecutionFilter{Scope: Scope{"a", "r"}, MachineID: m, Since: time.UnixMicro(49990)}, "executions_by_machine_status", "e49999"},
		{"error", ExecutionFilter{Scope: Scope{"a", "r"}, MachineID: m, Unsuccessful: true, Terms: []Term{-1, 0}}, "executions_unindexed_errors", "e49004"},
		{"error in region", ExecutionFilter{Scope: Scope{"a", "r"}, Status: interp.Failed, Unsuccessful: true, Terms: []Term{-1, 0}}, "executions_unindexed_errors", "e49004"},
		{"field", ExecutionFilter{Scope: Scope{"a", "r"}, MachineID: m, Terms: []Term{1042, 0}, OfFields: true}, "executions_unindexed_fields", "e1042"},
		{"common field", ExecutionFilter{Scope: Scope{"a", "r"}, MachineID: m, Terms: []Term{-2, 0}, OfFields: true}, "executions_unindexed_fields", "e49998"},
		{"state", ExecutionFilter{Scope: Scope{"a", "r"}, State: "Charge"}, "executions_by_status", "e49004"},
	}
}

func TestListingsReadAnIndexInOrder(t *testing.T) {
	s, machineID := crowdedStore(t)
	for _, test := range crowdQueries(machineID) {
		t.Run(test.name, func(t *testing.T) {
			page, _, err := s.Executions(t.Context(), test.filter, halfway)
			if err != nil || len(page) == 0 || page[0].Name != test.first {
				t.Fatalf("got %.1v, %v; want a page that begins with %s", page, err, test.first)
			}
			query, args := test.filter.query(s.db, halfway)
			if testenv.OnPostgres() {
				checkPostgresPlan(t, s, query, args)
				return
			}
			steps, err := collect(s.read(t.Context()), func(row scanner) (step string, err error) {
				err = row.Scan(new(int), new(int), new(int), &step)
				return step, err
			}, `EXPLAIN QUERY PLAN `+query, args...)
			if err != nil {
				t.Fatal(err)
			}
			plan := strings.Join(steps, "\n")
			searches, indexed := strings.Count(plan, "INDEX executions"), strings.Count(plan, fmt.Sprintf("INDEX %s (", test.index))
			sorts := strings.Contains(plan, "TEMP B-TREE") && test.filter.Name == ""
			if terms := len(test.filter.Terms); terms > 0 { // only a page of each source is sorted
				indexed, sorts = strings.Count(plan, "INDEX "+test.index), strings.Count(plan, "INDEX search_terms_in_order (") != terms
			}
			if indexed == 0 || indexed != searches || sorts {
				t.Errorf("want only %s, and no sorting; the plan is\n%s", test.index, plan)
			}
		})
	}
}

// checkPostgresPlan fails if any part of a query handles more than a twentieth of the crowd.
func checkPostgresPlan(t *testing.T, s *Store, query string, args []any) {
	t.Helper()
	steps, err := collect(s.read(t.Context()), scanText, `EXPLAIN (ANALYZE, COSTS OFF, TIMING OFF) `+query, args...)
	plan := strings.Join(steps, "\n")
	counts := regexp.MustCompile(`(?:rows=|loops=|Filter: )(\d+)`).FindAllStringSubmatch(plan, -1)
	if err != nil || len(counts) == 0 {
		t.Fatalf("got %v and the plan\n%s", err, plan)
	}
	for _, count := range counts {
		if n, _ := strconv.Atoi(count[1]); n > crowd/20 {
			t.Fatalf("the plan is\n%s", plan)
		}
	}
}

func TestScopeQuotas(t *testing.T) {
	s := emptyStore(t)
	insertCrowd(t, s, `
		INSERT INTO machines (id, arn, account, region, name, type, status, revision_id, created_at, tags)
		SELECT 'm' || n, 'm' || n, 'a', 'full', 'm' || n, 'STANDARD', 'ACTIVE', '', n, '' FROM counter`)
	insertCrowd(t, s, `INSERT INTO activities (arn, account, region, name, created_at, key_id, reuse_seconds, tags)
		SELECT 'a' || n, 'a', 'full', 'a' || n, n, '', 0, '' FROM counter`)
	for scope, want := range map[string][2]error{"full:a": {ErrTooManyMachines, ErrTooManyActivities}, "other:a": {}, "full:b": {}} {
		arn := "arn:aws:states:" + scope + ":new"
		_, machineErr := s.CreateMachine(t.Context(), Creation{Revision: Revision{MachineARN: arn}})
		_, activityErr := s.CreateActivity(t.Context(), Activity{ARN: arn}, nil)
		if !errors.Is(machineErr, want[0]) || !errors.Is(activityErr, want[1]) {
			t.Errorf("in %s: got %v and %v, want %v", scope, machineErr, activityErr, want)
		}
	}
}

func TestRacersCannotShareTheLastPlaceInAScope(t *testing.T) {
	s := emptyStore(t)
	insertCrowd(t, s, `INSERT INTO activities (arn, account, region, name, created_at, key_id, reuse_seconds, tags)
		SELECT 'a' || n, 'a', 'r', 'a' || n, n, '', 0, '' FROM counter WHERE n > 1`)
	var created atomic.Int32
	var racers sync.WaitGroup
	for i := range 6 {
		racers.Go(func() {
			if _, err := s.CreateActivity(t.Context(), Activity{ARN: fmt.Sprint("arn:aws:states:r:a:", i)}, nil); err == nil {
				created.Add(1)
			} else if !errors.Is(err, ErrTooManyActivities) {
				t.Error(err)
			}
		})
	}
	if racers.Wait(); created.Load() != 1 {
		t.Errorf("%d were created", created.Load())
	}
}

func BenchmarkExecutions(b *testing.B) {
	s, machineID := crowdedStore(b)
	for _, test := range crowdQueries(machineID) {
		b.Run(test.name, func(b *testing.B) {
			for b.Loop() {
				if _, _, err := s.Executions(b.Context(), test.filter, halfway); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

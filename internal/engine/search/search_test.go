package search_test

import (
	"archive/zip"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/engine/enginetest"
	"github.com/stepstead/stepstead/internal/engine/search"
	"github.com/stepstead/stepstead/internal/memory"
	"github.com/stepstead/stepstead/internal/store"
)

// The tests of package api cover searching as a whole.

func find(t testing.TB, e *engine.Engine, query search.Query) (found []search.Found, last search.Result) {
	t.Helper()
	query.Filter.Scope, query.May = enginetest.Scope, func(_, _ string) bool { return true }
	for more := true; more; more = last.Next != (store.Position{}) {
		page, err := search.Page(t.Context(), e, query, last.Next, func(f search.Found) (bool, error) {
			found = append(found, f)
			return true, nil
		})
		require.NoError(t, err)
		last.Next, last.Undecided = page.Next, last.Undecided+page.Undecided
	}
	return found, last
}

func condition(t testing.TB, text string) *search.Condition {
	t.Helper()
	c, err := search.ParseCondition(text)
	require.NoError(t, err)
	return c
}

func TestWhatEarlierReleasesStoredIsFound(t *testing.T) {
	paths, err := filepath.Glob("../../../e2e/temporal/testdata/upgrade/*-data-directory.zip")
	require.NoError(t, err)
	withErrors := 0
	for _, path := range paths {
		fixture, err := zip.OpenReader(path)
		require.NoError(t, err)
		dir := t.TempDir()
		require.NoError(t, os.CopyFS(dir, fixture))
		require.NoError(t, fixture.Close())
		s, err := store.OpenWithKeyFile(t.Context(), filepath.Join(dir, "stepstead.db"), filepath.Join(dir, "stepstead.key"))
		require.NoError(t, err)
		t.Cleanup(func() { s.Close() })
		e := engine.New(s, engine.Options{})

		all, _ := find(t, e, search.Query{})
		for range 2 { // before and after they are indexed
			opened, _ := find(t, e, search.Query{Where: condition(t, "$exists(input)")})
			require.Equal(t, all, opened)
			for _, one := range all {
				if one.Error != "" {
					byError, _ := find(t, e, search.Query{Error: one.Error})
					require.Contains(t, byError, one)
					withErrors++
				}
			}
			require.NoError(t, search.Index(t.Context(), e))
		}
	}
	require.Positive(t, withErrors)
}

func TestAConditionStaysWithinTheMemoryBudget(t *testing.T) {
	db := enginetest.Open(t, store.Options{}).With(engine.Options{MemoryLimit: memory.Limit(32 << 20)})
	revision := db.Define("m", enginetest.WaitsAnHour)
	db.Begin(revision, "small", `10`)
	db.Begin(revision, "large", `300000`)
	before := db.Memory().Usage()
	found, result := find(t, db.Engine, search.Query{Where: condition(t, "$count([1..input]) > 0")})
	require.Len(t, found, 1)
	require.Equal(t, 1, result.Undecided)
	require.Equal(t, before, db.Memory().Usage())

	// With more memory, the limits of an expression allow it.
	found, _ = find(t, db.With(engine.Options{MemoryLimit: memory.Limit(4 << 30)}).Engine, search.Query{Where: condition(t, "$count([1..input]) > 0")})
	require.Len(t, found, 2)
}

func BenchmarkScan(b *testing.B) {
	const stored = 5000
	db := enginetest.Open(b, store.Options{Throwaway: true})
	revision := db.Define("m", enginetest.WaitsAnHour)
	for i := range stored {
		db.Begin(revision, strconv.Itoa(i), fmt.Sprintf(`{"order": {"id": %d, "items": [{"sku": "kettle"}, {"sku": "mug"}]}}`, i))
	}
	query := search.Query{Where: condition(b, "input.order.id = 1042")}
	for b.Loop() {
		found, _ := find(b, db.Engine, query)
		require.Len(b, found, 1)
	}
	b.ReportMetric(float64(b.N*stored)/b.Elapsed().Seconds(), "executions/s")
}

package machinetest

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/testenv/valuetest"
)

func TestDiffIsEmptyJustForEqualValues(t *testing.T) {
	valuetest.Check(t, func(t *rapid.T) {
		a, b := valuetest.Any().Draw(t, "a"), valuetest.Any().Draw(t, "b")
		if lines := diff("$", a, value.MustParse(value.Format(a)), false); len(lines) > 0 {
			t.Fatalf("a value differs from itself: %q", lines)
		}
		if lines := diff("$", a, b, false); (len(lines) == 0) != value.Equal(a, b) {
			t.Fatalf("the differences are %q", lines)
		}
	})
}

func TestDiffOfLongTextsShowsWhereTheyPart(t *testing.T) {
	padding := strings.Repeat("é", 1000)
	lines := diff("$", padding+"left"+padding, padding+"right"+padding, false)
	if len(lines) != 1 || len(lines[0]) > 3*maxShownBytes || !strings.Contains(lines[0], "left") || !strings.Contains(lines[0], "right") {
		t.Errorf("the differences are %q", lines)
	}
}

func TestDurationsReadAsTheyAreWritten(t *testing.T) {
	valuetest.Check(t, func(t *rapid.T) {
		want := time.Duration(rapid.Int64Range(0, never.Milliseconds()).Draw(t, "milliseconds")) * time.Millisecond
		if got, ok := parseDuration(formatDuration(want)); !ok || got != want {
			t.Fatalf("%s reads as %v, not %v", formatDuration(want), got, want)
		}
	})
}

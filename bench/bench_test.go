package main

import (
	"bytes"
	"net/http"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/stepstead/stepstead/internal/testenv"
)

func TestMain(m *testing.M) {
	serveEchoIfAsked()
	os.Exit(m.Run())
}

// The binary is built once, for all that needs it.
func TestOnTheRealBinary(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the benchmark reads /proc")
	}
	binary, err := build(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	args := []string{"-binary", binary, "-shared", t.TempDir(), "-scale", "0.01", "-rounds", "1", "-json"}

	t.Run("a smoke run prints a line for each row", func(t *testing.T) {
		var stdout, stderr bytes.Buffer
		err := run(t.Context(), append(args, "-only", "^(standard/(tasks$|map-children|parallel|chain32)|api/)"), &stdout, &stderr)
		if err != nil {
			t.Fatal(err)
		}
		var names []string
		for text := range bytes.Lines(stdout.Bytes()) {
			var l line
			if err := json.Unmarshal(text, &l, json.RejectUnknownMembers(true)); err != nil || l.Ours <= 0 || l.Unit == "" || l.Target == nil || l.Met == nil {
				t.Errorf("printed %s: %v", text, err)
			}
			names = append(names, l.Name)
		}
		want := strings.Fields(`standard/tasks standard/map-children standard/parallel api/reads api/definitions api/control
			api/activity-task api/sync-small api/sync-200KiB`)
		if !slices.Equal(names, want) {
			t.Errorf("printed the rows %v, want %v", names, want)
		}
		if !strings.HasPrefix(stderr.String(), "skipped standard/chain32: it needs ") {
			t.Errorf("without the workloads it said %q", &stderr)
		}
	})

	t.Run("ten quick tasks cost at most half of AWS's price", func(t *testing.T) {
		testenv.Program(t, "postgres")
		testenv.Program(t, "temporal")
		var stdout bytes.Buffer
		if err := run(t.Context(), append(args, "-only", "^cost/quick"), &stdout, &stdout); err != nil || !strings.Contains(stdout.String(), `"met":true`) {
			t.Errorf("printed %s and returned %v", &stdout, err)
		}
	})

	t.Run("each command gives its answer", func(t *testing.T) {
		var stdout bytes.Buffer
		err := run(t.Context(), append(args, "-only", "^command/"), &stdout, &stdout)
		if rows := strings.Count(stdout.String(), `"target":"at most 12x"`); err != nil || rows != len(commandMeasurements) {
			t.Errorf("printed %s and returned %v", &stdout, err)
		}
		wrong := invocation{args: []string{"--version"}, want: "another program", times: 1}
		if err := wrong.run(t.Context(), binary, t.TempDir()); err == nil || !strings.Contains(err.Error(), "wrong output") {
			t.Errorf("a wrong answer gave %v", err)
		}
	})

	t.Run("a template deploys", func(t *testing.T) {
		var stdout bytes.Buffer
		err := run(t.Context(), append(args, "-only", "^deploy/template"), &stdout, &stdout)
		if err != nil || !strings.Contains(stdout.String(), `"target":"at most 3000 ms"`) {
			t.Errorf("printed %s and returned %v", &stdout, err)
		}
	})

	t.Run("a wrong answer fails its row", func(t *testing.T) {
		o, err := parseOptions(args)
		if err != nil {
			t.Fatal(err)
		}
		c := contest{name: "wrong", clients: 2, byHand: inTurnByHand, job: func(b *bench) (job, int, error) {
			b.cloud.define("idle", func(_ *http.Request, event []byte) []byte { return event })
			return tasksInTurn("idle", 10, smallOrder), 10, nil
		}}
		var stdout bytes.Buffer
		err = take(t.Context(), c.measurement(), &bench{options: o, dir: t.TempDir() + "/work", out: &stdout})
		if err == nil || !strings.Contains(err.Error(), "wrong output") || stdout.Len() > 0 {
			t.Errorf("printed %q and returned %v", &stdout, err)
		}
	})
}

func TestVerdicts(t *testing.T) {
	for _, c := range []struct {
		ours   float64
		target *target
		want   string
	}{
		{30, atLeastTimes(3), `"target":"at least 3x","met":true`},
		{29, atLeastTimes(3), `"target":"at least 3x","met":false`},
		{5, atMostTimes(0.5), `"target":"at most 0.5x","met":true`},
		{6, atMostTimes(0.5), `"target":"at most 0.5x","met":false`},
		{4.0001, atMost(4), `"target":"at most 4 ms","met":false`},
		{4, atLeast(4), `"target":"at least 4 ms","met":true`},
		{4, nil, `"target":null,"met":null`},
	} {
		var out strings.Builder
		b := &bench{options: options{json: true, only: regexp.MustCompile("")}, out: &out}
		err := b.report(row{name: "r", unit: "ms", ours: exactly(c.ours), baseline: new(exactly(10)), target: c.target})
		if err != nil || !strings.HasSuffix(out.String(), `"baseline":10,"unit":"ms",`+c.want+"}\n") {
			t.Errorf("%v against 10 printed %s (%v), want %s", c.ours, &out, err, c.want)
		}
	}
}

func TestStatistics(t *testing.T) {
	if got, want := medianOf([]float64{9, 1, 4, 2}), (figure{3, 1, 9}); got != want {
		t.Errorf("the median is %v, want %v", got, want)
	}
	for count, want := range map[int]float64{1: 1, 99: 99, 100: 99, 101: 100, 900: 891} {
		samples := make([]float64, count)
		for i := range samples {
			samples[i] = float64(count - i)
		}
		if got := p99(samples); got != want {
			t.Errorf("the p99 of 1 to %d is %v, want %v", count, got, want)
		}
	}
}

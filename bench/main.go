// Bench measures the real binary through its API, alternately with a baseline from
// the same run, and checks every answer. docs/performance.md gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"time"

	"github.com/stepstead/stepstead/internal/service"
)

// A measurement makes one or more rows, on servers of its own.
type measurement struct {
	rows []string
	take func(*bench, context.Context) error
}

// The default run is short, and -all adds long.
var (
	short = slices.Concat(standardMeasurements, realTimeMeasurements, costMeasurements, replicaMeasurements, languageMeasurements, []measurement{
		expressMeasurement, latencyMeasurement("api", (*bench).devSite), latencyMeasurement("postgres", (*bench).postgresSite),
	})
	long = slices.Concat(growthMeasurements, commandMeasurements, deployMeasurements, ruleMeasurements, searchMeasurements,
		[]measurement{pipeMeasurement, tokensMeasurement, sessionMeasurement, schedulesMeasurement, stopMeasurement},
		floodMeasurements, mappedMeasurements, mapRunMeasurements, isolationMeasurements, consoleMeasurements)
)

type options struct {
	binary, shared, profiles string
	only                     *regexp.Regexp
	all, json, list          bool
	rounds                   int
	period, job              time.Duration
	scale                    float64
}

func parseOptions(args []string) (o options, err error) {
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.StringVar(&o.binary, "binary", "", "stepstead `program` to measure (default: build it)")
	flags.StringVar(&o.shared, "shared", "../shared", "`directory` that holds workloads/")
	flags.StringVar(&o.profiles, "cpuprofile", "", "`directory` for a CPU profile of the server during each row")
	only := flags.String("only", "", "measure the rows, long or short, whose names match this `pattern`")
	flags.BoolVar(&o.all, "all", false, "measure the long rows too")
	flags.BoolVar(&o.json, "json", false, "print each row as a line of JSON")
	flags.BoolVar(&o.list, "list", false, "print the names of the rows, and measure nothing")
	flags.IntVar(&o.rounds, "rounds", 3, "how many times Stepstead and its baseline are each measured")
	flags.DurationVar(&o.period, "period", 3*time.Second, "how long each is measured in a round")
	flags.DurationVar(&o.job, "job", time.Minute, "how long the job of "+jobCostRow+" runs")
	flags.Float64Var(&o.scale, "scale", 1, "`factor` on every size and period; 0.01 only shows that the rows work")
	_ = flags.Parse(args) // it exits on an error
	o.period = time.Duration(float64(o.period) * o.scale)
	if o.rounds < 1 || o.period <= 0 || o.scale <= 0 || flags.NArg() > 0 {
		return o, errors.New("-rounds, -period and -scale must be positive, and there are no arguments")
	}
	o.all = o.all || *only != ""
	o.only, err = regexp.Compile(*only)
	return o, err
}

func main() {
	service.TuneProcess("bench") // so that the clients and the baselines collect garbage as the binary does
	serveEchoIfAsked()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// run fails if a measurement could not be taken or met a wrong answer. A missed target is only reported.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	o, err := parseOptions(args)
	if err != nil {
		return err
	}
	chosen := slices.Clone(short)
	if o.all {
		chosen = append(chosen, long...)
	}
	chosen = slices.DeleteFunc(chosen, func(m measurement) bool { return !slices.ContainsFunc(m.rows, o.only.MatchString) })
	if len(chosen) == 0 {
		return fmt.Errorf("no row matches %s; -all -list names them", o.only)
	}
	if o.list {
		for _, m := range chosen {
			for _, name := range m.rows {
				fmt.Fprintln(stdout, name)
			}
		}
		return nil
	}

	dir, err := os.MkdirTemp("", "stepstead-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if o.binary == "" {
		if o.binary, err = build(ctx, dir); err != nil {
			return err
		}
	}
	var failures []error
	for _, m := range chosen {
		err := take(ctx, m, &bench{options: o, dir: filepath.Join(dir, "work"), out: stdout})
		if reason, skipped := errors.AsType[skipError](err); skipped {
			fmt.Fprintf(stderr, "skipped %s: %s\n", m.rows[0], reason)
		} else if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", m.rows[0], err))
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return errors.Join(failures...)
}

func build(ctx context.Context, dir string) (binary string, err error) {
	binary = filepath.Join(dir, "stepstead")
	//nolint:gosec // the path is of our own making
	if output, err := exec.CommandContext(ctx, "go", "build", "-o", binary, "github.com/stepstead/stepstead/cmd/stepstead").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build stepstead: %w\n%s", err, output)
	}
	return binary, nil
}

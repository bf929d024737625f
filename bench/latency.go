package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stepstead/stepstead/internal/chore"
)

const (
	storedExecutions = 100_000
	requestInterval  = time.Second / 50
)

// A probe is one request, and what its reply must hold.
type probe struct {
	operation string
	request   fields
	want      string
	times     int // zero for any number but none
}

func (p probe) check(reply []byte) error {
	if found := bytes.Count(reply, []byte(p.want)); found == 0 || (p.times != 0 && found != p.times) {
		return fmt.Errorf("%s answered %.300s, which has %.200s %d times", p.operation, reply, p.want, found)
	}
	return nil
}

// A group is operations that share a target.
type group struct {
	name string
	p99  float64
	// prepare returns what makes a probe for each operation, with whatever those use up.
	prepare func(context.Context, *stocked) (prober, error)
}

type prober func(ctx context.Context, i int) ([]probe, error)

var groups = []group{
	{"reads", 4, prepareReads},
	{"definitions", 7, prepareDefinitions},
	{"control", 6, prepareControl},
	{"activity-task", 2.5, prepareActivityTask},
	{"sync-small", 12, prepareSync(0)},
	{"sync-200KiB", 12, prepareSync(200 << 10)},
}

// latencyMeasurement has a row for each group, on the site that open makes.
func latencyMeasurement(prefix string, open func(*bench, context.Context) (site, error)) measurement {
	var names []string
	for _, g := range groups {
		names = append(names, prefix+"/"+g.name)
	}
	return measurement{names, func(b *bench, ctx context.Context) error {
		at, err := open(b, ctx)
		if err != nil {
			return err
		}
		s, err := b.startStocked(ctx, at, b.scaled(storedExecutions))
		if err != nil {
			return err
		}
		bare, _, err := b.startEcho(ctx)
		if err != nil {
			return err
		}
		var failures []error
		for i, g := range groups {
			r := row{name: names[i], unit: "ms at p99", target: atMost(g.p99)}
			if !b.only.MatchString(r.name) {
				continue
			}
			if err := b.measureLatency(ctx, s, bare, g, r); err != nil {
				failures = append(failures, fmt.Errorf("%s: %w", g.name, err))
			}
		}
		return errors.Join(failures...)
	}}
}

func (b *bench) measureLatency(ctx context.Context, s *stocked, bare api, g group, r row) error {
	length := 2 * time.Duration(b.rounds) * b.period // as long as a comparison of two sides
	makeSet, err := g.prepare(ctx, s)
	if err != nil {
		return err
	}
	warmUp, err := makeSet(ctx, 0)
	if err != nil {
		return err
	}
	if _, _, err := sendSteadily(ctx, s.api, bare, warmUp); err != nil {
		return err
	}
	sets := make([][]probe, max(b.rounds, int(length/requestInterval)/len(warmUp)))
	err = each(ctx, len(sets), 8, func(ctx context.Context, i int) (err error) {
		sets[i], err = makeSet(ctx, 1+i)
		return err
	})
	if err != nil {
		return err
	}
	if _, err := s.awaitQuiet(ctx); err != nil {
		return err
	}
	probes := slices.Concat(sets...)
	var ours, echoed []float64
	err = b.profiled(ctx, s.server, r.name, length, func() (err error) {
		ours, echoed, err = sendSteadily(ctx, s.api, bare, probes)
		return err
	})
	if err != nil {
		return err
	}
	r.ours, r.baseline = b.p99Of(ours), new(b.p99Of(echoed))
	r.note = fmt.Sprintf("%d requests; median and p99: %s", len(probes), slowest(probes, ours))
	return b.report(r)
}

// sendSteadily is an open loop: no request waits for the reply to another.
// Halfway between two, it sends the same to the echo server, which shows the machine's own noise.
func sendSteadily(ctx context.Context, server, bare api, probes []probe) (ours, echoed []float64, err error) {
	ours, echoed = make([]float64, len(probes)), make([]float64, len(probes))
	sending, ctx := errgroup.WithContext(ctx)
	began := time.Now()
	for tick := 0; tick < 2*len(probes) && err == nil; tick++ {
		p, to, took := probes[tick/2], server, &ours[tick/2]
		if tick%2 == 1 {
			p.want, p.times, to, took = "}", 0, bare, &echoed[tick/2]
		}
		var request signed
		if request, err = to.sign(ctx, p.operation, p.request); err != nil {
			break
		}
		err = chore.Sleep(ctx, time.Until(began.Add(time.Duration(tick)*requestInterval/2)))
		sending.Go(func() error {
			sent := time.Now()
			reply, err := request.send(ctx)
			if *took = milliseconds(time.Since(sent)); err != nil {
				return err
			}
			return p.check(reply)
		})
	}
	return ours, echoed, cmp.Or(sending.Wait(), err)
}

// p99Of takes its value from all samples, since a median of rounds would hide a rare stall.
func (b *bench) p99Of(samples []float64) figure {
	var rounds []float64
	for round := range slices.Chunk(samples, (len(samples)+b.rounds-1)/b.rounds) {
		rounds = append(rounds, p99(round))
	}
	return figure{p99(samples), slices.Min(rounds), slices.Max(rounds)}
}

// slowest names the three operations with the highest p99, which that of their group could hide.
func slowest(probes []probe, took []float64) string {
	samples := map[string][]float64{}
	for i, p := range probes {
		samples[p.operation] = append(samples[p.operation], took[i])
	}
	names := slices.SortedFunc(maps.Keys(samples), func(a, b string) int { return cmp.Compare(p99(samples[b]), p99(samples[a])) })
	names = names[:min(3, len(names))]
	for i, name := range names {
		names[i] = fmt.Sprintf("%s %s, %s of %d", name, digits(medianOf(samples[name]).value), digits(p99(samples[name])), len(samples[name]))
	}
	return strings.Join(names, "; ")
}

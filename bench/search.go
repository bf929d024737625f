package main

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/stepstead/stepstead/internal/api/client"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/chore"
	"github.com/stepstead/stepstead/internal/store"
)

var searchMeasurements = []measurement{searchMeasurement("search", (*bench).devSite), searchMeasurement("search-postgres", (*bench).postgresSite)}

// searchMeasurement times a page of each kind of search beside a page of ListExecutions, which opens nothing.
// It declares a field once the executions are stored, so it also times how they are indexed.
func searchMeasurement(prefix string, open func(*bench, context.Context) (site, error)) measurement {
	names := []string{prefix + "/scan", prefix + "/indexing", prefix + "/error", prefix + "/rare-error", prefix + "/time", prefix + "/field", prefix + "/rare-field"}
	return measurement{names, func(b *bench, ctx context.Context) error {
		at, err := open(b, ctx)
		if err != nil {
			return err
		}
		began := time.Now()
		s, err := b.startStocked(ctx, at, b.scaled(storedExecutions))
		if err != nil {
			return err
		}
		settings := aws.Config{Region: region, HTTPClient: httpClient, Credentials: credentials.StaticCredentialsProvider{Value: keys}}
		searcher := searcher{client.New(s.url, settings), s.orders}
		if _, err := s.awaitQuiet(ctx); err != nil { // its worker indexes the errors
			return err
		}

		const absent = "input.id = 'absent'"
		var rates []float64
		var scanned int
		for range b.rounds {
			start := time.Now()
			found, err := searcher.find(ctx, wire.Search{Where: absent}, 0)
			if err != nil {
				return err
			}
			rates, scanned = append(rates, float64(found.Scanned)/time.Since(start).Seconds()), found.Scanned
		}
		if err := b.report(row{name: names[0], unit: "executions/s", ours: medianOf(rates), target: atLeast(10_000)}); err != nil {
			return err
		}

		start := time.Now()
		if err := searcher.index(ctx, "input.id", absent); err != nil {
			return err
		}
		if err := b.report(row{name: names[1], unit: "executions/s", ours: exactly(float64(scanned) / time.Since(start).Seconds())}); err != nil {
			return err
		}

		list := func(ctx context.Context) error {
			_, err := wire.ListExecutions.Call(ctx, searcher, wire.ListExecutionsInput{MachineARN: s.orders})
			return err
		}
		for i, test := range []struct {
			search wire.Search
			want   int
		}{
			{wire.Search{Error: "Order.Unknown"}, searchPage},
			{wire.Search{Error: "Absent"}, 0},
			{wire.Search{Since: began, Until: start}, searchPage},
			{wire.Search{Where: "input.id = 'o-18'"}, searchPage},
			{wire.Search{Where: absent}, 0},
		} {
			find := func(ctx context.Context) error {
				_, err := searcher.find(ctx, test.search, test.want)
				return err
			}
			r := row{name: names[2+i], unit: "ms", target: atMost(100)}
			if r.ours, r.baseline, err = b.alternate(ctx, time.Second/2, alone(find, s.awaitIdle), alone(list, s.awaitIdle)); err == nil {
				err = b.report(r)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}}
}

const searchPage = 100

// A searcher searches one machine.
type searcher struct {
	wire.Client
	machineARN string
}

// find goes on until it has a page, and fails unless it then has so many executions.
func (s searcher) find(ctx context.Context, search wire.Search, want int) (wire.FindExecutionsOutput, error) {
	search.Machine = s.machineARN
	found, err := wire.Find(ctx, s, wire.FindExecutionsInput{Search: search}, searchPage, func(wire.FindExecutionsOutput) bool { return true })
	if err == nil && (len(found.Executions) != want || found.Undecided > 0) {
		err = fmt.Errorf("%+v found %d, and not %d. %s", search, len(found.Executions), want, found.Problem)
	}
	return found, err
}

// index declares a field, and waits until a condition on it that nothing meets has nothing left to open.
func (s searcher) index(ctx context.Context, field, condition string) error {
	if _, err := wire.TagResource.Call(ctx, s, wire.TagsInput{ResourceARN: s.machineARN, Tags: []wire.Tag{{Key: store.IndexTag, Value: field}}}); err != nil {
		return err
	}
	return await(ctx, "the index", func() (bool, error) {
		found, err := wire.FindExecutions.Call(ctx, s, wire.FindExecutionsInput{Search: wire.Search{Machine: s.machineARN, Where: condition}})
		if err == nil && found.Scanned > 0 {
			err = chore.Sleep(ctx, 3*time.Second) // since such a search competes with the indexing
		}
		return found.Scanned == 0, err
	})
}

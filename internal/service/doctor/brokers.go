package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/integration/broker"
	"github.com/stepstead/stepstead/internal/integration/mapping"
)

// checkBrokers logs in to each broker, and looks for the destination of each entry that is not a pattern.
func (e *examination) checkBrokers(ctx context.Context) Finding {
	var probes []func() error
	add := func(kind integration.Kind, targets mapping.Table[broker.Target]) {
		for _, key := range slices.Sorted(maps.Keys(targets)) {
			if targets[key].URL == "" {
				probes = append(probes, func() error { return probe(ctx, kind, key, targets[key]) })
			}
		}
	}
	add(integration.KindQueue, e.settings.Queues)
	add(integration.KindTopic, e.settings.Topics)

	failures := make([]error, len(probes))
	var running sync.WaitGroup
	for i, run := range probes {
		running.Go(func() { failures[i] = run() })
	}
	running.Wait()
	if err := errors.Join(failures...); err != nil {
		return failed(err, "See that the broker is up, check the entry's login, and create a durable stream, queue, exchange or topic for it.")
	}
	return passed("%d queues and topics are mapped to brokers, and none is out of reach", len(probes))
}

func probe(ctx context.Context, kind integration.Kind, key string, target broker.Target) error {
	m, name := broker.New(kind, target), key
	defer m.Close()
	if strings.Contains(key, "*") {
		name = ""
	}
	if err := m.Probe(ctx, name); err != nil {
		return fmt.Errorf("%ss[%s], the %s: %w.", kind, key, m.Destination(key), err)
	}
	return nil
}

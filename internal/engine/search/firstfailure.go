package search

import (
	"context"
	"errors"
	"strings"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/store"
)

// firstFailure reads a history up to the first Catch that was taken. That event has no error, and may
// be of a Parallel or a Map. So each event passes the failure that it reports on to those that follow from it.
func firstFailure(ctx context.Context, s *store.Store, executionARN string) (store.FirstFailure, error) {
	failures := map[int64]store.FirstFailure{}
	for query := (store.HistoryQuery{ARN: executionARN, Limit: 1000}); ; {
		events, next, err := s.History(ctx, query)
		if errors.Is(err, store.ErrNotFound) { // a child may expire before its Map Run
			return store.FirstFailure{}, nil
		} else if err != nil {
			return store.FirstFailure{}, err
		}
		for _, event := range events {
			earlier, failing := failures[event.PreviousID]
			switch {
			case event.Route.By == interp.ByCatch && failing:
				return earlier, nil
			case event.Route.By == interp.ByCatch:
				return store.FirstFailure{State: event.State}, nil
			case event.Details.Error != nil:
				failures[event.ID] = store.FirstFailure{State: event.State, Error: *event.Details.Error}
			case event.Type == interp.FailStateEntered:
				failures[event.ID] = store.FirstFailure{State: event.State}
			case failing && (strings.HasSuffix(string(event.Type), "Failed") || strings.HasSuffix(string(event.Type), "Aborted")):
				failures[event.ID] = earlier
			}
		}
		if query.From = next; next == 0 {
			return store.FirstFailure{}, nil
		}
	}
}

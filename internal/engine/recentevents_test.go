package engine

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stepstead/stepstead/asl/interp"
)

// A countedHistory counts the events that are read from it.
type countedHistory struct {
	events []interp.Event
	reads  int
}

func newCountedHistory(count int, data func() string) *countedHistory {
	h := &countedHistory{events: make([]interp.Event, count)}
	for i := range h.events {
		h.events[i] = interp.Event{ID: int64(i + 1), Details: interp.Details{Input: data()}}
	}
	return h
}

func (h *countedHistory) read(from int64, limit int) []interp.Event {
	rest := h.events[from-1:]
	page := rest[:min(limit, len(rest))]
	h.reads += len(page)
	return page
}

func TestRecentEventsAreThoseOfTheHistory(t *testing.T) {
	random, text := rand.New(rand.NewPCG(1, 2)), strings.Repeat("x", 20_000)
	history := newCountedHistory(300, func() string { return text[:random.IntN(len(text))] })
	var recent recentEvents
	for range 1000 {
		from, limit := 1+random.Int64N(300), 1+random.IntN(100)
		got := recent.get(from, limit, history.read)
		require.Equal(t, history.read(from, limit), got)
		require.LessOrEqual(t, recent.bytes.Load(), int64(maxRecentBytes))
		clear(got) // as a caller may
	}
}

func TestLanesThatMissTheSameEventsReadEachOnce(t *testing.T) {
	history := newCountedHistory(5000, func() string { return "{}" })
	var recent recentEvents
	for from := int64(1); from < 5000; from += 5 {
		recent.get(from, 250, history.read)
	}
	require.Equal(t, 5000, history.reads)
}

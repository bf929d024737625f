package graph

import "fmt"

// Layout refuses a graph beyond these, since its time grows faster than they do.
const (
	MaxStates      = 2000
	MaxTransitions = 4000
	// MaxReach bounds the rows that all transitions pass, taken together.
	MaxReach = 50_000
)

// A TooLargeError reports a graph that would take too long to lay out.
type TooLargeError struct {
	What         string
	Count, Limit int
}

func (e *TooLargeError) Error() string {
	return fmt.Sprintf("the graph is too large to draw: it has %d %s, and the limit is %d", e.Count, e.What, e.Limit)
}

func (g *Graph) checkSize() error {
	if len(g.states) > MaxStates {
		return &TooLargeError{"states", len(g.states), MaxStates}
	}
	switch transitions, reach := g.Top.measure(); {
	case transitions > MaxTransitions:
		return &TooLargeError{"transitions", transitions, MaxTransitions}
	case reach > MaxReach:
		return &TooLargeError{"rows passed by transitions", reach, MaxReach}
	default:
		return nil
	}
}

// measure counts the transitions in and below a block, and about how many rows they pass.
func (b *Block) measure() (transitions, reach int) {
	rows := b.rows()
	for _, e := range b.Edges {
		reach += max(rows[e.From]-rows[e.To], rows[e.To]-rows[e.From])
	}
	for _, edges := range b.joinedEdges(rows) {
		for _, e := range edges[1:] { // the first is as long as their line
			reach -= rows[e.From] - rows[e.To]
		}
	}
	transitions = len(b.Edges)
	for _, s := range b.States {
		for _, nested := range s.Blocks {
			t, r := nested.measure()
			transitions, reach = transitions+t, reach+r
		}
	}
	return transitions, reach
}

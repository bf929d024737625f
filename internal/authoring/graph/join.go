package graph

import (
	"cmp"
	"slices"
)

// From leastJoined on, the long arrows that lead down to one state join one line, as those to a shared
// catcher do. Side by side they would be hard to follow, and take a time that grows with the square of their number.
const leastJoined, leastJoinedRows = 24, 3

// rows returns each state's row, counted from the bottom: the length of its longest path to an end, ignoring loops.
func (b *Block) rows() map[string]int {
	targets := map[string][]string{}
	for _, e := range b.Edges {
		targets[e.From] = append(targets[e.From], e.To)
	}
	rows := map[string]int{"": 0}
	var rowOf func(name string) int
	rowOf = func(name string) int {
		row, seen := rows[name]
		if !seen {
			rows[name] = 0
			for _, target := range targets[name] {
				row = max(row, rowOf(target)+1)
			}
			rows[name] = row
		}
		return row
	}
	for _, e := range b.Edges {
		rowOf(e.To)
		rowOf(e.From)
	}
	return rows
}

// joinedEdges returns the edges of each line, from the top down.
func (b *Block) joinedEdges(rows map[string]int) (lines [][]*Edge) {
	long := map[string][]*Edge{}
	for _, e := range b.Edges {
		if rows[e.From]-rows[e.To] >= leastJoinedRows {
			long[e.To] = append(long[e.To], e)
		}
	}
	for _, e := range b.Edges { // for a fixed order
		if edges := long[e.To]; len(edges) >= leastJoined {
			slices.SortStableFunc(edges, func(a, b *Edge) int { return cmp.Compare(rows[b.From], rows[a.From]) })
			lines = append(lines, edges)
			delete(long, e.To)
		}
	}
	return lines
}

// joinArrows ends each joined arrow at a junction beside its state, links those up, and returns them.
func (p *panel) joinArrows() (junctions []*rect) {
	arrows := map[*Edge]*arrow{}
	for _, a := range p.Arrows {
		arrows[a.Edge] = a
	}
	rows := p.Block.rows()
	for _, edges := range p.Block.joinedEdges(rows) {
		target := arrows[edges[0]].to
		line := &Edge{Link: Link{Catch: !slices.ContainsFunc(edges, func(e *Edge) bool { return !e.Catch })}}
		var part *arrow
		for i, e := range edges {
			if i == 0 || rows[e.From] != rows[edges[i-1].From] {
				junction := &rect{Width: 2, Height: 2}
				if part != nil {
					part.to, part.joins = junction, true
				}
				part = &arrow{Edge: line, from: junction, to: target, isLine: true}
				junctions, p.Arrows = append(junctions, junction), append(p.Arrows, part)
			}
			arrows[e].to, arrows[e].joins = part.from, true
		}
	}
	return junctions
}

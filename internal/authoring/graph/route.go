package graph

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
)

const (
	headLength, headWidth = 7, 8
	portGap, portMargin   = 14, 28
	loopReach             = 24
)

// ranks has the height of each row of nodes or labels, by its centre.
type ranks map[float64]float64

func (r ranks) include(box rect) { r[box.Centre()] = max(r[box.Centre()], box.Height) }

func (a *arrow) loops() bool { return a.from == a.to }

// route draws the arrows. Each runs straight through a rank and bends only
// between two, so none crosses a node, however much their heights differ.
func (p *panel) route(nodes []*rect) {
	heights := ranks{}
	for _, node := range nodes {
		heights.include(*node)
	}
	for _, a := range p.Arrows {
		if a.Label != nil {
			heights.include(a.LabelBox)
		}
	}
	rows := make(map[*rect]rect, len(nodes))
	for _, node := range nodes {
		height := heights[node.Centre()]
		node.Y = node.Centre() - height/2
		rows[node] = rect{Y: node.Y, Height: height}
	}
	p.spreadPorts()
	for _, a := range p.Arrows {
		if a.loops() {
			a.drawLoop()
		} else {
			a.draw(rows[a.from], rows[a.to], heights)
		}
	}
}

// spreadPorts attaches each arrow to a node as near as possible to where it comes from, and keeps the ends apart.
func (p *panel) spreadPorts() {
	type side struct {
		node *rect
		top  bool
	}
	sides := map[side][]*float64{}
	for _, a := range p.Arrows {
		if !a.loops() {
			a.tail, a.tip = a.via[0].X, a.via[len(a.via)-1].X
			tail, tip := side{a.from, a.to.Y < a.from.Y}, side{a.to, a.to.Y > a.from.Y}
			sides[tail], sides[tip] = append(sides[tail], &a.tail), append(sides[tip], &a.tip)
		}
	}
	for side, ports := range sides {
		slices.SortStableFunc(ports, func(a, b *float64) int { return cmp.Compare(*a, *b) })
		margin := min(portMargin, side.node.Width/2)
		left, right := side.node.X+margin, side.node.X+side.node.Width-margin
		gap := min(portGap, (right-left)/float64(len(ports)))
		for i, port := range ports {
			*port = min(max(*port, left), right-gap*float64(len(ports)-1-i))
			left = *port + gap
		}
	}
}

func (a *arrow) draw(fromRow, toRow rect, heights ranks) {
	direction, start, leave, enter, end := 1.0, a.from.Bottom(), fromRow.Bottom(), toRow.Y, a.to.Y
	if toRow.Y < fromRow.Y {
		direction, start, leave, enter, end = -1, a.from.Y, fromRow.Y, toRow.Bottom(), a.to.Bottom()
	}
	neck := end - direction*headLength
	if direction*(enter-neck) > 0 {
		enter = neck
	}

	pen := &pen{x: a.tail, y: leave}
	fmt.Fprintf(&pen.path, "M%.1f %.1f", a.tail, start)
	for _, point := range a.via {
		if half := direction * heights[point.Y] / 2; half != 0 {
			pen.bend(point.X, point.Y-half)
			pen.y = point.Y + half
		}
	}
	pen.bend(a.tip, enter)
	if a.joins {
		a.Path = fmt.Sprintf("%sV%.1f", &pen.path, a.to.Bottom())
		return
	}
	a.Path = fmt.Sprintf("%sV%.1f", &pen.path, neck)
	a.Head = fmt.Sprintf("M%.1f %.1fL%.1f %.1fh%dz", a.tip, end, a.tip-headWidth/2, neck, headWidth)
}

// A pen builds an SVG path. The vertical line that it is drawing has still to be extended to y.
type pen struct {
	path strings.Builder
	x, y float64
}

func (p *pen) bend(x, y float64) {
	if math.Abs(x-p.x) < 0.5 {
		return
	}
	halfway := (p.y + y) / 2
	fmt.Fprintf(&p.path, "V%.1fC%.1f %.1f %.1f %.1f %.1f %.1f", p.y, p.x, halfway, x, halfway, x, y)
	p.x, p.y = x, y
}

// drawLoop draws a transition from a state to itself, in the gap to its right.
func (a *arrow) drawLoop() {
	x, y := a.from.X+a.from.Width, a.from.Y+cardHeight/2
	a.Path = fmt.Sprintf("M%.1f %.1fc%d 0 %[3]d -20 %d -20", x, y+14, loopReach, headLength)
	a.Head = fmt.Sprintf("M%.1f %.1fl%d %dv%dz", x, y-6, headLength, -headWidth/2, headWidth)
}

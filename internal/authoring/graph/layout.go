package graph

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/d2lang/dagro"

	"github.com/stepstead/stepstead/asl"
)

// The measures of a drawing, in pixels. graph.css has the same font sizes.
const (
	nameFont, smallFont = 13, 11
	lineHeight          = 16
	boldWidening        = 1.1

	cardHeight, cardMinWidth, cardMaxWidth = 48, 168, 280
	cardTextLeft, cardTextRight            = 46, 14

	pillHeight, pillWidth, widePillWidth = 24, 84, 168
	labelHeight, labelPadding            = 20, 14
	labelMaxWidth, labelLineHeight       = 250, 14

	blockMargin              = 20
	rankGap, labelledRankGap = 36, 48
	nodeGap, edgeGap         = 32, 14
)

// A Layout is a Graph with a position for every state and transition. It is immutable.
//
// No transition crosses a block's border, so each block is laid out by itself,
// and its owner is then one large node among the others.
type Layout struct {
	top *panel
}

type rect struct{ X, Y, Width, Height float64 }

func (r rect) Middle() float64 { return r.X + r.Width/2 }
func (r rect) Centre() float64 { return r.Y + r.Height/2 }
func (r rect) Bottom() float64 { return r.Y + r.Height }

// A panel is a block, placed within its owner's card. What it holds is placed from its own corner.
type panel struct {
	rect
	Block      *Block
	Start, End *rect // End is nil unless an edge leads there
	Cards      []*card
	Arrows     []*arrow
}

// A card is a state.
type card struct {
	rect
	State   *State
	Caption string
	Lines   []line
	// Header is the height of all but the panels, and Inset how far its icon and text are moved to be centred.
	Header, Inset float64
	Panels        []*panel
}

type line struct {
	Text string
	Y    float64
}

// An arrow is an edge.
type arrow struct {
	Edge     *Edge
	Label    []line // measured from the top of its box
	LabelBox rect
	// Path and Head are SVG path data.
	Path, Head string

	from, to *rect
	// joins says that it ends at a junction, and isLine that it begins at one.
	joins, isLine bool
	// via has a point in each rank that the arrow passes, from its tail on.
	via []dagro.Point
	// tail and tip are where it meets its nodes, from left to right.
	tail, tip float64
}

// Layout places the graph. It returns a [*TooLargeError] for one that would take too long.
func (g *Graph) Layout() (*Layout, error) {
	if err := g.checkSize(); err != nil {
		return nil, err
	}
	top, err := newPanel(g.Top)
	if err != nil {
		return nil, fmt.Errorf("lay out the graph: %w", err)
	}
	return &Layout{top}, nil
}

func newCard(s *State) (*card, error) {
	const textRoom = cardMaxWidth - cardTextLeft - cardTextRight
	c := &card{State: s, Caption: s.shortCaption()}
	widest := textWidth(c.Caption, smallFont)
	for i, text := range wrap(shorten(printable(s.Name), 80), nameFont, textRoom) {
		c.Lines = append(c.Lines, line{text, float64(36 + i*lineHeight)})
		widest = max(widest, boldWidening*textWidth(text, nameFont))
	}
	c.Header = float64(cardHeight + (len(c.Lines)-1)*lineHeight)
	c.Width, c.Height = max(cardMinWidth, 2*math.Ceil((cardTextLeft+widest+cardTextRight)/2)), c.Header

	var across float64
	for _, block := range s.Blocks {
		p, err := newPanel(block)
		if err != nil {
			return nil, err
		}
		p.X, p.Y = across, c.Header
		across, c.Height = across+p.Width, max(c.Height, p.Bottom())
		c.Panels = append(c.Panels, p)
	}
	c.Inset, c.Width = math.Floor(max(across-c.Width, 0)/2), max(c.Width, across)
	for _, p := range c.Panels {
		p.X, p.Height = p.X+(c.Width-across)/2, c.Height-c.Header
	}
	return c, nil
}

func newPanel(b *Block) (*panel, error) {
	p := &panel{Block: b, Start: &rect{Width: pillWidth, Height: pillHeight}}
	if b.Owner != nil && b.Owner.Type == asl.MapState {
		p.Start.Width = widePillWidth
	}
	nodes, named := []*rect{p.Start}, map[string]*rect{}
	for _, s := range b.States {
		c, err := newCard(s)
		if err != nil {
			return nil, err
		}
		p.Cards, nodes, named[s.Name] = append(p.Cards, c), append(nodes, &c.rect), &c.rect
	}
	for _, e := range b.Edges {
		if e.To == "" && p.End == nil {
			p.End = &rect{Width: pillWidth, Height: pillHeight}
			nodes = append(nodes, p.End)
		}
		p.Arrows = append(p.Arrows, &arrow{Edge: e, from: cmp.Or(named[e.From], p.Start), to: cmp.Or(named[e.To], p.End)})
	}
	nodes = append(nodes, p.joinArrows()...)
	if err := p.place(nodes); err != nil {
		return nil, err
	}
	p.route(nodes)
	// This is the order that the Tab key follows.
	slices.SortStableFunc(p.Cards, func(a, b *card) int { return cmp.Or(cmp.Compare(a.Y, b.Y), cmp.Compare(a.X, b.X)) })
	return p, nil
}

// place has the library rank and order the nodes, and route each arrow between them.
func (p *panel) place(nodes []*rect) error {
	in := dagro.LayoutInput{RankDir: "TB", RankSep: rankGap, NodeSep: nodeGap, EdgeSep: edgeGap, MarginX: blockMargin, MarginY: blockMargin}
	numbers := make(map[*rect]int, len(nodes))
	for i, node := range nodes {
		numbers[node] = i
		in.Nodes = append(in.Nodes, dagro.LayoutNode{ID: strconv.Itoa(i), Parent: -1, Width: node.Width, Height: node.Height})
	}
	arrows := slices.DeleteFunc(slices.Clone(p.Arrows), (*arrow).loops)
	for i, a := range arrows {
		edge := dagro.NewLayoutEdge(numbers[a.from], numbers[a.to])
		edge.Name, edge.HasName, edge.LabelPos = strconv.Itoa(i), true, "c"
		if text := a.Edge.label(p.Block); text != "" && !a.isLine {
			edge.Width, edge.Height = a.setLabel(text)
			in.RankSep = labelledRankGap // a label takes half of the gap in which an arrow bends
		}
		if !a.Edge.Catch || a.isLine {
			edge.Weight = 4 // keeps the path without errors short
		}
		in.Edges = append(in.Edges, edge)
	}

	out, err := arrange(in)
	if err != nil {
		return err
	}
	p.Width, p.Height = math.Ceil(out.Width), math.Ceil(out.Height)
	for i, node := range nodes {
		node.X, node.Y = math.Round(out.Nodes[i].X)-node.Width/2, out.Nodes[i].Y-node.Height/2
	}
	for i, a := range arrows {
		placed, size := out.Edges[i], in.Edges[i]
		a.via = placed.Points[1 : len(placed.Points)-1]
		for j := range a.via {
			a.via[j].X = math.Round(a.via[j].X)
			p.Width = max(p.Width, a.via[j].X+blockMargin) // the library's width leaves out arrows
		}
		a.LabelBox = rect{math.Round(placed.X) - size.Width/2, placed.Y - size.Height/2, size.Width, size.Height}
	}
	p.clearLeftEdge(nodes)
	return nil
}

// setLabel wraps a label, and returns the size of its box.
func (a *arrow) setLabel(label string) (width, height float64) {
	for i, text := range wrap(label, smallFont, labelMaxWidth) {
		a.Label = append(a.Label, line{text, float64((i + 1) * labelLineHeight)})
		width = max(width, math.Ceil(textWidth(text, smallFont))+labelPadding)
	}
	return width, float64(labelHeight + (len(a.Label)-1)*labelLineHeight)
}

// clearLeftEdge moves everything right if an arrow passes left of the margin.
func (p *panel) clearLeftEdge(nodes []*rect) {
	var shift float64
	for _, a := range p.Arrows {
		for _, point := range a.via {
			shift = max(shift, blockMargin-point.X)
		}
	}
	p.Width += shift
	for _, node := range nodes {
		node.X += shift
	}
	for _, a := range p.Arrows {
		a.LabelBox.X += shift
		for i := range a.via {
			a.via[i].X += shift
		}
	}
}

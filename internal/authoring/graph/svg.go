package graph

import (
	"cmp"
	_ "embed"
	"html/template"
	"io"
	"strings"
	"sync"

	"github.com/stepstead/stepstead/asl"
)

// CSS styles a drawing, in light and dark. Its variables are the console's colours too.
//
//go:embed graph.css
var CSS string

//go:embed graph.tmpl
var svgSource string

var svgTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"printable": printable,
		"join":      strings.Join,
		"icon":      func(t asl.StateType) string { return stateIcons[t] },
		"width":     func(text string) int { return int(textWidth(text, smallFont)) + labelPadding },
	}).Parse(svgSource))
})

// stateIcons has an SVG path for each type, on a grid of 16.
var stateIcons = map[asl.StateType]string{
	asl.TaskState:     "M9 1.8L3.2 9h4.3l-.7 5.2L12.8 7H8.4z",
	asl.PassState:     "M2.5 8h11M9.5 4l4 4-4 4",
	asl.ChoiceState:   "M8 1.8L14.2 8 8 14.2 1.8 8z",
	asl.WaitState:     "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2zM8 4.8V8l2.2 1.4",
	asl.SucceedState:  "M3.5 14.2V2.5h9l-2 3 2 3h-9",
	asl.FailState:     "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2zM3.8 3.8l8.4 8.4",
	asl.ParallelState: "M3 2.5v11M8 2.5v11M13 2.5v11",
	asl.MapState:      "M8 2l6 3-6 3-6-3zM2 8l6 3 6-3M2 11l6 3 6-3",
}

// SVG writes a file that holds its own styles.
func (l *Layout) SVG(w io.Writer, marks Marks) error {
	return svgTemplate().ExecuteTemplate(w, "svg", drawing{markedPanel{l.top, &marks}, template.CSS(CSS)}) //nolint:gosec // our own styles
}

// HTML returns an svg element for a page that links to [CSS].
func (l *Layout) HTML(marks Marks) (template.HTML, error) {
	var text strings.Builder
	err := svgTemplate().ExecuteTemplate(&text, "svg", drawing{Top: markedPanel{l.top, &marks}})
	return template.HTML(text.String()), err //nolint:gosec // a template has escaped it
}

type drawing struct {
	Top   markedPanel
	Style template.CSS
}

type markedPanel struct {
	*panel
	Marks *Marks
}

type markedCard struct {
	*card
	Mark
	marks *Marks
}

type markedArrow struct {
	*arrow
	Taken bool
}

// A pill is the start or the end of a block.
type pill struct {
	rect
	Mark
	Text string
}

func (p markedPanel) Pills() []pill {
	mark := p.Marks.Blocks[p.Block]
	pills := []pill{{*p.Start, mark, cmp.Or(mark.Note, p.Block.title())}}
	if p.End != nil {
		end := pill{rect: *p.End, Text: "End"}
		for _, a := range p.Arrows {
			if a.Edge.To == "" && p.Marks.Taken[a.Edge.Link] {
				end.Outcome = Succeeded
			}
		}
		pills = append(pills, end)
	}
	return pills
}

func (p markedPanel) MarkedCards() []markedCard {
	cards := make([]markedCard, len(p.Cards))
	for i, c := range p.Cards {
		cards[i] = markedCard{c, p.Marks.States[c.State.Name], p.Marks}
	}
	return cards
}

func (p markedPanel) MarkedArrows() []markedArrow {
	arrows := make([]markedArrow, len(p.Arrows))
	reached := map[*rect]bool{}
	for i, a := range p.Arrows { // the parts of a line come last, from the top down
		arrows[i] = markedArrow{a, p.Marks.Taken[a.Edge.Link] || a.isLine && reached[a.from]}
		reached[a.to] = reached[a.to] || arrows[i].Taken
	}
	return arrows
}

func (c markedCard) MarkedPanels() []markedPanel {
	panels := make([]markedPanel, len(c.Panels))
	for i, p := range c.Panels {
		panels[i] = markedPanel{p, c.marks}
	}
	return panels
}

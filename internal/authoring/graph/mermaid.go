package graph

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/stepstead/stepstead/asl"
)

// mermaidOutcomes has the sign and the style of each outcome.
var mermaidOutcomes = []struct {
	outcome     Outcome
	sign, style string
}{
	{Succeeded, "✓", "fill:#e8f4ed,stroke:#17794a"},
	{Caught, "!", "fill:#fbf1df,stroke:#9a5c00"},
	{Aborted, "–", "fill:#eef0f4,stroke:#5d6675"},
	{Running, "▶", "fill:#e8f0fb,stroke:#1766cf"},
	{Failed, "✗", "fill:#fbeaea,stroke:#c42b2b"},
}

// Mermaid writes a flowchart, which Mermaid lays out itself.
func (g *Graph) Mermaid(w io.Writer, marks Marks) error {
	m := &mermaid{marks: marks, ids: map[string]string{}}
	m.line(0, "flowchart TD")
	m.block(g.Top, 1)
	for _, o := range mermaidOutcomes {
		if marks.OfExecution {
			m.line(1, "classDef %s %s,color:#1a202b", o.outcome, o.style)
		}
	}
	_, err := io.WriteString(w, m.text.String())
	return err
}

type mermaid struct {
	text  strings.Builder
	marks Marks
	ids   map[string]string
}

func (m *mermaid) line(depth int, format string, args ...any) {
	fmt.Fprintf(&m.text, strings.Repeat("  ", depth)+format+"\n", args...)
}

func (m *mermaid) block(b *Block, depth int) {
	for _, s := range b.States {
		m.state(s, depth)
	}
	for _, e := range b.Edges {
		if e.From == "" && b.Owner != nil {
			continue
		}
		shaft, label := "-->", strings.Join(e.Labels, " | ")
		switch taken := m.marks.Taken[e.Link]; {
		case taken:
			shaft = "==>"
		case e.Catch:
			shaft = "-.->"
		}
		if len(label) > wholeLabel {
			label = e.label(b)
		}
		if label != "" {
			shaft += "|" + mermaidText(label) + "|"
		}
		m.line(depth, "%s %s %s", cmp.Or(m.ids[e.From], "first([Start])"), shaft, cmp.Or(m.ids[e.To], "last([End])"))
	}
}

func (m *mermaid) state(s *State, depth int) {
	id, name, outcome := fmt.Sprintf("s%d", len(m.ids)), s.Name, m.marks.States[s.Name].Outcome
	m.ids[s.Name] = id
	for _, o := range mermaidOutcomes {
		if o.outcome == outcome {
			name = o.sign + " " + name
		}
	}
	switch {
	case len(s.Blocks) > 0:
		m.line(depth, "subgraph %s [%s]", id, mermaidText(name+" ("+s.Caption+")"))
		for _, b := range s.Blocks {
			m.block(b, depth+1)
		}
		m.line(depth, "end")
	case s.Type == asl.ChoiceState:
		m.line(depth, "%s{{%s}}", id, mermaidText(name))
	default:
		m.line(depth, "%s(%s)", id, mermaidText(name))
	}
	if outcome != "" {
		m.line(depth, "class %s %s", id, outcome)
	}
}

// mermaidText quotes text, with a code for each sign that Mermaid, Markdown or HTML might act on.
func mermaidText(text string) string {
	var quoted strings.Builder
	for _, r := range printable(text) {
		if r > unicode.MaxASCII || unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" ,?()=", r) {
			quoted.WriteRune(r)
		} else {
			fmt.Fprintf(&quoted, "#%d;", r)
		}
	}
	// Mermaid takes any line with "direction TB" in it for that statement.
	return `"` + strings.ReplaceAll(quoted.String(), "direction", "#100;irection") + `"`
}

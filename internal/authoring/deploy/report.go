package deploy

import (
	"fmt"
	"io"
	"strings"

	"github.com/stepstead/stepstead/internal/api/client"
)

var actionStyles = map[Action]client.Style{
	Create: client.Green, Update: client.Yellow, Replace: client.Red, Delete: client.Red, Retain: client.Yellow, Unchanged: client.Faint,
}

// Write shows a plan to a person. It leaves the problems to [Plan.Err].
func (p *Plan) Write(terminal client.Terminal) error {
	var text strings.Builder
	line := func(indent int, style client.Style, words string) {
		if words = client.Printable(words); style != "" {
			words = terminal.Paint(style, words)
		}
		text.WriteString(strings.Repeat(" ", indent) + words + "\n")
	}
	for _, c := range p.Changes {
		if c.Action == Unchanged && len(c.Details) == 0 {
			continue
		}
		line(0, actionStyles[c.Action], string(c.Action)+" "+c.subject())
		for _, detail := range c.Details {
			line(2, "", detail)
		}
		for row := range strings.Lines(c.Diff) {
			line(4, map[byte]client.Style{'+': client.Green, '-': client.Red, '@': client.Faint}[row[0]], strings.TrimSuffix(row, "\n"))
		}
	}
	for _, n := range p.Skipped {
		line(0, client.Faint, "skip "+n.Subject+": "+n.Message)
	}
	for _, r := range p.Routes {
		line(0, client.Faint, "call "+r.String())
	}
	for _, n := range p.Needs {
		line(0, client.Yellow, "need "+n.Kind+" "+n.Name)
		line(2, "", fmt.Sprintf("It %s. Used by %s.", n.Message, someOf(n.Machines)))
	}
	line(0, "", "Plan: "+p.counts()+".")
	_, err := io.WriteString(terminal, text.String())
	return err
}

func someOf(names []string) string {
	const most = 3
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

func (p *Plan) counts() string {
	counts := map[Action]int{}
	for _, c := range p.Changes {
		counts[c.Action]++
	}
	var parts []string
	for _, action := range []Action{Create, Update, Replace, Delete, Retain} {
		if counts[action] > 0 {
			parts = append(parts, fmt.Sprintf("%d to %s", counts[action], action))
		}
	}
	return strings.Join(append(parts, fmt.Sprintf("%d unchanged", counts[Unchanged])), ", ")
}

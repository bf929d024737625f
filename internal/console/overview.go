package console

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/authoring/graph"
)

const overviewRefresh = 10 * time.Second

// A machineRow is a machine in the overview. Its Summary is nil if the caller may not list its executions.
type machineRow struct {
	wire.Machine
	Summary *wire.MachineSummary
}

// summarize puts first the machines that have failures, then those that are paused, and then those that have work.
func (r *request) summarize(machines []wire.Machine) ([]machineRow, error) {
	out, err := call(r, wire.SummarizeMachines, wire.SummaryOf(machines))
	byName := map[string]*wire.MachineSummary{}
	for i := range out.Machines {
		byName[out.Machines[i].Name] = &out.Machines[i]
	}
	rows := make([]machineRow, len(machines))
	for i, m := range machines {
		rows[i] = machineRow{m, byName[m.Name]}
	}
	var none wire.MachineSummary
	slices.SortStableFunc(rows, func(a, b machineRow) int {
		x, y := cmp.Or(a.Summary, &none), cmp.Or(b.Summary, &none)
		return cmp.Or(y.Failed-x.Failed, y.PausedAt.Compare(x.PausedAt), y.Running-x.Running)
	})
	return rows, err
}

// drawCounts marks the machine's present definition. A state that only an earlier one had is still listed.
func (r *request) drawCounts(p *machinePage) error {
	if p.Summary == nil { // the machine has just gone
		return errNoSuchPage
	}
	d, err := r.drawingOf(p.Machine.Definition, "")
	if err != nil {
		return err
	}
	marks := graph.Marks{States: map[string]graph.Mark{}}
	for _, count := range p.Summary.States {
		mark, notes := graph.Mark{Outcome: graph.Running}, []string(nil)
		if count.Running > 0 {
			notes = append(notes, fmt.Sprint(formatCount(count.Running), " here"))
		}
		if count.Failed > 0 {
			mark.Outcome, notes = graph.Failed, append(notes, fmt.Sprint(formatCount(count.Failed), " failed"))
		}
		mark.Note = strings.Join(notes, ", ")
		marks.States[count.State] = mark
	}
	p.Canvas, err = d.canvas(marks, "", func(name string) string {
		return link(executionsPath, "region", r.region, "machine", p.Machine.ARN, "state", name)
	})
	return err
}

package console

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stepstead/stepstead/asl/interp"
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

// stateCounts says in which states a machine's executions are, and in which they have failed lately.
type stateCounts struct {
	States []stateCount
	// Partial says that there are too many to count at once, so only the newest are.
	Partial bool
}

type stateCount struct {
	Name            string
	Running, Failed int
}

func (r *request) countByState(machineARN string) (counts stateCounts, err error) {
	byName := map[string]stateCount{}
	for _, search := range []wire.Search{
		{Machine: machineARN, Status: string(interp.Failed), Since: r.options.Now().Add(-wire.SummaryPeriod)},
		{Machine: machineARN, Status: string(interp.Running)},
	} {
		found, err := call(r, wire.FindExecutions, wire.FindExecutionsInput{Search: search, GroupBy: wire.ByState})
		if err != nil {
			return counts, err
		}
		counts.Partial = counts.Partial || found.NextToken != ""
		for _, group := range found.Groups {
			count := byName[group.Value]
			if count.Name = group.Value; search.Status == string(interp.Failed) {
				count.Failed += group.Count
			} else {
				count.Running += group.Count
			}
			byName[group.Value] = count
		}
	}
	for name, count := range byName {
		if name != "" { // an execution can fail outside any state
			counts.States = append(counts.States, count)
		}
	}
	slices.SortFunc(counts.States, func(a, b stateCount) int {
		return cmp.Or(b.Failed-a.Failed, b.Running-a.Running, cmp.Compare(a.Name, b.Name))
	})
	return counts, nil
}

// drawCounts marks the machine's present definition. A state that only an earlier one had is still listed.
func (r *request) drawCounts(p *machinePage) (err error) {
	if p.Counts, err = r.countByState(p.Machine.ARN); err != nil {
		return err
	}
	d, err := r.drawingOf(p.Machine.Definition, "")
	if err != nil {
		return err
	}
	marks := graph.Marks{States: map[string]graph.Mark{}}
	for _, count := range p.Counts.States {
		mark, notes := graph.Mark{Outcome: graph.Running}, []string(nil)
		if count.Running > 0 {
			notes = append(notes, fmt.Sprint(formatCount(count.Running), " here"))
		}
		if count.Failed > 0 {
			mark.Outcome, notes = graph.Failed, append(notes, fmt.Sprint(formatCount(count.Failed), " failed"))
		}
		mark.Note = strings.Join(notes, ", ")
		marks.States[count.Name] = mark
	}
	p.Canvas, err = d.canvas(marks, "", func(name string) string {
		return link(executionsPath, "region", r.region, "machine", p.Machine.ARN, "state", name)
	})
	return err
}

package console

import (
	"cmp"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/authoring/graph"
)

const machinesPerPage = 100

type machinesPage struct {
	frame
	Filter   string
	Machines []wire.Machine
	// Limited says that the caller may not see all machines.
	Limited bool
	Cursor  cursor
}

func (r *request) showMachines() error {
	p := &machinesPage{frame: frame{Title: "State machines", Section: "machines"}, Filter: r.word("name")}
	found, err := call(r, wire.FindMachines,
		wire.FindMachinesInput{Name: p.Filter, Page: wire.Page{MaxResults: machinesPerPage, NextToken: r.param("token")}})
	p.Machines, p.Limited, p.Cursor = found.Machines, found.Limited, r.cursor(found.NextToken)
	return r.showAgain("machines.html", p, err)
}

type machinePage struct {
	frame
	Machine wire.Machine
	Tab     string

	Search search

	Canvas canvas
	// Source is the definition of the State that is selected, or else of the machine.
	State  *graph.State
	Source string

	Versions []wire.Version
	Aliases  []wire.Alias
}

func (r *request) showMachine() error {
	m, err := call(r, wire.DescribeMachine, wire.DescribeMachineInput{MachineARN: r.word("arn")})
	if err != nil {
		return err
	}
	p := &machinePage{frame: frame{Title: m.Name, Section: "machines"}, Machine: m}
	switch tab := r.param("tab"); {
	case tab == "versions":
		p.Tab, err = tab, r.listVersions(p)
	case tab == "definition" || m.IsExpress():
		p.Tab, err = "definition", r.drawMachine(p)
	default:
		p.Tab = "executions"
		p.Search, err = r.search(m.ARN)
		p.Refresh = p.Search.refresh()
	}
	return r.showAgain("machine.html", p, err)
}

func (r *request) drawMachine(p *machinePage) error {
	d, err := r.drawingOf(p.Machine.Definition, "")
	if err != nil {
		return err
	}
	p.State, p.Source = d.State(r.param("state")), p.Machine.Definition
	if p.State != nil {
		p.Source = value.Format(p.State.Source)
	}
	p.Canvas, err = d.canvas(graph.Marks{}, r.param("state"), func(name string) string {
		return link(machinePath, "arn", p.Machine.ARN, "tab", "definition", "state", name)
	})
	return err
}

func (r *request) listVersions(p *machinePage) error {
	in := wire.ListOfMachineInput{MachineARN: arn.Of(p.Machine.ARN).Machine().String(), Page: wire.Page{MaxResults: wire.MaxPageSize}}
	versions, versionsErr := call(r, wire.ListVersions, in)
	aliases, aliasesErr := call(r, wire.ListAliases, in)
	p.Versions = versions.Versions
	for _, listed := range aliases.Aliases {
		described, err := call(r, wire.DescribeAlias, wire.AliasInput{AliasARN: listed.ARN})
		if err != nil {
			return err
		}
		p.Aliases = append(p.Aliases, described)
	}
	return cmp.Or(versionsErr, aliasesErr)
}

package console

import (
	"cmp"
	"slices"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/authoring/graph"
)

// machinesPerPage is large, since the overview sorts only within a page.
const machinesPerPage = 500

type machinesPage struct {
	frame
	Filter   string
	Machines []machineRow
	// Limited says that the caller may not see all machines.
	Limited bool
	Cursor  cursor
}

func (r *request) showMachines() error {
	p := &machinesPage{frame: frame{Title: "State machines", Section: "machines", Refresh: overviewRefresh}, Filter: r.word("name")}
	found, err := call(r, wire.FindMachines,
		wire.FindMachinesInput{Name: p.Filter, Page: wire.Page{MaxResults: machinesPerPage, NextToken: r.param("token")}})
	if p.Limited, p.Cursor = found.Limited, r.cursor(found.NextToken); err == nil {
		p.Machines, err = r.summarize(found.Machines)
	}
	return r.showAgain("machines.html", p, err)
}

type machinePage struct {
	frame
	Machine wire.Machine
	// Summary is nil for a version, and for a caller who may not list executions.
	Summary *wire.MachineSummary
	Tabs    []string
	Tab     string

	Search search

	Canvas canvas
	// Source is the definition of the State that is selected, or else of the machine.
	State  *graph.State
	Source string

	Versions []wire.Version
	Aliases  []wire.Alias
	Triggers triggerList
}

// machineNamed returns only what a listing has of a machine, to a caller who may not describe it.
func (r *request) machineNamed(machineARN string, included wire.IncludedData) (wire.Machine, error) {
	denial := r.require("DescribeStateMachine", machineARN)
	if denial == nil {
		return call(r, wire.DescribeMachine, wire.DescribeMachineInput{MachineARN: machineARN, IncludedData: included})
	}
	m, _, err := wire.MachineNamed(r.http.Context(), r, arn.Of(machineARN).Name())
	if m.ARN != arn.Of(machineARN).Machine().String() {
		return wire.Machine{}, cmp.Or(err, denial)
	}
	m.ARN = machineARN
	return m, nil
}

// tabsOf returns the tabs of a machine that the caller may open. The first is the usual one.
func (r *request) tabsOf(m wire.Machine) (tabs []string) {
	if r.may("ListExecutions", m.ARN) {
		if tabs = append(tabs, "executions"); m.Definition != "" && arn.Of(m.ARN).Qualifier() == "" {
			tabs = append(tabs, "activity")
		}
	}
	if m.Definition != "" {
		tabs = append(tabs, "definition")
	}
	if whole := arn.Of(m.ARN).Machine().String(); r.may("ListStateMachineVersions", whole) || r.may("ListStateMachineAliases", whole) {
		tabs = append(tabs, "versions")
	}
	if len(tabs) > 0 {
		tabs = append(tabs, "triggers")
	}
	return tabs
}

func (r *request) showMachine() error {
	m, err := r.machineNamed(r.word("arn"), "")
	if err != nil {
		return err
	}
	p := &machinePage{frame: frame{Title: m.Name, Section: "machines"}, Machine: m, Tabs: r.tabsOf(m)}
	if len(p.Tabs) > 0 {
		p.Tab = p.Tabs[max(slices.Index(p.Tabs, r.param("tab")), 0)]
	}
	if p.Summary, err = r.summaryOf(m, p.Tab == "activity"); err != nil {
		return err
	}
	switch p.Tab {
	case "activity":
		p.Refresh, err = overviewRefresh, r.drawCounts(p)
	case "versions":
		err = r.listVersions(p)
	case "triggers":
		p.Triggers, err = r.listTriggers(wire.ListTriggersInput{Machine: m.ARN})
	case "definition":
		err = r.drawMachine(p)
	case "executions":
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

// listVersions leaves out what the caller may not see.
func (r *request) listVersions(p *machinePage) error {
	in := wire.ListOfMachineInput{MachineARN: arn.Of(p.Machine.ARN).Machine().String(), Page: wire.Page{MaxResults: wire.MaxPageSize}}
	var versions, aliases wire.Listing
	var versionsErr, aliasesErr error
	if r.may("ListStateMachineVersions", in.MachineARN) {
		versions, versionsErr = call(r, wire.ListVersions, in)
	}
	if r.may("ListStateMachineAliases", in.MachineARN) {
		aliases, aliasesErr = call(r, wire.ListAliases, in)
	}
	p.Versions = versions.Versions
	for _, alias := range aliases.Aliases {
		if alias.Name = arn.Of(alias.ARN).Qualifier(); r.may("DescribeStateMachineAlias", alias.ARN) {
			var err error
			if alias, err = call(r, wire.DescribeAlias, wire.AliasInput{AliasARN: alias.ARN}); err != nil {
				return err
			}
		}
		p.Aliases = append(p.Aliases, alias)
	}
	return cmp.Or(versionsErr, aliasesErr)
}

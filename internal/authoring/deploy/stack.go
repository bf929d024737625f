// Package deploy makes a server's state machines, activities and triggers match a project's, or an account's.
// It is a client of the API and keeps no state of its own.
//
// [FromProject] and [Source.Read] say what is wanted. [NewPlan] compares that with the server, lists the
// requests that would remove the difference, and has the server check each. [Plan.Apply] sends them.
// Tags on each resource say who made it (owner.go). The requests are ordered so that a new
// plan can finish the work after any of them.
package deploy

import (
	"context"

	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/authoring/template"
)

// A Stack is a set of resources that one owner wants in one region.
type Stack struct {
	// Name is the stack's. For an import it is empty, and ImportedFrom is "ACCOUNT/REGION".
	Name, ImportedFrom string
	// Account, unless empty, must be the server's.
	Account, Region string
	Machines        []Machine
	Activities      []Activity
	Triggers        []*template.Trigger
	Skipped         []Note
	// Unread has the logical ids of the resources and files that are skipped whole. What came from one is not deleted.
	Unread []string
}

// A Declaration is what a later deployment must know of a resource that its project no longer has. An import has none.
type Declaration struct {
	// LogicalID begins with those of the nested stacks that hold the resource, as in "Payments/Charge".
	LogicalID string
	// Retain says that its DeletionPolicy forbids deleting it.
	Retain bool
}

// A Machine is a state machine as it should be.
type Machine struct {
	Declaration
	Name, Type string
	wire.Settings
	Tags []wire.Tag
	// Publish, unless nil, asks for a version of these settings with this description.
	Publish *string
	// Versions are copied under their own numbers. The lowest comes first.
	Versions []Version
	Aliases  []Alias
}

// A Version is a version of an imported machine.
type Version struct {
	Number      int64
	Description string
	wire.Settings
	// IsCurrent says that it is a version of the machine's current revision.
	IsCurrent bool
}

// An Alias routes to versions by their ARNs, of which only the number counts. An empty ARN means the version of [Machine.Publish].
type Alias struct {
	Name, Description string
	Routing           []wire.Route
}

// An Activity is an activity as it should be.
type Activity struct {
	Declaration
	Name       string
	Encryption *wire.Encryption
	Tags       []wire.Tag
}

// A Note says something about a resource.
type Note struct {
	Subject string `json:"subject"`
	Message string `json:"message"`
}

// FromProject returns the stacks of a project.
func FromProject(project *template.Project) (stacks []Stack) {
	for _, from := range project.Stacks {
		s := Stack{Name: from.Name, Account: from.Account, Region: from.Region, Triggers: from.Triggers}
		for _, m := range from.Machines {
			s.Machines = append(s.Machines, machineOf(m))
		}
		for _, a := range from.Activities {
			s.Activities = append(s.Activities, Activity{Declaration{a.LogicalID, a.Retain}, a.Name, a.Encryption, a.Tags})
		}
		for _, skipped := range from.Skipped {
			subject := skipped.LogicalID
			if skipped.Property != "" {
				subject += "." + skipped.Property
			} else {
				s.Unread = append(s.Unread, skipped.LogicalID)
			}
			s.Skipped = append(s.Skipped, Note{subject + " (" + skipped.Type + ")", skipped.Reason})
		}
		stacks = append(stacks, s)
	}
	return stacks
}

func machineOf(from *template.Machine) Machine {
	m := Machine{Declaration: Declaration{from.LogicalID, from.Retain}, Name: from.Name, Type: from.Type, Settings: from.Settings(), Tags: from.Tags}
	if from.Version != nil {
		m.Publish = &from.Version.Description
	}
	for _, a := range from.Aliases {
		alias := Alias{Name: a.Name, Description: a.Description}
		for _, route := range a.Routes {
			alias.Routing = append(alias.Routing, wire.Route(route))
		}
		m.Aliases = append(m.Aliases, alias)
	}
	return m
}

// Account returns the account in which a client's requests act.
func Account(ctx context.Context, api wire.Client) (string, error) {
	checked, err := check(ctx, api, wire.ListMachines, wire.Page{})
	return checked.Account, err
}

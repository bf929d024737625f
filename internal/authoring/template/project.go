// Package template reads what a project would deploy to Step Functions. A project is a SAM or
// CloudFormation template, a CDK assembly, or a folder of definitions.
//
// [Load] evaluates a project's state machines, versions, aliases, activities and triggers, and only as much
// of the rest as they refer to. So a mistake in an unrelated resource stops nothing. Other resources
// are never created: a reference to one gives the name or ARN that it has, or would have, at AWS.
package template

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/authoring/definition"
	"github.com/stepstead/stepstead/internal/source"
)

// A Project is what a template, an assembly or a folder amounts to. It is for one goroutine at a time.
type Project struct {
	// Stacks has one element, except for an assembly.
	Stacks []*Stack
	// Files has the paths that were read, and the folders that were searched for definitions.
	Files []string
	// StandIns lists the values that were made up. It is empty unless [Options.StandIns] is set.
	StandIns []Unknown
	// Broken has the error of each resource that was left out. It is empty unless [Options.SkipBroken] is set.
	Broken []error
	// IsDefinition says that the project is the file of one definition.
	IsDefinition bool
	// IsAssembly says that it is a CDK assembly, which names its own stacks.
	IsAssembly bool

	secrets []string
}

// A Stack holds the resources of one template and of the stacks nested in it, in the template's order.
type Stack struct {
	Name string
	// Account and Region are those of the [Options], unless an assembly names others.
	Account, Region string
	Machines        []*Machine
	Activities      []*Activity
	Triggers        []*Trigger
	Skipped         []Skipped
}

// A Resource is a place in a template.
type Resource struct {
	// LogicalID begins with those of the nested stacks that hold the resource, as in "Payments/Charge".
	// For a definition's file, it is the machine's name.
	LogicalID string
	Position  source.Position
}

// A Machine is a state machine, with the versions and aliases that point at it.
type Machine struct {
	Resource
	Name, ARN string
	// Type is STANDARD or EXPRESS.
	Type    string
	RoleARN string
	// Definition is not yet checked: its Compile method does that, and reports places in the project's files.
	Definition *definition.Definition
	// Each of these is nil unless the template sets it.
	Logging    *wire.Logging
	Tracing    *wire.Tracing
	Encryption *wire.Encryption
	Tags       []wire.Tag
	// Version, unless nil, asks that the deployed revision be published.
	Version *Version
	Aliases []Alias
	// Retain says that its DeletionPolicy forbids deleting it.
	Retain bool

	roles []declaredRole // empty unless the project defines its role
}

// IsExpress reports whether the machine's type is EXPRESS.
func (m *Machine) IsExpress() bool { return m.Type == "EXPRESS" }

// Settings returns what CreateStateMachine and UpdateStateMachine take.
func (m *Machine) Settings() wire.Settings {
	return wire.Settings{Definition: m.Definition.JSON, RoleARN: m.RoleARN, Logging: m.Logging, Tracing: m.Tracing, Encryption: m.Encryption}
}

// A Version is the version of the revision that is being deployed.
type Version struct {
	Resource
	Description string
}

// An Alias routes executions to versions of its machine.
type Alias struct {
	Resource
	Name, Description string
	Routes            []Route
}

// A Route is a version's share of an alias's executions.
type Route struct {
	// VersionARN is empty for the machine's [Version], whose number is known only once it is published.
	VersionARN string
	Weight     int
}

// An Activity is an AWS::StepFunctions::Activity.
type Activity struct {
	Resource
	Name, ARN  string
	Encryption *wire.Encryption
	Tags       []wire.Tag
	// Retain says that its DeletionPolicy forbids deleting it.
	Retain bool
}

// Skipped is a resource or a property that bears on a machine, and that is not deployed.
type Skipped struct {
	Resource
	// Type is the resource's, such as AWS::Events::Rule.
	Type string
	// Property is a path such as "Events.Nightly". It is empty if the whole resource is skipped.
	Property string
	Reason   string
}

func (s Skipped) String() string {
	return fmt.Sprintf("%v: skipped %s (%s): %s", s.Position, dotted(s.LogicalID, s.Property), s.Type, s.Reason)
}

// A Trigger is a rule, a schedule, a pipe or a webhook, or else a bus, a group or an API destination that those need.
type Trigger struct {
	Resource
	Kind      wire.TriggerKind
	Name, ARN string
	Enabled   bool
	// Settings are the members of the request that creates it, as JSON, but for its name, state and tags.
	Settings map[string]any
	// Targets are a rule's, as JSON.
	Targets []map[string]any
	// Webhook takes the place of Settings.
	Webhook wire.WebhookSettings
	Tags    []wire.Tag
	// Retain says that its DeletionPolicy forbids deleting it.
	Retain bool
	// IsAtAWS says that its stack is deployed there too.
	IsAtAWS bool

	roles []declaredRole
}

// A declaredRole is a role whose policies are not yet evaluated.
type declaredRole struct {
	arn      string
	evaluate func() (Role, error)
}

// A Role is an element of the configuration's "roles".
type Role struct {
	ARN    string         `json:"arn"`
	Policy jsontext.Value `json:"policy"`
	// Omitted says what the template grants or denies that Policy lacks, such as an AWS managed policy.
	Omitted []string `json:"-"`
}

// An Unknown is a value that the project does not give.
type Unknown struct {
	Position source.Position
	// What is a phrase such as "the parameter Stage".
	What string
	// Flag gives the value, as in "--parameter Stage=VALUE".
	Flag string
}

// An UnknownError lists every value that must be given before the project can be deployed.
type UnknownError struct{ Values []Unknown }

func (e *UnknownError) Error() string {
	lines := make([]string, len(e.Values))
	for i, u := range e.Values {
		lines[i] = u.String()
	}
	return strings.Join(lines, "\n")
}

func (u Unknown) String() string {
	return fmt.Sprintf("%v: no value for %s: give %s", u.Position, u.What, u.Flag)
}

// Machines returns the machines of all stacks.
func (p *Project) Machines() (machines []*Machine) {
	for _, s := range p.Stacks {
		machines = append(machines, s.Machines...)
	}
	return machines
}

// cdkHash is what the CDK adds to a construct's id to make a logical id.
var cdkHash = regexp.MustCompile(`[0-9A-F]{8}$`)

// Machine finds a machine by its name, its logical id, or STACK/LogicalId. An empty selector finds the only one.
func (p *Project) Machine(selector string) (*Machine, error) {
	var found, byConstruct []*Machine
	var choices []string
	for _, s := range p.Stacks {
		for _, m := range s.Machines {
			qualified := s.Name + "/" + m.LogicalID
			if slices.Contains([]string{"", m.LogicalID, m.Name, qualified}, selector) {
				found = append(found, m)
			}
			if slices.Contains([]string{cdkHash.ReplaceAllString(m.LogicalID, ""), cdkHash.ReplaceAllString(qualified, "")}, selector) {
				byConstruct = append(byConstruct, m)
			}
			if len(p.Stacks) == 1 {
				qualified = m.LogicalID
			}
			choices = append(choices, "#"+qualified)
		}
	}
	if len(found) == 0 {
		found = byConstruct
	}
	switch {
	case len(p.Broken) > 0 && (len(found) == 0 || selector == ""): // a broken one may be meant
		return nil, errors.Join(p.Broken...)
	case len(found) == 1:
		return found[0], nil
	case len(choices) == 0:
		return nil, errors.New("it has no state machine")
	case len(found) == 0:
		return nil, fmt.Errorf("it has no state machine %q: choose one of %s", selector, strings.Join(choices, ", "))
	default:
		return nil, fmt.Errorf("it has several state machines: add one of %s to the path", strings.Join(choices, ", "))
	}
}

// Roles returns a declaration for each role of a machine or a trigger that the project defines. Policies are
// evaluated only now, so that they cannot stop a deployment that does not ask for them.
func (p *Project) Roles() ([]Role, error) {
	var roles []Role
	for _, declared := range p.declaredRoles() {
		if slices.ContainsFunc(roles, func(r Role) bool { return r.ARN == declared.arn }) {
			continue
		}
		role, err := declared.evaluate()
		if err != nil {
			return nil, err
		}
		roles = append(roles, role)
	}
	return roles, nil
}

func (p *Project) declaredRoles() (roles []declaredRole) {
	for _, s := range p.Stacks {
		for _, m := range s.Machines {
			roles = append(roles, m.roles...)
		}
		for _, t := range s.Triggers {
			roles = append(roles, t.roles...)
		}
	}
	return roles
}

// Redact hides the values of NoEcho parameters and of secrets. Errors and diagnostics from this package are
// already redacted. Pass anything else through it before printing, such as a definition or a name.
func (p *Project) Redact(text string) string {
	for _, secret := range p.secrets { // longest first, since one may hold another
		text = strings.ReplaceAll(text, secret, "****")
	}
	return text
}

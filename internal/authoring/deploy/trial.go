package deploy

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/authoring/template"
)

// TrialName returns a name for running a machine on a server that keeps it. Each version of the machine gets a name of its own.
func TrialName(m *template.Machine) string {
	content := m.RoleARN + m.Definition.JSON
	if m.IsExpress() || m.Logging != nil || m.Tracing != nil {
		others, _ := json.Marshal(wire.Settings{Logging: m.Logging, Tracing: m.Tracing}) // the server refuses what cannot be written
		content += m.Type + string(others)
	}
	return fmt.Sprintf("%.64s-%.4x", m.Name, sha256.Sum256([]byte(content)))
}

var startsExecutions = regexp.MustCompile(`:start(Sync)?Execution`)

// Siblings deploys what a machine may need on a throwaway server: its whole project, or the definitions in the
// folder of its file. It says what it left out because that is broken. The resources get no KMS keys, and no triggers.
func Siblings(ctx context.Context, project *template.Project, main *template.Machine, values template.Options, api func(region string) wire.Client) (leftOut []string, err error) {
	stacks, broken := FromProject(project), project.Broken
	if project.IsDefinition {
		if !startsExecutions.MatchString(main.Definition.JSON) {
			return nil, nil
		}
		var machines []Machine
		machines, broken = readNeighbours(ctx, main.Position.File, values)
		stacks[0].Machines = append(stacks[0].Machines, machines...)
	}
	for j, s := range stacks {
		stacks[j].Triggers = nil
		for i := range s.Machines {
			s.Machines[i].Encryption = nil
		}
		for i := range s.Activities {
			s.Activities[i].Encryption = nil
		}
	}
	plan, err := NewPlan(ctx, stacks, Options{API: api, Redact: project.Redact})
	if err != nil {
		return nil, err
	}
	for _, err := range broken {
		leftOut = append(leftOut, err.Error())
	}
	for _, problem := range plan.Problems {
		if problem.Subject != "machine "+main.Name { // whoever runs it is told by the server
			leftOut = append(leftOut, problem.Subject+": "+problem.Message)
		}
	}
	plan.Problems, plan.resources = nil, slices.DeleteFunc(plan.resources, func(r *resource) bool { return len(r.problems) > 0 })
	return leftOut, plan.Apply(ctx)
}

// readNeighbours returns the other definitions in a file's folder. It passes over other JSON and YAML in silence, unless its name has ".asl".
func readNeighbours(ctx context.Context, path string, values template.Options) (machines []Machine, broken []error) {
	entries, err := os.ReadDir(filepath.Dir(path))
	if err != nil {
		return nil, []error{err}
	}
	for _, entry := range entries {
		other := filepath.Join(filepath.Dir(path), entry.Name())
		if entry.Name() == filepath.Base(path) || isFolder(other) || !mayJoinProject(other) {
			continue
		}
		project, err := template.Load(ctx, other, template.Options{Account: values.Account, Region: values.Region, Vars: values.Vars})
		if err == nil && project.IsDefinition {
			m := project.Machines()[0]
			if err = checkDefinition(m); err == nil {
				machines = append(machines, machineOf(m))
			}
		}
		if err != nil && strings.Contains(entry.Name()+".", ".asl.") {
			broken = append(broken, err)
		}
	}
	return machines, broken
}

package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/pflag"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/internal/api/client"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/authoring/definition"
	"github.com/stepstead/stepstead/internal/authoring/template"
	"github.com/stepstead/stepstead/internal/integration"
)

// substitutions is the --var flag. Unlike pflag's own map, it lets a value hold commas and quotes.
type substitutions map[string]string

func addVarFlag(flags *pflag.FlagSet) substitutions {
	return addPairsFlag(flags, "var", "`Name=value` for each ${Name} in a definition; repeatable")
}

func addPairsFlag(flags *pflag.FlagSet, name, usage string) map[string]string {
	values := map[string]string{}
	flags.Func(name, usage, func(pair string) error {
		name, text, ok := strings.Cut(pair, "=")
		if !ok || name == "" {
			return fmt.Errorf("%q is not Name=value", pair)
		}
		values[name] = text
		return nil
	})
	return values
}

// A checkedFile is a definition or a project, and its problems.
type checkedFile struct {
	File     string           `json:"file"`
	Valid    bool             `json:"valid"`
	Problems []problem        `json:"problems"`
	Skipped  []string         `json:"skipped,omitempty"`
	Routes   []wire.CallRoute `json:"routes,omitempty"`

	project *template.Project
	// These are of its last machine.
	declared   *template.Machine
	definition *definition.Definition
	machine    *asl.Machine
}

// A problem is a diagnostic. If the file could not be read, it has only a message, which gives the line.
type problem struct {
	Severity asl.Severity `json:"severity"`
	Code     asl.Code     `json:"code,omitzero"`
	Message  string       `json:"message"`
	Hint     string       `json:"hint,omitzero"`
	Location string       `json:"location,omitzero"`
	File     string       `json:"file,omitzero"` // if it is not the one that was named
	Line     int          `json:"line,omitzero"`
	Column   int          `json:"column,omitzero"`
}

type checkOptions struct {
	project template.Options
	express bool
	toRun   bool // so every value must be known
	whole   bool // so a project may have several machines
	// router, if set, has the settings that the calls are checked against.
	router *integration.Caller
}

// codeStandIn warns of a value that a template does not give.
const codeStandIn asl.Code = "STAND_IN"

// checkFile reads a definition, a project, or a project's machine as in "template.yaml#Order", and writes each problem to w.
func checkFile(ctx context.Context, w io.Writer, reference string, options checkOptions) *checkedFile {
	terminal := client.NewTerminal(w)
	project, machines, err := loadMachines(ctx, reference, options)
	if err != nil {
		report(terminal, "", err)
		return &checkedFile{File: reference, Problems: []problem{{Severity: asl.SeverityError, Message: err.Error()}}}
	}
	checked := &checkedFile{File: reference, Valid: true, project: project}
	add := func(file *definition.Definition, d asl.Diagnostic) {
		found := problem{d.Severity, d.Code, d.Message, d.Hint, d.Location, "", d.Line, d.Column}
		if file.Name != reference {
			found.File = file.Name
		}
		checked.Problems = append(checked.Problems, found)
		writeDiagnostic(terminal, file, d)
	}
	checkTask := integration.CheckTask
	if options.router != nil {
		checkTask = options.router.CheckTask
	}
	for _, m := range machines {
		compiled, diagnostics := m.Definition.Compile(asl.Options{Express: options.express || m.IsExpress(), CheckTask: checkTask})
		checked.Valid = checked.Valid && diagnostics.Err() == nil
		checked.declared, checked.definition, checked.machine = m, m.Definition, compiled
		for _, d := range diagnostics {
			add(m.Definition, d)
		}
		if options.router != nil {
			checked.addRoutes(options.router, m.Definition.JSON)
		}
	}
	for _, u := range project.StandIns {
		add(&definition.Definition{Name: u.Position.File}, asl.Diagnostic{
			Severity: asl.SeverityWarning, Code: codeStandIn, Line: u.Position.Line, Column: u.Position.Column,
			Message: "No value for " + u.What + ", so a stand-in is used.", Hint: "To deploy, give " + u.Flag + ".",
		})
	}
	return checked
}

func loadMachines(ctx context.Context, reference string, options checkOptions) (*template.Project, []*template.Machine, error) {
	path, selector := template.Split(reference)
	options.project.StandIns = !options.toRun
	project, err := template.Load(ctx, path, options.project)
	if err != nil {
		return nil, nil, err
	}
	if all := project.Machines(); options.whole && selector == "" && len(all) > 0 {
		return project, all, nil
	}
	m, err := project.Machine(selector)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	return project, []*template.Machine{m}, nil
}

func writeDiagnostic(terminal client.Terminal, file *definition.Definition, d asl.Diagnostic) {
	style := client.Yellow
	if d.Severity == asl.SeverityError {
		style = client.Red
	}
	at, message := file.Describe(d)
	fmt.Fprintf(terminal, "%s: %s: %s\n", at, terminal.Paint(style, strings.ToLower(string(d.Severity))), client.Printable(message))
	if d.Hint != "" {
		fmt.Fprintf(terminal, "  %s\n", client.Printable(d.Hint))
	}
}

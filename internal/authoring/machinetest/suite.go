// Package machinetest is "stepstead test". It runs whole machines from a file of
// tests, with every task mocked and on a virtual clock, so that a week's wait takes
// no time and a test gives the same result on every run.
//
// [Load] reads a file and checks it against its machine, [Run] runs the tests of
// many files, and a [Report] writes the results for people or as JUnit XML.
package machinetest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/authoring/mockfile"
	"github.com/stepstead/stepstead/internal/authoring/outline"
	"github.com/stepstead/stepstead/internal/authoring/template"
	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/source"
)

// defaultStart is when a test starts, unless it says otherwise.
var defaultStart = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

// A Suite is a file of tests for one machine.
type Suite struct {
	definition string // its path, which is the suite's own if that holds it
	text       string // the definition as JSON
	machine    *asl.Machine
	name       string
	express    bool
	limits     interp.Limits
	items      map[string]readerData // for every test
	mockFile   *mockfile.File
	tests      []*test

	// checkMocks is empty if a mock that does not fit its service gets only a warning.
	checkMocks integration.FieldValidation
	warnOfMock func(*source.Error)
}

type test struct {
	name     string
	position source.Position
	input    string
	start    time.Time
	mocks    layers[mockfile.Script]
	items    layers[readerData]
	want     expectation
}

// layers holds a test's mocks or items, by state. The first layers are shared by all tests, and later ones override them.
type layers[T any] []map[string]T

func (l layers[T]) find(state string) (found T, ok bool) {
	for _, layer := range slices.Backward(l) {
		if found, ok = layer[state]; ok {
			break
		}
	}
	return found, ok
}

// Load reads a file of tests, and the definition and mock file that it names.
func Load(ctx context.Context, path string, options Options) (*Suite, error) {
	root, err := outline.Read(path)
	if err != nil {
		return nil, err
	}
	fields := root.Fields("definition", "type", "name", "vars", "stack", "parameters", "resources", "limits", "checkMocks", "mockFile", "mocks", "items", "tests")
	root.Require("definition", "tests")

	s := &Suite{definition: path, warnOfMock: options.WarnOfMock}
	inline := fields["definition"].IsObject()
	if !inline {
		s.definition = beside(path, fields["definition"].Text())
	}
	s.checkMocks = integration.FieldValidation(oneOf(fields["checkMocks"], "STRICT", "PRESENT", "NONE"))
	name, machineType := fields["name"].Text(), oneOf(fields["type"], "STANDARD", "EXPRESS")
	s.limits = readLimits(fields["limits"])
	values := template.Options{
		Vars: readVars(fields["vars"]), Parameters: readVars(fields["parameters"]), Resources: readVars(fields["resources"]), StandIns: true,
		Stack: fields["stack"].Text(),
	}
	maps.Copy(values.Vars, options.Vars)
	if err := root.Err(); err != nil {
		return nil, err
	}

	if inline {
		err = s.compileInline(fields["definition"], name, machineType, options)
	} else {
		err = s.compile(ctx, name, machineType, values, options)
	}
	if err != nil {
		return nil, err
	}
	if n := fields["mockFile"]; n != nil {
		if s.mockFile, err = mockfile.Load(beside(path, n.Text())); err != nil {
			return nil, cmp.Or(root.Err(), err)
		}
	}
	s.items = s.readItems(fields["items"])
	s.readTests(fields["tests"], s.readMocks(fields["mocks"]))
	if err := root.Err(); err != nil {
		return nil, err
	}
	return s, nil
}

// beside resolves a path that is written in a file, relative to that file.
func beside(file, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(file), path)
}

func readLimits(n *outline.Node) (limits interp.Limits) {
	fields := n.Fields("payloadBytes", "events")
	if size := fields["payloadBytes"]; size != nil {
		if limits.PayloadBytes = size.Count(); limits.PayloadBytes > interp.MaxPayloadLimit {
			size.Failf("a payload may be at most %d bytes", interp.MaxPayloadLimit)
		}
	}
	if events := fields["events"]; events != nil {
		limits.Events = int64(events.Count())
	}
	return limits
}

func readVars(n *outline.Node) map[string]string {
	vars := map[string]string{}
	for _, member := range n.Members() {
		text, isString := member.Value().(string)
		if !isString {
			text = member.JSON()
		}
		vars[member.Key] = text
	}
	return vars
}

// compile reads the machine. A name or a type that is not empty overrides the template's.
func (s *Suite) compile(ctx context.Context, name, machineType string, values template.Options, options Options) error {
	path, selector := template.Split(s.definition)
	project, err := template.Load(ctx, path, values)
	if err != nil {
		return err
	}
	declared, err := project.Machine(selector)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	s.name, s.express = cmp.Or(name, declared.Name), cmp.Or(machineType, declared.Type) == "EXPRESS"
	if project.IsDefinition && name == "" {
		s.name, _, _ = strings.Cut(filepath.Base(path), ".")
	}
	file := declared.Definition
	if file.Unfilled != nil {
		return fmt.Errorf("%w\n%s The test file's \"vars\" does the same as --var.", file.Unfilled, file.Unfilled.Hint())
	}
	var diagnostics asl.Diagnostics
	s.text = file.JSON
	s.machine, diagnostics = file.Compile(asl.Options{Express: s.express, CheckTask: options.CheckTask})
	var problems []error
	for _, d := range diagnostics {
		at, message := file.Describe(d)
		if d.Severity == asl.SeverityError {
			problems = append(problems, &source.Error{Position: at, Message: strings.TrimSpace(message + "\n" + d.Hint)})
		} else if options.Warn != nil {
			options.Warn(file, d)
		}
	}
	if s.machine == nil && len(problems) == 0 {
		return fmt.Errorf("%s has a stand-in that cannot be run: give its value under \"parameters\" or \"resources\"\n%w",
			s.definition, &template.UnknownError{Values: project.StandIns})
	}
	return errors.Join(problems...)
}

// compileInline reads a definition that the test file holds. That has no placeholders.
func (s *Suite) compileInline(n *outline.Node, name, machineType string, options Options) error {
	s.name, _, _ = strings.Cut(filepath.Base(s.definition), ".")
	s.name, s.express, s.text = cmp.Or(name, s.name), machineType == "EXPRESS", n.JSON()
	var diagnostics asl.Diagnostics
	s.machine, diagnostics = asl.Compile(s.text, asl.Options{Express: s.express, CheckTask: options.CheckTask})
	for _, d := range diagnostics {
		if d.Severity == asl.SeverityError {
			n.Failf("%s", d)
		}
	}
	return n.Err()
}

func (s *Suite) readTests(list *outline.Node, shared mockfile.Case) {
	names := map[string]bool{}
	for _, n := range list.Elements() {
		t := s.readTest(n, shared)
		if names[t.name] {
			n.Failf("another test is named %q", t.name)
		}
		names[t.name] = true
		s.tests = append(s.tests, t)
	}
	if len(s.tests) == 0 {
		list.Failf("the file has no tests")
	}
}

func (s *Suite) readTest(n *outline.Node, shared mockfile.Case) *test {
	fields := n.Fields("name", "input", "startTime", "testCase", "mocks", "items", "expect")
	n.Require("name")
	t := &test{
		name:     fields["name"].Text(),
		position: n.Position(),
		input:    cmp.Or(fields["input"].JSON(), "{}"),
		start:    defaultStart,
		want:     s.readExpectation(fields["expect"]),
	}
	if len(t.input) > s.limits.Payload() {
		fields["input"].Failf("the input is larger than %d KiB", s.limits.Payload()>>10)
	}
	if start := fields["startTime"]; start != nil {
		var err error
		if t.start, err = time.Parse(time.RFC3339, strings.Replace(start.Text(), " ", "T", 1)); err != nil || t.start.Year() < 1970 {
			start.Failf("%q is not a time since 1970 in the form 2030-01-31T09:00:00Z", start.Text())
		}
	}
	t.mocks = layers[mockfile.Script]{shared, s.readTestCase(fields["testCase"]), s.readMocks(fields["mocks"])}
	t.items = layers[readerData]{s.items, s.readItems(fields["items"])}
	return t
}

// state returns the state that a node names, or else notes an error and returns nil.
func (s *Suite) state(n *outline.Node, name string) *asl.State {
	state := s.machine.State(name)
	if state == nil && n.Err() == nil {
		var names []string
		for _, known := range s.machine.States {
			names = append(names, known.Name)
		}
		n.Failf("%s has no state %q%s", s.definition, name, outline.Suggest(name, names))
	}
	return state
}

func (s *Suite) requireTask(n *outline.Node, name string) {
	if state := s.state(n, name); state != nil && state.Type != asl.TaskState {
		n.Failf("%q is a %s state, not a Task", name, state.Type)
	}
}

func oneOf(n *outline.Node, choices ...string) string {
	text := n.Text()
	if n != nil && !slices.Contains(choices, text) {
		n.Failf("%q must be one of %s, not %q", n.Key, strings.Join(choices, ", "), text)
	}
	return text
}

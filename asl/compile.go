package asl

import (
	"errors"
	"strings"

	"github.com/stepstead/stepstead/asl/internal/syntax"
	"github.com/stepstead/stepstead/asl/value"
)

// The limits on a definition. Its JSON may nest [value.MaxDepth] levels deep.
const (
	MaxDefinitionBytes = 1 << 20
	// MaxNesting is how many Parallel and Map states may lie one inside another.
	MaxNesting = 100
)

// LoneStateName is the name that [CompileState] gives its state, as AWS does.
const LoneStateName = "StateName"

// Options says what a definition is checked against.
type Options struct {
	// Express refuses what an Express machine may not use.
	Express bool
	// CheckTask, if set, is asked about each Task and dataset whose Resource is well formed.
	CheckTask func(TaskUse) []TaskProblem
	// Hints adds what AWS does not say: likely fixes, and warnings of more mistakes.
	Hints bool
	// HasPlaceholder, if set, picks out the strings that will be filled in later.
	// They are not checked, so the Machine may lack parts and must not be run.
	HasPlaceholder func(text string) bool
}

// Parse checks and compiles the definition of a Standard machine. Its error is a [*DefinitionError].
func Parse(definition string) (*Machine, error) {
	machine, diagnostics := Compile(definition, Options{})
	return machine, diagnostics.Err()
}

// Compile is [Parse] with options and warnings. The Machine is nil if any of the
// diagnostics is an error.
func Compile(definition string, options Options) (*Machine, Diagnostics) {
	c := newCompiler(definition, options)
	machine, diagnostics := c.compile()
	if machine != nil || !c.languageIsPlaceholder {
		return machine, diagnostics
	}
	// The placeholder may stand for either language. The one with fewer errors is taken.
	other := newCompiler(definition, options)
	other.language = JSONata
	if otherMachine, otherDiagnostics := other.compile(); len(other.errors) < len(c.errors) {
		return otherMachine, otherDiagnostics
	}
	return nil, diagnostics
}

// Load compiles a definition that Compile once accepted. It fails only on what
// cannot be run at all, so a rule tightened since then breaks no stored machine.
func Load(definition string) (*Machine, error) {
	c := newCompiler(definition, Options{})
	c.accepted = true
	machine, diagnostics := c.compile()
	return machine, diagnostics.Err()
}

// CompileState compiles a definition that is one state, as TestState takes it.
// The Machine starts at that state, which is named [LoneStateName]. The states
// that it leads to have a Name and nothing else, and any variable may be read.
func CompileState(definition string, options Options) (*Machine, Diagnostics) {
	c := newCompiler(definition, options)
	if root := c.parse(new(syntax.Location).Member("States").Member(LoneStateName)); root != nil {
		c.machine.StartAt = c.loneState(root)
		c.checkShadows()
	}
	return c.finish()
}

// A compiler makes one pass over a definition, building the Machine as it
// checks. It carries on past an error, with parts missing, to find the others.
type compiler struct {
	report
	machine *Machine

	language   Language // the machine's, which a state has unless it says otherwise
	repeats    []*syntax.Node
	labels     map[string]bool
	errorNames []*syntax.Node // from every ErrorEquals
	hasEnd     bool
	variables  variables

	// languageIsPlaceholder is set if the machine's QueryLanguage is unknown, so that language is only assumed.
	languageIsPlaceholder bool
}

func newCompiler(definition string, options Options) *compiler {
	return &compiler{
		report:   report{text: definition, options: options, stateBlocks: map[*syntax.Location]bool{}},
		machine:  &Machine{byName: map[string]*State{}},
		language: JSONPath,
		labels:   map[string]bool{},
	}
}

func (c *compiler) compile() (*Machine, Diagnostics) {
	if root := c.parse(new(syntax.Location)); root != nil {
		c.topLevel(root)
		c.checkReads()
		c.checkShadows()
	}
	return c.finish()
}

// parse returns the definition's outermost object, or nil.
func (c *compiler) parse(location *syntax.Location) *syntax.Node {
	const notAnObject = "Definition must be a valid JSON object"
	switch {
	case c.text == "":
		c.fail(nowhere, CodeMissingDefinition, "Definition must not be empty")
		return nil
	case len(c.text) > MaxDefinitionBytes && !c.accepted:
		c.fail(nowhere, CodeSchema, "Definition is %d bytes long, which exceeds the limit of %d", len(c.text), MaxDefinitionBytes)
		return nil
	case strings.TrimSpace(c.text) == "":
		c.fail(nowhere, CodeSchema, notAnObject)
		return nil
	}
	tree, err := syntax.Parse(c.text, location)
	if syntaxErr, ok := errors.AsType[*value.SyntaxError](err); ok {
		c.invalidJSON(syntaxErr)
		return nil
	}
	if !tree.Root.IsObject() {
		c.fail(place{offset: tree.Root.Offset}, CodeSchema, notAnObject)
		return nil
	}
	c.repeats = tree.Repeats
	return tree.Root
}

func (c *compiler) topLevel(root *syntax.Node) {
	f := c.fields(root, "")
	defer f.close()
	if n := root.Member("QueryLanguage"); n != nil && c.hasPlaceholder(at(n).text) {
		c.languageIsPlaceholder = true
		f.get("QueryLanguage") // so that close accepts it
	} else {
		c.language = c.queryLanguage(f, JSONPath)
	}
	c.oneOf(f.get("Version"), "1.0")
	c.machine.Timeout = c.duration(f.get("TimeoutSeconds"), 0, 0, maxSeconds)

	var complete bool
	c.machine.StartAt, complete = c.block(f, &block{express: c.options.Express})
	// AWS looks for an end anywhere in the definition, not in each block.
	if complete && !c.hasEnd && !c.unknownTransition {
		c.refuse(place{offset: root.Member("States").Offset}, CodeMissingEnd, "Workflow has no terminal state")
	}
}

// queryLanguage returns the language that an object names, or else inherited.
// Like AWS, it checks the rest as JSONata if the value is anything but JSONPath.
func (c *compiler) queryLanguage(f *fields, inherited Language) Language {
	n := f.get("QueryLanguage")
	switch {
	case n == nil:
		return inherited
	case c.oneOf(n, string(JSONPath), string(JSONata)) == string(JSONPath):
		return JSONPath
	default:
		return JSONata
	}
}

func (c *compiler) finish() (*Machine, Diagnostics) {
	c.warnOfUnknownErrors()
	for _, n := range c.repeats {
		if c.stateBlocks[n.Location.Parent()] {
			c.refuse(at(n), CodeDuplicateState, duplicateState, n.Name())
		} else {
			c.refuse(atName(n, n), CodeInvalidJSON, "Duplicate field '%s'", n.Name())
		}
	}
	if len(c.errors) > 0 {
		return nil, c.diagnostics()
	}
	c.machine.reads = c.variables.readsByState()
	return c.machine, c.diagnostics()
}

package asl

import (
	"cmp"
	"strconv"

	"github.com/stepstead/stepstead/asl/internal/syntax"
	"github.com/stepstead/stepstead/asl/value"
)

// A TaskUse is what a definition says of one Task, for [Options.CheckTask].
type TaskUse struct {
	State    string
	Resource Resource
	Language Language // which decides whether the field is Parameters or Arguments

	// HasParameters is false without Parameters or Arguments, when the task is
	// sent the state's input.
	HasParameters bool
	// Parameters is a JSON value whose member names have lost their ".$", and in
	// which each part that is computed at run time, perhaps the whole, is a [Dynamic].
	Parameters any

	// Dataset says that this is a Map's ItemReader or ResultWriter, and no Task. Its parameters are left out.
	Dataset bool
}

// Dynamic stands in [TaskUse.Parameters] for a value that is not known until run time.
type Dynamic struct{}

// A TaskProblem is a reason to refuse a Task.
type TaskProblem struct {
	Code    Code // empty means CodeSchema
	Message string
	Hint    string // the likely fix, if one is known

	// InParameters places the problem in Parameters or Arguments, and not at Resource.
	InParameters bool
	// Path leads from there to the value at fault: member names without ".$",
	// and array indexes in decimal.
	Path []string
}

func (s *stateCompiler) checkTask(resource, parameters *syntax.Node) {
	if s.options.CheckTask == nil {
		return
	}
	use := TaskUse{State: s.state.Name, Resource: s.state.Task.Resource, Language: s.state.Language}
	if parameters != nil {
		use.HasParameters, use.Parameters = true, s.knownPart(parameters)
	}
	for _, problem := range s.options.CheckTask(use) {
		p := at(resource)
		// Past the limit nothing is reported, and following every path could be slow.
		if problem.InParameters && parameters != nil && len(s.errors) < MaxDiagnostics {
			p = within(parameters, s.follow(parameters, problem.Path))
		}
		s.refuse(p.hinting(func() string { return problem.Hint }), cmp.Or(problem.Code, CodeSchema), "%s", problem.Message)
	}
}

func (s *stateCompiler) checkDataset(resource *syntax.Node, r Resource) {
	if s.options.CheckTask == nil {
		return
	}
	for _, problem := range s.options.CheckTask(TaskUse{State: s.state.Name, Resource: r, Dataset: true}) {
		s.refuse(at(resource), cmp.Or(problem.Code, CodeSchema), "%s", problem.Message)
	}
}

// knownPart returns a template's value as [TaskUse.Parameters] has it.
func (s *stateCompiler) knownPart(n *syntax.Node) any {
	if text, _ := n.Value.(string); s.isSelection(n) || s.isJSONata(n) || s.hasPlaceholder(text) {
		return Dynamic{}
	}
	switch n.Value.(type) {
	case *value.Object:
		object := value.NewObject(len(n.Children))
		for _, member := range n.Children {
			object.Set(s.memberName(member), s.knownPart(member))
		}
		return object
	case []any:
		array := make([]any, len(n.Children))
		for i, element := range n.Children {
			array[i] = s.knownPart(element)
		}
		return array
	default:
		return n.Value
	}
}

// follow goes as far along a [TaskProblem.Path] as the template does.
func (s *stateCompiler) follow(n *syntax.Node, path []string) *syntax.Node {
	for _, step := range path {
		child := s.templateMember(n, step)
		if i, err := strconv.Atoi(step); err == nil && !n.IsObject() && 0 <= i && i < len(n.Children) {
			child = n.Children[i]
		}
		if child == nil {
			break
		}
		n = child
	}
	return n
}

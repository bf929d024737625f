package integration

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/integration/awsclient/model"
)

const (
	parametersNotObject = "The parameters must be a JSON object"
	notAString          = "must be a STRING"
)

// CheckTask is an [asl.Options.CheckTask] that refuses an unknown service,
// action, pattern or parameter, and a missing parameter.
func CheckTask(use asl.TaskUse) []asl.TaskProblem {
	if use.Resource.Kind != asl.Integration || use.Dataset {
		return nil
	}
	t, err := resolve(use.Resource)
	if err != nil {
		return []asl.TaskProblem{{Message: err.Error(), Hint: resourceHint(use.Resource)}}
	}
	if !use.HasParameters {
		return []asl.TaskProblem{{Message: "Parameters field is required for resource ARN: " + use.Resource.ARN}}
	}
	switch parameters := use.Parameters.(type) {
	case *value.Object:
		return t.check(parameters)
	case asl.Dynamic:
		return nil
	default:
		return []asl.TaskProblem{{Message: parametersNotObject, InParameters: true}}
	}
}

// A parameter is a member that an object of parameters may have. If only its
// name is set, it may hold any JSON.
type parameter struct {
	name     string
	required bool

	// shape describes the value. If shapeName is set, the shape is looked up in the service's model.
	shape     *model.Shape
	shapeName string
	// fields describes an object that is in no model.
	fields []parameter
	// refuse says what is wrong with a value, if anything. Parts of it may be [asl.Dynamic].
	refuse func(v any) string
}

// oneOf returns a refuse function that accepts only these values.
func oneOf(allowed ...string) func(any) string {
	return func(v any) string {
		if text, _ := v.(string); slices.Contains(allowed, text) {
			return ""
		}
		return fmt.Sprintf("must be one of [%s]", strings.Join(allowed, ", "))
	}
}

// check finds what is wrong with parameters, as written in a definition or as
// they came out at run time. The service itself checks that values are in range.
func (t target) check(parameters *value.Object) []asl.TaskProblem {
	c := checker{target: t}
	var known []parameter
	if t.operation != nil {
		known = slices.DeleteFunc(c.members(t.operation.Input), func(p parameter) bool {
			return slices.Contains(t.action.hides, p.name)
		})
	}
	c.object(parameters, append(known, t.action.adds...), nil)
	c.alternatives(parameters, t.action.exactlyOne)
	return c.problems
}

type checker struct {
	target
	problems []asl.TaskProblem
}

func (c *checker) report(place []string, format string, arguments ...any) {
	problem := asl.TaskProblem{Message: fmt.Sprintf(format, arguments...), InParameters: true, Path: slices.Clone(place)}
	c.problems = append(c.problems, problem)
}

func (c *checker) members(shape *model.Shape) []parameter {
	known := make([]parameter, len(shape.Members))
	for i, member := range shape.Members {
		known[i] = parameter{
			name:     member.NameIn(c.service.style().Casing),
			required: member.Required && !member.IdempotencyToken,
			shape:    member.Shape,
		}
	}
	return known
}

func (c *checker) object(given *value.Object, known []parameter, place []string) {
	for name, v := range given.All() {
		if i := slices.IndexFunc(known, func(p parameter) bool { return c.spells(name, p, place) }); i >= 0 {
			c.value(v, known[i], append(place, name))
		} else {
			c.report(place, "The field %q is not supported by Step Functions%s", name, suggest(name, known))
		}
	}
	for _, p := range known {
		if p.required && !slices.ContainsFunc(given.Keys(), func(name string) bool { return c.spells(name, p, place) }) {
			c.report(place, "The field '%s' is required but was missing", p.name)
		}
	}
}

func (c *checker) alternatives(given *value.Object, names []string) {
	present := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		v, _ := given.Get(name)
		return v == nil
	})
	if len(names) > 0 && len(present) != 1 {
		c.report(nil, "Exactly one of the fields '%s' is required", strings.Join(names, "' and '"))
	}
}

// spells reports whether name is that of p. No model says how an optimized
// integration writes a nested acronym (BOOL or Bool), so either will do.
func (c *checker) spells(name string, p parameter, place []string) bool {
	return name == p.name || !c.service.sdk && len(place) > 0 && strings.EqualFold(name, p.name) && name[0] == p.name[0]
}

func (c *checker) value(v any, p parameter, place []string) {
	if v == nil || v == (asl.Dynamic{}) {
		return
	}
	if p.shapeName != "" {
		p.shape = c.shapeNamed(p.shapeName)
	}
	var fault string
	switch {
	case p.refuse != nil:
		fault = p.refuse(v)
	case p.fields != nil:
		fault = c.structure(v, p.fields, place)
	case p.shape != nil:
		fault = c.shaped(v, p, place)
	}
	if fault != "" {
		c.report(place[:len(place)-1], "The value for the field '%s' %s", p.name, fault)
	}
}

func (c *checker) structure(v any, known []parameter, place []string) (fault string) {
	given, ok := v.(*value.Object)
	if !ok {
		return "must be an object"
	}
	c.object(given, known, place)
	return ""
}

// shaped checks the containers in v. Any value can be made into a scalar, except
// that the optimized DynamoDB integration takes only a string for a string.
func (c *checker) shaped(v any, p parameter, place []string) (fault string) {
	switch p.shape.Kind {
	case model.Structure, model.Union:
		return c.structure(expandAttribute(v, p.shape, c.service), c.members(p.shape), place)
	case model.List:
		elements, ok := v.([]any)
		if !ok {
			return "must be an array"
		}
		for i, element := range elements {
			c.value(element, parameter{name: p.name, shape: p.shape.Element.Shape}, append(place, strconv.Itoa(i)))
		}
	case model.Map:
		entries, ok := v.(*value.Object)
		if !ok {
			return "must be an object"
		}
		for key, entry := range entries.All() {
			c.value(entry, parameter{name: key, shape: p.shape.Value.Shape}, append(place, key))
		}
	case model.String:
		if _, ok := v.(string); !ok && c.service.model == dynamoDBModel && !c.service.sdk {
			return notAString
		}
	default:
	}
	return ""
}

// suggest returns the end of a message that offers the known name nearest to a
// misspelled one, if any is near.
func suggest(name string, known []parameter) string {
	names := make([]string, len(known))
	for i, p := range known {
		names[i] = p.name
	}
	if hint := asl.DidYouMean(name, names); hint != "" {
		return ". " + hint
	}
	return ""
}

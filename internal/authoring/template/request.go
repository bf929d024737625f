package template

import (
	"time"

	"github.com/stepstead/stepstead/internal/authoring/outline"
	"github.com/stepstead/stepstead/internal/integration/awsclient/model"
	"github.com/stepstead/stepstead/internal/source"
)

// requestOf returns properties as the JSON of a request to one of AWS's operations.
func (l *loader) requestOf(service, operation string, properties *node) map[string]any {
	return l.structure(inputOf(service, operation), properties)
}

func (l *loader) ruleTarget(target *node) map[string]any {
	return l.structure(inputOf("eventbridge", "PutTargets").MemberFold("Targets").Shape.Element.Shape, target)
}

func inputOf(service, operation string) *model.Shape {
	found, err := model.LookupOperation(service, operation)
	if err != nil {
		panic(err) // the models are embedded
	}
	return found.Input
}

func (l *loader) structure(shape *model.Shape, n *node) map[string]any {
	members := map[string]any{}
	for _, given := range l.members(n) {
		if member := shape.MemberFold(given.Key.Text); member == nil {
			var names []string
			for _, known := range shape.Members {
				names = append(names, known.Name)
			}
			l.fail(given.Key, "the property %s is not supported here%s", given.Key.Text, outline.Suggest(given.Key.Text, names))
		} else if !given.Value.Is(source.Null) {
			members[member.Name] = l.shaped(member.Shape, given.Value)
		}
	}
	return members
}

// shaped converts a value as CloudFormation does, which takes "1" for a number and an object for a string of JSON.
func (l *loader) shaped(shape *model.Shape, n *node) any {
	switch shape.Kind {
	case model.Structure:
		return l.structure(shape, n)
	case model.List:
		elements := []any{}
		for _, element := range l.elements(n) {
			elements = append(elements, l.shaped(shape.Element.Shape, element))
		}
		return elements
	case model.Map:
		members := map[string]any{}
		for _, member := range l.members(n) {
			members[member.Key.Text] = l.shaped(shape.Value.Shape, member.Value)
		}
		return members
	case model.Integer, model.Long:
		return l.integer(n)
	case model.Boolean:
		return l.boolean(n)
	case model.Timestamp:
		at, err := time.Parse(time.RFC3339, l.text(n))
		if err != nil && !l.hasStandIn(n.Text) {
			l.fail(n, "this must be a time such as 2030-01-31T09:00:00Z, not %q", n.Text)
		}
		return at.Unix()
	default:
		return jsonText(n)
	}
}

// jsonText returns a scalar's text, or a container's JSON.
func jsonText(n *node) string {
	if n.Is(source.Object) || n.Is(source.Array) {
		return n.Document().JSON
	}
	return textOf(n)
}

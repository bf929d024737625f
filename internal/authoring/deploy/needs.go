package deploy

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/api/wire"
)

// A Need is something that the server lacks, with the machines that use it. It does not stop a deployment.
type Need struct {
	wire.Need
	Machines []string `json:"machines"`
}

func (r *resource) note(checked wire.CheckRequestOutput) {
	for _, need := range checked.Needs {
		if r.stack.applies(need) {
			r.needs = append(r.needs, need)
		}
	}
	r.routes = append(r.routes, checked.Routes...)
}

// missingReferences returns the machines and activities that a definition names, and that neither the server nor the plan has.
func (g *region) missingReferences(definition string) (needs []wire.Need) {
	asl.Compile(definition, asl.Options{CheckTask: func(use asl.TaskUse) []asl.TaskProblem {
		kind, named := "activity", arn.Of(use.Resource.ARN)
		if service := use.Resource.Service; service == "states" || service == "aws-sdk:sfn" {
			child, _ := value.Member[string](use.Parameters, "StateMachineArn")
			if kind, named = "machine", arn.Of(child).Machine(); named.Name() == "" {
				return nil
			}
		} else if named.Service != "states" || named.Kind() != arn.Activity {
			return nil
		}
		if text := named.String(); !g.existing[text] && !g.planned[text] {
			needs = append(needs, wire.Need{Kind: kind, Name: text, Message: "is neither in this region of the server nor in this plan"})
		}
		return nil
	}})
	return needs
}

var word = regexp.MustCompile(`[\w-]+`)

// hidePartsOfSecrets hides each word of a name that the definition has only inside a secret, such as the function in a secret ARN.
func hidePartsOfSecrets(name, definition, redacted string) string {
	return word.ReplaceAllStringFunc(name, func(part string) string {
		if strings.Contains(definition, part) && !strings.Contains(redacted, part) {
			return "****"
		}
		return part
	})
}

func gatherNeeds(resources []*resource, redact func(string) string) []Need {
	users := map[wire.Need][]string{}
	for _, r := range resources {
		redacted := redact(r.definition)
		for _, need := range r.needs {
			need.Name, need.Message = hidePartsOfSecrets(redact(need.Name), r.definition, redacted), redact(need.Message)
			users[need] = append(users[need], redact(r.Name))
		}
	}
	var needs []Need
	for need, machines := range users {
		needs = append(needs, Need{need, slices.Compact(machines)})
	}
	slices.SortFunc(needs, func(a, b Need) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Message, b.Message))
	})
	return needs
}

// RedactRoute hides the name of a definition's route, in its destination too, if that name is part of a secret.
func RedactRoute(route wire.CallRoute, definition string, redact func(string) string) wire.CallRoute {
	if hidden := hidePartsOfSecrets(redact(route.Name), definition, redact(definition)); hidden != route.Name {
		route.Name, route.To = hidden, strings.ReplaceAll(route.To, route.Name, hidden)
	}
	return route
}

func gatherRoutes(resources []*resource, redact func(string) string) (routes []wire.CallRoute) {
	for _, r := range resources {
		for _, route := range r.routes {
			routes = append(routes, RedactRoute(route, r.definition, redact))
		}
	}
	slices.SortFunc(routes, func(a, b wire.CallRoute) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.To, b.To))
	})
	return slices.Compact(routes)
}

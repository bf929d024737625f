package integration

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/auth/policy"
	"github.com/stepstead/stepstead/internal/integration/httptask"
	"github.com/stepstead/stepstead/internal/integration/permission"
	"github.com/stepstead/stepstead/internal/task"
)

// A Need is something that a machine uses and that the configuration lacks. It holds
// only text from the machine's own definition and role, and none from the configuration.
type Need struct{ Kind, Name, Message string }

// computed stands for each parameter that is known only at run time.
const computed = "${computed}"

// Needs returns what the Task states of a definition would find missing. It calls nothing,
// and passes over whatever depends on a computed parameter.
func (c *Caller) Needs(machine arn.ARN, role, definition string) []Need {
	var uses []asl.TaskUse
	compiled, diagnostics := asl.Compile(definition, asl.Options{CheckTask: func(use asl.TaskUse) []asl.TaskProblem {
		uses = append(uses, use)
		return nil
	}})
	if diagnostics.Err() != nil {
		return nil
	}
	call := task.Call{ExecutionARN: machine.With(arn.Execution, "any").String(), ExecutionRole: role, Region: machine.Region}
	s := survey{caller: c, machine: machine}
	p, err := c.principalOf(call, toStepstead)
	if err != nil {
		s.add("role", role, "is not a role in the machine's account, so no task can call anything")
	}
	for _, use := range uses {
		t, err := resolve(use.Resource)
		if err != nil || use.Dataset {
			continue // an activity, or no task at all
		}
		if s.role = p; compiled.State(use.State).Task.RoleARN != nil || p != nil && p.unchecked {
			s.role = nil
		}
		call.Resource = use.Resource
		parameters, _ := markComputed(use.Parameters).(*value.Object)
		if parameters == nil || use.Resource.Kind == asl.LambdaFunction {
			parameters = value.NewObject(0)
		}
		s.visit(&attempt{Call: call, target: t, caller: c, parameters: parameters})
	}
	return s.needs
}

// A survey gathers the needs of one machine.
type survey struct {
	caller  *Caller
	machine arn.ARN
	// role is nil if the state in hand is not checked against the machine's role.
	role  *principal
	needs []Need
}

func (s *survey) add(kind, name, message string) {
	if need := (Need{kind, name, message}); !strings.Contains(name, computed) && !slices.Contains(s.needs, need) {
		s.needs = append(s.needs, need)
	}
}

func (s *survey) visit(a *attempt) {
	place := permission.Place{Partition: s.machine.Partition, Region: s.machine.Region, Account: s.machine.Account}
	switch route := a.route(); {
	case a.service == &httpService:
		s.visitHTTP(a, place)
	case route.Entry != "":
		s.require(a.mappedPermission(place))
	case a.operation == nil:
		s.requireAtAWS()
	case route.Kind == KindFunction && route.To == leftToAWS:
		s.add("function", route.Name, "is not among the server's functions, so it is called on Lambda")
		requests, _ := permission.Of(a.operation, object("FunctionName", cmp.Or(at[string](a.parameters, "FunctionName"), a.Resource.ARN)), place)
		s.requireAtAWS(requests...)
	case a.isServed(a.operation) && a.service.model == stepFunctionsModel:
		if child := a.childMachine(); a.operation.Name == "StartExecution" && child.Name() != "" {
			s.require(ToStart(child))
		}
	case a.isServed(a.operation):
		requests, _ := permission.Of(a.operation, a.parameters, place)
		for _, r := range requests {
			s.require(r)
		}
	default:
		if slices.Contains(eventModels, a.service.model) {
			s.add("events", a.service.model, "is called at AWS, and not here, unless the server has the setting events: stepstead")
		}
		requests, _ := permission.Of(a.operation, a.parameters, place)
		if _, isCompatible := s.caller.options.Services[a.service.model]; isCompatible {
			s.require(requests...)
		} else {
			s.requireAtAWS(requests...)
		}
	}
}

func (s *survey) visitHTTP(a *attempt, place permission.Place) {
	name, id := httptask.SplitConnection(cmp.Or(at[string](a.parameters, "InvocationConfig.ConnectionArn"), at[string](a.parameters, "Authentication.ConnectionArn")))
	if name != "" {
		if s.caller.options.HasConnection == nil || !s.caller.options.HasConnection(name) {
			s.add("connection", name, "is not among the server's connections, so its HTTP Tasks fail")
		}
		s.require(policy.Request{Action: "events:RetrieveConnectionCredentials", Resource: place.ARN("events", "connection/"+name+"/"), UnknownEnd: cmp.Or(id, "*")})
	}
	endpoint, _, _ := strings.Cut(at[string](a.parameters, "ApiEndpoint"), "?")
	s.require(policy.Request{Action: "states:InvokeHTTPEndpoint", Resource: s.machine.String(), Context: map[string][]string{
		policy.HTTPEndpoint: {cmp.Or(endpoint, computed)}, policy.HTTPMethod: {at[string](a.parameters, "Method")},
	}})
}

// require checks a call that the declared policy alone decides.
func (s *survey) require(requests ...policy.Request) {
	for _, r := range requests {
		if s.role != nil && s.role.check(r) != nil {
			s.deny(r)
		}
	}
}

func (s *survey) requireAtAWS(requests ...policy.Request) {
	if s.role == nil || s.caller.options.NoAWS {
		return
	}
	if s.role.declared == nil {
		s.add("role", s.role.arn, "is not among the server's roles, so it is assumed through STS and must trust the worker")
	}
	for _, r := range requests {
		if s.role.checkAtAWS(r) != nil {
			s.deny(r)
		}
	}
}

// deny records a refusal, unless the real values might be allowed. A role that is not declared is allowed nothing, whatever the values.
func (s *survey) deny(r policy.Request) {
	if s.role.declared == nil || r.Resource != policy.UnknownResource && !strings.Contains(fmt.Sprint(r.Context), computed) {
		s.add("permission", r.Action+" on "+r.Resource+r.UnknownEnd, "is not allowed to "+s.role.arn+" by the server's roles")
	}
}

// markComputed replaces each [asl.Dynamic] in v with the text of computed.
func markComputed(v any) any {
	switch v := v.(type) {
	case asl.Dynamic:
		return computed
	case []any:
		marked := make([]any, len(v))
		for i, element := range v {
			marked[i] = markComputed(element)
		}
		return marked
	case *value.Object:
		marked := value.NewObject(v.Len())
		for name, member := range v.All() {
			marked.Set(name, markComputed(member))
		}
		return marked
	default:
		return v
	}
}

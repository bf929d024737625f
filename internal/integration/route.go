package integration

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/internal/integration/httptask"
	"github.com/stepstead/stepstead/internal/integration/mapping"
	"github.com/stepstead/stepstead/internal/task"
)

// A Kind is a kind of resource by whose name a call is routed.
type Kind string

// The kinds. A call that is of no other kind is routed by its service.
const (
	KindFunction   Kind = "function"
	KindQueue      Kind = "queue"
	KindTopic      Kind = "topic"
	KindJob        Kind = "job" // a task definition, a job definition or an EKS cluster
	KindMachine    Kind = "machine"
	KindConnection Kind = "connection"
	KindService    Kind = "service"
)

// A Route says where a call goes.
type Route struct {
	Kind Kind
	// Name is the resource's bare name, or the service's. It is "" if it is computed at run time.
	Name string
	// Entry is the name or pattern under which the settings map the resource, or "".
	Entry string
	// To describes the destination, without secrets.
	To string
	// IsEvent says that a function is invoked as an Event, and so is called later.
	IsEvent bool
}

// The destinations that no setting describes.
const (
	toItself    = "Stepstead"
	leftToAWS   = "AWS"
	toNowhere   = "not mapped"
	notYetKnown = "its name is computed at run time"
)

// Route returns where Submit would send a call, of which it reads only Resource and Parameters. It calls nothing.
func (c *Caller) Route(call task.Call) Route {
	if call.Resource.Kind == asl.Activity {
		return Route{Kind: KindService, Name: stepFunctionsModel, To: toItself}
	}
	a, failure := c.newAttempt(call)
	if failure != nil {
		return Route{}
	}
	return a.route()
}

// A subject says which parameter names the resource that an operation is routed by.
type subject struct {
	kind Kind
	// parameters are alternatives.
	parameters []path
	// permission is the IAM action that a mapped call needs, and resourceType is what precedes the name in an ARN.
	permission, resourceType string
}

// subjects has the operations that can be mapped, and the services of which all can.
var subjects = map[string]subject{
	"lambda:invoke":         {KindFunction, []path{"FunctionName"}, "lambda:InvokeFunction", "function:"},
	"sqs":                   {kind: KindQueue, parameters: []path{"QueueUrl"}},
	"sns":                   {kind: KindTopic, parameters: []path{"TopicArn", "TargetArn"}},
	"ecs:runTask":           {KindJob, []path{"TaskDefinition"}, "ecs:RunTask", "task-definition/"},
	"batch:submitJob":       {KindJob, []path{"JobDefinition"}, "batch:SubmitJob", "job-definition/"},
	"eks:runJob":            {KindJob, []path{"ClusterName"}, "eks:AccessKubernetesApi", "cluster/"},
	"eks:call":              {KindJob, []path{"ClusterName"}, "eks:AccessKubernetesApi", "cluster/"},
	"states:startExecution": {KindMachine, []path{"StateMachineArn"}, "states:StartExecution", "stateMachine:"},
	"sfn:startExecution":    {KindMachine, []path{"StateMachineArn"}, "states:StartExecution", "stateMachine:"},
	"http:invoke":           {kind: KindConnection, parameters: []path{"InvocationConfig.ConnectionArn", "Authentication.ConnectionArn"}},
}

// subject returns the zero subject for a call that cannot be mapped.
func (a *attempt) subject() subject {
	service := strings.TrimPrefix(a.service.name, sdkPrefix)
	if s, ok := subjects[service]; ok {
		s.permission = service + ":" + strings.TrimSuffix(a.operation.Name, "Batch")
		return s
	}
	s := subjects[service+":"+a.action.name]
	if s.kind == KindMachine && len(a.caller.options.Machines) == 0 {
		return subject{} // it goes to Stepstead, even if its name is computed
	}
	return s
}

// resourceName returns the bare name of the call's subject, and any version or revision. A state
// may give a name, a URL or an ARN. Mappings go by name alone, whatever the account and region.
func (a *attempt) resourceName() (name, version string) {
	s := a.subject()
	for _, parameter := range s.parameters {
		if a.computes(parameter) {
			return computed, ""
		}
		name = cmp.Or(name, at[string](a.parameters, parameter))
	}
	if a.Resource.Kind == asl.LambdaFunction {
		name = a.Resource.ARN
	}
	switch {
	case s.kind == KindConnection:
		return httptask.SplitConnection(name)
	case s.resourceType == "":
		name = strings.TrimSuffix(name, "/")
		return name[strings.LastIndexAny(name, "/:")+1:], ""
	}
	if _, rest, isARN := strings.Cut(name, ":"+s.resourceType); isARN {
		name = rest
	}
	name, version, _ = strings.Cut(name, ":")
	return name, version
}

// computes reports whether a definition leaves a parameter, or the object that has it, to run time.
func (a *attempt) computes(parameter path) bool {
	outer, _, _ := strings.Cut(string(parameter), ".")
	return a.allComputed || at[any](a.parameters, path(outer)) == asl.Dynamic{} || at[any](a.parameters, parameter) == asl.Dynamic{}
}

// route is the one place that decides where a call goes.
func (a *attempt) route() Route {
	options := &a.caller.options
	r := Route{Kind: a.subject().kind}
	r.Name, _ = a.resourceName()
	switch {
	case r.Name == computed:
		r.Name, r.To = "", notYetKnown
	case r.Kind == KindFunction:
		r.Entry, r.To = destinationIn(options.Functions, r.Name)
		r.IsEvent = at[string](a.parameters, "InvocationType") == "Event"
	case r.Kind == KindConnection:
		if r.To = toNowhere; options.HasConnection != nil && options.HasConnection(r.Name) {
			r.Entry, r.To = r.Name, "the connection's hosts"
		}
	case r.Name != "":
		r.Entry, r.To = destinationIn(options.mappings(r.Kind), r.Name)
	default:
		r.Kind, r.Name = KindService, cmp.Or(a.service.model, a.service.name)
	}
	switch server, isCompatible := options.Services[a.service.model]; {
	case r.To != "":
	case a.operation != nil && a.isServed(a.operation):
		r.To = toItself
	case isCompatible:
		r.To = server.Endpoint.Shown("")
	case options.NoAWS:
		r.To = toNowhere
	default:
		r.To = leftToAWS
	}
	return r
}

// checkRoute refuses a call that has nowhere to go.
func (a *attempt) checkRoute() error {
	switch r := a.route(); {
	case r.To == toNowhere && a.caller.options.NoAWS:
		return fmt.Errorf("The %s %q is not mapped, and the settings have aws: none.", r.Kind, r.Name)
	case r.Kind == KindFunction && r.Entry != "":
		return a.mappedFunction().CheckName(r.Name)
	default:
		return nil
	}
}

func destinationIn[T interface{ Destination(name string) string }](table mapping.Table[T], name string) (key, destination string) {
	key, entry := table.Find(name)
	if key == "" {
		return "", ""
	}
	return key, entry.Destination(name)
}

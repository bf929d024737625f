package integration

import (
	"context"
	"net/http"
	"strings"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/auth/policy"
	"github.com/stepstead/stepstead/internal/integration/awsclient"
	"github.com/stepstead/stepstead/internal/integration/mapping"
	"github.com/stepstead/stepstead/internal/integration/permission"
	"github.com/stepstead/stepstead/internal/task"
)

// A Mapping stands in for a queue, a topic, a job's definition or a machine. It answers as the service
// would, so a task's results and error names are made in the same way as for AWS.
type Mapping interface {
	// Destination describes where the calls for that name go, without secrets.
	Destination(name string) string
	// Check refuses what the mapping cannot honour, and calls nothing. It comes before each Answer but a poll or a stop.
	// It is also called when a machine is created, with an [asl.Dynamic] for each part of the input that is computed.
	Check(call MappedCall) error
	// Answer carries out a call at most once, and returns the operation's output. A refusal comes from
	// [MappedCall.Refuse]. Any other error but an [*asl.Failure] becomes the service's SdkClientException.
	Answer(ctx context.Context, call MappedCall) (*value.Object, error)
	// Repeatable reports whether it is harmless to Answer a call that a dead worker may have sent.
	Repeatable(call MappedCall) bool
}

// A MappedCall is a request that the execution's role is allowed to make.
type MappedCall struct {
	task.Call
	// Name is the resource's bare name.
	Name string
	// Request has the operation and its input, which is a [*value.Object] whose members are known to the
	// service's model. Its Style says how members and times are written, in the output too.
	Request awsclient.Request
}

// Refuse returns the error with which the service refuses a bad request. The code is the one on the wire.
func (c MappedCall) Refuse(code, message string) error {
	return awsclient.Refusal(c.Request.Operation, http.StatusBadRequest, code, message, c.Key)
}

func (o *Options) mappings(kind Kind) mapping.Table[Mapping] {
	switch kind {
	case KindQueue:
		return o.Queues
	case KindTopic:
		return o.Topics
	case KindJob:
		return o.Jobs
	case KindMachine:
		return o.Machines
	default:
		return nil
	}
}

// mapping returns nil unless the call's queue, topic, job or machine is mapped.
func (a *attempt) mapping() Mapping {
	name, _ := a.resourceName()
	_, found := a.caller.options.mappings(a.subject().kind).Find(name)
	return found
}

func (a *attempt) mappedCall(request awsclient.Request) MappedCall {
	name, _ := a.resourceName()
	return MappedCall{Call: a.Call, Name: name, Request: request}
}

// askMapping is [attempt.exchange] for a resource that is mapped.
func (a *attempt) askMapping(ctx context.Context, m Mapping, request awsclient.Request) (*awsclient.Reply, error) {
	call := a.mappedCall(request)
	if err := a.authorizeMapped(); err != nil {
		return nil, a.asRefusal(request.Operation, err)
	}
	if request.Operation == a.operation {
		if err := m.Check(call); err != nil {
			return nil, err
		}
	}
	output, err := m.Answer(ctx, call)
	if err != nil {
		return nil, err
	}
	return a.mappedReply(http.StatusOK, output), nil
}

func (a *attempt) mappedReply(status int, output *value.Object) *awsclient.Reply {
	header := http.Header{"Content-Type": {"application/json"}, "X-Amzn-Requestid": {a.Key}}
	return &awsclient.Reply{Output: output, Metadata: awsclient.Metadata{Status: status, Header: header, RequestID: a.Key}}
}

// authorizeMapped checks a call of a mapped resource. A job that has started is awaited and stopped in any case.
func (a *attempt) authorizeMapped() error {
	if a.submitted != nil {
		return nil
	}
	p, err := a.caller.principalOf(a.Call, toStepstead)
	if err != nil {
		return err
	}
	return p.check(a.mappedPermission(p.Place))
}

// mappedPermission names the resource in the role's own account and region, and not in those that the state gives.
func (a *attempt) mappedPermission(place permission.Place) policy.Request {
	s := a.subject()
	name, revision := a.resourceName()
	service, _, _ := strings.Cut(s.permission, ":")
	request := policy.Request{Action: s.permission, Resource: place.ARN(service, s.resourceType+name)}
	switch {
	case s.kind == KindMachine && revision != "":
		return ToStart(arn.Of(request.Resource + ":" + revision))
	case !strings.HasSuffix(s.resourceType, "-definition/"):
	case revision == "":
		request.Resource, request.UnknownEnd = request.Resource+":", "*"
	default:
		request.Resource += ":" + revision
	}
	return request
}

// isRepeatable reports whether a second submit is harmless.
func (a *attempt) isRepeatable() bool {
	if m := a.mapping(); m != nil {
		return m.Repeatable(a.mappedCall(a.request(a.operation, a.parameters)))
	}
	return a.action.repeatable(a)
}

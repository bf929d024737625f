package integration

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/integration/awsclient"
)

// A containerService says how the calls of ECS or Batch translate to a Job and back.
type containerService struct {
	// badRequest is the code with which the service refuses parameters.
	badRequest string
	// apply changes the template's Job as the parameters say.
	apply func(m manifest, call MappedCall, parameters any) error
	// started and described are the outputs of the operations that start and poll. The run is nil if the Job is gone.
	started, described func(MappedCall, *run) *value.Object
}

var containerServices = map[string]containerService{
	"ecs":   {"InvalidParameterException", applyRunTask, ecsTasks, ecsTasks},
	"batch": {"ClientException", applySubmitJob, batchSubmission, batchJobs},
}

// mappedKubernetes returns nil unless the call's task definition, job definition or cluster is mapped.
func (a *attempt) mappedKubernetes() *Kubernetes {
	k, _ := a.mapping().(*Kubernetes)
	return k
}

// Check implements [Mapping].
func (k *Kubernetes) Check(call MappedCall) error {
	input := markComputed(call.Request.Input)
	var err error
	switch call.Resource.Action {
	case "call":
		_, err = k.resourceOf(input)
	case "runJob":
		_, err = k.jobOfCluster(call, input)
	default:
		_, err = k.jobOfDefinition(call, input)
	}
	return err
}

func (k *Kubernetes) jobOfDefinition(call MappedCall, parameters any) (*value.Object, error) {
	service := containerServices[call.Request.Operation.Service.Name]
	m, err := k.newJob(call)
	if err != nil {
		return nil, err
	}
	if err := service.apply(m, call, parameters); err != nil {
		return nil, call.Refuse(service.badRequest, err.Error())
	}
	return m.Object, nil
}

// Repeatable implements [Mapping]. A second submit finds the attempt's Job for as long as that is kept.
func (k *Kubernetes) Repeatable(call MappedCall) bool {
	if call.Resource.Action == "call" {
		return at[string](call.Request.Input, "Method") == http.MethodGet
	}
	return time.Since(call.StartedAt) < leastJobLife && at[any](call.Request.Input, "Job.spec.ttlSecondsAfterFinished") == nil
}

// Answer implements [Mapping] for ECS and Batch. Each call is about its own attempt's Job.
func (k *Kubernetes) Answer(ctx context.Context, call MappedCall) (*value.Object, error) {
	server, err := k.connect(call.Request.MaxReplyBytes)
	if err != nil {
		return nil, err
	}
	service := containerServices[call.Request.Operation.Service.Name]
	switch call.Request.Operation.Name {
	case "RunTask", "SubmitJob":
		job, err := k.jobOfDefinition(call, call.Request.Input)
		if err == nil {
			job, err = server.createJob(ctx, job)
		}
		return service.started(call, &run{job: job}), service.refusal(call, err)
	case "StopTask", "TerminateJob":
		return value.NewObject(0), service.refusal(call, k.deleteJob(ctx, call))
	default:
		r, err := k.observe(ctx, server, call)
		return service.described(call, r), service.refusal(call, err)
	}
}

func (k *Kubernetes) jobPath(call MappedCall) string {
	return jobsIn(k.Namespace) + "/" + jobName(call)
}

// deleteJob deletes the attempt's Job and its pod, if they are still there.
func (k *Kubernetes) deleteJob(ctx context.Context, call MappedCall) error {
	server, err := k.connect(call.Request.MaxReplyBytes)
	if err != nil {
		return err
	}
	if _, err := server.object(ctx, http.MethodDelete, k.jobPath(call), withPods, nil); !hasStatus(err, http.StatusNotFound) {
		return err
	}
	return nil
}

// refusal turns the API server's refusal into the service's.
func (s containerService) refusal(call MappedCall, err error) error {
	refused, ok := errors.AsType[*statusError](err)
	if !ok {
		return err
	}
	status, code := refused.reply.Status, s.badRequest
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		status, code = http.StatusForbidden, "AccessDeniedException"
	case status == http.StatusTooManyRequests || status >= http.StatusInternalServerError:
		code = "ServerException"
	}
	message := cmp.Or(at[string](value.FromText(string(refused.reply.Body)), "message"), http.StatusText(status))
	return awsclient.Refusal(call.Request.Operation, status, code, "Kubernetes: "+message, call.Key)
}

// arnOf returns an ARN in the execution's account and region, unless name is one already.
func arnOf(call MappedCall, kind, name string) string {
	if _, err := arn.Parse(name); err == nil {
		return name
	}
	named := arn.Of(call.ExecutionARN)
	named.Service, named.Resource = call.Request.Operation.Service.Name, kind+"/"+name
	return named.String()
}

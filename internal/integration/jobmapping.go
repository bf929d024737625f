package integration

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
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
	service, resource := containerServices[call.Request.Operation.Service.Name], jobsIn(k.Namespace)+"/"+jobName(call)
	switch call.Request.Operation.Name {
	case "RunTask", "SubmitJob":
		job, err := k.jobOfDefinition(call, call.Request.Input)
		if err == nil {
			job, err = server.createJob(ctx, job)
		}
		return service.started(call, &run{job: job}), service.refusal(call, err)
	case "StopTask", "TerminateJob":
		if _, err = server.object(ctx, http.MethodDelete, resource, withPods, nil); hasStatus(err, http.StatusNotFound) {
			err = nil
		}
		return value.NewObject(0), service.refusal(call, err)
	default:
		r, err := k.observe(ctx, server, call, resource)
		return service.described(call, r), service.refusal(call, err)
	}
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

// A run is how a Job and its pod stand.
type run struct {
	job, pod         *value.Object
	succeeded, ended bool
	// reason says why it failed.
	reason string
}

// cannotStart has the reasons for which a container waits until someone mends something.
var cannotStart = []string{"ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "CreateContainerConfigError"}

// observe returns nil if there is no such Job. It deletes one that cannot start, which ECS and Batch would fail too.
func (k *Kubernetes) observe(ctx context.Context, server apiServer, call MappedCall, resource string) (*run, error) {
	job, err := server.object(ctx, http.MethodGet, resource, nil, nil)
	if hasStatus(err, http.StatusNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	pods, err := server.object(ctx, http.MethodGet, podsIn(k.Namespace), url.Values{"labelSelector": {attemptLabel + "=" + call.Key}}, nil)
	if err != nil {
		return nil, err
	}
	r := &run{job: job, pod: at[*value.Object](pods, "items.0"), succeeded: conditionOf(job, "Complete") != nil}
	failed := conditionOf(job, "Failed")
	if r.ended = r.succeeded || failed != nil; r.ended {
		if r.reason = cmp.Or(at[string](r.pod, "status.message"), at[string](failed, "message")); r.succeeded || r.exited() && at[string](failed, "reason") == "BackoffLimitExceeded" {
			r.reason = "Essential container in task exited"
		}
		return r, nil
	}
	for _, status := range slices.Concat(at[[]any](r.pod, "status.initContainerStatuses"), at[[]any](r.pod, "status.containerStatuses")) {
		if reason := at[string](status, "state.waiting.reason"); slices.Contains(cannotStart, reason) {
			r.ended, r.reason = true, reason+": "+at[string](status, "state.waiting.message")
			_, err = server.object(ctx, http.MethodDelete, resource, withPods, nil)
			break
		}
	}
	return r, err
}

func (r *run) running() bool { return at[string](r.pod, "status.phase") == "Running" }

func (r *run) exited() bool {
	return at[any](r.pod, "status.containerStatuses.0.state.terminated") != nil
}

// containers describes each with the members that ECS and Batch share. Only a Job that succeeded has an exit code of 0,
// since a container may exit so when it is stopped.
func (r *run) containers() (described []any) {
	for _, c := range (manifest{r.job}).containers() {
		var end any
		for _, status := range at[[]any](r.pod, "status.containerStatuses") {
			if at[string](status, "name") == at[string](c, "name") {
				end = at[any](status, "state.terminated")
			}
		}
		description := object("Image", at[any](c, "image")).Set("Name", at[any](c, "name"))
		if code := at[value.Number](end, "exitCode"); r.succeeded {
			description.Set("ExitCode", value.Int(0))
		} else if code.Float() != 0 {
			description.Set("ExitCode", code).Set("Reason", at[string](end, "reason"))
		}
		described = append(described, sorted(description))
	}
	return described
}

// withTimes adds the times that are known, as ECS and Batch both name them.
func (r *run) withTimes(description *value.Object, format func(time.Time) any) *value.Object {
	for name, text := range map[string]string{
		"CreatedAt": at[string](r.job, "metadata.creationTimestamp"),
		"StartedAt": at[string](r.pod, "status.startTime"),
		"StoppedAt": cmp.Or(at[string](r.job, "status.completionTime"), at[string](conditionOf(r.job, "Failed"), "lastTransitionTime")),
	} {
		if t, err := time.Parse(time.RFC3339, text); err == nil {
			description.Set(name, format(t))
		}
	}
	return sorted(description)
}

func epochMillis(t time.Time) any { return value.Int(t.UnixMilli()) }

// arnOf returns an ARN in the execution's account and region, unless name is one already.
func arnOf(call MappedCall, kind, name string) string {
	if _, err := arn.Parse(name); err == nil {
		return name
	}
	named := arn.Of(call.ExecutionARN)
	named.Service, named.Resource = call.Request.Operation.Service.Name, kind+"/"+name
	return named.String()
}

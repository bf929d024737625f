package integration

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/integration/awsclient"
)

var clusterParameters = []parameter{
	{name: "ClusterName", required: true},
	{name: "CertificateAuthority", required: true},
	{name: "Endpoint", required: true},
}

// kubernetesService has the actions of EKS that speak to a cluster's own API server.
var kubernetesService = service{
	name: "eks", errorPrefix: "EKS", javaClient: "AmazonEKS",
	actions: []action{
		{
			name: "call", submit: callKubernetes, repeatable: methodIsSafe,
			adds: slices.Concat(clusterParameters, []parameter{
				{name: "Method", required: true, refuse: oneOf("GET", "POST", "PUT", "DELETE", "HEAD", "PATCH")},
				{name: "Path", required: true},
				{name: "QueryParameters", refuse: refuseNonObject},
				{name: "RequestBody"},
			}),
		},
		{
			name: "runJob", submit: runKubernetesJob, job: kubernetesJob{},
			adds: slices.Concat(clusterParameters, []parameter{
				{name: "Namespace"},
				{name: "Job", required: true},
				{name: "LogOptions", fields: []parameter{
					{name: "RetrieveLogs"},
					{name: "RawLogs"},
					{name: "LogParameters", refuse: refuseNonObject},
				}},
			}),
		},
	},
}

// A statusError is an API server's answer other than success. It is not an
// [*asl.Failure], because in reply to a poll it says nothing of the job.
type statusError struct{ reply *awsclient.RawReply }

func (e *statusError) Error() string { return value.Format(response(e.reply)) }
func (e *statusError) name() string  { return "EKS." + strconv.Itoa(e.reply.Status) }

func callKubernetes(ctx context.Context, a *attempt) (*value.Object, error) {
	if k := a.mappedKubernetes(); k != nil {
		return a.callMappedCluster(ctx, k)
	}
	query := multiMap(at[*value.Object](a.parameters, "QueryParameters"))
	body := at[any](a.parameters, "RequestBody")
	reply, err := a.askCluster(ctx, at[string](a.parameters, "Method"), at[string](a.parameters, "Path"), query, body)
	if err != nil {
		return nil, err
	}
	return response(reply), nil
}

// runKubernetesJob returns the Job as the cluster has recorded it.
func runKubernetesJob(ctx context.Context, a *attempt) (*value.Object, error) {
	if k := a.mappedKubernetes(); k != nil {
		return a.runMappedJob(ctx, k)
	}
	return a.clusterObject(ctx, http.MethodPost, jobsIn(a.namespace()), nil, at[any](a.parameters, "Job"))
}

func (a *attempt) namespace() string {
	if k := a.mappedKubernetes(); k != nil {
		return k.Namespace
	}
	return cmp.Or(at[string](a.parameters, "Namespace"), "default")
}

// clusterObject is askCluster for a reply that is one of Kubernetes's objects.
func (a *attempt) clusterObject(ctx context.Context, method, resource string, query url.Values, body any) (*value.Object, error) {
	return objectIn(a.askCluster(ctx, method, resource, query, body))
}

// A kubernetesJob is the job of eks:runJob.
type kubernetesJob struct{}

func (kubernetesJob) resource(a *attempt) string {
	return jobsIn(a.namespace()) + "/" + at[string](a.submitted, "metadata.name")
}

func (k kubernetesJob) poll(ctx context.Context, a *attempt) (*value.Object, error) {
	current, err := a.clusterObject(ctx, http.MethodGet, k.resource(a), nil, nil)
	if refusal, ok := errors.AsType[*statusError](err); ok && at[string](value.FromText(string(refusal.reply.Body)), "reason") == "NotFound" {
		return nil, a.failure(err) // it was deleted, and how it ended will never be known
	}
	if err != nil {
		return nil, err
	}
	failed := conditionOf(current, "Failed") != nil
	if !failed && conditionOf(current, "Complete") == nil {
		return nil, nil
	}
	if at[bool](a.parameters, "LogOptions.RetrieveLogs") {
		current.Set("logs", k.logs(ctx, a, current))
	}
	if failed {
		return nil, jobFailure(current)
	}
	return current, nil
}

func (kubernetesJob) probe(ctx context.Context, a *attempt) error {
	name := cmp.Or(at[string](a.parameters, "Job.metadata.name"), placeholderID)
	_, err := a.askCluster(ctx, http.MethodGet, jobsIn(a.namespace())+"/"+name, nil, nil)
	return err
}

func (kubernetesJob) pollAction(*attempt) string { return "eks:AccessKubernetesApi (get jobs)" }

func (k kubernetesJob) cancel(ctx context.Context, a *attempt) error {
	_, err := a.askCluster(ctx, http.MethodDelete, k.resource(a), withPods, nil)
	return err
}

// logs returns the log of each container of the Job's pods, or why it cannot be had.
func (k kubernetesJob) logs(ctx context.Context, a *attempt, ended *value.Object) *value.Object {
	selector := url.Values{"labelSelector": {"job-name=" + at[string](ended, "metadata.name")}}
	list, err := a.clusterObject(ctx, http.MethodGet, podsIn(a.namespace()), selector, nil)
	if err != nil {
		return missingLog(a.failure(err))
	}
	pods, room := value.NewObject(1), a.maxReplyBytes()
	for _, pod := range at[[]any](list, "items") {
		podName, containers := at[string](pod, "metadata.name"), value.NewObject(1)
		for _, container := range at[[]any](pod, "spec.containers") {
			name := at[string](container, "name")
			containers.Set(name, k.log(ctx, a, podName, name, &room))
		}
		pods.Set(podName, object("containers", containers))
	}
	return object("pods", pods)
}

// log subtracts the log's length from room, which limits the total size of all pods' logs.
func (kubernetesJob) log(ctx context.Context, a *attempt, pod, container string, room *int) *value.Object {
	if *room <= 0 {
		return missingLog(a.tooLarge())
	}
	query := multiMap(at[*value.Object](a.parameters, "LogOptions.LogParameters"))
	query.Set("container", container)
	reply, err := a.askCluster(ctx, http.MethodGet, podsIn(a.namespace())+"/"+pod+"/log", query, nil)
	if err != nil {
		return missingLog(a.failure(err))
	}
	*room -= len(reply.Body)
	if at[bool](a.parameters, "LogOptions.RawLogs") {
		return object("log", string(reply.Body))
	}
	return object("log", value.FromText(string(reply.Body)))
}

func missingLog(failure *asl.Failure) *value.Object {
	name, cause := failure.Parts()
	return object("error", name).Set("cause", cause)
}

package integration

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/stepstead/stepstead/asl/value"
)

// A run is the status of a Job and its pod.
type run struct {
	job, pod         *value.Object
	succeeded, ended bool
	// reason says why it ended.
	reason string
}

// cannotStart has the reasons for which a container waits until someone mends something.
var cannotStart = []string{"ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "CreateContainerConfigError"}

// observe returns nil if there is no such Job. It deletes one that cannot start, which ECS and Batch would fail too.
func (k *Kubernetes) observe(ctx context.Context, server apiServer, call MappedCall) (*run, error) {
	job, err := server.object(ctx, http.MethodGet, k.jobPath(call), nil, nil)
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
		r.reason = cmp.Or(at[string](r.pod, "status.message"), at[string](failed, "message"))
		if r.succeeded || r.exited() && at[string](failed, "reason") == "BackoffLimitExceeded" {
			r.reason = "Essential container in task exited"
		}
		return r, nil
	}
	for _, status := range slices.Concat(at[[]any](r.pod, "status.initContainerStatuses"), at[[]any](r.pod, "status.containerStatuses")) {
		if reason := at[string](status, "state.waiting.reason"); slices.Contains(cannotStart, reason) {
			r.ended, r.reason = true, reason+": "+at[string](status, "state.waiting.message")
			return r, k.deleteJob(ctx, call)
		}
	}
	return r, nil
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

package integration

import (
	"cmp"
	"strings"

	"github.com/stepstead/stepstead/asl/value"
)

// applySubmitJob changes the template's first container, since a job definition has only one.
func applySubmitJob(m manifest, call MappedCall, parameters any) error {
	c, overrides := container{at[*value.Object](m.containers(), "0")}, at[any](parameters, "ContainerOverrides")
	c.override(overrides)
	c.setVariable("AWS_BATCH_JOB_ID", call.Key)
	c.setVariable("AWS_BATCH_JOB_ATTEMPT", "1")
	arguments := at[[]any](c.Object, "args")
	for i, argument := range arguments {
		name, isReference := strings.CutPrefix(value.AsText(argument), "Ref::")
		if given, ok := value.Member[any](at[any](parameters, "Parameters"), name); isReference && ok {
			arguments[i] = literal(given)
		}
	}
	return cmp.Or(
		only(parameters, "JobName", "JobQueue", "JobDefinition", "ContainerOverrides", "Parameters", "RetryStrategy", "Timeout", "Tags", "PropagateTags"),
		only(overrides, "Command", "Environment", "Vcpus", "Memory", "ResourceRequirements"),
		atMostOne(parameters, "RetryStrategy.Attempts"),
		m.limitDuration(at[any](parameters, "Timeout.AttemptDurationSeconds")),
		c.allot("cpu", at[any](overrides, "Vcpus"), 1), c.allot("memory", at[any](overrides, "Memory"), 1), c.require(overrides),
	)
}

// batchSubmission is the output of SubmitJob.
func batchSubmission(call MappedCall, _ *run) *value.Object {
	return object("JobArn", arnOf(call, "job", call.Key)).Set("JobId", call.Key).Set("JobName", at[any](value.FromText(call.Parameters), "JobName"))
}

// batchJobs is the output of DescribeJobs.
func batchJobs(call MappedCall, r *run) *value.Object {
	if r == nil {
		return object("Jobs", []any{})
	}
	parameters := value.FromText(call.Parameters)
	job := batchSubmission(call, r).Set("Container", without(at[*value.Object](r.containers(), "0"), "Name")).
		Set("JobDefinition", arnOf(call, "job-definition", at[string](parameters, "JobDefinition"))).
		Set("JobQueue", arnOf(call, "job-queue", at[string](parameters, "JobQueue"))).
		Set("Parameters", cmp.Or(at[*value.Object](parameters, "Parameters"), value.NewObject(0)))
	switch {
	case r.succeeded:
		job.Set("Status", "SUCCEEDED").Set("StatusReason", r.reason)
	case r.ended:
		job.Set("Status", "FAILED").Set("StatusReason", r.reason)
	case r.running():
		job.Set("Status", "RUNNING")
	default:
		job.Set("Status", "RUNNABLE")
	}
	return object("Jobs", []any{r.withTimes(job, epochMillis)})
}

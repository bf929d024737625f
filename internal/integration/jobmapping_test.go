package integration

import (
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/integration/awsclient/model"
	"github.com/stepstead/stepstead/internal/integration/mapping"
	"github.com/stepstead/stepstead/internal/secret"
)

// Jobs are run on a real API server in e2e/deploy. These tests are of what never reaches one.

const jobTemplate = `
apiVersion: batch/v1
kind: Job
spec:
  template:
    spec:
      serviceAccountName: etl
      containers:
        - {name: main, image: "etl:1", command: [etl]}
`

func jobTarget(t *testing.T, template string) JobTarget {
	t.Helper()
	file := filepath.Join(t.TempDir(), "job.yaml")
	require.NoError(t, os.WriteFile(file, []byte(template), 0o600))
	return JobTarget{Kubernetes{Namespace: "jobs", Template: secret.File(file), Images: []string{"tools/*"}}}
}

func withJobs(t *testing.T, options Options) (*Caller, *recorder) {
	t.Helper()
	api := &recorder{answer: always(http.StatusCreated, "{}")}
	server := httptest.NewServer(api)
	t.Cleanup(server.Close)
	target := jobTarget(t, jobTemplate)
	target.Kubernetes.Server = mapping.URL(server.URL)
	require.NoError(t, target.Validate())
	options.Jobs, options.Unchecked, options.NoAWS = NewJobs(map[string]JobTarget{"*": target}), options.Roles == nil, true
	return New(options), api
}

func TestATemplateMustRunOnePodOnce(t *testing.T) {
	inSpec := func(line string) string { return strings.Replace(jobTemplate, "spec:\n", "spec:\n  "+line+"\n", 1) }
	for want, template := range map[string]string{
		"kind: Job":                   strings.Replace(jobTemplate, "Job", "CronJob", 1),
		"must have apiVersion":        "[]",
		"a name and an image":         strings.Replace(jobTemplate, "image", "picture", 1),
		"namespace must be jobs":      jobTemplate + "metadata: {namespace: other}",
		"backoffLimit must be 0":      inSpec("backoffLimit: 6"),
		"completions must be 1":       inSpec("completions: 2"),
		"podFailurePolicy must be":    inSpec("podFailurePolicy: {rules: []}"),
		"must be at least 3600":       inSpec("ttlSecondsAfterFinished: 0"),
		"restartPolicy must be Never": jobTemplate + "      restartPolicy: OnFailure",
	} {
		assert.ErrorContains(t, jobTarget(t, template).Validate(), want)
	}
}

const onCluster = `"ClusterName": "main", "Endpoint": "unused", "CertificateAuthority": "unused", `

func jobWithPod(spec string) string {
	return `{` + onCluster + `"Job": {"spec": {"template": {"spec": {` + spec + `}}}}}`
}

func TestWhatAJobCannotHonourIsRefusedAndNotSent(t *testing.T) {
	const batch = `{"JobName": "a", "JobQueue": "q", "JobDefinition": "a", `
	withContainer := func(fields string) string { return jobWithPod(`"containers": [{"name": "a", ` + fields + `}]`) }
	request := func(method, path string) string {
		return `{` + onCluster + `"Method": "` + method + `", "Path": "` + path + `"}`
	}
	caller, api := withJobs(t, Options{})
	for _, test := range []struct{ resource, parameters, want string }{
		{"ecs:runTask", `{"TaskDefinition": "a", "Overrides": {"TaskRoleArn": "` + testRole + `"}}`, "TaskRoleArn"},
		{"ecs:runTask", `{"TaskDefinition": "a", "Overrides": {"ContainerOverrides": [{"EnvironmentFiles": [{"Type": "s3", "Value": "a"}]}]}}`, "EnvironmentFiles"},
		{"ecs:runTask", `{"TaskDefinition": "a", "Overrides": {"Cpu": "much"}}`, "not an amount of cpu"},
		{"aws-sdk:ecs:runTask", `{"TaskDefinition": "a", "Count": 2}`, "Count must be 1"},
		{"batch:submitJob", batch + `"ArrayProperties": {"Size": 2}}`, "ArrayProperties"},
		{"batch:submitJob", batch + `"DependsOn": [{"JobId": "a"}]}`, "DependsOn"},
		{"batch:submitJob", batch + `"RetryStrategy": {"Attempts": 3}}`, "Attempts must be 1"},
		{"eks:runJob", `{` + onCluster + `"Namespace": "kube-system", "Job": {}}`, "another namespace"},
		{"eks:runJob", `{` + onCluster + `"Job": {"metadata": {"namespace": "kube-system"}}}`, "another namespace"},
		{"eks:runJob", `{` + onCluster + `"Job": {"metadata": {"name": "../a"}}}`, "metadata.name"},
		{"eks:runJob", `{` + onCluster + `"Job": {"metadata": {"labels": {"stepstead/cluster": "other"}}}}`, "stepstead/cluster"},
		{"eks:runJob", `{` + onCluster + `"Job": {"spec": {"backoffLimit": 3}}}`, "backoffLimit"},
		{"eks:runJob", `{` + onCluster + `"Job": {"spec": {"template": {"metadata": {"labels": {"app": "db"}}}}}}`, "labels.app"},
		{"eks:runJob", jobWithPod(`"serviceAccountName": "admin"`), "serviceAccountName"},
		{"eks:runJob", jobWithPod(`"hostNetwork": true`), "hostNetwork"},
		{"eks:runJob", jobWithPod(`"volumes": [{"name": "a", "hostPath": {"path": "/"}}]`), "volumes"},
		{"eks:runJob", jobWithPod(`"initContainers": [{"name": "a", "image": "tools/a"}]`), "initContainers"},
		{"eks:runJob", jobWithPod(`"containers": [{"name": "a"}, {"name": "b"}]`), "more containers"},
		{"eks:runJob", withContainer(`"image": "other"`), "container.image"},
		{"eks:runJob", withContainer(`"image": "tools/a/b"`), "container.image"},
		{"eks:runJob", withContainer(`"command": ["sh"]`), "container.command"},
		{"eks:runJob", withContainer(`"args": "a b"`), "container.args"},
		{"eks:runJob", withContainer(`"securityContext": {"privileged": true}`), "privileged"},
		{"eks:runJob", withContainer(`"envFrom": [{"secretRef": {"name": "a"}}]`), "envFrom"},
		{"eks:runJob", withContainer(`"env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "a", "key": "b"}}}]`), "valueFrom"},
		{"eks:call", request("GET", "/api/v1/namespaces/jobs/secrets"), "can only"},
		{"eks:call", request("GET", "/api/v1/pods"), "can only"},
		{"eks:call", request("GET", "/api/v1/namespaces/jobs/pods/a/exec"), "can only"},
		{"eks:call", request("GET", "/api/v1/namespaces/kube-system/pods"), "another namespace"},
		{"eks:call", request("POST", "/apis/batch/v1/namespaces/jobs/jobs"), "can only"},
		{"eks:call", request("PATCH", "/apis/batch/v1/namespaces/jobs/jobs/a"), "can only"},
		{"eks:call", request("DELETE", "/apis/batch/v1/namespaces/jobs/jobs"), "can only"},
	} {
		assert.Contains(t, refusalBy(caller, test.resource, test.parameters), test.want, "at creation: %s", test.parameters)
		_, err := caller.Submit(t.Context(), callOf(t, test.resource, test.parameters))
		assert.ErrorAs(t, err, new(*asl.Failure))
		assert.ErrorContains(t, err, test.want)
	}
	assert.Empty(t, api.requests())
}

// refusalBy returns why a caller's server would not create a machine of one task, or "".
func refusalBy(caller *Caller, resource, parameters string) string {
	_, diagnostics := asl.Compile(oneTask(resource, parameters), asl.Options{CheckTask: caller.CheckTask})
	if err := diagnostics.Err(); err != nil {
		return err.Error()
	}
	return ""
}

func oneTask(resource, parameters string) string {
	return `{"StartAt": "A", "States": {"A": {"Type": "Task", "End": true, "Resource": "arn:aws:states:::` + resource + `", "Parameters": ` + parameters + `}}}`
}

func TestComputedPartsOfAJobAreLeftToRunTime(t *testing.T) {
	caller, _ := withJobs(t, Options{})
	for _, test := range [][2]string{
		{"ecs:runTask", `{"TaskDefinition": "a", "Overrides.$": "$"}`},
		{"ecs:runTask", `{"TaskDefinition": "a", "Overrides": {"Cpu.$": "$", "ContainerOverrides": [{"Name.$": "$", "Command.$": "$", "Memory.$": "$"}]}}`},
		{"batch:submitJob", `{"JobName": "a", "JobQueue": "q", "JobDefinition": "a", "Parameters.$": "$", "Timeout": {"AttemptDurationSeconds.$": "$"}}`},
		{"eks:runJob", `{` + onCluster + `"Namespace.$": "$", "Job.$": "$"}`},
		{"eks:runJob", jobWithPod(`"serviceAccountName": "etl", "containers": [{"image.$": "$", "command": ["sh"], "args.$": "$"}]`)},
		{"eks:call", `{` + onCluster + `"Method": "DELETE", "Path.$": "$"}`},
	} {
		assert.Empty(t, refusalBy(caller, test[0], test[1]), test[1])
	}
}

func TestRolesAreCheckedOnAJobsAWSName(t *testing.T) {
	const account = ":eu-west-1:123456789012:"
	for _, test := range []struct{ resource, parameters, action, arn, denied string }{
		{"ecs:runTask", `{"TaskDefinition": "arn:aws:ecs:us-east-1:999999999999:task-definition/NAME"}`, "ecs:RunTask", "ecs" + account + "task-definition/a:*", "ECS.AccessDeniedException"},
		{"batch:submitJob", `{"JobName": "a", "JobQueue": "q", "JobDefinition": "NAME:2"}`, "batch:SubmitJob", "batch" + account + "job-definition/a:2", "Batch.AWSBatchException"},
		{"eks:runJob", `{` + strings.Replace(onCluster, "main", "NAME", 1) + `"Job": {}}`, "eks:AccessKubernetesApi", "eks" + account + "cluster/a", "EKS.403"},
	} {
		caller, api := withJobs(t, Options{Roles: asWorker(t, allow(test.action, "arn:aws:"+test.arn))})
		_, err := caller.Submit(t.Context(), callOf(t, test.resource, strings.Replace(test.parameters, "NAME", "b", 1)))
		wantFailure(t, err, test.denied)
		assert.Empty(t, api.requests())
		mustSubmit(t, caller, callOf(t, test.resource, strings.Replace(test.parameters, "NAME", "a", 1)))
	}
}

func TestAJobIsNotSubmittedAgainOnceItMayHaveBeenRemoved(t *testing.T) {
	caller, _ := withJobs(t, Options{})
	call := callOf(t, "ecs:runTask", `{"TaskDefinition": "a"}`)
	assert.Nil(t, caller.Interrupted(call))
	call.StartedAt = time.Now().Add(-leastJobLife)
	wantFailure(t, caller.Interrupted(call), "ECS.SdkClientException")
}

func TestAnAbortDeletesTheJobThatHoldsAToken(t *testing.T) {
	caller, api := withJobs(t, Options{})
	call := callOf(t, "ecs:runTask.waitForTaskToken", `{"TaskDefinition": "a"}`)
	require.NoError(t, New(Options{NoAWS: true}).Cancel(t.Context(), call, nil), "a task on AWS is left alone")
	require.NoError(t, caller.Cancel(t.Context(), call, nil))
	got := api.last(t)
	assert.Equal(t, "DELETE /apis/batch/v1/namespaces/jobs/jobs/stepstead-"+call.Key+"?propagationPolicy=Background", got.method+" "+got.url.RequestURI())
}

func TestAJobsResultsFitTheServicesModels(t *testing.T) {
	caller, api := withJobs(t, Options{})
	api.answer = always(http.StatusOK, `{"metadata": {"creationTimestamp": "2030-01-01T00:00:00Z"},
		"spec": {"template": {"spec": {"containers": [{"name": "main", "image": "etl:1"}]}}},
		"status": {"completionTime": "2030-01-01T00:01:00Z", "conditions": [{"type": "Complete", "status": "True"}]}}`)
	const ecs, batch = `{"TaskDefinition": "a"}`, `{"JobName": "a", "JobQueue": "q", "JobDefinition": "a"}`
	for resource, parameters := range map[string]string{
		"ecs:runTask": ecs, "ecs:runTask.sync": ecs, "aws-sdk:ecs:runTask": ecs,
		"batch:submitJob": batch, "aws-sdk:batch:submitJob": batch, "batch:submitJob.sync": batch,
	} {
		call := callOf(t, resource, parameters)
		result, err := caller.Submit(t.Context(), call)
		if err == nil && call.Resource.Pattern.RunsJob() {
			result, err = caller.Poll(t.Context(), call, result)
		}
		require.NoError(t, err)
		target, err := resolve(call.Resource)
		require.NoError(t, err)
		shape := target.operation.Output
		if call.Resource.Pattern.RunsJob() {
			shape = target.action.job.(modelledJob).resultShape(target)
		}
		assert.Empty(t, unknownMembers(result.Value(), shape), resource)
		if call.Resource.Service != "ecs" { // whose times are numbers on AWS, though a mock's must be strings
			assert.NoError(t, CheckMock(call.Resource, result.Value(), ValidatePresent), resource)
		}
	}
}

// unknownMembers returns the members of a result that its shape lacks.
func unknownMembers(v any, shape *model.Shape) (names []string) {
	for _, element := range at[[]any](v, "") {
		names = append(names, unknownMembers(element, shape.Element.Shape)...)
	}
	for name, member := range at[*value.Object](v, "").All() {
		if known := shapeAt(shape, path(name)); known != nil {
			names = append(names, unknownMembers(member, known)...)
		} else if !strings.HasPrefix(name, "Sdk") {
			names = append(names, name)
		}
	}
	return names
}

func TestInAPodJobsUseItsOwnAPIServerAndItsLatestToken(t *testing.T) {
	api := &recorder{answer: always(http.StatusCreated, "{}")}
	server := httptest.NewTLSServer(api)
	t.Cleanup(server.Close)
	host, port, _ := net.SplitHostPort(server.Listener.Addr().String())
	t.Setenv("KUBERNETES_SERVICE_HOST", host)
	t.Setenv("KUBERNETES_SERVICE_PORT", port)
	dir, mounted := t.TempDir(), serviceAccountDir
	serviceAccountDir = secret.File(dir + "/")
	t.Cleanup(func() { serviceAccountDir = mounted })
	require.NoError(t, os.WriteFile(dir+"/ca.crt", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))

	caller := New(Options{Unchecked: true, Jobs: NewJobs(map[string]JobTarget{"*": jobTarget(t, jobTemplate)})})
	for _, token := range []string{"first", "second"} {
		require.NoError(t, os.WriteFile(dir+"/token", []byte(token), 0o600))
		mustSubmit(t, caller, callOf(t, "ecs:runTask", `{"TaskDefinition": "a"}`))
		assert.Equal(t, "Bearer "+token, api.last(t).header.Get("Authorization"))
	}
}

package deploy

import (
	"cmp"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/integration/mapping"
	"github.com/stepstead/stepstead/internal/secret"
	"github.com/stepstead/stepstead/internal/service/config"
	"github.com/stepstead/stepstead/internal/task"
	"github.com/stepstead/stepstead/internal/testenv"
)

const (
	withTaskJobs = "--values=e2e/deploy/testdata/taskjobs.yaml"
	jobsPath     = "/apis/batch/v1/namespaces/jobs/jobs/"
	podsPath     = "/api/v1/namespaces/jobs/pods/"
	cluster      = `"ClusterName": "etl-cluster", "Endpoint": "https://eks.invalid", "CertificateAuthority": "unused"`
)

// A jobsTest calls as a release of the chart would: with its settings, its template and its account's token.
type jobsTest struct {
	*testing.T
	k      *kubernetes
	caller *integration.Caller
	token  string // the file
}

func testJobs(t *testing.T, k *kubernetes) {
	k.createNamespace(t, "jobs")
	check(t, k.install(t, "etl", "stepstead", selfHosted, withTaskJobs))
	dir := render(t, "stepstead", selfHosted, withTaskJobs).get(t, "ConfigMap", "stepstead-worker").Data.write(t)
	settings, err := config.LoadFile(nil, filepath.Join(dir, "stepstead.yaml"), nil)
	check(t, err)
	target, token := settings.Jobs["etl-*"], filepath.Join(dir, "token")
	target.Kubernetes.Server, target.Kubernetes.Token = mapping.URL(k.url), secret.Value{File: secret.File(token)}
	target.Kubernetes.CAFile, target.Kubernetes.Images = secret.File(filepath.Join(filepath.Dir(k.config), "tls.crt")), []string{"tools.example.com/*"}
	caller := integration.New(integration.Options{Unchecked: true, NoAWS: true, Jobs: integration.NewJobs(map[string]integration.JobTarget{"etl-*": target})})
	for name, test := range map[string]func(jobsTest){
		"an ECS task": testECSTask, "a Batch job": testBatchJob, "ends": testEndsOfAJob, "an EKS cluster": testEKSCluster, "no rights": testJobWithoutRights,
	} {
		t.Run(name, func(t *testing.T) {
			j := jobsTest{t, k, caller, token}
			j.signInAs("stepstead")
			testenv.Await(t, "the Role", func() bool {
				_, err := caller.Submit(t.Context(), j.call("eks:call", `{`+cluster+`, "Method": "GET", "Path": "`+jobsPath+`"}`))
				return err == nil
			})
			test(j)
		})
	}
}

func (j jobsTest) signInAs(account string) {
	token := j.admin(http.MethodPost, "/api/v1/namespaces/etl/serviceaccounts/"+account+"/token", `{"spec": {}}`)
	require.NoError(j, os.WriteFile(j.token, []byte(textAt(token, "status.token")), 0o600))
}

func (j jobsTest) admin(method, path, body string) any {
	j.Helper()
	text, err := j.k.request(method, path, body)
	require.NoError(j, err)
	return value.FromText(text)
}

func textAt(v any, path string) string {
	for step := range strings.SplitSeq(path, ".") {
		if list, _ := v.([]any); step == "0" && len(list) > 0 {
			v = list[0]
		} else {
			v, _ = value.Member[any](v, step)
		}
	}
	return value.AsText(v)
}

func (j jobsTest) call(resource, parameters string) task.Call {
	parsed, err := asl.ParseResource("arn:aws:states:::" + resource)
	require.NoError(j, err)
	return task.Call{
		Resource: parsed, Parameters: parameters, Key: uuid.NewString(), StartedAt: time.Now(),
		State: "Load it", ExecutionARN: "arn:aws:states:eu-west-1:123456789012:execution:etl:1", Region: "eu-west-1",
	}
}

// submit also submits again, as after a crash, and checks that this starts no second Job.
func (j jobsTest) submit(call task.Call) (submitted *value.Doc, job any) {
	j.Helper()
	_, err := j.caller.Submit(j.Context(), call)
	require.NoError(j, err)
	require.Nil(j, j.caller.Interrupted(call))
	submitted, err = j.caller.Submit(j.Context(), call)
	require.NoError(j, err)
	jobs, _ := value.Member[[]any](j.admin(http.MethodGet, jobsPath+"?labelSelector=stepstead/attempt="+call.Key, ""), "items")
	require.Len(j, jobs, 1)
	assert.Equal(j, "0 Never", textAt(jobs[0], "spec.backoffLimit")+" "+textAt(jobs[0], "spec.template.spec.restartPolicy"))
	return submitted, jobs[0]
}

// play does the work of the Job controller and the kubelet: it gives a Job's container a state, and the Job an end.
func (j jobsTest) play(job any, state, end string) {
	name := textAt(job, "metadata.name")
	if state != "" {
		pod := `{"metadata": {"name": "` + name + `", "labels": ` + textAt(job, "spec.template.metadata.labels") + `}, "spec": ` + textAt(job, "spec.template.spec")
		j.admin(http.MethodPost, podsPath, pod+`}`)
		j.admin(http.MethodPatch, podsPath+name+"/status", `{"status": {"containerStatuses": [{"name": "main", "state": `+state+`}]}}`)
	}
	const at = `"2030-01-01T00:00:00Z"`
	switch end {
	case "":
	case "Complete":
		j.admin(http.MethodPatch, jobsPath+name+"/status", `{"status": {"startTime": `+at+`, "completionTime": `+at+`, "succeeded": 1,
			"conditions": [{"type": "SuccessCriteriaMet", "status": "True"}, {"type": "Complete", "status": "True"}]}}`)
	default:
		j.admin(http.MethodPatch, jobsPath+name+"/status", `{"status": {"startTime": `+at+`, "failed": 1, "conditions": [
			{"type": "FailureTarget", "status": "True"}, {"type": "Failed", "status": "True", "reason": "`+end+`", "message": "`+end+`"}]}}`)
	}
}

func (j jobsTest) poll(call task.Call, submitted *value.Doc) any {
	j.Helper()
	result, err := j.caller.Poll(j.Context(), call, submitted)
	require.NoError(j, err)
	if result == nil {
		return nil
	}
	return result.Value()
}

func (j jobsTest) wantGone(job any) {
	j.Helper()
	// A Job whose pods were left behind would still be there, waiting for the collector to orphan them.
	_, err := j.k.request(http.MethodGet, jobsPath+textAt(job, "metadata.name"), "")
	assert.ErrorContains(j, err, "404")
}

const mainContainer = "spec.template.spec.containers.0."

func testECSTask(j jobsTest) {
	const parameters = `{"Cluster": "main", "TaskDefinition": "arn:aws:ecs:us-east-1:111111111111:task-definition/etl-rows:3", "LaunchType": "FARGATE",
		"Tags": [{"Key": "a", "Value": "b"}], "Overrides": {"Memory": "2 GB", "ContainerOverrides": [{"Name": "RowsContainer", "Cpu": 512, "MemoryReservation": 256,
		"Command": ["echo", "$(PASSWORD)"], "Environment": [{"Name": "MODE", "Value": "$$(PASSWORD)"}, {"Name": "ROW", "Value": {"id": 7}}]}]}}`
	call := j.call("ecs:runTask.sync", parameters)
	submitted, job := j.submit(call)
	assert.Equal(j, "stepstead-"+call.Key, textAt(job, "metadata.name"))
	assert.Equal(j, "registry.example.com/etl-rows:1", textAt(job, mainContainer+"image"))
	assert.JSONEq(j, `["echo", "$$(PASSWORD)"]`, textAt(job, mainContainer+"args"))
	assert.Contains(j, textAt(job, mainContainer+"env"), `{"name":"MODE","value":"$$$$(PASSWORD)"},{"name":"ROW","value":"{\"id\":7}"}]`)
	assert.JSONEq(j, `{"limits": {"cpu": "500m", "memory": "2Gi"}, "requests": {"cpu": "500m", "memory": "256Mi"}}`, textAt(job, mainContainer+"resources"))
	assert.Nil(j, j.poll(call, submitted))
	j.play(job, `{"terminated": {"exitCode": 0}}`, "Complete")
	result := j.poll(call, submitted)
	for path, want := range map[string]string{
		"TaskArn": textAt(submitted.Value(), "Tasks.0.TaskArn"), "LastStatus": "STOPPED", "StopCode": "EssentialContainerExited",
		"Containers.0.ExitCode": "0", "StoppedAt": "1893456000000", "ClusterArn": "arn:aws:ecs:eu-west-1:123456789012:cluster/main",
	} {
		assert.Equal(j, want, textAt(result, path), path)
	}

	for _, resource := range []string{"ecs:runTask.waitForTaskToken", "aws-sdk:ecs:runTask"} {
		submitted, _ = j.submit(j.call(resource, parameters))
		assert.Equal(j, "PENDING", textAt(submitted.Value(), "Tasks.0.LastStatus"))
	}
	_, err := j.caller.Submit(j.Context(), j.call("ecs:runTask", `{"TaskDefinition": "etl-a", "Overrides": {"ContainerOverrides": [{"Memory": 1, "MemoryReservation": 2}]}}`))
	assert.ErrorContains(j, err, "ECS.InvalidParameterException: Kubernetes: ")
}

func testBatchJob(j jobsTest) {
	call := j.call("batch:submitJob.sync", `{"JobName": "rows", "JobQueue": "q", "JobDefinition": "etl-rows:2", "Parameters": {"day": "$(PASSWORD)"},
		"Timeout": {"AttemptDurationSeconds": 60}, "ContainerOverrides": {"ResourceRequirements": [{"Type": "VCPU", "Value": "0.25"}, {"Type": "GPU", "Value": "1"}]}}`)
	submitted, job := j.submit(call)
	assert.JSONEq(j, `["load", "$$(PASSWORD)"]`, textAt(job, mainContainer+"args"))
	assert.JSONEq(j, `{"cpu": "250m", "nvidia.com/gpu": "1"}`, textAt(job, mainContainer+"resources.limits"))
	assert.Equal(j, "60", textAt(job, "spec.activeDeadlineSeconds"))
	assert.Nil(j, j.poll(call, submitted))
	j.play(job, "", "Complete") // its pod has been collected already
	result := j.poll(call, submitted)
	assert.Equal(j, "SUCCEEDED 0 rows "+call.Key, textAt(result, "Status")+" "+textAt(result, "Container.ExitCode")+" "+textAt(result, "JobName")+" "+textAt(result, "JobId"))
}

func testEndsOfAJob(j jobsTest) {
	for resource, parameters := range map[string]string{
		"ecs:runTask.sync":     `{"TaskDefinition": "etl-a"}`,
		"batch:submitJob.sync": `{"JobName": "a", "JobQueue": "q", "JobDefinition": "etl-a"}`,
	} {
		for _, test := range []struct{ state, end, cause string }{
			{`{"terminated": {"exitCode": 137, "reason": "OOMKilled"}}`, "BackoffLimitExceeded", `"ExitCode":137`},
			{`{"terminated": {"exitCode": 0}}`, "DeadlineExceeded", `Reason":"DeadlineExceeded"`},
			{`{"waiting": {"reason": "ImagePullBackOff", "message": "no such image"}}`, "", "ImagePullBackOff: no such image"},
		} {
			call := j.call(resource, parameters)
			submitted, job := j.submit(call)
			j.play(job, test.state, test.end)
			_, err := j.caller.Poll(j.Context(), call, submitted)
			assert.ErrorContains(j, err, "States.TaskFailed: ")
			assert.ErrorContains(j, err, test.cause)
			if test.end == "" {
				j.wantGone(job)
			}
		}
		call := j.call(resource, parameters)
		submitted, job := j.submit(call)
		for range 2 {
			require.NoError(j, j.caller.Cancel(j.Context(), call, submitted))
		}
		j.wantGone(job)
		_, err := j.caller.Poll(j.Context(), call, submitted)
		assert.ErrorContains(j, err, "the job is missing")

		call = j.call("aws-sdk:"+strings.Replace(resource, ".sync", ".waitForTaskToken", 1), parameters)
		submitted, job = j.submit(call)
		require.NoError(j, j.caller.Cancel(j.Context(), call, submitted))
		j.wantGone(job)
	}
}

func testEKSCluster(j jobsTest) {
	const parameters = `{` + cluster + `, "LogOptions": {"RetrieveLogs": true}, "Job": {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "pi"},
		"spec": {"backoffLimit": 0, "template": {"metadata": {"name": "pi"}, "spec": {"restartPolicy": "Never",
		"containers": [{"name": "perl", "image": "tools.example.com/perl", "command": ["perl", "$(PASSWORD)"]}]}}}}}`
	call := j.call("eks:runJob.sync", parameters)
	submitted, job := j.submit(call)
	assert.Equal(j, `pi tools.example.com/perl ["perl","$$(PASSWORD)"] `, strings.Join([]string{
		textAt(job, "metadata.name"), textAt(job, mainContainer+"image"), textAt(job, mainContainer+"command"), textAt(job, mainContainer+"args"),
	}, " "))
	_, err := j.caller.Submit(j.Context(), j.call("eks:runJob.sync", parameters))
	assert.ErrorContains(j, err, "EKS.409", "another attempt's Job has the name")
	assert.Nil(j, j.poll(call, submitted))
	j.play(job, `{"terminated": {"exitCode": 0}}`, "Complete")
	assert.JSONEq(j, `{"log": ""}`, textAt(j.poll(call, submitted), "logs.pods.pi.containers.perl"))

	ask := func(method, path, query string) (any, error) {
		reply, err := j.caller.Submit(j.Context(), j.call("eks:call",
			`{`+cluster+`, "Method": "`+method+`", "Path": "`+path+`", "QueryParameters": {`+cmp.Or(query, `"propagationPolicy": "Background"`)+`}}`))
		if err != nil {
			return nil, err
		}
		return reply.Value(), nil
	}
	_, other := j.submit(j.call("ecs:runTask.waitForTaskToken", `{"TaskDefinition": "etl-a"}`))
	list, err := ask(http.MethodGet, "/apis/batch/v1/namespaces/default/jobs", `"labelSelector": ["stepstead/attempt"]`)
	require.NoError(j, err)
	assert.Equal(j, "pi", textAt(list, "ResponseBody.items.0.metadata.name"))
	assert.NotContains(j, value.Format(list), textAt(other, "metadata.name"))
	for _, method := range []string{http.MethodGet, http.MethodDelete} {
		_, err = ask(method, jobsPath+textAt(other, "metadata.name"), "")
		assert.ErrorContains(j, err, "was not made by eks:runJob")
	}
	_, err = ask(http.MethodDelete, "/apis/batch/v1/namespaces/default/jobs/pi", "")
	require.NoError(j, err)
	j.wantGone(job)

	call = j.call("eks:runJob.sync", `{`+cluster+`, "Job": {"metadata": {"generateName": "pi-"}}}`)
	submitted, job = j.submit(call)
	require.NoError(j, j.caller.Cancel(j.Context(), call, submitted))
	j.wantGone(job)
}

func testJobWithoutRights(j jobsTest) {
	call := j.call("ecs:runTask.sync", `{"TaskDefinition": "etl-a"}`)
	submitted, _ := j.submit(call)
	j.signInAs("default")
	_, err := j.caller.Poll(j.Context(), call, submitted)
	assert.ErrorAs(j, err, new(*task.Denied))
	_, err = j.caller.Submit(j.Context(), j.call("ecs:runTask", call.Parameters))
	assert.ErrorContains(j, err, "ECS.AccessDeniedException: Kubernetes: ")
}

func TestTheChartGivesATokenOnlyForTaskJobs(t *testing.T) {
	t.Parallel()
	const token = `"automountServiceAccountToken":true`
	for _, o := range render(t, "stepstead", selfHosted, withTaskJobs).ofKind("Deployment", "Job") {
		assert.Equal(t, o.Kind == "Deployment", strings.Contains(strings.ReplaceAll(o.json, " ", ""), token), o.Metadata.Name)
	}
	for _, o := range render(t, "stepstead", selfHosted) {
		assert.NotContains(t, strings.ReplaceAll(o.json, " ", ""), token)
		assert.NotEqual(t, "Role", o.Kind)
	}
	_, err := try(helm(t, "template", "stepstead", "helm", selfHosted, withTaskJobs, "--namespace=jobs"))
	wantError(t, err, "namespace of their own")
}

package e2e

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/aws/aws-sdk-go-v2/service/sfn/types"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/api/apitest"
)

func TestALimitCoversEveryKindOfCallAndAPauseHoldsThem(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	s.write(t, "stepstead.yaml", siteSettings+fmt.Sprintf("functions: {'bill-*': {url: '%s/bill', max-concurrency: 1}}\n", s.cloud.url))
	var inFlight atomic.Int32
	bill := s.cloud.endpoint("/bill", func(w http.ResponseWriter, r *http.Request, call submission) {
		if inFlight.Add(1) > 1 {
			t.Errorf("the call with %s came during another", call.body)
		}
		time.Sleep(50 * time.Millisecond)
		inFlight.Add(-1)
		echo(w, r, call)
	})
	s.start(t, "serve")
	worker := s.start(t, "worker")
	command := func(words ...string) *process {
		words = append([]string{"AWS_ACCESS_KEY_ID=" + accessKeyID, "AWS_SECRET_ACCESS_KEY=" + siteSecret}, words...)
		return s.command(t, append(words, "--endpoint", *s.api.Options().BaseEndpoint, "--region", region)...)
	}
	const sendsEvent = `{"Type": "Task", "Resource": "arn:aws:states:::lambda:invoke", "End": true,
		"Parameters": {"FunctionName": "bill-event", "InvocationType": "Event", "Payload": {}}}`
	machine := s.create(t, types.StateMachineTypeStandard, `{"StartAt": "All", "States": {"All": {"Type": "Parallel", "End": true, "Branches": [`+chain("bill-a")+`,
		{"StartAt": "Event", "States": {"Event": `+sendsEvent+`}},
		{"StartAt": "Each", "States": {"Each": {"Type": "Map", "End": true, "ItemProcessor": {"ProcessorConfig": {"Mode": "DISTRIBUTED", "ExecutionType": "EXPRESS"},
			`+chain("bill-b")[1:]+`}}}]}}}`)
	name := arn.Of(*machine).Name()
	command("pause", name).wantExit(t, 0, "is paused, and has no cap")
	command("cap", name, "2").wantExit(t, 0, "is paused, and has a cap of 2")
	for range 3 {
		_, err := s.api.StartExecution(t.Context(), &sfn.StartExecutionInput{StateMachineArn: machine, Input: new("[1, 2]")})
		check(t, err)
	}
	worker.awaitMetric(t, `stepstead_executions_held_up\{reason="pause"\} 2\n`)
	command("machines").wantExit(t, 0, name+` +3 +0 +0 +- +paused, cap 2 \(1 waiting\)`)
	bill.wantCount(t, 0)

	command("resume", name).wantExit(t, 0, "is not paused")
	bill.await(t, 1)
	s.runAs(t, types.StateMachineTypeExpress, chain("bill-c"), "7")
	tested, err := s.api.TestState(t.Context(), &sfn.TestStateInput{
		RoleArn: new(roleARN), Definition: new(`{"Type": "Task", "Resource": "` + functionARNPrefix + `bill-d", "End": true}`),
	}, apitest.SameHost)
	if check(t, err); tested.Status != types.TestExecutionStatusSucceeded {
		t.Errorf("TestState gives %s", tested.Status)
	}
	bill.await(t, 3*4+2)
	worker.awaitMetric(t, `stepstead_machine_executions_closed_total\{[^}]*machine="`+name+`"[^}]*"SUCCEEDED"\} 3\n`)
}

func TestAConnectionHasItsLimit(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	s.write(t, "stepstead.yaml", siteSettings+"connections: {courier: {hosts: ['"+s.cloud.url+"'], networks: [127.0.0.0/8], max-concurrency: 1}}\n")
	gate := make(chan struct{})
	ship := s.cloud.endpoint("/ship", after(gate, echo))
	s.start(t, "serve")
	worker := s.start(t, "worker")
	ships := `{"StartAt": "Ship", "States": {"Ship": {"Type": "Task", "Resource": "arn:aws:states:::http:invoke", "OutputPath": "$.StatusCode", "End": true,
		"Parameters": {"ApiEndpoint": "` + s.cloud.url + `/ship", "Method": "POST", "RequestBody": {},
			"Authentication": {"ConnectionArn": "arn:aws:events:us-east-1:123456789012:connection/courier/id"}}}}}`
	first := s.run(t, ships, "{}")
	ship.await(t, 1)
	second := s.run(t, ships, "{}")
	worker.awaitMetric(t, `stepstead_executions_held_up\{reason="limit"\} 1\n`)
	ship.wantCount(t, 1)
	close(gate)
	first.wantOutput(t, "200")
	second.wantOutput(t, "200")
}

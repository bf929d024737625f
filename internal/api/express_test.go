package api_test

import (
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/aws/aws-sdk-go-v2/service/sfn/types"

	"github.com/stepstead/stepstead/internal/api"
	"github.com/stepstead/stepstead/internal/api/apitest"
	"github.com/stepstead/stepstead/internal/engine/express"
)

// newExpressService returns a service that has a runner, and a client that leaves "sync-" off its host.
func newExpressService(t *testing.T, options express.Options) *service {
	t.Helper()
	s := newService(t)
	options.Engine, options.WorkerID = s.engine, must(s.engine.NewLease(t.Context())).WorkerID()
	runner := express.New(options)
	var running sync.WaitGroup
	running.Go(func() { runner.Run(t.Context()) })
	listener := httptest.NewServer(api.New(api.Options{Engine: s.engine, Express: runner, Triggers: s.triggers}))
	t.Cleanup(func() { running.Wait(); listener.Close() })

	s.url = listener.URL
	s.Client = sfn.New(s.clientIn("us-east-1").Options(), apitest.SameHost)
	return s
}

func (s *service) createExpress(name, definition string) string {
	in := creation(name, definition)
	in.Type = types.StateMachineTypeExpress
	return *must(s.CreateStateMachine(s.t.Context(), in)).StateMachineArn
}

func TestStartSyncExecution(t *testing.T) {
	s := newExpressService(t, express.Options{})
	in := &sfn.StartSyncExecutionInput{StateMachineArn: new(s.createExpress("echo", passes)), Name: new("one"), Input: new("[1]")}
	out := must(s.StartSyncExecution(t.Context(), in))
	wantEqual(t, "a success", []string{string(out.Status), *out.Name, *out.Input, *out.Output}, []string{"SUCCEEDED", "one", "[1]", "[1]"})
	if !strings.HasPrefix(*out.ExecutionArn, arnPrefix+"express:echo:one:") || out.StopDate.Before(*out.StartDate) {
		t.Errorf("%s ran from %v to %v", *out.ExecutionArn, out.StartDate, out.StopDate)
	}

	in.IncludedData = types.IncludedDataMetadataOnly
	if out = must(s.StartSyncExecution(t.Context(), in)); out.Input != nil || out.Output != nil || out.OutputDetails.Included {
		t.Errorf("METADATA_ONLY gives input %q and output %q", aws.ToString(out.Input), aws.ToString(out.Output))
	}

	out = must(s.StartSyncExecution(t.Context(), &sfn.StartSyncExecutionInput{StateMachineArn: new(s.createExpress("fails", fails))}))
	wantEqual(t, "a failure", []string{string(out.Status), *out.Error, *out.Cause}, []string{"FAILED", "Declined", "No funds"})

	in.StateMachineArn = new(s.create("standard", passes))
	wantRefusal(t, failure(s.StartSyncExecution(t.Context(), in)), "StateMachineTypeNotSupported", "")
}

func TestExpressStartsAreNeverDeduplicatedButAreThrottled(t *testing.T) {
	s := newExpressService(t, express.Options{MaxRunning: 2, Grace: 1})
	machine := s.createExpress("slow", waits)
	if first, second := s.start(machine, "same"), s.start(machine, "same"); first == second {
		t.Errorf("two starts share the ARN %s", first)
	}
	wantRefusal(t, failure(s.StartExecution(t.Context(), &sfn.StartExecutionInput{StateMachineArn: &machine})), "ThrottlingException", "")
	wantRefusal(t, failure(s.StartSyncExecution(t.Context(), &sfn.StartSyncExecutionInput{StateMachineArn: &machine})), "ThrottlingException", "")
}

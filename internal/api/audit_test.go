package api_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/aws/aws-sdk-go-v2/service/sfn/types"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/api"
	"github.com/stepstead/stepstead/internal/api/apitest"
	"github.com/stepstead/stepstead/internal/auth"
	"github.com/stepstead/stepstead/internal/task"
)

func TestTheAuditLogSaysWhoStartedApprovedAndRead(t *testing.T) {
	ctx, payload := t.Context(), new(`"`+private+`"`)
	s, logs := newGuardedService(t)
	activity := s.createActivity("ship")
	machine := s.create("orders", works(activity))
	logs.TakeAll()
	want := func(entries ...string) {
		t.Helper()
		if logged := fmt.Sprint(logs.All()); strings.Contains(logged, private) {
			t.Errorf("the log has a payload: %s", logged)
		}
		wantEqual(t, "log", audited(logs, "keyId", "operation", "resource", "execution", "outcome"), entries)
	}

	unnamed := must(s.StartExecution(ctx, &sfn.StartExecutionInput{StateMachineArn: &machine, Input: payload})).ExecutionArn
	want("change admin StartExecution " + machine + " " + *unnamed + " Succeeded")

	s.run(machine, "a")
	logs.TakeAll()
	task := must(s.engine.TakeActivityTask(ctx, activity, "packer"))
	must(s.SendTaskHeartbeat(ctx, &sfn.SendTaskHeartbeatInput{TaskToken: &task.Token}))
	must(s.SendTaskSuccess(ctx, &sfn.SendTaskSuccessInput{TaskToken: &task.Token, Output: payload}))
	if task.State == "" || logs.FilterField(zap.String("state", task.State)).Len() != 2 {
		t.Errorf("logged %v, want the state %q twice", logs.All(), task.State)
	}
	wantRefusal(t, failure(s.SendTaskFailure(ctx, &sfn.SendTaskFailureInput{TaskToken: &task.Token, Cause: payload})), "TaskTimedOut", "")
	want("change admin SendTaskHeartbeat * "+orderARN+" Succeeded", "change admin SendTaskSuccess * "+orderARN+" Succeeded",
		"change admin SendTaskFailure * "+orderARN+" TaskTimedOut")

	must(s.DescribeExecution(ctx, &sfn.DescribeExecutionInput{ExecutionArn: unnamed, IncludedData: types.IncludedDataMetadataOnly}))
	must(s.ListExecutions(ctx, &sfn.ListExecutionsInput{StateMachineArn: &machine}))
	want()
	must(s.DescribeExecution(ctx, &sfn.DescribeExecutionInput{ExecutionArn: unnamed}))
	must(s.GetExecutionHistory(ctx, &sfn.GetExecutionHistoryInput{ExecutionArn: unnamed}))
	_, _, err := s.post("Stepstead.TraceExecution", `{"executionArn": "`+*unnamed+`", "eventIds": [1]}`, signedBy(admin))
	wantEqual(t, "error", err, nil)
	want(pluck([]string{"DescribeExecution", "GetExecutionHistory", "TraceExecution"}, func(operation string) string {
		return "read admin " + operation + " " + *unnamed + " <nil> Succeeded"
	})...)
}

func TestRemovingAKeyEndsItsLongPoll(t *testing.T) {
	path := apitest.WriteKeys(t, admin)
	keys := must(auth.LoadKeys(path))
	go keys.Watch(t.Context(), zap.NewNop())
	s := newService(t, func(o *api.Options) { o.Keys = keys })
	_, _, err := s.post("AWSStepFunctions.CreateActivity", `{"name": "ship"}`, signedBy(admin))
	wantEqual(t, "error", err, nil)
	caller, _, _ := keys.Lookup(admin.ID)
	must(0, os.WriteFile(path, []byte("keys: []"), 0o600))

	// The poll has passed its checks by the time that the key goes. Left alone it would last a minute.
	ended := make(chan error, 1)
	go func() {
		client := s.server.Client(httptest.NewRequest(http.MethodPost, "/", nil), caller, "us-east-1")
		ended <- failure(client.Post(t.Context(), "AWSStepFunctions.GetActivityTask", []byte(`{"activityArn": "`+shipARN+`"}`)))
	}()
	revoked := make(chan struct{})
	caller.OnRevocation(func() { close(revoked) })
	<-revoked
	select {
	case err := <-ended:
		wantEqual(t, "error", err, nil)
	case <-time.After(30 * time.Second):
		t.Error("the poll outlived its key")
	}
}

func TestTheAuditLogHasTheResponsesRequestID(t *testing.T) {
	s, logs := newGuardedService(t)
	created := must(s.CreateActivity(t.Context(), &sfn.CreateActivityInput{Name: new("ship")}))
	requestID, _ := awsmiddleware.GetRequestIDMetadata(created.ResultMetadata)
	wantEqual(t, "log", audited(logs, "requestId", "account", "outcome"), []string{"change " + requestID + " 123456789012 Succeeded"})

	// Someone has swapped the id and the secret.
	_, _, _ = s.post(listMachines, "{}", signedAt(time.Now(), aws.Credentials{AccessKeyID: private, SecretAccessKey: "admin"}))
	if logged := fmt.Sprint(pluck(logs.All(), observer.LoggedEntry.ContextMap)); logs.Len() != 1 || strings.Contains(logged, private) {
		t.Errorf("logged %s, want one denial without the id", logged)
	}
}

// whoCalls answers each task with whether it would act as somebody.
type whoCalls struct{ task.Caller }

func (whoCalls) Submit(ctx context.Context, _ task.Call) (*value.Doc, error) {
	ok := auth.CallerOf(ctx) != auth.Caller{}
	return value.ParseDoc(strconv.FormatBool(ok))
}

package temporal

import (
	"context"
	"encoding/json"
	"testing"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.uber.org/zap"

	"github.com/stepstead/stepstead/codec/payload"
	"github.com/stepstead/stepstead/internal/devserver"
	"github.com/stepstead/stepstead/internal/engine/enginetest"
	"github.com/stepstead/stepstead/internal/secret"
	"github.com/stepstead/stepstead/internal/testenv"
	"github.com/stepstead/stepstead/internal/trigger"
	"github.com/stepstead/stepstead/worker"
	"github.com/stepstead/stepstead/workflows"
)

func TestTheWorkflowOfANexusOperationReplays(t *testing.T) {
	t.Parallel()
	// The endpoint has the key of the kept histories, so the installation needs another.
	own := *settings
	own.KeyFile, own.Nexus = "", map[string]trigger.EndpointSettings{
		"shop": {Role: enginetest.NewCreation("", "").Revision.RoleARN, KeyFile: secret.File(settings.KeyFile)},
	}
	stack, err := devserver.StartStack(t.Context(), devserver.StackOptions{Config: &own, Throwaway: true, Logger: zap.NewNop()})
	check(t, err)
	t.Cleanup(func() { check(t, stack.Stop(context.WithoutCancel(t.Context()))) })
	options := client.Options{HostPort: stack.Temporal.Address(), Logger: worker.SDKLogger(zap.NewNop())}
	payload.Configure(&options, shared.keyring)
	temporal, err := client.Dial(options)
	check(t, err)
	t.Cleanup(temporal.Close)

	for name, c := range map[string]struct {
		state string
		want  enumspb.EventType
	}{
		"OperationSucceeds":    {`"Type":"Wait","Seconds":1,"End":true`, enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED},
		"OperationFails":       {`"Type":"Fail","Error":"Declined"`, enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_FAILED},
		"OperationIsCancelled": {`"Type":"Wait","Seconds":3600,"End":true`, enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_CANCELED},
	} {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			saved, err := stack.Service.Store.CreateMachine(ctx, enginetest.NewCreation(name, `{"StartAt":"Only","States":{"Only":{`+c.state+`}}}`))
			check(t, err)
			_, err = temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{ID: name, TaskQueue: worker.EndpointQueue("shop")},
				workflows.OperationName, workflows.OperationInput{MachineARN: saved.Revision.MachineARN, Input: json.RawMessage(`{"n":1}`)})
			check(t, err)
			if c.want == enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_CANCELED {
				testenv.Await(t, "the workflow to wait for the execution", func() bool {
					history, err := worker.FetchHistory(ctx, temporal, name, "")
					return err == nil && run(history.GetEvents()).count(enumspb.EVENT_TYPE_TIMER_STARTED) > 0
				})
				check(t, temporal.CancelWorkflow(ctx, name, ""))
			}
			e := &execution{driver: driver{temporal: temporal, keyring: shared.keyring}, t: t}
			wantClosedAs(t, e.keep(e.withDescendants(name, ""))[0], c.want)
		})
	}
}

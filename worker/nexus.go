package worker

import (
	"context"
	"fmt"
	"time"

	"github.com/nexus-rpc/sdk-go/nexus"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporalnexus"
	temporalworker "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/stepstead/stepstead/activities"
	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/codec/payload"
	"github.com/stepstead/stepstead/internal/trigger"
	"github.com/stepstead/stepstead/workflows"
)

// The names by which native workflows call an endpoint.
const nexusService, nexusOperation = "stepstead", "StartExecution"

// EndpointQueue returns the task queue that a Nexus endpoint must target.
func EndpointQueue(name string) string { return "stepstead-nexus-" + name }

// ServeEndpoint answers a Nexus endpoint's operations until stop is called. The client must have the endpoint's
// own codec. Stop waits for the Express executions in flight, for up to grace.
func ServeEndpoint(temporal client.Client, endpoint *trigger.Endpoint, grace time.Duration) (stop func(), err error) {
	queue := EndpointQueue(endpoint.Name)
	service := nexus.NewService(nexusService)
	service.MustRegister(temporalnexus.NewWorkflowRunOperation(nexusOperation, workflows.Operation,
		func(_ context.Context, in workflows.OperationInput, request nexus.StartOperationOptions) (client.StartWorkflowOptions, error) {
			if arn.Of(in.MachineARN).Kind() != arn.StateMachine || request.RequestID == "" {
				return client.StartWorkflowOptions{}, nexus.NewHandlerErrorf(nexus.HandlerErrorTypeBadRequest,
					"the request needs an id, and stateMachineArn must be the ARN of a state machine, a version or an alias")
			}
			// Temporal repeats a request with the same id, and a workflow's id is what names its execution.
			return client.StartWorkflowOptions{
				ID: queue + "/" + request.RequestID, WorkflowIDReusePolicy: enumspb.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
			}, nil
		}))
	polling := temporalworker.New(temporal, queue, temporalworker.Options{DeadlockDetectionTimeout: payload.DeadlockTimeout, WorkerStopTimeout: grace})
	polling.RegisterNexusService(service)
	polling.RegisterWorkflowWithOptions(workflows.Operation, workflow.RegisterOptions{Name: workflows.OperationName})
	activities.RegisterEndpoint(polling, endpoint)
	if err := polling.Start(); err != nil {
		return nil, fmt.Errorf("start the Temporal worker for the Nexus endpoint %s: %w", endpoint.Name, err)
	}
	return polling.Stop, nil
}

package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	taskqueuepb "go.temporal.io/api/taskqueue/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.uber.org/zap"
	"google.golang.org/grpc/codes"

	"github.com/stepstead/stepstead/worker"
)

// minRetention is how long Temporal must remember a call to a function on a task queue, so that it runs only once.
const minRetention = 24 * time.Hour

func (e *examination) checkNamespace(ctx context.Context) Finding {
	options, err := worker.LoadConnection(e.settings.TemporalAPIKeyFile, zap.NewNop())
	if err == nil {
		e.temporal, err = client.DialContext(ctx, options)
	}
	if err == nil {
		e.namespace, err = e.temporal.WorkflowService().DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: options.Namespace})
	}
	switch {
	case options.HostPort == "":
		return failed(err, "Mend the TEMPORAL_* variables, the profile or the files that they name.")
	case errors.As(err, new(*serviceerror.NamespaceNotFound)):
		return failed(err, "Set TEMPORAL_NAMESPACE to one that exists, or create it: Stepstead never does.")
	case errors.As(err, new(*serviceerror.PermissionDenied)), isUnauthenticated(err):
		return failed(err, "Give an API key or a client certificate that has not expired, and that may write in the namespace "+options.Namespace+".")
	case err != nil:
		return failed(fmt.Errorf("%s: %w", options.HostPort, err),
			"See that Temporal is up, and check TEMPORAL_ADDRESS and the TEMPORAL_TLS* variables: a refused certificate looks like this too.")
	case e.namespace.GetNamespaceInfo().GetState() != enumspb.NAMESPACE_STATE_REGISTERED:
		return failed(fmt.Errorf("%s is %s", options.Namespace, e.namespace.GetNamespaceInfo().GetState()), "Set TEMPORAL_NAMESPACE to one that is in use.")
	}
	return passed("%s at %s", options.Namespace, options.HostPort)
}

// isUnauthenticated looks for the bare gRPC status, since the SDK has no type for it.
func isUnauthenticated(err error) bool {
	for ; err != nil; err = errors.Unwrap(err) {
		if serviceerror.ToStatus(err).Code() == codes.Unauthenticated {
			return true
		}
	}
	return false
}

func (e *examination) checkRetention(context.Context) Finding {
	if e.namespace == nil {
		return skipped("needs the namespace")
	}
	retention := e.namespace.GetConfig().GetWorkflowExecutionRetentionTtl().AsDuration()
	detail := fmt.Sprintf("Temporal keeps closed workflows for %.0f hours", retention.Hours())
	if retention < minRetention {
		return failed(errors.New(detail), "Raise the namespace's retention to a day or more, or a function on a task queue may run twice.")
	}
	return passed("%s", detail)
}

func (e *examination) checkSearchAttributes(ctx context.Context) Finding {
	if !e.settings.SearchAttributes {
		return skipped("search-attributes is off")
	} else if e.namespace == nil {
		return skipped("needs the namespace")
	}
	names := strings.Join(worker.SearchAttributes, ", ")
	if err := worker.CheckSearchAttributes(ctx, e.temporal); err != nil {
		return failed(err, "Add the search attributes "+names+" to the namespace, with the type Keyword. Until then workflows go without.")
	}
	return passed("the namespace has %s", names)
}

func (e *examination) checkWorkers(ctx context.Context) Finding {
	if e.namespace == nil || e.installation == "" {
		return skipped("needs the store and the namespace")
	}
	queue := worker.TaskQueue(e.installation)
	description, err := e.temporal.DescribeTaskQueue(ctx, queue, enumspb.TASK_QUEUE_TYPE_WORKFLOW)
	if err != nil {
		return failed(err, "Give credentials that may describe the namespace's task queues.")
	}
	pollers := worker.RecentPollers(description)
	if len(pollers) == 0 {
		return failed(fmt.Errorf("no worker polls the task queue %s", queue), "Start `stepstead worker` on this database and this namespace.")
	}
	// With no current build, new workflows go to workers that have none.
	current := description.GetVersioningInfo().GetCurrentDeploymentVersion()
	if !slices.ContainsFunc(pollers, func(p *taskqueuepb.PollerInfo) bool {
		return p.GetDeploymentOptions().GetBuildId() == current.GetBuildId()
	}) {
		return failed(fmt.Errorf("no worker on the task queue %s is of the current build, so new executions wait", queue),
			"Run `stepstead promote` with the deployment-name and build-id of running workers.")
	}
	return passed("%d polling the task queue %s", len(pollers), queue)
}

package api

import (
	"context"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/integration/awsclient/model"
)

// routes has, for each value of X-Amz-Target, the handler and what its caller must be allowed.
var routes = sync.OnceValue(func() map[string]route {
	byTarget := map[string]route{}
	for _, r := range append(eventsRoutes(), []route{
		changes(wire.CreateMachine, (*call).createMachine, toCreateMachine),
		reads(wire.DescribeMachine, (*call).describeMachine, onSubject),
		reads(wire.DescribeMachineForExecution, (*call).describeMachineForExecution, onSubject),
		reads(wire.ListMachines, (*call).listMachines, onEvery(arn.StateMachine)),
		changes(wire.UpdateMachine, (*call).updateMachine, toUpdateMachine),
		changes(wire.DeleteMachine, (*call).deleteMachine, onSubject),
		reads(wire.ValidateDefinition, (*call).validateDefinition, onNothing),

		changes(wire.PublishVersion, (*call).publishVersion, onSubject),
		reads(wire.ListVersions, (*call).listVersions, onSubject),
		changes(wire.DeleteVersion, (*call).deleteVersion, onSubject),

		changes(wire.CreateAlias, (*call).createAlias, toCreateAlias),
		reads(wire.DescribeAlias, (*call).describeAlias, onSubject),
		reads(wire.ListAliases, (*call).listAliases, onSubject),
		changes(wire.UpdateAlias, (*call).updateAlias, toUpdateAlias),
		changes(wire.DeleteAlias, (*call).deleteAlias, onSubject),

		changes(wire.StartExecution, (*call).startExecution, onSubject),
		reads(wire.DescribeExecution, (*call).describeExecution, onSubject),
		reads(wire.ListExecutions, (*call).listExecutions, toListExecutions),
		reads(wire.GetHistory, (*call).getHistory, onSubject),
		changes(wire.StopExecution, (*call).stopExecution, onSubject),
		changes(wire.RedriveExecution, (*call).redriveExecution, onSubject),

		changes(wire.StartSyncExecution, (*call).startSyncExecution, onSubject).waiting(),
		changes("AWSStepFunctions.TestState", (*call).testState, toTestState).waiting(),

		changes(wire.CreateActivity, (*call).createActivity, toCreateActivity),
		reads(wire.DescribeActivity, (*call).describeActivity, onSubject),
		reads(wire.ListActivities, (*call).listActivities, onEvery(arn.Activity)),
		changes(wire.DeleteActivity, (*call).deleteActivity, onSubject),

		changes(wire.GetActivityTask, (*call).getActivityTask, onSubject).waiting(),
		changes(wire.SendTaskSuccess, (*call).sendTaskSuccess, onNothing),
		changes(wire.SendTaskFailure, (*call).sendTaskFailure, onNothing),
		changes(wire.SendTaskHeartbeat, (*call).sendTaskHeartbeat, onNothing),

		changes(wire.TagResource, (*call).tagResource, onSubject),
		changes(wire.UntagResource, (*call).untagResource, onSubject),
		reads(wire.ListTags, (*call).listTags, onSubject),

		reads(wire.ListMapRuns, (*call).listMapRuns, onSubject),
		reads(wire.DescribeMapRun, (*call).describeMapRun, onSubject),
		changes(wire.UpdateMapRun, (*call).updateMapRun, onSubject),

		changes(wire.CreateSchedule, (*call).createSchedule, toSaveSchedule),
		changes(wire.UpdateSchedule, (*call).updateSchedule, toSaveSchedule),
		reads(wire.GetSchedule, (*call).getSchedule, onSchedule),
		reads(wire.ListSchedules, (*call).listSchedules, toListFromScheduler("schedule/*/*")),
		changes(wire.DeleteSchedule, (*call).deleteSchedule, onSchedule),
		changes(wire.CreateScheduleGroup, (*call).createScheduleGroup, onScheduleGroup),
		reads(wire.GetScheduleGroup, (*call).getScheduleGroup, onScheduleGroup),
		reads(wire.ListScheduleGroups, (*call).listScheduleGroups, toListFromScheduler("schedule-group/*")),
		changes(wire.DeleteScheduleGroup, (*call).deleteScheduleGroup, toDeleteScheduleGroup),
		changes(wire.TagScheduleGroup, (*call).tagScheduleGroup, onSubject),
		changes(wire.UntagScheduleGroup, (*call).untagScheduleGroup, onSubject),
		reads(wire.ListScheduleGroupTags, (*call).listScheduleGroupTags, onSubject),

		reads(wire.FindExecutions, (*call).findExecutions, toFindExecutions).extending(searchShape(pageMembers()...)),
		changes(wire.RerunExecution, (*call).rerunExecution, toRerun).extending(rerunShape()),
		changes(wire.CreateBulkAction, (*call).createBulkAction, toCreateBulkAction).extending(createBulkActionShape()),
		changes(wire.ConfirmBulkAction, (*call).confirmBulkAction, toChangeBulkAction).extending(bulkActionShape()),
		changes(wire.CancelBulkAction, (*call).cancelBulkAction, toChangeBulkAction).extending(bulkActionShape()),
		reads(wire.DescribeBulkAction, (*call).describeBulkAction, toDescribeBulkAction).extending(bulkActionShape(pageMembers()...)),
		reads(wire.ListBulkActions, (*call).listBulkActions, forAnyCaller).extending(&model.Shape{Kind: model.Structure}),
		changes(wire.RedriveOnRevision, (*call).redriveOnRevision, toRedriveOnRevision).extending(redriveOnRevisionShape()),
		reads(wire.DescribeAnyExecution, (*call).describeExecution, onSubject),
		reads(wire.DescribeMachineForAnyExecution, (*call).describeMachineForExecution, onSubject),
		reads(wire.GetAnyHistory, (*call).getHistory, onSubject),
		reads(wire.SummarizeMachines, (*call).summarizeMachines, forAnyCaller).extending(&model.Shape{Kind: model.Structure}),
		changes(wire.PauseMachine, (*call).pauseMachine, toChangeFlow).extending(flowShape()),
		changes(wire.ResumeMachine, (*call).resumeMachine, toChangeFlow).extending(flowShape()),
		changes(wire.CapMachine, (*call).capMachine, toCapMachine).extending(capShape()),
		changes(wire.EraseExecution, (*call).eraseExecution, onSubject).extending(eraseExecutionShape()).waiting(),
		reads(wire.TraceExecution, (*call).traceExecution, toTraceExecution).extending(traceExecutionShape()),
		reads(wire.DescribeCorrection, (*call).describeCorrection, toDescribeCorrection).extending(traceExecutionShape()),
		reads(wire.ListTriggers, (*call).listTriggers, forAnyCaller).extending(triggerShape(false)),
		changes(wire.SetTriggerState, (*call).setTriggerState, toSetTriggerState).extending(triggerShape(true)),
		reads(wire.DescribeTriggerTags, (*call).describeTriggerTags, toTagTrigger("ListTagsForResource")).extending(triggerTagsShape()),
		reads(wire.ListTriggerTags, (*call).listTriggerTags, forAnyCaller).extending(triggerShape(false)),
		changes(wire.TagTrigger, (*call).tagTrigger, toTagTrigger("TagResource")).extending(triggerTagsShape()),
		changes(wire.UntagTrigger, (*call).untagTrigger, toTagTrigger("UntagResource")).extending(triggerTagsShape()),
		reads(wire.ListDeliveries, (*call).listDeliveries, forAnyCaller).extending(triggerShape(false)),
		changes(wire.ResendDeliveries, (*call).resendDeliveries, toResendDeliveries).extending(triggerShape(true)),
		reads(wire.CheckPermission, (*call).checkPermission, forAnyCaller).extending(checkPermissionShape()),
		reads(wire.FindMachines, (*call).findMachines, forAnyCaller).extending(findMachinesShape()),
		reads(wire.CheckRequest, (*call).checkRequest, toCheckRequest).extending(checkRequestShape()),
		changes(wire.CopyVersion, (*call).copyVersion, toCopyVersion).extending(copyVersionShape()),

		changes(wire.CreatePipe, (*call).createPipe, toCreatePipe),
		reads(wire.DescribePipe, (*call).describePipe, onPipe),
		reads(wire.ListPipes, (*call).listPipes, onNothing),
		changes(wire.UpdatePipe, (*call).updatePipe, toUpdatePipe),
		changes(wire.DeletePipe, (*call).deletePipe, onPipe),
		changes(wire.StartPipe, (*call).startPipe, onPipe),
		changes(wire.StopPipe, (*call).stopPipe, onPipe),
		changes(wire.TagPipe, (*call).tagPipe, toTagPipe),
		changes(wire.UntagPipe, (*call).untagPipe, toTagPipe),
		reads(wire.ListPipeTags, (*call).listPipeTags, toTagPipe),

		changes(wire.PutWebhook, (*call).putWebhook, toPutWebhook).extending(webhookShape()),
		reads(wire.DescribeWebhook, (*call).describeWebhook, toDescribeWebhook).extending(webhookShape()),
		reads(wire.ListWebhooks, (*call).listWebhooks, toListWebhooks).extending(listWebhooksShape()),
		changes(wire.DeleteWebhook, (*call).deleteWebhook, onWebhook).extending(webhookShape()),
	}...) {
		byTarget[r.target] = r
	}
	return byTarget
})

// A route is how the server answers one operation. Make one with reads or changes, which require an access rule.
type route struct {
	target, name string
	protocol     *protocol
	input        *model.Shape
	decoding     json.Options
	run          func(ctx context.Context, c *call, body []byte) (output any, err error)
	// audited says that every call is logged, and not just those that are denied.
	audited bool
	// waits says that a call may last as long as a task does.
	waits bool
}

func (r route) waiting() route {
	r.waits = true
	return r
}

var strict = json.JoinOptions(lenient, json.RejectUnknownMembers(true))

// extending is for an operation that AWS's model lacks. It refuses unknown
// members, because no SDK checks the request and a misspelt dryRun must not redrive.
func (r route) extending(input *model.Shape) route {
	r.input, r.decoding = input, strict
	return r
}

// reads returns the route of an operation that changes nothing. The handler gets only input that is
// valid and that the caller may send. The rule and the handler see the same decoded value.
func reads[In, Out any](op wire.Operation[In, Out], handler func(*call, context.Context, In) (Out, error), rule func(scope, In) requirement) route {
	r := route{target: string(op), protocol: protocolOf(string(op)), decoding: lenient}
	if r.protocol != statesProtocol {
		r.decoding = strict // of the other services, only the members in the wire types are served
	}
	_, r.name, _ = strings.Cut(r.target, ".")
	if modelled, ok := r.protocol.model().Operation(r.name); ok {
		r.input = modelled.Input
	}
	r.run = func(ctx context.Context, c *call, body []byte) (any, error) {
		var in In
		if err := decode(body, c.route, c.options.Limits, &in); err != nil {
			return nil, err
		}
		if err := c.authorize(rule(c.scope, in)); err != nil {
			return nil, err
		}
		if c.checkOnly {
			return in, nil
		}
		return handler(c, ctx, in)
	}
	return r
}

// changes is like reads, for an operation that changes something.
func changes[In, Out any](op wire.Operation[In, Out], handler func(*call, context.Context, In) (Out, error), rule func(scope, In) requirement) route {
	r := reads(op, handler, rule)
	r.audited = true
	return r
}

func routeOf(target string) route {
	if found, ok := routes()[target]; ok {
		return found
	}
	return route{name: "Unknown", protocol: protocolOf(target), run: func(context.Context, *call, []byte) (any, error) {
		return nil, refuse("UnknownOperationException", "Unknown operation '%.128s'", target)
	}}
}

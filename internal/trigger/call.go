package trigger

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/integration/awsclient/model"
	"github.com/stepstead/stepstead/internal/task"
)

// A request is what a Task state would send to hand over a payload.
type request struct {
	// action is the end of the state's Resource, such as "http:invoke".
	action string
	// about is an ARN in the partition and the region to call.
	about      string
	parameters any
}

func (r request) resource() (asl.Resource, error) {
	return asl.ParseResource("arn:" + arn.Of(r.about).Partition + ":states:::" + r.action)
}

// request returns the request for a function, a queue, a topic or an operation. Other targets need more than the delivery.
func (v *Delivery) request() (r request, ok bool) {
	target, parameters := v.Target, value.NewObject(4)
	switch target.Kind() {
	case ToFunction:
		parameters.Set("FunctionName", target.ARN).Set("InvocationType", "Event").Set("Payload", cmp.Or(v.Payload, "{}"))
		return request{"aws-sdk:lambda:invoke", target.ARN, parameters}, true
	case ToQueue:
		if target.MessageGroupID != "" {
			parameters.Set("MessageGroupId", target.MessageGroupID)
		}
		if strings.HasSuffix(target.ARN, ".fifo") {
			parameters.Set("MessageDeduplicationId", cmp.Or(target.DeduplicationID, v.ID()))
		}
		return toQueue(target.ARN, parameters.Set("MessageBody", v.Payload)), true
	case ToTopic:
		return request{"aws-sdk:sns:publish", target.ARN, parameters.Set("TopicArn", target.ARN).Set("Message", v.Payload)}, true
	case ToOperation:
		return request{arn.Of(target.ARN).Resource, v.Cause.TriggerARN, value.FromText(cmp.Or(v.Payload, "{}"))}, true
	default:
		return r, false
	}
}

func toQueue(queueARN string, message *value.Object) request {
	return request{"aws-sdk:sqs:sendMessage", queueARN, message.Set("QueueUrl", QueueURL(queueARN))}
}

// callTarget hands a payload to a target that is not Stepstead's own.
func (d *Dispatcher) callTarget(ctx context.Context, v *Delivery) error {
	switch r, ok := v.request(); {
	case ok:
		_, err := d.submit(ctx, v, r)
		return err
	case v.Target.Kind() == ToBus:
		return d.putOnAWSBus(ctx, v)
	case v.Target.Kind() == ToAPIDestination:
		return d.callDestination(ctx, v)
	default:
		return &Failure{Code: internalError, Message: "This worker does not know that kind of target."}
	}
}

// submit sends a request as the target's role.
func (d *Dispatcher) submit(ctx context.Context, v *Delivery, r request) (reply any, err error) {
	call := v.call()
	call.Parameters, call.Region, call.StartedAt = value.Format(r.parameters), arn.Of(r.about).Region, d.store.Now()
	call.AtAWS = v.Target.Kind() == ToBus
	if call.Resource, err = r.resource(); err != nil {
		return nil, permanent(invalidParameter, "%v", err)
	}
	switch outcome, answered := task.Submit(ctx, d.options.Caller, call); {
	case !answered:
		return nil, &Failure{Code: timeout, Message: "The target did not answer in time."}
	case outcome.Failure != nil:
		return nil, failureOfCall(outcome.Failure)
	default:
		return outcome.Output.Value(), nil
	}
}

// QueueURL returns the URL by which SQS knows a queue.
func QueueURL(queueARN string) string {
	queue := arn.Of(queueARN)
	return fmt.Sprintf("https://sqs.%s.%s/%s/%s", queue.Region, model.MatchPartition(queue.Region).Outputs["dnsSuffix"], queue.Account, queue.Resource)
}

func objectOf(texts map[string]string, convert func(string) any) *value.Object {
	object := value.NewObject(len(texts))
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		object.Set(name, convert(texts[name]))
	}
	return object
}

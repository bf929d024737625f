package e2e

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/aws/aws-sdk-go-v2/service/sfn/types"
	"github.com/go-json-experiment/json"

	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/api/client"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/chore"
)

// A triggerLoad fires a schedule, a rule, a pipe and a webhook every second.
// Each firing has a name, and each execution's input is the list of the names that started it.
type triggerLoad struct {
	*load
	moto                           moto
	machine, queueURL, webhookPath string

	stopped chan struct{}
	senders sync.WaitGroup
	// acknowledged is guarded by the load's mutex.
	acknowledged []string
}

// newTriggerLoad must come before the site's replicas, which it tells where SQS is.
func newTriggerLoad(t *testing.T, s *site, l *load) *triggerLoad {
	tl := &triggerLoad{load: l, moto: startMoto(t), stopped: make(chan struct{})}
	s.variables = append(s.variables, "AWS_ENDPOINT_URL_SQS="+tl.moto.url)
	return tl
}

// request is [load.insist] for the operations that the SDK of Step Functions lacks.
func (tl *triggerLoad) request(op, format string, args ...any) (reply any) {
	_, err := tl.insist(func(api *sfn.Client) error {
		options := api.Options()
		body, err := client.New(*options.BaseEndpoint, aws.Config{Credentials: options.Credentials}).Post(tl.lifetime, op, fmt.Appendf(nil, format, args...))
		if refusal, ok := errors.AsType[*wire.Error](err); ok && refusal.Status/100 == 4 {
			tl.complain(err)
			return nil
		}
		reply = value.FromText(string(body))
		return err
	})
	tl.complain(err)
	return reply
}

func (tl *triggerLoad) begin(t *testing.T, at *installation) {
	tl.machine = *at.create(t, types.StateMachineTypeStandard, echoes)
	tl.queueURL, _ = value.Member[string](tl.moto.call(t, "sqs", "CreateQueue", `{"QueueName": "jobs", "Attributes": {"VisibilityTimeout": "2"}}`), "QueueUrl")
	tl.request(string(wire.CreatePipe), `{"Name": "jobs", "RoleArn": %q, "Source": "arn:aws:sqs:us-east-1:123456789012:jobs", "Target": %q,
		"SourceParameters": {"SqsQueueParameters": {"BatchSize": 2}},
		"TargetParameters": {"InputTemplate": "<$.body>", "StepFunctionStateMachineParameters": {"InvocationType": "FIRE_AND_FORGET"}}}`, roleARN, tl.machine)
	tl.request(string(wire.PutRule), `{"Name": "jobs", "EventPattern": "{\"source\": [\"jobs\"]}"}`)
	tl.request(string(wire.PutTargets), `{"Rule": "jobs", "Targets": [{"Id": "a", "Arn": %q, "RoleArn": %q,
		"InputTransformer": {"InputPathsMap": {"id": "$.id"}, "InputTemplate": "[\"rule-<id>\"]"}}]}`, tl.machine, roleARN)
	tl.webhookPath, _ = value.Member[string](tl.request(string(wire.PutWebhook), `{"name": "jobs", "stateMachineArn": %q, "secret": %q}`, tl.machine, siteSecret), "path")

	tl.senders.Go(func() {
		for n := 0; !isClosed(tl.stopped) && chore.Sleep(tl.lifetime, time.Second) == nil; n++ {
			for _, fire := range []func(int) string{tl.schedule, tl.putEvent, tl.post} {
				tl.senders.Go(func() { tl.acknowledge(fire(n)) })
			}
			for i := range 3 {
				name := fmt.Sprint("pipe-", n, "-", i)
				tl.moto.call(t, "sqs", "SendMessage", `{"QueueUrl": %q, "MessageBody": %q}`, tl.queueURL, name)
				tl.acknowledge(name)
			}
		}
	})
	t.Cleanup(tl.senders.Wait)
}

func (tl *triggerLoad) acknowledge(name string) {
	tl.locked(func() { tl.acknowledged = append(tl.acknowledged, name) })
}

func (tl *triggerLoad) schedule(n int) string {
	name := fmt.Sprint("schedule-", n)
	tl.request(string(wire.CreateSchedule), `{"Name": %q, "ClientToken": %[1]q, "ScheduleExpression": "at(%s)", "FlexibleTimeWindow": {"Mode": "OFF"},
		"Target": {"Arn": %q, "RoleArn": %q, "Input": "[\"%[1]s\"]"}}`, name, time.Now().UTC().Add(3*time.Second).Format("2006-01-02T15:04:05"), tl.machine, roleARN)
	return name
}

// putEvent names the firing after the event's id, since a request that is repeated puts another event.
func (tl *triggerLoad) putEvent(int) string {
	entries, _ := value.Member[[]any](tl.request(string(wire.PutEvents), `{"Entries": [{"Source": "jobs", "DetailType": "Job", "Detail": "{}"}]}`), "Entries")
	var id string
	for _, entry := range entries {
		id, _ = value.Member[string](entry, "EventId")
	}
	return "rule-" + id
}

func (tl *triggerLoad) post(n int) string {
	name := fmt.Sprint("webhook-", n)
	_, err := tl.insist(func(api *sfn.Client) error {
		request, err := http.NewRequestWithContext(tl.lifetime, http.MethodPost, *api.Options().BaseEndpoint+tl.webhookPath, strings.NewReader(`["`+name+`"]`))
		if err != nil {
			return err
		}
		request.Header = http.Header{"Authorization": {"Bearer " + siteSecret}, "Idempotency-Key": {name}}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode >= http.StatusInternalServerError {
			return errors.New(response.Status)
		} else if response.StatusCode != http.StatusOK {
			tl.complain(fmt.Errorf("%s: %s", name, response.Status))
		}
		return nil
	})
	tl.complain(err)
	return name
}

// finish checks that each acknowledged firing has started exactly one execution, which has succeeded.
func (tl *triggerLoad) finish(t *testing.T) {
	tl.senders.Wait()
	inputs, starts := map[string][]string{}, map[string]int{}
	var lost []string
	settled := shrinks(func() (left int) {
		time.Sleep(time.Second) // so that asking is not most of the load
		// The queue is asked first, so that no message can start anything after the executions are listed.
		queue, _ := value.Member[*value.Object](tl.moto.call(t, "sqs", "GetQueueAttributes", `{"QueueUrl": %q, "AttributeNames": ["All"]}`, tl.queueURL), "Attributes")
		for _, attribute := range []string{"ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"} {
			count, _ := value.Member[string](queue, attribute)
			left += int(value.Literal(count).Float())
		}
		for _, e := range tl.list(t, sfn.ListExecutionsInput{StateMachineArn: &tl.machine}) {
			if e.Status != types.ExecutionStatusSucceeded {
				left++
			} else if inputs[*e.Name] == nil {
				var names []string
				check(t, json.Unmarshal([]byte(tl.read(t, e.ExecutionArn).output), &names))
				for _, name := range names {
					starts[name]++
				}
				inputs[*e.Name] = names
			}
		}
		lost = nil
		for _, name := range tl.acknowledged {
			if starts[name] == 0 {
				lost = append(lost, name)
			}
		}
		return left + len(lost)
	})
	t.Logf("%d acknowledged firings of triggers started %d executions", len(tl.acknowledged), len(inputs))
	if maps.DeleteFunc(starts, func(_ string, count int) bool { return count == 1 }); !settled || len(starts) > 0 {
		t.Errorf("the triggers have settled: %t; firings that are lost: %v; that are doubled: %v", settled, lost, starts)
	}
}

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/stepstead/stepstead/internal/api/client"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/testenv"
)

const queueURLPrefix = "https://sqs.us-east-1.amazonaws.com/123456789012/"

// A natsSite is `stepstead dev` with its queues and topics in one stream of NATS, whose replies are slow.
// The queue "held" is at a URL of its cloud.
type natsSite struct {
	*dev
	js     jetstream.JetStream
	stream jetstream.Stream
}

func startWithNATS(t *testing.T) natsSite {
	t.Helper()
	url := "nats://" + testenv.StartNATS(t).Address
	conn, err := nats.Connect(url)
	check(t, err)
	t.Cleanup(conn.Close)
	s := natsSite{dev: &dev{installation: installation{cloud: newCloud(t), dir: t.TempDir()}}}
	s.js, err = jetstream.New(conn)
	check(t, err)
	s.stream, err = s.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "shop", Subjects: []string{"shop.>"}})
	check(t, err)

	check(t, buildOnce())
	settings := fmt.Sprintf("data-dir: data\nqueues:\n  '*': {nats: %q, destination: 'shop.{name}'}\n  held: {url: '%s/held'}\n"+
		"topics:\n  '*': {nats: %[1]q, destination: 'shop.{name}'}\n",
		testenv.StartProxy(t, url, 50*time.Millisecond).URL, s.cloud.url)
	check(t, os.WriteFile(filepath.Join(s.dir, "stepstead.yaml"), []byte(settings), 0o600))
	s.start(t)
	return s
}

// await returns the bodies of a queue's messages, once it has at least n.
func (s natsSite) await(t *testing.T, queue string, n int) (bodies []string) {
	t.Helper()
	testenv.Await(t, "messages in "+queue, func() bool {
		bodies = nil
		for next := uint64(1); ; {
			m, err := s.stream.GetMsg(t.Context(), next, jetstream.WithGetMsgSubject("shop."+queue))
			if err != nil {
				return len(bodies) >= n
			}
			bodies, next = append(bodies, string(m.Data)), m.Sequence+1
		}
	})
	return bodies
}

// sendEach sends each element of its input, and returns "sent" or the error's name for each.
func sendEach(queue string) string {
	return `{"StartAt": "Each", "States": {"Each": {"Type": "Map", "MaxConcurrency": 10, "End": true, "ItemProcessor": {"StartAt": "Send", "States": {
		"Send": {"Type": "Task", "Resource": "arn:aws:states:::sqs:sendMessage", "Next": "Sent",
			"Parameters": {"QueueUrl": "` + queueURLPrefix + queue + `", "MessageBody.$": "$"},
			"Catch": [{"ErrorEquals": ["States.ALL"], "Next": "Failed"}]},
		"Sent": {"Type": "Pass", "Result": "sent", "End": true},
		"Failed": {"Type": "Pass", "InputPath": "$.Error", "End": true}}}}}}`
}

func TestAKilledWorkerLosesAndDoublesNoMessage(t *testing.T) {
	t.Parallel()
	const count, interrupted = 100, "SQS.SdkClientException"
	s, killed := startWithNATS(t), make(chan struct{})
	held := s.cloud.endpoint("/held", after(killed, echo))
	toURL := s.run(t, sendEach("held"), "[7]")
	held.await(t, 1)
	toNATS := s.run(t, sendEach("orders"), array(numbers(count)))
	s.await(t, "orders", 15)
	s.kill()
	close(killed)
	s.start(t)

	toURL.wantOutput(t, array([]string{strconv.Quote(interrupted)}))
	held.wantCount(t, 1)
	var outcomes []string
	check(t, json.Unmarshal([]byte(toNATS.output(t)), &outcomes))
	copies := map[string]int{}
	for _, body := range s.await(t, "orders", 0) {
		copies[body]++
	}
	for i, body := range numbers(count) {
		if right := outcomes[i] == "sent" && copies[body] == 1 || outcomes[i] == interrupted && copies[body] <= 1; !right {
			t.Errorf("message %s was %s, and the broker has %d of it", body, outcomes[i], copies[body])
		}
	}
}

func TestAMappedQueueCarriesATaskToken(t *testing.T) {
	t.Parallel()
	s := startWithNATS(t)
	definition := func(more string) string {
		return `{"StartAt": "Ask", "States": {"Ask": {"Type": "Task", "Resource": "arn:aws:states:::sqs:sendMessage.waitForTaskToken", "End": true,
			"Parameters": {"QueueUrl": "` + queueURLPrefix + `approvals", "MessageBody.$": "$$.Task.Token"` + more + `}}}}`
	}
	e := s.run(t, definition(""), "{}")
	_, err := s.api.SendTaskSuccess(t.Context(), &sfn.SendTaskSuccessInput{TaskToken: &s.await(t, "approvals", 1)[0], Output: new("7")})
	check(t, err)
	e.wantOutput(t, "7")

	_, err = s.api.CreateStateMachine(t.Context(), &sfn.CreateStateMachineInput{
		Name: new("delayed"), RoleArn: new(roleARN), Definition: new(definition(`, "DelaySeconds": 5`)),
	})
	if !strings.Contains(fmt.Sprint(err), "DelaySeconds is not supported") {
		t.Errorf("a machine with a delay gave %v", err)
	}
}

func TestDoctorProbesBrokers(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.variables = append(s.variables, "TEMPORAL_ADDRESS="+testenv.FreeAddress(t))
	broker := "{nats: 'nats://" + testenv.StartNATS(t).Address + "'}"
	s.write(t, "stepstead.yaml", siteSettings+"queues: {'*': "+broker+"}\n")
	s.command(t, "doctor").wantExit(t, 1, `ok +brokers +1 `)
	s.write(t, "stepstead.yaml", siteSettings+"topics: {orders.fifo: "+broker+"}\n")
	s.command(t, "doctor").wantExit(t, 1, `failed +brokers +topics\[orders.fifo\], the NATS subject orders.fifo at .*no such destination`)
}

func TestMappedQueuesAreATargetAndAPipesSource(t *testing.T) {
	t.Parallel()
	const queueARNPrefix = "arn:aws:sqs:us-east-1:123456789012:"
	s := startWithNATS(t)
	api := client.New(*s.api.Options().BaseEndpoint, aws.Config{Region: region, Credentials: s.api.Options().Credentials})
	_, err := wire.CreatePipe.Call(t.Context(), api, wire.CreatePipeInput{Name: "orders", PipeSettings: wire.PipeSettings{
		RoleARN: roleARN, Source: queueARNPrefix + "orders", Target: queueARNPrefix + "shipments",
		TargetParameters: wire.PipeTargetParameters{PipeTemplate: wire.PipeTemplate{InputTemplate: new("<$.body.id>")}},
	}})
	check(t, err)
	rule := wire.RuleName{Name: "orders"}
	_, err = wire.PutRule.Call(t.Context(), api, wire.PutRuleInput{RuleName: rule, RuleSettings: wire.RuleSettings{EventPattern: `{"source": ["shop"]}`}})
	check(t, err)
	_, err = wire.PutTargets.Call(t.Context(), api, wire.PutTargetsInput{
		TargetsOf: wire.TargetsOf{Rule: rule.Name},
		Targets: []wire.RuleTarget{
			{ID: "queue", ARN: queueARNPrefix + "orders", RoleARN: roleARN, InputPath: "$.detail"},
			{ID: "topic", ARN: "arn:aws:sns:us-east-1:123456789012:alerts", RoleARN: roleARN, InputPath: "$.detail.id"},
		},
	})
	check(t, err)

	_, err = wire.PutEvents.Call(t.Context(), api, wire.PutEventsInput{Entries: []wire.EventEntry{{Source: "shop", DetailType: "Order", Detail: `{"id": 1}`}}})
	check(t, err)
	_, err = s.js.Publish(t.Context(), "shop.orders", []byte(`{"id": 2}`))
	check(t, err)
	testenv.Await(t, "the pipe to delete both messages", func() bool {
		consumer, err := s.stream.Consumer(t.Context(), "stepstead-shop_orders")
		return err == nil && consumer.CachedInfo().AckFloor.Consumer >= 2
	})
	if got := s.await(t, "shipments", 2); !slices.Equal(slices.Sorted(slices.Values(got)), []string{"1", "2"}) {
		t.Errorf("the pipe's target has %q", got)
	}
	if got := s.await(t, "alerts", 1); !slices.Equal(got, []string{"1"}) {
		t.Errorf("the topic has %q", got)
	}
}

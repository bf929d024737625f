package api_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/engine/express"
	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/integration/broker"
	"github.com/stepstead/stepstead/internal/integration/function"
	"github.com/stepstead/stepstead/internal/integration/mapping"
	"github.com/stepstead/stepstead/internal/task"
	"github.com/stepstead/stepstead/internal/testenv"
	"github.com/stepstead/stepstead/internal/trigger"
)

// A piping is a service with two workers that run its pipes, and moto's SQS.
type piping struct {
	*service
	*integration.Caller
	// refusesDeletes fails the workers' deletions, as if each worker died before it could make them.
	refusesDeletes atomic.Bool
}

func (p *piping) Submit(ctx context.Context, call task.Call) (*value.Doc, error) {
	if p.refusesDeletes.Load() && strings.HasSuffix(call.Resource.ARN, "deleteMessageBatch") {
		return nil, asl.NewFailure("Sqs.SdkClientException", "the connection broke")
	}
	return p.Caller.Submit(ctx, call)
}

func newPiping(t *testing.T, moto string, options integration.Options) *piping {
	options.Unchecked = true
	options.AWS = aws.Config{Region: "us-east-1", BaseEndpoint: &moto, Credentials: credentials.NewStaticCredentialsProvider("test", "test", "")}
	p := &piping{service: newService(t), Caller: integration.New(options)}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	runner := express.New(express.Options{Engine: p.engine, WorkerID: must(p.engine.NewLease(t.Context())).WorkerID()})
	running.Go(func() { runner.Run(t.Context()) })
	for range 2 {
		d := trigger.New(trigger.Options{Engine: p.engine, Express: runner, Buses: trigger.NewBuses(nil), Caller: p, Checker: p})
		running.Go(func() { d.RunPipes(t.Context(), p.server.AdmitStart) })
	}
	return p
}

func (p *piping) sqs(action, format string, args ...any) any {
	resource := must(asl.ParseResource("arn:aws:states:::aws-sdk:sqs:" + action))
	call := task.Call{Resource: resource, Region: "us-east-1", ExecutionARN: orderARN, ExecutionRole: testRole, Parameters: fmt.Sprintf(format, args...)}
	return must(p.Caller.Submit(p.t.Context(), call)).Value()
}

// queue creates a queue whose messages come again after a second.
func (p *piping) queue(name string) string {
	fifo := ""
	if strings.HasSuffix(name, ".fifo") {
		fifo = `, "FifoQueue": "true", "ContentBasedDeduplication": "true"`
	}
	p.sqs("createQueue", `{"QueueName": %q, "Attributes": {"VisibilityTimeout": "1"%s}}`, name, fifo)
	return queuePrefix + name
}

func (p *piping) send(queueARN string, bodies ...string) {
	for _, body := range bodies {
		more := `"MessageAttributes": {"kind": {"DataType": "String", "StringValue": "order"}}`
		if strings.HasSuffix(queueARN, ".fifo") {
			more = `"MessageGroupId": "one"`
		}
		p.sqs("sendMessage", `{"QueueUrl": %q, "MessageBody": %s, %s}`, trigger.QueueURL(queueARN), value.Format(body), more)
	}
}

// awaitLength waits until a queue holds so many messages, seen or unseen.
func (p *piping) awaitLength(queueARN string, want int) {
	p.t.Helper()
	testenv.Await(p.t, fmt.Sprint(queueARN, " to hold ", want), func() bool {
		reply := p.sqs("getQueueAttributes", `{"QueueUrl": %q, "AttributeNames": ["All"]}`, trigger.QueueURL(queueARN))
		attributes, _ := value.Member[*value.Object](reply, "Attributes")
		length := 0.0
		for _, name := range []string{"ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"} {
			count, _ := value.Member[string](attributes, name)
			length += value.Literal(count).Float()
		}
		return int(length) == want
	})
}

func (p *piping) awaitReason(name, want string) {
	p.t.Helper()
	testenv.Await(p.t, fmt.Sprintf("the reason %q", want), func() bool {
		reason := must(wire.DescribePipe.Call(p.t.Context(), p.service, wire.PipeName{Name: name})).StateReason
		return strings.Contains(reason, want) && (want != "" || reason == "")
	})
}

func (p *piping) createPipe(in wire.CreatePipeInput) {
	must(wire.CreatePipe.Call(p.t.Context(), p.service, in))
}

// inputs returns those of a machine's executions, oldest first.
func (s *service) inputs(machine string) (inputs []string) {
	for _, e := range slices.Backward(must(s.ListExecutions(s.t.Context(), &sfn.ListExecutionsInput{StateMachineArn: &machine})).Executions) {
		inputs = append(inputs, *s.describe(*e.ExecutionArn).Input)
	}
	return inputs
}

func TestPipesAgainstMoto(t *testing.T) {
	moto := testenv.StartMoto(t)
	for name, test := range map[string]func(*testing.T, string){
		"a record has AWS's shape":                       testPipeRecord,
		"a window gathers what passes the filter":        testPipeWindow,
		"a message that comes again starts nothing":      testPipeRedelivery,
		"batches are split to fit":                       testPipeLargeMessages,
		"a pipe says why it fails, and recovers":         testPipeTrouble,
		"a failed message holds back its group":          testPipeOrder,
		"AWS's events reach a bus unchanged":             testPipeToBus,
		"a function's batchItemFailures come again":      testPipeItemFailures,
		"an enrichment's results go to a queue one each": testPipeEnrichment,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, moto)
		})
	}
}

func testPipeRecord(t *testing.T, moto string) {
	p := newPiping(t, moto, integration.Options{})
	in := pipeTo("record", p.create("m", passes))
	p.send(p.queue(in.Name), "hello")
	p.createPipe(in)
	p.awaitLength(in.Source, 0)

	inputs := p.inputs(in.Target)
	records, _ := value.MustParse(strings.Join(inputs, "")).([]any)
	record, _ := records[0].(*value.Object)
	attributes, _ := value.Member[*value.Object](record, "attributes")
	if count, _ := value.Member[string](attributes, "ApproximateReceiveCount"); count == "" || !strings.Contains(inputs[0], `{"messageId":"`) {
		t.Errorf("the record is %s", inputs[0])
	}
	for _, varying := range []string{"messageId", "receiptHandle", "attributes"} {
		record.Delete(varying)
	}
	wantEqual(t, "input", value.Format(records), `[{"body":"hello",`+
		`"messageAttributes":{"kind":{"stringValue":"order","stringListValues":[],"binaryListValues":[],"dataType":"String"}},`+
		`"md5OfBody":"5d41402abc4b2a76b9719d911017c592","eventSource":"aws:sqs","eventSourceARN":"`+in.Source+`","awsRegion":"us-east-1"}]`)
}

// items returns the elements of the inputs of a machine's executions, sorted.
func (s *service) items(machine string) (items []string) {
	for _, input := range s.inputs(machine) {
		batch, _ := value.MustParse(input).([]any)
		items = append(items, pluck(batch, value.AsText)...)
	}
	return slices.Sorted(slices.Values(items))
}

func testPipeWindow(t *testing.T, moto string) {
	p := newPiping(t, moto, integration.Options{})
	in := pipeTo("window", p.create("m", passes))
	in.TargetParameters.InputTemplate = new(`<$.body.n>`)
	in.SourceParameters = wire.PipeSourceParameters{
		Queue:          &wire.PipeBatching{BatchSize: 100, WindowSeconds: 2},
		FilterCriteria: &wire.PipeFilters{Filters: []wire.PipeFilter{{Pattern: `{"body": {"n": [{"numeric": [">=", 12]}]}}`}}},
	}
	var want []string
	p.send(p.queue(in.Name), "not JSON")
	for n := 10; n < 45; n++ {
		if p.send(in.Source, fmt.Sprintf(`{"n": %d}`, n)); n >= 12 {
			want = append(want, fmt.Sprint(n))
		}
	}
	p.createPipe(in)
	p.awaitLength(in.Source, 0)
	wantEqual(t, "items", p.items(in.Target), want)
	if !slices.ContainsFunc(p.inputs(in.Target), func(input string) bool { return strings.Count(input, ",") >= 10 }) {
		t.Errorf("no batch has more than one call returns: %s", p.inputs(in.Target))
	}
}

func testPipeRedelivery(t *testing.T, moto string) {
	p := newPiping(t, moto, integration.Options{})
	in := pipeTo("again", p.create("m", passes))
	in.TargetParameters.InputTemplate = new(`<$.body>`)
	p.refusesDeletes.Store(true)
	p.send(p.queue(in.Name), "a", "b", "c")
	p.createPipe(in)
	p.awaitReason(in.Name, "cannot delete")
	testenv.Await(t, "the starts", func() bool { return len(p.items(in.Target)) == 3 })

	// They come again in other batches, beside a message with the same body as one of them.
	update := wire.UpdatePipeInput{Name: in.Name, RoleARN: testRole, SourceParameters: wire.PipeSourceParameters{Queue: &wire.PipeBatching{BatchSize: 2}}}
	must(wire.UpdatePipe.Call(t.Context(), p.service, update))
	p.send(in.Source, "a", "d")
	p.refusesDeletes.Store(false)
	p.awaitLength(in.Source, 0)
	wantEqual(t, "items", p.items(in.Target), []string{"a", "a", "b", "c", "d"})
}

func testPipeLargeMessages(t *testing.T, moto string) {
	p := newPiping(t, moto, integration.Options{})
	in := pipeTo("large", p.create("m", passes))
	large := strings.Repeat("x", 100<<10)
	p.send(p.queue(in.Name), large, large, strings.Repeat(`"`, 200<<10), large, large, large)
	p.createPipe(in)
	testenv.Await(t, "the starts", func() bool { return len(p.items(in.Target)) == 5 })
	p.awaitReason(in.Name, "an execution takes at most 262144")
	p.awaitLength(in.Source, 1)
}

func testPipeTrouble(t *testing.T, moto string) {
	p := newPiping(t, moto, integration.Options{})
	in := pipeTo("trouble", ordersARN)
	p.createPipe(in)
	p.awaitReason(in.Name, "cannot read its source: NO_RESOURCE")
	p.send(p.queue(in.Name), "a")
	p.awaitReason(in.Name, "cannot deliver a message: NO_RESOURCE")
	p.awaitLength(in.Source, 1)
	p.create("orders", passes)
	p.awaitLength(in.Source, 0)
	p.awaitReason(in.Name, "")
	wantEqual(t, "executions", len(p.inputs(ordersARN)), 1)
}

// functionAt maps the function f to a handler of its payload.
func functionAt(t *testing.T, handle func(payload any) string) integration.Options {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, handle(value.MustParse(string(must(io.ReadAll(r.Body))))))
	}))
	t.Cleanup(server.Close)
	return integration.Options{Functions: function.New(map[string]function.Target{"f": {URL: mapping.URL(server.URL)}}, nil, "")}
}

// Moto gives a group's messages out of order when several come again, so here none does.
func testPipeOrder(t *testing.T, moto string) {
	p := newPiping(t, moto, integration.Options{})
	in := pipeTo("order.fifo", p.create("m", passes))
	in.TargetParameters.InputTemplate = new(`[<$.body>, <$.body>]`)
	p.sqs("setQueueAttributes", `{"QueueUrl": %q, "Attributes": {"VisibilityTimeout": "600"}}`, trigger.QueueURL(p.queue(in.Name)))
	p.send(in.Source, "1", "2", strings.Repeat("x", 200<<10), "4")
	p.createPipe(in)
	p.awaitReason(in.Name, "the transformed input is too large")
	p.awaitLength(in.Source, 2)
	wantEqual(t, "inputs", p.inputs(in.Target), []string{"[[1,1],[2,2]]"})
}

func testPipeItemFailures(t *testing.T, moto string) {
	var mu sync.Mutex
	calls := map[string]int{}
	p := newPiping(t, moto, functionAt(t, func(payload any) string {
		mu.Lock()
		defer mu.Unlock()
		var failures []string
		records, _ := payload.([]any)
		for _, record := range records {
			body, _ := value.Member[string](record, "body")
			id, _ := value.Member[string](record, "messageId")
			if calls[body]++; body == "bad" {
				failures = append(failures, `{"itemIdentifier": "`+id+`"}`)
			}
		}
		return `{"batchItemFailures": [` + strings.Join(failures, ",") + `]}`
	}))
	in := pipeTo("partial", "arn:aws:lambda:us-east-1:123456789012:function:f")
	p.send(p.queue(in.Name), "a", "bad", "c")
	p.createPipe(in)
	p.awaitLength(in.Source, 1)
	testenv.Await(t, "the failed message to come again", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return calls["bad"] > 1 && calls["a"] > 0 && calls["c"] > 0
	})
	p.awaitReason(in.Name, "batchItemFailures")
}

func testPipeEnrichment(t *testing.T, moto string) {
	p := newPiping(t, moto, integration.Options{})
	in := pipeTo("enriched", p.queue("enriched-out"))
	in.Enrichment = p.createExpress("split", `{"StartAt": "A", "States": {"A": {"Type": "Pass", "InputPath": "$[0].lines", "End": true}}}`)
	in.SourceParameters.Queue = &wire.PipeBatching{BatchSize: 1}
	in.EnrichmentParameters.InputTemplate, in.TargetParameters.InputTemplate = new(`<$.body>`), new(`<aws.pipes.pipe-name> has <$.sku>`)
	p.send(p.queue(in.Name), `{"lines": [{"sku": "a"}, {"sku": "b"}]}`, `{"lines": []}`)
	p.createPipe(in)
	p.awaitLength(in.Source, 0)

	messages, _ := value.Member[[]any](p.sqs("receiveMessage", `{"QueueUrl": %q, "MaxNumberOfMessages": 10}`, trigger.QueueURL(in.Target)), "Messages")
	bodies := pluck(messages, func(m any) string {
		body, _ := value.Member[string](m, "Body")
		return body
	})
	wantEqual(t, "messages", slices.Compact(slices.Sorted(slices.Values(bodies))), []string{"enriched has a", "enriched has b"})
}

func testPipeToBus(t *testing.T, moto string) {
	p, ctx := newPiping(t, moto, integration.Options{}), t.Context()
	machine := p.create("m", passes)
	must(p.Post(ctx, "AWSEvents.PutRule", []byte(`{"Name": "uploads", "EventPattern": "{\"source\": [\"aws.s3\", \"Pipe wrapped\"]}"}`)))
	must(p.Post(ctx, "AWSEvents.PutTargets", []byte(`{"Rule": "uploads", "Targets": [{"Id": "m", "Arn": "`+machine+`", "RoleArn": "`+testRole+`"}]}`)))
	const event = `{"version":"0","id":"17793124","detail-type":"Object Created","source":"aws.s3","account":"111122223333",` +
		`"time":"2021-11-12T00:00:00Z","region":"ca-central-1","resources":["arn:aws:s3:::b"],"detail":{"size":5.0}}`
	in := pipeTo("unchanged", "arn:aws:events:us-east-1:123456789012:event-bus/default")
	in.TargetParameters.InputTemplate = new("<$.body>")
	p.send(p.queue(in.Name), event, event) // AWS may send an event twice
	p.createPipe(in)
	p.awaitLength(in.Source, 0)
	wantEqual(t, "inputs", p.inputs(machine), []string{event})

	in = pipeTo("wrapped", in.Target)
	p.send(p.queue(in.Name), event)
	p.createPipe(in)
	p.awaitLength(in.Source, 0)
	wrapped := value.MustParse(p.inputs(machine)[1])
	detailType, _ := value.Member[string](wrapped, "detail-type")
	detail, _ := value.Member[*value.Object](wrapped, "detail")
	body, _ := value.Member[string](detail, "body")
	wantEqual(t, "the wrapped event", []string{detailType, body}, []string{"Event from aws:sqs", event})
}

func TestAPipeKeepsTheOrderOfAMappedQueue(t *testing.T) {
	address := "nats://" + testenv.StartNATS(t).Address
	admin := must(nats.Connect(address))
	defer admin.Close()
	must(must(jetstream.New(admin)).CreateStream(t.Context(), jetstream.StreamConfig{Name: "orders", Subjects: []string{"orders.fifo"}}))
	brokers := broker.NewSet(mapping.Table[broker.Target]{"orders.fifo": {NATS: address}}, nil)
	t.Cleanup(brokers.Close)
	p := newPiping(t, "http://"+testenv.FreeAddress(t), integration.Options{Queues: brokers.Queues})

	in := pipeTo("orders.fifo", p.create("m", passes))
	in.SourceParameters.Queue, in.TargetParameters.InputTemplate = &wire.PipeBatching{BatchSize: 3}, new("<$.body>")
	p.createPipe(in)
	var want []string
	for n := 10; n < 40; n++ {
		want = append(want, fmt.Sprint(n))
	}
	p.send(in.Source, want...)
	testenv.Await(t, "the starts", func() bool { return len(p.items(in.Target)) >= len(want) })
	wantEqual(t, "order", strings.NewReplacer("][", ",").Replace(strings.Join(p.inputs(in.Target), "")), "["+strings.Join(want, ",")+"]")
}

package broker

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/integration/mapping"
	"github.com/stepstead/stepstead/internal/secret"
)

// An inbox is a server that keeps what is posted to it. A body can ask for a status, or for no answer.
type inbox struct {
	target Target
	mu     sync.Mutex
	posts  []post
}

type post struct {
	*http.Request
	body string
}

func newInbox(t *testing.T) *inbox {
	t.Helper()
	in := new(inbox)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		in.mu.Lock()
		defer in.mu.Unlock()
		in.posts = append(in.posts, post{r, string(body)})
		var status int
		if _, err := fmt.Sscanf(string(body), "status %d", &status); err == nil {
			w.WriteHeader(status)
		} else if string(body) == "hang up" {
			panic(http.ErrAbortHandler)
		}
	}))
	t.Cleanup(server.Close)
	in.target = Target{URL: mapping.URL(server.URL + "/{name}?key=private")}
	return in
}

// take returns the posts since the last call.
func (in *inbox) take() []post {
	in.mu.Lock()
	defer in.mu.Unlock()
	posts := in.posts
	in.posts = nil
	return posts
}

func (in *inbox) bodies() (bodies []string) {
	for _, p := range in.take() {
		bodies = append(bodies, p.body)
	}
	return bodies
}

const someAttributes = `"MessageAttributes": {
	"tenant": {"DataType": "String", "StringValue": "Zoë & co"},
	"Host": {"DataType": "Number.int", "StringValue": 12},
	"blob": {"DataType": "Binary", "BinaryValue": "a\nb"}}`

func TestAURLGetsTheMessageAndItsAttributes(t *testing.T) {
	in := newInbox(t)
	t.Setenv("TOKEN", "Bearer private")
	in.target.Headers = map[string]secret.Value{"Authorization": {Env: "TOKEN"}}
	w := newWorker(t, in.target)

	sent := w.must(sendMessage, "approvals", `"MessageBody": {"order": 7}, "MessageGroupId": "g", `+someAttributes)
	got := in.take()[0]
	assert.Equal(t, "/approvals", got.URL.Path)
	assert.JSONEq(t, `{"order": 7}`, got.body)
	for name, want := range map[string]string{
		"Authorization": "Bearer private", "Content-Type": "application/json",
		"Stepstead-Message-Id": text(sent, "MessageId"), "Idempotency-Key": text(sent, "MessageId"), "Stepstead-Group-Id": "g",
		"Stepstead-Attribute-Tenant": "Zoë & co", "Stepstead-Attribute-Host": "12", "Stepstead-Attribute-Blob": "YQpi",
		"Stepstead-Types": "Host=Number.int&blob=Binary",
	} {
		assert.Equal(t, want, got.Header.Get(name), name)
	}

	w.must(publish, "alerts", `"Subject": "Low stock", "MessageStructure": "json", "Message": {"default": "plain", "sms": "short"}`)
	got = in.take()[0]
	assert.Equal(t, []string{"plain", "Low stock", "text/plain; charset=utf-8"},
		[]string{got.body, got.Header.Get("Stepstead-Subject"), got.Header.Get("Content-Type")})
	assert.NotContains(t, w.Route(callOf(publish, "alerts", `"Message": "m"`)).To, "private")
}

func TestAFailedPostIsNotRepeated(t *testing.T) {
	in := newInbox(t)
	w := newWorker(t, in.target)
	for _, c := range []struct{ action, members, want, cause string }{
		{sendMessage, `"MessageBody": "status 404"`, "SQS.QueueDoesNotExistException", "Error Code: AWS.SimpleQueueService.NonExistentQueue"},
		{"aws-sdk:" + sendMessage, `"MessageBody": "status 404"`, "Sqs.QueueDoesNotExistException", "Status Code: 400"},
		{publish, `"Message": "status 404"`, "SNS.NotFoundException", "Topic does not exist (Service: AmazonSNS; Status Code: 404; Error Code: NotFound;"},
		{sendMessage, `"MessageBody": "status 503"`, "SQS.AmazonSQSException", "status 503"},
		{publish, `"Message": "status 302"`, "SNS.InternalErrorException", "status 302"},
		{sendMessage, `"MessageBody": "hang up"`, "SQS.SdkClientException", "EOF"},
	} {
		cause := w.fails(c.want, c.action, "orders", c.members)
		assert.Contains(t, cause, c.cause)
		assert.NotContains(t, cause, "private")
		assert.Len(t, in.take(), 1)
	}
}

func TestAnInterruptedSendIsRepeatedOnlyIfConsumersAreIdempotent(t *testing.T) {
	in := newInbox(t)
	call := callOf(sendMessage, "orders", `"MessageBody": "m"`)
	name, _ := newWorker(t, in.target).Interrupted(call).Parts()
	assert.Equal(t, "SQS.SdkClientException", name)

	in.target.Idempotent = true
	w := newWorker(t, in.target)
	require.Nil(t, w.Interrupted(call))
	for range 2 {
		_, err := w.Submit(t.Context(), call)
		require.NoError(t, err)
	}
	w.must(sendMessage, "orders", `"MessageBody": "m"`)
	w.must(sendMessage, "orders.fifo", `"MessageBody": "m", "MessageGroupId": "g", "MessageDeduplicationId": "order-7"`)
	var keys []string
	for _, p := range in.take() {
		keys = append(keys, p.Header.Get("Idempotency-Key"))
	}
	assert.Equal(t, keys[0], keys[1])
	assert.NotEqual(t, keys[0], keys[2])
	assert.Equal(t, "order-7", keys[3])
}

// entries returns a batch's entries, whose ids are their positions.
func entries(member string, bodies ...string) string {
	for i, body := range bodies {
		bodies[i] = fmt.Sprintf(`{"Id": "%d", %q: %q}`, i, member, body)
	}
	return "[" + strings.Join(bodies, ",") + "]"
}

func TestABatchReportsEachEntry(t *testing.T) {
	in := newInbox(t)
	w := newWorker(t, in.target)

	output := w.must(sendBatch, "orders", `"Entries": `+entries("MessageBody", "a", "", "b", "status 500", "c"))
	assert.Equal(t, []string{"a", "b", "status 500"}, in.bodies())
	assert.Equal(t, []string{"0", "2"}, each(output, "Successful", "Id"))
	assert.Len(t, slices.Compact(each(output, "Successful", "MessageId")), 2)
	failed, _ := value.Member[any](output, "Failed")
	assert.JSONEq(t, `[
		{"Id": "1", "SenderFault": true, "Code": "MissingParameter", "Message": "The request must contain the parameter MessageBody."},
		{"Id": "3", "SenderFault": false, "Code": "InternalError", "Message": "The URL answered with status 500"},
		{"Id": "4", "SenderFault": false, "Code": "InternalError", "Message": "not sent, because an earlier entry failed"}]`, value.Format(failed))

	w.fails("Sqs.QueueDoesNotExistException", sendBatch, "orders", `"Entries": `+entries("MessageBody", "status 404", "a"))
	assert.Equal(t, []string{"status 404"}, in.bodies())
}

func TestWhatTheServiceRefusesIsNotSent(t *testing.T) {
	in := newInbox(t)
	in.target.Idempotent = true
	w := newWorker(t, in.target)
	attribute := func(name, members string) string {
		return fmt.Sprintf(`"MessageAttributes": {%q: {%s}}`, name, members)
	}
	const body, message, sqsError = `"MessageBody": "m", `, `"Message": "m", `, "SQS.AmazonSQSException"
	half := strings.Repeat("x", maxMessageBytes/2+1)
	for _, c := range []struct{ action, name, members, want, cause string }{
		{sendMessage, "q", `"MessageBody": ""`, sqsError, "Error Code: MissingParameter"},
		{sendMessage, "q", `"MessageBody": "\u0000"`, "SQS.InvalidMessageContentsException", "Invalid characters"},
		{sendMessage, "q", `"MessageBody": "` + half + half + `"`, sqsError, "shorter than 1048576"},
		{sendMessage, "q", body + `"DelaySeconds": "soon"`, "States.Runtime", "DelaySeconds"},
		{sendMessage, "q", body + `"MessageDeduplicationId": "d"`, sqsError, "not valid for this queue type"},
		{sendMessage, "q.fifo", body + `"MessageDeduplicationId": "d"`, sqsError, "MessageGroupId"},
		{sendMessage, "q.fifo", body + `"MessageGroupId": "a\r\nb: c"`, sqsError, "alphanumeric and punctuation"},
		{sendMessage, "q", body + attribute("a: b", `"DataType": "String", "StringValue": "v"`), sqsError, "must have a name"},
		{sendMessage, "q", body + attribute("AWS.a", `"DataType": "String", "StringValue": "v"`), sqsError, "reserved"},
		{sendMessage, "q", body + attribute("a", `"DataType": "Text", "StringValue": "v"`), sqsError, "invalid message attribute type"},
		{sendMessage, "q", body + attribute("a", `"DataType": "Binary", "StringValue": "v"`), sqsError, "non-empty value"},
		{sendMessage, "q", body + attribute("a", `"DataType": "Number", "StringValue": "v"`), sqsError, "cast to a number"},
		{sendMessage, "q", body + `"MessageSystemAttributes": {"a": {"DataType": "String", "StringValue": "v"}}`, sqsError, "AWSTraceHeader"},
		{sendBatch, "q", `"Entries": []`, "Sqs.EmptyBatchRequestException", "at least one"},
		{sendBatch, "q", `"Entries": ` + entries("MessageBody", strings.Split("abcdefghijk", "")...), "Sqs.TooManyEntriesInBatchRequestException", "11"},
		{sendBatch, "q", `"Entries": ` + entries("MessageBody", half, half), "Sqs.BatchRequestTooLongException", "1048576"},
		{sendBatch, "q", `"Entries": [{"Id": "a b", "MessageBody": "m"}]`, "Sqs.InvalidBatchEntryIdException", "80"},
		{sendBatch, "q", `"Entries": [{"Id": "a", "MessageBody": "m"}, {"Id": "a", "MessageBody": "m"}]`, "Sqs.BatchEntryIdsNotDistinctException", "repeated"},
		{publish, "t", message + `"PhoneNumber": "+15555550100"`, "SNS.InvalidParameterException", "PhoneNumber"},
		{publish, "t", `"Message": ""`, "SNS.InvalidParameterException", "Empty message"},
		{publish, "t", message + `"Subject": "a\nb"`, "SNS.InvalidParameterException", "Subject"},
		{publish, "t", message + `"MessageStructure": "json"`, "SNS.InvalidParameterException", "No default entry"},
		{publish, "t", message + attribute("a", `"DataType": "String"`), "SNS.InvalidParameterValueException", "non-empty value"},
		{
			publish, "t.fifo", `"Message": "m"`, "SNS.InvalidParameterException",
			"Invalid parameter: The MessageGroupId parameter is required for FIFO topics (Service: AmazonSNS; Status Code: 400; Error Code: InvalidParameter;",
		},
		{"aws-sdk:sns:publishBatch", "t", `"PublishBatchRequestEntries": ` + entries("Message", "a", ""), "Sns.InvalidParameterException", "Empty message"},
	} {
		assert.Contains(t, w.fails(c.want, c.action, c.name, c.members), c.cause)
	}
	assert.Empty(t, in.bodies())
}

func TestWhatABrokerCannotDoIsRefusedWhenItIsCreatedAndWhenItIsCalled(t *testing.T) {
	const nowhere = "://127.0.0.1:1"
	url, nats := Target{URL: "http" + nowhere}, Target{NATS: "nats" + nowhere}
	rabbit, kafka := Target{RabbitMQ: "amqp" + nowhere}, Target{Kafka: "kafka" + nowhere}
	attribute := func(name, text string) string {
		return fmt.Sprintf(`"MessageBody": "m", "MessageAttributes": {%q: {"DataType": "String", "StringValue": %q}}`, name, text)
	}
	for _, c := range []struct {
		target                        Target
		action, name, members, reason string
	}{
		{kafka, sendMessage, "q", `"MessageBody": "m", "DelaySeconds": 5`, "q is mapped to Kafka topic q at kafka://127.0.0.1:1. DelaySeconds"},
		{nats, sendBatch, "q", `"Entries": [{"Id": "a", "MessageBody": "m"}, {"Id": "b", "MessageBody": "m", "DelaySeconds": "5"}]`, "DelaySeconds"},
		{rabbit, sendMessage, "q.fifo", `"MessageBody": "m", "MessageGroupId": "g"`, "deduplication"},
		{url, sendMessage, "q", attribute("a", "one\r\nHost: two"), "line break"},
		{nats, sendMessage, "q", attribute("a", " padded"), "space at one end"},
		{nats, sendMessage, "q", attribute("Nats-Rollup", "all"), "controls NATS"},
		{nats, sendMessage, "q", attribute("a", "Nats-Rollup: all"), "controls NATS"},
		{nats, sendMessage, "q", `"MessageBody": "m", "MessageGroupId": "Nats-Rollup:all"`, "controls NATS"},
		{rabbit, sendMessage, "q", attribute("CC", "payments"), "controls RabbitMQ"},
		{rabbit, sendMessage, "q", attribute("a", strings.Repeat("x", maxHeaderBytes)), "too large"},
		{kafka, sendMessage, "q", attribute("stepstead-message-id", "7"), "Stepstead's own"},
		{nats, "aws-sdk:sqs:receiveMessage", "q", `"WaitTimeSeconds": 1`, "Only a pipe"},
		{nats, "aws-sdk:sqs:getQueueAttributes", "q", `"AttributeNames": ["All"]`, "GetQueueAttributes is not supported"},
	} {
		w, call := newWorker(t, c.target), callOf(c.action, c.name, c.members)
		parameters := value.MustParse(call.Parameters).(*value.Object)
		if c.action == sendMessage {
			parameters.Set("MessageSystemAttributes", asl.Dynamic{})
		}
		problems := w.CheckTask(asl.TaskUse{State: "Send", Resource: call.Resource, HasParameters: true, Parameters: parameters})
		require.Len(t, problems, 1, c.reason)
		assert.Contains(t, problems[0].Message, c.reason)

		call.State = "Send"
		_, err := w.Submit(t.Context(), call)
		assert.ErrorContains(t, err, ".UnsupportedOperationException")
		assert.ErrorContains(t, err, c.reason)
	}
}

func TestANameThatCannotBeInAHostIsRefusedAtCreation(t *testing.T) {
	w := newWorker(t, Target{URL: "http://{name}.localhost:1/"})
	_, diagnostics := asl.Compile(`{"StartAt": "A", "States": {"A": {"Type": "Task", "End": true, "Resource": "arn:aws:states:::sqs:sendMessage",
		"Parameters": {"QueueUrl": "`+queuePrefix+`Orders", "MessageBody": "m"}}}}`, asl.Options{CheckTask: w.CheckTask})
	assert.ErrorContains(t, diagnostics.Err(), "cannot be part of a host's name")
}

package broker

import (
	"net"
	"os"
	"os/exec"
	"regexp"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/stretchr/testify/assert"

	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/testenv"
)

// Moto is an implementation of SQS and SNS that owes nothing to this one.
func TestResultsAreThoseOfMoto(t *testing.T) {
	t.Parallel()
	address := testenv.FreeAddress(t)
	host, port, _ := net.SplitHostPort(address)
	cmd := exec.Command(testenv.Program(t, "moto_server"), "--host", host, "--port", port)
	cmd.Env = append(os.Environ(), "AWS_EC2_METADATA_DISABLED=true")
	testenv.Start(t, cmd)
	moto := &worker{t: t, Caller: integration.New(integration.Options{Unchecked: true, AWS: aws.Config{BaseEndpoint: new("http://" + address)}})}
	create := func(action, parameters string) {
		call := callOf(action, "", "")
		call.Parameters = parameters
		testenv.Await(t, "moto to answer", func() bool {
			_, err := moto.Submit(t.Context(), call)
			return err == nil
		})
	}
	create("aws-sdk:sqs:createQueue", `{"QueueName": "orders"}`)
	create("aws-sdk:sns:createTopic", `{"Name": "orders"}`)

	mapped := newWorker(t, newInbox(t).target)
	varying := regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	for _, c := range []struct{ action, members string }{
		{sendMessage, `"MessageBody": {"é": [1]}, ` + someAttributes},
		{sendMessage + ".waitForTaskToken", `"MessageBody": "m"`},
		{"aws-sdk:" + sendMessage, `"MessageBody": 7, ` + someAttributes},
		{sendBatch, `"Entries": [{"Id": "a", "MessageBody": "m"}, {"Id": "b", "MessageBody": "n", ` + someAttributes + `}]`},
		{publish, `"Message": {"a": 1}, "Subject": "s"`},
		{"aws-sdk:" + publish, `"Message": "m"`},
		{"aws-sdk:sns:publishBatch", `"PublishBatchRequestEntries": ` + entries("Message", "a", "b")},
	} {
		var results []string
		for _, w := range []*worker{moto, mapped} {
			result := w.must(c.action, "orders", c.members).(*value.Object)
			if http, ok := value.Member[*value.Object](result, "SdkHttpMetadata"); ok {
				http.Set("AllHttpHeaders", "any").Set("HttpHeaders", "any")
				result.Set("SdkResponseMetadata", "any")
			}
			results = append(results, varying.ReplaceAllString(value.Format(result), "id"))
		}
		assert.JSONEq(t, results[0], results[1], c.action)
	}
}

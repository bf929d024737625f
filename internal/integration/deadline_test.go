package integration

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/stepstead/stepstead/asl"
)

// dialServerThatWrites connects in memory, so that synctest's clock can run. The server
// reads a request, waits for delay, writes reply, and keeps the connection open.
func dialServerThatWrites(reply string, delay time.Duration, requests *int) func(context.Context, string, string) (net.Conn, error) {
	return func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		*requests++
		go func() {
			defer server.Close()
			if request, err := http.ReadRequest(bufio.NewReader(server)); err == nil {
				_, _ = io.Copy(io.Discard, request.Body)
				time.Sleep(delay)
				_, _ = io.WriteString(server, reply)
				_, _ = io.Copy(io.Discard, server)
			}
		}()
		return client, nil
	}
}

func callerWhoseServerWrites(reply string, delay time.Duration) (caller *Caller, requests *int) {
	requests = new(int)
	return New(Options{Unchecked: true, AWS: aws.Config{
		BaseEndpoint: new("http://127.0.0.1"),
		Credentials:  credentials.NewStaticCredentialsProvider("worker", "secret", ""),
		HTTPClient: awshttp.NewBuildableClient().WithTransportOptions(func(transport *http.Transport) {
			transport.DialContext = dialServerThatWrites(reply, delay, requests)
		}),
	}}), requests
}

const stalledBody = "HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n{"

func TestACallWithNoCompleteReplyFails(t *testing.T) {
	for _, test := range []struct{ resource, parameters, prefix string }{
		{"dynamodb:putItem", `{"TableName": "never-answers", "Item": {"id": {"S": "1"}}}`, "DynamoDB"},
		{"aws-sdk:dynamodb:scan", `{"TableName": "never-answers"}`, "DynamoDb"},
		{"aws-sdk:s3:getObject", `{"Bucket": "bucket", "Key": "k"}`, "S3"},
		{"lambda:invoke", `{"FunctionName": "charge"}`, "Lambda"},
		{testFunction, `{}`, "Lambda"},
		{"bedrock:invokeModel", `{"ModelId": "m", "Body": {}}`, "Bedrock"},
		{"apigateway:invoke", `{"ApiEndpoint": "` + testGateway + `", "Method": "GET"}`, "ApiGateway"},
	} {
		for _, reply := range []string{"", "HTTP/1.1 200 OK\r\n", stalledBody} {
			synctest.Test(t, func(t *testing.T) {
				caller, requests := callerWhoseServerWrites(reply, 0)
				_, err := caller.Submit(t.Context(), callOf(t, test.resource, test.parameters))
				wantContains(t, wantFailure(t, err, test.prefix+".SdkClientException"), "no complete reply within")
				wantEqual(t, "requests", *requests, 1)
			})
		}
	}
}

func TestAServiceThatAnswersInSecondsIsGivenAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		caller, _ := callerWhoseServerWrites("", 0)
		_, err := caller.Submit(t.Context(), callOf(t, "dynamodb:getItem", `{"TableName": "t", "Key": {"id": "1"}}`))
		wantContains(t, wantFailure(t, err, "DynamoDB.SdkClientException"), "no complete reply within 1m0s")
	})
}

func TestAReplyMayTakeAsLongAsItsServiceAllows(t *testing.T) {
	for _, test := range []struct {
		resource, parameters string
		longest              time.Duration
	}{
		{"lambda:invoke", `{"FunctionName": "charge"}`, 15*time.Minute + 10*time.Second}, // with a cold start
		{"aws-sdk:sqs:receiveMessage", `{"QueueUrl": "q", "WaitTimeSeconds": 20}`, 20 * time.Second},
		{"aws-sdk:sfn:startSyncExecution", `{"StateMachineArn": "` + testMachine + `"}`, 5 * time.Minute},
		{"bedrock:invokeModel", `{"ModelId": "m", "Body": {}}`, time.Hour},
		{"apigateway:invoke", `{"ApiEndpoint": "` + testGateway + `", "Method": "GET"}`, 15 * time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			caller, _ := callerWhoseServerWrites("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\n{}", test.longest)
			mustSubmit(t, caller, callOf(t, test.resource, test.parameters))
		})
	}
}

func TestARoleThatSTSNeverGrantsFailsTheCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		caller, requests := callerWhoseServerWrites("", 0)
		call := callOf(t, "lambda:invoke", `{"FunctionName": "charge"}`)
		call.AssumeRole = testRole
		_, err := caller.Submit(t.Context(), call)
		wantContains(t, wantFailure(t, err, "Lambda.SdkClientException"), "STS")
		wantEqual(t, "requests", *requests, 1)
	})
}

func TestAClusterWithNoCompleteReplyFailsTheCall(t *testing.T) {
	caller, _, cluster := fakeCluster(t, "", always(http.StatusOK, ""))
	a, failure := caller.begin(callOf(t, "eks:call", `{`+cluster+`, "Method": "GET", "Path": "/api"}`))
	wantEqual(t, "the failure", failure, (*asl.Failure)(nil))
	client := apiServer{}.client()
	synctest.Test(t, func(t *testing.T) {
		client.Transport = &http.Transport{DialContext: dialServerThatWrites(stalledBody, 0, new(int))}
		response, err := client.Post("http://127.0.0.1/api", "application/json", strings.NewReader("{}"))
		wantEqual(t, "the error before the body", err, nil)
		defer response.Body.Close()
		_, err = io.ReadAll(response.Body)
		wantFailure(t, a.failure(err), "EKS.SdkClientException")
	})
}

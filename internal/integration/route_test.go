package integration

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/codec"
)

const datasetMap = `{"StartAt": "A", "States": {"A": {"Type": "Map", "End": true,
	"ResultWriter": {"Resource": "arn:aws:states:::s3:putObject", "Parameters": {"Bucket": "a"}},
	"ItemProcessor": {"ProcessorConfig": {"Mode": "DISTRIBUTED", "ExecutionType": "STANDARD"}, "StartAt": "B", "States": {"B": {"Type": "Succeed"}}}}}}`

func TestRoutes(t *testing.T) {
	options := Options{
		Functions: map[string]Function{"shop-*": &echoFunction{}}, StepFunctions: http.NotFoundHandler(),
		Services: Services{"s3": {Endpoint: "http://store:8333"}, "sns": {Endpoint: "http://topics/key"}},
	}
	for definition, want := range map[string][][4]string{
		oneTask("lambda:invoke", `{"FunctionName": "123456789012:function:shop-a:live"}`):    {{"function", "shop-a", "shop-*", "an echo"}},
		oneTask("lambda:invoke", `{"FunctionName": "other"}`):                                {{"function", "other", "", "AWS"}},
		oneTask("lambda:invoke", `{"FunctionName.$": "$"}`):                                  {{"function", "", "", notYetKnown}},
		oneTask("sqs:sendMessage", `{"QueueUrl": "https://sqs/1/a.fifo", "MessageBody": 1}`): {{"queue", "a.fifo", "", "AWS"}},
		oneTask("sns:publish", `{"TopicArn": "arn:aws:sns:r:1:alerts", "Message": 1}`):       {{"topic", "alerts", "", "http://topics"}},
		oneTask("aws-sdk:dynamodb:listTables", `{}`):                                         {{"service", "dynamodb", "", "AWS"}},
		oneTask("http:invoke", `{"Authentication": {"ConnectionArn": ":connection/c/1"}}`):   {{"connection", "c", "", toNowhere}},
		oneTask("states:startExecution", `{"StateMachineArn": "`+testMachine+`"}`):           nil,
		datasetMap: {{"service", "s3", "", "http://store:8333"}},
	} {
		var got [][4]string
		for _, r := range New(options).Routes(definition) {
			got = append(got, [4]string{string(r.Kind), r.Name, r.Entry, r.To})
		}
		assert.Equal(t, want, got, definition)
	}
}

func TestWithoutAWSNothingIsSent(t *testing.T) {
	for _, options := range []Options{{AssumeExecutionRole: true}, {Roles: Roles{}}, {Roles: asWorker(t, allow("*", "*"))}} {
		options.NoAWS = true
		caller, fake := fakeAWS(t, options, always(http.StatusOK, "{}"))
		for _, test := range []struct{ resource, parameters, name string }{
			{"lambda:invoke", `{"FunctionName": "charge"}`, `function "charge"`},
			{"sqs:sendMessage", `{"QueueUrl": "https://sqs/1/orders", "MessageBody": "a"}`, `queue "orders"`},
			{"sns:publish", `{"PhoneNumber": "+15550100", "Message": "a"}`, `service "sns"`},
			{"ecs:runTask.sync", `{"TaskDefinition": "etl:1"}`, `job "etl"`},
			{"eks:runJob.sync", `{` + onCluster + `"Job": {}}`, `job "main"`},
			{"aws-sdk:secretsmanager:getSecretValue", `{"SecretId": "a"}`, `service "secretsmanager"`},
			{"aws-sdk:sts:getCallerIdentity", `{}`, `service "sts"`},
			{"apigateway:invoke", `{"ApiEndpoint": "a.execute-api.eu-west-1.amazonaws.com", "Method": "GET"}`, `service "apigateway"`},
		} {
			assert.Contains(t, refusalBy(caller, test.resource, test.parameters), test.name+" is not mapped")
			call := callOf(t, test.resource, test.parameters)
			call.AssumeRole = taskRole
			_, err := caller.Submit(t.Context(), call)
			assert.Contains(t, wantFailure(t, err, asl.ErrorTaskFailed), test.name+" is not mapped")
		}
		assert.Empty(t, refusalBy(caller, "lambda:invoke", `{"FunctionName.$": "$"}`))

		_, diagnostics := asl.Compile(datasetMap, asl.Options{CheckTask: caller.CheckTask})
		assert.ErrorContains(t, diagnostics.Err(), `service "s3" is not mapped`)
		call := callOf(t, "batch:submitJob.sync", `{}`)
		_, err := caller.DatasetAccess(t.Context(), call, "s3:GetObject", "arn:aws:s3:::a/b")
		assert.ErrorContains(t, err, "aws: none")
		_, err = caller.KeyCredentials(t.Context(), codec.Key{Owner: testMachine, Role: testRole, ID: "alias/a"})
		assert.ErrorAs(t, err, new(*codec.KeyError))
		_, err = caller.Poll(t.Context(), call, value.DocOf(object("JobId", "started on AWS")))
		assert.ErrorContains(t, err, "aws: none")
		assert.Empty(t, fake.requests())
	}
}

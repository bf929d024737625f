package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/sfn"

	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/api/apitest"
	"github.com/stepstead/stepstead/internal/integration/awsclient"
	"github.com/stepstead/stepstead/internal/integration/awsclient/model"
	"github.com/stepstead/stepstead/internal/testenv"
)

const machineARNPrefix = "arn:aws:states:us-east-1:123456789012:stateMachine:"

// save writes a file as many editors do, by renaming a new one into place.
func (d *installation) save(t *testing.T, name, content string) {
	t.Helper()
	scratch := filepath.Join(d.dir, ".scratch")
	check(t, os.WriteFile(scratch, []byte(content), 0o600))
	check(t, os.Rename(scratch, filepath.Join(d.dir, name)))
}

// startProject starts `stepstead dev` with the directory's stepstead.yaml, and returns the process and its endpoint.
func (d *installation) startProject(t *testing.T, flags ...string) (server *process, endpoint string) {
	t.Helper()
	check(t, buildOnce())
	server = d.launchCommand(t, exec.Command(filepath.Join(binDir, "stepstead"), append([]string{"dev", "--config", "stepstead.yaml"}, flags...)...))
	found, err := server.expect(`(?s)Step Functions API +(\S+)\n.*Stepstead is ready`)
	check(t, err)
	d.api = apitest.NewClient(found[0], region)
	return server, found[0]
}

// wantPrinted runs a command that must succeed and print each of the texts.
func (d *installation) wantPrinted(t *testing.T, args []string, texts ...string) {
	t.Helper()
	p := d.launchCommand(t, exec.Command(filepath.Join(binDir, "stepstead"), args...))
	check(t, p.wait())
	for _, text := range texts {
		if !strings.Contains(p.output.String(), text) {
			t.Errorf("%v did not print %q", args, text)
		}
	}
}

func (d *installation) startNamed(t *testing.T, machine, input string) execution {
	t.Helper()
	started, err := d.api.StartExecution(t.Context(), &sfn.StartExecutionInput{StateMachineArn: new(machineARNPrefix + machine), Input: &input})
	check(t, err)
	return execution{at: d, arn: started.ExecutionArn}
}

func TestDevFollowsEachSave(t *testing.T) {
	t.Parallel()
	d := &installation{cloud: newCloud(t), dir: t.TempDir()}
	d.save(t, "stepstead.yaml", "functions: {}\n")
	d.save(t, "order.asl.yaml", "StartAt: A\nStates: {A: {Type: Pass, Result: 1, End: true}}\n")
	server, _ := d.startProject(t, "--deploy", ".", "--watch")
	await := func(pattern string) {
		t.Helper()
		_, err := server.expect(pattern)
		check(t, err)
	}
	d.startNamed(t, "order", "{}").wantOutput(t, "1")

	d.save(t, "order.asl.yaml", "StartAt: A\nStates: {A: {Type: Pass, Next: Nowhere}}\n")
	await(`order.asl.yaml:2:`)
	d.startNamed(t, "order", "{}").wantOutput(t, "1")

	d.save(t, "order.asl.yaml", `StartAt: A
States:
  A: {Type: Task, Resource: "arn:aws:states:::lambda:invoke", Parameters: {FunctionName: greet, InvocationType: Event}, Next: B}
  B: {Type: Task, Resource: "`+functionARNPrefix+`greet", End: true}`)
	await(`(?s)update machine order.*need function greet.*Deployed`)

	greet := d.cloud.endpoint("/greet", reply(`"hello"`))
	functions := "functions: {greet: {url: '" + d.cloud.url + "/greet'}}\n"
	d.save(t, "stepstead.yaml", functions)
	await(`Reloaded`)
	d.startNamed(t, "order", "{}").wantOutput(t, `"hello"`)
	greet.await(t, 2)

	d.save(t, "stepstead.yaml", "functions: {greet: {}}\n")
	await(`exactly one of url`)
	d.startNamed(t, "order", "{}").wantOutput(t, `"hello"`)

	d.save(t, "stepstead.yaml", functions+`roles: [{arn: "arn:aws:iam::*:role/*", policy: {Statement: {Effect: Allow, Action: "s3:*", Resource: "*"}}}]`)
	await(`need permission lambda:InvokeFunction`)
	d.startNamed(t, "order", "{}").wantError(t, "Lambda.AWSLambdaException")
}

// A moto is an implementation of AWS's services that owes nothing to this one.
type moto struct {
	url    string
	client *awsclient.Client
}

func startMoto(t *testing.T) moto {
	t.Helper()
	m := moto{url: testenv.StartMoto(t)}
	m.client = awsclient.New(aws.Config{Region: region, BaseEndpoint: &m.url, Credentials: credentials.NewStaticCredentialsProvider("test", "test", "")})
	return m
}

func (m moto) call(t *testing.T, service, name, format string, args ...any) *value.Object {
	t.Helper()
	operation, err := model.LookupOperation(service, name)
	check(t, err)
	input, err := value.Parse(fmt.Sprintf(format, args...))
	check(t, err)
	reply, err := m.client.Call(t.Context(), awsclient.Request{Operation: operation, Input: input})
	check(t, err)
	return reply.Output
}

func TestMovingFromMoto(t *testing.T) {
	t.Parallel()
	m := startMoto(t)
	d := &installation{cloud: newCloud(t), dir: t.TempDir(), variables: []string{"AWS_ENDPOINT_URL=" + m.url, "AWS_ENDPOINT_URL_STS=" + m.url}}
	// Moto runs a function only in Docker.
	charge, ship := d.cloud.endpoint("/charge", reply(`{"charged": true}`)), d.cloud.endpoint("/ship", reply(`{"parcel": 9}`))
	d.save(t, "stepstead.yaml", fmt.Sprintf("functions: {Shop-ChargeEC431097: {url: '%s/charge'}, Shop-ShipC2EE6D16: {url: '%[1]s/ship'}}\n", d.cloud.url))
	_, endpoint := d.startProject(t)
	// From here on, only the profile leads to moto.
	d.save(t, "aws-config", "[profile prod]\nregion = us-east-1\naws_access_key_id = test\naws_secret_access_key = test\nendpoint_url = "+m.url+"\n")
	d.variables = []string{"AWS_ENDPOINT_URL_SFN=" + endpoint, "AWS_ENDPOINT_URL_STS=" + m.url, "AWS_CONFIG_FILE=aws-config"}

	t.Run("the CDK's order saga runs to its end", func(t *testing.T) {
		m.call(t, "dynamodb", "CreateTable", `{"TableName": "Shop-OrdersA9B65338", "BillingMode": "PAY_PER_REQUEST",
			"KeySchema": [{"AttributeName": "id", "KeyType": "HASH"}], "AttributeDefinitions": [{"AttributeName": "id", "AttributeType": "S"}]}`)
		queue, _ := value.Member[string](m.call(t, "sqs", "CreateQueue", `{"QueueName": "Shop-Approvals8537C562"}`), "QueueUrl")
		assembly, err := filepath.Abs("testdata/cdk.out")
		check(t, err)
		d.wantPrinted(t, []string{"deploy", assembly}, "5 to create", "need function Shop-Refund532F98F3", "create rule Shop-NightlyC44EE0A7")
		d.wantPrinted(t, []string{"deploy", assembly, "--prune"}, "Nothing to change")

		order := d.startNamed(t, "Shop-Order702A5B72", `{"id": "1042"}`)
		var messages []any
		testenv.Await(t, "the request for approval", func() bool {
			messages, _ = value.Member[[]any](m.call(t, "sqs", "ReceiveMessage", `{"QueueUrl": %q}`, queue), "Messages")
			return len(messages) > 0 || order.describe(t).StopDate != nil
		})
		if len(messages) == 0 {
			t.Fatalf("the order ended early, with %s", order.output(t))
		}
		body, _ := value.Member[string](messages[0], "Body")
		token, _ := value.Member[string](value.FromText(body), "token")
		_, err = d.api.SendTaskSuccess(t.Context(), &sfn.SendTaskSuccessInput{TaskToken: &token, Output: new(`"yes"`)})
		check(t, err)
		order.wantOutput(t, `{"id":"1042","approval":"yes","pay":{"out":{"charged":true}},"ship":{"parcel":9}}`)
		charge.wantCount(t, 1)
		ship.wantCount(t, 1)
		if item := m.call(t, "dynamodb", "GetItem", `{"TableName": "Shop-OrdersA9B65338", "Key": {"id": {"S": "1042"}}}`); !strings.Contains(value.Format(item), "1042") {
			t.Errorf("the table has %s", value.Format(item))
		}
	})

	t.Run("40 machines are imported", func(t *testing.T) {
		for i := range 40 {
			m.call(t, "sfn", "CreateStateMachine", `{"name": "m%d", "roleArn": %q, "definition": %q, "tags": [{"key": "team", "value": "t%[1]d"}]}`,
				i, roleARN, fmt.Sprintf(`{"StartAt": "A", "States": {"A": {"Type": "Pass", "Result": %d, "End": true}}}`, i))
		}
		m.call(t, "sfn", "CreateActivity", `{"name": "pack"}`)
		m.call(t, "eventbridge", "PutRule", `{"Name": "nightly", "ScheduleExpression": "rate(1 day)"}`)
		m.call(t, "eventbridge", "PutTargets", `{"Rule": "nightly", "Targets": [{"Id": "1", "Arn": "%sm3", "RoleArn": %q}]}`, machineARNPrefix, roleARN)
		m.call(t, "scheduler", "CreateSchedule", `{"Name": "hourly", "ScheduleExpression": "rate(1 hour)", "FlexibleTimeWindow": {"Mode": "OFF"},
			"Target": {"Arn": "%sm4:live", "RoleArn": %q}}`, machineARNPrefix, roleARN)

		args := []string{"import", "--from-profile", "prod"}
		d.wantPrinted(t, append(args, "--dry-run"), "41 to create", "skip rule default/nightly: it goes on starting m3", "skip schedule default/hourly: it goes on starting m4")
		d.wantPrinted(t, args, "41 to create", "Done")
		d.wantPrinted(t, args, "41 unchanged", "Nothing to change")
		for _, i := range []int{0, 39} {
			d.startNamed(t, fmt.Sprint("m", i), "{}").wantOutput(t, fmt.Sprint(i))
		}
	})

	t.Run("a profile reads the deployed stack", func(t *testing.T) {
		m.call(t, "cloudformation", "CreateStack", `{"StackName": "depot", "TemplateBody": %q}`,
			`{"Resources": {"Files": {"Type": "AWS::S3::Bucket", "Properties": {"BucketName": "named-at-aws"}}}}`)
		d.save(t, "depot.yaml", `Resources:
  Files: {Type: AWS::S3::Bucket}
  Where:
    Type: AWS::StepFunctions::StateMachine
    Properties: {RoleArn: "`+roleARN+`", Definition: {StartAt: A, States: {A: {Type: Pass, Result: !Ref Files, End: true}}}}`)
		d.wantPrinted(t, []string{"deploy", "depot.yaml", "--from-stack", "depot", "--from-profile", "prod", "--resource", "Where.Name=Where-x7"}, "Done")
		d.startNamed(t, "Where-x7", "{}").wantOutput(t, `"named-at-aws"`)
	})
}

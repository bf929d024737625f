package e2e

import (
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/aws/aws-sdk-go-v2/service/sfn/types"

	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/api/client"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/testenv"
)

const echoes = `{"StartAt": "A", "States": {"A": {"Type": "Pass", "End": true}}}`

// asSiteUser has the variables with which a client calls a serve.
func asSiteUser(serve replica) []string {
	return []string{
		"AWS_ENDPOINT_URL=" + serve.endpoint, "STEPSTEAD_ENDPOINT=" + serve.endpoint, "AWS_DEFAULT_REGION=" + region,
		"AWS_ACCESS_KEY_ID=" + accessKeyID, "AWS_SECRET_ACCESS_KEY=" + siteSecret,
	}
}

func TestPipesAndWebhooksInProduction(t *testing.T) {
	t.Parallel()
	program, m, s := testenv.Program(t, "aws"), startMoto(t), startSite(t)
	const deafRole = "arn:aws:iam::123456789012:role/deaf"
	s.write(t, "stepstead.yaml", siteSettings+`  - {arn: "`+deafRole+`", credentials: worker, policy: {Statement: {Effect: Allow, Action: "states:*", Resource: "*"}}}
webhooks:
  shop/v1.0: {machine: orders, secret: {env: SITE_SECRET}, idempotency-header: X-Delivery}
`)
	s.variables = append(s.variables, "AWS_ENDPOINT_URL_SQS="+m.url)
	serve := s.start(t, "serve")
	s.start(t, "worker")
	const machine = machineARNPrefix + "orders"
	_, err := s.api.CreateStateMachine(t.Context(), &sfn.CreateStateMachineInput{Name: new("orders"), Definition: new(echoes), RoleArn: new(roleARN)})
	check(t, err)
	api := client.New(serve.endpoint, aws.Config{Credentials: s.api.Options().Credentials})

	t.Run("the AWS CLI manages a pipe", func(t *testing.T) {
		pipes := func(fails bool, args string, want ...string) {
			t.Helper()
			cmd := exec.Command(program, strings.Fields("pipes "+args)...)
			cmd.Env = asSiteUser(serve)
			p := s.launchCommand(t, cmd)
			if err := p.wait(); (err != nil) != fails {
				t.Fatalf("%s ended with %v", args, err)
			}
			p.wantExit(t, p.cmd.ProcessState.ExitCode(), want...)
		}
		queue, _ := value.Member[string](m.call(t, "sqs", "CreateQueue", `{"QueueName": "orders"}`), "QueueUrl")
		m.call(t, "sqs", "SendMessage", `{"QueueUrl": %q, "MessageBody": "{\"id\": 7}"}`, queue)
		const pipe = "arn:aws:pipes:us-east-1:123456789012:pipe/orders"
		pipes(false, "create-pipe --name orders --role-arn "+deafRole+" --source arn:aws:sqs:us-east-1:123456789012:orders --target "+machine+
			` --tags team=shop,tier=1 --target-parameters {"StepFunctionStateMachineParameters":{"InvocationType":"FIRE_AND_FORGET"}}`, pipe)
		testenv.Await(t, "the pipe to say that its role may not read", func() bool {
			described, _ := wire.DescribePipe.Call(t.Context(), api, wire.PipeName{Name: "orders"})
			return strings.Contains(described.StateReason, "sqs:ReceiveMessage")
		})
		pipes(false, "update-pipe --name orders --role-arn "+roleARN+` --target-parameters {"InputTemplate":"<$.body.id>"}`, "RUNNING")
		var started []types.ExecutionListItem
		testenv.Await(t, "a start", func() bool {
			started, _ = listExecutions(t.Context(), s.api, sfn.ListExecutionsInput{StateMachineArn: new(machine)})
			return len(started) > 0
		})
		execution{at: &s.installation, arn: started[0].ExecutionArn}.wantOutput(t, "[7]")

		pipes(false, "untag-resource --resource-arn "+pipe+" --tag-keys tier other")
		pipes(false, "stop-pipe --name orders", "STOPPED")
		pipes(false, "describe-pipe --name orders", `"Tags": \{\s*"team": "shop"\s*\}`, "FIRE_AND_FORGET")
		pipes(false, "list-pipes --current-state STOPPED --page-size 1", pipe)
		pipes(false, "delete-pipe --name orders", "DELETED")
		pipes(true, "start-pipe --name orders", `\(NotFoundException\).*Pipe orders does not exist`)
	})

	post := func(t *testing.T, name, secret string, want int) {
		t.Helper()
		request, err := http.NewRequest(http.MethodPost, serve.endpoint+"/webhooks/123456789012/us-east-1/"+name, strings.NewReader("[8]"))
		check(t, err)
		request.Header = http.Header{"Authorization": {"Bearer " + secret}, "X-Delivery": {"8"}}
		response, err := http.DefaultClient.Do(request)
		check(t, err)
		if response.Body.Close(); response.StatusCode != want {
			t.Errorf("%s answered %s, want %d", name, response.Status, want)
		}
	}
	t.Run("a configured webhook starts an execution", func(t *testing.T) {
		post(t, "shop/v1.0", siteSecret, http.StatusOK)
		execution{at: &s.installation, arn: new(strings.Replace(machine, "stateMachine", "execution", 1) + ":webhook-8")}.wantOutput(t, "[8]")
	})
	t.Run("the command line prints and rotates a secret", func(t *testing.T) {
		_, err := api.Post(t.Context(), string(wire.PutWebhook), fmt.Appendf(nil, `{"name": "deployed", "stateMachineArn": %q}`, machine))
		check(t, err)
		secret := func(flags ...string) string {
			p := s.command(t, append(append(asSiteUser(serve), "webhook", "secret", "deployed"), flags...)...)
			p.wantExit(t, 0)
			return strings.TrimSpace(p.output.String())
		}
		first := secret()
		post(t, "deployed", first, http.StatusOK)
		post(t, "deployed", secret("--rotate"), http.StatusOK)
		post(t, "deployed", first, http.StatusForbidden)
	})
}

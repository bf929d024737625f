package deploy_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stepstead/stepstead/internal/api"
	"github.com/stepstead/stepstead/internal/auth/policy"
	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/integration/function"
)

// inSequence returns a definition of Task states, each given as its Resource and its Parameters.
func inSequence(tasks ...[2]string) string {
	var states strings.Builder
	for i, task := range tasks {
		if !strings.HasPrefix(task[0], "arn:") {
			task[0] = "arn:aws:states:::" + task[0]
		}
		fmt.Fprintf(&states, `"%d": {"Type": "Task", "Resource": %q, "Parameters": %s, "Next": "%d"}, `, i, task[0], task[1], i+1)
	}
	return fmt.Sprintf(`{"StartAt": "0", "States": {%s"%d": {"Type": "Succeed"}}}`, &states, len(tasks))
}

func TestNeedsAreWhatTheServerLacks(t *testing.T) {
	const account = "us-east-1:123456789012"
	allowed := must(policy.Parse([]byte(`{"Statement": [
		{"Effect": "Allow", "Action": "dynamodb:PutItem", "Resource": "arn:aws:dynamodb:` + account + `:table/orders"},
		{"Effect": "Allow", "Action": "lambda:InvokeFunction", "Resource": "arn:aws:lambda:` + account + `:function:mapped"},
		{"Effect": "Allow", "Action": "states:StartExecution", "Resource": "` + machinePrefix + `child"},
		{"Effect": "Allow", "Action": ["states:InvokeHTTPEndpoint", "events:RetrieveConnectionCredentials"], "Resource": "*"}]}`)))
	functions := function.New(map[string]function.Target{"mapped": {URL: "http://127.0.0.1:1/private"}}, nil, "")
	caller := integration.New(integration.Options{
		Roles: integration.Roles{{ARN: role, Credentials: integration.AsWorker, Policy: allowed}}, StepFunctions: http.NotFoundHandler(),
		Functions: functions, HasConnection: func(name string) bool { return name == "known" },
	})
	s := newServer(t, func(o *api.Options) { o.Needs = caller.Needs })

	viaConnection := func(name string) [2]string {
		return [2]string{"http:invoke", `{"ApiEndpoint": "https://example.com/", "Method": "GET",
			"InvocationConfig": {"ConnectionArn": "arn:aws:events:` + account + `:connection/` + name + `/1"}}`}
	}
	order, undeclared := machine("order", 0), machine("undeclared", 0)
	order.Definition = inSequence(
		[2]string{"dynamodb:putItem", `{"TableName": "orders", "Item.$": "$"}`},
		[2]string{"dynamodb:putItem", `{"TableName": "refunds", "Item.$": "$"}`},
		[2]string{"dynamodb:putItem", `{"TableName.$": "$.table", "Item.$": "$"}`},
		[2]string{"lambda:invoke", `{"FunctionName": "mapped"}`},
		[2]string{"lambda:invoke", `{"FunctionName.$": "$.name"}`},
		[2]string{"arn:aws:lambda:" + account + ":function:ship", `{}`},
		[2]string{"arn:aws:states:" + account + ":activity:pack", `{}`},
		[2]string{"states:startExecution", `{"StateMachineArn": "` + machinePrefix + `child"}`},
		[2]string{"states:startExecution", `{"StateMachineArn": "` + machinePrefix + `absent:live"}`},
		viaConnection("known"), viaConnection("stripe"),
	)
	undeclared.RoleARN, undeclared.Definition = role+"2", inSequence([2]string{"sns:publish", `{"TopicArn.$": "$.topic", "Message": "a"}`})
	for range 2 { // the second time, nothing changes
		var got []string
		for _, need := range s.deploy(false, stack("shop", order, undeclared, machine("child", 1))).Needs {
			got = append(got, fmt.Sprint(need.Kind, " ", need.Name, " ", need.Machines))
		}
		wantEqual(t, []string{
			"activity arn:aws:states:" + account + ":activity:pack [order]",
			"connection stripe [order]",
			"function ship [order]",
			"machine " + machinePrefix + "absent [order]",
			"permission dynamodb:PutItem on arn:aws:dynamodb:" + account + ":table/refunds [order]",
			"permission lambda:InvokeFunction on arn:aws:lambda:" + account + ":function:ship [order]",
			"permission states:StartExecution on " + machinePrefix + "absent [order]",
			"role " + role + "2 [undeclared]",
		}, got)
	}
}

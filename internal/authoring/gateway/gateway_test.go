package gateway_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stepstead/stepstead/internal/authoring/gateway"
)

func TestRequestTemplates(t *testing.T) {
	const (
		machine = `"stateMachineArn": "arn:m"`
		body    = `$util.escapeJavaScript($input.json('$'))`
	)
	for template, want := range map[string]string{
		`{"input": "` + body + `", ` + machine + `}`:                                                           "arn:m<nil>",
		`{"input": "` + body + `.replaceAll("\\'","'")", "name": "$context.requestId", ` + machine + `}`:       "arn:m<nil>",
		"#set ($data = $util.escapeJavaScript($input.body))\n{\n  \"input\": \"$data\",\n  " + machine + "\n}": "arn:m<nil>",

		` `: "no request template",
		`{"input": "{\"data\": ` + body + `}", ` + machine + `}`:                     "does more than",
		`{"input": "` + body + `", "traceHeader": "a", ` + machine + `}`:             "does more than",
		`#set($a = ` + body + `) {"input": "$b", ` + machine + `}`:                   "does more than",
		`{"input": "` + body + `", "name": "$input.params('id')", ` + machine + `}`:  "names the execution",
		`{"input": "` + body + `", "stateMachineArn": "$stageVariables.machineArn"}`: "fixed stateMachineArn",
	} {
		arn, err := gateway.Machine(template)
		if got := fmt.Sprint(arn, err); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", template, got, want)
		}
	}
}

func TestResponseTemplates(t *testing.T) {
	for _, test := range []struct{ action, template, want string }{
		{"StartExecution", "", "start<nil>"},
		{"StartSyncExecution", "", "execution<nil>"},
		{"StartSyncExecution", `{"output": $input.json('$.output')}`, "execution<nil>"},
		{"StartSyncExecution", "#set ($parsed = $util.parseJson($input.json('$.output')))\n$parsed", "output<nil>"},
		{"StartSyncExecution", "#set($root = $input.path('$'))\n$root.output\n", "output<nil>"},
		{"StartSyncExecution", "$input.path('$.output')", "output<nil>"},
		{"StartSyncExecution", `{"ok": $input.path('$.output')}`, "something other"},
		{"StartExecution", "$input.path('$.output')", "something other"},
		{"SendTaskSuccess", "", "calls SendTaskSuccess"},
	} {
		response, err := gateway.Response(test.action, test.template)
		if got := fmt.Sprint(response, err); !strings.Contains(got, test.want) {
			t.Errorf("%v: got %s", test, got)
		}
	}
}

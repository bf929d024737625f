// Package gateway recognises the mapping templates with which API Gateway usually starts
// a state machine, and says what webhook does the same. It does not evaluate VTL.
package gateway

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/stepstead/stepstead/internal/api/wire"
)

const (
	escapedBody = `\$util\.escapeJavaScript\(\$input\.(?:json\('\$'\)|body)\)(?:\.replaceAll\("\\\\'","'"\))?`
	// theBody stands for the request's body, once its expression has been recognised.
	theBody = "$input.body"
)

var (
	body    = regexp.MustCompile(escapedBody)
	setBody = regexp.MustCompile(`^#set\(\$(\w+)=` + escapedBody + `\)`)
	// output matches the response templates that return an execution's output and nothing else.
	output = regexp.MustCompile(`^(?:#set\(\$\w+=\$input\.path\('\$'\)\)\$\w+\.output` +
		`|(?:#set\(\$\w+=)?(?:\$util\.parseJson\(\$input\.(?:json|path)\('\$\.output'\)\)|\$input\.path\('\$\.output'\))(?:\)\$\w+)?)$`)
)

func withoutSpace(text string) string { return strings.Join(strings.Fields(text), "") }

// Machine returns the ARN in a request template that passes the request's body on as the execution's input.
func Machine(requestTemplate string) (machineARN string, err error) {
	text := withoutSpace(requestTemplate)
	if text == "" {
		return "", errors.New("it has no request template, so each caller would choose the state machine")
	}
	if set := setBody.FindStringSubmatch(text); set != nil {
		text = strings.ReplaceAll(text[len(set[0]):], `"$`+set[1]+`"`, `"`+theBody+`"`)
	}
	var request struct {
		Input   string `json:"input"`
		Name    string `json:"name"`
		Machine string `json:"stateMachineArn"`
	}
	err = json.Unmarshal([]byte(body.ReplaceAllLiteralString(text, theBody)), &request, json.RejectUnknownMembers(true))
	switch {
	case err != nil || request.Input != theBody:
		return "", errors.New("its request template does more than pass the request's body on as the input")
	case request.Name != "" && request.Name != "$context.requestId":
		return "", fmt.Errorf("its request template names the execution %q, and not $context.requestId", request.Name)
	case request.Machine == "" || strings.Contains(request.Machine, "$"):
		return "", errors.New("its request template does not give a fixed stateMachineArn")
	default:
		return request.Machine, nil
	}
}

// Response returns what a webhook must answer with, given the integration's action and its template for status 200.
func Response(action, responseTemplate string) (wire.WebhookResponse, error) {
	text := withoutSpace(responseTemplate)
	passesThrough := text == "" || text == "$input.json('$')" || text == theBody
	switch {
	case action != "StartExecution" && action != "StartSyncExecution":
		return "", fmt.Errorf("it calls %s, and a webhook only starts executions", action)
	case action == "StartExecution" && passesThrough:
		return wire.WithStart, nil
	case action == "StartSyncExecution" && (passesThrough || text == `{"output":$input.json('$.output')}`):
		return wire.WithExecution, nil
	case action == "StartSyncExecution" && output.MatchString(text):
		return wire.WithOutput, nil
	default:
		return "", errors.New("its response template returns something other than the reply of " + action + " or the execution's output")
	}
}

package template_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/internal/authoring/template"
)

func TestSecretsAreNotPrinted(t *testing.T) {
	options := func(password string, standIns bool) template.Options {
		return template.Options{Parameters: map[string]string{"Password": password}, StandIns: standIns}
	}
	assert.Contains(t, evaluate(t, "!Ref Password", options(`hu"nt`, false)), `at least 8 characters, not "****"`)
	assert.Contains(t, evaluate(t, "!FindInMap [Sizes, !Ref Password, x]", options("hunter-two", false)), `no key "****"`)
	assert.Equal(t, `"hunter-two"`, evaluate(t, "!Ref Password", options("hunter-two", false)))
	assert.Equal(t, `"stand-in-Password"`, evaluate(t, "!Ref Password", options("hunter-two", true)))

	inFolder(t, `-- template.yaml --
Resources:
  M:
    Type: AWS::Serverless::StateMachine
    Properties:
      Definition: {StartAt: "{{resolve:secretsmanager:db}}", States: {S: {Type: Succeed}}}
`)
	project, err := template.Load(t.Context(), ".", template.Options{Resources: map[string]string{"secretsmanager:db": "hunter-two"}})
	require.NoError(t, err)
	d := project.Machines()[0].Definition
	_, diagnostics := d.Compile(asl.Options{})
	assert.ErrorContains(t, diagnostics.Err(), "****")
	assert.Contains(t, d.JSON, "hunter-two")
	assert.NotContains(t, diagnostics.Err().Error()+project.Redact(d.JSON), "hunter")
}

func TestTheNameInASecretARNIsASecret(t *testing.T) {
	inFolder(t, `-- template.yaml --
Parameters: {Target: {Type: String, NoEcho: true}}
Resources:
  M:
    Type: AWS::Serverless::StateMachine
    Properties:
      Definition: {StartAt: S, States: {S: {Type: Pass, End: true, Result: !Ref Target}}}
`)
	const account = ":us-east-1:123456789012:"
	for _, target := range []string{
		"https://sqs.us-east-1.amazonaws.com/123456789012/payroll", "arn:aws:sns" + account + "payroll",
		"arn:aws:lambda" + account + "function:payroll:live", "arn:aws:ecs" + account + "task-definition/payroll:3",
		"arn:aws:events" + account + "connection/payroll/1",
	} {
		project, err := template.Load(t.Context(), ".", template.Options{Parameters: map[string]string{"Target": target}})
		require.NoError(t, err)
		assert.Equal(t, `"****" is not mapped`, project.Redact(`"payroll" is not mapped`), target)
	}
}

// A definition that holds a secret must be known as such however it spells the secret, since its diff is then hidden.
func TestASecretIsFoundInAnySpelling(t *testing.T) {
	inFolder(t, `-- template.yaml --
Parameters:
  Login: {Type: String, NoEcho: true, Default: '{"password": "hunter-two"}'}
Resources:
  Escaped:
    Type: AWS::Serverless::StateMachine
    Properties:
      Definition: {StartAt: S, States: {S: {Type: Pass, End: true, Result: {"Fn::ToJsonString": [!Ref Login]}}}}
  Reformatted:
    Type: AWS::Serverless::StateMachine
    Properties: {DefinitionUri: m.asl.yaml, DefinitionSubstitutions: {Login: !Ref Login}}
-- m.asl.yaml --
StartAt: S
States:
  S:
    Type: Pass
    End: true
    Result: ${Login}
`)
	project, err := template.Load(t.Context(), ".", template.Options{})
	require.NoError(t, err)
	require.Len(t, project.Machines(), 2)
	for _, m := range project.Machines() {
		assert.Contains(t, m.Definition.JSON, "hunter")
		assert.NotContains(t, project.Redact(m.Definition.JSON), "hunter")
	}
}

func TestADefaultDoesNotReplaceADeployedSecret(t *testing.T) {
	inFolder(t, `-- template.yaml --
Parameters:
  Token: {Type: String, NoEcho: true, Default: change-me}
Resources:
  M:
    Type: AWS::Serverless::StateMachine
    Properties:
      Definition: {StartAt: S, States: {S: {Type: Pass, End: true, Result: !Ref Token}}}
`)
	_, err := template.Load(t.Context(), ".", template.Options{
		FromStacks: []string{"shop"},
		Deployed: func(context.Context, string, string) (*template.DeployedStack, error) {
			return &template.DeployedStack{Parameters: map[string]string{"Token": "****"}}, nil
		},
	})
	assert.ErrorContains(t, err, "give --parameter Token=VALUE")
}

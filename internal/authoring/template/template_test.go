package template_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/rogpeppe/go-internal/txtar"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/authoring/template"
)

// inFolder writes the files of an archive to a new folder, and makes that the current one.
func inFolder(t testing.TB, archive string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for _, file := range txtar.Parse([]byte(archive)).Files {
		require.NoError(t, os.MkdirAll(filepath.Dir(file.Name), 0o755))
		require.NoError(t, os.WriteFile(file.Name, file.Data, 0o644))
	}
}

func compact(t testing.TB, v any) string {
	t.Helper()
	text, err := json.Marshal(v, json.Deterministic(true))
	require.NoError(t, err)
	return string(text)
}

// describe writes out all that a project amounts to.
func describe(t testing.TB, p *template.Project) string {
	t.Helper()
	var out strings.Builder
	for _, s := range p.Stacks {
		fmt.Fprintln(&out, "stack", s.Name, s.Account, s.Region)
		for _, m := range s.Machines {
			settings := m.Settings()
			settings.Definition = ""
			fmt.Fprintln(&out, "machine", m.LogicalID, m.Type, m.ARN)
			fmt.Fprintln(&out, " ", compact(t, settings), m.Tags)
			fmt.Fprintln(&out, " ", value.Format(value.MustParse(m.Definition.JSON)))
			if m.Version != nil {
				fmt.Fprintf(&out, "  version %s %q\n", m.Version.LogicalID, m.Version.Description)
			}
			for _, a := range m.Aliases {
				fmt.Fprintln(&out, "  alias", a.Name, a.Routes)
			}
			_, diagnostics := m.Definition.Compile(asl.Options{})
			for _, d := range diagnostics {
				at, _ := m.Definition.Describe(d)
				fmt.Fprintln(&out, " ", at, d.Code)
			}
		}
		for _, a := range s.Activities {
			fmt.Fprintln(&out, "activity", a.ARN, a.Tags)
		}
		for _, trigger := range s.Triggers {
			fmt.Fprintln(&out, trigger.Kind, trigger.LogicalID, trigger.ARN, trigger.Enabled, trigger.Tags)
			fmt.Fprintln(&out, " ", compact(t, struct {
				Settings map[string]any       `json:",omitempty"`
				Targets  []map[string]any     `json:",omitempty"`
				Webhook  wire.WebhookSettings `json:",omitzero"`
			}{trigger.Settings, trigger.Targets, trigger.Webhook}))
		}
		for _, skipped := range s.Skipped {
			fmt.Fprintln(&out, skipped)
		}
	}
	roles, err := p.Roles()
	require.NoError(t, err)
	for _, role := range roles {
		fmt.Fprintln(&out, "role", role.ARN)
		statements, _ := value.Member[[]any](value.MustParse(string(role.Policy)), "Statement")
		for _, statement := range statements {
			fmt.Fprintln(&out, " ", value.Format(statement))
		}
		for _, omitted := range role.Omitted {
			fmt.Fprintln(&out, "  omitted", omitted)
		}
	}
	return out.String()
}

// Each archive holds a project, and in "want" what it amounts to.
func TestProjects(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txtar")
	require.NoError(t, err)
	for _, path := range paths {
		archive, err := os.ReadFile(path)
		require.NoError(t, err)
		t.Run(filepath.Base(path), func(t *testing.T) {
			inFolder(t, string(archive))
			options := template.Options{Stack: "shop"}
			if strings.Contains(string(archive), "manifest.json") {
				options.Stack = ""
			}
			project, err := template.Load(t.Context(), ".", options)
			require.NoError(t, err)
			want, err := os.ReadFile("want")
			require.NoError(t, err)
			assert.Equal(t, string(want), describe(t, project))
		})
	}
}

const declarations = `
Parameters:
  Stage: {Type: String, Default: dev, AllowedValues: [dev, prod]}
  Zones: {Type: CommaDelimitedList, Default: "a, b"}
  Count: {Type: Number, Default: 3, MaxValue: 5}
  Needed: {Type: String}
  Password: {Type: String, NoEcho: true, MinLength: 8}
  Stored: {Type: "AWS::SSM::Parameter::Value<String>", Default: /shop/url}
Mappings:
  Sizes: {dev: {Memory: 128, Names: [x, y]}}
Conditions:
  IsProd: !Equals [!Ref Stage, prod]
  IsDev: !And [!Not [!Condition IsProd], !Or [!Equals [true, "true"], !Condition IsProd]]
  Loop: !Not [!Condition Loop]
Resources:
  Fn: {Type: AWS::Serverless::Function, Properties: {AutoPublishAlias: live, Role: !Ref Nothing}}
  Plain: {Type: AWS::Serverless::Function}
  Named: {Type: AWS::Lambda::Function, Properties: {FunctionName: !Sub "charge-${Stage}"}}
  Queue: {Type: AWS::SQS::Queue, Properties: {FifoQueue: true}}
  Topic: {Type: AWS::SNS::Topic}
  Bucket: {Type: AWS::S3::Bucket}
  Logs: {Type: AWS::Logs::LogGroup}
  Role: {Type: AWS::IAM::Role, Properties: {Path: /app/}}
  Bus: {Type: AWS::Events::EventBus, Properties: {Name: orders}}
  Rule: {Type: AWS::Events::Rule, Properties: {EventBusName: !GetAtt Bus.Arn}}
  Task: {Type: AWS::ECS::TaskDefinition, Properties: {Family: pack}}
  Key: {Type: AWS::KMS::Key}
  Custom: {Type: Custom::Thing}
  ProdOnly: {Type: AWS::SNS::Topic, Condition: IsProd}
  A: {Type: AWS::SQS::Queue, Properties: {QueueName: !GetAtt B.QueueName}}
  B: {Type: AWS::SQS::Queue, Properties: {QueueName: !GetAtt A.QueueName}}
  AFunctionWhoseLogicalIdIsMuchTooLongToBeItsNameInLambdaAsItStands: {Type: AWS::Lambda::Function}
  M:
    Type: AWS::StepFunctions::StateMachine
    Properties:
      RoleArn: !GetAtt Role.Arn
      Definition:
        StartAt: S
        States:
          S:
            Type: Pass
            End: true
            Result: `

// evaluate returns the JSON of an expression among the declarations, or the error.
func evaluate(t *testing.T, expression string, options template.Options) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "t.yaml")
	require.NoError(t, os.WriteFile(path, []byte(declarations+expression), 0o644))
	options.Stack = "shop"
	project, err := template.Load(t.Context(), path, options)
	if err != nil {
		return strings.ReplaceAll(err.Error(), path, "t.yaml")
	}
	_, result, _ := strings.Cut(project.Machines()[0].Definition.JSON, `"Result":`)
	return strings.TrimSuffix(result, "}}}")
}

func TestFunctionsAndReferences(t *testing.T) {
	const here = ":us-east-1:123456789012:"
	for expression, want := range map[string]string{
		`!Sub "${AWS::StackName}-${ Stage }-${Bus.Name}"`:                   `"shop-dev-orders"`,
		`!Sub ["${Stage}${X}${!Y}", {X: !Ref Count, Stage: own}]`:           `"own3${Y}"`,
		`{"Fn::Join": ["-", {"Ref": "Zones"}]}`:                             `"a-b"`,
		`!Join [",", [a, !Ref "AWS::NoValue", 1.50, True]]`:                 `"a,1.50,true"`,
		`!Select ["1", !Split [":", "a:b"]]`:                                `"b"`,
		`!Select [0, [a, !Ref Needed]]`:                                     `"a"`,
		`!FindInMap [Sizes, !Ref Stage, Names]`:                             `["x","y"]`,
		`!FindInMap [Sizes, prod, Memory, {DefaultValue: 1}]`:               `1`,
		`[!If [IsDev, a, !Ref Needed], !If [IsProd, b, !Ref AWS::NoValue]]`: `["a"]`,
		`!Base64 hello`:                         `"aGVsbG8="`,
		`!Cidr [192.168.0.0/24, 2, 5]`:          `["192.168.0.0/27","192.168.0.32/27"]`,
		`{"Fn::Length": !Ref Zones}`:            `"2"`,
		`{"Fn::ToJsonString": {a: !Ref Stage}}`: `"{\"a\":\"dev\"}"`,
		`{"Fn::ForEach::L": [Z, [a-1, b], {"K&{Z}": [!Ref Z, !Sub "${Z}${Stage}"]}]}`: `{"Ka1":["a-1","a-1dev"],"Kb":["b","bdev"]}`,
		`[yes, "yes", 012, {Condition: x}]`:                                           `[true,"yes","012",{"Condition":"x"}]`,

		`!Ref Fn`:                  `"shop-Fn"`,
		`!Ref Fn.Alias`:            `"arn:aws:lambda` + here + `function:shop-Fn:live"`,
		`!Sub ${FnAliaslive}`:      `"arn:aws:lambda` + here + `function:shop-Fn:live"`,
		`!GetAtt PlainRole.Arn`:    `"arn:aws:iam::123456789012:role/shop-PlainRole"`,
		`!GetAtt [Named, Arn]`:     `"arn:aws:lambda` + here + `function:charge-dev"`,
		`!Ref Queue`:               `"https://sqs.us-east-1.amazonaws.com/123456789012/shop-Queue.fifo"`,
		`!GetAtt Queue.Arn`:        `"arn:aws:sqs` + here + `shop-Queue.fifo"`,
		`!Ref Topic`:               `"arn:aws:sns` + here + `shop-Topic"`,
		`!GetAtt Topic.TopicName`:  `"shop-Topic"`,
		`!GetAtt Bucket.Arn`:       `"arn:aws:s3:::shop-bucket"`,
		`!GetAtt Logs.Arn`:         `"arn:aws:logs` + here + `log-group:shop-Logs:*"`,
		`!GetAtt Role.Arn`:         `"arn:aws:iam::123456789012:role/app/shop-Role"`,
		`!GetAtt Rule.Arn`:         `"arn:aws:events` + here + `rule/orders/shop-Rule"`,
		`!Ref Task`:                `"arn:aws:ecs` + here + `task-definition/pack"`,
		`[!Ref M, !GetAtt M.Name]`: `["arn:aws:states` + here + `stateMachine:shop-M","shop-M"]`,
	} {
		assert.Equal(t, want, evaluate(t, expression, template.Options{}), expression)
	}
	long := evaluate(t, "!Ref AFunctionWhoseLogicalIdIsMuchTooLongToBeItsNameInLambdaAsItStands", template.Options{})
	assert.Regexp(t, `^"shop-AFunction\w{41}-[0-9a-f]{8}"$`, long)
	assert.Equal(t, `"aws-cn amazonaws.com.cn"`, evaluate(t, `!Sub ${AWS::Partition} ${AWS::URLSuffix}`, template.Options{Region: "cn-north-1"}))
}

func TestMistakesAndMissingValues(t *testing.T) {
	line := fmt.Sprintf("t.yaml:%d:", strings.Count(declarations, "\n")+1)
	for expression, want := range map[string]string{
		`!Ref Queu`:                              `no resource or parameter "Queu"; did you mean "Queue"?`,
		`!Ref ProdOnly`:                          "ProdOnly is not created",
		`!Sub ${Zones}`:                          "${Zones} must be a string",
		`!Select [2, [a]]`:                       "has the index 2",
		`!FindInMap [Sizes, prod, Memory]`:       `Mappings.Sizes has no key "prod"`,
		`!If [IsTest, a, b]`:                     "no condition IsTest",
		`!Join [a]`:                              "Fn::Join takes",
		`!Reff Stage`:                            "Fn::Reff is not supported",
		`{"Fn::Transform": {Name: Upper}}`:       "the macro Upper",
		`!Ref Needed`:                            "give --parameter Needed=VALUE",
		`!Ref Stored`:                            "give --resource Stored=VALUE",
		`!GetAtt Custom.Url`:                     "give --resource Custom.Url=VALUE",
		`!GetAtt Key.Arn`:                        "give --resource Key.Arn=VALUE",
		`!ImportValue other`:                     "give --resource export:other=VALUE",
		`!Join ["", ["{{resolve:ssm:/a", "}}"]]`: "give --resource ssm:/a=VALUE",
	} {
		got := evaluate(t, expression, template.Options{})
		assert.Contains(t, got, want, expression)
		assert.True(t, strings.HasPrefix(got, line), got)
		if strings.HasPrefix(want, "give") {
			assert.Contains(t, evaluate(t, expression, template.Options{StandIns: true}), "stand-in-", expression)
		}
	}
	assert.Equal(t, 2, strings.Count(evaluate(t, `[!Ref Needed, !Ref Key, !Ref Needed]`, template.Options{}), "give"))
	assert.Contains(t, evaluate(t, `!Ref A`, template.Options{}), "circular dependency: B.QueueName needs A.QueueName needs B.QueueName")
	assert.Contains(t, evaluate(t, `!If [Loop, a, b]`, template.Options{}), "circular dependency")
	for name, want := range map[string]string{"Stage": "must be one of dev, prod", "Count": "must be at most 5"} {
		assert.Contains(t, evaluate(t, "!Ref "+name, template.Options{Parameters: map[string]string{name: "6"}}), want)
	}
}

func TestGivenResources(t *testing.T) {
	const elsewhere = ":eu-west-1:210987654321:"
	for _, c := range []struct{ key, given, expression, want string }{
		{"Named", "other", "!GetAtt Named.Arn", `"arn:aws:lambda:us-east-1:123456789012:function:other"`},
		{"Named.Arn", "arn:aws:lambda" + elsewhere + "function:other", "!Ref Named", `"other"`},
		{"Queue", "http://localhost:4566/000000000000/q", "!GetAtt Queue.Arn", `"arn:aws:sqs:us-east-1:000000000000:q"`},
		{"Queue.Arn", "arn:aws:sqs" + elsewhere + "q", "!Ref Queue", `"https://sqs.eu-west-1.amazonaws.com/210987654321/q"`},
		{"Role.Arn", "arn:aws:iam::123456789012:role/a/b/c", "!Ref Role", `"c"`},
		{"Logs.Arn", "arn:aws:logs" + elsewhere + "log-group:/a/b", "!Ref Logs", `"/a/b"`},
		{"Rule", "orders|nightly", "!GetAtt Rule.Arn", `"arn:aws:events:us-east-1:123456789012:rule/orders/nightly"`},
		{"Key", "1234", "!GetAtt Key.Arn", `"arn:aws:kms:us-east-1:123456789012:key/1234"`},
		{"Custom.Url", "u", "!GetAtt Custom.Url", `"u"`},
		{"Stored", "u", "!Ref Stored", `"u"`},
		{"Named.ARN", "x", "!GetAtt Named.Arn", `t.yaml does not refer to Named.ARN; did you mean "Named.Arn"?`},
	} {
		assert.Equal(t, c.want, evaluate(t, c.expression, template.Options{Resources: map[string]string{c.key: c.given}}), c.key)
	}
}

func TestRefusals(t *testing.T) {
	const head = "-- template.yaml --\nResources:\n"
	machine := func(properties string) string {
		return "  M: {Type: AWS::Serverless::StateMachine, Properties: {" + properties + "}}\n"
	}
	// chain declares queues, each of which names the one before it by a format.
	chain := func(format string) string {
		var text strings.Builder
		text.WriteString(head + machine("Definition: {StartAt: !Ref Q60}") + "  Q0: {Type: AWS::SQS::Queue}\n")
		for i := 1; i <= 60; i++ {
			fmt.Fprintf(&text, "  Q%d: {Type: AWS::SQS::Queue, Properties: {QueueName: %s}}\n", i, fmt.Sprintf(format, i-1))
		}
		return text.String()
	}
	aliases, fanOut := "  A0: &a0 [x, x]\n", ""
	for i := 1; i < 40; i++ {
		aliases += fmt.Sprintf("  A%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
		fanOut += fmt.Sprintf("-- %d.yaml --\nResources:\n  A: &s {Type: AWS::CloudFormation::Stack, Properties: {TemplateURL: %d.yaml}}\n  B: *s\n", i, i+1)
	}
	nested := func(file string) string {
		return head + "  N: {Type: AWS::Serverless::Application, Properties: {Location: " + file + "}}\n"
	}
	loops := "x"
	for i := range 12 {
		loops = fmt.Sprintf(`{"Fn::ForEach::L": [I%d, [a,b,c,d,e,f,g,h], {"${I%[1]d}": %s}]}`, i, loops)
	}
	const succeed = "Definition: {StartAt: S, States: {S: {Type: Succeed}}}"
	for name, c := range map[string]struct{ archive, want string }{
		"aliases":       {head + aliases, "aliases expand to more than 4 MiB"},
		"Sub":           {chain(`!Sub "${Q%d}${Q%[1]d}"`), "expands to more than 4 MiB"},
		"Join":          {chain(`!Join ["", [!Ref Q%d, !Ref Q%[1]d]]`), "expands to more than 4 MiB"},
		"ForEach":       {head + machine("Definition: "+loops), "more than"},
		"recursion":     {nested("template.yaml"), "nests template.yaml inside itself"},
		"many stacks":   {nested("1.yaml") + fanOut, "more than 1000 stacks"},
		"large file":    {head + strings.Repeat("# padding\n", 2<<20), "larger than 16 MiB"},
		"property":      {head + machine(succeed+", Loging: {}"), `template.yaml:2:113: the property Loging is not supported`},
		"type":          {head + "  M: {Type: AWS::StepFunctions::Statemachine}\n", `did you mean "AWS::StepFunctions::StateMachine"`},
		"globals":       {head + machine(succeed) + "Globals: {StateMachine: {Type: EXPRESS}}\n", "the property Type is not supported"},
		"no definition": {head + machine(""), "needs exactly one of"},
		"remote":        {head + machine("DefinitionUri: s3://b/k"), "give --resource M.DefinitionUri=FILE"},
		"one name":      {head + machine(succeed+", Name: a") + strings.Replace(machine(succeed+", Name: a"), "M:", "N:", 1), "N has the same name as M"},
		"syntax":        {head + machine(succeed) + "\tA: b\n", "template.yaml:3:1: invalid YAML"},
		"not built":     {"-- cdk.json --\n{}\n", "run `cdk synth` first"},
		"same file":     {"-- a/m.asl.json --\n{}\n-- b/m.asl.json --\n{}\n", "would both be the state machine m"},
	} {
		t.Run(name, func(t *testing.T) {
			inFolder(t, c.archive)
			_, err := template.Load(t.Context(), ".", template.Options{})
			assert.ErrorContains(t, err, c.want)
		})
	}
}

func TestAServerlessFileIsNotTakenForADefinition(t *testing.T) {
	inFolder(t, "-- serverless.yml --\nservice: shop\n")
	_, err := template.Load(t.Context(), "serverless.yml", template.Options{})
	assert.ErrorContains(t, err, "run `serverless package`")
}

func TestChoosingAMachine(t *testing.T) {
	machine := func(id, name string) *template.Machine {
		return &template.Machine{Resource: template.Resource{LogicalID: id}, Name: name}
	}
	project := &template.Project{Stacks: []*template.Stack{
		{Name: "A", Machines: []*template.Machine{machine("Order702A5B72", "order"), machine("Pay", "a-pay")}},
		{Name: "B", Machines: []*template.Machine{machine("Pay", "b-pay")}},
	}}
	for selector, want := range map[string]string{"Order702A5B72": "order", "Order": "order", "a-pay": "a-pay", "B/Pay": "b-pay"} {
		m, err := project.Machine(selector)
		require.NoError(t, err)
		assert.Equal(t, want, m.Name)
	}
	for _, selector := range []string{"", "Pay", "Ship"} {
		_, err := project.Machine(selector)
		assert.ErrorContains(t, err, "#A/Order702A5B72, #A/Pay, #B/Pay")
	}
}

func TestSplitAndJoinGiveBackTheText(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	alphabet := []rune(`ab,: "\é#{}$` + "\n")
	for range 100 {
		text := make([]rune, random.IntN(20))
		for i := range text {
			text[i] = alphabet[random.IntN(len(alphabet))]
		}
		quoted, delimiter := value.Format(string(text)), value.Format(string(alphabet[random.IntN(len(alphabet))]))
		expression := fmt.Sprintf(`!Sub ["${X}", {X: !Join [%s, !Split [%[1]s, %s]]}]`, delimiter, quoted)
		require.Equal(t, quoted, evaluate(t, expression, template.Options{}))
	}
}

// Any part of a template may be replaced by something of another shape. That may be an error, but never a crash.
func TestDamagedTemplates(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	replacements := []string{"", "[]", "{}", "x", "[[1]]", "[~]", "!Ref AWS::NoValue", "!Ref Missing", "!If []", "!Sub []", "{Fn::Transform: 1}", "!GetAtt [a]"}
	for _, name := range []string{"sam", "cloudformation", "roles"} {
		archive, err := os.ReadFile("testdata/" + name + ".txtar")
		require.NoError(t, err)
		t.Run(name, func(t *testing.T) {
			inFolder(t, string(archive))
			text, err := os.ReadFile("template.yaml")
			require.NoError(t, err)
			for range 150 {
				lines := strings.Split(string(text), "\n")
				i := random.IntN(len(lines))
				key, _, _ := strings.Cut(lines[i], ": ")
				indent := func(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }
				for next := i + 1; next < len(lines) && indent(lines[next]) > indent(key); next++ {
					lines[next] = ""
				}
				lines[i] = strings.TrimSuffix(key, ":") + ": " + replacements[random.IntN(len(replacements))]
				require.NoError(t, os.WriteFile("template.yaml", []byte(strings.Join(lines, "\n")), 0o644))
				require.NotPanics(t, func() {
					if project, err := template.Load(t.Context(), "template.yaml", template.Options{StandIns: true}); err == nil {
						_, _ = project.Roles()
					}
				}, lines[i])
			}
		})
	}
}

func BenchmarkLoad(b *testing.B) {
	for _, machines := range []int{100, 1000} {
		b.Run(fmt.Sprint(machines), func(b *testing.B) {
			var text strings.Builder
			text.WriteString("-- template.yaml --\nResources:\n")
			for i := range machines {
				fmt.Fprintf(&text, `  F%d: {Type: AWS::Serverless::Function}
  Q%[1]d: {Type: AWS::SQS::Queue}
  R%[1]d: {Type: AWS::IAM::Role}
  E%[1]d: {Type: AWS::Events::Rule, Properties: {Targets: [{Arn: !Ref M%[1]d}]}}
  M%[1]d:
    Type: AWS::Serverless::StateMachine
    Properties:
      Role: !GetAtt R%[1]d.Arn
      DefinitionSubstitutions: {Queue: !Ref Q%[1]d}
      Definition:
        StartAt: S
        States: {S: {Type: Task, Resource: !GetAtt F%[1]d.Arn, Parameters: {Queue: "${Queue}"}, End: true}}
`, i)
			}
			inFolder(b, text.String())
			for b.Loop() {
				_, err := template.Load(b.Context(), ".", template.Options{})
				require.NoError(b, err)
			}
		})
	}
}

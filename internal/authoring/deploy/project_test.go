package deploy_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/internal/api"
	"github.com/stepstead/stepstead/internal/api/apitest"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/authoring/deploy"
	"github.com/stepstead/stepstead/internal/authoring/template"
	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/integration/function"
)

func (s *server) deployProject(path string, values template.Options) (*deploy.Plan, error) {
	values.Region = region
	_, plan, err := deploy.PlanProject(s.t.Context(), path, values, deploy.Options{API: func(region string) wire.Client { return s.client.InRegion(region) }})
	if err != nil {
		return nil, err
	}
	return plan, plan.Apply(s.t.Context())
}

func TestASecretIsNeverShown(t *testing.T) {
	const withSecret = `
Parameters:
  Token: {Type: String, NoEcho: true}
Resources:
  Order:
    Type: AWS::StepFunctions::StateMachine
    Properties:
      RoleArn: ` + role + `
      Tags: [{Key: token, Value: !Ref Token}]
      Definition:
        StartAt: A
        States: {A: {Type: Task, Resource: !Sub "arn:aws:lambda:us-east-1:123456789012:function:${Token}", End: true}}
`
	caller := integration.New(integration.Options{Unchecked: true, Functions: function.New(map[string]function.Target{"*4": {URL: "http://{name}/key"}}, nil, "")})
	s := newServer(t, func(o *api.Options) { o.Needs, o.Routes = caller.Needs, caller.Routes })
	dir := t.TempDir()
	show := func(content string, parameters map[string]string) string {
		plan, err := s.deployProject(writeFile(t, dir, "template.yaml", content), template.Options{Parameters: parameters})
		if plan == nil {
			t.Fatal(err)
		}
		shown := fmt.Sprint(text(plan), string(must(json.Marshal(plan))), err)
		if strings.Contains(shown, "hunter") {
			t.Errorf("the secret is in %s", shown)
		}
		return shown
	}
	for _, step := range []struct{ got, want string }{
		{show(withSecret, map[string]string{"Token": "hunter1"}), "need function ****"},
		{show(withSecret, map[string]string{"Token": "hunter2"}), "the diff is not shown"},
		{show(strings.Replace(withSecret, role, "!Ref Token", 1), map[string]string{"Token": "hunter2"}), "Invalid Role Arn: '****'"},
		{show(strings.Replace(withSecret, "arn:aws:lambda:us-east-1:123456789012:function:", "", 1),
			map[string]string{"Token": "arn:aws:lambda:us-east-1:123456789012:function:hunter3"}), "need function ****"},
		{show(strings.Replace(withSecret, "arn:aws:lambda:us-east-1:123456789012:function:", "", 1),
			map[string]string{"Token": "arn:aws:lambda:us-east-1:123456789012:function:hunter4"}), "call function ****: http://****\n"},
		{show(strings.NewReplacer("NoEcho: true", "Default: plain").Replace(withSecret), nil), "the diff is not shown"},
	} {
		if !strings.Contains(step.got, step.want) {
			t.Errorf("%q is not in %s", step.want, step.got)
		}
	}
}

func TestPruningSparesWhatIsUnreadOrRetained(t *testing.T) {
	declare := func(id, attributes string) string {
		return "  " + id + ": {Type: AWS::Serverless::StateMachine, " + attributes + "Properties: {Definition: " + returns(1) + "}}\n"
	}
	nest := func(id, location string) string {
		return "  " + id + ": {Type: AWS::Serverless::Application, Properties: {Location: " + location + "}}\n"
	}
	s, templates, definitions := newServer(t), t.TempDir(), t.TempDir()
	prune := func() (shown string) {
		t.Helper()
		for stack, path := range map[string]string{"shop": templates, "flows": definitions} {
			_, plan, err := deploy.PlanProject(t.Context(), path, template.Options{Stack: stack, Region: region}, through(s.client, true))
			if err != nil || plan.Apply(t.Context()) != nil {
				t.Fatalf("%s was not deployed: %v", stack, err)
			}
			shown += text(plan)
		}
		return shown
	}
	writeFile(t, templates, "inner.yaml", "Resources:\n"+declare("M", "")+"  Work: {Type: AWS::StepFunctions::Activity}\n")
	writeFile(t, templates, "template.yaml", "Resources:\n"+nest("Missing", "inner.yaml")+nest("Remote", "inner.yaml")+nest("Removed", "inner.yaml")+
		declare("Retained", "DeletionPolicy: Retain, ")+declare("Untyped", "")+declare("Gone", ""))
	for _, name := range []string{"kept", "emptied", "gone"} {
		writeFile(t, definitions, name+".json", returns(1))
	}
	prune()

	writeFile(t, templates, "template.yaml", "Resources:\n"+nest("Missing", "absent.yaml")+nest("Remote", "https://example.com/inner.yaml")+"  Untyped: {}\n")
	writeFile(t, definitions, "emptied.json", "")
	if err := os.Remove(filepath.Join(definitions, "gone.json")); err != nil {
		t.Fatal(err)
	}
	if shown := prune(); !strings.Contains(shown, "retain machine shop-Remote-M\n  it came from Remote, which is skipped") {
		t.Errorf("the plan does not say why a machine stays:\n%s", shown)
	}
	wantEqual(t, []string{"emptied", "kept", "shop-Missing-M", "shop-Remote-M", "shop-Retained", "shop-Untyped"}, slices.Sorted(maps.Keys(s.state())))
	wantEqual(t, 2, len(call(s, wire.ListActivities, wire.Page{}).Activities))
}

// Watch follows these files, so that the creation of a missing one is noticed.
func TestAFailedPlanNamesTheFilesThatItWanted(t *testing.T) {
	s, dir := newServer(t), t.TempDir()
	path := writeFile(t, dir, "template.yaml", "Resources: {M: {Type: AWS::Serverless::StateMachine, Properties: {DefinitionUri: flows/new.asl.json}}}")
	project, _, err := deploy.PlanProject(t.Context(), path, template.Options{Region: region}, through(s.client, false))
	wantError(t, err, "new.asl.json")
	if project == nil {
		t.Fatal("there is no project to name them")
	}
	wantEqual(t, []string{path, filepath.Join(dir, "flows", "new.asl.json")}, project.Files)
}

func TestAWrongDefinitionIsReportedWithItsLine(t *testing.T) {
	s, dir := newServer(t), t.TempDir()
	writeFile(t, dir, "good.asl.json", returns(1))
	writeFile(t, dir, "bad.asl.yaml", "StartAt: A\nStates:\n  A: {Type: Pass, Next: B}\n")
	_, err := s.deployProject(dir, template.Options{})
	wantError(t, err, "bad.asl.yaml:3:")
	wantEqual(t, nil, s.state())
}

func TestRolesOverwriteNoOtherFile(t *testing.T) {
	dir := t.TempDir()
	project := must(template.Load(t.Context(), writeFile(t, dir, "a.asl.json", returns(1)), template.Options{}))
	wantError(t, deploy.WriteRoles(writeFile(t, dir, "stepstead.yaml", "functions: {}\n"), project), "has other content")
	for range 2 {
		if err := deploy.WriteRoles(filepath.Join(dir, "roles.yaml"), project); err != nil {
			t.Error(err)
		}
	}
}

type application struct {
	ID         string            `json:"id"`
	Template   string            `json:"template"`
	Machines   []string          `json:"machines"`
	Parameters map[string]string `json:"parameters"`
}

// Applications choose the same names, so each has an account on the one server to itself.
func TestRealApplicationsDeploy(t *testing.T) {
	const dir = "../../../../shared/applications"
	index, err := os.ReadFile(filepath.Join(dir, "index.jsonl"))
	if err != nil {
		t.Skip("../shared/applications is not beside the repository")
	}
	var applications []application
	var keys []apitest.Key
	for line := range strings.Lines(string(index)) {
		var a application
		if err := json.Unmarshal([]byte(line), &a); err != nil {
			t.Fatal(err)
		}
		applications = append(applications, a)
		keys = append(keys, apitest.Key{ID: fmt.Sprint("key", len(keys)), Account: fmt.Sprint(123456789012 + len(keys)), Statements: apitest.AllowAll})
	}
	s := newServer(t, func(o *api.Options) {
		o.Keys, o.Needs = apitest.LoadKeys(t, keys...), integration.New(integration.Options{}).Needs
	})
	deployed := 0
	for i, a := range applications {
		s.client = s.clientOf(keys[i])
		path, values := filepath.Join(dir, "samples", a.ID, a.Template), template.Options{Stack: "app", Parameters: a.Parameters}
		if _, err := s.deployProject(path, values); err != nil {
			t.Logf("%s: %.300s", a.ID, err)
			if !errors.As(err, new(*template.UnknownError)) && !hasInvalidDefinition(t, path, values) {
				t.Errorf("%s is valid, and yet fails without naming a value to give", a.ID)
			}
			continue
		}
		deployed++
		if again, err := s.deployProject(path, values); err != nil || again.HasChanges() || len(s.state()) < len(a.Machines) {
			t.Errorf("%s lacks a machine, or a second deployment fails or changes something: %v", a.ID, err)
		}
	}
	if t.Logf("%d of %d deployed", deployed, len(applications)); deployed < 88 {
		t.Error("that is too few")
	}
}

func hasInvalidDefinition(t *testing.T, path string, values template.Options) bool {
	project, err := template.Load(t.Context(), path, values)
	return err == nil && slices.ContainsFunc(project.Machines(), func(m *template.Machine) bool {
		_, diagnostics := m.Definition.Compile(asl.Options{Express: m.IsExpress(), CheckTask: integration.CheckTask})
		return diagnostics.Err() != nil
	})
}

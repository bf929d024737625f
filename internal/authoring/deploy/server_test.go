package deploy_test

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/api"
	"github.com/stepstead/stepstead/internal/api/apitest"
	"github.com/stepstead/stepstead/internal/api/client"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/authoring/deploy"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/engine/enginetest"
	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/trigger"
)

const (
	region        = "us-east-1"
	role          = "arn:aws:iam::123456789012:role/test"
	machinePrefix = "arn:aws:states:us-east-1:123456789012:stateMachine:"
)

// A server is the real API over a real store. Deleted machines stay until retire is called.
type server struct {
	t      *testing.T
	url    string
	store  *store.Store
	client *client.Client
}

func newServer(t *testing.T, configure ...func(*api.Options)) *server {
	t.Helper()
	db := enginetest.Open(t, store.Options{Throwaway: true})
	options := api.Options{Engine: engine.New(db.Store, engine.Options{}), CheckTask: integration.CheckTask}
	options.Triggers = trigger.New(trigger.Options{Engine: options.Engine, Buses: trigger.NewBuses(nil), Checker: integration.New(integration.Options{})})
	for _, f := range configure {
		f(&options)
	}
	listener := httptest.NewServer(api.New(options))
	t.Cleanup(listener.Close)
	return &server{t, listener.URL, db.Store, client.New(listener.URL, aws.Config{})}
}

func (s *server) clientOf(key apitest.Key) *client.Client {
	return client.New(s.url, aws.Config{Credentials: credentials.StaticCredentialsProvider{Value: key.Credentials()}})
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func call[In, Out any](s *server, op wire.Operation[In, Out], in In) Out {
	s.t.Helper()
	out, err := op.Call(s.t.Context(), s.client, in)
	if err != nil {
		s.t.Fatalf("%s: %v", op, err)
	}
	return out
}

// A clientFunc is a client that a test has a hand in.
type clientFunc func(ctx context.Context, target string, body []byte) ([]byte, error)

func (f clientFunc) Post(ctx context.Context, target string, body []byte) ([]byte, error) {
	return f(ctx, target, body)
}

func through(api wire.Client, prune bool) deploy.Options {
	return deploy.Options{API: func(string) wire.Client { return api }, Prune: prune}
}

func (s *server) retire() {
	if err := s.store.RetireMachines(s.t.Context()); err != nil {
		s.t.Error(err)
	}
}

// retiring is a client before each of whose requests the deleted machines go, as a worker would see to.
func (s *server) retiring() wire.Client {
	return clientFunc(func(ctx context.Context, target string, body []byte) ([]byte, error) {
		s.retire()
		return s.client.Post(ctx, target, body)
	})
}

func (s *server) plan(prune bool, stacks ...deploy.Stack) *deploy.Plan {
	return must(deploy.NewPlan(s.t.Context(), stacks, through(s.retiring(), prune)))
}

// deploy applies the stacks, and checks that doing so again would change nothing.
func (s *server) deploy(prune bool, stacks ...deploy.Stack) *deploy.Plan {
	s.t.Helper()
	plan := s.plan(prune, stacks...)
	if err := plan.Apply(s.t.Context()); err != nil {
		s.t.Fatal(err)
	}
	if again := s.plan(prune, stacks...); again.HasChanges() || again.Err() != nil {
		s.t.Fatalf("after\n%sa second plan is\n%s%v", text(plan), text(again), again.Err())
	}
	return plan
}

// wantRefused checks that a deployment is refused for a reason, and changes nothing.
func (s *server) wantRefused(reason string, prune bool, stacks ...deploy.Stack) {
	s.t.Helper()
	before := s.state()
	wantError(s.t, s.plan(prune, stacks...).Apply(s.t.Context()), reason)
	wantEqual(s.t, before, s.state())
}

// A machineState is all that the API shows of a machine, but for times and the owner's tags.
type machineState struct {
	Type     string
	Settings wire.Settings
	Tags     map[string]string
	Versions map[int64]string // the description and the definition
	Aliases  map[string][]wire.Route
}

func (s *server) state() map[string]machineState {
	s.retire()
	machines := map[string]machineState{}
	for _, listed := range call(s, wire.ListMachines, wire.Page{MaxResults: wire.MaxPageSize}).Machines {
		m := call(s, wire.DescribeMachine, wire.DescribeMachineInput{MachineARN: listed.ARN})
		state := machineState{m.Type, m.Settings, map[string]string{}, map[int64]string{}, map[string][]wire.Route{}}
		for _, tag := range call(s, wire.ListTags, wire.TagsInput{ResourceARN: m.ARN}).Tags {
			if !strings.HasPrefix(tag.Key, "stepstead:") {
				state.Tags[tag.Key] = tag.Value
			}
		}
		for _, v := range call(s, wire.ListVersions, wire.ListOfMachineInput{MachineARN: m.ARN}).Versions {
			version := call(s, wire.DescribeMachine, wire.DescribeMachineInput{MachineARN: v.ARN})
			state.Versions[arn.Of(v.ARN).Version()] = version.Description + version.Definition
		}
		for _, a := range call(s, wire.ListAliases, wire.ListOfMachineInput{MachineARN: m.ARN}).Aliases {
			state.Aliases[arn.Of(a.ARN).Qualifier()] = call(s, wire.DescribeAlias, wire.AliasInput{AliasARN: a.ARN}).Routing
		}
		machines[m.Name] = state
	}
	return machines
}

func returns(n int) string {
	return fmt.Sprintf(`{"StartAt":"A","States":{"A":{"Type":"Pass","Result":%d,"End":true}}}`, n)
}

func machine(name string, result int) deploy.Machine {
	return deploy.Machine{Name: name, Type: "STANDARD", Settings: wire.Settings{Definition: returns(result), RoleARN: role}}
}

// live publishes a machine, and routes the named aliases to the version.
func live(m deploy.Machine, aliases ...string) deploy.Machine {
	m.Publish = new("")
	for _, name := range aliases {
		m.Aliases = append(m.Aliases, deploy.Alias{Name: name, Routing: []wire.Route{{Weight: 100}}})
	}
	return m
}

func stack(name string, machines ...deploy.Machine) deploy.Stack {
	return deploy.Stack{Name: name, Region: region, Machines: machines}
}

func allTo(version string) []wire.Route {
	return []wire.Route{{VersionARN: machinePrefix + version, Weight: 100}}
}

func text(plan *deploy.Plan) string {
	var out strings.Builder
	if err := plan.Write(client.NewTerminal(&out)); err != nil {
		panic(err)
	}
	return out.String()
}

func writeFile(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func wantEqual[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

func wantError(t *testing.T, err error, reason string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), reason) {
		t.Fatalf("got %v, want an error with %q", err, reason)
	}
}

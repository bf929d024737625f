package api_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/api"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/engine/express"
	"github.com/stepstead/stepstead/internal/secret"
)

const (
	webhookPath   = "/webhooks/123456789012/us-east-1/"
	webhookSecret = "It's a Secret to Everybody"
	bearer        = "Authorization: Bearer " + webhookSecret
)

// hook posts to a webhook, and returns the status and the body of the reply.
func (s *service) hook(name, body string, headers ...string) string {
	request := must(http.NewRequest(http.MethodPost, s.url+webhookPath+name, strings.NewReader(body)))
	for _, header := range headers {
		name, text, _ := strings.Cut(header, ": ")
		request.Header.Set(name, text)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	return fmt.Sprint(response.StatusCode, " ", string(must(io.ReadAll(response.Body))))
}

func (s *service) putWebhook(name string, settings wire.WebhookSettings) {
	must(wire.PutWebhook.Call(s.t.Context(), s, wire.PutWebhookInput{WebhookName: wire.WebhookName{Name: name}, WebhookSettings: settings, Secret: webhookSecret}))
}

func (s *service) turnOff(triggerARN string) {
	must(wire.SetTriggerState.Call(s.t.Context(), s, wire.SetTriggerStateInput{TriggerARN: triggerARN}))
}

func wantPrefix(t *testing.T, got, want string) {
	t.Helper()
	if !strings.HasPrefix(got, want) {
		t.Errorf("got %.300s\nwant %s...", got, want)
	}
}

func TestAWebhookKeepsItsGeneratedSecret(t *testing.T) {
	s, ctx, name := newService(t), t.Context(), wire.WebhookName{Name: "shop/orders"}
	in := wire.PutWebhookInput{WebhookName: name, WebhookSettings: wire.WebhookSettings{MachineARN: s.create("orders", passes)}, Tags: []wire.Tag{{Key: "team", Value: "a"}}}
	want := wire.Webhook{WebhookName: name, WebhookSettings: in.WebhookSettings, ARN: webhookARN, Path: webhookPath + name.Name, Enabled: true, Tags: in.Tags}
	wantEqual(t, "put", must(wire.PutWebhook.Call(ctx, s, in)), want)
	wantEqual(t, "listed", must(wire.ListWebhooks.Call(ctx, s, wire.ListWebhooksInput{NamePrefix: "shop/"})).Webhooks, []wire.Webhook{want})
	wantEqual(t, "described", must(wire.DescribeWebhook.Call(ctx, s, wire.DescribeWebhookInput{WebhookName: name})), want)
	generated := must(wire.DescribeWebhook.Call(ctx, s, wire.DescribeWebhookInput{WebhookName: name, RevealSecret: true})).Secret

	must(wire.PutWebhook.Call(ctx, s, in))
	wantPrefix(t, s.hook(name.Name, "", "X-Api-Key: "+generated), "200")
	s.putWebhook(name.Name, in.WebhookSettings)
	wantPrefix(t, s.hook(name.Name, "", "X-Api-Key: "+generated), "403")

	s.turnOff(webhookARN)
	s.putWebhook(name.Name, in.WebhookSettings)
	wantPrefix(t, s.hook(name.Name, "", bearer), "503")
	must(wire.DeleteWebhook.Call(ctx, s, name))
	wantPrefix(t, s.hook(name.Name, "", bearer), "403")
	wantEqual(t, "inputs", s.inputs(in.MachineARN), []string{"{}"})
}

func TestABadWebhookIsRefused(t *testing.T) {
	s := newService(t)
	machine := `, "stateMachineArn": "` + s.create("orders", passes) + `"`
	for members, want := range map[string]string{
		`"name": "a/../b"` + machine:                       "the name must be a path",
		`"name": "a"`:                                      "must name a state machine",
		`"name": "a", "auth": "none"` + machine:            "auth must be",
		`"name": "a", "secret": "short"` + machine:         "from 16 to 1024 bytes",
		`"name": "a", "signatureHeader": "X"` + machine:    "needs auth to be hmac",
		`"name": "a", "response": "output"` + machine:      "only an Express",
		`"name": "a", "inputTemplate": "{<$.a>"` + machine: "Invalid InputTemplate",
	} {
		_, _, err := s.post(string(wire.PutWebhook), "{"+members+"}")
		wantRefusal(t, err, "ValidationException", want)
	}
}

func TestAWebhookNeedsItsSecret(t *testing.T) {
	s := newService(t)
	machine := s.create("orders", passes)
	s.putWebhook("bearer", wire.WebhookSettings{MachineARN: machine})
	s.putWebhook("public", wire.WebhookSettings{MachineARN: machine, Auth: wire.Public})
	template := `{"text": <$.body>, "event": <$.headers.x-github-event>, "a": <$.query.a>, "hidden": <$.headers.x-hub-signature-256>}`
	s.putWebhook("signed", wire.WebhookSettings{MachineARN: machine, Auth: wire.HMAC, InputTemplate: template})
	// The example in GitHub's guide to validating deliveries.
	const body, signature = "Hello, World!", "X-Hub-Signature-256: sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"

	refused := s.hook("missing", "1", bearer)
	wantPrefix(t, refused, "403")
	for _, reply := range []string{
		s.hook("bearer", "1"), s.hook("bearer", "1", bearer+"!"), s.hook("bearer", "1", "Authorization: Basic "+webhookSecret), s.hook("a%00b", "1"),
		s.hook("signed", body), s.hook("signed", body, bearer), s.hook("signed", body+" ", signature),
	} {
		wantEqual(t, "reply", reply, refused)
	}
	large := strings.Repeat("1", 256<<10+1)
	wantPrefix(t, s.hook("bearer", large, bearer), "413")
	wantEqual(t, "a large request to no webhook", s.hook("missing", large), s.hook("bearer", large))
	wantPrefix(t, s.hook("bearer", "a=1", bearer, "Content-Type: application/x-www-form-urlencoded"), `400 {"__type":"InvalidExecutionInput"`)
	wantPrefix(t, s.hook("bearer", "\"\xff\"", bearer), "400")

	wantPrefix(t, s.hook("bearer", "1", bearer), `200 {"executionArn":"`+arnPrefix+"execution:orders:")
	wantPrefix(t, s.hook("public", "2"), "200")
	wantPrefix(t, s.hook("signed?a=%22", body, signature, "X-GitHub-Event: push"), "200")
	wantPrefix(t, s.hook("signed", body, "X-Hub-Signature-256: dXEH6g6yUJ/CESIczphLijdXC211hsIsRvQ3nIsEPhc="), "200")
	wantEqual(t, "inputs", s.inputs(machine), []string{
		"1", "2", `{"text":"Hello, World!","event":"push","a":"\"","hidden":""}`, `{"text":"Hello, World!","event":"","a":"","hidden":""}`,
	})
}

func TestAnIdempotencyKeyNamesTheExecution(t *testing.T) {
	s := newService(t)
	machine := s.create("orders", passes)
	s.putWebhook("a", wire.WebhookSettings{MachineARN: machine})
	s.putWebhook("b", wire.WebhookSettings{MachineARN: machine, IdempotencyHeader: "X-Delivery"})
	const execution = arnPrefix + "execution:orders:webhook-7"

	first := s.hook("a", "1", bearer, "Idempotency-Key: 7")
	wantPrefix(t, first, `200 {"executionArn":"`+execution+`"`)
	wantEqual(t, "while it runs", s.hook("a", "1", bearer, "Idempotency-Key: 7"), first)
	s.advance(execution)
	wantEqual(t, "once it has ended", s.hook("a", "1", bearer, "Idempotency-Key: 7"), first)
	wantPrefix(t, s.hook("a", "2", bearer, "Idempotency-Key: 7"), "409")
	wantPrefix(t, s.hook("b", "1", bearer, "X-Delivery: 7"), "409")
	wantEqual(t, "an odd key", s.hook("b", "3", bearer, "X-Delivery: a:b c"), s.hook("b", "3", bearer, "X-Delivery: a:b c"))
	wantEqual(t, "inputs", s.inputs(machine), []string{"1", "3"})
	wantEqual(t, "cause", must(s.store.Execution(t.Context(), execution)).Origin.Cause.TriggerARN, arnPrefix+"webhook:a")
}

func TestAWebhookWaitsForAnExpressMachine(t *testing.T) {
	s := newExpressService(t, express.Options{})
	echo := s.createExpress("echo", passes)
	s.putWebhook("output", wire.WebhookSettings{MachineARN: echo, Response: wire.WithOutput})
	s.putWebhook("execution", wire.WebhookSettings{MachineARN: echo, Response: wire.WithExecution})
	s.putWebhook("fails", wire.WebhookSettings{MachineARN: s.createExpress("fails", fails), Response: wire.WithOutput})

	wantEqual(t, "output", s.hook("output", `{"a":[1.50]}`, bearer), `200 {"a":[1.50]}`)
	output, _ := value.Member[string](value.FromText(strings.TrimPrefix(s.hook("execution", "[1]", bearer), "200 ")), "output")
	wantEqual(t, "the execution's output", output, "[1]")
	wantEqual(t, "failure", s.hook("fails", "1", bearer), `502 {"__type":"ExecutionFailed","message":"The execution ended with the error Declined"}`)
}

func TestWebhooksAreAuditedAndThrottled(t *testing.T) {
	s, logs := newGuardedService(t)
	machine := s.create("orders", passes)
	put := `{"name": "shop/orders", "stateMachineArn": "` + machine + `", "secret": "` + webhookSecret + `"}`
	if _, _, err := s.post(string(wire.PutWebhook), put, signedBy(admin)); err != nil {
		t.Fatal(err)
	}
	logs.TakeAll()
	wantPrefix(t, s.hook("shop/orders", "1", bearer+"!"), "403")
	wantPrefix(t, s.hook("shop/orders", "1", bearer, "Idempotency-Key: 7"), "200")
	wantEqual(t, "log", audited(logs, "operation", "caller", "resource", "execution"), []string{
		"denial Webhook  " + webhookARN + " <nil>", "change Webhook " + webhookARN + " " + machine + " " + arnPrefix + "execution:orders:webhook-7",
	})

	s = newService(t, func(o *api.Options) { o.MaxBacklog = 1 })
	s.putWebhook("a", wire.WebhookSettings{MachineARN: s.create("orders", passes)})
	wantPrefix(t, s.hook("a", "1", bearer), "200")
	wantPrefix(t, s.hook("a", "1", bearer), "429")
}

func TestConfiguredWebhooks(t *testing.T) {
	file := filepath.Join(t.TempDir(), "secret")
	save := func(text string) {
		if err := os.WriteFile(file, []byte(text+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	s, ctx := newService(t), t.Context()
	configured := api.ConfiguredWebhook{WebhookSettings: wire.WebhookSettings{MachineARN: "orders"}, Secret: secret.Value{File: secret.File(file)}}
	restart := func(names ...string) error {
		options := api.Options{Engine: s.engine, Triggers: s.triggers, Webhooks: map[string]api.ConfiguredWebhook{}}
		for _, name := range names {
			options.Webhooks[name] = configured
		}
		server := api.New(options)
		listener := httptest.NewServer(server)
		t.Cleanup(listener.Close)
		s.url = listener.URL
		return server.RegisterWebhooks(ctx)
	}
	save("short")
	wantEqual(t, "start", restart("a", "off", "removed"), nil)
	wantPrefix(t, s.hook("a", "1", "X-Api-Key: short"), "500")
	save(webhookSecret)
	wantPrefix(t, s.hook("a", "1", bearer), `503 {"__type":"StateMachineDoesNotExist"`)
	s.create("orders", passes)
	wantPrefix(t, s.hook("a", "1", bearer), "200")
	save(webhookSecret + "2")
	wantPrefix(t, s.hook("a", "1", bearer), "403")
	wantWireRefusal(t, failure(wire.DeleteWebhook.Call(ctx, s, wire.WebhookName{Name: "a"})), "ConflictException", "settings file")

	s.turnOff(arnPrefix + "webhook:off")
	wantEqual(t, "restart", restart("a"), nil)
	listed := must(wire.ListWebhooks.Call(ctx, s, wire.ListWebhooksInput{})).Webhooks
	wantEqual(t, "names", pluck(listed, func(w wire.Webhook) string { return w.Name }), []string{"a", "off"})
	wantPrefix(t, s.hook("off", "1", "X-Api-Key: "), "403") // its record has no secret
	wantEqual(t, "restart", restart("a", "off"), nil)
	wantPrefix(t, s.hook("off", "1", bearer+"2"), "503")

	s.putWebhook("b", wire.WebhookSettings{MachineARN: ordersARN})
	wantWireRefusal(t, restart("b"), "webhooks[b]", "created through the API")
}

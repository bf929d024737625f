package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/aws/aws-sdk-go-v2/service/sfn/types"
	"github.com/go-json-experiment/json"
	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	temporal "go.temporal.io/sdk/client"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/stepstead/stepstead/internal/api/apitest"
	"github.com/stepstead/stepstead/internal/service/doctor"
	"github.com/stepstead/stepstead/internal/testenv"
)

func TestUnsafeOrIncompleteSettingsAreRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write(t, "empty.yaml", "")
	// Each is refused before the database is called, or a port opened.
	const bare = "STEPSTEAD_CONFIG=empty.yaml STEPSTEAD_DATABASE_URL=postgres://u:hunter2@127.0.0.1:1/db "
	for line, want := range map[string]string{
		"serve": "exactly one of STEPSTEAD_DATABASE_URL and --database-url-file",
		"migrate --database-url password=hunter2": "must begin with postgres://",
		bare + "serve --key-file stepstead.key":   "the API needs access keys",
		bare + "serve --insecure-no-auth":         "give --account",
		bare + "serve --access-keys access.yaml":  "stepstead key generate",
		bare + "worker":                           "stepstead key generate",
		bare + "worker --build-id 1":              "needs both deployment-name and build-id",
		"promote":                                 "name the build",
		"dev --data-dir x":                        "slim build leaves out",
		"run machine.json":                        "slim build leaves out",
	} {
		p := s.command(t, strings.Fields(line)...)
		if p.wantExit(t, 1, want); strings.Contains(p.output.String(), "hunter2") {
			t.Errorf("%s showed the password: %s", line, &p.output)
		}
	}
	s.command(t, "--version").wantExit(t, 0, "stepstead version "+slimVersion)
}

func TestDoctorLeadsFromNothingToAWorkingSite(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.startServers(t)
	s.command(t, "TEMPORAL_NAMESPACE=missing", "doctor", "--key-file=").wantExit(t, 1,
		`failed +key .*stepstead key generate`, "failed +store .*\n +Run `stepstead migrate`", `failed +namespace .*\n +Set TEMPORAL_NAMESPACE`, `skipped +workers`)
	s.command(t, "worker").wantExit(t, 1, "stepstead migrate")

	s.command(t, "migrate").wantExit(t, 0, "Migrated")
	s.command(t, "migrate").wantExit(t, 0, "already")
	s.command(t, "doctor").wantExit(t, 1, `ok +key`, `ok +store`, `ok +namespace`, `ok +retention`, "failed +workers .*\n +Start `stepstead worker`")

	s.start(t, "worker")
	var examined *process
	testenv.Await(t, "the doctor to be content", func() bool {
		examined = s.command(t, "doctor", "--json")
		return examined.wait() == nil
	})
	var report doctor.Report
	check(t, json.Unmarshal([]byte(examined.output.String()), &report))
	isAmiss := func(f doctor.Finding) bool { return f.Status != doctor.OK && f.Check != "attributes" } // which are off
	if len(report.Findings) != 12 || slices.ContainsFunc(report.Findings, isAmiss) {
		t.Errorf("the report is %+v", report)
	}

	s.temporal.Kill()
	s.postgres.Kill()
	s.command(t, "doctor").wantExit(t, 1, `failed +store .*\n +See that PostgreSQL is up`, `failed +namespace .*\n +See that Temporal is up`)
}

func TestServeAndWorkerAreGuarded(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	s.write(t, "stepstead.yaml", siteSettings+"connections: {local: {hosts: ['"+s.cloud.url+"']}}\n")
	serve := s.start(t, "serve")
	s.start(t, "worker")
	s.cloud.function("echo", echo)

	t.Run("Temporal has ciphertext, which the codec endpoint opens for a key", func(t *testing.T) {
		s.run(t, chain("echo"), `"marked"`).wantOutput(t, `"marked"`)
		result := sealedResult(t, dialTemporal(t, s.temporal.Address), "marked")
		if status, _ := decode(t, serve.endpoint, result, "Authorization", "Bearer wrong"); status != http.StatusUnauthorized {
			t.Errorf("a wrong key got status %d", status)
		}
		if _, text := decode(t, serve.endpoint, result, "Authorization", "Bearer "+siteSecret); !strings.Contains(text, "marked") {
			t.Errorf("it decodes as %q", text)
		}
	})
	t.Run("an unknown access key is refused", func(t *testing.T) {
		_, err := apitest.NewClient(serve.endpoint, region).ListStateMachines(t.Context(), nil)
		if !strings.Contains(fmt.Sprint(err), "UnrecognizedClientException") {
			t.Errorf("got %v", err)
		}
	})
	t.Run("a role is checked", func(t *testing.T) {
		forbidden := s.cloud.function("forbidden", echo)
		s.run(t, chain("forbidden"), "7").wantEnd(t, types.ExecutionStatusFailed)
		forbidden.wantCount(t, 0)
	})
	t.Run("an HTTP task cannot call a private address", func(t *testing.T) {
		private := s.cloud.endpoint("/private", echo)
		end := s.run(t, `{"StartAt": "Call", "States": {"Call": {"Type": "Task", "Resource": "arn:aws:states:::http:invoke", "End": true, "Parameters": {
			"ApiEndpoint": "`+s.cloud.url+`/private", "Method": "POST",
			"Authentication": {"ConnectionArn": "arn:aws:events:us-east-1:123456789012:connection/local/id"}
		}}}}`, "{}").wantEnd(t, types.ExecutionStatusFailed)
		if private.wantCount(t, 0); !strings.Contains(*end.Cause, "networks") {
			t.Errorf("the cause is %s", *end.Cause)
		}
	})
	t.Run("a worker runs nested executions of both types", func(t *testing.T) {
		for kind, resource := range map[types.StateMachineType]string{
			types.StateMachineTypeStandard: "states:startExecution.sync", types.StateMachineTypeExpress: "aws-sdk:sfn:startSyncExecution",
		} {
			s.run(t, `{"StartAt": "Nest", "States": {"Nest": {"Type": "Task", "Resource": "arn:aws:states:::`+resource+`",
				"Parameters": {"StateMachineArn": "`+*s.create(t, kind, chain("echo"))+`", "Input": {"n": 7}}, "OutputPath": "$.Output", "End": true
			}}}`, "{}").wantOutput(t, `"{\"n\":7}"`)
		}
	})
	t.Run("the API serves TLS", func(t *testing.T) {
		certificate := s.issueCertificate(t, "api")
		secure := s.start(t, "serve", "--tls-cert-file=api.crt", "--tls-key-file=api.key")
		_, err := s.api.ListStateMachines(t.Context(), nil, func(options *sfn.Options) { options.HTTPClient = clientTrusting(certificate) })
		if err != nil || !strings.HasPrefix(secure.endpoint, "https://") {
			t.Errorf("at %s: %v", secure.endpoint, err)
		}
	})
}

func TestDevEncryptsAndItsWebUIDecodes(t *testing.T) {
	t.Parallel()
	d := startDev(t)
	if key, err := os.Stat(filepath.Join(d.dir, "data", "stepstead.key")); err != nil || key.Mode().Perm() != 0o600 {
		t.Fatalf("the key is %v (%v)", key, err)
	}
	d.cloud.function("echo", echo)
	d.run(t, chain("echo"), `"marked"`).wantOutput(t, `"marked"`)
	result := sealedResult(t, dialTemporal(t, d.temporalAddress), "marked")

	response, err := http.Get(d.uiURL + "/api/v1/settings")
	check(t, err)
	defer response.Body.Close()
	var settings struct{ Codec struct{ Endpoint string } }
	if check(t, json.UnmarshalRead(response.Body, &settings)); settings.Codec.Endpoint != "/codec" {
		t.Errorf("the Web UI decodes at %q", settings.Codec.Endpoint)
	}
	if _, text := decode(t, d.uiURL, result, "Origin", d.uiURL); !strings.Contains(text, "marked") {
		t.Errorf("it decodes as %q", text)
	}
	if status, _ := decode(t, d.uiURL, result, "Origin", "https://example.com"); status != http.StatusForbidden {
		t.Errorf("another site's page got status %d", status)
	}
}

// onlyWorkflow returns the id of the one workflow that meets a query.
func onlyWorkflow(t *testing.T, client temporal.Client, query string) (id string) {
	t.Helper()
	testenv.Await(t, "one workflow with "+query, func() bool {
		list, err := client.ListWorkflow(t.Context(), &workflowservice.ListWorkflowExecutionsRequest{Query: query})
		if check(t, err); len(list.GetExecutions()) == 1 {
			id = list.GetExecutions()[0].GetExecution().GetWorkflowId()
		}
		return id != ""
	})
	return id
}

// sealedResult returns the result of the only closed workflow, whose history must not show the mark.
func sealedResult(t *testing.T, client temporal.Client, mark string) (result *commonpb.Payloads) {
	t.Helper()
	id := onlyWorkflow(t, client, `ExecutionStatus = "Completed"`)
	for history := client.GetWorkflowHistory(t.Context(), id, "", false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); history.HasNext(); {
		event, err := history.Next()
		if check(t, err); strings.Contains(event.String(), mark) {
			t.Errorf("Temporal can read %s", event)
		}
		result = event.GetWorkflowExecutionCompletedEventAttributes().GetResult()
	}
	return result
}

// decode calls a server's codec endpoint, and returns the text of the first payload.
func decode(t *testing.T, server string, sealed *commonpb.Payloads, header, value string) (status int, text string) {
	t.Helper()
	body, err := protojson.Marshal(sealed)
	check(t, err)
	request, err := http.NewRequest(http.MethodPost, server+"/codec/decode", bytes.NewReader(body))
	check(t, err)
	request.Header = http.Header{"X-Namespace": {"default"}, header: {value}}
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	if check(t, err); response.StatusCode != http.StatusOK {
		return response.StatusCode, string(body)
	}
	var opened commonpb.Payloads
	check(t, protojson.Unmarshal(body, &opened))
	return response.StatusCode, string(opened.GetPayloads()[0].GetData())
}

func TestTheBacklogIsASetting(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	s.start(t, "serve", "--max-backlog=2")
	machine := s.create(t, types.StateMachineTypeStandard, chain("work"))
	for i := range 3 {
		_, err := s.api.StartExecution(t.Context(), &sfn.StartExecutionInput{StateMachineArn: machine})
		if throttled := strings.Contains(fmt.Sprint(err), "ThrottlingException: Rate exceeded: 2 executions"); throttled != (i == 2) {
			t.Errorf("with no worker, start %d gave %v", i+1, err)
		}
	}
}

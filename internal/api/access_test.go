package api_test

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/stepstead/stepstead/internal/api"
	"github.com/stepstead/stepstead/internal/api/apitest"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/auth"
	"github.com/stepstead/stepstead/internal/auth/policy"
	"github.com/stepstead/stepstead/internal/engine/express"
)

const (
	ordersARN    = arnPrefix + "stateMachine:orders"
	orderARN     = arnPrefix + "execution:orders:a"
	shipARN      = arnPrefix + "activity:ship"
	shipmentsARN = arnPrefix + "mapRun:orders/Ship:1b4e28ba-2fa1-11d2-883f-0016d3cca427"

	// private stands in every payload and token.
	private = "4111-1111-1111-1111"
)

var admin = apitest.Key{ID: "admin", Statements: apitest.AllowAll}

// An accessCase is a valid request, and the actions and resources that AWS documents for it.
type accessCase struct {
	body  string
	needs []string
}

// accessCases must have every operation.
func accessCases() map[string]accessCase {
	on := func(member, arn string) string { return fmt.Sprintf(`%q: %q`, member, arn) }
	const (
		tags     = `"tags": [{"key": "team", "value": "a"}]`
		token    = `"taskToken": "` + private + `"`
		input    = `"input": "\"` + private + `\""`
		versions = `"routingConfiguration": [{"stateMachineVersionArn": "` + ordersARN + `:1", "weight": 100}]`
		passing  = "iam:PassRole " + testRole
	)
	machine, execution, activity := on("stateMachineArn", ordersARN), on("executionArn", orderARN), on("activityArn", shipARN)
	alias, role := on("stateMachineAliasArn", ordersARN+":live"), on("roleArn", testRole)
	definition := on("definition", `{"StartAt": "`+private+`", "States": {}}`)

	cases := map[string]accessCase{}
	add := func(resource, members string, operations ...string) {
		for _, operation := range operations {
			cases[operation] = accessCase{"{" + members + "}", []string{"states:" + operation + " " + resource}}
		}
	}
	also := func(operation string, needs ...string) {
		cases[operation] = accessCase{cases[operation].body, append(cases[operation].needs, needs...)}
	}
	add(ordersARN, `"name": "orders", "publish": true, `+definition+", "+role+", "+tags, "CreateStateMachine")
	also("CreateStateMachine", "states:PublishStateMachineVersion "+ordersARN, "states:TagResource "+ordersARN, passing)
	add(ordersARN, machine+`, "publish": true, `+role, "UpdateStateMachine")
	also("UpdateStateMachine", "states:PublishStateMachineVersion "+ordersARN, passing)
	add(ordersARN, machine, "DeleteStateMachine", "PublishStateMachineVersion", "ListStateMachineVersions")
	add(ordersARN, on("stateMachineArn", ordersARN+":1"), "DescribeStateMachine", "ListStateMachineAliases", "ListExecutions")
	add(ordersARN, on("stateMachineVersionArn", ordersARN+":1"), "DeleteStateMachineVersion")
	add(ordersARN, `"name": "live", `+versions, "CreateStateMachineAlias")
	add(ordersARN, alias+", "+versions, "UpdateStateMachineAlias")
	add(ordersARN, alias, "DescribeStateMachineAlias", "DeleteStateMachineAlias")
	add(ordersARN, on("stateMachineArn", ordersARN+":live#Declined")+", "+input, "StartExecution")
	add(ordersARN, on("stateMachineArn", ordersARN+"#Declined")+", "+input, "StartSyncExecution")
	add(ordersARN, on("resourceArn", ordersARN)+", "+tags, "TagResource")
	add(orderARN, execution, "DescribeExecution", "DescribeStateMachineForExecution", "GetExecutionHistory", "RedriveExecution", "ListMapRuns")
	add(orderARN, execution, "EraseExecution")
	add(orderARN, execution+", "+on("cause", private), "StopExecution")
	add(orderARN, execution+`, "revision": "latest"`, "RedriveOnRevision")
	also("RedriveOnRevision", "states:RedriveExecution "+orderARN)
	add(shipARN, `"name": "ship", `+tags, "CreateActivity")
	also("CreateActivity", "states:TagResource "+shipARN)
	add(shipARN, activity, "DescribeActivity", "DeleteActivity", "GetActivityTask")
	add(shipARN, on("resourceArn", shipARN)+`, "tagKeys": ["team"]`, "UntagResource", "ListTagsForResource")
	add(shipmentsARN, on("mapRunArn", shipmentsARN), "DescribeMapRun", "UpdateMapRun")
	add(arnPrefix+"stateMachine:*", "", "ListStateMachines")
	add(arnPrefix+"activity:*", "", "ListActivities")
	add("*", token, "SendTaskFailure", "SendTaskHeartbeat")
	add("*", token+", "+on("output", private), "SendTaskSuccess")
	add("*", definition, "ValidateStateMachineDefinition")
	add("*", definition+", "+role+`, "revealSecrets": true`, "TestState")
	also("TestState", "states:RevealSecrets *", passing)
	cases["FindExecutions"] = accessCase{`{"stateMachine": "orders:live"}`, []string{"states:ListExecutions " + ordersARN}}
	cases["RerunExecution"] = accessCase{"{" + execution + "}", []string{"states:DescribeExecution " + orderARN}}
	add(ordersARN, `"action": "STOP", "search": {"stateMachine": "orders:live"}, "rate": "never"`, "CreateBulkAction")
	add(ordersARN, `"bulkActionId": "orders:a"`, "ConfirmBulkAction", "CancelBulkAction", "DescribeBulkAction")
	cases["ListBulkActions"] = accessCase{body: `{}`}
	cases["TraceExecution"] = accessCase{"{" + execution + "}", []string{"states:GetExecutionHistory " + orderARN}}
	cases["DescribeCorrection"] = accessCase{"{" + execution + "}", cases["DescribeStateMachineForExecution"].needs}
	cases["CheckPermission"] = accessCase{body: `{"action": "StopExecution", "resource": "*"}`}
	add(ordersARN, `"stateMachine": "orders"`, "PauseStateMachine", "ResumeStateMachine")
	add(ordersARN, `"stateMachine": "orders", "maxRunning": 3`, "CapStateMachine")
	cases["SummarizeMachines"] = accessCase{body: `{"names": ["orders"]}`}
	cases["FindMachines"] = accessCase{body: `{"name": "ord"}`}
	cases["CheckRequest"] = accessCase{
		`{"target": "AWSStepFunctions.DeleteStateMachine", "request": {` + machine + `}}`,
		[]string{"states:ValidateStateMachineDefinition *", "states:DeleteStateMachine " + ordersARN},
	}
	cases["CopyVersion"] = accessCase{`{"number": 7, ` + machine + ", " + definition + ", " + role + "}", cases["UpdateStateMachine"].needs}
	maps.Copy(cases, scheduleAccessCases())
	maps.Copy(cases, eventsAccessCases())
	addPipeAndWebhookCases(cases)
	return cases
}

// caseOf returns an operation's key in accessCases, which for a service other than Step Functions is its whole target.
func caseOf(target string) string {
	if wire.SigningName(target) == "states" {
		return operationOf(target)
	}
	return target
}

func operationOf(target string) string { return target[strings.Index(target, ".")+1:] }

// statements gives each of the needs that effect.
func statements(effect string, needs ...string) string {
	return strings.Join(pluck(needs, func(need string) string {
		action, resource, _ := strings.Cut(need, " ")
		return fmt.Sprintf(`{"Effect": %q, "Action": %q, "Resource": %q}`, effect, action, resource)
	}), ", ")
}

// newGuardedService returns a service that has admin's key and the given ones, and its log. Its client is admin.
func newGuardedService(t *testing.T, keys ...apitest.Key) (*service, *observer.ObservedLogs) {
	t.Helper()
	core, logs := observer.New(zap.InfoLevel)
	s := newService(t, func(o *api.Options) { o.Keys, o.Logger = apitest.LoadKeys(t, append(keys, admin)...), zap.New(core) })
	s.server.Drain()
	s.Client = sfn.New(s.Options(), func(o *sfn.Options) {
		o.Credentials = credentials.StaticCredentialsProvider{Value: admin.Credentials()}
	})
	return s, logs
}

func signedAt(at time.Time, keys aws.Credentials) func(*http.Request) {
	return func(r *http.Request) { signedFor(r.Header.Get("X-Amz-Target"), at, keys)(r) }
}

func signedFor(target string, at time.Time, keys aws.Credentials) func(*http.Request) {
	return func(r *http.Request) {
		digest := sha256.Sum256(must(io.ReadAll(must(r.GetBody()))))
		if err := v4.NewSigner().SignHTTP(r.Context(), keys, r, hex.EncodeToString(digest[:]), wire.SigningName(target), "us-east-1", at); err != nil {
			panic(err)
		}
	}
}

func signedBy(key apitest.Key) func(*http.Request) { return signedAt(time.Now(), key.Credentials()) }

// wantAdmitted checks that a call reached its handler, which may yet have refused it.
func wantAdmitted(t *testing.T, err error) {
	t.Helper()
	for _, code := range []string{"AccessDenied", "Signature", "Unrecognized", "MissingAuth", "Serialization", "validation error", "InternalFailure"} {
		if err != nil && strings.Contains(err.Error(), code) {
			t.Errorf("got %v, want the call let through", err)
		}
	}
}

// An extension that has the name of one of AWS's operations shares its case.
func TestEveryOperationHasAnAccessCase(t *testing.T) {
	wantEqual(t, "operations", slices.Sorted(maps.Keys(accessCases())), slices.Compact(slices.Sorted(slices.Values(pluck(api.Targets(), caseOf)))))
}

func TestEveryOperationNeedsASignature(t *testing.T) {
	s, logs := newGuardedService(t)
	wrongSecret := aws.Credentials{AccessKeyID: admin.ID, SecretAccessKey: "guess"}
	for _, target := range api.Targets() {
		body := accessCases()[caseOf(target)].body
		otherBody := func(r *http.Request) {
			r.Body = io.NopCloser(strings.NewReader(strings.Replace(body+" ", "} ", " }", 1)))
		}
		otherTarget := func(r *http.Request) { r.Header.Set("X-Amz-Target", target+"s") }
		noTarget := func(r *http.Request) { r.Header.Del("X-Amz-Target") }
		thisTarget := func(r *http.Request) { r.Header.Set("X-Amz-Target", target) }
		type edits = []func(*http.Request)
		for name, test := range map[string]struct {
			edits      edits
			code, text string
		}{
			"unsigned":        {nil, "MissingAuthenticationTokenException", "Missing"},
			"unknown key":     {edits{signedBy(apitest.Key{ID: "stranger"})}, "UnrecognizedClientException", "security token"},
			"wrong secret":    {edits{signedAt(time.Now(), wrongSecret)}, "InvalidSignatureException", "does not match"},
			"altered body":    {edits{signedBy(admin), otherBody}, "InvalidSignatureException", "does not match"},
			"altered target":  {edits{otherTarget, signedBy(admin), thisTarget}, "InvalidSignatureException", "does not match"},
			"unsigned target": {edits{noTarget, signedFor(target, time.Now(), admin.Credentials()), thisTarget}, "IncompleteSignatureException", "X-Amz-Target"},
			"expired":         {edits{signedAt(time.Now().Add(-time.Hour), admin.Credentials())}, "InvalidSignatureException", "Signature expired"},
		} {
			t.Run(target+"/"+name, func(t *testing.T) {
				_, status, err := s.post(target, body+" ", test.edits...)
				wantRefusal(t, err, test.code, test.text)
				wantEqual(t, "status", status, cmp.Or(map[string]int{"scheduler": 403, "pipes": 403}[wire.SigningName(target)], 400))
				wantEqual(t, "log", audited(logs, "operation", "outcome"), []string{"denial " + operationOf(target) + " " + test.code})
			})
		}
	}
}

// audited empties the log, and returns the message of each entry with some of its fields.
func audited(logs *observer.ObservedLogs, fields ...string) []string {
	return pluck(logs.TakeAll(), func(entry observer.LoggedEntry) string {
		return entry.Message + " " + strings.Join(pluck(fields, func(name string) string { return fmt.Sprint(entry.ContextMap()[name]) }), " ")
	})
}

func TestEveryOperationNeedsExactlyItsPermissions(t *testing.T) {
	stranger := apitest.Key{ID: "stranger", Account: "210987654321", Statements: apitest.AllowAll}
	keys := map[string]apitest.Key{stranger.ID: stranger}
	add := func(id, statements string) { keys[id] = apitest.Key{ID: id, Statements: statements} }
	for operation, test := range accessCases() {
		add(operation, statements("Allow", test.needs...))
		for i, need := range test.needs {
			add(fmt.Sprint(operation, "-lacks-", i), statements("Allow", slices.Delete(slices.Clone(test.needs), i, i+1)...))
			add(fmt.Sprint(operation, "-denied-", i), apitest.AllowAll+", "+statements("Deny", need))
		}
	}
	s, logs := newGuardedService(t, slices.Collect(maps.Values(keys))...)
	for _, target := range api.Targets() {
		operation := caseOf(target)
		test := accessCases()[operation]
		t.Run(operation, func(t *testing.T) {
			for i, need := range test.needs {
				action, resource, _ := strings.Cut(need, " ")
				for id, reason := range map[string]string{
					fmt.Sprint(operation, "-lacks-", i):  "because no identity-based policy allows the " + action + " action",
					fmt.Sprint(operation, "-denied-", i): "with an explicit deny in an identity-based policy",
				} {
					_, _, err := s.post(target, test.body, signedBy(keys[id]))
					wantRefusal(t, err, "AccessDeniedException",
						"User: arn:aws:iam::123456789012:user/"+id+" is not authorized to perform: "+action+" on resource: "+resource+" "+reason)
					wantEqual(t, "log", audited(logs, "caller", "action", "resource"), []string{"denial " + id + " " + need})
				}
			}

			_, _, err := s.post(target, test.body, signedBy(keys[operation]))
			wantAdmitted(t, err)
			if logged := fmt.Sprint(pluck(logs.All(), observer.LoggedEntry.ContextMap)); strings.Contains(logged, private) {
				t.Errorf("the log has a payload: %s", logged)
			}
			var want []string
			isRead := func(verb string) bool { return strings.HasPrefix(operationOf(target), verb) }
			if !slices.ContainsFunc([]string{"Check", "Summarize", "Describe", "List", "Find", "Trace", "Validate", "GetExecutionHistory", "GetSchedule", "TestEventPattern"}, isRead) {
				want = []string{"change " + operation + " " + test.needs[0]}
			}
			wantEqual(t, "log", audited(logs, "caller", "action", "resource"), want)

			if len(test.needs) > 0 && strings.Contains(test.body, "123456789012") {
				_, _, err = s.post(target, test.body, signedBy(stranger))
				text := "is not authorized to access this resource"
				// A request that gives a name and not an ARN is about the stranger's own resource.
				if _, own, _ := strings.Cut(test.needs[0], " "); !strings.Contains(test.body, own) && slices.Contains(test.needs, "iam:PassRole "+testRole) {
					text = "Cross-account pass role is not allowed"
				}
				wantRefusal(t, err, "AccessDeniedException", text)
				logs.TakeAll()
			}
		})
	}
}

func TestADenialHasNoEffect(t *testing.T) {
	key := apitest.Key{ID: "ops", Statements: apitest.AllowAll + ", " + statements("Deny", "states:* "+ordersARN)}
	s, _ := newGuardedService(t, key)
	s.create("orders", passes)
	other := s.create("refunds", passes)
	for body, code := range map[string]string{
		`{"stateMachineArn": "` + ordersARN + `"}`:                                     "AccessDeniedException",
		`{"stateMachine\u0041rn": "` + ordersARN + `"}`:                                "AccessDeniedException",
		`{"StateMachineArn": "` + other + `", "stateMachineArn": "` + ordersARN + `"}`: "AccessDeniedException",
		`{"stateMachineArn": "` + other + `", "stateMachineArn": "` + ordersARN + `"}`: "SerializationException",
		`{"stateMachineArn": "` + ordersARN + `", "stateMachineArn": "` + other + `"}`: "SerializationException",
	} {
		_, _, err := s.post("AWSStepFunctions.StartExecution", body, signedBy(key))
		wantRefusal(t, err, code, "")
	}
	_, _, err := s.post("AWSStepFunctions.StartExecution", `{"stateMachineArn": "`+other+`", "StateMachineArn": "`+ordersARN+`"}`, signedBy(key))
	wantEqual(t, "error with a member that is not the API's", err, nil)
	wantEqual(t, "executions", s.executionNames(&sfn.ListExecutionsInput{StateMachineArn: new(ordersARN)}), nil)

	s.start(ordersARN, "hidden")
	found, _, err := s.post(string(wire.FindExecutions), "{}", signedBy(key))
	if err != nil || strings.Contains(string(found), "orders") || !strings.Contains(string(found), "refunds") {
		t.Errorf("a search of all machines found %s, %v; want only the execution of refunds", found, err)
	}
}

func TestAMapRunsExecutionsNeedTheMapRun(t *testing.T) {
	key := apitest.Key{ID: "ops", Statements: statements("Allow", "states:ListExecutions "+shipmentsARN)}
	s, _ := newGuardedService(t, key)
	s.create("orders", passes)
	list := func(members string) error {
		_, _, err := s.post("AWSStepFunctions.ListExecutions", "{"+members+"}", signedBy(key))
		return err
	}
	wantAdmitted(t, list(`"mapRunArn": "`+shipmentsARN+`"`))
	wantRefusal(t, list(`"mapRunArn": "`+shipmentsARN+`0"`), "AccessDeniedException", shipmentsARN+"0")
	wantRefusal(t, list(`"mapRunArn": "`+shipmentsARN+`", "stateMachineArn": "`+ordersARN+`"`), "ValidationException", "not both")
}

func TestConditions(t *testing.T) {
	conditions := map[string]bool{
		`"IpAddress": {"aws:SourceIp": "127.0.0.0/8"}`:                            true,
		`"IpAddress": {"aws:SourceIp": "192.0.2.1"}`:                              false,
		`"Bool": {"aws:SecureTransport": true}`:                                   false,
		`"StringEquals": {"aws:RequestedRegion": "us-east-1"}`:                    true,
		`"StringEquals": {"aws:RequestedRegion": "eu-west-1"}`:                    false,
		`"StringEquals": {"aws:PrincipalAccount": "123456789012"}`:                true,
		`"ArnLike": {"aws:PrincipalArn": "arn:aws:iam::*:user/ops"}`:              true,
		`"DateLessThan": {"aws:CurrentTime": "2020-01-01"}`:                       false,
		`"DateGreaterThan": {"aws:CurrentTime": "2020-01-01"}`:                    true,
		`"StringEqualsIfExists": {"iam:PassedToService": "states.amazonaws.com"}`: true,
		`"StringEqualsIfExists": {"iam:PassedToService": "lambda.amazonaws.com"}`: false,
	}
	for condition, allowed := range conditions {
		t.Run(condition, func(t *testing.T) {
			key := apitest.Key{ID: "ops", Statements: `{"Effect": "Allow", "Action": "*", "Resource": "*", "Condition": {` + condition + `}}`}
			s, _ := newGuardedService(t, key)
			body := fmt.Sprintf(`{"name": "orders", "roleArn": %q, "definition": %q}`, testRole, passes)
			_, _, err := s.post("AWSStepFunctions.CreateStateMachine", body, signedBy(key), func(r *http.Request) {
				r.Header.Set("X-Forwarded-For", "192.0.2.1")
				r.Header.Set("X-Forwarded-Proto", "https")
			})
			if allowed {
				wantEqual(t, "error", err, nil)
			} else {
				wantRefusal(t, err, "AccessDeniedException", "no identity-based policy")
			}
		})
	}
}

func TestAPolicyMayAllowOneAlias(t *testing.T) {
	key := apitest.Key{ID: "checkout", Statements: `{"Effect": "Allow", "Action": "states:StartExecution", "Resource": "` + ordersARN + `",
		"Condition": {"ForAnyValue:StringEquals": {"states:StateMachineQualifier": "live"}}}`}
	s, _ := newGuardedService(t, key)
	must(s.createAlias("live", routing(s.publish(s.create("orders", passes), passes), 100)))
	start := func(suffix string) error {
		_, _, err := s.post("AWSStepFunctions.StartExecution", `{"stateMachineArn": "`+ordersARN+suffix+`"}`, signedBy(key))
		return err
	}
	wantEqual(t, "error", start(":live"), nil)
	for _, suffix := range []string{"", ":1", ":staging", "#case:live"} {
		wantRefusal(t, start(suffix), "AccessDeniedException", "on resource: "+ordersARN+" because")
	}
}

func TestTheAccountIsTheKeys(t *testing.T) {
	key := apitest.Key{ID: "other", Account: "000000000007", Statements: apitest.AllowAll}
	s, _ := newGuardedService(t, key)
	answer, _, err := s.post("AWSStepFunctions.CreateActivity", `{"name": "ship"}`, signedBy(key))
	if err != nil || !strings.Contains(string(answer), ":000000000007:activity:ship") {
		t.Errorf("got %s, %v; want an activity of the key's account", answer, err)
	}

	whoAmI := func(keys aws.Credentials) (*sts.GetCallerIdentityOutput, error) {
		options := sts.Options{BaseEndpoint: &s.url, Region: "us-east-1", HTTPClient: s.Options().HTTPClient, Retryer: aws.NopRetryer{}}
		options.Credentials = credentials.StaticCredentialsProvider{Value: keys}
		return sts.New(options).GetCallerIdentity(t.Context(), nil)
	}
	identity := must(whoAmI(key.Credentials()))
	wantEqual(t, "identity", []string{*identity.Account, *identity.Arn}, []string{"000000000007", "arn:aws:iam::000000000007:user/other"})
	wantRefusal(t, failure(whoAmI(aws.Credentials{AccessKeyID: "other", SecretAccessKey: "guess"})), "SignatureDoesNotMatch", "does not match")
	wantRefusal(t, failure(whoAmI(aws.Credentials{AccessKeyID: "nobody", SecretAccessKey: "guess"})), "InvalidClientTokenId", "invalid")
}

func TestAccountsAreApart(t *testing.T) {
	stranger := apitest.Key{ID: "stranger", Account: "210987654321", Statements: apitest.AllowAll}
	s, _ := newGuardedService(t, stranger)
	activity := s.createActivity("ship")
	s.run(s.create("orders", works(activity)), "a")
	task := must(s.engine.TakeActivityTask(t.Context(), activity, "packer"))

	for _, target := range []string{listMachines, "AWSStepFunctions.ListActivities", string(wire.FindExecutions)} {
		for key, sees := range map[apitest.Key]bool{admin: true, stranger: false} {
			if listed, _, err := s.post(target, "{}", signedBy(key)); err != nil || strings.Contains(string(listed), arnPrefix) != sees {
				t.Errorf("%s gave %s: %s, %v", target, key.ID, listed, err)
			}
		}
	}
	answer := `{"taskToken": "` + task.Token + `", "output": "{}"}`
	for _, operation := range []string{"SendTaskHeartbeat", "SendTaskFailure", "SendTaskSuccess"} {
		_, _, err := s.post("AWSStepFunctions."+operation, answer, signedBy(stranger))
		wantRefusal(t, err, "InvalidToken", "")
	}
	_, _, err := s.post("AWSStepFunctions.SendTaskSuccess", answer, signedBy(admin))
	wantEqual(t, "error for the token's own account", err, nil)
}

func TestASignedRequestMayComeThroughAProxyForAnyHost(t *testing.T) {
	s, _ := newGuardedService(t)
	transport := &http.Transport{Proxy: http.ProxyURL(must(url.Parse(s.url)))}
	defer transport.CloseIdleConnections()
	client := sfn.New(s.Options(), func(o *sfn.Options) {
		o.BaseEndpoint, o.HTTPClient = new("http://states.example:8083"), &http.Client{Transport: transport}
	})
	must(client.ListStateMachines(t.Context(), nil))
	// This one goes to sync-states.example.
	wantRefusal(t, failure(client.StartSyncExecution(t.Context(), &sfn.StartSyncExecutionInput{StateMachineArn: new(ordersARN)})),
		"StateMachineDoesNotExist", ordersARN)
}

func TestNoBodyIsReadForAStranger(t *testing.T) {
	s, _ := newGuardedService(t)
	for key, want := range map[apitest.Key]string{{ID: "stranger"}: "UnrecognizedClientException", admin: "SerializationException"} {
		request, response := must(http.NewRequest(http.MethodPost, s.url, strings.NewReader("{}"))), httptest.NewRecorder()
		request.Header.Set("X-Amz-Target", listMachines)
		signedBy(key)(request)
		request.Header.Set("Content-Length", "2") // as it arrives
		request.Body = io.NopCloser(iotest.ErrReader(io.ErrUnexpectedEOF))
		s.server.ServeHTTP(response, request)
		wantEqual(t, "error for "+key.ID, response.Header().Get("X-Amzn-Errortype"), want)
	}
}

func TestInProcessActsAsItsCaller(t *testing.T) {
	guarded, _ := newGuardedService(t)
	open := newService(t)
	role := auth.Caller{Name: testRole, ARN: testRole, Account: "000000000007", Policy: must(policy.Parse([]byte(`{"Statement": {
		"Effect": "Allow", "Action": "states:CreateActivity", "Resource": "arn:aws:states:eu-west-1:000000000007:activity:ship",
		"Condition": {"Bool": {"aws:SecureTransport": true}}}}`)))}
	create := func(ctx context.Context, s *service, name string) string {
		request := must(http.NewRequestWithContext(ctx, http.MethodPost, "/", strings.NewReader(`{"name": "`+name+`"}`)))
		request.Header.Set("X-Amz-Target", "AWSStepFunctions.CreateActivity")
		request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=any/20260101/eu-west-1/states/aws4_request")
		response := httptest.NewRecorder()
		s.server.InProcess().ServeHTTP(response, request)
		return response.Body.String()
	}
	asRole := auth.WithCaller(t.Context(), role)
	for _, test := range []struct{ got, want string }{
		{create(asRole, guarded, "ship"), "eu-west-1:000000000007:activity:ship"},
		{create(asRole, guarded, "pack"), "User: " + testRole + " is not authorized"},
		{create(asRole, open, "pack"), "User: " + testRole + " is not authorized"},
		{create(t.Context(), guarded, "ship"), "MissingAuthenticationToken"},
		{create(auth.WithCaller(t.Context(), auth.Caller{Unrestricted: true}), guarded, "ship"), "MissingAuthenticationToken"},
		{create(t.Context(), open, "pack"), "eu-west-1:123456789012:activity:pack"},
	} {
		if !strings.Contains(test.got, test.want) {
			t.Errorf("got %s, want %q in it", test.got, test.want)
		}
	}
}

func TestWhatEachModeLetsIn(t *testing.T) {
	const host, origin, health, mounted, beside = "Host", "Origin", "/healthz", "/console/executions", "/consoles"
	teapot := api.Mount{Path: "/console", Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) })}
	for mode, test := range map[string]struct {
		configure func(*api.Options)
		want      []int
	}{
		"loopback": {func(*api.Options) {}, []int{200, 403, 403, 403, 403, 418, 404}},
		"insecure": {func(o *api.Options) { o.Insecure = true }, []int{200, 200, 403, 200, 418, 418, 404}},
		"keys":     {func(o *api.Options) { o.Insecure, o.Keys = true, apitest.LoadKeys(t, admin) }, []int{400, 400, 400, 200, 418, 418, 404}},
	} {
		s := newService(t, test.configure, func(o *api.Options) { o.Mounts = []api.Mount{teapot} })
		got := pluck([][]string{{}, {host}, {origin}, {host, health}, {host, mounted}, {origin, mounted}, {beside}}, func(traits []string) int {
			_, status, _ := s.post(listMachines, "{}", func(r *http.Request) {
				for _, trait := range traits {
					switch trait {
					case host:
						r.Host = "states.example"
					case origin:
						r.Header.Set(origin, "https://page.example")
					default:
						r.Method, r.URL.Path = http.MethodGet, trait
					}
				}
			})
			return status
		})
		wantEqual(t, "statuses in the mode "+mode, got, test.want)
	}
}

func TestATaskDoesNotInheritTheCaller(t *testing.T) {
	s := newService(t)
	runner := express.New(express.Options{Engine: s.engine, Caller: whoCalls{}})
	server := api.New(api.Options{Engine: s.engine, Express: runner})
	state := `{"Type": "Task", "Resource": "arn:aws:lambda:us-east-1:123456789012:function:charge", "End": true}`
	body := strings.NewReader(fmt.Sprintf(`{"roleArn": %q, "definition": %q}`, testRole, state))
	ctx := auth.WithCaller(t.Context(), auth.Caller{Name: "admin", Unrestricted: true})
	request, response := httptest.NewRequestWithContext(ctx, http.MethodPost, "/", body), httptest.NewRecorder()
	request.Header.Set("X-Amz-Target", "AWSStepFunctions.TestState")
	server.InProcess().ServeHTTP(response, request)
	wantEqual(t, "answer", response.Body.String(), `{"status":"SUCCEEDED","output":"false"}`)
}

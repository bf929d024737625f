package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/auth"
	"github.com/stepstead/stepstead/internal/auth/policy"
	"github.com/stepstead/stepstead/internal/integration/httptask"
	"github.com/stepstead/stepstead/internal/task"
)

const (
	anyRole     = "arn:aws:iam::*:role/*"
	siblingRole = "arn:aws:iam::123456789012:role/billing"
	roleSession = "arn:aws:sts::123456789012:assumed-role/orders/stepstead"
	// The worker's account is not the execution's.
	workerSession = "arn:aws:sts::999999999999:assumed-role/worker/pod"
	httpCall      = `{"ApiEndpoint": %q, "Method": "GET", "InvocationConfig": {"ConnectionArn": %q}}`
	apiConnection = "arn:aws:events:eu-west-1:123456789012:connection/api/1"
)

func statement(effect, action, resource string) string {
	return fmt.Sprintf(`{"Effect": %q, "Action": %q, "Resource": %q}`, effect, action, resource)
}

func allow(action, resource string) string { return statement("Allow", action, resource) }
func deny(action, resource string) string  { return statement("Deny", action, resource) }

func declare(t *testing.T, arn string, credentials Credentials, statements ...string) Role {
	t.Helper()
	document, err := policy.Parse([]byte(`{"Statement": [` + strings.Join(statements, ",") + `]}`))
	require.NoError(t, err)
	return Role{ARN: arn, Credentials: credentials, Policy: document}
}

func asWorker(t *testing.T, statements ...string) Roles {
	t.Helper()
	return Roles{declare(t, anyRole, AsWorker, statements...)}
}

// beyondSTS counts the requests to other services.
func beyondSTS(fake *recorder) int {
	return len(slices.DeleteFunc(fake.requests(), func(r received) bool {
		return r.operation() == "AssumeRole" || r.operation() == "GetCallerIdentity"
	}))
}

// everyKindOfCall has parameters for every optimized integration, and for each other way to make a call.
func everyKindOfCall(t *testing.T) map[string]string {
	t.Helper()
	_, _, cluster := fakeCluster(t, "", always(http.StatusOK, `{}`))
	calls := map[string]string{
		testFunction:                 `{}`,
		testFunction + "-mapped":     `{}`,
		"aws-sdk:lambda:invoke":      `{"FunctionName": "charge-mapped"}`,
		"aws-sdk:s3:putObject":       `{"Bucket": "bkt", "Key": "k", "Body": 1}`,
		"aws-sdk:dynamodb:scan":      `{"TableName": "t"}`,
		"aws-sdk:sfn:startExecution": unnamedChild,
		// The first is not signed, and the second begins by discovering its endpoint.
		"aws-sdk:cognitoidentity:getId":         `{"IdentityPoolId": "p"}`,
		"aws-sdk:timestreamwrite:listDatabases": `{}`,

		"apigateway:invoke":   `{"ApiEndpoint": "a1.execute-api.eu-west-1.amazonaws.com", "Method": "GET"}`,
		"bedrock:invokeModel": `{"ModelId": "m", "Input": {"S3Uri": "s3://bkt/k"}}`,
		harnessTask:           harnessCall,
		"eks:call":            `{` + cluster + `, "Method": "GET", "Path": "/api"}`,
		"eks:runJob.sync":     `{` + cluster + `, "Job": {}}`,
		"http:invoke":         fmt.Sprintf(httpCall, "https://api.example.com", apiConnection),
	}
	for _, s := range optimized {
		for _, a := range s.actions {
			name := s.name + ":" + a.name
			if a.job != nil {
				name += ".sync"
			}
			if calls[name] == "" {
				row, err := resolve(resourceOf(t, name))
				require.NoError(t, err)
				require.NotNil(t, row.operation, "%s needs parameters here", name)
				calls[name] = leastParameters(row)
			}
		}
	}
	return calls
}

func TestNoCallGoesAroundTheRole(t *testing.T) {
	calls := everyKindOfCall(t)
	for name, test := range map[string]struct {
		roles Roles
		role  string
		cause string // empty if the calls are to be made
	}{
		"allowed":                      {asWorker(t, allow("*", "*")), testRole, ""},
		"a policy that allows nothing": {asWorker(t), testRole, "is not authorized to perform"},
		"a Deny":                       {asWorker(t, allow("*", "*"), deny("*", "*")), testRole, "is not authorized to perform"},
		"a Deny on an assumed role":    {Roles{declare(t, anyRole, AsRole, deny("*", "*"))}, testRole, "is not authorized to perform"},
		"the worker's own role":        {Roles{}, testRole, "is not authorized to"},
		"no role":                      {asWorker(t, allow("*", "*")), "", "without an execution role"},
		"another account's role":       {asWorker(t, allow("*", "*")), taskRole, "not a role in the execution's account"},
	} {
		for resource, parameters := range calls {
			t.Run(name+"/"+resource, func(t *testing.T) {
				mapped := &echoFunction{}
				caller, fake := fakeAWS(t, Options{Roles: test.roles, HTTP: parrot{}, Functions: map[string]Function{"charge-mapped": mapped}}, fakeSTS{identity: "arn:aws:sts::123456789012:assumed-role/orders/pod"}.answer)
				call := callOf(t, resource, parameters)
				call.ExecutionRole = test.role
				reply, err := caller.Submit(t.Context(), call)
				if test.cause == "" {
					require.True(t, reply != nil || beyondSTS(fake) > 0, "nothing was called: %v", err)
					return
				}
				require.ErrorAs(t, err, new(*asl.Failure))
				assert.ErrorContains(t, err, test.cause)
				if call.Resource.Pattern.RunsJob() {
					_, err := caller.Poll(t.Context(), call, value.TrustedDoc(`{}`))
					assert.ErrorContains(t, err, test.cause)
					wantFailedPoll(t)(nil, err)
					assert.ErrorAs(t, err, new(*task.Denied))
					if err := caller.Cancel(t.Context(), call, value.TrustedDoc(`{}`)); err != nil { // some jobs have no stop
						assert.ErrorContains(t, err, test.cause)
					}
				}
				assert.Zero(t, beyondSTS(fake)+mapped.calls)
			})
		}
	}
}

func TestADenialIsTheServicesError(t *testing.T) {
	calls := everyKindOfCall(t)
	caller, _ := fakeAWS(t, Options{Roles: asWorker(t), HTTP: parrot{}}, fakeSTS{identity: workerSession}.answer)
	for resource, want := range map[string]string{
		testFunction:                 "Lambda.AWSLambdaException",
		"aws-sdk:lambda:invoke":      "Lambda.LambdaException",
		"aws-sdk:s3:putObject":       "S3.S3Exception",
		"sqs:sendMessage":            "SQS.AmazonSQSException",
		"sns:publish":                "SNS.AuthorizationErrorException",
		"dynamodb:getItem":           "DynamoDB.AmazonDynamoDBException",
		"ecs:runTask.sync":           "ECS.AccessDeniedException",
		"states:startExecution.sync": "StepFunctions.AWSStepFunctionsException",
		"apigateway:invoke":          "ApiGateway.403",
		"eks:call":                   "EKS.403",
		"http:invoke":                "States.Http.AccessDenied",
	} {
		_, err := caller.Submit(t.Context(), callOf(t, resource, calls[resource]))
		wantFailure(t, err, want)
	}
	_, err := caller.Submit(t.Context(), callOf(t, testFunction, `{}`))
	assert.ErrorContains(t, err, "User: "+roleSession+" is not authorized to perform: lambda:InvokeFunction on resource: "+testFunction+
		" because no identity-based policy allows the lambda:InvokeFunction action"+
		" (Service: AWSLambda; Status Code: 403; Error Code: AccessDeniedException; Request ID: "+testKey)
}

func TestWhatAPolicyMustName(t *testing.T) {
	const (
		everything = `{"Effect": "Allow", "Action": "*", "Resource": "*"}`
		secrets    = "arn:aws:secretsmanager:eu-west-1:999999999999:secret:"
		gateway    = `{"ApiEndpoint": "a1.execute-api.us-east-2.amazonaws.com", "Method": "GET", `
		api        = "arn:aws:execute-api:us-east-2:999999999999:a1/"
		elsewhere  = `{"FunctionName": "arn:aws:lambda:us-east-1:222222222222:function:mapped:7"}`
	)
	for _, test := range []struct {
		resource, parameters, statements string
		allowed                          bool
	}{
		// A bare name is that of something in the worker's account.
		{"glue:startJobRun", `{"JobName": "j"}`, allow("glue:*", "arn:aws:glue:*:999999999999:job/j"), true},
		{"glue:startJobRun", `{"JobName": "j"}`, allow("glue:*", "arn:aws:glue:*:123456789012:job/j"), false},
		{"glue:startJobRun", `{"JobName": "j"}`, everything + "," + deny("glue:*", "arn:aws:glue:*:*:job/other"), true},

		{"aws-sdk:ssm:getParameter", `{"Name": "p"}`, allow("ssm:GetParameter", "*"), true},
		{"aws-sdk:ssm:getParameter", `{"Name": "p"}`, allow("ssm:GetParameter", "arn:aws:ssm:*"), false},
		{"aws-sdk:ssm:getParameter", `{"Name": "p"}`, everything + "," + deny("ssm:*", "arn:aws:ssm:*:*:parameter/other"), false},

		{"aws-sdk:secretsmanager:getSecretValue", `{"SecretId": "db"}`, allow("*", secrets+"db-??????"), true},
		{"aws-sdk:secretsmanager:getSecretValue", `{"SecretId": "db"}`, everything + "," + deny("*", secrets+"db-AbC123"), false},
		{"aws-sdk:secretsmanager:getSecretValue", `{"SecretId": "db"}`, everything + "," + deny("*", secrets+"dc-*"), true},

		{"ecs:runTask", `{"TaskDefinition": "d:1", "Overrides": {"TaskRoleArn": "` + taskRole + `"}}`, allow("ecs:*", "*"), false},
		{"ecs:runTask", `{"TaskDefinition": "d:1", "Overrides": {"TaskRoleArn": "` + taskRole + `"}}`, allow("ecs:*", "*") + "," + allow("iam:PassRole", taskRole), true},

		{"apigateway:invoke", gateway + `"Stage": "prod", "Path": "/a/b"}`, allow("execute-api:Invoke", api+"prod/GET/a/b"), true},
		{"apigateway:invoke", gateway + `"Path": "prod//a"}`, everything + "," + deny("*", api+"prod/GET/a"), false},
		{"apigateway:invoke", gateway + `"Path": "a"}`, everything + "," + deny("*", api+"$default/GET/a"), false},

		// A mapped function is in the role's account, wherever the state says it is.
		{"lambda:invoke", elsewhere, allow("lambda:InvokeFunction", "arn:aws:lambda:eu-west-1:123456789012:function:mapped"), true},
		{"lambda:invoke", elsewhere, allow("lambda:InvokeFunction", "arn:aws:lambda:*:222222222222:function:*"), false},
	} {
		mapped := &echoFunction{}
		options := Options{Roles: asWorker(t, test.statements), Functions: map[string]Function{"*": mapped}}
		caller, fake := fakeAWS(t, options, fakeSTS{identity: workerSession}.answer)
		_, err := caller.Submit(t.Context(), callOf(t, test.resource, test.parameters))
		assert.Equal(t, test.allowed, err == nil, "%+v: %v", test, err)
		assert.Equal(t, test.allowed, beyondSTS(fake)+mapped.calls > 0, "%+v", test)
	}
}

func TestEachStepOfACallIsChecked(t *testing.T) {
	caller, fake := fakeAWS(t, Options{Roles: asWorker(t, allow("bedrock:InvokeModel", "*"))}, always(http.StatusOK, `{}`))
	_, err := caller.Submit(t.Context(), callOf(t, "bedrock:invokeModel", `{"ModelId": "m", "Body": {}, "Output": {"S3Uri": "s3://bkt/k"}}`))
	assert.ErrorContains(t, err, "s3:PutObject on resource: arn:aws:s3:::bkt/k")
	assert.Len(t, fake.requests(), 1)
}

func TestWhoMakesACheckedCall(t *testing.T) {
	all, invoking := allow("*", "*"), allow("lambda:*", "*")
	trusting := func(r Role) Role { r.Trusts = []string{testRole}; return r }
	for name, test := range map[string]struct {
		roles      Roles
		assumeRole string
		billingBy  string // whom STS lets assume the state's role
		want       string // the calls, or empty for a refusal before any
	}{
		"an undeclared role":       {roles: Roles{}, want: "worker AssumeRole, orders Invoke"},
		"AWS does the allowing":    {roles: Roles{declare(t, anyRole, "")}, want: "worker AssumeRole, orders Invoke"},
		"the worker's credentials": {roles: asWorker(t, all), want: "worker Invoke"},
		"the first declaration counts": {
			roles: Roles{declare(t, testRole, AsRole), declare(t, anyRole, AsWorker, all)}, want: "worker AssumeRole, orders Invoke",
		},

		"STS decides between undeclared roles": {Roles{}, taskRole, "orders", "worker AssumeRole, orders AssumeRole, billing Invoke"},
		"a declared role needs sts:AssumeRole": {Roles{declare(t, testRole, AsRole, invoking)}, taskRole, "orders", ""},
		"so does one with the worker's":        {asWorker(t, invoking), siblingRole, "worker", ""},
		"a role in the same account":           {Roles{declare(t, testRole, AsWorker, all)}, siblingRole, "worker", "worker AssumeRole, billing Invoke"},
		"another account trusts the worker":    {Roles{declare(t, testRole, AsWorker, all)}, taskRole, "worker", ""},
		"another account trusts the role": {
			Roles{declare(t, testRole, AsWorker, all), trusting(declare(t, taskRole, AsRole))}, taskRole, "worker", "worker AssumeRole, billing Invoke",
		},
		"one pattern does not join accounts":     {asWorker(t, all), taskRole, "", ""},
		"unless it trusts":                       {Roles{trusting(declare(t, anyRole, AsWorker, all))}, taskRole, "", "worker Invoke"},
		"an undeclared role naming the worker's": {Roles{trusting(declare(t, siblingRole, AsWorker, all))}, siblingRole, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			caller, fake := fakeAWS(t, Options{Roles: test.roles}, fakeSTS{trusts: map[string]string{"orders": "worker", "billing": test.billingBy}}.answer)
			call := callOf(t, testFunction, `{}`)
			call.AssumeRole = test.assumeRole
			_, err := caller.Submit(t.Context(), call)
			assert.Equal(t, test.want, transcript(fake))
			if test.want == "" {
				wantContains(t, wantFailure(t, err, asl.ErrorTaskFailed), "is not authorized to assume the task state's role")
			} else {
				assert.NoError(t, err)
			}
		})
	}
}

func TestExternalIDsTellTheRolesApart(t *testing.T) {
	caller, fake := fakeAWS(t, Options{Roles: Roles{}}, fakeSTS{trusts: map[string]string{"orders": "worker", "billing": "orders"}}.answer)
	call := callOf(t, testFunction, `{}`)
	call.AssumeRole, call.ExecutionARN = taskRole, "arn:aws:states:eu-west-1:123456789012:execution:orders/each:1"
	mustSubmit(t, caller, call)
	assert.Equal(t, "123456789012", fake.requests()[0].form().Get("ExternalId"))
	assert.Equal(t, testMachine, fake.requests()[1].form().Get("ExternalId"))
}

func TestNestedCallsActAsTheRole(t *testing.T) {
	var seen []string
	submit := func(options Options, resource, assumeRole string) error {
		seen = nil
		api := &recorder{answer: byOperation(map[string]string{
			"DescribeStateMachine": `{"type": "EXPRESS"}`, "StartSyncExecution": `{}`, "StartExecution": childStarted,
		})}
		options.StepFunctions = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			c := auth.CallerOf(r.Context())
			seen = append(seen, fmt.Sprintf("%s policy=%t unrestricted=%t", c.Account, c.Policy != nil, c.Unrestricted))
			api.ServeHTTP(w, r)
		})
		call := callOf(t, resource, unnamedChild)
		call.AssumeRole = assumeRole
		// Whoever started the parent lends it nothing.
		_, err := New(options).Submit(auth.WithCaller(t.Context(), auth.Caller{Account: "0", Unrestricted: true}), call)
		return err
	}
	const start = "states:startExecution"
	starter := asWorker(t, allow("states:StartExecution", childMachineARN), allow("sts:AssumeRole", "*"))
	trusted := Roles{starter[0]}
	trusted[0].Trusts = []string{testRole}
	for _, test := range []struct {
		options          Options
		assumeRole, want string
	}{
		{Options{}, "", "123456789012 policy=false unrestricted=false"},
		{Options{Roles: starter}, "", "123456789012 policy=true unrestricted=false"},
		{Options{Roles: trusted}, taskRole, "210987654321 policy=true unrestricted=false"},
		{Options{Unchecked: true}, taskRole, "123456789012 policy=false unrestricted=true"},
	} {
		require.NoError(t, submit(test.options, start, test.assumeRole))
		assert.Equal(t, []string{test.want}, seen)
	}
	for _, roles := range []Roles{nil, starter} {
		wantFailure(t, submit(Options{Roles: roles}, start, taskRole), asl.ErrorTaskFailed)
		assert.Empty(t, seen)
	}

	// To wait for an Express child takes no more than to start it, and no less.
	require.NoError(t, submit(Options{Roles: starter}, start+".sync", ""))
	assert.Equal(t, slices.Repeat([]string{"123456789012 policy=true unrestricted=true"}, 2), seen)
	notLive := `{"Effect": "Deny", "Action": "*", "Resource": "*", "Condition": {"StringEquals": {"states:StateMachineQualifier": "live"}}}`
	for _, roles := range []Roles{nil, asWorker(t, allow("*", "*"), notLive)} {
		require.NoError(t, submit(Options{Roles: roles}, start+".sync", ""))
		assert.Equal(t, []string{fmt.Sprintf("123456789012 policy=%t unrestricted=false", roles != nil)}, seen, "it is for the API to deny")
	}
}

func TestHTTPTasksNeedTheEndpointAndTheConnection(t *testing.T) {
	api := &recorder{answer: func(w http.ResponseWriter, r received) {
		if r.url.Path == "/open/moved" {
			always(http.StatusFound, "", "Location", "/admin")(w, r)
		}
	}}
	server := httptest.NewServer(api)
	t.Cleanup(server.Close)
	var host httptask.Host
	require.NoError(t, host.UnmarshalText([]byte(server.URL)))
	connection := httptask.Connection{Hosts: []httptask.Host{host}}
	caller := New(Options{
		HTTP: httptask.New(httptask.Options{AllowPrivate: true, Connections: map[string]httptask.Connection{"api": connection, "bank": connection}}),
		Roles: Roles{declare(t, anyRole, AsRole,
			allow("events:RetrieveConnectionCredentials", "arn:aws:events:*:*:connection/api/*"),
			fmt.Sprintf(`{"Effect": "Allow", "Action": "states:InvokeHTTPEndpoint", "Resource": %q, "Condition": {
				"StringLike": {"states:HTTPEndpoint": "%s/open/*"}, "StringEquals": {"states:HTTPMethod": "GET"}}}`, testMachine, server.URL))},
	})
	get := func(path, connection string) string { return fmt.Sprintf(httpCall, server.URL+path, connection) }
	mustSubmit(t, caller, callOf(t, "http:invoke", get("/open/a?b=c", apiConnection)))
	for parameters, want := range map[string]string{
		get("/admin", apiConnection):                                         "States.Http.AccessDenied",
		get("/open/%2E%2E/admin", apiConnection):                             "States.Http.AccessDenied",
		get("/open/moved", apiConnection):                                    "States.Http.AccessDenied",
		strings.Replace(get("/open/a", apiConnection), "GET", "POST", 1):     "States.Http.AccessDenied",
		get("/open/a", "arn:aws:events:eu-west-1:1:connection/bank/1"):       "Events.ConnectionResource.AccessDenied",
		get("/open/a", "arn:aws:events:r:connection/bank/:connection/api/1"): "Events.ConnectionResource.AccessDenied",
	} {
		_, err := caller.Submit(t.Context(), callOf(t, "http:invoke", parameters))
		wantFailure(t, err, want)
	}
	assert.Len(t, api.requests(), 2, "the one allowed, and the one that was redirected")
}

func TestAccess(t *testing.T) {
	call := task.Call{ExecutionARN: "arn:aws:states:eu-west-1:123456789012:execution:orders/each:1", ExecutionRole: testRole, Region: testRegion}
	access := func(roles Roles, trusted, object string) string {
		caller, _ := fakeAWS(t, Options{Roles: roles}, fakeSTS{trusts: map[string]string{"orders": trusted}}.answer)
		provider, err := caller.Access(t.Context(), call, "s3:GetObject", "arn:aws:s3:::bkt/"+object)
		if err != nil {
			return err.Error()
		}
		keys, err := provider.Retrieve(t.Context())
		require.NoError(t, err)
		return keys.AccessKeyID
	}
	reader := asWorker(t, allow("s3:GetObject", "arn:aws:s3:::bkt/in/*"))
	assert.Equal(t, "worker", access(reader, "", "in/a"))
	assert.Contains(t, access(reader, "", "out/a"), "User: "+roleSession+" is not authorized to perform: s3:GetObject on resource: arn:aws:s3:::bkt/out/a")
	// A store or a proxy may take each of these for out/a.
	butOut := asWorker(t, allow("s3:GetObject", "*"), deny("s3:GetObject", "arn:aws:s3:::bkt/out/*"))
	assert.Equal(t, "worker", access(butOut, "", "in/a..b:c"))
	for _, key := range []string{"in/../out/a", "./out/a", "/out/a"} {
		assert.Contains(t, access(reader, "", key), "is not authorized", key)
		assert.Contains(t, access(butOut, "", key), "explicit deny", key)
	}
	assert.Equal(t, "orders", access(Roles{}, "worker", "a"))
	assert.Equal(t, "The worker is not authorized to assume the role "+testRole+".", access(Roles{}, "", "a"))
}

func TestRolesValidate(t *testing.T) {
	fine := declare(t, anyRole, AsWorker)
	assert.NoError(t, Roles{declare(t, testRole, ""), fine}.Validate())
	for want, roles := range map[string]Roles{
		"roles[0]: arn must be":                 {declare(t, "arn:aws:iam::123:role/a", "")},
		"credentials must be sts or worker":     {declare(t, anyRole, "own")},
		"policy is required":                    {{ARN: anyRole}},
		"each of trusts must be":                {{ARN: anyRole, Policy: fine.Policy, Trusts: []string{"123456789012"}}},
		"roles[1]: must come before " + anyRole: {fine, declare(t, "arn:aws:iam::*:role/a-*", "")},
		"aws:SourceIp, which a role's calls do not have": {declare(t, anyRole, "",
			`{"Effect": "Deny", "Action": "*", "Resource": "*", "Condition": {"IpAddress": {"aws:SourceIp": "10.0.0.0/8"}}}`)},
	} {
		assert.ErrorContains(t, roles.Validate(), want)
	}
}

func TestRolesAgainstMoto(t *testing.T) {
	endpoint := startMoto(t)
	run := func(roles Roles, assumeRole, resource, parameters string) (any, error) {
		call := callOf(t, resource, parameters)
		call.AssumeRole = assumeRole
		reply, err := callerAt(t, endpoint, Options{Roles: roles}).Submit(t.Context(), call)
		if err != nil {
			return nil, err
		}
		return reply.Value(), nil
	}
	for assumeRole, want := range map[string]string{"": roleSession, taskRole: "arn:aws:sts::210987654321:assumed-role/billing/stepstead"} {
		identity, err := run(Roles{}, assumeRole, "aws-sdk:sts:getCallerIdentity", `{}`)
		require.NoError(t, err)
		assert.Equal(t, want, at[string](identity, "Arn"))
	}

	// The ARN that is checked is the one that the service gives the resource.
	const queueARN = "arn:aws:sqs:eu-west-1:123456789012:jobs"
	roles := asWorker(t, allow("sqs:*", queueARN))
	queue, err := run(roles, "", "aws-sdk:sqs:createQueue", `{"QueueName": "jobs"}`)
	require.NoError(t, err)
	described, err := run(roles, "", "aws-sdk:sqs:getQueueAttributes", fmt.Sprintf(`{"QueueUrl": %q, "AttributeNames": ["QueueArn"]}`, at[string](queue, "QueueUrl")))
	require.NoError(t, err)
	assert.Equal(t, queueARN, at[string](described, "Attributes.QueueArn"))
	_, err = run(roles, "", "aws-sdk:sqs:createQueue", `{"QueueName": "other"}`)
	wantContains(t, wantFailure(t, err, "Sqs.SqsException"), "sqs:CreateQueue on resource: arn:aws:sqs:eu-west-1:123456789012:other")
}

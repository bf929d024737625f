package integration

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/task"
)

func TestLambdaPayloads(t *testing.T) {
	echo := func(w http.ResponseWriter, r received) {
		always(http.StatusOK, r.body, "X-Amz-Executed-Version", "7")(w, r)
	}
	for _, test := range []struct{ payload, sent string }{
		{`{"b": 1.50, "a": [null]}`, `{"b":1.50,"a":[null]}`},
		{`"{\"a\": 1}"`, `{"a": 1}`},
		{`"\"quoted\""`, `"quoted"`},
		{`"plain text"`, `"plain text"`},
		{`"false"`, `false`},
		{`[3]`, `[3]`},
	} {
		caller, lambda := fakeAWS(t, Options{}, echo)
		result := mustSubmit(t, caller, callOf(t, "lambda:invoke", `{"FunctionName": "charge", "Payload": `+test.payload+`}`))
		wantEqual(t, "the event", lambda.last(t).body, test.sent)
		wantJSON(t, result.Text(), `{"ExecutedVersion": "7", "StatusCode": 200, "Payload": `+test.sent+`}`)
		wantEqual(t, "the request id", at[string](result.Value(), "SdkResponseMetadata.RequestId"), "request-1")
		wantEqual(t, "a header", at[string](result.Value(), "SdkHttpMetadata.AllHttpHeaders.X-Amz-Executed-Version.0"), "7")
	}
}

func TestLambdaByARN(t *testing.T) {
	caller, lambda := fakeAWS(t, Options{}, always(http.StatusOK, `{"paid": 10.0}`))
	result := mustSubmit(t, caller, callOf(t, testFunction+":live", `"not an object"`))
	wantEqual(t, "the result", result.Text(), `{"paid": 10.0}`)
	sent := lambda.last(t)
	wantEqual(t, "the event", sent.body, `"not an object"`)
	wantEqual(t, "the path", sent.url.Path, "/2015-03-31/functions/"+testFunction+":live/invocations")
	wantContains(t, sent.header.Get("Authorization"), "/"+testRegion+"/lambda/")
}

func TestLambdaErrors(t *testing.T) {
	const raised = `{"errorMessage":"no funds","errorType":"Declined"}`
	for _, test := range []struct {
		name, cause string
		answer      answerer
	}{
		{"Declined", raised, always(http.StatusOK, raised, "X-Amz-Function-Error", "Unhandled")},
		{
			"Lambda.Unknown",
			`The cause could not be determined because Lambda did not return an error type. Returned payload: {"errorMessage":"killed"}`,
			always(http.StatusOK, `{"errorMessage":"killed"}`, "X-Amz-Function-Error", "Unhandled"),
		},
		{
			"Lambda.TooManyRequestsException",
			"Rate Exceeded. (Service: AWSLambda; Status Code: 429; Error Code: TooManyRequestsException; Request ID: request-1; Proxy: null)",
			refusal(http.StatusTooManyRequests, "TooManyRequestsException", "Rate Exceeded."),
		},
		{
			"Lambda.AWSLambdaException",
			"No. (Service: AWSLambda; Status Code: 403; Error Code: AccessDeniedException; Request ID: request-1; Proxy: null)",
			refusal(http.StatusForbidden, "AccessDeniedException", "No."),
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			caller, _ := fakeAWS(t, Options{}, test.answer)
			for _, resource := range []string{"lambda:invoke", testFunction} {
				_, err := caller.Submit(t.Context(), callOf(t, resource, `{"FunctionName": "charge"}`))
				wantEqual(t, "the cause", wantFailure(t, err, test.name), test.cause)
			}
		})
	}
}

func TestOnlyAFunctionsARNKeepsTheSpacingOfItsError(t *testing.T) {
	caller, _ := fakeAWS(t, Options{}, always(http.StatusOK, `{"errorType": "Declined"}`, "X-Amz-Function-Error", "Unhandled"))
	for resource, want := range map[string]string{testFunction: `{"errorType": "Declined"}`, "lambda:invoke": `{"errorType":"Declined"}`} {
		_, err := caller.Submit(t.Context(), callOf(t, resource, `{"FunctionName": "charge"}`))
		wantEqual(t, "the cause", wantFailure(t, err, "Declined"), want)
	}
}

func TestLambdaThroughSDKReportsTheFunctionsError(t *testing.T) {
	caller, _ := fakeAWS(t, Options{}, always(http.StatusOK, `{"errorType":"Declined"}`, "X-Amz-Function-Error", "Unhandled"))
	result := mustSubmit(t, caller, callOf(t, "aws-sdk:lambda:invoke", `{"FunctionName": "charge"}`))
	wantJSON(t, result.Text(), `{"StatusCode": 200, "FunctionError": "Unhandled", "Payload": "{\"errorType\":\"Declined\"}"}`)
}

// An echoFunction replies with what it was given.
type echoFunction struct {
	err        error
	idempotent bool
	calls      int
	events     []string
}

func (*echoFunction) Destination(string) string { return "an echo" }

func (*echoFunction) CheckName(string) error { return nil }

func (f *echoFunction) Invoke(_ context.Context, call Invocation) ([]byte, error) {
	f.calls++
	return fmt.Appendf(nil, `{"key":%q,"event":%s}`, call.Key, call.Payload), f.err
}

func (f *echoFunction) Enqueue(_ context.Context, call Invocation) error {
	f.events = append(f.events, call.Key+" "+string(call.Payload))
	return f.err
}

func (f *echoFunction) Idempotent(time.Duration) bool { return f.idempotent }

func withCharge(t *testing.T, charge Function) (*Caller, *recorder) {
	t.Helper()
	return fakeAWS(t, Options{Functions: map[string]Function{"charge": charge}}, always(http.StatusOK, `"from Lambda"`))
}

func TestAMappedFunctionAnswersToEveryFormOfName(t *testing.T) {
	caller, lambda := withCharge(t, &echoFunction{})
	const reply = `{"key": "` + testKey + `", "event": {}}`
	for _, name := range []string{"charge", "charge:live", "123456789012:function:charge", testFunction, testFunction + ":3"} {
		result := mustSubmit(t, caller, callOf(t, "lambda:invoke", `{"FunctionName": "`+name+`"}`))
		wantJSON(t, result.Text(), `{"ExecutedVersion": "$LATEST", "StatusCode": 200, "Payload": `+reply+`}`)
	}
	wantJSON(t, mustSubmit(t, caller, callOf(t, testFunction, `{}`)).Text(), reply)
	throughSDK := mustSubmit(t, caller, callOf(t, "aws-sdk:lambda:invoke", `{"FunctionName": "charge"}`))
	wantJSON(t, at[string](throughSDK.Value(), "Payload"), reply)
	wantEqual(t, "calls to Lambda", len(lambda.requests()), 0)

	wantJSON(t, mustSubmit(t, caller, callOf(t, testFunction+"back", `{}`)).Text(), `"from Lambda"`)
}

func TestAMappedFunctionsInvocationTypes(t *testing.T) {
	for _, resource := range []string{"lambda:invoke", "aws-sdk:lambda:invoke"} {
		charge := &echoFunction{}
		caller, _ := withCharge(t, charge)
		callAs := func(kind string) task.Call {
			return callOf(t, resource, `{"FunctionName": "charge", "Payload": {"n": 1}, "InvocationType": "`+kind+`"}`)
		}
		for kind, status := range map[string]int{"Event": 202, "DryRun": 204} {
			wantJSON(t, mustSubmit(t, caller, callAs(kind)).Text(), value.Format(object("Payload", "").Set("StatusCode", value.Int(status))))
			wantEqual(t, kind+" is sent again after a crash", caller.Interrupted(callAs(kind)) == nil, true)
		}
		_, err := caller.Submit(t.Context(), callAs("event"))
		wantContains(t, fmt.Sprint(err), "InvocationType must be")
		wantEqual(t, "calls", charge.calls, 0)
		wantEqual(t, "events", fmt.Sprint(charge.events), "["+testKey+` {"n":1}]`)

		charge.err = errors.New("Temporal is away")
		_, err = caller.Submit(t.Context(), callAs("Event"))
		wantFailure(t, err, "Lambda.SdkClientException")
	}
}

func TestAMappedFunctionsFailures(t *testing.T) {
	for name, err := range map[string]error{
		"Declined":                  asl.NewFailure("Declined", "no funds"),
		"Lambda.SdkClientException": errors.New("connection reset"),
	} {
		caller, _ := withCharge(t, &echoFunction{err: err})
		_, got := caller.Submit(t.Context(), callOf(t, testFunction, `{}`))
		wantFailure(t, got, name)
	}
}

func TestOnlyAnIdempotentFunctionIsCalledAgain(t *testing.T) {
	for _, idempotent := range []bool{false, true} {
		caller, _ := withCharge(t, &echoFunction{idempotent: idempotent})
		for _, resource := range []string{testFunction, "lambda:invoke", "aws-sdk:lambda:invoke"} {
			again := caller.Interrupted(callOf(t, resource, `{"FunctionName": "charge"}`)) == nil
			wantEqual(t, resource+" is called again", again, idempotent)
		}
	}
}

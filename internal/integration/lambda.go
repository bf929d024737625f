package integration

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/integration/awsclient"
)

// A Function is mapped to the names of Lambda functions, and is called instead of Lambda.
type Function interface {
	// Destination describes where the function of that name runs, without secrets.
	Destination(name string) string
	// CheckName refuses a name that matches the function's pattern and cannot be used.
	CheckName(name string) error
	// Invoke sends the payload once and returns the JSON reply. An [*asl.Failure] is the
	// task's failure, and any other error becomes Lambda.SdkClientException.
	Invoke(context.Context, Invocation) (reply []byte, err error)
	// Idempotent reports whether it is harmless to Invoke again with a key of that age.
	Idempotent(age time.Duration) bool
	// Enqueue stores an Event invocation durably, and does not wait for the function.
	// A key that it was given within the last [tokenLife] stores nothing more.
	Enqueue(context.Context, Invocation) error
}

// An Invocation is one call of a mapped function.
type Invocation struct {
	// Name is the function's bare name.
	Name string
	// Key is the attempt's, and stays the same if the attempt is submitted again.
	Key string
	Origin
	Payload       []byte
	MaxReplyBytes int
	// QueuedAt is set when an event is delivered. It is its place in the line of a limit.
	QueuedAt time.Time
}

// An Origin is the state that makes a call.
type Origin struct{ ExecutionARN, State string }

// SetHeaders passes the origin to set. A state's name may hold any character, so it is percent-encoded.
func (o Origin) SetHeaders(set func(name, text string)) {
	if o.State != "" {
		set("Stepstead-Execution", url.PathEscape(o.ExecutionARN))
		set("Stepstead-State", url.PathEscape(o.State))
	}
}

var lambdaService = service{
	name: "lambda", model: "lambda", errorPrefix: "Lambda", javaClient: "AWSLambda",
	actions: []action{
		{
			name: "invoke", callback: true, freeform: []string{"Payload"}, submit: invoke, repeatable: functionIsIdempotent,
			hides: []string{"Payload"}, adds: []parameter{{name: "Payload", refuse: refuseBareScalar}},
		},
	},
}

// refuseBareScalar refuses a number or a boolean. AWS writes only an object or an array as the text of a Payload.
func refuseBareScalar(payload any) string {
	switch payload.(type) {
	case value.Number, bool:
		return notAString
	default:
		return ""
	}
}

// lambdaByARN is the action of a Task whose Resource is a function's own ARN.
var lambdaByARN = action{name: "invoke", submit: invokeByARN, repeatable: functionIsIdempotent}

// invokeByARN sends the state's input as the payload. Submit passes Lambda's reply to [functionReply].
func invokeByARN(ctx context.Context, a *attempt) (*value.Object, error) {
	reply, err := a.runFunction(ctx, object("FunctionName", a.Resource.ARN).Set("Payload", a.Parameters))
	if err != nil {
		return nil, err
	}
	return reply.Output, nil
}

// functionReply returns the function's reply alone, as the function wrote it.
func functionReply(output *value.Object) *value.Doc {
	payload := cmp.Or(at[string](output, "Payload"), "null")
	if reply, err := value.ParseDoc(payload); err == nil {
		return reply
	}
	return value.DocOf(payload)
}

// invoke returns Lambda's reply, with the function's as JSON inside it.
func invoke(ctx context.Context, a *attempt) (*value.Object, error) {
	reply, err := a.runFunction(ctx, a.parameters.With("Payload", payloadOf(a.parameters)))
	if err != nil {
		return nil, err
	}
	reply.Output.Set("Payload", value.FromText(at[string](reply.Output, "Payload")))
	return a.result(reply), nil
}

// invokeThroughSDK is aws-sdk:lambda:invoke. The Payload stays text, and an error
// raised by the function only sets FunctionError: the task succeeds.
func invokeThroughSDK(ctx context.Context, a *attempt) (*value.Object, error) {
	reply, err := a.callFunction(ctx, a.parameters)
	if err != nil {
		return nil, err
	}
	return reply.Output, nil
}

// payloadOf returns the JSON to send to a function. A string that holds JSON is sent as that JSON.
func payloadOf(parameters *value.Object) string {
	payload, _ := parameters.Get("Payload")
	if text, ok := payload.(string); ok {
		if _, err := value.Parse(text); err != nil {
			return value.Format(text)
		}
	}
	return value.AsText(payload)
}

// runFunction calls the function, and fails the task if the function raised an error.
func (a *attempt) runFunction(ctx context.Context, input *value.Object) (*awsclient.Reply, error) {
	reply, err := a.callFunction(ctx, input)
	if err != nil || at[string](reply.Output, "FunctionError") == "" {
		return reply, err
	}
	payload := at[string](reply.Output, "Payload")
	thrown := value.FromText(payload)
	if a.Resource.Kind == asl.Integration { // lambda:invoke compacts the cause, and a function ARN does not
		payload = value.AsText(thrown)
	}
	if name := at[string](thrown, "errorType"); name != "" {
		return nil, asl.NewFailure(name, payload)
	}
	return nil, asl.NewFailure("Lambda.Unknown",
		"The cause could not be determined because Lambda did not return an error type. Returned payload: "+payload)
}

// callFunction calls Lambda's Invoke. For a mapped function it builds the reply that Lambda would give.
func (a *attempt) callFunction(ctx context.Context, input *value.Object) (*awsclient.Reply, error) {
	function := a.mappedFunction()
	if function == nil {
		return a.call(ctx, input)
	}
	err := a.authorizeMapped()
	if err != nil {
		return nil, a.asRefusal(a.operation, err)
	}
	name, _ := a.resourceName()
	invocation := Invocation{
		Name: name, Key: a.Key, Origin: Origin{a.ExecutionARN, a.State},
		Payload: []byte(cmp.Or(value.AsText(at[any](input, "Payload")), "{}")), MaxReplyBytes: a.PayloadLimit(),
	}
	output, status := value.NewObject(3), http.StatusOK
	var answer []byte
	switch kind := at[string](input, "InvocationType"); kind {
	case "", "RequestResponse":
		answer, err = a.invokeMapped(ctx, function, invocation)
		output.Set("ExecutedVersion", "$LATEST")
	case "Event":
		status, err = http.StatusAccepted, function.Enqueue(ctx, invocation)
	case "DryRun":
		status = http.StatusNoContent
	default:
		err = &awsclient.ServiceError{
			Code: "ValidationException", Message: "InvocationType must be RequestResponse, Event or DryRun, not " + kind,
			Metadata: awsclient.Metadata{Status: http.StatusBadRequest, RequestID: a.Key},
		}
	}
	if err != nil {
		return nil, err
	}
	return a.mappedReply(status, output.Set("Payload", string(answer)).Set("StatusCode", value.Int(status))), nil
}

// mappedFunction returns nil if the attempt's function is left to Lambda.
func (a *attempt) mappedFunction() Function {
	name, _ := a.resourceName()
	_, found := a.caller.options.Functions.Find(name)
	return found
}

// functionIsIdempotent reports whether a call that a crash interrupted may be sent again.
func functionIsIdempotent(a *attempt) bool {
	function, age := a.mappedFunction(), time.Since(a.StartedAt)
	switch at[string](a.parameters, "InvocationType") {
	case "DryRun":
		return true
	case "Event":
		return function != nil && age < tokenLife
	default:
		return function != nil && function.Idempotent(age)
	}
}

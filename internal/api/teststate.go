package api

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/google/uuid"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/asl/interp/driver"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/engine/express"
	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/integration/dataset"
	"github.com/stepstead/stepstead/internal/integration/httptask"
)

type testStateInput struct {
	Definition      string             `json:"definition"`
	StateName       string             `json:"stateName"`
	RoleARN         string             `json:"roleArn"`
	Input           *string            `json:"input"`
	Variables       *string            `json:"variables"`
	Context         *string            `json:"context"`
	Mock            *mockInput         `json:"mock"`
	Configuration   stateConfiguration `json:"stateConfiguration"`
	InspectionLevel string             `json:"inspectionLevel"`
	RevealSecrets   bool               `json:"revealSecrets"`
}

type mockInput struct {
	Result      *string                     `json:"result"`
	ErrorOutput *asl.Failure                `json:"errorOutput"`
	Validation  integration.FieldValidation `json:"fieldValidationMode"`
}

type stateConfiguration struct {
	Retries            *int    `json:"retrierRetryCount"`
	ErrorCausedByState string  `json:"errorCausedByState"`
	FailedItems        *int    `json:"mapIterationFailureCount"`
	ReaderData         *string `json:"mapItemReaderData"`
}

type testStateOutput struct {
	Status     interp.TestStatus `json:"status"`
	Output     string            `json:"output,omitzero"`
	NextState  string            `json:"nextState,omitzero"`
	Error      *string           `json:"error,omitzero"`
	Cause      *string           `json:"cause,omitzero"`
	Inspection *inspectionData   `json:"inspectionData,omitzero"`
}

type inspectionData struct {
	Stages       map[string]string `json:",embed"` //nolint:staticcheck // it does not know this option of json/v2
	ErrorDetails errorDetails      `json:"errorDetails,omitzero"`

	MaxConcurrency             *int64   `json:"maxConcurrency,omitzero"`
	ToleratedFailureCount      *int64   `json:"toleratedFailureCount,omitzero"`
	ToleratedFailurePercentage *float64 `json:"toleratedFailurePercentage,omitzero"`

	Request  *httptask.TracedRequest  `json:"request,omitzero"`
	Response *httptask.TracedResponse `json:"response,omitzero"`
}

type errorDetails struct {
	Retrier        *int   `json:"retryIndex,omitzero"`
	BackoffSeconds *int64 `json:"retryBackoffIntervalSeconds,omitzero"`
	Catcher        *int   `json:"catchIndex,omitzero"`
}

func (c *call) testState(ctx context.Context, in testStateInput) (out testStateOutput, err error) {
	if c.options.Express == nil {
		return out, errNoExpress
	}
	input, inputErr := parseInput(in.Input)
	test, err := c.prepareStateTest(&in)
	if err := cmp.Or(err, inputErr); err != nil {
		return out, err
	}
	trace := httptask.Trace{RevealSecrets: in.RevealSecrets}
	if in.InspectionLevel == "TRACE" {
		ctx = httptask.WithTrace(ctx, &trace)
	}
	if data := in.Configuration.ReaderData; data != nil {
		test.Read = func(source *asl.ItemSource) ([]asl.Item, error) { return dataset.Parse(ctx, *source, *data) }
	}
	x := test.Start(c.stateTestInfo(in.RoleARN, input), driver.NewWorld())
	if err := c.options.Express.Try(ctx, x); err != nil {
		return out, explainExpress(err)
	}
	report, err := test.Result()
	if err != nil {
		return out, invalid("%v", err)
	}

	out = testStateOutput{Status: report.Status, Output: textOf(report.Output), NextState: report.NextState}
	if report.Failure != nil {
		out.Error, out.Cause = report.Failure.Name, report.Failure.Cause
	}
	if in.InspectionLevel == "DEBUG" || in.InspectionLevel == "TRACE" {
		out.Inspection = inspect(&report, &trace)
	}
	return out, nil
}

// prepareStateTest returns the test that a request asks for, or the reason to refuse it.
func (c *call) prepareStateTest(in *testStateInput) (*interp.StateTest, error) {
	test, err := in.stateTest()
	if err != nil {
		return nil, err
	}
	if test.Machine, test.State, err = c.compileTestedState(in.Definition, in.StateName); err != nil {
		return nil, err
	}
	if err := test.Check(); errors.Is(err, interp.ErrUnmockedFanOut) {
		return nil, refuse("InvalidDefinition", "%v", err)
	} else if err != nil {
		return nil, invalid("%v", err)
	}

	task := test.State.Task
	if task != nil && in.Mock != nil && in.Mock.Result != nil {
		if err := integration.CheckMock(task.Resource, test.Mock.Output.Value(), in.Mock.Validation); err != nil {
			return nil, invalid("%v", err)
		}
	}
	switch {
	case in.Configuration.ReaderData != nil && test.State.Reader() == nil:
		return nil, invalid("MapItemReaderData can only be specified when testing a Map state with an ItemReader.")
	case in.RoleARN != "":
		return test, checkRole(in.RoleARN)
	case task != nil && in.Mock == nil:
		return nil, invalid("RoleArn must be specified when testing a Task state")
	default:
		return test, nil
	}
}

// compileTestedState compiles a lone state, or else a whole machine that has the named one.
func (c *call) compileTestedState(definition, stateName string) (*asl.Machine, *asl.State, error) {
	compile := asl.Compile
	if stateName == "" {
		compile = asl.CompileState
	}
	machine, diagnostics := compile(definition, asl.Options{CheckTask: c.options.CheckTask})
	switch {
	case machine == nil:
		return nil, nil, checkDefinition(diagnostics)
	case stateName == "":
		return machine, machine.StartAt, nil
	case machine.State(stateName) == nil:
		return nil, nil, invalid("State not found in definition")
	default:
		return machine, machine.State(stateName), nil
	}
}

// stateTest reads the parts of a request that do not depend on the definition.
func (in *testStateInput) stateTest() (test *interp.StateTest, err error) {
	test = &interp.StateTest{ErrorCausedByState: in.Configuration.ErrorCausedByState, Retries: in.Configuration.Retries}
	if count := in.Configuration.FailedItems; count != nil {
		test.FailedItems = *count
	}
	var variablesErr, contextErr error
	test.Mock, err = in.outcome()
	test.Variables, variablesErr = parseObject(in.Variables, "Invalid variables provided")
	test.Context, contextErr = parseObject(in.Context, "Invalid Context object provided")
	return test, cmp.Or(err, variablesErr, contextErr)
}

func (in *testStateInput) outcome() (*interp.Outcome, error) {
	const needsMock = "TestState does not support %s when a mock is not specified."
	switch mock := in.Mock; {
	case mock == nil && in.Configuration.FailedItems != nil:
		return nil, invalid(needsMock, "MapIterationFailureCount")
	case mock == nil && in.Configuration.ErrorCausedByState != "":
		return nil, invalid(needsMock, "ErrorCausedByState")
	case mock == nil && in.Context != nil:
		return nil, invalid(needsMock, "Context")
	case mock == nil:
		return nil, nil
	case in.RevealSecrets:
		return nil, invalid("TestState does not support RevealSecrets when a mock is specified.")
	case (mock.Result == nil) == (mock.ErrorOutput == nil):
		return nil, invalid("A test mock should have only one of the following fields: [result, errorOutput].")
	case mock.Result == nil && mock.ErrorOutput.Name == nil:
		return nil, invalid("A mocked errorOutput must have an error.")
	case mock.Result == nil:
		return &interp.Outcome{Failure: mock.ErrorOutput}, nil
	}
	result, err := value.ParseDoc(*in.Mock.Result)
	if err != nil {
		return nil, invalid("Mocked result must be valid JSON")
	}
	return &interp.Outcome{Output: result}, nil
}

// parseObject reads an optional member that holds a JSON object as text.
func parseObject(text *string, complaint string) (*value.Object, error) {
	if text == nil {
		return nil, nil
	}
	v, err := value.Parse(*text)
	if err != nil {
		return nil, invalid("%s: %s", complaint, syntaxProblem(*text, err))
	}
	object, ok := v.(*value.Object)
	if !ok {
		return nil, invalid("%s: the value must be a JSON object", complaint)
	}
	return object, nil
}

// stateTestInfo describes an execution of an Express machine made up for the occasion, as AWS does.
func (c *call) stateTestInfo(roleARN string, input *value.Doc) interp.Info {
	machineName, name := uuid.NewString(), uuid.NewString()
	return interp.Info{
		ARN: express.NewARN(c.arn(arn.StateMachine, machineName), name), Name: name, Limits: c.options.Limits,
		MachineARN: c.arn(arn.StateMachine, machineName).String(), MachineName: machineName,
		RoleARN: roleARN, Region: c.region, Express: true, Input: input, StartedAt: time.Now(),
	}
}

func inspect(report *interp.TestResult, trace *httptask.Trace) *inspectionData {
	data := &inspectionData{
		Stages:                     make(map[string]string, len(report.Data)),
		ErrorDetails:               errorDetails{Retrier: report.Retrier, Catcher: report.Catcher},
		MaxConcurrency:             report.MaxConcurrency,
		ToleratedFailureCount:      report.ToleratedFailureCount,
		ToleratedFailurePercentage: report.ToleratedFailurePercentage,
		Request:                    trace.Request,
		Response:                   trace.Response,
	}
	for stage, doc := range report.Data {
		data.Stages[string(stage)] = doc.Text()
	}
	if report.Status == interp.TestRetriable {
		data.ErrorDetails.BackoffSeconds = new(int64(report.Backoff.Seconds()))
	}
	return data
}

// Package console tests the console in Chromium, on all of Stepstead.
package console

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/aws/aws-sdk-go-v2/service/sfn/types"
	"github.com/spf13/pflag"
	"go.uber.org/zap"

	"github.com/stepstead/stepstead/internal/api/apitest"
	"github.com/stepstead/stepstead/internal/devserver"
	"github.com/stepstead/stepstead/internal/service/config"
	"github.com/stepstead/stepstead/internal/testenv/interptest"
)

var screenshots = flag.String("screenshots", "", "`directory` for a picture of each page, in light and in dark")

// temporalUI is only linked to.
const temporalUI = "http://localhost:8233"

func TestMain(m *testing.M) {
	lambda := httptest.NewServer(http.HandlerFunc(invoke))
	err := errors.Join(
		os.Setenv("AWS_ENDPOINT_URL", lambda.URL), os.Setenv("AWS_EC2_METADATA_DISABLED", "true"),
		os.Setenv("AWS_ACCESS_KEY_ID", "test"), os.Setenv("AWS_SECRET_ACCESS_KEY", "test"))
	if err != nil {
		log.Fatal(err)
	}
	m.Run()
}

// chargeErrors answers each call of the function "charge" with an error's name, or with "" for success.
var chargeErrors = make(chan string, 3)

// counted is how often the function "count" has been called.
var counted atomic.Int64

// courierIsOut makes the function "courier" fail.
var courierIsOut atomic.Bool

// invoke is Lambda. A function returns its input, but "decline" fails, as does "reserve" for an item that is sold out.
func invoke(w http.ResponseWriter, r *http.Request) {
	input, _ := io.ReadAll(r.Body) // a short one fails its test
	var failure string
	switch {
	case strings.Contains(r.URL.Path, "charge"):
		select {
		case failure = <-chargeErrors:
		case <-r.Context().Done():
		}
	case strings.Contains(r.URL.Path, "count"):
		counted.Add(1)
	case strings.Contains(r.URL.Path, "courier") && courierIsOut.Load():
		failure = "CourierDown"
	case strings.Contains(r.URL.Path, "decline"):
		failure = "Declined"
	case strings.Contains(r.URL.Path, "reserve") && strings.Contains(string(input), "sold out"):
		failure = "SoldOut"
	}
	if failure == "" {
		_, _ = w.Write(input)
		return
	}
	w.Header().Set("X-Amz-Function-Error", "Unhandled")
	fmt.Fprintf(w, `{"errorType":%q,"errorMessage":"The request was not accepted."}`, failure)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// An account is a test's own Stepstead, and the SDK's client for it.
type account struct {
	*sfn.Client
	t        *testing.T
	stack    *devserver.Stack
	endpoint string
}

func newAccount(t *testing.T, region string) account {
	settings := must(config.Load(pflag.NewFlagSet("", pflag.ContinueOnError)))
	settings.TemporalUIURL = temporalUI
	stack := must(devserver.StartStack(t.Context(), devserver.StackOptions{Config: settings, Throwaway: true, Logger: zap.NewNop()}))
	t.Cleanup(func() {
		if err := stack.Stop(context.WithoutCancel(t.Context())); err != nil {
			t.Error(err)
		}
	})
	return account{apitest.NewClient(stack.Endpoint, region), t, stack, stack.Endpoint}
}

func expand(definition string) *string {
	return new(strings.ReplaceAll(definition, "FN:", interptest.FunctionARN))
}

func (a account) create(name, definition string) string {
	return a.createAs(types.StateMachineTypeStandard, name, definition)
}

func (a account) createAs(kind types.StateMachineType, name, definition string) string {
	return *must(a.CreateStateMachine(a.t.Context(), &sfn.CreateStateMachineInput{
		Name: &name, Definition: expand(definition), RoleArn: new("arn:aws:iam::123456789012:role/test"), Type: kind, Publish: true,
	})).StateMachineArn
}

func (a account) start(machineARN, name, input string) string {
	return *must(a.StartExecution(a.t.Context(), &sfn.StartExecutionInput{StateMachineArn: &machineARN, Name: &name, Input: &input})).ExecutionArn
}

func (a account) describe(executionARN string) *sfn.DescribeExecutionOutput {
	return must(a.DescribeExecution(a.t.Context(), &sfn.DescribeExecutionInput{ExecutionArn: &executionARN}))
}

func (a account) page(name, arn string) string {
	return a.endpoint + "/console/" + name + "?arn=" + arn
}

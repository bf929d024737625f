// Package apitest gives tests a real client of the API.
package apitest

import (
	"context"
	"io"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// NewClient returns the AWS SDK's client, without the retries that would hide a fault.
func NewClient(endpoint, region string) *sfn.Client {
	return sfn.New(sfn.Options{
		BaseEndpoint: &endpoint,
		Region:       region,
		Credentials:  credentials.NewStaticCredentialsProvider("test", "test", ""),
		Retryer:      aws.NopRetryer{},
		HTTPClient:   HTTPClient,
	})
}

// SameHost keeps the SDK from putting "sync-" before the server's address.
func SameHost(options *sfn.Options) {
	disable := func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (
		middleware.InitializeOutput, middleware.Metadata, error,
	) {
		return next.HandleInitialize(smithyhttp.DisableEndpointHostPrefix(ctx, true), in)
	}
	options.APIOptions = append(options.APIOptions, func(stack *middleware.Stack) error {
		return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("SameHost", disable), middleware.Before)
	})
}

// HTTPClient is for each client of the AWS SDK that a test keeps from retrying.
var HTTPClient = smithyhttp.ClientDoFunc(sendPlainBody)

// sendPlainBody avoids a race in the SDK. It closes a request's body when the reply
// begins, after which the body's WriteTo fails. If net/http has yet to make its last
// check of the body, it then drops the connection in the middle of the reply.
func sendPlainBody(request *http.Request) (*http.Response, error) {
	request.Body = struct{ io.ReadCloser }{request.Body}
	return http.DefaultClient.Do(request) //nolint:gosec // the test's own server
}

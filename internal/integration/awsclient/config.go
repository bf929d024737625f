package awsclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// credentialsTimeout bounds each request for the worker's own credentials. All calls
// wait for the same request, so one that hung would hold up every later call too.
var credentialsTimeout = 30 * time.Second

// ConfigOptions says where [LoadConfig] may look.
type ConfigOptions struct {
	// AllowMetadata lets it ask the metadata service of an instance or a container.
	AllowMetadata bool
	// Profile, unless empty, overrides AWS_PROFILE, and its credentials override those in variables.
	Profile string
	// NoAWS makes it read nothing, and return no credentials.
	NoAWS bool
}

// LoadConfig reads the AWS_* variables and the shared files as the SDKs do.
//
// If the only source of credentials is a metadata service that may not be
// asked, the result has nil Credentials. A [Client] can then still call the
// services whose endpoints are overridden.
func LoadConfig(ctx context.Context, options ConfigOptions) (aws.Config, error) {
	if options.NoAWS {
		return aws.Config{}, nil
	}
	env, err := config.NewEnvConfig()
	if err != nil {
		return aws.Config{}, fmt.Errorf("read AWS variables: %w", err)
	}
	askContainer := options.AllowMetadata
	askInstance := options.AllowMetadata && env.EC2IMDSClientEnableState != imds.ClientDisabled

	// The limits are set on the providers, because a profile can name either service as the source of a role.
	forCredentials := awshttp.NewBuildableClient().WithTimeout(credentialsTimeout)
	limits := []func(*config.LoadOptions) error{
		config.WithHTTPClient(forCredentials),
		config.WithSharedConfigProfile(options.Profile),
		config.WithEndpointCredentialOptions(func(o *endpointcreds.Options) {
			o.HTTPClient = forCredentials
			if !askContainer {
				o.HTTPClient, o.Retryer = smithyhttp.ClientDoFunc(refuseMetadata), aws.NopRetryer{}
			}
		}),
	}
	if !askInstance {
		limits = append(limits, config.WithEC2IMDSClientEnableState(imds.ClientDisabled))
	}
	loaded, err := config.LoadDefaultConfig(ctx, limits...)
	if err != nil {
		return aws.Config{}, fmt.Errorf("load AWS configuration: %w", err)
	}
	// The providers have their client by now. Other calls may take longer, and set their own deadlines.
	loaded.HTTPClient = loaded.HTTPClient.(*awshttp.BuildableClient).WithTimeout(0)
	if !askInstance && aws.IsCredentialsProvider(loaded.Credentials, &ec2rolecreds.Provider{}) ||
		!askContainer && aws.IsCredentialsProvider(loaded.Credentials, &endpointcreds.Provider{}) {
		loaded.Credentials = nil
	}
	return loaded, nil
}

func refuseMetadata(*http.Request) (*http.Response, error) {
	return nil, errors.New("this command does not ask a container's metadata service for credentials")
}

package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/log"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/stepstead/stepstead/internal/secret"
)

// LoadConnection reads the TEMPORAL_* variables and the profile, as Temporal's CLI
// does. The API key may be in a file instead, which is read for each request.
// Certificates in files are read for each connection, so all rotate with no restart.
func LoadConnection(apiKeyFile string, logger *zap.Logger) (client.Options, error) {
	profile, err := envconfig.LoadClientConfigProfile(envconfig.LoadClientConfigProfileOptions{})
	if err != nil {
		return client.Options{}, fmt.Errorf("read Temporal's settings: %w", err)
	}
	if apiKeyFile != "" {
		if profile.APIKey != "" {
			return client.Options{}, errors.New("Temporal's API key is given twice: in temporal-api-key-file, and in TEMPORAL_API_KEY or the profile")
		}
		if profile.APIKey, err = readAPIKey(apiKeyFile); err != nil {
			return client.Options{}, err
		}
	}
	options, err := profile.ToClientOptions(envconfig.ToClientOptionsRequest{})
	if err != nil {
		return client.Options{}, fmt.Errorf("read Temporal's settings: %w", err)
	}
	if apiKeyFile != "" {
		options.Credentials = client.NewAPIKeyDynamicCredentials(func(context.Context) (string, error) { return readAPIKey(apiKeyFile) })
	}
	if initial := options.ConnectionOptions.TLS; initial != nil {
		options.ConnectionOptions.DialOptions = []grpc.DialOption{grpc.WithTransportCredentials(freshTLS{credentials.NewTLS(initial), &profile})}
	}
	options.HostPort = cmp.Or(options.HostPort, client.DefaultHostPort)
	options.Namespace = cmp.Or(options.Namespace, client.DefaultNamespace)
	options.Logger = SDKLogger(logger)
	return options, nil
}

// readAPIKey reports a failure as Unavailable, which is retried, since the file may be in the middle of a rotation.
func readAPIKey(path string) (string, error) {
	key, err := new(secret.Keeper).Read(secret.Value{File: secret.File(path)})
	if err != nil {
		return "", serviceerror.NewUnavailablef("read Temporal's API key: %v", err)
	}
	return key, nil
}

// freshTLS reads a profile's certificate, key and authorities for each handshake.
type freshTLS struct {
	credentials.TransportCredentials
	profile *envconfig.ClientConfigProfile
}

func (f freshTLS) ClientHandshake(ctx context.Context, authority string, raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	options, err := f.profile.ToClientOptions(envconfig.ToClientOptionsRequest{})
	if err != nil {
		return nil, nil, err
	}
	return credentials.NewTLS(options.ConnectionOptions.TLS).ClientHandshake(ctx, authority, raw)
}

func (f freshTLS) Clone() credentials.TransportCredentials {
	return freshTLS{f.TransportCredentials.Clone(), f.profile}
}

// SDKLogger returns a logger in the form that Temporal's SDK takes.
func SDKLogger(logger *zap.Logger) log.Logger { return sdkLogger{logger.Named("temporal").Sugar()} }

type sdkLogger struct{ zap *zap.SugaredLogger }

// Debug leaves out the line about a benign error of an activity, which is a task's error and so users' data.
func (l sdkLogger) Debug(message string, fields ...any) {
	if message != "Activity error." {
		l.zap.Debugw(message, fields...)
	}
}

// Info logs at the debug level, since the SDK uses Info for routine messages.
func (l sdkLogger) Info(message string, fields ...any) { l.zap.Debugw(message, fields...) }

func (l sdkLogger) Warn(message string, fields ...any) { l.zap.Warnw(message, fields...) }

func (l sdkLogger) Error(message string, fields ...any) { l.zap.Errorw(message, fields...) }

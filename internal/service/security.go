package service

import (
	"context"
	"crypto/tls"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"go.uber.org/zap"

	"github.com/stepstead/stepstead/codec"
	"github.com/stepstead/stepstead/internal/api"
	"github.com/stepstead/stepstead/internal/auth"
	"github.com/stepstead/stepstead/internal/auth/loopback"
	"github.com/stepstead/stepstead/internal/integration/awsclient"
	"github.com/stepstead/stepstead/internal/service/codecendpoint"
	"github.com/stepstead/stepstead/internal/service/config"
	"github.com/stepstead/stepstead/internal/service/keys"
)

// loadAccessKeys decides who may call the API, and turns the audit log on.
// An API without keys must be asked for by name, except on loopback in dev.
func (s *Service) loadAccessKeys(ctx context.Context) (err error) {
	s.options.Logger = keepingAudit(s.options.Logger)
	settings := s.options.Config
	switch {
	case s.options.Role == Worker:
		s.accessKeys = new(auth.Keys) // none, since its only callers are executions, which act as their roles
	case settings.AccessKeys != "":
		if s.accessKeys, err = auth.LoadKeys(settings.AccessKeys); err != nil {
			return fmt.Errorf("read the access keys: %w", err)
		}
		s.background(ctx, func(ctx context.Context) { s.accessKeys.Watch(ctx, s.options.Logger) })
	case !settings.InsecureNoAuth && s.options.Role != Dev:
		return fmt.Errorf("the API needs access keys: list them in a file as docs/guides/access.md shows, and name it as --%s", config.AccessKeys)
	case !settings.InsecureNoAuth && !loopback.IsHost(settings.Listen):
		return fmt.Errorf("%q is not a loopback address, so anyone who reached it could do anything: give --%s, or else --%s",
			settings.Listen, config.AccessKeys, config.InsecureNoAuth)
	case settings.Account == "":
		return fmt.Errorf("callers without access keys need an account: give --%s", config.Account)
	case settings.InsecureNoAuth:
		s.options.Logger.Warn("the API has no access keys: anyone who can reach it can do anything")
	}
	return nil
}

// loadTLS returns nil if the API has no certificate.
func (s *Service) loadTLS(ctx context.Context) (*tls.Config, error) {
	chain, key := s.options.Config.TLSCertFile, s.options.Config.TLSKeyFile
	if chain == "" && key == "" {
		return nil, nil
	} else if chain == "" || key == "" {
		return nil, fmt.Errorf("TLS needs both %s and %s", config.TLSCertFile, config.TLSKeyFile)
	}
	certificate, err := auth.LoadCertificate(chain, key)
	if err != nil {
		return nil, fmt.Errorf("read the API's certificate: %w", err)
	}
	s.background(ctx, func(ctx context.Context) { certificate.Watch(ctx, s.options.Logger) })
	return certificate.TLSConfig(), nil
}

func (s *Service) openKeyring(ctx context.Context) (err error) {
	where := awsclient.ConfigOptions{AllowMetadata: s.options.Role != Dev}
	// The integrations are made later, and before any machine's key is asked for.
	asRole := func(ctx context.Context, key codec.Key) (aws.CredentialsProvider, error) {
		return s.integrations.KeyCredentials(ctx, key)
	}
	if s.Keyring, err = openKeyring(ctx, s.options.Config, where, keys.Options{Credentials: asRole, Logger: s.options.Logger}); err != nil {
		return err
	}
	s.onClose(s.Keyring.Close)
	return nil
}

// OpenKeyring returns the configured keys, for a command that starts no Service.
func OpenKeyring(ctx context.Context, settings *config.Config, where awsclient.ConfigOptions, logger *zap.Logger) (*codec.Keyring, error) {
	return openKeyring(ctx, settings, where, keys.Options{Logger: logger})
}

func openKeyring(ctx context.Context, settings *config.Config, where awsclient.ConfigOptions, options keys.Options) (_ *codec.Keyring, err error) {
	where.NoAWS = settings.NoAWS()
	if options.AWS, err = awsclient.LoadConfig(ctx, where); err != nil {
		return nil, err
	}
	options.AllowMetadata, options.VaultToken = where.AllowMetadata, settings.Encryption.VaultToken
	return keys.Open(ctx, settings.Keys(), options)
}

// watchKeys records a key rotation in the store, and warns of former keys that are missing.
func (s *Service) watchKeys(ctx context.Context) {
	s.every(ctx, time.Second, "record the key that seals", s.Store.RememberKey)
	s.background(ctx, func(ctx context.Context) {
		// The keyring itself logs a key service that is down.
		if dropped, _ := s.Store.DroppedKeys(ctx); len(dropped) > 0 {
			s.options.Logger.Warn("former keys are not configured: `stepstead doctor` says whether anything needs them", zap.Strings("keys", dropped))
		}
	})
}

// mounts returns what shares the API's address.
func (s *Service) mounts() ([]api.Mount, error) {
	decoders := s.options.Config.CodecEndpoint
	if s.options.Role == Worker || !decoders.Enabled() {
		return nil, nil
	}
	decode, err := codecendpoint.New(decoders, codecendpoint.Options{
		Keyring: s.Keyring, Namespace: s.options.Temporal.Namespace, Logger: s.options.Logger.Named(auditName),
	})
	if err != nil {
		return nil, fmt.Errorf("codec-endpoint: %w", err)
	}
	return []api.Mount{{Path: "/codec", Handler: decode}}, nil
}

package devserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"go.temporal.io/sdk/client"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/stepstead/stepstead/codec"
	"github.com/stepstead/stepstead/internal/service"
	"github.com/stepstead/stepstead/internal/service/config"
	"github.com/stepstead/stepstead/internal/task"
	"github.com/stepstead/stepstead/worker"
)

// Stepstead's own files in the data directory.
const (
	StoreFile = config.DevStoreFile
	KeyFile   = config.DevKeyFile
)

// StackOptions configures a Stack.
type StackOptions struct {
	Config *config.Config
	// Throwaway ignores the configured addresses, access and directory. It uses free
	// loopback ports, no Web UI, and an unsynced directory that Stop removes.
	Throwaway bool
	// Caller replaces the integrations, for tests.
	Caller task.Caller
	// Now replaces the store's clock, for tests.
	Now    func() time.Time
	Logger *zap.Logger
}

// A Stack is all of Stepstead and a Temporal for it, on one data directory.
type Stack struct {
	// Endpoint is the URL of the Step Functions API.
	Endpoint string
	Temporal *Server
	Client   client.Client
	Service  *service.Service

	stopping atomic.Bool
	closers  []func() error
}

// StartStack returns a Stack that is ready for requests. It outlives ctx.
func StartStack(ctx context.Context, options StackOptions) (*Stack, error) {
	s := new(Stack)
	if err := s.start(ctx, options); err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

func (s *Stack) start(ctx context.Context, options StackOptions) (err error) {
	settings := *options.Config
	if options.Throwaway {
		settings.Listen, settings.TemporalListen, settings.UIListen, settings.MetricsListen = "127.0.0.1:0", "127.0.0.1:0", "", ""
		settings.AccessKeys, settings.InsecureNoAuth, settings.TLSCertFile, settings.TLSKeyFile = "", false, "", ""
		if settings.DataDir, err = os.MkdirTemp("", "stepstead-"); err != nil {
			return err
		}
		s.onClose(func() error { return os.RemoveAll(settings.DataDir) })
	}
	if err := s.lock(settings.DataDir); err != nil {
		return err
	}

	if settings.Keys().File == "" {
		settings.KeyFile = filepath.Join(settings.DataDir, KeyFile)
		if err := codec.CreateKeyFile(settings.KeyFile); err != nil && !errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("make a key: %w", err)
		}
	}

	// Temporal and its SDK both log errors for the polls that a stopping worker cancels.
	temporalLogger := onlyIf(options.Logger, func(zapcore.Level) bool { return !s.stopping.Load() })
	s.Temporal, err = Start(ctx, Options{
		DataDir: settings.DataDir, Listen: settings.TemporalListen, UIListen: settings.UIListen,
		Nexus: len(settings.Nexus) > 0, Throwaway: options.Throwaway, Logger: temporalLogger,
	})
	if err != nil {
		return err
	}
	s.onClose(s.Temporal.Close)
	settings.TemporalUIURL = cmp.Or(settings.TemporalUIURL, s.Temporal.UIURL())

	connection := client.Options{HostPort: s.Temporal.Address(), Namespace: s.Temporal.Namespace(), Logger: worker.SDKLogger(temporalLogger)}
	if settings.SearchAttributes {
		if err := worker.RegisterSearchAttributes(ctx, connection); err != nil {
			return fmt.Errorf("register the search attributes: %w", err)
		}
	}

	s.Service, err = service.Start(ctx, service.Options{
		Role: service.Dev, Config: &settings, Caller: options.Caller, Now: options.Now, Logger: options.Logger,
		Temporal: connection,
		Database: filepath.Join(settings.DataDir, StoreFile), Throwaway: options.Throwaway,
	})
	if err != nil {
		return err
	}
	s.Endpoint, s.Client = s.Service.Endpoint, s.Service.Temporal
	err = s.Temporal.ServeUI(s.Service.TemporalUICodec(), s.Service.GuardTemporalUI)
	for name := range settings.Nexus {
		err = errors.Join(err, s.createEndpoint(ctx, name))
	}
	if err != nil {
		return errors.Join(err, s.Service.Stop(context.WithoutCancel(ctx)))
	}
	return nil
}

// lock claims the data directory. The system frees the lock when its process dies, however it dies.
func (s *Stack) lock(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("create the data directory: %w", err)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return fmt.Errorf("lock the data directory: %w", err)
	}
	if !locked {
		return fmt.Errorf("the data directory %s is in use by another Stepstead", dir)
	}
	s.onClose(lock.Unlock)
	return nil
}

// Stop stops everything, giving work in progress until ctx ends.
func (s *Stack) Stop(ctx context.Context) error {
	s.stopping.Store(true)
	return errors.Join(s.Service.Stop(ctx), s.close())
}

func (s *Stack) onClose(closer func() error) { s.closers = append(s.closers, closer) }

func (s *Stack) close() (err error) {
	for _, closer := range slices.Backward(s.closers) {
		err = errors.Join(err, closer())
	}
	return err
}

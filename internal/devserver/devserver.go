// Package devserver runs a Temporal server and its Web UI inside this process,
// on a SQLite file and on loopback only.
//
// It is the real server, with the limits of a cluster, so what works here works
// there. It is also most of the binary and of the time to link it, which is why
// few packages may import this one.
package devserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/server/common/log"
	"go.temporal.io/server/common/testing/freeport"
	"go.temporal.io/server/temporal"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/stepstead/stepstead/internal/auth/loopback"
	"github.com/stepstead/stepstead/internal/chore"
)

// namespace is the one that Temporal's own tools assume.
const namespace = "default"

// Options say where a Server keeps its data and listens. Port 0 picks a free port.
type Options struct {
	// DataDir is created if it is missing. The caller sees to it that only one
	// Server uses it at a time.
	DataDir string
	// Listen is the address of Temporal's gRPC API.
	Listen string
	// UIListen is the address of the Web UI, or empty for none. Requests wait there until [Server.ServeUI].
	UIListen string
	// Nexus opens the loopback port that Nexus operations need.
	Nexus bool
	// Throwaway skips syncing to disk: faster, but a power cut may ruin the data.
	Throwaway bool
	// Logger is told of the server's errors. It may be nil.
	Logger *zap.Logger
}

// A Server is a running Temporal server.
type Server struct {
	address  netip.AddrPort
	temporal temporal.Server

	// Both are nil if no Web UI was asked for.
	uiListener net.Listener
	ui         *http.Server

	ready atomic.Bool
	// running ends when Close is called.
	running   context.Context
	stop      context.CancelFunc
	closeOnce sync.Once
	closeErr  error
}

// Start returns a Server that is ready for clients. The Server outlives ctx.
func Start(ctx context.Context, options Options) (*Server, error) {
	s := new(Server)
	s.running, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	if err := s.start(ctx, options); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Server) start(ctx context.Context, options Options) (err error) {
	if s.address, err = freeAddress(ctx, options.Listen); err != nil {
		return fmt.Errorf("start Temporal: %w", err)
	}
	if options.UIListen != "" {
		if s.uiListener, err = loopback.Listen(ctx, options.UIListen); err != nil {
			return fmt.Errorf("start Temporal's Web UI: %w", err)
		}
	}
	database, err := prepareDatabase(options.DataDir, options.Throwaway)
	if err != nil {
		return fmt.Errorf("open Temporal's database in %s: %w", options.DataDir, err)
	}
	logger := s.errorsOnly(cmp.Or(options.Logger, zap.NewNop()))
	if s.temporal, err = newTemporal(s.address, options.Nexus, database, logger, s.hangUpOnClose); err != nil {
		return fmt.Errorf("configure Temporal: %w", err)
	}
	if err := s.temporal.Start(); err != nil {
		return fmt.Errorf("start Temporal: %w", err)
	}
	if err := s.awaitFrontend(ctx); err != nil {
		return fmt.Errorf("wait for Temporal: %w", err)
	}
	return ctx.Err()
}

// awaitFrontend waits until the frontend accepts calls, which is a moment after Start.
func (s *Server) awaitFrontend(ctx context.Context) error {
	connection, err := grpc.NewClient(s.Address(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		return err
	}
	defer connection.Close()
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for frontend := workflowservice.NewWorkflowServiceClient(connection); ; {
		_, err := frontend.GetSystemInfo(ctx, new(workflowservice.GetSystemInfoRequest))
		if err == nil || chore.Sleep(ctx, 10*time.Millisecond) != nil {
			s.ready.Store(err == nil)
			return err
		}
	}
}

// Address returns the host and port that Temporal's clients dial.
func (s *Server) Address() string { return s.address.String() }

// Namespace returns the namespace that clients should use.
func (s *Server) Namespace() string { return namespace }

// UIURL returns the address of the Web UI, or "" if there is none.
func (s *Server) UIURL() string {
	if s.uiListener == nil {
		return ""
	}
	return "http://" + s.uiListener.Addr().String()
}

// Close stops the server.
func (s *Server) Close() error {
	s.closeOnce.Do(func() {
		s.stop()
		if s.ui != nil {
			s.closeErr = s.ui.Close()
		} else if s.uiListener != nil {
			s.closeErr = s.uiListener.Close()
		}
		if s.temporal != nil {
			s.closeErr = errors.Join(s.closeErr, s.temporal.Stop())
		}
	})
	return s.closeErr
}

// hangUpOnClose ends open long polls, for which Temporal would otherwise wait a second. Its
// own system workers always have some.
func (s *Server) hangUpOnClose(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.running, cancel)()
	response, err := handle(ctx, request)
	if err != nil && s.running.Err() != nil {
		return nil, serviceerror.NewUnavailable("the server is stopping") // clients retry this, and not Canceled
	}
	return response, err
}

// errorsOnly drops the server's routine messages, and the errors that its
// services log when they cannot reach each other during start-up and shutdown.
func (s *Server) errorsOnly(logger *zap.Logger) log.Logger {
	return log.NewZapLogger(onlyIf(logger.Named("temporal"), func(level zapcore.Level) bool {
		return level > zap.ErrorLevel || (level == zap.ErrorLevel && s.ready.Load() && s.running.Err() == nil)
	}))
}

// onlyIf returns a logger that drops entries unless worthSaying holds as they are written.
func onlyIf(logger *zap.Logger, worthSaying func(zapcore.Level) bool) *zap.Logger {
	return logger.WithOptions(zap.IncreaseLevel(zap.LevelEnablerFunc(func(level zapcore.Level) bool {
		return logger.Core().Enabled(level) && worthSaying(level)
	})))
}

// freeAddress resolves listen and tries it, because Temporal takes no listener
// and exits the process when it cannot bind.
func freeAddress(ctx context.Context, listen string) (netip.AddrPort, error) {
	listener, err := loopback.Listen(ctx, listen)
	if err != nil {
		return netip.AddrPort{}, err
	}
	defer listener.Close()
	address, err := netip.ParseAddrPort(listener.Addr().String())
	if strings.HasSuffix(listen, ":0") {
		address = reservePort(address.Addr())
	}
	return address, err
}

// reservePort picks a port that the system will give to nobody else for a while.
func reservePort(ip netip.Addr) netip.AddrPort {
	return netip.AddrPortFrom(ip, uint16(freeport.MustGetFreePort()))
}

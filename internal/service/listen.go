package service

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/stepstead/stepstead/internal/auth/loopback"
)

var errNotWorking = errors.New("the process is starting or stopping")

func (s *Service) checkWorking(context.Context) error {
	if !s.working.Load() {
		return errNotWorking
	}
	return nil
}

func (s *Service) startAPI(ctx context.Context) error {
	secure, err := s.loadTLS(ctx)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.options.Config.Listen)
	if err != nil {
		return fmt.Errorf("listen for the API: %w", err)
	}
	s.Endpoint = "http://" + listener.Addr().String()
	if secure != nil {
		s.Endpoint, listener = "https://"+listener.Addr().String(), tls.NewListener(listener, secure)
	}
	s.linkToOwnConsole()
	s.serve(listener, s.options.Config.TrustedProxies.Handler(s.api))
	s.onClose(s.api.Drain)
	return nil
}

// makeHandler gives the API to a server that Stop cannot shut down, so it tracks the requests itself.
func (s *Service) makeHandler(context.Context) error {
	var requests sync.RWMutex // each request holds it for reading, and Stop takes it for good
	api := s.options.Config.TrustedProxies.Handler(s.api)
	s.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !requests.TryRLock() {
			http.Error(w, "Stepstead has stopped.", http.StatusServiceUnavailable)
			return
		}
		defer requests.RUnlock()
		api.ServeHTTP(w, r)
	})
	s.stopWithinGrace(func() {
		s.api.Drain()
		requests.Lock()
	})
	return nil
}

// Reachable turns a URL that has "every address" for its host into one that a client can call.
func Reachable(url string) string {
	return strings.NewReplacer("//[::]:", "//127.0.0.1:", "//0.0.0.0:", "//127.0.0.1:").Replace(url)
}

// startMonitor serves the metrics and the probes. Neither probe asks Temporal:
// the API accepts work while Temporal is down, and restarting this process would not help.
func (s *Service) startMonitor(ctx context.Context) error {
	address := s.options.Config.MetricsListen
	if address == "" {
		return nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("listen for metrics: %w", err)
	}
	s.MonitorURL = "http://" + listener.Addr().String()

	mux := http.NewServeMux()
	mux.Handle("GET /metrics", s.telemetry.Handler())
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if s.checkWorking(r.Context()) != nil || s.Store.Ping(r.Context()) != nil {
			http.Error(w, "not ready", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	if s.options.Role == Dev && loopback.IsHost(address) {
		mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
		mux.Handle("GET /debug/pprof/heap", pprof.Handler("heap"))
		s.serve(listener, onlyAsLocalhost(mux))
	} else {
		s.serve(listener, mux)
	}
	return nil
}

// onlyAsLocalhost refuses other host names, against DNS rebinding.
func onlyAsLocalhost(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !loopback.IsHost(r.Host) {
			http.Error(w, "Call this server as localhost or 127.0.0.1.", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// serve answers until Stop comes to it, and then lets the requests in progress finish.
func (s *Service) serve(listener net.Listener, handler http.Handler) {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute, ErrorLog: zap.NewStdLog(s.options.Logger)}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.fail(fmt.Errorf("serve on %s: %w", listener.Addr(), err))
		}
	}()
	s.onStop(func(grace context.Context) error {
		if server.Shutdown(grace) != nil {
			_ = server.Close() // its listener is closed already
		}
		return nil
	})
}

// Package api serves the Step Functions API, and parts of EventBridge's, Scheduler's and Pipes', in AWS's wire protocols.
//
// A request's caller is established (receive.go). The request is checked against AWS's
// own model of its operation (validate.go), decoded into a struct, checked against the
// caller's policy (authorize.go), and given to a method of call that is listed in
// operations.go. A handler returns a *wire.Error to refuse the request. Any other
// error is a fault of the server: it is logged, and the client is told only to try again.
package api

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/auth"
	"github.com/stepstead/stepstead/internal/auth/loopback"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/engine/express"
	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/trigger"
)

// DefaultAccount is the account of an open server that was given none.
const DefaultAccount = "123456789012"

// Options configures a Server. Only Engine is required.
type Options struct {
	Engine *engine.Engine
	// WorkflowID returns the id by which the runtime knows a workflow.
	WorkflowID func(store.Workflow) string
	Logger     *zap.Logger

	// Keys are those that a request must be signed with. Without them the server is
	// open: it lets any program on its own machine do anything.
	Keys *auth.Keys
	// Insecure lets other machines call an open server too.
	Insecure bool
	// Account is the account of an open server's callers.
	Account string

	// Limits apply to requests, and to the executions that start from now on.
	Limits interp.Limits
	// MaxBacklog is how many Standard executions may await a worker before starts are throttled. Zero means no limit.
	MaxBacklog int
	// Mounts share the API's address. A request goes to the first that matches its path.
	Mounts []Mount
	// Observe is called after each call. Its operation is one of the API's, or "Unknown".
	Observe func(operation string, status int, took time.Duration)

	// CheckTask refuses the tasks that no worker could run.
	CheckTask func(asl.TaskUse) []asl.TaskProblem
	// Needs returns what a machine uses that the configuration lacks.
	Needs func(machine arn.ARN, role, definition string) []integration.Need
	// Routes says where a machine's calls go.
	Routes func(definition string) []integration.Route
	// Ready adds to what /readyz checks, which is the store.
	Ready func(context.Context) error
	// Mocks returns the mocks of a machine's test case, or nil if there is no such case.
	Mocks func(machineName, testCase string) interp.MockFunc
	// Express runs Express executions and TestState. Without it they are refused.
	Express *express.Runner
	// Triggers checks targets and delivers to them. The operations of EventBridge, Scheduler and Pipes need it.
	Triggers *trigger.Dispatcher
	// Webhooks are those of the settings file, by name.
	Webhooks map[string]ConfiguredWebhook
}

// A Mount serves a path, such as "/console", and all below it. It gets the whole
// path, and must itself authenticate the caller and refuse cross-site requests.
type Mount struct {
	Path    string
	Handler http.Handler
}

// A Server is the handler for the network.
type Server struct {
	options  Options
	engine   *engine.Engine
	store    *store.Store
	pollers  *pollers
	routeOf  func(target string) route // a field, since the table of routes cannot refer to itself
	auditLog *zap.Logger

	webhooks map[arn.ARN]ConfiguredWebhook
	backlog  *backlog
	keyUses  keyUses
	// bulkActionDue wakes [Server.RunBulkActions].
	bulkActionDue chan struct{}
	// Calls that wait have their own capacity, so that they cannot block the calls that they wait for.
	quickCalls, waitingCalls capacity
	// So do webhooks and STS, since anyone can send them a request.
	webhookCalls capacity
}

// New returns a Server.
func New(options Options) *Server {
	options.Account = cmp.Or(options.Account, DefaultAccount)
	options.Logger = cmp.Or(options.Logger, zap.NewNop())
	return &Server{
		options: options, engine: options.Engine, store: options.Engine.Store(), pollers: newPollers(), routeOf: routeOf, auditLog: options.Logger.Named("audit"),
		backlog:    &backlog{store: options.Engine.Store(), limit: options.MaxBacklog},
		quickCalls: newCapacity(options.Engine.MemoryLimit()), waitingCalls: newCapacity(options.Engine.MemoryLimit()),
		webhooks: webhooksByARN(options), webhookCalls: newCapacity(options.Engine.MemoryLimit()),
		bulkActionDue: make(chan struct{}, 1),
	}
}

func (s *Server) isOpen() bool { return s.options.Keys == nil }

// InProcess returns the handler for a Task state's calls, such as to start a nested execution. A
// request acts as the [auth.Caller] of its context, which is required unless the server is open.
func (s *Server) InProcess() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.serveCall(w, r, receiveUnsigned(auth.CallerOf(r.Context())))
	})
}

// Client returns a client in this process, for a caller who was authenticated elsewhere, such as by the console.
// Its calls are authorized, throttled and audited as if they had come over the connection of the given request.
func (s *Server) Client(origin *http.Request, caller auth.Caller, region string) wire.Client {
	return localClient{server: s, origin: origin, caller: caller, region: region}
}

// AdmitStart refuses a Standard start while too many await a worker.
func (s *Server) AdmitStart(ctx context.Context) error { return s.backlog.admit(ctx) }

// Drain ends every long poll, now and from now on. Give it to [http.Server.RegisterOnShutdown].
func (s *Server) Drain() { s.pollers.drain() }

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	isRead := r.Method == http.MethodGet || r.Method == http.MethodHead
	_, isREST := restRouteOf(r)
	switch mounted := s.mountedAt(r.URL.Path); {
	// SDKs put "sync-" before the host for StartSyncExecution and TestState.
	case s.isOpen() && !s.options.Insecure && !loopback.IsHost(strings.TrimPrefix(r.Host, "sync-")):
		s.serveCall(w, r, rejectWith(errForeignHost))
	case mounted != nil:
		mounted.ServeHTTP(w, r)
	// Browsers send Origin with every POST, and SDKs never do.
	case s.isOpen() && r.Header.Get("Origin") != "":
		s.serveCall(w, r, rejectWith(errBrowser))
	case isRead && r.URL.Path == "/healthz":
		plainText(w, http.StatusOK, "ok")
	case isRead && r.URL.Path == "/readyz":
		s.serveReady(w, r)
	case strings.HasPrefix(r.URL.Path, webhookPath):
		s.serveCall(w, r, (*call).receiveWebhook)
	case r.Method != http.MethodPost && !isREST:
		s.serveCall(w, r, rejectWith(errNotPost))
	case s.isOpen():
		s.serveCall(w, r, receiveUnsigned(auth.Caller{}))
	case !isREST && isForSTS(r) && r.Header.Get("Authorization") == "":
		s.serveCall(w, r, (*call).readBody) // STS itself refuses the actions that need a caller
	default:
		s.serveCall(w, r, (*call).receiveSigned)
	}
}

func (s *Server) mountedAt(path string) http.Handler {
	for _, mount := range s.options.Mounts {
		if below, ok := strings.CutPrefix(path, mount.Path); ok && (below == "" || below[0] == '/') {
			return mount.Handler
		}
	}
	return nil
}

func (s *Server) serveReady(w http.ResponseWriter, r *http.Request) {
	err := s.store.Ping(r.Context())
	if err == nil && s.options.Ready != nil {
		err = s.options.Ready(r.Context())
	}
	if err != nil {
		s.options.Logger.Debug("not ready", zap.Error(err))
		plainText(w, http.StatusServiceUnavailable, "not ready")
		return
	}
	plainText(w, http.StatusOK, "ok")
}

func plainText(w http.ResponseWriter, status int, text string) {
	send(w, status, "text/plain; charset=utf-8", []byte(text+"\n"))
}

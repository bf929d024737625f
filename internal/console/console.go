// Package console is the web console.
//
// It is a client of the API, which it calls in process as whoever has signed in,
// so it can show and do only what that caller could with an SDK. Pages are made
// on the server and work without scripts. The scripts refresh a page in place,
// and move the graph.
package console

import (
	"cmp"
	"crypto/sha256"
	"net/http"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.uber.org/zap"

	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/auth"
	"github.com/stepstead/stepstead/internal/auth/loopback"
	"github.com/stepstead/stepstead/internal/authoring/graph/trace"
)

// Path is where the console is mounted.
const Path = "/console"

// Options configures a Console. Only API and Sessions are required.
type Options struct {
	// API returns the client with which a page's request calls the API as its caller.
	API func(origin *http.Request, caller auth.Caller, region string) wire.Client
	// Keys are those to sign in with. Without them there is no sign-in, and the
	// console answers only to a loopback name.
	Keys     *auth.Keys
	Sessions Sessions
	// Region is that of a page whose URL names none.
	Region string
	// TemporalUI is the base URL of Temporal's Web UI, if there is one to link to.
	TemporalUI, TemporalNamespace string
	// GuardsTemporalUI says that the Web UI is behind [Console.GuardTemporalUI]. It needs Keys.
	GuardsTemporalUI bool
	Logger           *zap.Logger
	// Now replaces the clock, for tests.
	Now func() time.Time
}

// A Console serves [Path] and all below it.
type Console struct {
	options Options
	handler http.Handler

	// Neither cache bypasses authorization. A drawing is looked up by a definition that the API has
	// just returned. A cached history is used only after the API has returned its newer events.
	drawings  *lru.Cache[[sha256.Size]byte, *drawing]
	histories *lru.Cache[string, trace.History]
	// responses has those to the latest forms. See [request.once].
	responses *lru.Cache[string, func() *response]
}

var errNoSuchPage = &wire.Error{Code: "Not found", Message: "There is no such page.", Status: http.StatusNotFound}

const drawingsKept, historiesKept, eventsKept = 32, 16, 2 * trace.MaxEvents

// New returns a Console.
func New(options Options) *Console {
	options.Region = cmp.Or(options.Region, "us-east-1")
	options.Logger = cmp.Or(options.Logger, zap.NewNop())
	options.TemporalNamespace = cmp.Or(options.TemporalNamespace, "default")
	if options.Now == nil {
		options.Now = time.Now
	}
	c := &Console{options: options}
	c.drawings, _ = lru.New[[sha256.Size]byte, *drawing](drawingsKept) // fails only for a size below one
	c.histories, _ = lru.New[string, trace.History](historiesKept)
	c.responses, _ = lru.New[string, func() *response](responsesKept)

	mux := http.NewServeMux()
	for pattern, handle := range map[string]handler{
		"GET " + Path + "/{$}":    (*request).showMachines,
		"GET " + machinePath:      (*request).showMachine,
		"GET " + executionsPath:   (*request).showExecutions,
		"GET " + executionPath:    (*request).showExecution,
		"GET " + mapRunPath:       (*request).showMapRun,
		"POST " + flowPath:        (*request).changeFlow,
		"GET " + startPath:        (*request).askToStart,
		"POST " + startPath:       (*request).start,
		"GET " + stopPath:         (*request).askToStop,
		"POST " + stopPath:        (*request).stop,
		"GET " + redrivePath:      (*request).askToRedrive,
		"POST " + redrivePath:     (*request).redrive,
		"GET " + answerPath:       (*request).askToAnswer,
		"POST " + answerPath:      (*request).answer,
		"GET " + inputsPath:       (*request).exportInputs,
		"GET " + mendPath:         (*request).askToCount,
		"POST " + mendPath:        (*request).count,
		"GET " + bulkActionPath:   (*request).showBulkAction,
		"POST " + bulkActionPath:  (*request).decideBulkAction,
		"GET " + bulkActionsPath:  (*request).showBulkActions,
		"GET " + triggersPath:     (*request).showTriggers,
		"POST " + triggersPath:    (*request).setTriggerState,
		"GET " + undeliveredPath:  (*request).showUndelivered,
		"POST " + undeliveredPath: (*request).resend,
		Path + "/":                func(*request) error { return errNoSuchPage },
	} {
		mux.Handle(pattern, c.serve(signedIn(handle)))
	}
	if options.Keys != nil {
		mux.Handle("GET "+signInPath, c.serve(requireHTTPS((*request).askToSignIn)))
		mux.Handle("POST "+signInPath, c.serve(requireHTTPS((*request).signIn)))
		mux.Handle("GET "+ssoPath, c.serve(requireHTTPS((*request).beginSSO)))
		mux.Handle("GET "+ssoCallbackPath, c.serve(requireHTTPS((*request).finishSSO)))
		mux.Handle("POST "+signOutPath, c.serve((*request).signOut))
	}
	mux.HandleFunc("GET "+Path+"/assets/{name}", serveAsset)
	c.handler = http.NewCrossOriginProtection().Handler(mux)
	return c
}

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentPolicy)
	if !inClear(r) { // over plain HTTP, browsers ignore this header and log a warning
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
	}
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	switch site := r.Header.Get("Sec-Fetch-Site"); {
	case c.options.Keys == nil && !loopback.IsHost(r.Host):
		http.Error(w, "Without access keys, the console answers only to a loopback name, such as localhost.", http.StatusForbidden)
	case (site == "cross-site" || site == "same-site") && r.Header.Get("Sec-Fetch-Dest") != "document":
		http.Error(w, "Another site may only link to the console.", http.StatusForbidden)
	default:
		c.handler.ServeHTTP(w, r)
	}
}

package console

import (
	"net/http"
	"regexp"
	"strings"

	"go.uber.org/zap"

	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/auth"
	"github.com/stepstead/stepstead/internal/auth/policy"
)

// OpenTemporalUI is the action that opens the Web UI of `dev`. That shows and changes the
// workflows of every account, so a policy must name the action: no wildcard allows it.
const OpenTemporalUI = "stepstead:OpenTemporalUI"

// temporalPagePath matches nothing that a browser could take for another site.
var temporalPagePath = regexp.MustCompile(`^/(namespaces/[^\\\s]*)?$`)

// GuardTemporalUI lets only those who have signed in, and are allowed [OpenTemporalUI], reach ui.
// It serves the console too, so that they can sign in at whichever address they came to.
// The context of a request to ui has its [auth.Caller].
func (c *Console) GuardTemporalUI(ui http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle(Path+"/", c)
	mux.Handle("/", http.NewCrossOriginProtection().Handler(c.serve(func(r *request) error {
		ok, err := r.authenticate()
		if err != nil {
			return err
		} else if !ok && r.http.Method == http.MethodGet && strings.Contains(r.http.Header.Get("Accept"), "text/html") {
			return r.redirectToSignIn()
		}
		// The path names the workflow. The query may hold a user's text.
		path := r.http.URL.Path
		audit := r.audit(r.caller, "TemporalUI").With(zap.String("action", r.http.Method), zap.String("resource", path))
		if !ok {
			audit.Warn("denial", zap.String("outcome", "Refused"))
			return &wire.Error{Code: "Not signed in", Message: "Sign in first.", Status: http.StatusForbidden}
		}
		if err := r.checkTemporalUI(); err != nil {
			audit.Warn("denial", zap.String("outcome", "Refused"), zap.String("reason", err.Error()))
			return &wire.Error{Code: "AccessDeniedException", Status: http.StatusForbidden, Message: err.Error() +
				". Temporal's Web UI shows every account's data, so only a policy that names this action opens it."}
		}
		// Pages and scripts hold no data, and the codec endpoint logs for itself.
		if isCall := strings.HasPrefix(path, "/api/"); isCall && r.http.Method == http.MethodGet {
			audit.Info("read")
		} else if isCall {
			audit.Info("change")
		}
		ui.ServeHTTP(r.w, r.http.WithContext(auth.WithCaller(r.http.Context(), r.caller)))
		return nil
	})))
	return mux
}

func (r *request) checkTemporalUI() error {
	return r.caller.Policy.Check(r.caller.ARN, policy.Request{
		Action: OpenTemporalUI, ByName: true, Resource: "*", Context: r.caller.Conditions(r.http, r.options.Region, r.options.Now()),
	})
}

package console

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/auth"
	"github.com/stepstead/stepstead/internal/auth/issuer"
	"github.com/stepstead/stepstead/internal/auth/loopback"
)

const sessionLife = auth.PersonSessionLife

// Sessions keeps the ids of the sessions that have not been signed out of, and of the forms that have been sent, for all replicas.
type Sessions interface {
	InsertSession(ctx context.Context, id string, life time.Duration) error
	HasSession(ctx context.Context, id string) (bool, error)
	DeleteSession(ctx context.Context, id string) error
	InsertSentForm(ctx context.Context, id string, life time.Duration) (isNew bool, err error)
}

// signSession adds a signature to KEY:EXPIRY:NONCE. It signs with the key's fingerprint,
// so any replica can check it, and any change to the key ends the session.
func signSession(signed, fingerprint string) string {
	mac := hmac.New(sha256.New, []byte(fingerprint))
	mac.Write([]byte("console session " + signed))
	return signed + ":" + base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// sessionID is a digest, so that whoever reads the database gets no cookie.
func sessionID(cookie string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(cookie))) }

// sessionCookie has the whole host for its path if it also opens Temporal's Web UI. It then
// has a name of its own, since a browser would put a cookie with a longer path before it.
func (c *Console) sessionCookie() (name, path string) {
	if c.options.GuardsTemporalUI {
		return "stepstead-dev-session", "/"
	}
	return "stepstead-session", Path
}

func (r *request) session() string {
	name, _ := r.sessionCookie()
	return r.cookie(name)
}

func (r *request) setSession(cookie string, life time.Duration) {
	name, path := r.sessionCookie()
	r.setCookie(name, path, cookie, life)
}

// authenticate sets the caller, if the request has a session.
func (r *request) authenticate() (ok bool, err error) {
	given := r.session()
	caller, ok := r.keyInSession(given)
	if !ok {
		if caller, ok, err = r.personInSession(given); !ok {
			return false, err
		}
	}
	if ok, err = r.options.Sessions.HasSession(r.http.Context(), sessionID(given)); ok {
		r.caller = caller
	}
	return ok, err
}

// keyInSession returns the owner of the key that signed a cookie, if that is still good.
func (r *request) keyInSession(cookie string) (_ auth.Caller, ok bool) {
	fields := strings.Split(cookie, ":")
	if len(fields) != 4 {
		return auth.Caller{}, false
	}
	expiry, _ := strconv.ParseInt(fields[1], 10, 64) // what is no number has expired
	caller, fingerprint, known := r.options.Keys.Lookup(fields[0])
	return caller, known && r.options.Now().Unix() < expiry && hmac.Equal([]byte(cookie), []byte(signSession(strings.Join(fields[:3], ":"), fingerprint)))
}

// audit returns the audit log, with its fields named as the API names them.
func (r *request) audit(caller auth.Caller, operation string) *zap.Logger {
	return r.options.Logger.Named("audit").With(
		zap.String("caller", caller.Name), zap.String("keyId", caller.KeyID), caller.TokenFields(), zap.String("account", caller.Account),
		zap.String("source", r.http.RemoteAddr), zap.String("operation", operation))
}

func (r *request) redirectToSignIn() error {
	return r.redirect(link(signInPath, "next", r.http.URL.RequestURI()))
}

// signedIn redirects a visitor who has no session to the sign-in page, without reading their form.
// It handles each form once.
func signedIn(handle handler) handler {
	return func(r *request) error {
		if r.options.Keys != nil {
			if ok, err := r.authenticate(); err != nil {
				return err
			} else if !ok {
				return r.redirectToSignIn()
			}
		}
		if err := r.parseForm(maxFormBytes); err != nil {
			return err
		}
		if err := r.pickRegion(); err != nil {
			return err
		}
		if r.http.Method == http.MethodPost {
			return r.once(handle)
		}
		return handle(r)
	}
}

// requireHTTPS refuses a browser that would send a secret across a network unencrypted.
func requireHTTPS(handle handler) handler {
	return func(r *request) error {
		if inClear(r.http) {
			return &wire.Error{Code: "HTTPS is needed", Status: http.StatusForbidden, Message: "Signing in here would send your secret unencrypted. " +
				"Use an https:// address, from --tls-cert-file or a proxy, or forward the port to localhost."}
		}
		return handle(r)
	}
}

func inClear(r *http.Request) bool { return !overHTTPS(r) && !loopback.IsHost(r.Host) }

// overHTTPS also detects a proxy that ends TLS, from the browser's headers. A browser sends
// Sec-Fetch-Site only over HTTPS and to loopback names, and Origin only with a form.
func overHTTPS(r *http.Request) bool {
	return r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https://") ||
		r.Header.Get("Sec-Fetch-Site") != "" && !loopback.IsHost(r.Host)
}

type signInPage struct {
	frame
	KeyID, Next string
	Clients     []issuer.Client
}

func (r *request) askToSignIn() error {
	return r.showSignIn("", r.http.URL.Query().Get("next"), nil)
}

func (r *request) showSignIn(keyID, next string, refusal *wire.Error) error {
	return r.show("sign-in.html", &signInPage{frame{Title: "Sign in", Refusal: refusal}, keyID, next, r.options.Keys.SignInClients()})
}

func (r *request) signIn() error {
	if err := r.parseForm(maxSignInBytes); err != nil {
		return err
	}
	keyID, next := strings.TrimSpace(r.http.PostForm.Get("id")), r.param("next")
	// An id that is unknown may be a secret in the wrong field, so only a known key's is logged.
	owner, fingerprint, _ := r.options.Keys.Lookup(keyID)
	if _, ok := r.options.Keys.Check(keyID, strings.TrimSpace(r.http.PostForm.Get("secret"))); !ok {
		r.audit(owner, "ConsoleSignIn").Warn("denial", zap.String("outcome", "Refused"))
		refused := &wire.Error{Code: "Not signed in", Message: "No access key has that id and that secret.", Status: http.StatusForbidden}
		return r.showSignIn(keyID, next, refused)
	}
	return r.startSession(owner, signSession(fmt.Sprintf("%s:%d:%s", keyID, r.options.Now().Add(sessionLife).Unix(), rand.Text()), fingerprint), next)
}

// startSession goes on to next only if that is a page of this site.
func (r *request) startSession(caller auth.Caller, cookie, next string) error {
	ctx, sessions := r.http.Context(), r.options.Sessions
	// The browser is about to lose any session that it has, and could then never sign out of it.
	if err := errors.Join(sessions.DeleteSession(ctx, sessionID(r.session())), sessions.InsertSession(ctx, sessionID(cookie), sessionLife)); err != nil {
		return err
	}
	r.audit(caller, "ConsoleSignIn").Info("sign-in", zap.String("outcome", "Succeeded"))
	r.setSession(cookie, sessionLife)
	if path, _, _ := strings.Cut(next, "?"); !pagePath.MatchString(path) && (!r.options.GuardsTemporalUI || !temporalPagePath.MatchString(path)) {
		next = Path + "/"
	}
	return r.redirect(next)
}

// signOut ends a session even while its key is refused, because the key may come back.
// If it fails, the browser keeps its cookie and can try again.
func (r *request) signOut() error {
	wasSignedIn, err := r.authenticate()
	if err := errors.Join(err, r.options.Sessions.DeleteSession(r.http.Context(), sessionID(r.session()))); err != nil {
		return err
	}
	if wasSignedIn {
		r.audit(r.caller, "ConsoleSignOut").Info("sign-out", zap.String("outcome", "Succeeded"))
	}
	r.setSession("", -time.Second)
	return r.redirect(signInPath)
}

func (r *request) cookie(name string) string {
	cookie, err := r.http.Cookie(name)
	if err != nil {
		return ""
	}
	return cookie.Value
}

// setCookie makes one last until the browser closes if life is zero, and removes it if life is negative.
func (r *request) setCookie(name, path, value string, life time.Duration) {
	http.SetCookie(r.w, &http.Cookie{ //nolint:gosec // a Secure cookie would not come back over plain HTTP
		Name: name, Value: value, Path: path, MaxAge: int(life.Seconds()),
		HttpOnly: true, Secure: overHTTPS(r.http), SameSite: http.SameSiteLaxMode,
	})
}

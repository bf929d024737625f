package console

import (
	"cmp"
	"encoding/base64"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"go.uber.org/zap"

	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/auth"
	"github.com/stepstead/stepstead/internal/auth/issuer"
)

const (
	ssoPath         = Path + "/sso"
	ssoCallbackPath = ssoPath + "/callback"

	attemptCookie = "stepstead-sign-in"
	attemptLife   = 10 * time.Minute
	// maxNextBytes keeps the cookie within what browsers store.
	maxNextBytes = 1500
)

// An ssoAttempt is a sign-in at an issuer. The browser keeps it, so that any replica can finish it.
type ssoAttempt struct {
	issuer.Attempt
	Issuer, Client, Next string
}

func (r *request) clientOf(a ssoAttempt) (issuer.Client, error) {
	clients := r.options.Keys.SignInClients()
	at := slices.IndexFunc(clients, func(c issuer.Client) bool { return c.Issuer.URL == a.Issuer && c.ID == a.Client })
	if at < 0 {
		return issuer.Client{}, errors.New("that sign-in took too long, began in another browser, or is no longer offered")
	}
	return clients[at], nil
}

func (r *request) beginSSO() error {
	query, origin := r.http.URL.Query(), "http://"+r.http.Host
	if overHTTPS(r.http) {
		origin = "https://" + r.http.Host
	}
	// An issuer redirects only to an address that is registered with it, so a false Host gains nothing.
	a := ssoAttempt{Attempt: issuer.NewAttempt(origin + ssoCallbackPath), Issuer: query.Get("issuer"), Client: query.Get("client")}
	if next := query.Get("next"); len(next) <= maxNextBytes {
		a.Next = next
	}
	client, clientErr := r.clientOf(a)
	kept, err := json.Marshal(a)
	if err := cmp.Or(clientErr, err); err != nil {
		return r.refuseSSO(auth.Caller{}, "", err)
	}
	page, err := client.Begin(a.Attempt)
	if err != nil {
		return r.refuseSSO(auth.Caller{}, a.Next, err)
	}
	r.setCookie(attemptCookie, ssoPath, base64.RawURLEncoding.EncodeToString(kept), attemptLife)
	return r.redirect(page)
}

func (r *request) finishSSO() error {
	var a ssoAttempt
	kept, _ := base64.RawURLEncoding.DecodeString(r.cookie(attemptCookie))
	_ = json.Unmarshal(kept, &a) // one that cannot be read has no client
	r.setCookie(attemptCookie, ssoPath, "", -time.Second)
	caller, err := r.personOf(a)
	if err != nil {
		return r.refuseSSO(caller, a.Next, err)
	}
	_, cookie, err := r.options.Keys.NewSession(r.http.Context(), auth.ForConsole, caller.Grant, r.options.Now().Add(sessionLife))
	if err != nil {
		return err
	}
	return r.startSession(caller, cookie, a.Next)
}

func (r *request) personOf(a ssoAttempt) (auth.Caller, error) {
	client, err := r.clientOf(a)
	if err != nil {
		return auth.Caller{}, err
	}
	token, err := client.Finish(r.http.Context(), a.Attempt, r.http.URL.Query())
	if err != nil {
		return auth.Caller{}, err
	}
	return r.options.Keys.SignIn(r.http.Context(), token)
}

func (r *request) refuseSSO(caller auth.Caller, next string, err error) error {
	r.audit(caller, "ConsoleSignIn").Warn("denial", zap.String("outcome", "Refused"), zap.String("reason", err.Error()))
	message := "The sign-in failed: " + err.Error() + "."
	switch {
	case errors.Is(err, auth.ErrNoIdentity):
		message = caller.Name + " has no access here: " + err.Error() + "."
	case errors.Is(err, issuer.ErrUnreachable):
		message = "The issuer could not be reached. The server's log says why."
	}
	return r.showSignIn("", next, &wire.Error{Code: "Not signed in", Message: message, Status: http.StatusForbidden})
}

// personInSession returns who signed in at an issuer and got a cookie, if that is still good.
func (r *request) personInSession(cookie string) (_ auth.Caller, ok bool, _ error) {
	session, caller, err := r.options.Keys.OpenSession(r.http.Context(), auth.ForConsole, cookie)
	if _, refused := errors.AsType[*auth.Error](err); refused {
		return auth.Caller{}, false, nil
	}
	return caller, err == nil && r.options.Now().Before(session.Expires), err
}

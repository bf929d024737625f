package api

import (
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"go.uber.org/zap"

	"github.com/stepstead/stepstead/internal/auth"
	"github.com/stepstead/stepstead/internal/auth/issuer"
)

const (
	assumeRoleAction = "AssumeRoleWithWebIdentity"

	invalidIdentityToken = "InvalidIdentityToken"
	// STS shows this as ExpiredTokenException, which elsewhere means that a session has expired.
	expiredIdentityToken = "ExpiredIdentityToken"

	maxIdentityTokenBytes, maxRoleBytes = 20_000, 2048
	shortestSession, usualSession       = 15 * time.Minute, time.Hour
)

var sessionNamePattern = regexp.MustCompile(`^[\w+=,.@-]{2,64}$`)

type assumedRole struct {
	XMLName xml.Name `xml:"https://sts.amazonaws.com/doc/2011-06-15/ AssumeRoleWithWebIdentityResponse"`
	Result  struct {
		KeyID    string    `xml:"Credentials>AccessKeyId"`
		Secret   string    `xml:"Credentials>SecretAccessKey"`
		Token    string    `xml:"Credentials>SessionToken"`
		Expires  time.Time `xml:"Credentials>Expiration"`
		ARN      string    `xml:"AssumedRoleUser>Arn"`
		UserID   string    `xml:"AssumedRoleUser>AssumedRoleId"`
		Subject  string    `xml:"SubjectFromWebIdentityToken"`
		Provider string
		Audience string
	} `xml:"AssumeRoleWithWebIdentityResult"`
	RequestID string `xml:"ResponseMetadata>RequestId"`
}

func (c *call) assumeRoleWithWebIdentity(ctx context.Context, form url.Values) (out assumedRole, _ error) {
	c.name, c.audited = assumeRoleAction, true
	life, err := checkAssumeRole(form)
	if err != nil {
		return out, err
	}
	c.permission.resource = form.Get("RoleArn")
	if c.isOpen() {
		return out, refuse(invalidIdentityToken, "This server has no access file, and so no identities. It takes any access key.")
	}
	// A token that is read from a file often ends in a line break.
	if c.caller, err = c.options.Keys.Assume(ctx, strings.TrimSpace(form.Get("WebIdentityToken")), form.Get("RoleArn")); err != nil {
		return out, c.explainIdentity(err)
	}
	grant := c.caller.Grant
	if !grant.SignIn && life > usualSession {
		return out, refuse("ValidationError", "The requested DurationSeconds exceeds the MaxSessionDuration set for this role: an hour, unless its identity has sign-in.")
	}
	grant.SessionName = form.Get("RoleSessionName")
	session, token, err := c.options.Keys.NewSession(ctx, auth.ForAPI, grant, c.began.Add(life))
	r := &out.Result
	r.KeyID, r.Secret, r.Token, r.Expires = session.KeyID, session.Secret, token, session.Expires
	r.ARN, r.UserID, r.Subject, r.Provider, r.Audience = grant.AssumedRoleARN(), assumedRoleID(grant), grant.Subject, grant.Issuer, grant.Audience
	out.RequestID = c.id
	return out, err
}

func assumedRoleID(grant *auth.Grant) string {
	return grant.Role[strings.LastIndexByte(grant.Role, '/')+1:] + ":" + grant.SessionName
}

// checkAssumeRole returns how long the session is to last.
func checkAssumeRole(form url.Values) (time.Duration, error) {
	for name := range form {
		switch name {
		case "Action", "Version", "RoleArn", "RoleSessionName", "WebIdentityToken", "DurationSeconds":
		default:
			if form.Get(name) != "" { // an empty list is sent as an empty value
				return 0, refuse("ValidationError", "Stepstead does not support '%.64s'. A session has just the policy of its identity.", name)
			}
		}
	}
	seconds, _ := strconv.ParseInt(cmp.Or(form.Get("DurationSeconds"), "3600"), 10, 32) // what is no number is out of range
	life := time.Duration(seconds) * time.Second
	switch role, token := form.Get("RoleArn"), form.Get("WebIdentityToken"); {
	case role == "" || len(role) > maxRoleBytes:
		return 0, refuse("ValidationError", "RoleArn must be the ARN of a role")
	case !sessionNamePattern.MatchString(form.Get("RoleSessionName")):
		return 0, refuse("ValidationError", "RoleSessionName must be 2 to 64 letters, digits and _ + = , . @ -")
	case token == "" || len(token) > maxIdentityTokenBytes:
		return 0, refuse("ValidationError", "WebIdentityToken must have 1 to %d characters", maxIdentityTokenBytes)
	case life < shortestSession || life > auth.PersonSessionLife:
		return 0, refuse("ValidationError", "DurationSeconds must be from %.0f to %.0f", shortestSession.Seconds(), auth.PersonSessionLife.Seconds())
	default:
		return life, nil
	}
}

func (c *call) explainIdentity(err error) error {
	if expired, ok := errors.AsType[*oidc.TokenExpiredError](err); ok {
		return refuse(expiredIdentityToken, "The token expired at %s", expired.Expiry.UTC().Format(time.RFC3339))
	}
	switch {
	case errors.Is(err, auth.ErrNoIdentity):
		return refuseWith(http.StatusForbidden, accessDenied, "Not authorized to perform sts:"+assumeRoleAction+": "+err.Error()+" and has that role")
	case errors.Is(err, issuer.ErrUnreachable):
		c.options.Logger.Warn("could not verify a token", zap.String("requestId", c.id), zap.Error(err))
		return refuse("IDPCommunicationError", "The keys of the token's issuer could not be fetched. The server's log says why.")
	default:
		return refuse(invalidIdentityToken, "%.512s", err.Error())
	}
}

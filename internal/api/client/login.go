package client

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"

	"github.com/stepstead/stepstead/internal/auth"
	"github.com/stepstead/stepstead/internal/auth/issuer"
	"github.com/stepstead/stepstead/internal/auth/loopback"
	"github.com/stepstead/stepstead/internal/source"
)

const (
	signInTimeout = 5 * time.Minute
	// leastLifeLeft keeps a command from beginning with credentials that are about to expire.
	leastLifeLeft = 2 * time.Minute
)

// A Login is how a person gets credentials for a server.
type Login struct {
	Client issuer.Client
	Role   string
	// Port is that of the redirect URL. Zero picks a free one.
	Port int
	// CacheDir holds the credentials between commands.
	CacheDir string
	// Open shows the issuer's page to the person. It must not wait for them.
	Open func(page string)
}

// ProcessCredentials are what a credential_process prints.
type ProcessCredentials struct {
	Version                       int
	AccessKeyID                   string `json:"AccessKeyId"`
	SecretAccessKey, SessionToken string
	Expiration                    time.Time
}

// Endpoint returns the server's URL.
func (c *Client) Endpoint() string { return c.endpoint }

// LogIn signs a person in, and caches the credentials. With reuse it returns those in the cache, if the server still takes them.
func (c *Client) LogIn(ctx context.Context, login Login, reuse bool) (keys ProcessCredentials, _ error) {
	if u, err := url.Parse(c.endpoint); err != nil || u.Scheme != "https" && !loopback.IsHost(u.Host) {
		return keys, fmt.Errorf("%s would get your token unencrypted: give an https:// endpoint, or forward the port to localhost", c.endpoint)
	}
	if err := os.MkdirAll(login.CacheDir, 0o700); err != nil {
		return keys, err
	}
	name := sha256.Sum256(fmt.Appendln(nil, c.endpoint, login.Client.Issuer.URL, login.Client.ID, login.Role))
	path := filepath.Join(login.CacheDir, fmt.Sprintf("%x.json", name[:16]))
	lock := flock.New(path + ".lock") // so that commands which start together open one page
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return keys, err
	}
	defer lock.Close()

	if cached, err := os.ReadFile(path); reuse && err == nil && json.Unmarshal(cached, &keys) == nil && c.stillTakes(ctx, keys) {
		return keys, nil
	}
	token, err := login.inBrowser(ctx)
	if err != nil {
		return keys, err
	}
	assumed, err := c.sts(nil).AssumeRoleWithWebIdentity(ctx, &sts.AssumeRoleWithWebIdentityInput{
		RoleArn: &login.Role, RoleSessionName: new("login"), WebIdentityToken: &token, DurationSeconds: new(int32(auth.PersonSessionLife.Seconds())),
	})
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return keys, errors.New(Printable(refusal.ErrorCode() + ": " + refusal.ErrorMessage()))
	} else if err != nil || assumed.Credentials == nil {
		return keys, &EndpointError{Endpoint: c.endpoint, Status: "no credentials", Err: err}
	}
	got := assumed.Credentials
	keys = ProcessCredentials{1, aws.ToString(got.AccessKeyId), aws.ToString(got.SecretAccessKey), aws.ToString(got.SessionToken), aws.ToTime(got.Expiration)}
	text, err := json.Marshal(keys)
	if err != nil {
		return keys, err
	}
	_ = os.Remove(path) // Create reports one that is left
	return keys, source.Create(path, string(text))
}

func (c *Client) sts(keys aws.CredentialsProvider) *sts.Client {
	return sts.New(sts.Options{BaseEndpoint: &c.endpoint, Region: c.region, HTTPClient: c.http, Credentials: keys})
}

// stillTakes does not blame the credentials for a server that is down, since signing in again would not help.
func (c *Client) stillTakes(ctx context.Context, keys ProcessCredentials) bool {
	if time.Until(keys.Expiration) < leastLifeLeft {
		return false
	}
	_, err := c.sts(credentials.NewStaticCredentialsProvider(keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken)).GetCallerIdentity(ctx, nil)
	refusal, ok := errors.AsType[smithy.APIError](err)
	return !ok || refusal.ErrorCode() != "InvalidClientTokenId" && refusal.ErrorCode() != "ExpiredToken"
}

// inBrowser returns the person's ID token. The issuer sends the browser back to loopback, as RFC 8252 describes.
func (l Login) inBrowser(ctx context.Context) (token string, _ error) {
	listener, err := loopback.Listen(ctx, "127.0.0.1:"+strconv.Itoa(l.Port))
	if err != nil {
		return "", err
	}
	attempt, answers := issuer.NewAttempt("http://"+listener.Addr().String()+"/callback"), make(chan url.Values, 1)
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !attempt.IsAnsweredBy(r.URL.Query()) { // any page can send the browser here
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Length", strconv.Itoa(len(returnToTerminal)))
		fmt.Fprint(w, returnToTerminal)
		_ = http.NewResponseController(w).Flush() // before the server closes
		select {
		case answers <- r.URL.Query():
		default:
		}
	})}
	go server.Serve(listener) //nolint:errcheck // it ends when it is closed
	defer server.Close()

	page, err := l.Client.Begin(attempt)
	if err != nil {
		return "", err
	}
	l.Open(page)
	select {
	case query := <-answers:
		return l.Client.Finish(ctx, attempt, query)
	case <-time.After(signInTimeout):
		return "", fmt.Errorf("nobody signed in within %.0f minutes", signInTimeout.Minutes())
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

const returnToTerminal = "You can close this page. Your terminal says how the sign-in ended.\n"

package api_test

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	ststypes "github.com/aws/aws-sdk-go-v2/service/sts/types"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"github.com/go-jose/go-jose/v4"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/stepstead/stepstead/internal/api"
	"github.com/stepstead/stepstead/internal/api/apitest"
	"github.com/stepstead/stepstead/internal/api/client"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/auth"
	"github.com/stepstead/stepstead/internal/auth/issuer/issuertest"
	"github.com/stepstead/stepstead/internal/testenv"
)

const checkoutRole = "arn:aws:iam::123456789012:role/team/checkout"

// An identitySite is two replicas with one access file, which they watch.
type identitySite struct {
	*service
	other  *service
	issuer *issuertest.Signer
	keys   *auth.Keys
	file   string
	logs   *observer.ObservedLogs
}

func newIdentitySite(t *testing.T) *identitySite {
	t.Parallel()
	core, logs := observer.New(zap.InfoLevel)
	s := &identitySite{issuer: issuertest.NewSigner(t), file: filepath.Join(t.TempDir(), "access.yaml"), logs: logs}
	s.allow(`{sub: "shop:*", groups: [payers, admins]}`, "states:*")
	replica := func(start func(...func(*api.Options)) *service) *service {
		keys := must(auth.LoadKeys(s.file))
		started := start(func(o *api.Options) { o.Keys, o.Logger = keys, zap.New(core) })
		keys.Sealer, s.keys = started.store.SessionSealer(), keys
		go keys.Watch(t.Context(), zap.NewNop())
		return started
	}
	s.service = replica(func(configure ...func(*api.Options)) *service { return newService(t, configure...) })
	s.other = replica(func(configure ...func(*api.Options)) *service { return newServiceAt(t, s.location, configure...) })
	return s
}

// allow writes the file. Its second identity is of another account, and for someone else.
func (s *identitySite) allow(claims, action string) {
	const entry = `  - {issuer: %q, audience: stepstead, role: %q, claims: %s, policy: {Statement: {Effect: Allow, Action: [%q, "iam:PassRole"], Resource: "*"}}}` + "\n"
	text := "identities:\n" + fmt.Sprintf(entry, s.issuer.URL, checkoutRole, claims, action) +
		fmt.Sprintf(entry, s.issuer.URL, "arn:aws:iam::210987654321:role/team/checkout", "{sub: bank}", "states:*")
	must(0, os.WriteFile(s.file+".new", []byte(text), 0o600))
	must(0, os.Rename(s.file+".new", s.file))
}

func (s *identitySite) token(more issuertest.Claims) string {
	claims := issuertest.Claims{"sub": "shop:checkout", "groups": []string{"all", "payers"}}
	maps.Copy(claims, more)
	return s.issuer.Token(claims)
}

func (s *identitySite) sts(keys aws.CredentialsProvider) *sts.Client {
	return sts.New(sts.Options{BaseEndpoint: &s.url, Region: "us-east-1", Credentials: keys, RetryMaxAttempts: 1, HTTPClient: apitest.HTTPClient})
}

type assumption = sts.AssumeRoleWithWebIdentityInput

func (s *identitySite) assume(token string, edits ...func(*assumption)) (credentials.StaticCredentialsProvider, error) {
	in := &assumption{RoleArn: new(checkoutRole), RoleSessionName: new("pod-1"), WebIdentityToken: &token}
	for _, edit := range edits {
		edit(in)
	}
	out, err := s.sts(nil).AssumeRoleWithWebIdentity(s.t.Context(), in)
	if err != nil {
		return credentials.StaticCredentialsProvider{}, err
	}
	return credentials.NewStaticCredentialsProvider(*out.Credentials.AccessKeyId, *out.Credentials.SecretAccessKey, *out.Credentials.SessionToken), nil
}

// as returns the SDK's client of the replica that did not issue the credentials.
func (s *identitySite) as(keys aws.CredentialsProvider) *sfn.Client {
	return sfn.New(s.other.Options(), func(o *sfn.Options) { o.Credentials = keys })
}

func (s *identitySite) list(keys aws.CredentialsProvider) error {
	return failure(s.as(keys).ListActivities(s.t.Context(), nil))
}

func TestATokenGivesCredentialsForAnyReplica(t *testing.T) {
	s := newIdentitySite(t)
	keys := must(s.assume(s.token(nil) + "\n"))
	must(s.as(keys).CreateActivity(t.Context(), &sfn.CreateActivityInput{Name: new("ship")}))
	wantEqual(t, "caller", *must(s.sts(keys).GetCallerIdentity(t.Context(), nil)).Arn, "arn:aws:sts::123456789012:assumed-role/checkout/pod-1")
	foreign := &sfn.DescribeActivityInput{ActivityArn: new("arn:aws:states:us-east-1:210987654321:activity:ship")}
	wantRefusal(t, failure(s.as(keys).DescribeActivity(t.Context(), foreign)), "AccessDeniedException", checkoutRole)

	must(s.assume(s.token(issuertest.Claims{"email": "typed@example.com"})))
	must(s.assume(s.token(issuertest.Claims{"email": "known@example.com", "email_verified": true})))
	var callers []string
	for _, record := range s.logs.All() {
		fields := record.ContextMap()
		callers = append(callers, fmt.Sprint(fields["operation"], " ", fields["caller"]))
		wantEqual(t, "whose token", fmt.Sprint(fields["issuer"], fields["subject"], fields["role"]), s.issuer.URL+"shop:checkout"+checkoutRole)
		if text := fmt.Sprint(fields); strings.Contains(text, "eyJ") || strings.Contains(text, keys.Value.SecretAccessKey) || strings.Contains(text, keys.Value.SessionToken) {
			t.Errorf("a secret is logged: %s", text)
		}
	}
	wantEqual(t, "audit log", callers, []string{
		"AssumeRoleWithWebIdentity shop:checkout", "CreateActivity shop:checkout", "DescribeActivity shop:checkout",
		"AssumeRoleWithWebIdentity shop:checkout", "AssumeRoleWithWebIdentity known@example.com",
	})
}

func TestWrongTokensAreRefused(t *testing.T) {
	s, stranger := newIdentitySite(t), issuertest.NewSigner(t)
	good := issuertest.Claims{"sub": "shop:checkout", "groups": "payers"}
	parts, encode := strings.Split(s.token(nil), "."), func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }
	symmetric := must(must(must(jose.NewSigner(jose.SigningKey{Algorithm: jose.HS256, Key: make([]byte, 32)}, nil)).Sign([]byte(s.issuer.Payload(good)))).CompactSerialize())
	const invalid, denied = "InvalidIdentityToken", "AccessDenied"
	for name, test := range map[string]struct{ token, code, text string }{
		"another issuer":        {stranger.Token(good), invalid, "issuer"},
		"another issuer's key":  {stranger.Token(issuertest.Claims{"iss": s.issuer.URL, "sub": "shop:checkout", "groups": "payers"}), invalid, "signature"},
		"another audience":      {s.token(issuertest.Claims{"aud": "sts.amazonaws.com"}), invalid, "audience"},
		"no audience":           {s.token(issuertest.Claims{"aud": nil}), invalid, "audience"},
		"no algorithm":          {encode(`{"alg":"none"}`) + "." + parts[1] + ".", invalid, "not a JWT that is signed"},
		"a symmetric algorithm": {symmetric, invalid, "not a JWT that is signed"},
		"an unlisted algorithm": {oidctest.SignIDToken(ed25519.NewKeyFromSeed(make([]byte, 32)), "", "EdDSA", s.issuer.Payload(good)), invalid, "algorithm"},
		"altered":               {parts[0] + "." + encode(s.issuer.Payload(good)) + "." + parts[2], invalid, "signature"},
		"expired":               {s.token(issuertest.Claims{"exp": time.Now().Add(-time.Second).Unix()}), "ExpiredTokenException", "expired at"},
		"not yet valid":         {s.token(issuertest.Claims{"nbf": time.Now().Add(time.Hour).Unix()}), invalid, "not before"},
		"no subject":            {s.token(issuertest.Claims{"sub": ""}), invalid, "sub"},
		"another subject":       {s.token(issuertest.Claims{"sub": "my-shop:checkout"}), denied, "Not authorized"},
		"another group":         {s.token(issuertest.Claims{"groups": []string{"payers-not"}}), denied, "Not authorized"},
		"no group":              {s.issuer.Token(issuertest.Claims{"sub": "shop:checkout"}), denied, "Not authorized"},
		"another account's":     {s.token(issuertest.Claims{"sub": "bank"}), denied, "Not authorized"},
	} {
		t.Run(name, func(t *testing.T) {
			wantRefusal(t, failure(s.assume(test.token)), test.code, test.text)
			wantEqual(t, "denials logged", len(slices.DeleteFunc(s.logs.TakeAll(), func(e observer.LoggedEntry) bool { return e.Message != "denial" })), 1)
		})
	}
	wantEqual(t, "requests to an issuer that is not configured", stranger.Requests.Load(), 0)

	for text, edit := range map[string]func(*assumption){
		"'Policy'":           func(in *assumption) { in.Policy = new(`{"Statement": []}`) },
		"'PolicyArns.member": func(in *assumption) { in.PolicyArns = []ststypes.PolicyDescriptorType{{Arn: new(checkoutRole)}} },
		"MaxSessionDuration": func(in *assumption) { in.DurationSeconds = new(int32(3601)) },
		"from 900":           func(in *assumption) { in.DurationSeconds = new(int32(899)) },
		"RoleSessionName":    func(in *assumption) { in.RoleSessionName = new("a/b") },
		"20000 characters":   func(in *assumption) { in.WebIdentityToken = new(strings.Repeat("a", 20_001)) },
	} {
		wantRefusal(t, failure(s.assume(s.token(nil), edit)), "ValidationError", text)
	}
	wantRefusal(t, failure(s.assume(strings.Repeat("a", 70_000))), "ValidationException", "larger than")
	wantRefusal(t, failure(s.assume(s.token(nil), func(in *assumption) { in.RoleArn = new("arn:aws:iam::210987654321:role/team/checkout") })), denied, "")
	unsigned, err := http.PostForm(s.url, url.Values{"Action": {"GetCallerIdentity"}})
	if err != nil {
		t.Fatal(err)
	}
	defer unsigned.Body.Close()
	wantEqual(t, "status of an unsigned GetCallerIdentity", unsigned.StatusCode, http.StatusForbidden)
}

func TestWrongSessionsAreRefused(t *testing.T) {
	s := newIdentitySite(t)
	good, grant := must(s.assume(s.token(nil))).Value, must(s.keys.Assume(t.Context(), s.token(nil), checkoutRole)).Grant
	list := func(id, secret, token string) error {
		return s.list(credentials.NewStaticCredentialsProvider(id, secret, token))
	}
	listInNew := func(purpose auth.Purpose, life time.Duration) error {
		session, token, err := s.keys.NewSession(t.Context(), purpose, grant, time.Now().Add(life))
		return list(session.KeyID, session.Secret, must(token, err))
	}
	wantEqual(t, "error", listInNew(auth.ForAPI, time.Hour), nil)
	wantRefusal(t, listInNew(auth.ForAPI, 0), "ExpiredTokenException", "expired")
	wantRefusal(t, listInNew(auth.ForConsole, time.Hour), "UnrecognizedClientException", "invalid")
	wantRefusal(t, list(good.AccessKeyID, "guess", good.SessionToken), "InvalidSignatureException", "")
	wantRefusal(t, list("other", good.SecretAccessKey, good.SessionToken), "UnrecognizedClientException", "")
	wantRefusal(t, list(good.AccessKeyID, good.SecretAccessKey, ""), "UnrecognizedClientException", "")
	asked := s.other.keys.Calls()
	for at := 0; at < len(good.SessionToken); at += 7 {
		altered := []byte(good.SessionToken)
		if altered[at] = 'A'; string(altered) != good.SessionToken {
			wantRefusal(t, list(good.AccessKeyID, good.SecretAccessKey, string(altered)), "UnrecognizedClientException", "")
		}
	}
	wantEqual(t, "calls to the key service", s.other.keys.Calls(), asked)
}

func TestAnIssuersNewKeyIsFollowedAndBadTokensCostItLittle(t *testing.T) {
	s := newIdentitySite(t)
	old, began := s.token(nil), time.Now()
	must(s.assume(old))
	s.issuer.Rotate()
	testenv.Await(t, "the new key", func() bool { return failure(s.assume(s.token(nil))) == nil })
	for range 50 {
		wantRefusal(t, failure(s.assume(old)), "InvalidIdentityToken", "signature")
	}
	// It is asked for two documents, at most every two seconds.
	if got, most := s.issuer.Requests.Load(), 2+int64(time.Since(began).Seconds()); got > most {
		t.Errorf("the issuer had %d requests, want at most %d", got, most)
	}
}

func TestASessionHasOnlyThePresentRightsOfItsIdentity(t *testing.T) {
	s := newIdentitySite(t)
	s.other.runBulkActions()
	payer, chief := must(s.assume(s.token(nil))), must(s.assume(s.token(issuertest.Claims{"sub": "shop:chief", "groups": "admins"})))
	commands := func(keys aws.CredentialsProvider) wire.Client {
		return client.New(s.other.url, aws.Config{Credentials: keys})
	}
	must(s.as(payer).CreateStateMachine(t.Context(), creation("orders", fails)))
	rerun := wire.CreateBulkActionInput{Action: wire.BulkRerun, Search: wire.Search{Machine: "orders"}}
	counted := count(t, commands(payer), rerun)
	wantEqual(t, "creator", counted.CreatedBy, "shop:checkout")
	if _, err := wire.ConfirmBulkAction.Call(t.Context(), commands(chief), wire.BulkActionInput{ID: counted.ID}); !strings.Contains(fmt.Sprint(err), "Only its creator") {
		t.Errorf("another subject in the same role got %v", err)
	}
	wantEqual(t, "status", confirm(t, commands(must(s.assume(s.token(nil)))), counted).Status, wire.BulkDone)

	activity := must(s.as(payer).CreateActivity(t.Context(), &sfn.CreateActivityInput{Name: new("ship")})).ActivityArn
	polled := make(chan error)
	go func() {
		polled <- failure(s.as(payer).GetActivityTask(t.Context(), &sfn.GetActivityTaskInput{ActivityArn: activity}))
	}()
	s.allow(`{sub: "shop:*", groups: admins}`, "states:*")
	testenv.Await(t, "the session to end", func() bool { return s.list(payer) != nil })
	wantRefusal(t, s.list(payer), "UnrecognizedClientException", "any more")
	testenv.Await(t, "the poll to end", func() bool {
		select {
		case <-polled:
			return true
		default:
			return false
		}
	})
	wantEqual(t, "error of one who still matches", s.list(chief), nil)

	s.allow(`{sub: "shop:*", groups: admins}`, "states:DescribeActivity")
	testenv.Await(t, "the narrower policy", func() bool { return s.list(chief) != nil })
	wantRefusal(t, s.list(chief), "AccessDeniedException", "states:ListActivities")
}

func TestABulkActionEndsWithItsIdentity(t *testing.T) {
	s := newIdentitySite(t)
	payer, chief := must(s.assume(s.token(nil))), must(s.assume(s.token(issuertest.Claims{"groups": "admins"})))
	must(s.as(payer).CreateStateMachine(t.Context(), creation("orders", fails)))
	rerun := wire.CreateBulkActionInput{Action: wire.BulkRerun, Search: wire.Search{Machine: "orders"}}
	begun := must(wire.CreateBulkAction.Call(t.Context(), client.New(s.url, aws.Config{Credentials: payer}), rerun))
	s.allow("{groups: admins}", "states:*")
	testenv.Await(t, "the session to end", func() bool { return s.list(payer) != nil })
	s.other.runBulkActions()
	if a := awaitBulk(t, client.New(s.other.url, aws.Config{Credentials: chief}), begun.ID, isIdle); a.Status != wire.BulkFailed || !strings.Contains(a.Problem, "no longer valid") {
		t.Errorf("without its identity, the action is %+v", a)
	}
}

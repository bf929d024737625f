package codecendpoint_test

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	commonpb "go.temporal.io/api/common/v1"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/stepstead/stepstead/codec"
	"github.com/stepstead/stepstead/codec/payload"
	"github.com/stepstead/stepstead/internal/secret"
	"github.com/stepstead/stepstead/internal/service/codecendpoint"
	"github.com/stepstead/stepstead/internal/testenv"
	"github.com/stepstead/stepstead/internal/testenv/codectest"
)

const (
	key        = "a key that is long enough"
	cloud      = "https://cloud.temporal.io"
	emailClaim = "https://saas-api.tmprl.cloud/user/email"
	// shown is the payload's data as JSON carries it.
	marked, shown = "s3cr3t", "czNjcjN0"
)

var inClear = &commonpb.Payload{Metadata: map[string][]byte{"encoding": []byte("binary/plain")}, Data: []byte(marked)}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func sealedBy(keyring *codec.Keyring) *commonpb.Payload {
	return must(payload.NewCodec(keyring).Encode([]*commonpb.Payload{inClear}))[0]
}

func bodyOf(payloads ...*commonpb.Payload) string {
	return string(must(protojson.Marshal(&commonpb.Payloads{Payloads: payloads})))
}

type rig struct {
	*testing.T
	options codecendpoint.Options
	logs    *observer.ObservedLogs
	handler http.Handler
	body    string
}

func newRig(t *testing.T, config codecendpoint.Config) rig {
	t.Setenv("CODEC_KEY", key)
	config.Keys, config.Origins = map[string]secret.Value{"support": {Env: "CODEC_KEY"}}, []string{cloud}
	core, logs := observer.New(zap.InfoLevel)
	options := codecendpoint.Options{Keyring: codectest.Keyring(t), Namespace: "prod", Logger: zap.New(core)}
	return rig{t, options, logs, must(codecendpoint.New(config, options)), bodyOf(sealedBy(codectest.Keyring(t)))}
}

// want sends a request, with headers in pairs. It checks that only a 200 shows the data, and the one line of log.
func (r rig) want(status int, caller, target string, headers ...string) *httptest.ResponseRecorder {
	r.Helper()
	request := httptest.NewRequest(http.MethodPost, target, strings.NewReader(r.body))
	request.RemoteAddr = "127.0.0.1:50000"
	request.Header.Set("X-Namespace", "prod")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response := httptest.NewRecorder()
	r.handler.ServeHTTP(response, request)
	if response.Code != status || strings.Contains(response.Body.String(), shown) != (status == http.StatusOK) {
		r.Errorf("%s %q: got %d %s, want %d", target, headers, response.Code, response.Body, status)
	}
	logged := r.logs.TakeAll()
	if len(logged) != 1 || logged[0].ContextMap()["caller"] != caller {
		r.Fatalf("%q: logged %v, want the caller %q", headers, logged, caller)
	}
	if fields := logged[0].ContextMap(); fields["action"] != "decode" || fields["resource"] != "prod" || fields["source"] != request.RemoteAddr {
		r.Errorf("logged %v", fields)
	}
	if line := fmt.Sprint(logged[0].ContextMap()); strings.Contains(line, marked) || strings.Contains(line, shown) || strings.Contains(line, key) {
		r.Errorf("logged %s", line)
	}
	return response
}

func TestAKeyDecodes(t *testing.T) {
	r := newRig(t, codecendpoint.Config{})
	r.want(200, "key support", "/codec/decode?preserveStorageRefs=true", "Authorization", "Bearer "+key)
	r.want(401, "", "/decode")
	r.want(401, "", "/decode", "Authorization", "Bearer "+key[1:])
	r.want(403, "key support", "/decode", "Authorization", "Bearer "+key, "X-Namespace", "other")
	r.want(404, "", "/encode", "Authorization", "Bearer "+key)

	t.Setenv("CODEC_KEY", "new "+key)
	r.want(401, "", "/decode", "Authorization", "Bearer "+key)
	r.want(200, "key support", "/decode", "Authorization", "Bearer new "+key)
}

func TestOnlyTemporalsPayloadsAreDecoded(t *testing.T) {
	r := newRig(t, codecendpoint.Config{})
	// A record of the store with the very content and name of a payload.
	record := sealedBy(r.options.Keyring)
	record.Data = must(r.options.Keyring.Store(codec.Key{}).TrySeal(must(proto.Marshal(inClear)), nil))
	for body, status := range map[string]int{
		bodyOf(inClear, sealedBy(r.options.Keyring)): 200,
		bodyOf(record): 400,
		bodyOf(sealedBy(new(codectest.Service).Keyring(t, "other"))): 503,
		`{"payloads": [` + marked + `]}`:                             400,
		r.body + strings.Repeat(" ", 6<<20):                          413,
	} {
		r.body = body
		r.want(status, "key support", "/decode", "Authorization", "Bearer "+key)
	}
}

func TestOnlyListedOriginsAreAnswered(t *testing.T) {
	r := newRig(t, codecendpoint.Config{})
	const allow = "Access-Control-Allow-Origin"
	if got := r.want(200, "key support", "/decode", "Authorization", "Bearer "+key, "Origin", cloud).Header().Get(allow); got != cloud {
		t.Errorf("allowed %q", got)
	}
	for _, origin := range []string{"null", cloud + ".example.com", "http://cloud.temporal.io"} {
		if got := r.want(403, "", "/decode", "Authorization", "Bearer "+key, "Origin", origin).Header().Get(allow); got != "" {
			t.Errorf("allowed %q", got)
		}
	}
	preflight, response := httptest.NewRequest(http.MethodOptions, "/decode", nil), httptest.NewRecorder()
	preflight.Header.Set("Origin", cloud)
	if r.handler.ServeHTTP(response, preflight); response.Code != 204 || !strings.Contains(response.Header().Get("Access-Control-Allow-Headers"), "X-Namespace") {
		t.Errorf("the preflight got %d %v", response.Code, response.Header())
	}
}

func TestOIDCTokens(t *testing.T) {
	signer, stranger := must(rsa.GenerateKey(rand.Reader, 2048)), must(rsa.GenerateKey(rand.Reader, 2048))
	issuer := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: signer.Public(), KeyID: "1", Algorithm: oidc.RS256}}}
	var up atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if up.Load() {
			issuer.ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	defer server.Close()
	issuer.SetIssuer(server.URL)
	r := newRig(t, codecendpoint.Config{OIDC: &codecendpoint.OIDC{Issuer: server.URL, Audience: "api", Allow: []codecendpoint.Rule{
		{Claim: emailClaim, Values: []string{"ops@example.com"}},
		{Claim: "email", Values: []string{"dev@example.com"}},
		{Claim: "groups", Values: []string{"on-call"}},
	}}})
	type claims = map[string]any
	want := func(status int, caller string, by *rsa.PrivateKey, changes claims) {
		t.Helper()
		all := claims{"iss": server.URL, "aud": []string{"api", "userinfo"}, "sub": "u1", "exp": time.Now().Add(time.Hour).Unix(), emailClaim: "ops@example.com"}
		maps.Copy(all, changes)
		r.want(status, caller, "/decode", "Authorization", "Bearer "+oidctest.SignIDToken(by, "1", oidc.RS256, string(must(json.Marshal(all)))))
	}

	want(503, "", signer, nil)
	up.Store(true)
	testenv.Await(t, "the issuer to be asked again", func() bool {
		request, response := httptest.NewRequest(http.MethodPost, "/decode", nil), httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer "+oidctest.SignIDToken(signer, "1", oidc.RS256, "{}"))
		r.handler.ServeHTTP(response, request)
		r.logs.TakeAll()
		return response.Code == http.StatusUnauthorized
	})
	want(200, "u1 (ops@example.com)", signer, nil)
	want(200, "u1 (on-call)", signer, claims{emailClaim: nil, "groups": []string{"staff", "on-call"}})
	want(200, "u1 (dev@example.com)", signer, claims{emailClaim: nil, "email": "dev@example.com", "email_verified": true})
	want(403, "u1", signer, claims{emailClaim: nil, "email": "dev@example.com"})
	want(403, "u1", signer, claims{emailClaim: "other-customer@example.com"})
	want(401, "", stranger, nil)
	want(401, "", signer, claims{"aud": "other"})
	want(401, "", signer, claims{"iss": "https://issuer.invalid"})
	want(401, "", signer, claims{"exp": time.Now().Add(-time.Hour).Unix()})
}

func TestDevAnswersItsOwnPageAndNoOther(t *testing.T) {
	r := newRig(t, codecendpoint.Config{})
	r.handler = codecendpoint.Local(r.options)
	r.want(200, "localhost", "http://127.0.0.1:8233/codec/decode")
	r.want(200, "localhost", "http://localhost:8233/codec/decode", "Origin", "http://localhost:8233")
	r.want(403, "", "http://localhost:8233/codec/decode", "Origin", "http://localhost:3000")
	r.want(403, "", "http://localhost:8233/codec/decode", "Origin", "https://example.com")
	// A page whose name has been pointed at this machine.
	r.want(403, "", "http://example.com:8233/codec/decode", "Origin", "http://example.com:8233")
	r.want(403, "", "http://example.com:8233/codec/decode")
}

func TestAConfigThatLetsTooManyInIsRefused(t *testing.T) {
	t.Setenv("CODEC_KEY", "short")
	keys := map[string]secret.Value{"a": {Env: "CODEC_KEY"}}
	allow := []codecendpoint.Rule{{Claim: "sub", Values: []string{"u1"}}}
	for want, config := range map[string]codecendpoint.Config{
		"who may decode":    {Origins: []string{cloud}},
		`origins: "*"`:      {Keys: keys, Origins: []string{"*"}},
		`temporal.io/"`:     {Keys: keys, Origins: []string{cloud + "/"}},
		"keys.a must":       {Keys: map[string]secret.Value{"a": {Plain: key}}},
		"keys.a: a key":     {Keys: keys},
		"oidc.issuer":       {OIDC: &codecendpoint.OIDC{Issuer: "http://issuer.invalid", Audience: "api", Allow: allow}},
		"oidc.audience":     {OIDC: &codecendpoint.OIDC{Issuer: "https://issuer.invalid", Allow: allow}},
		"oidc.allow must":   {OIDC: &codecendpoint.OIDC{Issuer: "https://issuer.invalid", Audience: "api"}},
		"oidc.allow[0] nee": {OIDC: &codecendpoint.OIDC{Issuer: "https://issuer.invalid", Audience: "api", Allow: []codecendpoint.Rule{{Claim: "sub"}}}},
	} {
		if _, err := codecendpoint.New(config, codecendpoint.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

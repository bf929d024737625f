package auth

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stepstead/stepstead/internal/auth/policy"
)

func TestOnlyATrustedProxySpeaksForItsCaller(t *testing.T) {
	const trusted = "10.0.8.0/24, 2001:db8::1"
	for name, c := range map[string]struct {
		proxies, peer string
		overTLS       bool
		hops, schemes string // with | between lines
		want          string
	}{
		"none by default":         {"", "10.0.8.1:1", false, "203.0.113.9", "https", "[10.0.8.1] [false]"},
		"another peer":            {trusted, "10.0.9.1:1", false, "203.0.113.9", "https", "[10.0.9.1] [false]"},
		"a proxy":                 {trusted, "10.0.8.1:1", false, "203.0.113.9", "HTTPS", "[203.0.113.9] [true]"},
		"a proxy's own request":   {trusted, "10.0.8.1:1", true, "", "", "[10.0.8.1] [true]"},
		"two proxies":             {trusted, "[2001:db8::1]:1", false, "203.0.113.9:4711, 10.0.8.2", "https", "[203.0.113.9] [true]"},
		"what the caller made up": {trusted, "10.0.8.1:1", false, "nonsense, 10.0.8.7|203.0.113.9", "https|http", "[203.0.113.9] [false]"},
		"TLS only from the proxy": {trusted, "10.0.8.1:1", true, "[2001:db8::9]", "http", "[2001:db8::9] [false]"},
		"IPv4 written as IPv6":    {trusted, "10.0.8.1:1", false, "::ffff:203.0.113.9", "", "[203.0.113.9] [false]"},
		"no address":              {trusted, "10.0.8.1:1", false, "203.0.113.9, unknown", "", "X-Forwarded-For does not have the caller's address.\n"},
	} {
		t.Run(name, func(t *testing.T) {
			var proxies Proxies
			require.NoError(t, proxies.UnmarshalText([]byte(c.proxies)))
			r, answer := httptest.NewRequest(http.MethodPost, "/", nil), httptest.NewRecorder()
			r.RemoteAddr, r.Header = c.peer, http.Header{"X-Forwarded-For": strings.Split(c.hops, "|"), "X-Forwarded-Proto": strings.Split(c.schemes, "|")}
			if c.overTLS {
				r.TLS = new(tls.ConnectionState)
			}
			proxies.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				conditions := Caller{}.Conditions(r, "us-east-1", time.Now())
				fmt.Fprint(w, conditions[policy.SourceIP], conditions[policy.SecureTransport])
			})).ServeHTTP(answer, r)
			require.Equal(t, c.want, answer.Body.String())
		})
	}
}

func TestProxiesThatAreRefused(t *testing.T) {
	require.ErrorContains(t, new(Proxies).UnmarshalText([]byte("10.0.0.1,ingress")), `"ingress" is not an address`)
	require.ErrorContains(t, new(Proxies).UnmarshalText([]byte("::/0")), "every caller")
}

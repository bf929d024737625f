// Package auth authenticates callers: it holds the access keys, verifies AWS's
// Signature Version 4, and keeps the listener's certificate. Package policy decides
// what a caller may do.
package auth

import (
	"cmp"
	"context"
	"net/http"
	"net/netip"
	"strconv"
	"time"

	"github.com/stepstead/stepstead/internal/auth/policy"
)

// A Caller is whom a request acts as. The zero Caller is nobody.
type Caller struct {
	// KeyID is the id of the access key that was used, if one was.
	KeyID string
	// ExecutionARN is the execution whose Task state makes the call, if one does.
	ExecutionARN string
	// TriggerDepth is that execution's, and passes to the executions and the events that it causes.
	TriggerDepth int
	// Name is a key's name or a role's ARN, for logs.
	Name string
	// ARN is the principal, for messages and conditions.
	ARN     string
	Account string
	Policy  *policy.Document
	// Unrestricted lets the caller do anything, whatever its Policy.
	Unrestricted bool

	// valid ends when the access key is removed or changed.
	valid context.Context
}

// OnRevocation calls f once the caller's access key is removed or changed, unless stop is called first.
func (c Caller) OnRevocation(f func()) (stop func() bool) {
	return context.AfterFunc(cmp.Or(c.valid, context.Background()), f)
}

// Conditions returns the condition keys of a request. They describe the connection itself, because anyone can write X-Forwarded-For.
func (c Caller) Conditions(r *http.Request, region string, now time.Time) map[string][]string {
	conditions := policy.NewContext(c.ARN, c.Account, region, now)
	if peer, err := netip.ParseAddrPort(r.RemoteAddr); err == nil {
		conditions[policy.SourceIP] = []string{peer.Addr().String()}
	}
	inProcess := r.RemoteAddr == ""
	conditions[policy.SecureTransport] = []string{strconv.FormatBool(r.TLS != nil || inProcess)}
	return conditions
}

type callerKey struct{}

// WithCaller returns a context whose requests in process act as c.
func WithCaller(ctx context.Context, c Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, c)
}

// CallerOf returns the Caller of a context, or the zero Caller.
func CallerOf(ctx context.Context) Caller {
	c, _ := ctx.Value(callerKey{}).(Caller)
	return c
}

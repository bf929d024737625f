// Package auth authenticates callers: it holds the access keys and the identities, verifies AWS's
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

	"go.uber.org/zap"

	"github.com/stepstead/stepstead/internal/auth/policy"
)

// A Caller is whom a request acts as. The zero Caller is nobody.
type Caller struct {
	// KeyID is the id of the access key that was used, if one was.
	KeyID string
	// Grant is set instead for the holder of an issuer's token.
	Grant *Grant
	// ExecutionARN is the execution whose Task state makes the call, if one does.
	ExecutionARN string
	// TriggerDepth is that execution's, and passes to the executions and the events that it causes.
	TriggerDepth int
	// Name is a key's name, a token's holder or a role's ARN, for logs.
	Name string
	// ARN is the principal, for messages and conditions.
	ARN     string
	Account string
	Policy  *policy.Document
	// Unrestricted lets the caller do anything, whatever its Policy.
	Unrestricted bool

	// valid ends when the access key is removed or changed. For a grant, it ends when any identity is.
	valid context.Context
}

// IsSameAs reports whether two callers have the same key, or are the same subject in the same role.
func (c Caller) IsSameAs(other Caller) bool {
	a, b := cmp.Or(c.Grant, new(Grant)), cmp.Or(other.Grant, new(Grant))
	return c.KeyID == other.KeyID && a.Issuer == b.Issuer && a.Subject == b.Subject && a.Role == b.Role
}

// TokenFields are the fields of the audit log that tell whose token a caller had. Others have none.
func (c Caller) TokenFields() zap.Field {
	if c.Grant == nil {
		return zap.Skip()
	}
	return zap.Inline(zap.DictObject(zap.String("issuer", c.Grant.Issuer), zap.String("subject", c.Grant.Subject), zap.String("role", c.Grant.Role)))
}

// OnRevocation calls f once the caller's rights may have changed, unless stop is called first.
func (c Caller) OnRevocation(f func()) (stop func() bool) {
	return context.AfterFunc(cmp.Or(c.valid, context.Background()), f)
}

// Conditions returns the condition keys of a request. They describe its connection, which only [Proxies] may speak for.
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

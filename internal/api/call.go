package api

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"
	"go.uber.org/zap"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/auth"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/secret"
	"github.com/stepstead/stepstead/internal/store"
)

const (
	requestIDHeader = "X-Amzn-Requestid"
	targetHeader    = "X-Amz-Target"
)

// AWS accepts an unpaired surrogate. A worker may send one when it truncates a cause.
var lenient = jsontext.AllowInvalidUTF8(true)

// A call is one request in progress.
type call struct {
	*Server
	scope
	route
	writer  http.ResponseWriter
	request *http.Request
	header  http.Header
	id      string
	began   time.Time
	// release, if not nil, gives back the capacity that the call took.
	release func()
	// checkOnly makes the route return the valid and allowed request, and not run its handler.
	checkOnly bool

	caller auth.Caller
	// cause is the webhook that makes the call, if one does.
	cause store.Cause
	// permission is the one to log: the call's own, or the one that was denied.
	permission permission
	// For the audit log: the execution that the call starts, the task that it takes or answers, and whether it returns payloads.
	startedARN    string
	task          engine.TaskOwner
	showsPayloads bool
	// bulkActionID is that of the action which the call is about, or is made for.
	bulkActionID string
}

func parseRequest(body []byte) (*value.Object, error) {
	request, err := value.Parse(cmp.Or(string(body), "{}"))
	if err != nil {
		return nil, malformed("The request is not valid JSON: %v", err)
	}
	if object, ok := request.(*value.Object); ok {
		return object, nil
	}
	return nil, malformed("The request must be a JSON object")
}

func decode[In any](body []byte, r route, limits interp.Limits, in *In) error {
	request, err := parseRequest(body)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(body, in, r.decoding); err != nil && len(body) > 0 {
		return r.explainDecoding(err)
	}
	return validate(r.input, request, limits)
}

func (r route) explainDecoding(err error) error {
	mismatch, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return malformed("The request is not valid JSON: %v", errors.Unwrap(err))
	case errors.Is(err, json.ErrUnknownName) && r.protocol != statesProtocol:
		return invalid("Stepstead does not support '%.256s'", strings.ReplaceAll(string(mismatch.JSONPointer[1:]), "/", "."))
	case errors.Is(err, json.ErrUnknownName):
		return invalid("Unknown member '%.128s'", mismatch.JSONPointer.LastToken())
	default:
		return malformed("The value at '%s' is not of the expected type", mismatch.JSONPointer)
	}
}

func (s *Server) newCall(r *http.Request, target string) *call {
	return &call{Server: s, route: s.routeOf(target), request: r, id: uuid.NewString(), began: time.Now()}
}

func (c *call) end() {
	if c.release != nil {
		c.release()
	}
}

var replyBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (s *Server) serveCall(w http.ResponseWriter, r *http.Request, receive receiver) {
	c := s.newCall(r, r.Header.Get(targetHeader))
	defer c.end()
	c.writer, c.header = w, r.Header
	if rest, ok := restRouteOf(r); ok {
		c.route, receive = rest.route, rest.receiving(receive)
	} else if isForSTS(r) {
		c.route = stsRoute
	}
	body, _ := replyBuffers.Get().(*bytes.Buffer)
	defer replyBuffers.Put(body)
	status, refusal := c.answer(r.Context(), receive, body)
	if refusal != nil {
		w.Header().Set("X-Amzn-Errortype", refusal.Code)
	}
	w.Header().Set(requestIDHeader, c.id)
	send(w, status, c.protocol.contentType, body.Bytes())
}

// A localClient is what [Server.Client] returns.
type localClient struct {
	server *Server
	origin *http.Request
	caller auth.Caller
	region string
	// bulkActionID is empty unless a bulk action makes the calls.
	bulkActionID string
}

func (l localClient) Post(ctx context.Context, target string, body []byte) ([]byte, error) {
	c := l.server.newCall(l.origin, target)
	defer c.end()
	c.region, c.bulkActionID = l.region, l.bulkActionID
	var reply bytes.Buffer
	receive := func(*call) ([]byte, error) { return body, cmp.Or(c.actAs(l.caller), c.admit(int64(len(body)))) }
	if _, refusal := c.answer(ctx, receive, &reply); refusal != nil {
		return nil, refusal
	}
	return reply.Bytes(), nil
}

func (c *call) handle(ctx context.Context, receive receiver) (output any, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = secret.RedactPanic(cause)
		}
	}()
	body, err := receive(c)
	if err != nil {
		return nil, err
	}
	// An execution that the handler runs must act as its own role, and never as this caller.
	ctx = auth.WithCaller(ctx, auth.Caller{})
	output, err = c.runRetryingKeys(ctx, body)
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		err = errInternal // the caller has gone; this error is not logged
	}
	return output, err
}

// answer handles the call, writes its output or its error to reply, and logs it.
func (c *call) answer(ctx context.Context, receive receiver, reply *bytes.Buffer) (status int, refusal *wire.Error) {
	output, err := c.handle(ctx, receive)
	if reply.Reset(); err == nil {
		status, err = http.StatusOK, c.protocol.encode(reply, output)
	}
	if err != nil {
		if !errors.As(err, &refusal) {
			// The keyring logs a key's errors itself, and only once.
			if refusal = explainFault(err); refusal.Status == http.StatusInternalServerError {
				c.options.Logger.Error("a request failed", zap.String("requestId", c.id), zap.String("operation", c.name), zap.Error(err))
			}
		}
		output, status = c.protocol.show(refusal, c.id)
		reply.Reset()
		_ = c.protocol.encode(reply, output) // it has only strings, so it cannot fail
	}
	c.audit(refusal)
	if c.options.Observe != nil {
		c.options.Observe(c.name, status, time.Since(c.began))
	}
	return status, refusal
}

func send(w http.ResponseWriter, status int, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // fails only if the caller has gone
}

func epoch(t time.Time) wire.Time { return wire.Time{Time: t} }

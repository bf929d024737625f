// Package codecendpoint serves the codec endpoint, through which Temporal's Web UI and
// CLI show encrypted payloads.
//
// It answers POST to any path that ends in /decode. It does not encode, since
// workers trust what is sealed, and leave to read is not leave to write.
package codecendpoint

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"

	commonpb "go.temporal.io/api/common/v1"
	"go.uber.org/zap"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/stepstead/stepstead/codec"
	"github.com/stepstead/stepstead/codec/payload"
	"github.com/stepstead/stepstead/internal/auth"
	"github.com/stepstead/stepstead/internal/auth/loopback"
)

// maxBody is room for the largest message that Temporal sends, in base64.
const maxBody = 6 << 20

// Options is what an endpoint works with.
type Options struct {
	Keyring *codec.Keyring
	// Namespace is the Temporal namespace that requests must name.
	Namespace string
	// Logger gets each decode at the info level, and each refusal as a warning.
	Logger *zap.Logger
}

// New returns an endpoint for the callers and origins in config.
func New(config Config, options Options) (http.Handler, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	for name, value := range config.Keys {
		if _, err := readKey(value); err != nil {
			return nil, fmt.Errorf("keys.%s: %w", name, err)
		}
	}
	h := newHandler(options)
	h.identify = newGuard(config, h.Logger).identify
	h.allowsOrigin = func(_ *http.Request, origin string) bool { return slices.Contains(config.Origins, origin) }
	return h, nil
}

// Local returns the endpoint of `dev`, which asks for no credentials itself. It must be served on the
// Web UI's own loopback listener and behind its guard, as it answers no page of another origin.
func Local(options Options) http.Handler {
	h := newHandler(options)
	h.identify = func(r *http.Request) (string, *refusal) {
		if !loopback.IsHost(r.Host) || !loopback.IsHost(r.RemoteAddr) {
			return "", &refusal{status: http.StatusForbidden, reason: "only localhost may decode"}
		}
		return cmp.Or(auth.CallerOf(r.Context()).Name, "localhost"), nil
	}
	h.allowsOrigin = func(r *http.Request, origin string) bool {
		return loopback.IsHost(r.Host) && origin == "http://"+r.Host
	}
	return h
}

type handler struct {
	Options
	reader       payload.Reader
	identify     func(*http.Request) (caller string, refused *refusal)
	allowsOrigin func(r *http.Request, origin string) bool
}

func newHandler(options Options) *handler {
	options.Logger = cmp.Or(options.Logger, zap.NewNop())
	return &handler{Options: options, reader: payload.Reader{Codec: payload.NewCodec(options.Keyring)}}
}

// A refusal has a reason for the caller, and may have a cause for the log.
type refusal struct {
	status int
	reason string
	cause  error
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Vary", "Origin")
	caller, refused := h.serve(w, r)
	if refused == nil {
		return
	}
	h.Logger.Warn("refused to decode payloads", append(h.describe(r, caller), zap.String("reason", refused.reason), zap.Error(refused.cause))...)
	if refused.status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	http.Error(w, refused.reason, refused.status)
}

// describe names its fields as the API's audit log does.
func (h *handler) describe(r *http.Request, caller string) []zap.Field {
	fields := []zap.Field{
		zap.String("caller", caller), zap.String("source", r.RemoteAddr), zap.String("origin", r.Header.Get("Origin")),
		zap.String("action", "decode"), zap.String("resource", h.Namespace),
	}
	if signedIn := auth.CallerOf(r.Context()); signedIn.Account != "" {
		fields = append(fields, zap.String("keyId", signedIn.KeyID), signedIn.TokenFields(), zap.String("account", signedIn.Account))
	}
	return fields
}

func (h *handler) serve(w http.ResponseWriter, r *http.Request) (caller string, refused *refusal) {
	if origin := r.Header.Get("Origin"); origin != "" {
		if !h.allowsOrigin(r, origin) {
			return "", &refusal{status: http.StatusForbidden, reason: "this origin is not allowed"}
		}
		w.Header().Set("Access-Control-Allow-Origin", origin)
		if r.Method == http.MethodOptions {
			w.Header().Set("Access-Control-Allow-Methods", http.MethodPost)
			w.Header().Set("Access-Control-Allow-Headers", "Authorization, Authorization-Extras, Content-Type, X-Namespace")
			w.Header().Set("Access-Control-Max-Age", "600")
			w.WriteHeader(http.StatusNoContent)
			return "", nil
		}
	}
	if r.Method != http.MethodPost || path.Base(r.URL.Path) != "decode" {
		return "", &refusal{status: http.StatusNotFound, reason: "only POST to /decode is served"}
	}
	if caller, refused = h.identify(r); refused != nil {
		return caller, refused
	}
	if namespace := r.Header.Get("X-Namespace"); namespace == "" || namespace != h.Namespace {
		return caller, &refusal{status: http.StatusForbidden, reason: "X-Namespace is not the namespace of this installation"}
	}
	return caller, h.decode(w, r, caller)
}

func (h *handler) decode(w http.ResponseWriter, r *http.Request, caller string) *refusal {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if errors.As(err, new(*http.MaxBytesError)) {
		return &refusal{status: http.StatusRequestEntityTooLarge, reason: "the body is larger than 6 MiB"}
	}
	var message commonpb.Payloads
	if err != nil || (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(body, &message) != nil {
		return &refusal{status: http.StatusBadRequest, reason: `the body is not {"payloads": [...]}`} // the error would quote it
	}
	workflows := payload.WorkflowDigests(message.Payloads)
	message.Payloads, err = h.reader.Decode(message.Payloads)
	if errors.As(err, new(*codec.KeyError)) {
		return &refusal{http.StatusServiceUnavailable, "the key of a payload is not available", err}
	}
	if err == nil {
		body, err = protojson.Marshal(&message)
	}
	if err != nil {
		return &refusal{http.StatusBadRequest, "a payload cannot be decoded", err}
	}
	h.Logger.Info("decoded payloads", append(h.describe(r, caller), zap.Int("payloads", len(message.Payloads)), zap.Strings("workflowDigests", workflows))...)
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(body) // the caller may have gone
	return nil
}

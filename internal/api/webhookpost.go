package api

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/auth"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/trigger/input"
)

// A POST to a webhook is a call like any other, with its own way to know the caller. So it is limited, audited and measured as they are.

// webhookPath is followed by ACCOUNT/REGION/NAME.
const webhookPath = "/webhooks/"

var (
	webhookProtocol = &protocol{signingName: "states", contentType: "application/json", encode: writeJSON, show: showToWebhookCaller}
	webhookRoute    = route{name: "Webhook", protocol: webhookProtocol, audited: true, run: func(ctx context.Context, c *call, body []byte) (any, error) {
		return c.postToWebhook(ctx, body)
	}}

	// errNoWebhook is the one answer to a wrong path and to a wrong secret.
	errNoWebhook = refuse(accessDenied, "There is no such webhook, or the secret or the signature is wrong")
)

// webhookStatuses tells a sender what to try again. A fault of the receiving side must not look like one of the request.
var webhookStatuses = map[string]int{
	accessDenied:                   http.StatusForbidden,
	"ExecutionAlreadyExists":       http.StatusConflict,
	"ThrottlingException":          http.StatusTooManyRequests,
	executionLimitExceeded:         http.StatusTooManyRequests,
	"StateMachineDoesNotExist":     http.StatusServiceUnavailable,
	"StateMachineDeleting":         http.StatusServiceUnavailable,
	"StateMachineTypeNotSupported": http.StatusServiceUnavailable,
	"KmsAccessDeniedException":     http.StatusServiceUnavailable,
	"KmsInvalidStateException":     http.StatusServiceUnavailable,
	"KmsThrottlingException":       http.StatusServiceUnavailable,
}

func showToWebhookCaller(refusal *wire.Error, _ string) (any, int) {
	return refusal, cmp.Or(webhookStatuses[refusal.Code], refusal.Status)
}

// receiveWebhook reads the body before it looks for the webhook, so that no refusal tells whether there is one.
func (c *call) receiveWebhook() ([]byte, error) {
	if c.route = webhookRoute; c.request.Method != http.MethodPost {
		c.writer.Header().Set("Allow", http.MethodPost)
		return nil, refuseWith(http.StatusMethodNotAllowed, "MethodNotAllowed", "A webhook takes only POST")
	}
	return c.readBody()
}

func (c *call) postToWebhook(ctx context.Context, body []byte) (any, error) {
	name, w, err := c.authenticateWebhook(ctx, body)
	if err != nil {
		return nil, err
	}
	text, err := c.webhookInput(w, body)
	if err != nil {
		return nil, err
	}
	key := c.header.Get(cmp.Or(w.IdempotencyHeader, "Idempotency-Key"))
	start := wire.StartInput{MachineARN: w.MachineARN, Name: executionNameFor(key), Input: &text}
	c.cause = store.Cause{TriggerARN: name.String(), ID: start.Name}
	out, err := c.startForWebhook(ctx, w, start)
	c.options.Triggers.Note(name.String(), c.began, err)
	switch {
	case err != nil:
		return nil, err
	case w.Response != wire.WithOutput:
		return out, nil
	case out.Status != interp.Succeeded:
		return nil, refuseWith(http.StatusBadGateway, "ExecutionFailed", "The execution ended with the error "+orZero(out.Error))
	default:
		return jsontext.Value(out.Output), nil
	}
}

// authenticateWebhook finds the webhook that the path names, and makes it the caller if the request proves its secret.
func (c *call) authenticateWebhook(ctx context.Context, body []byte) (name arn.ARN, w webhook, err error) {
	account, rest, _ := strings.Cut(strings.TrimPrefix(c.request.URL.Path, webhookPath), "/")
	region, path, _ := strings.Cut(rest, "/")
	if c.scope, err = newScope(region, account); err != nil || len(account+path) > len(DefaultAccount)+maxWebhookName || !webhookName.MatchString(account+"/"+path) {
		return name, w, errNoWebhook
	}
	name = c.arn(webhookKind, path)
	c.permission.resource = name.String()

	t, err := c.store.Trigger(ctx, name.String())
	configured, isConfigured := c.webhooks[name]
	switch {
	case err != nil && !errors.Is(err, store.ErrNotFound):
	case isConfigured:
		t.Enabled = t.Enabled || err != nil // a replica with other settings may have deleted the record
		w, err = configured.read()
	case err != nil:
		err = errNoWebhook
	default:
		w, err = webhookOf(t)
	}
	if err != nil || w.Configured || !w.admits(c.header, body) {
		return name, w, cmp.Or[error](err, errNoWebhook)
	}
	c.caller = auth.Caller{Name: name.String(), Account: account}
	c.permission = permission{"states:" + startAction(w.WebhookSettings), w.MachineARN}
	if !t.Enabled {
		return name, w, refuseWith(http.StatusServiceUnavailable, "ServiceUnavailable", "The webhook is turned off")
	}
	return name, w, nil
}

func (w webhook) signatureHeader() string { return cmp.Or(w.SignatureHeader, "X-Hub-Signature-256") }

func (w webhook) admits(header http.Header, body []byte) bool {
	switch w.Auth {
	case wire.Public:
		return true
	case wire.HMAC:
		mac := hmac.New(sha256.New, []byte(w.Secret))
		mac.Write(body)
		given, sum := strings.TrimPrefix(header.Get(w.signatureHeader()), "sha256="), mac.Sum(nil)
		return sameSecret(strings.ToLower(given), hex.EncodeToString(sum)) || sameSecret(given, base64.StdEncoding.EncodeToString(sum))
	default:
		scheme, token, _ := strings.Cut(header.Get("Authorization"), " ")
		return strings.EqualFold(scheme, "Bearer") && sameSecret(token, w.Secret) || sameSecret(header.Get("X-Api-Key"), w.Secret)
	}
}

// sameSecret compares digests, so that its time shows neither a secret's bytes nor its length.
func sameSecret(given, secret string) bool {
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(secret))
	return hmac.Equal(a[:], b[:])
}

func (c *call) webhookInput(w webhook, body []byte) (string, error) {
	if !utf8.Valid(body) {
		return "", invalid("The request's body is not UTF-8")
	}
	if w.InputTemplate == "" {
		return cmp.Or(string(body), "{}"), nil
	}
	template, err := input.ForPipe(w.InputTemplate)
	if err != nil {
		return "", err
	}
	headers := url.Values{}
	for name, values := range c.header {
		headers[strings.ToLower(name)] = values
	}
	for _, private := range []string{"authorization", "proxy-authorization", "cookie", "x-api-key", strings.ToLower(w.signatureHeader())} {
		delete(headers, private)
	}
	request := value.NewObject(3).Set("body", string(body)).Set("headers", joined(headers)).Set("query", joined(c.request.URL.Query()))
	made, err := template.Apply(request, input.PipeNames{}, c.began, c.options.Limits.Payload())
	if err != nil {
		return "", invalid("%v", err)
	}
	return value.Format(made), nil
}

func joined(values url.Values) *value.Object {
	object := value.NewObject(len(values))
	for _, name := range slices.Sorted(maps.Keys(values)) {
		object.Set(strings.ToValidUTF8(name, "\uFFFD"), strings.ToValidUTF8(strings.Join(values[name], ","), "\uFFFD"))
	}
	return object
}

var plainKey = regexp.MustCompile(`^[\w.-]{1,72}$`)

// executionNameFor has a prefix, so that a webhook's caller cannot take the name of an execution that another trigger is to start.
func executionNameFor(idempotencyKey string) string {
	switch {
	case idempotencyKey == "":
		return ""
	case plainKey.MatchString(idempotencyKey):
		return "webhook-" + idempotencyKey
	default:
		sum := sha256.Sum256([]byte(idempotencyKey))
		return "webhook_" + hex.EncodeToString(sum[:])
	}
}

// startForWebhook answers a repeated request as it did the first, even if the execution has ended since.
func (c *call) startForWebhook(ctx context.Context, w webhook, start wire.StartInput) (wire.Execution, error) {
	if waitsForEnd(w.WebhookSettings) {
		return c.startSyncExecution(ctx, start)
	}
	out, err := c.startExecution(ctx, start)
	if refusal, ok := errors.AsType[*wire.Error](err); !ok || refusal.Code != "ExecutionAlreadyExists" {
		return out, err
	}
	first, readErr := c.store.Execution(ctx, c.startedARN)
	// A template may take in headers, which differ from one delivery to the next.
	if readErr == nil && first.Origin.Cause == c.cause && (first.Input == *start.Input || w.InputTemplate != "") {
		return wire.Execution{ARN: first.ARN, StartedAt: epoch(first.StartedAt)}, nil
	}
	return out, cmp.Or(readErr, err)
}

package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"golang.org/x/net/http/httpguts"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/integration/awsclient/model"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/trigger/input"
)

const (
	webhookKind arn.Kind = "webhook"

	maxWebhooks          = 1000
	maxWebhookName       = 200
	maxWebhookTemplate   = 8192
	minSecret, maxSecret = 16, 1024
)

// No segment begins with a dot, since clients resolve "." and "..".
var webhookName = regexp.MustCompile(`^\w[\w.-]*(/\w[\w.-]*)*$`)

// A webhook is the spec of its trigger.
type webhook struct {
	wire.WebhookSettings
	Secret string `json:"secret,omitzero"`
	// Configured marks the record that stands for a webhook of the settings file, so that it can be listed and turned off.
	Configured bool `json:"configured,omitzero"`
}

func webhookOf(t store.Trigger) (w webhook, err error) {
	err = json.Unmarshal(t.Spec, &w)
	return w, err
}

func checkWebhook(name string, s wire.WebhookSettings) error {
	isHeader := func(name string) bool { return name == "" || httpguts.ValidHeaderFieldName(name) }
	_, templateErr := input.ForPipe(s.InputTemplate)
	switch {
	case len(name) > maxWebhookName || !webhookName.MatchString(name):
		return fmt.Errorf("the name must be a path such as shop/orders, of at most %d letters, digits and _ . - /", maxWebhookName)
	case s.MachineARN == "" || strings.Contains(s.MachineARN, "#"):
		return errors.New("it must name a state machine, a version or an alias")
	case !slices.Contains([]wire.WebhookAuth{"", wire.Bearer, wire.HMAC, wire.Public}, s.Auth):
		return errors.New("auth must be bearer, hmac or public")
	case !slices.Contains([]wire.WebhookResponse{"", wire.WithStart, wire.WithExecution, wire.WithOutput}, s.Response):
		return errors.New("response must be start, execution or output")
	case s.SignatureHeader != "" && s.Auth != wire.HMAC:
		return errors.New("a signature header needs auth to be hmac")
	case !isHeader(s.SignatureHeader) || !isHeader(s.IdempotencyHeader):
		return errors.New("the name of a header is not valid")
	case len(s.InputTemplate) > maxWebhookTemplate:
		return fmt.Errorf("the input template is longer than %d bytes", maxWebhookTemplate)
	default:
		return templateErr
	}
}

func checkSecret(secret string) error {
	if len(secret) < minSecret || len(secret) > maxSecret {
		return fmt.Errorf("the secret must have from %d to %d bytes", minSecret, maxSecret)
	}
	return nil
}

func waitsForEnd(s wire.WebhookSettings) bool {
	return cmp.Or(s.Response, wire.WithStart) != wire.WithStart
}

// startAction is what a webhook does to its machine.
func startAction(s wire.WebhookSettings) string {
	if waitsForEnd(s) {
		return "StartSyncExecution"
	}
	return "StartExecution"
}

var pathShape = &model.Shape{Kind: model.String, Pattern: `[\w./-]*`}

func webhookShape() *model.Shape {
	return &model.Shape{Kind: model.Structure, Members: []*model.Member{
		{Name: "name", Shape: pathShape, Required: true},
		{Name: "stateMachineArn", Shape: shapeNamed("Arn")},
		{Name: "tags", Shape: shapeNamed("TagList")},
	}}
}

func listWebhooksShape() *model.Shape {
	return &model.Shape{Kind: model.Structure, Members: []*model.Member{
		{Name: "namePrefix", Shape: pathShape},
		{Name: "maxResults", Shape: shapeNamed("PageSize")},
		{Name: "nextToken", Shape: shapeNamed("PageToken")},
	}}
}

func onWebhook(s scope, in wire.WebhookName) requirement {
	return requirement{resource: s.arn(webhookKind, in.Name).String()}
}

// toPutWebhook requires what the webhook will do, since it has no role.
func toPutWebhook(s scope, in wire.PutWebhookInput) requirement {
	r := about(in.MachineARN)
	r.resource, r.more = s.arn(webhookKind, in.Name).String(), []permission{{"states:" + startAction(in.WebhookSettings), r.resource}}
	return r
}

func toDescribeWebhook(s scope, in wire.DescribeWebhookInput) requirement {
	return onWebhook(s, in.WebhookName).alsoIf(in.RevealSecret, "RevealSecrets")
}

func toListWebhooks(s scope, _ wire.ListWebhooksInput) requirement {
	return onWebhook(s, wire.WebhookName{Name: "*"})
}

// checkPutWebhook reads no record.
func (c *call) checkPutWebhook(in wire.PutWebhookInput) (tags store.Tags, err error) {
	if err = checkWebhook(in.Name, in.WebhookSettings); err == nil && in.Secret != "" {
		err = checkSecret(in.Secret)
	}
	if err != nil {
		return nil, invalid("Invalid webhook: %v", err)
	}
	tags, err = parseTags(in.Tags)
	return tags, cmp.Or(err, c.refuseConfigured(c.arn(webhookKind, in.Name)))
}

func (c *call) putWebhook(ctx context.Context, in wire.PutWebhookInput) (out wire.Webhook, err error) {
	tags, err := c.checkPutWebhook(in)
	if err := cmp.Or(err, c.checkWebhookMachine(ctx, in.WebhookSettings)); err != nil {
		return out, err
	}
	name := c.arn(webhookKind, in.Name)
	t, err := c.saveWebhook(ctx, name, tags, func(old *webhook) (webhook, error) {
		w := webhook{WebhookSettings: in.WebhookSettings, Secret: in.Secret}
		if old != nil {
			w.Secret = cmp.Or(w.Secret, old.Secret)
		}
		w.Secret = cmp.Or(w.Secret, rand.Text())
		return w, nil
	})
	if err == nil && len(tags) > 0 {
		err = c.store.Retag(ctx, store.TriggerTags(t.ARN), tags, nil)
	}
	if err != nil {
		return out, explain(err, name)
	}
	return c.showWebhook(ctx, t, false)
}

func (c *call) checkWebhookMachine(ctx context.Context, s wire.WebhookSettings) error {
	start, _, err := c.prepareStart(ctx, wire.StartInput{MachineARN: s.MachineARN})
	if err == nil && waitsForEnd(s) && start.Revision.Type != store.Express {
		return invalid("Invalid webhook: only an Express state machine can answer with its %s", s.Response)
	}
	return err
}

// saveWebhook inserts or updates a webhook's record. The old spec is nil for a new one.
func (s *Server) saveWebhook(ctx context.Context, name arn.ARN, tags store.Tags, change func(old *webhook) (webhook, error)) (t store.Trigger, err error) {
	err = s.store.Write(ctx, func(tx *store.Tx) (err error) {
		var old *webhook
		if t, err = tx.LockTrigger(name.String()); err == nil {
			old = new(webhook)
			err = json.Unmarshal(t.Spec, old)
		} else if errors.Is(err, store.ErrNotFound) {
			t, err = store.Trigger{ARN: name.String(), Kind: store.Webhook, Name: name.Name(), Enabled: true}, nil
		}
		if err != nil {
			return err
		}
		w, err := change(old)
		if err != nil {
			return err
		}
		if t.Spec = encodeSpec(w); old != nil {
			return tx.UpdateTrigger(&t)
		}
		if err = insertWithin(tx, &t, tags, maxWebhooks, quotaExceeded); errors.Is(err, store.ErrTriggerExists) {
			return store.ErrRaced
		}
		return err
	})
	return t, err
}

func (c *call) describeWebhook(ctx context.Context, in wire.DescribeWebhookInput) (out wire.Webhook, err error) {
	name := c.arn(webhookKind, in.Name)
	t, err := c.store.Trigger(ctx, name.String())
	if err != nil {
		return out, explain(err, name)
	}
	c.showsPayloads = in.RevealSecret
	return c.showWebhook(ctx, t, in.RevealSecret)
}

func (c *call) showWebhook(ctx context.Context, t store.Trigger, revealSecret bool) (wire.Webhook, error) {
	w, err := webhookOf(t)
	tags, tagsErr := c.store.Tags(ctx, store.TriggerTags(t.ARN))
	out := wire.Webhook{
		WebhookName: wire.WebhookName{Name: t.Name}, WebhookSettings: w.WebhookSettings, ARN: t.ARN,
		Path: pathOfWebhook(t), Enabled: t.Enabled, Configured: w.Configured, Tags: tagList(tags),
	}
	if revealSecret && w.Auth != wire.Public {
		out.Secret = w.Secret
	}
	return out, cmp.Or(err, tagsErr)
}

func pathOfWebhook(t store.Trigger) string {
	return webhookPath + arn.Of(t.ARN).Account + "/" + arn.Of(t.ARN).Region + "/" + t.Name
}

func summarizeWebhook(t store.Trigger) (firesOn string, targetARNs []string, err error) {
	w, err := webhookOf(t)
	return "POST " + pathOfWebhook(t), []string{w.MachineARN}, err
}

func (c *call) listWebhooks(ctx context.Context, in wire.ListWebhooksInput) (out wire.Webhooks, err error) {
	filter := store.TriggerFilter{Kind: store.Webhook, NamePrefix: in.NamePrefix}
	out.Webhooks, out.NextToken, err = pageOfTriggers(ctx, c, filter, in.Page, func(t store.Trigger) (wire.Webhook, error) {
		shown, err := c.showWebhook(ctx, t, false)
		if errors.Is(err, store.ErrNotFound) { // it has just been deleted
			err = errLeftOut
		}
		return shown, err
	})
	return out, err
}

func (c *call) deleteWebhook(ctx context.Context, in wire.WebhookName) (out wire.Empty, err error) {
	name := c.arn(webhookKind, in.Name)
	if err := c.refuseConfigured(name); err != nil {
		return out, err
	}
	return out, c.store.Write(ctx, func(tx *store.Tx) error {
		return tx.DeleteTrigger(store.Trigger{ARN: name.String(), Kind: store.Webhook})
	})
}

package api

import (
	"context"
	"errors"
	"fmt"

	"go.uber.org/zap"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/secret"
	"github.com/stepstead/stepstead/internal/store"
)

// A ConfiguredWebhook is an entry of the settings file. Its MachineARN may be only a name, in the default account and region.
type ConfiguredWebhook struct {
	wire.WebhookSettings `koanf:",squash"`
	Secret               secret.Value `koanf:"secret"`
}

// Validate checks all but the secret's text, which only a process that serves the API can read.
func (w ConfiguredWebhook) Validate(name string) error {
	machine, err := arn.Parse(w.MachineARN)
	switch {
	case err == nil && (machine.Service != "states" || machine.Kind() != arn.StateMachine):
		return errors.New("machine must be the name or the ARN of a state machine")
	case w.Auth == wire.Public && w.Secret != secret.Value{}:
		return errors.New("a public webhook has no secret")
	case w.Auth != wire.Public && !w.Secret.IsSecret():
		return errors.New("secret must be {env: NAME} or {file: PATH}, unless auth is public")
	default:
		return checkWebhook(name, w.WebhookSettings)
	}
}

// read returns the webhook with its present secret.
func (w ConfiguredWebhook) read() (webhook, error) {
	text, err := new(secret.Keeper).Read(w.Secret)
	if err == nil && w.Auth != wire.Public {
		err = checkSecret(text)
	}
	return webhook{WebhookSettings: w.WebhookSettings, Secret: text}, err
}

// webhooksByARN completes the machines' names. A webhook is in the account and the region of its machine.
func webhooksByARN(options Options) map[arn.ARN]ConfiguredWebhook {
	home, _ := newScope(defaultRegion, options.Account) // the region is valid
	byARN := map[arn.ARN]ConfiguredWebhook{}
	for name, w := range options.Webhooks {
		w.MachineARN = home.machineARN(w.MachineARN)
		byARN[arn.Of(w.MachineARN).Named(webhookKind, name)] = w
	}
	return byARN
}

func (s *Server) refuseConfigured(name arn.ARN) error {
	if _, ok := s.webhooks[name]; ok {
		return refuse("ConflictException", "The webhook '%s' is in the settings file, and can be changed only there", name.Name())
	}
	return nil
}

// RegisterWebhooks gives each configured webhook a record, and deletes the records of those that were
// removed. One that is turned off keeps its record, so that a replica with other settings cannot turn it on.
func (s *Server) RegisterWebhooks(ctx context.Context) error {
	for name, configured := range s.webhooks {
		if _, err := configured.read(); err != nil {
			s.options.Logger.Warn("a webhook fails every request until its secret can be read", zap.String("webhook", name.Name()), zap.Error(err))
		}
		_, err := s.saveWebhook(ctx, name, nil, func(old *webhook) (webhook, error) {
			if old != nil && !old.Configured {
				return *old, errors.New("a webhook of that name was created through the API")
			}
			return webhook{WebhookSettings: configured.WebhookSettings, Configured: true}, nil
		})
		if err != nil {
			return fmt.Errorf("webhooks[%s]: %w", name.Name(), err)
		}
	}
	for page := (store.Page{Limit: wire.MaxPageSize}); ; {
		found, next, err := s.store.Triggers(ctx, store.TriggerFilter{Kind: store.Webhook}, page)
		for _, t := range found {
			_, remains := s.webhooks[arn.Of(t.ARN)]
			if w, _ := webhookOf(t); err == nil && w.Configured && t.Enabled && !remains {
				err = s.store.Write(ctx, func(tx *store.Tx) error { return tx.DeleteTrigger(t) })
			}
		}
		if page.After = next; err != nil || next == (store.Position{}) {
			return err
		}
	}
}

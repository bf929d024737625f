package api

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/trigger"
)

const (
	maxBuses = 1000

	eventsNotFound = "ResourceNotFoundException"
	eventsExists   = "ResourceAlreadyExistsException"
	eventsLimit    = "LimitExceededException"
)

// busSpec is the specification of a bus.
type busSpec struct {
	Description string `json:"description,omitzero"`
}

// busARN reads a bus's name or ARN. The default bus needs neither.
func (s scope) busARN(text string) string {
	if strings.HasPrefix(text, "arn:") {
		return text
	}
	return trigger.BusARN(s.place(), cmp.Or(text, trigger.DefaultBus))
}

// findBus returns a bus of the call's own account and region.
func (c *call) findBus(reader store.Reader, busARN string) (store.Trigger, error) {
	if busARN != c.busARN(trigger.BusName(busARN)) {
		return store.Trigger{}, refuse(eventsNotFound, "Event bus %s is not in the account and the region of the request.", busARN)
	}
	bus, err := trigger.FindBus(reader, busARN)
	if errors.Is(err, store.ErrNotFound) {
		return bus, refuse(eventsNotFound, "Event bus %s does not exist.", trigger.BusName(busARN))
	}
	return bus, err
}

func (c *call) bus(ctx context.Context, text string) (store.Trigger, error) {
	return store.WithKeys(ctx, c.store, func(q store.Reader) (store.Trigger, error) { return c.findBus(q, c.busARN(text)) })
}

func (c *call) storeDefaultBus(ctx context.Context) error {
	return c.storeDefault(ctx, store.Trigger{ARN: c.busARN(trigger.DefaultBus), Kind: store.Bus, Name: trigger.DefaultBus, Spec: []byte("{}")})
}

func (c *call) createEventBus(ctx context.Context, in wire.CreateEventBusInput) (out wire.CreatedEventBus, err error) {
	tags, err := parseEventsTags(in.Tags)
	switch {
	case err != nil:
		return out, err
	case strings.Contains(in.Name, "/"):
		return out, invalid("Event bus name must not contain '/'.")
	}
	bus := store.Trigger{ARN: c.busARN(in.Name), Kind: store.Bus, Name: in.Name, Spec: encodeSpec(busSpec{in.Description})}
	err = store.ErrTriggerExists
	if in.Name != trigger.DefaultBus {
		err = c.store.Write(ctx, func(tx *store.Tx) error { return insertWithin(tx, &bus, tags, maxBuses, eventsLimit) })
	}
	if errors.Is(err, store.ErrTriggerExists) {
		return out, refuse(eventsExists, "Event bus %s already exists.", in.Name)
	}
	return wire.CreatedEventBus{ARN: bus.ARN, Description: in.Description}, err
}

func showBus(bus store.Trigger) (wire.EventBus, error) {
	var spec busSpec
	err := json.Unmarshal(bus.Spec, &spec)
	return wire.EventBus{
		ARN: bus.ARN, Name: bus.Name, Description: spec.Description, CreationTime: epoch(bus.CreatedAt), LastModifiedTime: epoch(bus.UpdatedAt),
	}, err
}

func (c *call) describeEventBus(ctx context.Context, in wire.EventsName) (wire.EventBus, error) {
	bus, err := c.bus(ctx, in.Name)
	if err != nil {
		return wire.EventBus{}, err
	}
	return showBus(bus)
}

func (c *call) updateEventBus(ctx context.Context, in wire.UpdateEventBusInput) (out wire.EventBus, err error) {
	if err := c.storeDefaultBus(ctx); err != nil {
		return out, err
	}
	var bus store.Trigger
	err = c.store.Write(ctx, func(tx *store.Tx) (err error) {
		if bus, err = c.findBus(tx.Reader, c.busARN(in.Name)); err != nil || in.Description == nil {
			return err
		}
		bus.Spec = encodeSpec(busSpec{*in.Description})
		return tx.UpdateTrigger(&bus)
	})
	if err != nil {
		return out, err
	}
	return showBus(bus)
}

func (c *call) deleteEventBus(ctx context.Context, in wire.EventsName) (out wire.Empty, err error) {
	if in.Name == trigger.DefaultBus {
		return out, invalid("Cannot delete event bus default.")
	}
	return out, c.store.Write(ctx, func(tx *store.Tx) error {
		bus, err := tx.LockTrigger(c.busARN(in.Name))
		if errors.Is(err, store.ErrNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		if rules, err := tx.CountTriggers(store.TriggerFilter{Scope: c.stored(), Kind: store.Rule, Parent: bus.Name}); rules > 0 || err != nil {
			return cmp.Or[error](err, invalid("Event bus %s cannot be deleted, since it has rules.", bus.Name))
		}
		return tx.DeleteTrigger(bus)
	})
}

func (c *call) listEventBuses(ctx context.Context, in wire.ListEventBusesInput) (out wire.EventsListing, err error) {
	if err := c.storeDefaultBus(ctx); err != nil {
		return out, err
	}
	out.EventBuses, out.NextToken, err = pageOfTriggers(ctx, c, store.TriggerFilter{Kind: store.Bus, NamePrefix: in.NamePrefix}, eventsPage(in.EventsPage), showBus)
	return out, err
}

func eventsPage(in wire.EventsPage) wire.Page {
	return wire.Page{MaxResults: in.Limit, NextToken: in.NextToken}
}

package api

import (
	"cmp"
	"context"
	"errors"

	"github.com/go-json-experiment/json"

	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/trigger"
)

// maxDestinations is AWS's limit.
const maxDestinations = 3000

func (s scope) destinationARN(name string) string { return trigger.DestinationARN(s.place(), name) }

// applyDestination writes over a record's specification those of the settings that are given.
func (c *call) applyDestination(record *store.Trigger, in wire.APIDestinationSettings) error {
	var old trigger.APIDestination
	if err := json.Unmarshal(record.Spec, &old); err != nil {
		return err
	}
	destination := trigger.APIDestination{
		Description: *cmp.Or(in.Description, &old.Description), ConnectionARN: cmp.Or(in.ConnectionARN, old.ConnectionARN),
		Endpoint: cmp.Or(in.Endpoint, old.Endpoint), Method: cmp.Or(in.Method, old.Method),
		PerSecond: cmp.Or(in.PerSecond, old.PerSecond, wire.DefaultDestinationRate),
	}
	if err := c.options.Triggers.CheckDestination(record.ARN, destination); err != nil {
		return invalid("%v", err)
	}
	record.Spec = encodeSpec(destination)
	return nil
}

func showDestination(record store.Trigger) (wire.APIDestination, error) {
	var d trigger.APIDestination
	err := json.Unmarshal(record.Spec, &d)
	settings := wire.APIDestinationSettings{Name: record.Name, ConnectionARN: d.ConnectionARN, Endpoint: d.Endpoint, Method: d.Method, PerSecond: d.PerSecond}
	if d.Description != "" {
		settings.Description = &d.Description
	}
	return wire.APIDestination{
		ARN: record.ARN, State: "ACTIVE", APIDestinationSettings: settings, CreationTime: epoch(record.CreatedAt), LastModifiedTime: epoch(record.UpdatedAt),
	}, err
}

// answerDestination shows an API destination, unless there is an error to explain.
func answerDestination(name string, record store.Trigger, err error) (wire.APIDestination, error) {
	switch {
	case errors.Is(err, store.ErrNotFound):
		return wire.APIDestination{}, refuse(eventsNotFound, "An api-destination '%s' does not exist.", name)
	case errors.Is(err, store.ErrTriggerExists):
		return wire.APIDestination{}, refuse(eventsExists, "An api-destination '%s' already exists.", name)
	case err != nil:
		return wire.APIDestination{}, err
	default:
		return showDestination(record)
	}
}

func (c *call) createAPIDestination(ctx context.Context, in wire.APIDestinationSettings) (wire.APIDestination, error) {
	record := store.Trigger{ARN: c.destinationARN(in.Name), Kind: store.APIDestination, Name: in.Name, Spec: []byte("{}")}
	tags, err := parseEventsTags(in.Tags)
	if err = cmp.Or(err, c.applyDestination(&record, in)); err == nil {
		err = c.store.Write(ctx, func(tx *store.Tx) error { return insertWithin(tx, &record, tags, maxDestinations, eventsLimit) })
	}
	return answerDestination(in.Name, record, err)
}

func (c *call) describeAPIDestination(ctx context.Context, in wire.EventsName) (wire.APIDestination, error) {
	record, err := c.store.Trigger(ctx, c.destinationARN(in.Name))
	return answerDestination(in.Name, record, err)
}

func (c *call) updateAPIDestination(ctx context.Context, in wire.APIDestinationSettings) (wire.APIDestination, error) {
	var record store.Trigger
	err := c.store.Write(ctx, func(tx *store.Tx) (err error) {
		if record, err = tx.LockTrigger(c.destinationARN(in.Name)); err != nil {
			return err
		}
		if err := c.applyDestination(&record, in); err != nil {
			return err
		}
		return tx.UpdateTrigger(&record)
	})
	return answerDestination(in.Name, record, err)
}

func (c *call) deleteAPIDestination(ctx context.Context, in wire.EventsName) (wire.Empty, error) {
	var record store.Trigger
	err := c.store.Write(ctx, func(tx *store.Tx) (err error) {
		if record, err = tx.LockTrigger(c.destinationARN(in.Name)); err != nil {
			return err
		}
		return tx.DeleteTrigger(record)
	})
	_, err = answerDestination(in.Name, record, err)
	return wire.Empty{}, err
}

func (c *call) listAPIDestinations(ctx context.Context, in wire.ListAPIDestinationsInput) (out wire.EventsListing, err error) {
	filter := store.TriggerFilter{Kind: store.APIDestination, NamePrefix: in.NamePrefix}
	out.APIDestinations, out.NextToken, err = pageOfTriggers(ctx, c, filter, eventsPage(in.EventsPage), func(record store.Trigger) (wire.APIDestination, error) {
		shown, err := showDestination(record)
		if in.ConnectionARN != "" && in.ConnectionARN != shown.ConnectionARN {
			err = cmp.Or(err, errLeftOut)
		}
		return shown, err
	})
	return out, err
}

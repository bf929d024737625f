package trigger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/trigger/input"
	"github.com/stepstead/stepstead/internal/trigger/pattern"
)

// This file takes a pipe's messages through its filters, its enrichment and its target.

// errDeliveredMeanwhile undoes a start of which another reader has just delivered a message.
// The rest of the batch comes again, and that message is then left out.
var errDeliveredMeanwhile = errors.New("a message has been delivered by another reader")

// deliver returns the messages that are to be deleted, and the first error of the others.
func (p *runningPipe) deliver(ctx context.Context, received []message) (settled []message, firstErr error) {
	delivered, err := p.store.Read(ctx).DeliveredMessages(keysOf(received))
	if err != nil {
		return nil, err
	}
	var pending []message
	for _, m := range received {
		if !delivered[m.key] && p.prepare(&m) {
			pending = append(pending, m)
		} else {
			settled = append(settled, m)
		}
	}
	// No message may overtake one of its group that has failed.
	failedGroups := map[string]bool{}
	isHeldBack := func(m message) bool { return m.group != "" && failedGroups[m.group] }
	for len(pending) > 0 {
		batch := p.firstBatch(pending)
		failed, err := p.send(ctx, batch)
		for _, m := range batch {
			if failed(m) {
				failedGroups[m.group] = true
			} else if !isHeldBack(m) {
				settled = append(settled, m)
			}
		}
		pending, firstErr = slices.DeleteFunc(pending[len(batch):], isHeldBack), cmp.Or(firstErr, err)
	}
	return settled, firstErr
}

// firstBatch returns as many of the first messages as can be sent together. One that has an error stands alone.
func (p *runningPipe) firstBatch(messages []message) []message {
	if p.Enrichment == "" && !p.Target.TakesBatches() {
		return messages[:1]
	}
	size := len("[")
	for i, m := range messages {
		if size += m.size + len(","); m.err != nil || size > p.options.Limits.Payload() {
			return messages[:max(i, 1)]
		}
	}
	return messages
}

func keysOf(messages []message) []string {
	keys := make([]string, len(messages))
	for i, m := range messages {
		keys[i] = m.key
	}
	return keys
}

// prepare makes a message's item or sets its error, unless the filters leave the message out.
func (p *runningPipe) prepare(m *message) (wanted bool) {
	if len(p.filters) > 0 {
		event, err := pattern.ParseEvent([]byte(value.Format(input.WithParsedBody(m.record))))
		if err != nil {
			m.err = permanent(invalidJSON, "The message cannot be filtered: %v", err)
			return true
		}
		if !slices.ContainsFunc(p.filters, func(filter *pattern.Pattern) bool { return filter.Matches(event) }) {
			return false
		}
	}
	template := p.template
	if p.Enrichment != "" {
		template = p.enrichmentTemplate
	}
	m.item, m.err = p.transform(template, m.record)
	m.size = len(value.Format(m.item))
	return true
}

func (p *runningPipe) transform(template input.Pipe, record any) (any, error) {
	item, err := template.Apply(record, p.names, p.store.Now(), p.options.Limits.Payload())
	if err != nil {
		return nil, permanent(invalidParameter, "The input template cannot be applied: %v", err)
	}
	return item, nil
}

// send delivers one batch, and says which of its messages the error is about.
func (p *runningPipe) send(ctx context.Context, batch []message) (failed func(message) bool, err error) {
	firedAt := p.store.Now()
	defer func() {
		if !errors.Is(err, errDeliveredMeanwhile) {
			p.Note(p.names.ARN, firedAt, err)
		}
	}()
	result, err := p.sendItems(ctx, batch)
	if err != nil {
		return func(message) bool { return true }, err
	}
	// A target that is waited for may name the messages that it could not handle.
	failures, _ := value.Member[[]any](result, "batchItemFailures")
	named := map[string]bool{}
	for _, failure := range failures {
		named[textOf(failure, "itemIdentifier")] = true
	}
	known := 0
	for _, m := range batch {
		if named[m.id] {
			known++
		}
	}
	if len(named) > 0 {
		err = permanent(errorFromTarget, "The target returned batchItemFailures.")
	}
	return func(m message) bool { return named[m.id] || known < len(named) }, err
}

// sendItems returns the target's result, if it waits for one.
func (p *runningPipe) sendItems(ctx context.Context, batch []message) (result any, err error) {
	keys, records, items := keysOf(batch), make([]any, len(batch)), make([]any, len(batch))
	for i, m := range batch {
		if m.err != nil {
			return nil, m.err
		}
		records[i], items[i] = m.record, m.item
	}
	// The delivery's id, and so the execution's name, follows from the messages.
	v := Delivery{Cause: store.Cause{TriggerARN: p.names.ARN, ID: batch[0].id}, Target: p.Target, patience: pipePatience}
	v.Target.ID = uuid.NewSHA1(uuid.NameSpaceURL, []byte(strings.Join(keys, " "))).String()
	if p.Enrichment != "" {
		if records, items, err = p.enrich(ctx, v, items); err != nil || len(items) == 0 {
			return nil, err
		}
	}
	record := func(tx *store.Tx) error {
		allNew, err := tx.RecordMessages(keys)
		if err == nil && !allNew {
			return errDeliveredMeanwhile
		}
		return err
	}
	if p.Target.TakesBatches() {
		if v.Payload = value.Format(items); p.Waits {
			return p.invoke(ctx, v)
		}
		_, err = p.attempt(ctx, &v, record)
		return nil, err
	}
	for i := 0; i < len(items) && err == nil; i++ {
		one, alsoWrite := v, record
		one.Target, one.Payload = v.Target.FilledFrom(input.WithParsedBody(records[i])), value.AsText(items[i])
		if one.Target.Source == "" && v.Target.Source != "" { // or the item would pass for a whole event
			return nil, permanent(invalidParameter, "The path of the event's Source finds nothing in the message.")
		}
		if one.Target.ID += fmt.Sprint("/", i); i < len(items)-1 {
			alsoWrite = func(*store.Tx) error { return nil }
		}
		_, err = p.attempt(ctx, &one, alsoWrite)
	}
	return nil, err
}

// enrich returns what the enrichment makes of a batch, before and after the target's input template.
func (p *runningPipe) enrich(ctx context.Context, v Delivery, batch []any) (records, items []any, err error) {
	v.Target, v.Payload = Target{ID: v.Target.ID + "/enrichment", ARN: p.Enrichment, RoleARN: v.Target.RoleARN}, value.Format(batch)
	result, err := p.invoke(ctx, v)
	if err != nil {
		return nil, nil, fmt.Errorf("the enrichment: %w", err)
	}
	// As on AWS, an empty result drops the batch.
	records, isArray := result.([]any)
	if !isArray && !slices.Contains([]string{"", "{}"}, value.AsText(result)) {
		records = []any{result}
	}
	for _, record := range records {
		item, err := p.transform(p.template, record)
		if err != nil {
			return nil, nil, err
		}
		items = append(items, item)
	}
	return records, items, nil
}

// invoke runs a function or an Express machine, and returns its result.
func (d *Dispatcher) invoke(ctx context.Context, v Delivery) (any, error) {
	if v.Target.Kind() == ToFunction {
		parameters := value.NewObject(2).Set("FunctionName", v.Target.ARN).Set("Payload", value.FromText(v.Payload))
		reply, err := d.submit(ctx, &v, request{"lambda:invoke", v.Target.ARN, parameters})
		object, _ := reply.(*value.Object)
		result, _ := object.Get("Payload")
		return result, err
	}
	executionARN, result, err := d.execute(ctx, &v)
	if err != nil {
		return nil, err
	}
	if result.Status != interp.Succeeded {
		name, _ := result.Failure.Parts()
		return nil, permanent(errorFromTarget, "The execution %s ended with the error %.256s.", executionARN, name)
	}
	return result.Output.Value(), nil
}

package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/store"
)

// A bulk action calls the API for each execution, so each is authorized, throttled and audited as the
// creator's own call. Each call is safe to repeat: a redrive has a client token, and a rerun a fixed name.

const (
	// A turn acts on what the rate allows in turnLength, but on at least one and at most actsPerTurn.
	turnLength              = 100 * time.Millisecond
	actsPerTurn, actsAtOnce = 100, 16
	// actTimeout is well below the life of a redrive's client token.
	actTimeout = time.Minute
	// After maxStalls turns in a row have met a fault, a fault of the server counts as the execution's own.
	maxStalls = 10
)

var (
	errRedrivenSince = refuse("ConflictException", "It has been redriven since it was counted")
	errClosedSince   = refuse("ConflictException", "It has ended since it was counted")
	errGoneSince     = refuse("ConflictException", "It has been deleted since it was counted")
)

// actOnSome begins with the items that were counted last, which are the oldest executions.
func (c *call) actOnSome(ctx context.Context, t *turn) error {
	a, pause := &t.after, time.Duration(t.after.PauseNanos)
	items, _, err := c.store.Read(ctx).BulkItems(a.ID, false, store.Page{Limit: min(max(1, int(turnLength/pause)), actsPerTurn)})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), actTimeout)
	defer cancel()
	t.next = time.Now().Add(time.Duration(len(items)) * pause)
	errs := make([]error, len(items))
	var acting errgroup.Group
	acting.SetLimit(actsAtOnce)
	for i, item := range items {
		acting.Go(func() error {
			errs[i] = c.actOn(ctx, a, item)
			return nil
		})
	}
	_ = acting.Wait() // each has its own error

	for i, item := range items {
		if errs[i] == nil {
			a.Done, t.done = a.Done+1, append(t.done, item.Ordinal)
			continue
		}
		refusal := c.refusalOf(errs[i])
		if givenUp := refusal.Status == http.StatusInternalServerError && a.Stalls >= maxStalls; isTemporary(refusal) && !givenUp {
			a.Problem = refusal.Message
			continue
		}
		item.Reason = c.reasonToKeep(ctx, item, refusal)
		a.Skipped, t.saved = a.Skipped+1, append(t.saved, item)
	}
	if a.Stalls++; a.Problem == "" {
		a.Stalls = 0
	} else {
		t.next = t.next.Add(bulkPoll)
	}
	if len(items) == 0 || a.Pending() == 0 {
		a.Status, a.Skipped = wire.BulkDone, a.Total-a.Done // an execution that is deleted takes its item with it
	}
	return nil
}

// reasonToKeep leaves out a message that may quote what a machine's own key seals.
func (c *call) reasonToKeep(ctx context.Context, item store.BulkItem, refusal *wire.Error) string {
	if refusal.Code == "ExecutionNotRedrivable" {
		if e, err := c.store.ExecutionMetadata(ctx, item.ARN); err != nil || e.Revision.HasOwnKey() {
			return "Execution Not Redrivable: redrive it by itself to see why"
		}
	}
	return refusal.Message
}

func (c *call) actOn(ctx context.Context, a *bulkAction, item store.BulkItem) error {
	e, err := store.WithKeys(ctx, c.store, func(q store.Reader) (*store.Execution, error) { return q.ExecutionMetadata(item.ExecutionID) })
	if errors.Is(err, store.ErrNotFound) {
		return errGoneSince
	} else if err != nil {
		return err
	}
	// The API takes an ARN, which a machine that was created again may have given to another execution.
	if id, err := c.store.Read(ctx).ExecutionID(e.ARN); id != e.ExecutionID {
		return cmp.Or[error](ignoreNotFound(err), errGoneSince)
	}
	client := localClient{server: c.Server, origin: c.request, caller: c.caller, region: c.region, bulkActionID: a.ID}
	switch a.Action {
	case wire.BulkStop:
		return c.stopItem(ctx, client, e, item)
	case wire.BulkRerun:
		return c.rerunItem(ctx, client, a, e, item)
	default:
		return c.redriveItem(ctx, client, a, e, item)
	}
}

func (c *call) redriveItem(ctx context.Context, client wire.Client, a *bulkAction, e *store.Execution, item store.BulkItem) (err error) {
	token := a.ID[len(a.ID)-bulkIDLength:]
	switch {
	case e.Redrives != item.Redrives: // perhaps by a turn that was lost
		if _, err = c.store.Read(ctx).RedrivenWith(e, token, time.Time{}); errors.Is(err, store.ErrNotFound) {
			err = errRedrivenSince
		}
	case a.Revision == "":
		_, err = wire.RedriveExecution.Call(ctx, client, wire.RedriveInput{ExecutionARN: item.ARN, ClientToken: token})
	default:
		_, err = wire.RedriveOnRevision.Call(ctx, client, wire.RedriveOnRevisionInput{ExecutionARN: item.ARN, Revision: a.Revision, ClientToken: token})
	}
	return err
}

func (c *call) stopItem(ctx context.Context, client wire.Client, e *store.Execution, item store.BulkItem) error {
	if e.Redrives != item.Redrives {
		return errRedrivenSince
	}
	if _, err := wire.StopExecution.Call(ctx, client, wire.StopInput{ExecutionARN: item.ARN}); err != nil {
		return err
	}
	// A stop that comes too late is no error.
	stopped, err := c.store.Read(ctx).Summary(e.ExecutionID)
	if err == nil && stopped.Status != interp.Aborted {
		return errClosedSince
	}
	return ignoreNotFound(err)
}

func (c *call) rerunItem(ctx context.Context, client wire.Client, a *bulkAction, e *store.Execution, item store.BulkItem) error {
	const kept = 55 // of the earlier name, so that the new one has at most 80 characters
	earlier := arn.Of(item.ARN)
	earlierName, _, _ := strings.Cut(earlier.Qualifier(), ":")
	name := fmt.Sprintf("%.*s-%s-%d", kept, earlierName, a.ID[len(a.ID)-bulkIDLength:], item.Ordinal)
	if _, err := c.store.Read(ctx).ExecutionID(earlier.Machine().With(arn.Execution, name).String()); !errors.Is(err, store.ErrNotFound) {
		return err // nil if a turn that was lost has started it
	}
	if e.Redrives != item.Redrives {
		return errRedrivenSince
	}
	_, err := wire.RerunExecution.Call(ctx, client, wire.RerunInput{ExecutionARN: item.ARN, Name: name, Revision: a.Revision})
	if refusal, ok := errors.AsType[*wire.Error](err); ok && refusal.Code == "ExecutionAlreadyExists" {
		return nil
	}
	return err
}

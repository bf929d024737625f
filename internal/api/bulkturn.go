package api

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/auth"
	"github.com/stepstead/stepstead/internal/chore"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/store"
)

// A bulk action goes on in short turns, which any server may take: a page of its count, or a few of its executions.
// A turn is saved only if no other has been since it began. One that is lost is taken again, which is safe (bulkitem.go).

const (
	// turnClaim is how long other servers leave an action to the one that has begun a turn.
	turnClaim = 10 * time.Second
	// bulkPoll is how soon a server notices what another has left, and the pause after a turn that met a fault.
	bulkPoll = time.Second
)

// RunBulkActions takes turns until ctx ends. It is for a server that has the access keys.
func (s *Server) RunBulkActions(ctx context.Context) {
	chore.Every(ctx, bulkPoll, s.options.Logger, "go on with a bulk action", func(ctx context.Context) error {
		for ctx.Err() == nil {
			id, dueAt, err := s.store.NextBulkAction(ctx)
			wait := min(time.Until(dueAt), bulkPoll)
			if errors.Is(err, store.ErrNotFound) {
				wait, err = bulkPoll, nil
			} else if err == nil && wait <= 0 {
				err = s.takeTurn(ctx, id, dueAt)
			}
			if err != nil {
				return err
			}
			select {
			case <-time.After(wait):
			case <-s.bulkActionDue:
			case <-ctx.Done():
			}
		}
		return nil
	})
}

func (s *Server) wakeBulkActions() {
	select {
	case s.bulkActionDue <- struct{}{}:
	default:
	}
}

// A turn is what one turn has done, to be saved.
type turn struct {
	// after is the action as the turn leaves it.
	after bulkAction
	// saved has the items that were counted or skipped.
	saved []store.BulkItem
	done  []int64
	next  time.Time
}

func (s *Server) takeTurn(ctx context.Context, id string, dueAt time.Time) error {
	claimedTo := time.Now().Add(turnClaim).Truncate(time.Microsecond)
	if claimed, err := s.store.ClaimBulkAction(ctx, id, dueAt, claimedTo); !claimed || err != nil {
		return err
	}
	a, err := store.WithKeys(ctx, s.store, func(q store.Reader) (bulkAction, error) { return decodeBulkAction(q.BulkAction(id)) })
	if err != nil {
		return ignoreNotFound(err)
	}
	t := turn{after: a, next: time.Now()}
	if a.Status.Busy() {
		s.work(ctx, &t)
	}
	// A server that is stopping still saves its turn, so that no other need wait for its claim.
	return ignoreNotFound(s.store.Write(context.WithoutCancel(ctx), func(tx *store.Tx) error {
		row, err := tx.LockBulkAction(id)
		switch present, err := decodeBulkAction(row, err); {
		case err != nil || present.Turns != a.Turns:
			return err
		case !a.Status.Busy() && row.DueAt.Equal(claimedTo): // it was due to expire
			return tx.DeleteBulkAction(id)
		case !a.Status.Busy():
			return nil
		case present.Status == wire.BulkCancelled:
			t.after.Status = wire.BulkCancelled
		}
		return t.save(tx)
	}))
}

func (t turn) save(tx *store.Tx) (err error) {
	for i := 0; i < len(t.saved) && err == nil; i++ {
		err = tx.SaveBulkItem(t.after.ID, t.saved[i])
	}
	for i := 0; i < len(t.done) && err == nil; i++ {
		err = tx.DeleteBulkItem(t.after.ID, t.done[i])
	}
	if t.after.Turns++; err != nil {
		return err
	}
	return t.after.save(tx, t.next)
}

// work counts or acts. A refusal of the action as a whole makes it fail, unless that is temporary.
func (s *Server) work(ctx context.Context, t *turn) {
	t.after.Problem = ""
	creator, err := s.creatorOf(&t.after)
	switch err = cmp.Or(err, s.checkNothingLost(ctx, &t.after)); {
	case err == nil && t.after.Status == wire.BulkCounting:
		err = creator.count(ctx, t)
	case err == nil:
		err = creator.actOnSome(ctx, t)
	}
	if err == nil || ctx.Err() != nil {
		return
	}
	refusal := s.refusalOf(err)
	if t.after.Problem, t.next = refusal.Message, time.Now().Add(bulkPoll); !isTemporary(refusal) {
		t.after.Status = wire.BulkFailed
	}
}

// checkNothingLost keeps an action from going on in a database that has gone back in time, where it would repeat what it has done.
func (s *Server) checkNothingLost(ctx context.Context, a *bulkAction) error {
	if restarts, err := s.store.Read(ctx).Restarts(); err != nil || len(restarts) > 0 {
		return explain(cmp.Or(err, engine.ErrHeld), arn.ARN{})
	}
	lostUntil, err := s.store.Read(ctx).LostUntil()
	if err == nil && !a.CreatedAt.After(lostUntil) {
		return refuse("ConflictException", "The database has been restored, so it may have acted on more executions than it has counted as done")
	}
	return err
}

// refusalOf logs a fault of the server, and returns what a caller is told of it.
func (s *Server) refusalOf(err error) *wire.Error {
	if refusal, ok := errors.AsType[*wire.Error](err); ok {
		return refusal
	}
	s.options.Logger.Warn("a bulk action met a fault", zap.Error(err))
	return explainFault(err)
}

func isTemporary(refusal *wire.Error) bool {
	return refusal.Code == "ThrottlingException" || refusal.Code == executionLimitExceeded || refusal.Status >= http.StatusInternalServerError
}

// creatorOf returns a call of an action's creator, with the rights that it has now, as if over its connection.
func (s *Server) creatorOf(a *bulkAction) (*call, error) {
	var caller auth.Caller
	if !s.isOpen() {
		var known bool
		if a.Grant != nil {
			caller, known = s.options.Keys.Resolve(a.Grant)
		} else {
			caller, _, known = s.options.Keys.Lookup(a.KeyID)
		}
		if !known || caller.Account != a.Scope.Account {
			return nil, refuse(accessDenied, "The access key or the identity that created it is no longer valid")
		}
	}
	origin := &http.Request{RemoteAddr: a.Address}
	if a.TLS {
		origin.TLS = new(tls.ConnectionState)
	}
	c := s.newCall(origin, string(wire.FindExecutions))
	c.region, c.bulkActionID, caller.Account = a.Scope.Region, a.ID, a.Scope.Account
	caller.Unrestricted = caller.Unrestricted || s.isOpen()
	return c, c.actAs(caller)
}

func ignoreNotFound(err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	return err
}

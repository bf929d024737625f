package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/auth"
	"github.com/stepstead/stepstead/internal/integration/awsclient/model"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/task"
)

const (
	// maxBulkActions is how many a scope may keep, and maxBulkItems how many executions each may count.
	maxBulkActions, maxBulkItems = 1000, 100_000
	// A count must be confirmed within countLife. An action that has ended is kept for reportLife.
	countLife, reportLife = time.Hour, 7 * 24 * time.Hour
	// bulkIDLength is that of an id's random end.
	bulkIDLength = 12
)

// A bulkAction is what is stored of one.
type bulkAction struct {
	wire.BulkAction
	Scope store.Scope `json:"scope"`
	// PauseNanos is the least time from one execution to the next.
	PauseNanos int64 `json:"pauseNanos"`

	// KeyID or Grant is the creator's. Both are empty on an open server. Address and TLS describe the creator's connection.
	KeyID   string      `json:"keyId,omitzero"`
	Grant   *auth.Grant `json:"grant,omitzero"`
	Address string      `json:"address"`
	TLS     bool        `json:"tls,omitzero"`

	Confirmed bool `json:"confirmed,omitzero"`
	// Position is how far the count has come.
	Position store.Position `json:"position,omitzero"`
	// Turns counts the turns that have been saved, and Stalls how many in a row have met a temporary fault.
	Turns  int `json:"turns"`
	Stalls int `json:"stalls,omitzero"`
}

func (a *bulkAction) isBy(caller auth.Caller) bool {
	return caller.IsSameAs(auth.Caller{KeyID: a.KeyID, Grant: a.Grant})
}

func decodeBulkAction(row store.BulkAction, err error) (a bulkAction, _ error) {
	if err == nil {
		err = json.Unmarshal(row.Data, &a, lenient)
	}
	return a, err
}

// save makes an action that is busy due at a time, and any other due when it is to be deleted.
func (a *bulkAction) save(tx *store.Tx, dueAt time.Time) error {
	if !a.Status.Busy() && a.Confirmed {
		dueAt = time.Now().Add(reportLife)
	} else if !a.Status.Busy() {
		dueAt = time.Now().Add(countLife)
	}
	data, err := json.Marshal(a, lenient)
	if err != nil {
		return err
	}
	return tx.SaveBulkAction(store.BulkAction{ID: a.ID, Scope: a.Scope, Status: string(a.Status), CreatedAt: a.CreatedAt, DueAt: dueAt, Data: data})
}

func createBulkActionShape() *model.Shape {
	return &model.Shape{Kind: model.Structure, Members: []*model.Member{
		{Name: "action", Shape: shapeNamed("Name"), Required: true},
		{Name: "search", Shape: searchShape(), Required: true},
		{Name: "revision", Shape: shapeNamed("Arn")},
	}}
}

func bulkActionShape(more ...*model.Member) *model.Shape {
	return &model.Shape{Kind: model.Structure, Members: append(more, &model.Member{Name: "bulkActionId", Shape: shapeNamed("Arn"), Required: true})}
}

// searchedMachine returns false for a search of all machines.
func (s scope) searchedMachine(in wire.Search) (machine arn.ARN, ofOne bool) {
	return arn.Of(cmp.Or(in.MapRunARN, s.machineARN(in.Machine))).Machine(), in.Machine != "" || in.MapRunARN != ""
}

// bulkPrefix begins the id of an action on one machine with that machine's name, so that a policy can be checked before the action is read.
func (s scope) bulkPrefix(in wire.Search) string {
	if machine, ofOne := s.searchedMachine(in); ofOne {
		return machine.Name() + ":"
	}
	return ""
}

func (s scope) aboutBulkAction(id string) requirement {
	name, _, ofMachine := strings.Cut(id, ":")
	if !ofMachine {
		name = "*"
	}
	return requirement{resource: s.arn(arn.StateMachine, name).String()}
}

func toCreateBulkAction(s scope, in wire.CreateBulkActionInput) requirement {
	return s.aboutBulkAction(s.bulkPrefix(in.Search))
}

func toChangeBulkAction(s scope, in wire.BulkActionInput) requirement {
	return s.aboutBulkAction(in.ID)
}

func toDescribeBulkAction(s scope, in wire.DescribeBulkActionInput) requirement {
	return s.aboutBulkAction(in.ID)
}

func checkBulkAction(in wire.CreateBulkActionInput) error {
	status := interp.Status(in.Search.Status)
	switch {
	case !slices.Contains([]wire.BulkKind{wire.BulkRedrive, wire.BulkStop, wire.BulkRerun}, in.Action):
		return invalid("The action is %s, %s or %s, and not '%s'", wire.BulkRedrive, wire.BulkStop, wire.BulkRerun, in.Action)
	case in.Action != wire.BulkRerun && (in.Search.Children || in.Search.MapRunARN != ""):
		return invalid("The children of a Map Run are redriven and stopped with their parent. By themselves they can only be rerun.")
	case in.Action == wire.BulkStop && (in.Revision != "" || (status != "" && status != interp.Running)):
		return invalid("A stop takes no revision, and no status but %s", interp.Running)
	case in.Action != wire.BulkStop && status == interp.Running, in.Action == wire.BulkRedrive && status == interp.Succeeded:
		return invalid("An execution that is %s cannot be given a %s", status, in.Action.Verb())
	case in.Action == wire.BulkRedrive && in.Revision != "" && in.Search.Machine == "":
		return invalid("A redrive onto a revision needs the state machine")
	default:
		return nil
	}
}

func (c *call) createBulkAction(ctx context.Context, in wire.CreateBulkActionInput) (out wire.BulkAction, err error) {
	var rate task.Rate
	in.Rate = cmp.Or(in.Rate, wire.DefaultBulkRate)
	if err := rate.UnmarshalText([]byte(in.Rate)); err != nil {
		return out, invalid("The rate %v", err)
	}
	if err := checkBulkAction(in); err != nil {
		return out, err
	}
	a := bulkAction{
		BulkAction: wire.BulkAction{
			ID: c.bulkPrefix(in.Search) + strings.ToLower(rand.Text()[:bulkIDLength]), CreateBulkActionInput: in,
			Status: wire.BulkCounting, CreatedAt: c.store.Now(), CreatedBy: c.caller.Name,
		},
		Scope: c.stored(), PauseNanos: int64(rate.Interval), KeyID: c.caller.KeyID, Grant: c.caller.Grant, Address: c.request.RemoteAddr, TLS: c.request.TLS != nil,
	}
	c.bulkActionID = a.ID
	creator, err := c.creatorOf(&a)
	if err != nil || c.isFromTask() {
		return out, refuse(accessDenied, "A bulk action needs an access key or an identity from the server's file, whose rights it checks as it goes")
	}
	if _, err := creator.bulkQuery(ctx, &a); err != nil { // to refuse now what the count would
		return out, err
	}
	if a.Revision, err = c.bulkRevision(ctx, in); err != nil {
		return out, err
	}
	err = c.store.Write(ctx, func(tx *store.Tx) error {
		tx.AfterCommit(c.wakeBulkActions)
		if err := a.save(tx, time.Now()); err != nil {
			return err
		}
		return tx.CheckBulkActionQuota(a.Scope, maxBulkActions,
			refuse("ServiceQuotaExceededException", "A region may have at most %d bulk actions in %d days", maxBulkActions, reportLife/(24*time.Hour)))
	})
	return a.BulkAction, err
}

// bulkRevision checks the revision of an action on one machine. It returns a redrive's as an id, so that a later update does not change it.
func (c *call) bulkRevision(ctx context.Context, in wire.CreateBulkActionInput) (string, error) {
	machine, ofOne := c.searchedMachine(in.Search)
	switch {
	case in.Revision == "" || !ofOne:
		return in.Revision, nil
	case in.Action == wire.BulkRerun:
		return in.Revision, c.checkExists(ctx, withRevision(machine, in.Revision))
	}
	revision, err := c.revisionNamed(ctx, machine, in.Revision)
	if err != nil {
		return "", err
	}
	return revision.ID, nil
}

// ownBulkAction returns an action only if it is in the call's scope.
func (c *call) ownBulkAction(id string, read func(string) (store.BulkAction, error)) (bulkAction, error) {
	c.bulkActionID = id
	missing := refuseResource("ResourceNotFound", id, "There is no bulk action '%s'. One that is not confirmed is kept for an hour.", id)
	if strings.ContainsRune(id, 0) {
		return bulkAction{}, missing
	}
	a, err := decodeBulkAction(read(id))
	if errors.Is(err, store.ErrNotFound) || (err == nil && a.Scope != c.stored()) {
		return bulkAction{}, missing
	}
	return a, err
}

// confirmBulkAction does nothing more if it is repeated.
func (c *call) confirmBulkAction(ctx context.Context, in wire.BulkActionInput) (wire.BulkAction, error) {
	var a bulkAction
	err := c.store.Write(ctx, func(tx *store.Tx) (err error) {
		switch a, err = c.ownBulkAction(in.ID, tx.LockBulkAction); {
		case err != nil:
			return err
		case !a.isBy(c.caller):
			return refuse(accessDenied, "Only its creator may confirm a bulk action, since it runs with the creator's rights")
		case a.Confirmed:
			return nil
		case a.Status != wire.BulkCounted:
			return refuse("ConflictException", "The bulk action is %s, and can be confirmed only while it is %s", a.Status, wire.BulkCounted)
		}
		a.Status, a.Confirmed = wire.BulkRunning, true
		tx.AfterCommit(c.wakeBulkActions)
		return a.save(tx, time.Now())
	})
	return a.BulkAction, err
}

// cancelBulkAction deletes one that has not been confirmed, and leaves one that has ended as it is.
func (c *call) cancelBulkAction(ctx context.Context, in wire.BulkActionInput) (wire.BulkAction, error) {
	var a bulkAction
	err := c.store.Write(ctx, func(tx *store.Tx) (err error) {
		if a, err = c.ownBulkAction(in.ID, tx.LockBulkAction); err != nil || (a.Confirmed && !a.Status.Busy()) {
			return err
		}
		if a.Status = wire.BulkCancelled; !a.Confirmed {
			return tx.DeleteBulkAction(a.ID)
		}
		return a.save(tx, time.Time{})
	})
	return a.BulkAction, err
}

func (c *call) describeBulkAction(ctx context.Context, in wire.DescribeBulkActionInput) (wire.BulkAction, error) {
	p, err := newPager(in.Page, "skipped", in.ID)
	if err != nil {
		return wire.BulkAction{}, err
	}
	return store.WithKeys(ctx, c.store, func(q store.Reader) (wire.BulkAction, error) {
		a, err := c.ownBulkAction(in.ID, q.BulkAction)
		if err != nil || a.Skipped == 0 {
			return c.shown(a), err
		}
		items, next, err := q.BulkItems(a.ID, true, p.Page)
		out := c.shown(a)
		for _, item := range items {
			if a.isBy(c.caller) || c.denial("DescribeExecution", item.ARN) == nil {
				out.SkippedExecutions = append(out.SkippedExecutions, wire.SkippedExecution{ARN: item.ARN, Reason: item.Reason})
			}
		}
		out.NextToken = p.token(next)
		return out, err
	})
}

// shown keeps from all but the creator what tells of executions' data, which others may not be allowed to read.
func (c *call) shown(a bulkAction) wire.BulkAction {
	if !a.isBy(c.caller) {
		for _, text := range []*string{&a.Search.Error, &a.Search.Where, &a.Coverage.Problem} {
			if *text != "" {
				*text = "(hidden)"
			}
		}
	}
	return a.BulkAction
}

func (c *call) listBulkActions(ctx context.Context, _ wire.Empty) (out wire.ListBulkActionsOutput, err error) {
	rows, err := store.WithKeys(ctx, c.store, func(q store.Reader) ([]store.BulkAction, error) { return q.BulkActions(c.stored()) })
	if err != nil {
		return out, err
	}
	for _, row := range rows {
		a, err := decodeBulkAction(row, nil)
		if err != nil {
			return out, err
		}
		if a.Confirmed && c.denial("DescribeBulkAction", c.aboutBulkAction(a.ID).resource) == nil {
			out.BulkActions = append(out.BulkActions, c.shown(a))
		}
	}
	return out, nil
}

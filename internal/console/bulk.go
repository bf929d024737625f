package console

import (
	"cmp"

	"github.com/stepstead/stepstead/internal/api/wire"
)

// A bulkFormPage asks how to act on all that a search finds.
type bulkFormPage struct {
	frame
	Search  search
	Request wire.CreateBulkActionInput
}

func (r *request) newBulkFormPage() (*bulkFormPage, error) {
	s, err := r.readSearch("")
	request := wire.CreateBulkActionInput{
		Action: wire.BulkKind(r.word("action")), Search: s.Query, Revision: r.word("revision"), Rate: cmp.Or(r.word("rate"), wire.DefaultBulkRate),
	}
	return &bulkFormPage{frame{Title: sentence(string(request.Action)) + " in bulk", Section: "bulk"}, s, request}, err
}

func (r *request) askToCount() error {
	p, err := r.newBulkFormPage()
	return r.showAgain("bulk-form.html", p, err)
}

// count changes no execution. The action's page then asks, with the count.
func (r *request) count() error {
	p, err := r.newBulkFormPage()
	if err != nil {
		return err
	}
	a, err := call(r, wire.CreateBulkAction, p.Request)
	if err != nil {
		return r.showAgain("bulk-form.html", p, err)
	}
	return r.redirect(link(bulkActionPath, "region", r.region, "id", a.ID))
}

type bulkActionPage struct {
	frame
	Action wire.BulkAction
	Cursor cursor
}

// Settled returns how many executions the action has acted on or skipped.
func (p *bulkActionPage) Settled() int { return p.Action.Done + p.Action.Skipped }

func (r *request) showBulkAction() error {
	a, err := call(r, wire.DescribeBulkAction, wire.DescribeBulkActionInput{ID: r.word("id"), Page: wire.Page{NextToken: r.param("token")}})
	if err != nil {
		return err
	}
	p := &bulkActionPage{frame{Title: sentence(string(a.Action)) + " in bulk", Section: "bulk"}, a, r.cursor(a.NextToken)}
	if a.Status.Busy() {
		p.Refresh = runningRefresh
	}
	return r.show("bulk-action.html", p)
}

// decideBulkAction confirms or cancels one.
func (r *request) decideBulkAction() error {
	operation, next := wire.ConfirmBulkAction, link(bulkActionPath, "region", r.region, "id", r.word("id"))
	if r.word("decision") != "confirm" {
		operation, next = wire.CancelBulkAction, link(bulkActionsPath, "region", r.region)
	}
	if _, err := call(r, operation, wire.BulkActionInput{ID: r.word("id")}); err != nil {
		return err
	}
	return r.redirect(next)
}

type bulkActionsPage struct {
	frame
	Actions []wire.BulkAction
}

func (r *request) showBulkActions() error {
	listed, err := call(r, wire.ListBulkActions, wire.Empty{})
	return r.showAgain("bulk-actions.html", &bulkActionsPage{frame{Title: "Bulk actions", Section: "bulk", Refresh: redrivableRefresh}, listed.BulkActions}, err)
}

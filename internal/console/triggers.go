package console

import (
	"strings"

	"github.com/stepstead/stepstead/internal/api/wire"
)

const (
	triggersPath    = Path + "/triggers"
	undeliveredPath = Path + "/undelivered"
)

// A triggerList is a page of all triggers, or of those that start one machine.
type triggerList struct {
	Triggers []wire.Trigger
	Cursor   cursor
	// Back is the URL to return to after a change.
	Back string
}

func (r *request) listTriggers(in wire.ListTriggersInput) (triggerList, error) {
	in.NextToken = r.param("token")
	page, err := call(r, wire.ListTriggers, in)
	return triggerList{page.Triggers, r.cursor(page.NextToken), r.http.URL.RequestURI()}, err
}

type triggersPage struct {
	frame
	Kind     string
	Kinds    []string
	Triggers triggerList
}

func (r *request) showTriggers() (err error) {
	p := &triggersPage{frame: frame{Title: "Triggers", Section: "triggers"}, Kind: r.word("kind"), Kinds: []string{"rule", "schedule", "pipe", "webhook"}}
	p.Triggers, err = r.listTriggers(wire.ListTriggersInput{Kind: p.Kind})
	return r.showAgain("triggers.html", p, err)
}

func (r *request) setTriggerState() error {
	if _, err := call(r, wire.SetTriggerState, wire.SetTriggerStateInput{TriggerARN: r.word("arn"), Enabled: r.word("enabled") == "true"}); err != nil {
		return err
	}
	if path, _, _ := strings.Cut(r.param("back"), "?"); pagePath.MatchString(path) {
		return r.redirect(r.param("back"))
	}
	return r.redirect(link(triggersPath, "region", r.region))
}

type undeliveredPage struct {
	frame
	// ARN is that of the trigger, or empty for all.
	ARN        string
	Deliveries []wire.Delivery
	Cursor     cursor
}

func (r *request) showUndelivered() error {
	p := &undeliveredPage{frame: frame{Title: "Undelivered payloads", Section: "triggers"}, ARN: r.word("arn")}
	page, err := call(r, wire.ListDeliveries, wire.DeliveriesInput{TriggerARN: p.ARN, Page: wire.Page{NextToken: r.param("token")}})
	p.Deliveries, p.Cursor = page.Deliveries, r.cursor(page.NextToken)
	return r.showAgain("undelivered.html", p, err)
}

func (r *request) resend() error {
	if _, err := call(r, wire.ResendDeliveries, wire.ResendInput{TriggerARN: r.word("arn"), ID: r.word("id")}); err != nil {
		return err
	}
	return r.redirect(link(undeliveredPath, "arn", r.word("arn")))
}

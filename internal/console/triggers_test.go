package console_test

import (
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/stepstead/stepstead/internal/api/apitest"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/trigger"
)

func TestTriggersAreListedToggledAndSentAgain(t *testing.T) {
	const scheduleARN = "arn:aws:scheduler:us-east-1:123456789012:schedule/shop/nightly"
	s := newSite(t)
	orders, other := s.db.Define("orders", waits).MachineARN, s.db.Define("other", waits).MachineARN
	record := store.Trigger{
		ARN: scheduleARN, Kind: store.Schedule, Parent: "shop", Name: "nightly",
		Spec: []byte(`{"when": {"expression": "cron(0 2 1 1 ? 2100)", "zone": "Asia/Tokyo"}, "target": {"arn": "` + orders + `:live"}}`),
	}
	s.db.Check(s.db.Write(t.Context(), func(tx *store.Tx) error {
		if err := tx.InsertTrigger(&record, nil); err != nil {
			return err
		}
		kept := trigger.Delivery{Cause: store.Cause{TriggerARN: scheduleARN, ID: time.Now().String()}, Target: trigger.Target{ARN: orders}}
		return trigger.New(trigger.Options{Engine: s.db.Engine}).Keep(tx, kept, trigger.Failure{Code: "NO_RESOURCE", Message: "It is gone."})
	}))
	tab := "/machine?tab=triggers&arn="
	s.get("/triggers").is(http.StatusOK, "shop/nightly", "disabled", "cron(0 2 1 1 ? 2100) in Asia/Tokyo", "1 failed", "Enable nightly")
	s.get("/triggers?kind=rule").is(http.StatusOK).lacks("nightly")
	s.get(tab + other).is(http.StatusOK).lacks("nightly")

	s.post("/triggers?arn="+scheduleARN, url.Values{"enabled": {"true"}, "back": {"/console" + tab + orders}}).leadsTo("/console" + tab + orders)
	s.get(tab+orders).is(http.StatusOK, "2099-12-31 17:00:00 UTC", "Disable nightly")
	s.post("/triggers?arn="+scheduleARN, url.Values{"enabled": {"true"}, "back": {"//elsewhere.example"}}).leadsTo("/console/triggers")
	s.get("/undelivered?arn="+scheduleARN).is(http.StatusOK, "NO_RESOURCE", "It is gone.", "Send all again")

	reader := apitest.Key{ID: "reader", Statements: `{"Effect": "Allow", "Action": "scheduler:GetSchedule", "Resource": "*"}`}
	s.restart(reader)
	s.signIn(reader)
	s.get("/triggers").is(http.StatusOK, "shop/nightly").lacks("Disable")
	s.get("/undelivered").is(http.StatusOK, "NO_RESOURCE").lacks("Send again")

	s.restart()
	s.post("/undelivered?arn="+scheduleARN, url.Values{}).leadsTo("/console/undelivered")
	s.get("/undelivered").is(http.StatusOK, "No payload is waiting")
}

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/stepstead/stepstead/internal/api/client"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/testenv"
)

// deployFromTestdata starts `stepstead dev` with some settings, and deploys a project to it.
func (d *installation) deployFromTestdata(t *testing.T, settings, project, plan string) (server *process, endpoint string) {
	t.Helper()
	d.save(t, "stepstead.yaml", "data-dir: data\n"+strings.ReplaceAll(settings, "CLOUD", d.cloud.url))
	server, endpoint = d.startProject(t)
	path, err := filepath.Abs(filepath.Join("testdata", project))
	check(t, err)
	d.wantPrinted(t, []string{"deploy", path, "--stack", "Shop", "--endpoint", endpoint}, plan)
	return server, endpoint
}

func TestTheEventsOfASAMMachineFire(t *testing.T) {
	t.Parallel()
	d := &installation{cloud: newCloud(t), dir: t.TempDir()}
	charge := d.cloud.function("Shop-ChargeFn", echo)
	_, endpoint := d.deployFromTestdata(t, "", "sam-events.yaml", "4 to create")
	api := client.New(endpoint, aws.Config{})
	wantCharged := func(text string) {
		t.Helper()
		testenv.Await(t, "a call with "+text, func() bool { return strings.Contains(fmt.Sprint(charge.countByBody()), text) })
	}
	wantCharged("aws.scheduler") // a rate without a start date fires at once

	_, err := wire.PutEvents.Call(t.Context(), api, wire.PutEventsInput{Entries: []wire.EventEntry{{Source: "shop", DetailType: "Placed", Detail: `{"by":"rule"}`}}})
	check(t, err)
	wantCharged(`"by":"rule"`)

	webhook, err := wire.DescribeWebhook.Call(t.Context(), api, wire.DescribeWebhookInput{WebhookName: wire.WebhookName{Name: "Shop/start"}, RevealSecret: true})
	check(t, err)
	for secret, want := range map[string]int{"wrong": http.StatusForbidden, webhook.Secret: http.StatusOK} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, endpoint+webhook.Path, strings.NewReader(`{"by":"webhook"}`))
		check(t, err)
		request.Header.Set("Authorization", "Bearer "+secret)
		response, err := http.DefaultClient.Do(request)
		check(t, err)
		if response.Body.Close(); response.StatusCode != want {
			t.Errorf("the webhook answered %d, want %d", response.StatusCode, want)
		}
	}
	wantCharged(`"by":"webhook"`)
}

// The nightly rule starts the import, whose bucket is missing. The rule on failures then sends an alert.
func TestTheRulesOfTheCDKAssemblyFire(t *testing.T) {
	t.Parallel()
	d := &installation{cloud: newCloud(t), dir: t.TempDir()}
	alerts := d.cloud.endpoint("/alerts", reply(""))
	server, _ := d.deployFromTestdata(t, "topics: {Shop-Alerts91F83244: {url: 'CLOUD/alerts'}}\n", "cdk.out", "5 to create")

	server.kill()
	db, err := store.OpenWithKeyFile(t.Context(), filepath.Join(d.dir, "data", storeDatabase), filepath.Join(d.dir, "data", "stepstead.key"))
	check(t, err)
	nightly, err := db.Trigger(t.Context(), "arn:aws:events:us-east-1:123456789012:rule/Shop-NightlyC44EE0A7")
	check(t, err)
	if next := nightly.NextFiringAt; next.UTC().Format(time.TimeOnly) != "02:00:00" || time.Until(next) > 24*time.Hour {
		t.Errorf("the nightly rule fires next at %v", next)
	}
	check(t, errors.Join(db.Write(t.Context(), func(tx *store.Tx) error {
		_, err := tx.MoveNextFiring(nightly, time.Now())
		return err
	}), db.Close()))
	d.startProject(t)

	alert := alerts.await(t, 1).body
	for _, want := range []string{`"source":"aws.states"`, `"status":"FAILED"`, "stateMachine:Shop-Etl917AF821", "Scheduled Event"} {
		if !strings.Contains(alert, want) {
			t.Errorf("the alert lacks %s: %s", want, alert)
		}
	}
}

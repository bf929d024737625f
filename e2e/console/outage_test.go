package console

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/aws/aws-sdk-go-v2/service/sfn/types"

	"github.com/stepstead/stepstead/internal/api/client"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/testenv"
)

func TestAnOutageIsFoundAndMended(t *testing.T) {
	b, a := newBrowser(t), newAccount(t, "us-east-1")
	api := client.New(a.endpoint, aws.Config{Credentials: a.Options().Credentials})
	machine := a.create("orders", `{"StartAt": "Gift?", "States": {
		"Gift?": {"Type": "Choice", "Choices": [{"Variable": "$.gift", "IsPresent": true, "Next": "Ship gift"}], "Default": "Ship"},
		"Ship": {"Type": "Task", "Resource": "FN:courier", "End": true},
		"Ship gift": {"Type": "Task", "Resource": "FN:courier", "Catch": [{"ErrorEquals": ["States.ALL"], "Next": "Undone"}], "End": true},
		"Undone": {"Type": "Fail", "Error": "OrderUndone"}}}`)
	courierIsOut.Store(true)
	for id := 901; id <= 1100; id++ {
		a.start(machine, fmt.Sprint("order-", id), fmt.Sprintf(`{"order": {"id": %d}}`, id))
	}
	gift := a.start(machine, "gift", `{"gift": true}`)
	find := func(fields ...string) {
		// While executions are ending, a refresh can move the button from under the mouse.
		testenv.Await(t, "the executions to end", func() bool {
			running := &sfn.ListExecutionsInput{StateMachineArn: &machine, StatusFilter: types.ExecutionStatusRunning, MaxResults: 1}
			return len(must(a.ListExecutions(t.Context(), running)).Executions) == 0
		})
		b.open(a.page("machine", machine))
		for i := 0; i < len(fields); i += 2 {
			b.fill("[name="+fields[i]+"]", fields[i+1])
		}
		b.click("[role=search] button")
	}

	find("since", "2h", "group", "error")
	b.see("#groups tbody tr", "CourierDown", "200")
	b.see("#groups tbody tr + tr", "OrderUndone", "CourierDown")
	b.shoot("errors")
	find("where", "input.order.id = 1042")
	b.await(`document.querySelectorAll("tbody tr").length === 1`)
	b.see("tbody", "order-1042", "Ship", "CourierDown")
	find("where", "order.id = 1042")
	b.see("[role=alert]", "input.order.id")
	find("state", "undone")
	b.see("tbody tr", "gift", "OrderUndone", "first CourierDown in Ship gift")
	b.open(a.page("redrive", gift))
	b.see("#futile", "Undone")

	find("group", "error")
	b.click("#groups a")
	b.see("#mend")
	b.shoot("found")
	export, err := http.Get(evaluate[string](b, element("#mend a[href*=inputs]")+".href"))
	if err != nil {
		t.Fatal(err)
	}
	defer export.Body.Close()
	if inputs := string(must(io.ReadAll(export.Body))); strings.Count(inputs, `"order"`) != 200 {
		t.Errorf("exported %.200s", inputs)
	}

	// While the machine is paused, redriven executions wait and do not call the courier.
	must(wire.PauseMachine.Call(t.Context(), api, wire.FlowInput{Machine: machine}))
	b.click("#mend a[href*=REDRIVE]")
	b.fill("[name=rate]", "fast")
	b.click("button.primary")
	b.see("[role=alert]", "5/s")
	b.fill("[name=rate]", "200/s")
	b.doubleClick("button.primary")
	b.see("#counts", "Found 201: 200 to redrive, and 1 to skip")
	b.see("tbody", "gift", "Fail state 'Undone'")
	b.shoot("bulk-count")
	b.doubleClick("#confirm")
	b.see("#counts", "200 of 201 done, 1 skipped")
	b.see("#status", "Done")
	b.shoot("bulk-done")
	b.click("nav a[href*=bulk-actions]")
	b.await(`location.pathname.endsWith("actions") && document.querySelectorAll("tbody tr").length === 1`)

	courierIsOut.Store(false)
	must(wire.ResumeMachine.Call(t.Context(), api, wire.FlowInput{Machine: machine}))
	find("status", "SUCCEEDED", "group", "state")
	b.see("#groups", "200")
}

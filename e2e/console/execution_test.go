package console

import (
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/aws/aws-sdk-go-v2/service/sfn/types"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/stepstead/stepstead/asl/value"
)

const anOrder = `{"id": 1042, "total": 86.5, "items": [{"sku": "kettle"}, {"sku": "mug"}, {"sku": "teapot"}]}`

func TestStartWatchFailAndRedrive(t *testing.T) {
	b, a := newBrowser(t), newAccount(t, "eu-west-1")
	machine := a.create("orders", string(must(os.ReadFile("testdata/order.asl.json"))))
	must(a.CreateStateMachineAlias(t.Context(), &sfn.CreateStateMachineAliasInput{
		Name: new("live"), RoutingConfiguration: []types.RoutingConfigurationListItem{{StateMachineVersionArn: new(machine + ":1"), Weight: 100}},
	}))
	a.start(machine, "order-1041", `{"items": []}`)

	b.open(a.endpoint + "/console")
	b.fill("[name=region]", "")
	b.do(chromedp.SendKeys(chromedp.CSS(".region input"), "eu-west-1"+kb.Enter))
	b.see("tbody", "orders")
	b.shoot("machines")
	b.click("tbody th a")
	b.click(".tabs a[href*=definition]")
	b.click(state("Charge the card", "unreached"))
	b.see("#inspector h2", "Charge the card")
	b.shoot("definition")
	b.click(".tabs a[href*=versions]")
	b.see("table", "live", "version 1 100%")
	b.shoot("versions")

	b.click("table a[href*=start]")
	b.fill("[name=name]", "order-1042")
	b.fill("[name=input]", "{not JSON")
	b.click("button.primary")
	b.see("[role=alert]", "InvalidExecutionInput")
	b.see("[name=input]", "{not JSON")
	b.shoot("start")
	b.fill("[name=input]", anOrder)
	b.click("button.primary")

	b.see(state("Charge the card", "running"))
	b.see(state("Ask for a rate", "caught"))
	b.see(state("Reserve one item", "succeeded"), "×3")
	b.see(state("Dispatched", "unreached"))
	b.shoot("running")
	evaluate[bool](b, "window.neverReloaded = true")
	chargeErrors <- "Gateway.Busy"
	chargeErrors <- "Card.Declined"
	b.see("#status", "Failed")
	b.click(state("Charge the card", "failed"))
	b.see("#inspector", "Card.Declined", "The request was not accepted.", "Attempt 2", "Gateway.Busy", `"amount": 86.5`, "$order")
	b.await("window.neverReloaded")
	b.click("[data-zoom=fit]")
	b.shoot("failed")
	for range 3 {
		b.click("[data-zoom=in]")
	}
	// A drag that begins on a state pans, and selects nothing.
	at := b.find(state("Prepare", "succeeded"))
	b.do(chromedp.DragAndDropXY(at[0], at[1], at[0], at[1]-100))
	if moved := at[1] - evaluate[float64](b, "(box => box.top + box.height / 2)("+element(state("Prepare", "succeeded"))+".getBoundingClientRect())"); moved < 90 {
		t.Errorf("a drag of 100 moved the graph by %v", moved)
	}
	b.click(".tabs a[href*=timeline]")
	b.see(".timeline [aria-current]", "Charge the card")
	b.shoot("timeline")
	b.click(".tabs a[href*=events]")
	b.click(".events tbody tr:last-child a")
	b.see("#inspector", "ExecutionFailed", "Card.Declined")
	b.shoot("events")

	b.click("#redrive")
	b.see("#same")
	b.shoot("redrive")
	b.click("#same button")
	b.see(state("Charge the card", "running"))
	chargeErrors <- ""
	b.see("#status", "Succeeded")
	b.see(state("Charge the card", "succeeded"), "3 tries")

	link := evaluate[string](b, element("a[target=_blank]")+".href")
	workflowID := must(url.PathUnescape(strings.TrimPrefix(link, temporalUI+"/namespaces/default/workflows/")))
	if _, err := a.stack.Client.DescribeWorkflowExecution(t.Context(), workflowID, ""); err != nil || !strings.HasSuffix(workflowID, ".1") {
		t.Errorf("%s is not the redriven workflow: %v", link, err)
	}

	b.click(".bar a[href*=executions]")
	b.see("tbody", "order-1041", "order-1042")
	b.shoot("executions")
	b.fill("[name=status]", "FAILED")
	b.fill("[name=state]", "Reject the order")
	b.click(".filters button")
	b.await(`location.search.includes("FAILED") && document.querySelectorAll("tbody tr").length === 1`)
	b.see("tbody", "order-1041")
}

func TestSelectAnItemByKeyboardAndRedriveOnARevision(t *testing.T) {
	b, a := newBrowser(t), newAccount(t, "us-east-1")
	const definition = `{"StartAt":"Each","States":{"Each":{"Type":"Map","MaxConcurrency":1,"End":true,
		"ItemProcessor":{"StartAt":"Reserve","States":{"Reserve":{"Type":"Task","Resource":"FN:reserve","End":true}}}}}}`
	machine := a.create("stock", definition)
	execution := a.start(machine, "stock", `["kettle", "sold out"]`)
	b.open(a.page("execution", execution))
	b.see(".graph", "1 of 2 failed")

	b.do(chromedp.Focus(chromedp.CSS(".graph .pill")), chromedp.KeyEvent(kb.ArrowDown), chromedp.KeyEvent(kb.Enter))
	b.see("#inspector h2", "Each")
	b.await(`document.activeElement.dataset.state === "Each"`)
	b.do(chromedp.KeyEvent("+"))
	b.await(`getComputedStyle(` + element(".graph") + `).zoom > 1`)
	b.do(chromedp.Focus(chromedp.CSS("#inspector .chips a")), chromedp.KeyEvent(kb.Enter))
	b.see("#inspector", "Item 0", "kettle")
	b.see(state("Reserve", "succeeded"))
	b.shoot("item")
	b.do(chromedp.KeyEvent(kb.Escape))
	b.see(state("Reserve", "failed"))

	must(a.UpdateStateMachine(t.Context(), &sfn.UpdateStateMachineInput{
		StateMachineArn: &machine, Definition: expand(strings.Replace(definition, "FN:reserve", "FN:order-more", 1)),
	}))
	b.click("#redrive")
	b.click("#corrected button")
	b.see("#checked", "Each[1] › Reserve")
	b.shoot("redrive-checked")
	if status := a.describe(execution).Status; status != types.ExecutionStatusFailed {
		t.Fatalf("a check left it %s", status)
	}
	b.click("#checked button")
	b.see("#status", "Succeeded")
	b.click(state("Reserve", "succeeded"))
	b.see("#inspector", "on version 1")
	b.shoot("redriven")
}

func TestAnswerANestedExecutionAndStopItsParent(t *testing.T) {
	b, a := newBrowser(t), newAccount(t, "us-east-1")
	child := a.create("approval", `{"StartAt":"Ask","States":{"Ask":{"Type":"Task","End":true,
		"Resource":"arn:aws:states:::lambda:invoke.waitForTaskToken","Parameters":{"FunctionName":"ask","Payload":{"token.$":"$$.Task.Token"}}}}}`)
	parent := a.start(a.create("claim", `{"StartAt":"Approve","States":{"Approve":{"Type":"Task","Next":"Rest",
		"Resource":"arn:aws:states:::states:startExecution.sync:2",
		"Parameters":{"StateMachineArn":"`+child+`","Input":{"AWS_STEP_FUNCTIONS_STARTED_BY_EXECUTION_ID.$":"$$.Execution.Id"}}},
		"Rest":{"Type":"Wait","Seconds":3600,"End":true}}}`), "claim", "{}")

	b.open(a.page("execution", parent))
	b.click(state("Approve", "running"))
	b.click("#child")
	b.see(".answer")
	b.shoot("waiting")
	b.click(".answer")
	b.fill("[name=output]", `{"approved": true}`)
	b.see("#request", "(the task token)")
	b.shoot("answer")
	late := evaluate[string](b, "location.href")
	b.doubleClick("#success button")
	b.see("#status", "Succeeded")
	answered := evaluate[string](b, "location.href")
	b.open(late)
	b.see("#missed", "sent a success", `"approved": true`)
	b.shoot("too-late")
	b.open(answered)
	b.click(".sheet > .crumbs a:last-child")
	b.see(state("Rest", "running"))
	b.click(state("Approve", "succeeded"))
	b.see("#inspector", `"approved": true`)

	b.click("#stop")
	b.fill("[name=cause]", "No longer\nneeded")
	b.shoot("stop")
	b.click("button.primary")
	b.see(state("Rest", "aborted"))
	if stopped := a.describe(parent); stopped.Status != types.ExecutionStatusAborted || *stopped.Cause != "No longer\nneeded" {
		t.Errorf("it is %s because %q", stopped.Status, *stopped.Cause)
	}
}

func TestAMapRunShowsItsFailedItems(t *testing.T) {
	b, a := newBrowser(t), newAccount(t, "us-east-1")
	for _, kind := range []string{"STANDARD", "EXPRESS"} {
		machine := a.create("restock-"+kind, `{"StartAt":"All","States":{"All":{"Type":"Map","Label":"Items","ToleratedFailureCount":2,"End":true,
			"ItemProcessor":{"ProcessorConfig":{"Mode":"DISTRIBUTED","ExecutionType":"`+kind+`"},
				"StartAt":"Reserve","States":{"Reserve":{"Type":"Task","Resource":"FN:reserve","End":true}}}}}}`)
		b.open(a.page("execution", a.start(machine, "nightly", `["kettle", "mug, sold out", "teapot", "tray"]`)))
		b.see(".flawed", "1 of 4 items", "tolerated")
		b.see(".graph", "1 of 4 failed")
		b.click(state("All", "succeeded"))
		b.see("#inspector .chips", "Succeeded 3", "Failed 1")
		b.shoot("distributed")
		b.click("#map-run")
		b.see("tbody", "SoldOut", "mug, sold out")
		b.shoot("map-run")
		b.click(".chips a[href*=FAILED]")
		b.await(`document.querySelectorAll("tbody tr").length === 1`)
		b.click("tbody a")
		b.see("#inspector", "SoldOut", "mug, sold out")
		if kind == "STANDARD" {
			b.see(state("Reserve", "failed"))
			b.await(`document.querySelectorAll(".state").length === 1`)
			link := evaluate[string](b, element("a[target=_blank]")+".pathname")
			must(a.stack.Client.DescribeWorkflowExecution(t.Context(), must(url.PathUnescape(link[strings.LastIndex(link, "/")+1:])), ""))
		}
		b.shoot("child-" + kind)
		b.click(".crumbs a[href*=nightly]")
		b.see("h1", "nightly")
	}
}

func TestAnExpressStartRunsOnceAndShowsItsResult(t *testing.T) {
	b, a := newBrowser(t), newAccount(t, "us-east-1")
	machine := a.createAs(types.StateMachineTypeExpress, "quick", `{"StartAt":"Rest","States":{"Rest":{"Type":"Wait","Seconds":1,"Next":"Count"},
		"Count":{"Type":"Task","Resource":"FN:count","Parameters":{"run.$":"States.UUID()"},"End":true}}}`)
	for _, withoutScripts := range []bool{false, true} {
		must(chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: withoutScripts}))
		counted.Store(0)
		b.open(a.page("start", machine))
		b.doubleClick("button.primary")
		b.see("#result", "Succeeded", `"run"`)
		result := evaluate[string](b, element("#result")+".textContent")
		b.do(chromedp.Reload())
		if b.see("#result", result); counted.Load() != 1 {
			t.Errorf("it ran %d times", counted.Load())
		}
	}
	b.shoot("express")
}

func TestAMapRunShowsItsOwnErrorAndWhatItsItemsCaught(t *testing.T) {
	b, a := newBrowser(t), newAccount(t, "us-east-1")
	machine := a.create("restock", `{"StartAt":"All","States":{"All":{"Type":"Map","MaxConcurrency":1,"End":true,
		"ItemProcessor":{"ProcessorConfig":{"Mode":"DISTRIBUTED","ExecutionType":"STANDARD"},"StartAt":"Ask","States":{
			"Ask":{"Type":"Task","Resource":"FN:decline","End":true,"Catch":[{"ErrorEquals":["Declined"],"ResultPath":null,"Next":"Reserve"}]},
			"Reserve":{"Type":"Task","Resource":"FN:reserve","End":true}}}}}}`)
	b.open(a.page("execution", a.start(machine, "nightly", `["kettle", "sold out"]`)))
	b.click(state("All", "failed"))
	b.click("#map-run")
	b.see("#ending", "States.ExceedToleratedFailureThreshold")
	b.see("tbody", "Declined in Ask", "SoldOut")
	b.shoot("map-run-failed")

	b.open(a.page("execution", a.start(machine, "weekly", `["kettle", "teapot"]`)))
	b.see("#caught-items", "2 of the 2 children", "Declined in Ask")
	b.shoot("caught-items")
}

func TestALargeGraphCanBeReadOnASmallScreen(t *testing.T) {
	b, a := newBrowser(t), newAccount(t, "us-east-1")
	b.do(chromedp.EmulateViewport(1366, 650))
	definition := strings.Replace(string(must(os.ReadFile("testdata/order.asl.json"))), "> 0 %}", "> 0 and $not($exists($states.input.cancellation.reason)) %}", 1)
	b.open(a.page("execution", a.start(a.create("orders", strings.Replace(definition, `"charge"`, `"decline"`, 1)), "order-1042", anOrder)))
	b.see("#status", "Failed")
	b.do(chromedp.Reload())
	b.await(`[...document.querySelectorAll(".graph text")].every((text) => parseFloat(getComputedStyle(text).fontSize) * text.currentCSSZoom >= 10)`)
	b.await(`document.documentElement.scrollHeight <= innerHeight`)
	b.shoot("small")
	b.click("[data-fold]")
	b.await(element("#canvas") + `.offsetWidth > 1300 && !` + element("#inspector") + `.checkVisibility()`)
	b.find(state("Check the order", "succeeded"))
	b.shoot("small-folded")
	b.click(state("Check the order", "succeeded"))
	b.see("#inspector h2", "Check the order")
	b.await(element("#inspector") + `.checkVisibility()`)
}

func TestNamesAndPayloadsRunNothing(t *testing.T) {
	b, a := newBrowser(t), newAccount(t, "us-east-1")
	const markup = `"'></title></svg></pre></textarea><img src=x onerror=ran=1><script>ran=1</script>`
	name := markup[len(markup)-80:]
	quoted := value.Format(name)
	machine := a.create("markup", fmt.Sprintf(`{"StartAt":%s,"States":{
		%[1]s:{"Type":"Choice","Choices":[{"Comment":%[1]s,"Variable":"$","IsPresent":true,"Assign":{"v":%[1]s},"Next":"javascript:ran=1"}]},
		"javascript:ran=1":{"Type":"Fail","Error":%[1]s,"Cause":%[1]s}}}`, quoted))
	execution := a.start(machine, "markup", fmt.Sprintf(`{%s:%[1]s}`, value.Format(markup)))

	// The policy would stop a script even if it got in, so look for the elements too.
	isText := func(texts ...string) {
		t.Helper()
		b.see("main", texts...)
		if evaluate[bool](b, `"ran" in window || document.querySelector("main img, main script") !== null`) {
			t.Errorf("text became markup at %s", evaluate[string](b, "location.href"))
		}
	}
	b.open(a.page("execution", execution))
	b.see("#status", "Failed")
	isText(name)
	b.click(".state.succeeded")
	b.see("#inspector h2", name)
	isText()
	b.shoot("markup")
	b.click(".state.failed")
	b.see("#inspector h2", "javascript:ran=1")
	isText(name)
	for _, page := range []string{
		a.page("execution", execution) + "&tab=timeline",
		a.page("execution", execution) + "&tab=events&event=3",
		a.page("machine", machine) + "&tab=definition&state=" + url.QueryEscape(name),
		a.page("start", machine) + "&like=" + execution,
		a.page("execution", url.QueryEscape(markup)),
	} {
		b.open(page)
		isText("<script>ran=1</script>")
	}
}

func TestARefreshLeavesTheFocusOnItsExecution(t *testing.T) {
	b, a := newBrowser(t), newAccount(t, "us-east-1")
	machine := a.create("resting", waits)
	a.start(machine, "earlier", "{}")
	b.open(a.page("machine", machine))
	b.do(chromedp.Focus(chromedp.CSS("tbody a")))
	later := a.start(machine, "later", "{}")
	b.see("tbody tr", "later")
	b.do(chromedp.KeyEvent(kb.Enter))
	b.see("#stop")
	if name := evaluate[string](b, element("h1")+".textContent"); name != "earlier" {
		t.Errorf("it opened %s", name)
	}

	// A page that has ended still follows what someone else does.
	b.open(a.page("execution", later))
	must(a.StopExecution(t.Context(), &sfn.StopExecutionInput{ExecutionArn: &later}))
	b.see(state("Rest", "aborted"))
	b.see("#status", "Aborted")
	must(a.RedriveExecution(t.Context(), &sfn.RedriveExecutionInput{ExecutionArn: &later}))
	b.see(state("Rest", "running"))
}

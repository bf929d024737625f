package console

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sfn/types"
	"github.com/chromedp/chromedp"
	"github.com/spf13/pflag"
	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.uber.org/zap"

	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/api/apitest"
	"github.com/stepstead/stepstead/internal/devserver"
	"github.com/stepstead/stepstead/internal/service/config"
	"github.com/stepstead/stepstead/internal/testenv"
)

const failsInAnItem = `{"StartAt":"Validate","States":{
	"Validate":{"Type":"Pass","Result":true,"ResultPath":"$.valid","Next":"Route"},
	"Route":{"Type":"Choice","Choices":[{"Variable":"$.valid","BooleanEquals":true,"Next":"Quote"}]},
	"Quote":{"Type":"Task","Resource":"FN:quote","Next":"Pay"},
	"Pay":{"Type":"Task","Resource":"FN:decline","Next":"Prepare",
		"Retry":[{"ErrorEquals":["Declined"],"MaxAttempts":1}],"Catch":[{"ErrorEquals":["Declined"],"ResultPath":null,"Next":"Invoice"}]},
	"Invoice":{"Type":"Pass","Next":"Prepare"},
	"Prepare":{"Type":"Parallel","ResultPath":null,"Next":"Ship","Branches":[
		{"StartAt":"Label","States":{"Label":{"Type":"Task","Resource":"FN:label","End":true}}},
		{"StartAt":"Notify","States":{"Notify":{"Type":"Task","Resource":"FN:notify","End":true}}}]},
	"Ship":{"Type":"Map","ItemsPath":"$.items","End":true,"ItemProcessor":{"StartAt":"Settle","States":{
		"Settle":{"Type":"Wait","Seconds":2,"Next":"Reserve"},
		"Reserve":{"Type":"Task","Resource":"FN:reserve","Next":"Hold"},
		"Hold":{"Type":"Wait","Seconds":3600,"End":true}}}}}}`

// A webUI is Temporal's, open in a browser.
type webUI struct {
	*browser
	account
}

func newWebUI(t *testing.T) webUI {
	b := newBrowser(t)
	b.do(chromedp.EmulateViewport(1440, 1400)) // the Timeline draws only the rows in view
	settings := must(config.Load(pflag.NewFlagSet("", pflag.ContinueOnError)))
	settings.Listen, settings.TemporalListen, settings.UIListen, settings.MetricsListen = "127.0.0.1:0", "127.0.0.1:0", "127.0.0.1:0", ""
	settings.DataDir, settings.SearchAttributes = t.TempDir(), true
	stack := must(devserver.StartStack(t.Context(), devserver.StackOptions{Config: settings, Logger: zap.NewNop()}))
	t.Cleanup(func() { must(0, stack.Stop(context.WithoutCancel(t.Context()))) })
	return webUI{b, account{apitest.NewClient(stack.Endpoint, "us-east-1"), t, stack, stack.Endpoint}}
}

// workflow waits for a visibility query to find a workflow.
func (ui webUI) workflow(query string) (found *commonpb.WorkflowExecution) {
	t := ui.browser.t
	testenv.Await(t, query, func() bool {
		for _, listed := range must(ui.stack.Client.ListWorkflow(t.Context(), &workflowservice.ListWorkflowExecutionsRequest{Query: query})).GetExecutions() {
			found = listed.GetExecution()
		}
		return found != nil
	})
	return found
}

func (ui webUI) openTab(workflow *commonpb.WorkflowExecution, tab string) {
	ui.open(fmt.Sprintf("%s/namespaces/default/workflows/%s/%s/%s", ui.stack.Temporal.UIURL(), url.PathEscape(workflow.GetWorkflowId()), workflow.GetRunId(), tab))
}

// framedText is a script's function that returns the text in an element's frames, where the UI renders summaries and details.
const framedText = `(node => [...node.querySelectorAll("iframe")].map(f => f.contentDocument?.body?.innerText).join(" "))`

// failedRows is a script for the summaries of the Timeline's activities that it draws as failed.
const failedRows = `[...document.querySelectorAll("button[aria-label='Event Failure: Failed']")].map(` + framedText + `)`

func (ui webUI) seeFramed(workflow *commonpb.WorkflowExecution, tab, text string) {
	ui.browser.t.Helper()
	ui.openTab(workflow, tab)
	ui.await(framedText + `(document).includes(` + value.Format(text) + `)`)
}

func TestTemporalsUIShowsWhatHappened(t *testing.T) {
	ui := newWebUI(t)
	ui.start(ui.create("orders", failsInAnItem), "1042", `{"customer":"Ada","items":["kettle","mug","tray","sold out"]}`)
	root := ui.workflow(`StepsteadMachine = 'orders' AND StepsteadStatus = 'FAILED' AND StepsteadState = 'Reserve'`)

	ui.openTab(root, "timeline")
	ui.see("body", `"customer": "Ada"`, "SoldOut in Reserve (item 3)", "Call Quote, after Validate → Route", "Call Pay")
	ui.shoot("temporal-ui")
	ui.await(failedRows + `.filter(label => label.includes("Pay")).length === 2`)
	evaluate[bool](ui.browser, element("button[aria-label='Event Failure: Failed']")+`.click() || true`)
	ui.see("body", "Declined in Pay")
	ui.shoot("temporal-ui-failure")
	if text := evaluate[string](ui.browser, "document.body.innerText"); strings.Contains(text, "Encoded failure") {
		t.Errorf("the page says:\n%s", text)
	}

	ui.openTab(ui.workflow(`ParentWorkflowId = '`+root.GetWorkflowId()+`' AND ExecutionStatus = 'Failed'`), "timeline")
	ui.see("body", "SoldOut in Reserve (item 3)", "Call Reserve (item 3)")
	ui.shoot("temporal-ui-child")
	ui.await(failedRows + `.length === 1 && ` + failedRows + `[0].includes("Reserve (item 3)")`)

	ui.seeFramed(root, "user-metadata", "Validate → Route → Quote → Pay failed with Declined → Pay failed with Declined → Invoice → ")
}

func TestTemporalsUISaysWhatTerminateAndResetDid(t *testing.T) {
	ui := newWebUI(t)
	execution := ui.start(ui.create("orders", `{"StartAt":"Both","States":{"Both":{"Type":"Parallel","End":true,"Branches":[`+waits+`]}}}`), "1042", `{}`)
	root := ui.workflow(`StepsteadState = 'Both' AND StepsteadStatus = 'RUNNING'`)
	child := ui.workflow(`ParentWorkflowId = '` + root.GetWorkflowId() + `'`)
	must(0, ui.stack.Client.TerminateWorkflow(t.Context(), child.GetWorkflowId(), "", "by an operator"))
	ui.seeFramed(root, "timeline", "Both waits for a new child")
	ui.seeFramed(root, "user-metadata", "A child workflow was terminated, and has been replaced.")

	const firstTaskCompleted = 4
	root.RunId = must(ui.stack.Client.ResetWorkflowExecution(t.Context(), &workflowservice.ResetWorkflowExecutionRequest{
		Namespace: "default", WorkflowExecution: root, WorkflowTaskFinishEventId: firstTaskCompleted, RequestId: root.GetRunId(),
	})).GetRunId()
	ui.seeFramed(root, "user-metadata", "This workflow was reset, which repeats nothing.")

	must(0, ui.stack.Client.TerminateWorkflow(t.Context(), root.GetWorkflowId(), "", "wrong prices"))
	testenv.Await(t, "the execution to be aborted", func() bool { return ui.describe(execution).Status == types.ExecutionStatusAborted })
	ui.open(ui.page("execution", execution))
	ui.see("body", "Reason: wrong prices")
}

package api_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sfn"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/api"
	"github.com/stepstead/stepstead/internal/api/apitest"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/testenv"
)

// misreads fails in a state that a redrive runs again.
const misreads = `{"StartAt": "Charge", "States": {"Charge": {"Type": "Pass", "InputPath": "$.missing", "End": true}}}`

// runBulkActions has the service take turns until it is stopped or the test ends.
func (s *service) runBulkActions() (stop func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	var running sync.WaitGroup
	running.Go(func() { s.server.RunBulkActions(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	s.t.Cleanup(stop)
	return stop
}

func awaitBulk(t *testing.T, client wire.Client, id string, until func(wire.BulkAction) bool) (a wire.BulkAction) {
	t.Helper()
	testenv.Await(t, "the bulk action", func() bool {
		a = must(wire.DescribeBulkAction.Call(t.Context(), client, wire.DescribeBulkActionInput{ID: id}))
		return until(a)
	})
	return a
}

func isIdle(a wire.BulkAction) bool { return !a.Status.Busy() }

func count(t *testing.T, client wire.Client, in wire.CreateBulkActionInput) wire.BulkAction {
	t.Helper()
	if in.Rate == "" {
		in.Rate = "1000/s"
	}
	return awaitBulk(t, client, must(wire.CreateBulkAction.Call(t.Context(), client, in)).ID, isIdle)
}

func confirm(t *testing.T, client wire.Client, a wire.BulkAction) wire.BulkAction {
	t.Helper()
	must(wire.ConfirmBulkAction.Call(t.Context(), client, wire.BulkActionInput{ID: a.ID}))
	return awaitBulk(t, client, a.ID, isIdle)
}

// wantReport checks the counts, and that the reason of each skipped execution holds a text.
func wantReport(t *testing.T, a wire.BulkAction, want string, reasons map[string]string) {
	t.Helper()
	wantEqual(t, "report", fmt.Sprintf("%s %d+%d/%d", a.Status, a.Done, a.Skipped, a.Total), want)
	wantEqual(t, "skipped executions", len(a.SkippedExecutions), len(reasons))
	for _, skipped := range a.SkippedExecutions {
		if want, ok := reasons[arn.Of(skipped.ARN).Qualifier()]; !ok || !strings.Contains(skipped.Reason, want) {
			t.Errorf("skipped %+v, want the reason %q", skipped, want)
		}
	}
}

func TestABulkRedriveActsOnceOnWhatItCounted(t *testing.T) {
	s := newService(t)
	s.runBulkActions()
	orders := s.create("orders", fails)
	s.run(orders, "hopeless")
	broken := s.publish(orders, misreads)
	for _, name := range []string{"plain", "raced", "half-done", "erased"} {
		s.run(broken, name)
	}
	s.publish(orders, returns(1))
	s.run(orders, "paid")
	named := func(name string) *string { return new(arnPrefix + "execution:orders:" + name) }

	a := count(t, s, wire.CreateBulkActionInput{Action: wire.BulkRedrive, Search: wire.Search{Machine: "orders"}})
	reasons := map[string]string{"hopeless": "only reach the Fail state 'Charge'"}
	wantReport(t, a, "COUNTED 0+1/5", reasons)
	wantEqual(t, "listed before it is confirmed", must(wire.ListBulkActions.Call(t.Context(), s, wire.Empty{})).BulkActions, nil)

	s.run(broken, "later")
	must(s.RedriveExecution(t.Context(), &sfn.RedriveExecutionInput{ExecutionArn: named("raced")}))
	// This is what a turn leaves whose server dies. The execution fails again, and its token is long past its life.
	must(s.RedriveExecution(t.Context(), &sfn.RedriveExecutionInput{ExecutionArn: named("half-done"), ClientToken: new(strings.TrimPrefix(a.ID, "orders:"))}))
	s.advance(*named("raced"))
	s.advance(*named("half-done"))
	s.elapsed.Add(int64(time.Hour))
	erased := must(s.store.Execution(t.Context(), *named("erased"))).ExecutionID
	wantEqual(t, "error of a deletion", s.store.Write(t.Context(), func(tx *store.Tx) error { return tx.DeleteExecution(erased) }), nil)

	reasons["raced"] = "redriven since"
	wantReport(t, confirm(t, s, a), "DONE 2+3/5", reasons)
	s.advance(*named("plain"))
	wantReport(t, confirm(t, s, a), "DONE 2+3/5", reasons)
	for name, want := range map[string]int32{"hopeless": 0, "later": 0, "plain": 1, "raced": 1, "half-done": 1} {
		wantEqual(t, "redrives of "+name, *s.describe(*named(name)).RedriveCount, want)
	}

	// The revision is the one that was latest at the count.
	a = count(t, s, wire.CreateBulkActionInput{Action: wire.BulkRedrive, Search: wire.Search{Machine: "orders", Name: "plain"}, Revision: wire.Latest})
	s.publish(orders, returns(2))
	wantReport(t, confirm(t, s, a), "DONE 1+0/1", nil)
	wantEqual(t, "output", *s.describe(s.advance(*named("plain"))).Output, "1")
	rerun := must(wire.RerunExecution.Call(t.Context(), s, wire.RerunInput{ExecutionARN: *named("plain")}))
	wantEqual(t, "version of a rerun", *s.describe(rerun.ExecutionARN).StateMachineVersionArn, orders+":2")
	wantEqual(t, "listed", len(must(wire.ListBulkActions.Call(t.Context(), s, wire.Empty{})).BulkActions), 2)

	plan := must(wire.RedriveOnRevision.Call(t.Context(), s, wire.RedriveOnRevisionInput{ExecutionARN: *named("hopeless"), DryRun: true}))
	wantEqual(t, "plan of one redrive", plan.Resumes, []wire.Resumption{{State: "Charge", FailsAgain: true}})
}

func TestABulkStopAndRerun(t *testing.T) {
	s := newService(t)
	s.runBulkActions()
	orders := s.create("orders", saga)
	s.order(orders, "paid", 1, "")
	s.order(orders, strings.Repeat("é", 80), 2, "wait")
	late := *must(s.StartExecution(t.Context(), &sfn.StartExecutionInput{StateMachineArn: &orders, Name: new("late"), Input: new(`{"then": ""}`)})).ExecutionArn

	a := count(t, s, wire.CreateBulkActionInput{Action: wire.BulkStop})
	s.advance(late)
	wantReport(t, confirm(t, s, a), "DONE 1+1/2", map[string]string{"late": "ended since"})

	a = confirm(t, s, count(t, s, wire.CreateBulkActionInput{Action: wire.BulkRerun, Search: wire.Search{Machine: "orders"}}))
	wantReport(t, a, "DONE 1+0/1", nil)
	rerun := wire.Search{NameContains: strings.TrimPrefix(a.ID, "orders:"), Where: "input.order.id = 2", Status: "RUNNING"}
	wantEqual(t, "reruns", len(findAll(t, s, wire.FindExecutionsInput{Search: rerun}).Executions), 1)
}

func TestTheFailedChildrenOfAMapRunAreRerunByThemselves(t *testing.T) {
	s := newService(t)
	s.runBulkActions()
	s.failSomeItems("batch")
	children := wire.Search{Machine: "batch", Children: true}
	wantRefusal(t, failure(wire.CreateBulkAction.Call(t.Context(), s, wire.CreateBulkActionInput{Action: wire.BulkRedrive, Search: children})),
		"ValidationException", "only be rerun")
	wantReport(t, confirm(t, s, count(t, s, wire.CreateBulkActionInput{Action: wire.BulkRerun, Search: children})), "DONE 2+0/2", nil)

	reruns := findAll(t, s, wire.FindExecutionsInput{Search: wire.Search{State: "W"}, IncludeInput: true}).Executions
	wantEqual(t, "inputs in the Map's first state", slices.Sorted(slices.Values(pluck(reruns, func(e wire.FoundExecution) string { return e.Input }))),
		[]string{`{"id":1}`, `{"id":2}`})
	s.elapsed.Add(int64(time.Hour))
	s.advance(reruns[0].ARN)
	s.elapsed.Add(int64(time.Hour))
	wantEqual(t, "output", *s.describe(s.advance(reruns[0].ARN)).Output, reruns[0].Input)
}

func TestABulkActionHasItsCreatorsPresentRights(t *testing.T) {
	const redrive = "states:RedriveExecution " + arnPrefix + "execution:orders:"
	allowed := statements("Allow", "states:*BulkAction "+ordersARN, "states:ListExecutions "+ordersARN, redrive+"*")
	oncall := apitest.Key{ID: "oncall", Statements: allowed + "," + statements("Deny", redrive+"a")}
	s, _ := newGuardedService(t, oncall)
	stop := s.runBulkActions()
	orders := s.create("orders", misreads)
	for _, name := range []string{"a", "b", "c"} {
		s.run(orders, name)
	}
	in := wire.CreateBulkActionInput{Action: wire.BulkRedrive, Search: wire.Search{Machine: "orders"}}
	first, second := count(t, signer{s, oncall}, in), count(t, signer{s, oncall}, in)
	wantReport(t, first, "COUNTED 0+1/3", map[string]string{"a": "states:RedriveExecution"})
	wantRefusal(t, failure(wire.ConfirmBulkAction.Call(t.Context(), signer{s, admin}, wire.BulkActionInput{ID: first.ID})), "AccessDeniedException", "creator")
	stop()

	restartWith := func(keys ...apitest.Key) *service {
		return newServiceAt(t, s.location, func(o *api.Options) { o.Keys = apitest.LoadKeys(t, keys...) })
	}
	oncall.Statements += "," + statements("Deny", redrive+"b")
	s = restartWith(oncall)
	stop = s.runBulkActions()
	wantReport(t, confirm(t, signer{s, oncall}, first), "DONE 1+2/3", map[string]string{"a": "explicit deny", "b": "explicit deny"})
	stop()

	must(wire.ConfirmBulkAction.Call(t.Context(), signer{s, oncall}, wire.BulkActionInput{ID: second.ID}))
	stranger := apitest.Key{ID: "stranger", Account: "210987654321", Statements: apitest.AllowAll}
	s = restartWith(admin, stranger)
	s.runBulkActions()
	failed := awaitBulk(t, signer{s, admin}, second.ID, isIdle)
	if failed.Status != wire.BulkFailed || failed.Done != 0 || !strings.Contains(failed.Problem, "no longer valid") {
		t.Errorf("without its key, the action is %+v", failed)
	}
	wantRefusal(t, failure(wire.CancelBulkAction.Call(t.Context(), signer{s, stranger}, wire.BulkActionInput{ID: second.ID})), "ResourceNotFound", "")
}

func TestTheCountOfARerunKnowsWhatCannotBeStarted(t *testing.T) {
	oncall := apitest.Key{ID: "oncall", Statements: apitest.AllowAll + "," + statements("Deny", "states:StartExecution "+ordersARN)}
	s, _ := newGuardedService(t, oncall)
	s.runBulkActions()
	s.run(s.create("orders", misreads), "order")
	s.run(s.create("refunds", misreads), "refund")
	a := count(t, signer{s, oncall}, wire.CreateBulkActionInput{Action: wire.BulkRerun})
	wantReport(t, a, "COUNTED 0+1/2", map[string]string{"order": "states:StartExecution"})
	wantReport(t, confirm(t, signer{s, oncall}, a), "DONE 1+1/2", map[string]string{"order": "states:StartExecution"})

	for _, revision := range []string{"7", "live"} {
		in := wire.CreateBulkActionInput{Action: wire.BulkRerun, Search: wire.Search{Machine: "refunds"}, Revision: revision}
		wantRefusal(t, failure(wire.CreateBulkAction.Call(t.Context(), signer{s, oncall}, in)), "StateMachineDoesNotExist", "refunds:"+revision)
	}
}

func TestABulkActionKeepsItsRateOnTwoServersAndCanBeCancelled(t *testing.T) {
	s := newService(t)
	s.runBulkActions()
	newServiceAt(t, s.location).runBulkActions()
	orders := s.create("orders", misreads)
	for i := range 3 {
		s.run(orders, fmt.Sprint("order-", i))
	}
	slow := count(t, s, wire.CreateBulkActionInput{Action: wire.BulkRedrive, Rate: "1/h"})
	must(wire.ConfirmBulkAction.Call(t.Context(), s, wire.BulkActionInput{ID: slow.ID}))
	awaitBulk(t, s, slow.ID, func(a wire.BulkAction) bool { return a.Done > 0 })
	// Meanwhile another action comes and goes, and then the first has still redriven only the oldest.
	wantReport(t, confirm(t, s, count(t, s, wire.CreateBulkActionInput{Action: wire.BulkRerun})), "DONE 2+0/2", nil)
	wantReport(t, must(wire.CancelBulkAction.Call(t.Context(), s, wire.BulkActionInput{ID: slow.ID})), "CANCELLED 1+0/3", nil)
	wantEqual(t, "still failed", names(t, s, wire.Search{Status: "FAILED"}), "order-2 order-1")
}

func TestABulkActionDoesNotGoOnInARestoredStore(t *testing.T) {
	s := newService(t)
	s.runBulkActions()
	s.run(s.create("orders", misreads), "a")
	a := count(t, s, wire.CreateBulkActionInput{Action: wire.BulkRerun})
	wantEqual(t, "error of a restart", s.store.Write(t.Context(), func(tx *store.Tx) error { return tx.InsertRestart("") }), nil)
	must(wire.ConfirmBulkAction.Call(t.Context(), s, wire.BulkActionInput{ID: a.ID}))
	wantReport(t, awaitBulk(t, s, a.ID, func(a wire.BulkAction) bool { return strings.Contains(a.Problem, "restarted") }), "RUNNING 0+0/1", nil)

	must(engine.Recovery{Engine: s.engine}.AfterStore(t.Context()))
	wantReport(t, awaitBulk(t, s, a.ID, isIdle), "FAILED 0+0/1", nil)
	wantReport(t, confirm(t, s, count(t, s, wire.CreateBulkActionInput{Action: wire.BulkRerun})), "DONE 1+0/1", nil)
}

func TestABulkActionExpires(t *testing.T) {
	s := newService(t)
	s.runBulkActions()
	count(t, s, wire.CreateBulkActionInput{Action: wire.BulkStop})
	id, dueAt, err := s.store.NextBulkAction(t.Context())
	if err != nil || time.Until(dueAt) > time.Hour || !must(s.store.ClaimBulkAction(t.Context(), id, dueAt, time.Now())) {
		t.Fatalf("it is due at %v: %v", dueAt, err)
	}
	testenv.Await(t, "its deletion", func() bool {
		return failure(wire.DescribeBulkAction.Call(t.Context(), s, wire.DescribeBulkActionInput{ID: id})) != nil
	})
	wantRefusal(t, failure(wire.ConfirmBulkAction.Call(t.Context(), s, wire.BulkActionInput{ID: id})), "ResourceNotFound", "kept for an hour")
}

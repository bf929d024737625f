package api_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/aws/aws-sdk-go-v2/service/sfn/types"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/api"
	"github.com/stepstead/stepstead/internal/api/apitest"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/auth"
	"github.com/stepstead/stepstead/internal/engine/enginetest"
	"github.com/stepstead/stepstead/internal/engine/search"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/testenv"
	"github.com/stepstead/stepstead/internal/testenv/codectest"
)

// saga does what its input's "then" says. To ship fails within a Parallel, which compensates.
const saga = `{"QueryLanguage": "JSONata", "StartAt": "Which", "States": {
	"Which": {"Type": "Choice", "Default": "Done", "Choices": [
		{"Condition": "{% $states.input.then = 'ship' %}", "Next": "Both"},
		{"Condition": "{% $states.input.then = 'decline' %}", "Next": "Decline"},
		{"Condition": "{% $states.input.then = 'wait' %}", "Next": "Approval"}]},
	"Both": {"Type": "Parallel", "End": true, "Catch": [{"ErrorEquals": ["States.ALL"], "Next": "Undone"}], "Branches": [
		{"StartAt": "Ship", "States": {"Ship": {"Type": "Pass", "Output": "{% $error('out') %}", "End": true}}},
		{"StartAt": "Pack", "States": {"Pack": {"Type": "Wait", "Seconds": 60, "End": true}}}]},
	"Undone": {"Type": "Fail", "Error": "OrderUndone"},
	"Decline": {"Type": "Fail", "Error": "Declined", "Cause": "No funds"},
	"Approval": {"Type": "Wait", "Seconds": 86400, "End": true},
	"Done": {"Type": "Succeed", "Output": {"receipt": "{% 'r-' & $states.input.order.id %}"}}}}`

const queryError = "States.QueryEvaluationError"

func (s *service) runWith(machine, name, input string) string {
	return s.advance(*must(s.StartExecution(s.t.Context(), &sfn.StartExecutionInput{StateMachineArn: &machine, Name: &name, Input: &input})).ExecutionArn)
}

func (s *service) order(machine, name string, id any, then string) string {
	return s.runWith(machine, name, fmt.Sprintf(`{"order": {"id": %v}, "then": %q}`, id, then))
}

func (s *service) declare(machine, fields string) error {
	return failure(s.TagResource(s.t.Context(), &sfn.TagResourceInput{ResourceArn: &machine, Tags: []types.Tag{{Key: new(store.IndexTag), Value: &fields}}}))
}

func (s *service) index() {
	s.t.Helper()
	if err := search.Index(s.t.Context(), s.engine); err != nil {
		s.t.Fatal(err)
	}
}

func findAll(t testing.TB, client wire.Client, in wire.FindExecutionsInput) wire.FindExecutionsOutput {
	return must(wire.Find(t.Context(), client, in, 0, func(wire.FindExecutionsOutput) bool { return true }))
}

// names pages one execution at a time.
func names(t testing.TB, client wire.Client, s wire.Search) string {
	var all []string
	for in := (wire.FindExecutionsInput{Search: s, Page: wire.Page{MaxResults: 1}}); ; {
		page := must(wire.FindExecutions.Call(t.Context(), client, in))
		all = append(all, pluck(page.Executions, func(e wire.FoundExecution) string { return e.Name })...)
		if in.NextToken = page.NextToken; in.NextToken == "" {
			return strings.Join(all, " ")
		}
	}
}

// A signer is a service as one key sees it.
type signer struct {
	*service
	key apitest.Key
}

func (s signer) Post(_ context.Context, target string, body []byte) ([]byte, error) {
	answer, _, err := s.post(target, string(body), signedBy(s.key))
	return answer, err
}

func TestFindingAndMendingOnPostgreSQL(t *testing.T) {
	testenv.RerunOnPostgres(t, "-test.run=Search|Find|Bulk|Rerun")
}

func TestASearchFindsTheSameWhateverIsIndexed(t *testing.T) {
	s := newService(t)
	orders := s.create("orders", saga)
	s.order(orders, "Paid_1", 1042, "")
	s.order(orders, "shipped", "1.042e3", "ship")
	midway := s.store.Now()
	s.order(orders, "declined", `"1042"`, "decline")
	waiting := s.order(orders, "waiting", 7, "wait")
	s.runWith(orders, "listed", `{"order": [{"id": 7}]}`)
	s.order(s.create("refunds", saga), "refund", 1042, "decline")

	cases := map[wire.Search]string{
		{Error: "Declined"}:                                    "refund declined",
		{Error: "Declined", Machine: "orders"}:                 "declined",
		{Error: "Declined", Status: "ABORTED"}:                 "",
		{Error: "OrderUndone"}:                                 "shipped",
		{Error: queryError}:                                    "shipped",
		{Error: queryError, Since: midway}:                     "",
		{Until: midway}:                                        "shipped Paid_1",
		{Since: midway, Machine: "orders"}:                     "listed waiting declined",
		{NameContains: "AID_"}:                                 "Paid_1",
		{NameContains: "%"}:                                    "",
		{State: "aPPROVAL"}:                                    "waiting",
		{Where: "input.order.id = 1042"}:                       "refund shipped Paid_1",
		{Where: "$contains(cause, 'funds')"}:                   "refund declined",
		{Machine: "orders", Where: "input.order.id = 1042"}:    "shipped Paid_1",
		{Machine: "orders", Where: "'1042' = input.order.id"}:  "declined",
		{Machine: "orders", Where: "{% input.order.id = 7 %}"}: "listed waiting",
		{Machine: "orders", Where: "output.receipt = 'r-7'"}:   "listed",
		{Machine: "orders", Where: "input.order.id != 1042"}:   "listed waiting declined",

		{Machine: "orders", Where: "input.order.id = 7", State: "Approval"}:           "waiting",
		{Machine: "orders", Where: "input.order.id = 1042", Error: "OrderUndone"}:     "shipped",
		{Machine: "orders", Where: "input.order.id = 1042 and input.then = 'ship'"}:   "shipped",
		{Machine: "orders", Where: "input.order.id = 1042 or input.then = 'decline'"}: "declined shipped Paid_1",
		{Machine: "orders", Where: "input.order.id = 1042", Status: "SUCCEEDED"}:      "Paid_1",
	}
	check := func(when string) {
		t.Helper()
		for in, want := range cases {
			wantEqual(t, fmt.Sprintf("%s, %+v", when, in), names(t, s, in), want)
		}
		groups := findAll(t, s, wire.FindExecutionsInput{GroupBy: wire.ByError}).Groups
		wantEqual(t, when+", errors", groups, []wire.Group{{Value: "Declined", Count: 2}, {Value: "OrderUndone", FirstFailure: queryError, Count: 1}})
		undone := findAll(t, s, wire.FindExecutionsInput{Search: wire.Search{Name: "shipped"}}).Executions[0]
		wantEqual(t, when+", first failure", undone.FirstFailure, wire.FirstFailure{State: "Ship", Error: queryError})
	}
	scanned := func() int {
		return findAll(t, s, wire.FindExecutionsInput{Search: wire.Search{Machine: "orders", Where: "input.order.id = 7"}}).Scanned
	}
	check("with no index")
	s.index()
	check("with errors indexed")
	wantEqual(t, "error of a declaration", s.declare(orders, "input.order.id output.receipt"), nil)
	check("with fields declared")
	wantEqual(t, "scanned before fields are indexed", scanned(), 5)
	s.index()
	check("with fields indexed")
	wantEqual(t, "scanned once they are", scanned(), 2)

	must(s.StopExecution(t.Context(), &sfn.StopExecutionInput{ExecutionArn: &waiting, Error: new("Late")}))
	s.order(orders, "new", 7, "")
	for range 2 {
		wantEqual(t, "by a new error", names(t, s, wire.Search{Error: "Late"}), "waiting")
		wantEqual(t, "by a field", names(t, s, wire.Search{Machine: "orders", Where: "input.order.id = 7"}), "new waiting listed")
		s.index()
	}
}

func TestAnIndexedSearchAgreesWithAScan(t *testing.T) {
	s, random := newService(t), rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	orders, ids := s.create("orders", saga), []string{"0", "-0.0", "1", `"1"`, "[1]", "true", "null", "9007199254740993"}
	executions := []string{s.order(orders, "first", 1, "wait")}
	for i := range 150 {
		switch e := pick(executions...); pick("start", "start", "stop", "redrive", "declare", "index", "index") {
		case "start":
			executions = append(executions, s.order(orders, fmt.Sprint(i), pick(ids...), pick("wait", "decline", "")))
		case "stop":
			must(s.StopExecution(t.Context(), &sfn.StopExecutionInput{ExecutionArn: &e, Error: new(pick("Late", "Declined"))}))
		case "redrive":
			_, _ = s.RedriveExecution(t.Context(), &sfn.RedriveExecutionInput{ExecutionArn: &e}) // many cannot be
		case "declare":
			wantEqual(t, "error of a declaration", s.declare(orders, pick("input.order.id", "input.then input.order.id", "input.then", "")), nil)
		case "index":
			s.index()
		}
		find := func(in wire.Search) []wire.FoundExecution {
			in.Machine = "orders"
			return findAll(t, s, wire.FindExecutionsInput{Search: in}).Executions
		}
		where, name := "input.order.id = "+pick(ids...), pick("Late", "Declined")
		wantEqual(t, fmt.Sprint(i, ": ", where), find(wire.Search{Where: where}), find(wire.Search{Where: where + " or false"}))
		wantEqual(t, fmt.Sprint(i, ": ", name), find(wire.Search{Error: name}), find(wire.Search{Where: "error = '" + name + "'"}))
	}
}

func TestASearchKeepsItsIndexThroughARotation(t *testing.T) {
	location, keys := enginetest.Location(t), new(codectest.Service)
	open := func(names ...string) *enginetest.DB {
		return enginetest.OpenAt(t, location, store.Options{Keyring: keys.Keyring(t, names...), Throwaway: true})
	}
	db := open("old")
	revision := db.Define("orders", saga)
	for _, then := range []string{"ship", "decline"} {
		db.Settle(db.Begin(revision, then, `{"then": "`+then+`"}`).Generation)
	}
	db.Check(db.Retag(t.Context(), store.MachineTags(revision.MachineARN), store.Tags{store.IndexTag: "input.then"}, nil))
	db.Check(search.Index(t.Context(), db.Engine))
	must(open("new", "old").Reseal(t.Context(), func(string, int, int) {}))

	client := api.New(api.Options{Engine: open("new").Engine}).Client(new(http.Request), auth.Caller{}, "us-east-1")
	for _, in := range []wire.Search{{Error: queryError}, {Machine: "orders", Where: "input.then = 'ship'"}} {
		if found := findAll(t, client, wire.FindExecutionsInput{Search: in}); len(found.Executions) != 1 || found.Scanned != 1 {
			t.Errorf("%+v found %+v", in, found)
		}
	}
}

func TestABadSearchIsRefused(t *testing.T) {
	s := newService(t)
	orders := s.create("orders", saga)
	for in, want := range map[wire.FindExecutionsInput]string{
		{Search: wire.Search{Where: "input.id ="}}:                       "at position",
		{Search: wire.Search{Where: "order.id = 1"}}:                     `there is no "order"`,
		{Search: wire.Search{Where: "$states.input"}}:                    "there is no $states",
		{Search: wire.Search{Where: strings.Repeat("1+", 5000) + "1"}}:   "longer than",
		{Search: wire.Search{NameContains: "\x00"}}:                      "NUL",
		{Search: wire.Search{Since: time.Now(), Until: time.Unix(1, 0)}}: "before",
		{GroupBy: "name"}: "grouped by error or by state",
	} {
		wantRefusal(t, failure(wire.FindExecutions.Call(t.Context(), s, in)), "ValidationException", want)
	}
	wantRefusal(t, s.declare(orders, "order.id"), "ValidationException", "such as input.order.id")

	s.order(orders, "number", 5, "")
	s.order(orders, "text", `"five"`, "")
	for where, undecided := range map[string]int{"input.order.id > 1": 1, "($f := function($n) { $f($n) + 1 }; $f(1))": 2} {
		found := findAll(t, s, wire.FindExecutionsInput{Search: wire.Search{Where: where}})
		if found.Undecided != undecided || len(found.Executions) != 2-undecided || !strings.Contains(found.Problem, ":text: ") {
			t.Errorf("%s found %+v", where, found)
		}
	}
}

func TestASearchShowsOnlyWhatTheCallerMayRead(t *testing.T) {
	const list, describe = "states:ListExecutions " + ordersARN, "states:DescribeExecution " + arnPrefix + "execution:orders:"
	lister := apitest.Key{ID: "lister", Statements: statements("Allow", list)}
	reader := apitest.Key{ID: "reader", Statements: statements("Allow", list, describe+"*") + "," + statements("Deny", describe+"secret")}
	s, logs := newGuardedService(t, lister, reader)
	orders := s.create("orders", saga)
	wantEqual(t, "error of a declaration", s.declare(orders, "input.order.id"), nil)
	s.order(orders, "secret", 1, "decline")
	s.order(orders, "shipped", 2, "ship")
	s.order(s.create("refunds", saga), "refund", 1, "decline")
	s.index()
	errorsSeenBy := func(key apitest.Key) []string {
		return pluck(findAll(t, signer{s, key}, wire.FindExecutionsInput{}).Executions, func(e wire.FoundExecution) string {
			return e.Name + " " + e.Error + " " + e.FirstFailure.Error
		})
	}
	wantEqual(t, "what the lister sees", errorsSeenBy(lister), []string{"shipped  ", "secret  "})
	wantEqual(t, "reads in the log", logs.FilterMessage("read").Len(), 0)
	wantEqual(t, "what the reader sees", errorsSeenBy(reader), []string{"shipped OrderUndone ", "secret  "})
	wantEqual(t, "reads in the log", logs.FilterMessage("read").Len(), 1)

	// A right guess and a wrong one get the same answer.
	for _, in := range []wire.Search{{Error: "Declined"}, {Error: queryError}, {Error: "Other"}, {Where: "input.order.id = 1"}, {Where: "input.order.id = 3"}} {
		in.Machine = "orders"
		wantEqual(t, fmt.Sprint(in), findAll(t, signer{s, reader}, wire.FindExecutionsInput{Search: in}), wire.FindExecutionsOutput{})
	}
	found := findAll(t, signer{s, lister}, wire.FindExecutionsInput{IncludeInput: true})
	if len(found.Executions) != 0 || found.Undecided != 2 || !strings.Contains(found.Problem, "states:DescribeExecution") {
		t.Errorf("the lister's export is %+v", found)
	}
}

func TestAMachineWithItsOwnKeyIsSearchedWithoutAnIndex(t *testing.T) {
	s := newService(t)
	orders := *must(s.createKeyed("orders", saga, ownKey(ordersKey))).StateMachineArn
	wantEqual(t, "error of a declaration", s.declare(orders, "input.order.id"), nil)
	s.order(orders, "shipped", 1, "ship")
	s.order(orders, "paid", 2, "")
	s.order(s.create("refunds", saga), "refund", 1, "ship")
	s.index()
	byID, byError := wire.Search{Machine: "orders", Where: "input.order.id = 1"}, wire.Search{Error: queryError}
	wantEqual(t, "by a field", names(t, s, byID), "shipped")
	wantEqual(t, "scanned", findAll(t, s, wire.FindExecutionsInput{Search: byID}).Scanned, 2)
	wantEqual(t, "by error", names(t, s, byError), "refund shipped")

	restarted := newServiceAt(t, s.location)
	restarted.keys.Revoke(ordersKey)
	wantEqual(t, "listed without the key", names(t, restarted, wire.Search{}), "refund paid shipped")
	found := findAll(t, restarted, wire.FindExecutionsInput{Search: byError})
	if len(found.Executions) != 1 || found.Undecided != 1 || !strings.Contains(found.Problem, "key") {
		t.Errorf("without the key, found %+v", found)
	}
}

// failSomeItems leaves a Map Run of three Express children, of which the last two have failed.
func (s *service) failSomeItems(machine string) {
	ctx := s.t.Context()
	parent := must(s.store.Execution(ctx, s.runWith(s.create(machine, enginetest.Distributes("EXPRESS")), "parent", `[0]`)))
	event := must(s.store.Read(ctx).RunningMapRunsOf(parent.ExecutionID))[0]
	claim := must(s.engine.ClaimMapRun(ctx, parent.ExecutionID, event, "worker"))
	batches := pluck([]string{`{"id":0}`, `{"id":1}`, `{"id":2}`}, func(item string) interp.Batch {
		return interp.Batch{Items: 1, Input: value.TrustedDoc(item)}
	})
	wantEqual(s.t, "error of adding children", claim.AddChildren(ctx, batches, nil, true), nil)
	must(claim.Exchange(ctx, nil, 3))
	must(claim.Exchange(ctx, []interp.Child{
		{Ordinal: 0, Items: 1, Status: interp.Succeeded, Output: `0`},
		{Ordinal: 1, Items: 1, Status: interp.Failed, Failure: asl.NewFailure("Late", "")},
		{Ordinal: 2, Items: 1, Status: interp.Failed, Failure: asl.NewFailure("Lost", "")},
	}, 0))
}

func TestFindRefusesAVersionOrAliasThatNeverRan(t *testing.T) {
	s := newService(t)
	orders := s.create("orders", misreads)
	deleted := s.publish(orders, fails)
	s.run(deleted, "old")
	unused := s.publish(orders, returns(1))
	must(s.DeleteStateMachineVersion(t.Context(), &sfn.DeleteStateMachineVersionInput{StateMachineVersionArn: &deleted}))
	wantEqual(t, "of a deleted version", names(t, s, wire.Search{Machine: deleted}), "old")
	wantEqual(t, "of an unused version", names(t, s, wire.Search{Machine: unused}), "")
	for _, machine := range []string{"orders:7", "orders:live"} {
		in := wire.FindExecutionsInput{Search: wire.Search{Machine: machine}}
		wantRefusal(t, failure(wire.FindExecutions.Call(t.Context(), s, in)), "StateMachineDoesNotExist", machine)
	}
}

func TestFindChildren(t *testing.T) {
	s := newService(t)
	s.failSomeItems("a")
	s.failSomeItems("b")
	run := findAll(t, s, wire.FindExecutionsInput{Search: wire.Search{Children: true}}).Executions[0].MapRunARN
	for in, want := range map[wire.Search]string{
		{Children: true}:                                    `b{"id":0} b{"id":1}Late b{"id":2}Lost a{"id":0} a{"id":1}Late a{"id":2}Lost`,
		{Children: true, Error: "Lost"}:                     `b{"id":2}Lost a{"id":2}Lost`,
		{Children: true, Machine: "a", Where: "output = 0"}: `a{"id":0}`,
		{MapRunARN: run, Status: "FAILED"}:                  `b{"id":1}Late b{"id":2}Lost`,
		{MapRunARN: run, Where: "input.id = 1"}:             `b{"id":1}Late`,
		{MapRunARN: run, Since: s.store.Now()}:              ``,
	} {
		var got []string
		for page := (wire.Page{MaxResults: 1}); ; {
			found := must(wire.FindExecutions.Call(t.Context(), s, wire.FindExecutionsInput{Search: in, IncludeInput: true, Page: page}))
			for _, e := range found.Executions {
				got = append(got, arn.Of(e.ARN).Machine().Name()+e.Input+e.Error)
			}
			if page.NextToken = found.NextToken; page.NextToken == "" {
				break
			}
		}
		wantEqual(t, fmt.Sprintf("%+v", in), strings.Join(got, " "), want)
	}
}

func TestFindAChildByItsFirstFailure(t *testing.T) {
	s, ctx := newService(t), t.Context()
	machine := s.create("batch", `{"QueryLanguage": "JSONata", "StartAt": "Each", "States": {"Each": {"Type": "Map", "End": true, "ToleratedFailureCount": 2,
		"ItemProcessor": {"ProcessorConfig": {"Mode": "DISTRIBUTED", "ExecutionType": "STANDARD"}, `+strings.TrimPrefix(saga, `{"QueryLanguage": "JSONata",`)+`}}}`)
	parent := must(s.store.Execution(ctx, s.runWith(machine, "parent", `[0]`)))
	claim := must(s.engine.ClaimMapRun(ctx, parent.ExecutionID, must(s.store.Read(ctx).RunningMapRunsOf(parent.ExecutionID))[0], "worker"))
	batches := []interp.Batch{{Items: 1, Input: value.TrustedDoc(`{"then":"ship"}`)}, {Items: 1, Input: value.TrustedDoc(`{"then":"decline"}`)}}
	wantEqual(t, "error of adding children", claim.AddChildren(ctx, batches, nil, true), nil)
	shipped := must(claim.StartChild(ctx))
	s.advance(shipped.ARN)
	s.advance(must(claim.StartChild(ctx)).ARN)

	find := func(name string) []string {
		found := findAll(t, s, wire.FindExecutionsInput{Search: wire.Search{Children: true, Error: name}}).Executions
		return pluck(found, func(e wire.FoundExecution) string { return fmt.Sprint(e.Error, e.FirstFailure) })
	}
	wantEqual(t, "by its first failure", find(queryError), []string{"OrderUndone{Ship " + queryError + "}"})
	wantEqual(t, "error of a deletion", s.store.Write(ctx, func(tx *store.Tx) error { return tx.DeleteExecution(shipped.ExecutionID) }), nil)
	wantEqual(t, "once its history has expired", find("OrderUndone"), []string{"OrderUndone{ }"})
}

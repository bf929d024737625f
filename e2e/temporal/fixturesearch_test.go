package temporal

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/stepstead/stepstead/internal/devserver"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/testenv"
)

func (r *recorder) runToEnd(machineARN, name, input string) (arn string) {
	arn = r.ask("StartExecution", object{"stateMachineArn": machineARN, "name": name, "input": input})["executionArn"].(string)
	(&execution{r.driver, r.t, arn}).awaitClosed()
	return arn
}

// indexedExecutions notes searches that each look at one execution of three, so their answers show that the index still serves.
func (r *recorder) indexedExecutions() {
	machine := r.create("indexed", "STANDARD", `{"StartAt":"Ship","States":{"Undone":{"Type":"Fail","Error":"OrderUndone"},
		"Ship":{"Type":"Task","Resource":"FN:fail","End":true,"Catch":[{"ErrorEquals":["CourierDown"],"Next":"Undone"}]}}}`)
	r.ask("TagResource", object{"resourceArn": machine, "tags": []object{{"key": store.IndexTag, "value": "input.order.id"}}})
	for id, failure := range []string{"CourierDown", "CardDeclined", "OutOfStock"} {
		r.runToEnd(machine, fmt.Sprint("order-", id), fmt.Sprintf(`{"order":{"id":%d},"error":%q}`, id, failure))
	}
	testenv.Await(r.t, "the index to catch up", func() bool {
		behind, err := r.driver.store.MachinesToIndex(r.t.Context())
		check(r.t, err)
		return len(behind) == 0
	})
	for name, search := range map[string]object{
		"order-0": {"stateMachine": machine, "error": "CourierDown"},
		"order-1": {"stateMachine": machine, "error": "CardDeclined"},
		"order-2": {"stateMachine": machine, "where": "input.order.id = 2"},
	} {
		r.want(exchange{"Stepstead.FindExecutions", search, object{"scanned": 1.0, "executions": []any{object{"name": name}}}})
		r.note("Stepstead.FindExecutions", search)
	}
}

// halfDoneBulkAction redrives the first of two executions. It returns the answers once the second has been redriven too.
func (r *recorder) halfDoneBulkAction() []exchange {
	machine := r.create("redriven-in-bulk", "STANDARD", failsWhile(`$states.context.Execution.RedriveCount = 0`, ``))
	first, second := r.runToEnd(machine, "first", `{}`), r.runToEnd(machine, "second", `{}`)
	created := r.ask("Stepstead.CreateBulkAction", object{"action": "REDRIVE", "rate": "1/h", "search": object{"stateMachine": machine, "error": "Boom"}})
	action := object{"bulkActionId": created["bulkActionId"]}
	await := func(want object) {
		testenv.Await(r.t, fmt.Sprint("the bulk action to have ", want), func() bool { return extends(r.ask("Stepstead.DescribeBulkAction", action), want) })
	}
	await(object{"status": "COUNTED"})
	r.ask("Stepstead.ConfirmBulkAction", action)
	await(object{"done": 1.0})
	return []exchange{
		{"Stepstead.DescribeBulkAction", action, object{"status": "DONE", "done": 2, "total": 2, "search": created["search"]}},
		{"DescribeExecution", object{"executionArn": first}, object{"status": "SUCCEEDED", "redriveCount": 1}},
		{"DescribeExecution", object{"executionArn": second}, object{"status": "SUCCEEDED", "redriveCount": 1}},
	}
}

// makeBulkActionDue spares whoever opens a new fixture the hour's pause, which goes by the real clock. The service must have stopped.
func (r *recorder) makeBulkActionDue(dataDir, database string) {
	ctx := r.t.Context()
	s, err := store.OpenWithKeyFile(ctx, database, filepath.Join(dataDir, devserver.KeyFile))
	check(r.t, err)
	id, dueAt, err := s.NextBulkAction(ctx)
	check(r.t, err)
	_, err = s.ClaimBulkAction(ctx, id, dueAt, recordedAt)
	check(r.t, errors.Join(err, s.Close()))
}

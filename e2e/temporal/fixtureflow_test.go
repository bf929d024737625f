package temporal

import "github.com/stepstead/stepstead/internal/testenv"

// This file has the flow control and the kept Express history of an upgrade fixture.

// heldUp waits until an execution is held up, and expects it still to be when the fixture is opened.
func (r *recorder) heldUp(executionARN, reason string) {
	x := exchange{"Stepstead.TraceExecution", object{"executionArn": executionARN}, object{"holdups": []any{object{"reason": reason}}}}
	testenv.Await(r.t, executionARN+" to be held up", func() bool { return extends(r.ask(x.Operation, x.Request), x.Answer) })
	r.Answers = append(r.Answers, x)
}

// flowControl leaves an attempt that waits for its paused machine, and an execution that waits under a cap.
func (r *recorder) flowControl() {
	paused := r.create("paused", "STANDARD", oneState(`"Type":"Task","Resource":"FN:echo"`))
	r.ask("Stepstead.PauseStateMachine", object{"stateMachine": paused})
	waiting := r.start(paused, `"resumed"`).arn
	r.heldUp(waiting, "pause")
	r.Resumes = append(r.Resumes, exchange{Operation: "Stepstead.ResumeStateMachine", Request: object{"stateMachine": paused}})

	capped := r.create("capped", "STANDARD", `{"StartAt":"Which","States":{"Done":{"Type":"Succeed"},"T":{`+awaitsToken+`,"End":true},
		"Which":{"Type":"Choice","Choices":[{"Variable":"$","StringEquals":"queued","Next":"Done"}],"Default":"T"}}}`)
	r.ask("Stepstead.CapStateMachine", object{"stateMachine": capped, "maxRunning": 1})
	admitted := r.start(capped, `{}`)
	r.answerLater(admitted.token("T"), `"admitted"`)
	queued := r.ask("StartExecution", object{"stateMachineArn": capped, "input": `"queued"`})["executionArn"].(string)
	r.heldUp(queued, "cap")

	r.note("Stepstead.SummarizeMachines", object{"names": []string{"paused", "capped"}})
	for arn, output := range map[string]string{waiting: `"resumed"`, admitted.arn: `"admitted"`, queued: `"queued"`} {
		r.Ends = append(r.Ends, exchange{"DescribeExecution", object{"executionArn": arn}, object{"status": "SUCCEEDED", "output": output}})
	}
}

func (r *recorder) keptExpressFailure() {
	machine := r.create("express-failed", "EXPRESS", oneState(`"Type":"Task","Resource":"FN:fail"`))
	failed := object{"executionArn": r.ask("StartSyncExecution", object{"stateMachineArn": machine, "input": `{"error":"Boom"}`})["executionArn"]}
	r.want(exchange{"Stepstead.DescribeExecution", failed, object{"status": "FAILED", "error": "Boom"}})
	r.note("Stepstead.DescribeExecution", failed)
	r.note("Stepstead.GetExecutionHistory", failed)
}

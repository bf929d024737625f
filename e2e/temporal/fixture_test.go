package temporal

import (
	"archive/zip"
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/codec"
	"github.com/stepstead/stepstead/internal/devserver"
	"github.com/stepstead/stepstead/internal/service"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/task"
	"github.com/stepstead/stepstead/internal/testenv"
	"github.com/stepstead/stepstead/internal/testenv/interptest"
)

// The store's clock stands still while a fixture is recorded, so no wait ends. It is
// long ago, so that nothing passes only because the recording is young.
var recordedAt = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

func recordDataDirectory(t *testing.T, dir string) {
	fill(t, dir, dir, filepath.Join(dir, devserver.StoreFile))
	databases, err := filepath.Glob(filepath.Join(dir, "*.db"))
	check(t, err)
	for _, path := range databases {
		db, err := sql.Open("sqlite", path)
		check(t, err)
		_, err = db.ExecContext(t.Context(), `VACUUM; PRAGMA wal_checkpoint(TRUNCATE)`)
		check(t, errors.Join(err, db.Close()))
	}
}

func recordDump(t *testing.T, dir string) {
	database, lost := testenv.StartPostgres(t).NewDatabase(), t.TempDir()
	_, _, err := store.Migrate(t.Context(), database)
	check(t, err)
	fill(t, dir, lost, database)
	check(t, os.Rename(filepath.Join(lost, devserver.KeyFile), filepath.Join(dir, devserver.KeyFile)))
	check(t, os.WriteFile(filepath.Join(dir, dumpFile), testenv.Dump(t, database), 0o600))
}

func pack(t *testing.T, dir, path string) {
	if t.Failed() {
		t.FailNow()
	}
	files, err := os.ReadDir(dir)
	check(t, err)
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, file := range files {
		if strings.Contains(file.Name(), ".db-") { // SQLite's log, which has been emptied
			continue
		}
		data, err := os.ReadFile(filepath.Join(dir, file.Name()))
		check(t, err)
		// Temporal names its search index after its file's path.
		if data = bytes.ReplaceAll(data, []byte(dir), bytes.Repeat([]byte("x"), len(dir))); bytes.Contains(data, []byte(filepath.Base(filepath.Dir(dir)))) {
			t.Fatalf("%s holds a path of this machine", file.Name())
		}
		entry, err := archive.Create(file.Name())
		check(t, err)
		_, err = entry.Write(withoutHostName(t, data))
		check(t, err)
	}
	check(t, errors.Join(archive.Close(), os.MkdirAll(fixtures, 0o755)))
	check(t, os.WriteFile(path, packed.Bytes(), 0o644))
}

// unfinished is a caller whose jobs never end, whose function "held" never answers, and who cannot reach the targets of rules.
type unfinished struct{ task.Caller }

func (u unfinished) Submit(ctx context.Context, call task.Call) (*value.Doc, error) {
	if call.Resource.ARN == interptest.FunctionARN+"held" {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	if strings.Contains(call.ExecutionARN, ":rule/") {
		return nil, asl.NewFailure("Sqs.SdkClientException", "Connection refused")
	}
	return u.Caller.Submit(ctx, call)
}

func (unfinished) Poll(context.Context, task.Call, *value.Doc) (result *value.Doc, _ error) {
	return result, nil
}

// A recorder builds a manifest as it uses an installation.
type recorder struct {
	endpoint
	manifest
	driver driver
}

// fill leaves work of every kind in an installation, stops it, and writes the manifest to dir.
func fill(t *testing.T, dir, dataDir, database string) {
	check(t, codec.CreateKeyFile(filepath.Join(dataDir, devserver.KeyFile)))
	calls := &callLog{Caller: unfinished{caller}}
	own := startIn(t, dataDir, service.Options{Database: database, Caller: calls, Now: func() time.Time { return recordedAt }})
	r := &recorder{endpoint{t, own.endpoint}, manifest{StoppedAt: recordedAt}, own.driver}
	r.indexedExecutions()
	bulkEnds := r.halfDoneBulkAction()
	r.closedExecutions()
	r.repeatedPayload()
	r.openExecutions()
	r.mapRuns()
	r.flowControl()
	r.keptExpressFailure()
	r.triggers()
	r.deliveries(calls)
	r.Express = r.start(r.create("express", "EXPRESS", oneState(callsHeld)), `{}`).arn
	calls.await(t, r.Express)

	own.down()
	r.run("undelivered", oneState(`"Type":"Task","Resource":"FN:echo"`), `"late"`, `"late"`)
	r.note("ListStateMachines", object{})
	for _, end := range r.Ends {
		r.note("GetExecutionHistory", object{"executionArn": end.Request["executionArn"]})
	}
	r.accountAndKey()
	own.stop()
	r.makeBulkActionDue(dataDir, database)
	r.Ends = append(r.Ends, bulkEnds...)

	text, err := json.Marshal(r.manifest, json.Deterministic(true))
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, manifestFile), text, 0o600))
}

const (
	callsHeld    = `"Type":"Task","Resource":"FN:held"`
	waitsBriefly = `"Type":"Wait","Seconds":2`
)

func (r *recorder) note(operation string, request object) {
	r.Answers = append(r.Answers, exchange{operation, request, r.ask(operation, request)})
}

func (r *recorder) create(name, machineType, definition string) (arn string) {
	arn = r.ask("CreateStateMachine", object{
		"name": name, "type": machineType, "definition": strings.ReplaceAll(definition, "FN:", interptest.FunctionARN),
		"roleArn": "arn:aws:iam::123456789012:role/test", "publish": true, "tags": []object{{"key": "team", "value": "payments"}},
		"tracingConfiguration": object{"enabled": true},
	})["stateMachineArn"].(string)
	r.note("DescribeStateMachine", object{"stateMachineArn": arn + ":1"})
	return arn
}

func (r *recorder) start(machineARN, input string) *execution {
	return &execution{r.driver, r.t, r.ask("StartExecution", object{"stateMachineArn": machineARN, "name": "run", "input": input, "traceHeader": "Root=1-5759e988-bd862e3fe1be46a994272793"})["executionArn"].(string)}
}

// run starts an execution of a new machine, which is to succeed with an output once the fixture is opened.
func (r *recorder) run(name, definition, input, output string) *execution {
	e := r.start(r.create(name, "STANDARD", definition), input)
	r.Ends = append(r.Ends, exchange{"DescribeExecution", object{"executionArn": e.arn}, object{"status": "SUCCEEDED", "input": input, "output": output}})
	return e
}

func (r *recorder) answerLater(token, output string) {
	r.Resumes = append(r.Resumes, exchange{Operation: "SendTaskSuccess", Request: object{"taskToken": token, "output": output}})
}

// repeatedPayload notes a history whose later rows refer to the first for their data.
func (r *recorder) repeatedPayload() {
	machine := r.create("repeats", "STANDARD", oneState(`"Type":"Task","Resource":"FN:echo"`))
	r.note("GetExecutionHistory", object{"executionArn": r.runToEnd(machine, "run", `"`+strings.Repeat("x", 20_000)+`"`)})
}

// accountAndKey sets quotas that every start after the opening must read, and that none reaches.
func (r *recorder) accountAndKey() {
	check(r.t, r.driver.store.Write(r.t.Context(), func(tx *store.Tx) error {
		return errors.Join(
			tx.SaveAccount(store.Account{ID: "123456789012", Retention: 365 * 24 * time.Hour, OpenExecutions: 10_000, StoredBytes: 1 << 40}),
			tx.SaveKeyUses(map[string]time.Time{"deployer": recordedAt}))
	}))
}

func (r *recorder) closedExecutions() {
	machine := r.create("versioned", "STANDARD", oneState(`"Type":"Pass","Result":"first"`))
	r.ask("UpdateStateMachine", object{"stateMachineArn": machine, "definition": oneState(`"Type":"Pass","Result":"second"`), "publish": true})
	alias := r.ask("CreateStateMachineAlias", object{
		"name": "live", "description": "what customers get", "routingConfiguration": []object{{"stateMachineVersionArn": machine + ":1", "weight": 100}},
	})["stateMachineAliasArn"].(string)
	r.note("DescribeStateMachine", object{"stateMachineArn": machine})
	r.note("ListStateMachineVersions", object{"stateMachineArn": machine})
	r.note("DescribeStateMachineAlias", object{"stateMachineAliasArn": alias})
	r.note("ListTagsForResource", object{"resourceArn": machine})

	aborted := r.start(r.create("aborted", "STANDARD", oneState(waitsAnHour)), `{}`)
	r.ask("StopExecution", object{"executionArn": aborted.arn, "error": "Cancelled", "cause": "by the customer"})
	failed := r.start(r.create("failed", "STANDARD", oneState(`"Type":"Task","Resource":"FN:fail"`)), `{"error":"Boom"}`)
	for _, e := range []*execution{r.start(alias, `{"größe":1}`), aborted, failed} {
		e.awaitClosed()
		r.note("DescribeExecution", object{"executionArn": e.arn})
		r.note("GetExecutionHistory", object{"executionArn": e.arn})
	}

	redriven := r.run("to-redrive", failsWhile(`$states.context.Execution.RedriveCount = 0`, ``), `{}`, `{}`)
	redriven.wantEnd(interp.Failed, "Boom")
	r.Resumes = append(r.Resumes, exchange{Operation: "RedriveExecution", Request: object{"executionArn": redriven.arn}})
}

func failsWhile(condition, moreFields string) string {
	return fmt.Sprintf(`{"QueryLanguage":"JSONata","StartAt":"T","States":{"T":{"Type":"Task","Resource":"FN:fail","End":true,%s
		"Arguments":"{%% %s ? {'error': 'Boom'} : {} %%}"}}}`, moreFields, condition)
}

func (r *recorder) openExecutions() {
	r.run("wait", `{"QueryLanguage":"JSONata","StartAt":"Set","States":{"Set":{"Type":"Pass","Assign":{"kept":[1,"two"]},"Next":"T"},
		"T":{`+waitsBriefly+`,"Output":"{% $kept %}","End":true}}}`, `{}`, `[1,"two"]`).awaitEvent(interp.WaitStateEntered, "T")
	r.run("retry-delay", failsWhile(`$states.context.State.RetryCount = 0`, `"Retry":[{"ErrorEquals":["Boom"],"IntervalSeconds":2}],`), `{}`, `{}`).
		awaitEvent(interp.LambdaFunctionFailed, "T")
	retriesHeld := oneState(callsHeld + `,"Retry":[{"ErrorEquals":["Lambda.SdkClientException"]}]`)
	long := r.run("long-call", retriesHeld, `8`, `8`).describe()
	testenv.Await(r.t, "the call to be detached", func() (detached bool) {
		check(r.t, r.driver.engine.Step(r.t.Context(), long.Generation, 0, func(x *interp.Execution, _ *store.Revision) {
			attempt := x.Effect(interp.Root).Attempt
			detached = attempt != nil && attempt.Queue != ""
		}))
		return detached
	})
	r.run("call-in-flight", retriesHeld, `7`, `7`).awaitEvent(interp.LambdaFunctionStarted, "T")
	r.run("job", oneState(runsJob("done")), `{}`, `{"JobName":"done"}`).awaitEvent(interp.TaskSubmitted, "T")
	r.answerLater(r.run("token", tokenThenCall, `{}`, `"approved"`).token("T"), `"approved"`)

	again := r.run("redriven", oneState(awaitsToken), `{}`, `"second"`)
	first := again.token("T")
	r.ask("SendTaskFailure", object{"taskToken": first})
	r.ask("RedriveExecution", object{"executionArn": again.arn})
	testenv.Await(r.t, "the redrive to have a token", func() bool { return again.token("T") != first })
	r.answerLater(again.token("T"), `"second"`)

	r.Activity = r.ask("CreateActivity", object{"name": "work"})["activityArn"].(string)
	r.note("DescribeActivity", object{"activityArn": r.Activity})
	offers := oneState(`"Type":"Task","Resource":"` + r.Activity + `"`)
	r.run("activity-taken", offers, `"taken"`, `"done"`)
	r.answerLater(r.ask("GetActivityTask", object{"activityArn": r.Activity})["taskToken"].(string), `"done"`)
	r.run("activity-offered", offers, `"offered"`, `"offered"`).awaitEvent(interp.ActivityScheduled, "T")

	const inlineMap = `{"StartAt":"M","States":{"M":{"Type":"Map","MaxConcurrency":2,"End":true,
		"ItemProcessor":{"StartAt":"W","States":{"W":{` + waitsBriefly + `,"End":true}}}}}}`
	fansOut := r.run("fan-outs", parallel(`{"StartAt":"Done","States":{"Done":{"Type":"Succeed"}}}`, oneState(awaitsToken), inlineMap),
		`[1,2,3]`, `[[1,2,3],"branch",[1,2,3]]`)
	r.answerLater(fansOut.token("T"), `"branch"`)
}

func (r *recorder) mapRuns() {
	for childType, state := range map[string]string{"STANDARD": waitsBriefly, "EXPRESS": callsHeld} {
		e := r.run("map-run-"+childType, distributed(childType, `"MaxConcurrency":2,`, state), `[1,2,3]`, `[1,2,3]`)
		e.child(1)
	}
	ended := r.start(r.create("map-run-ended", "STANDARD", distributed("STANDARD", ``, `"Type":"Pass"`)), `[1,2]`)
	ended.wantEnd(interp.Succeeded, `[1,2]`)
	r.note("DescribeMapRun", object{"mapRunArn": ended.mapRun().ARN})
	r.note("ListExecutions", object{"mapRunArn": ended.mapRun().ARN})
}

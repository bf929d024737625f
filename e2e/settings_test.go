package e2e

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/aws/aws-sdk-go-v2/service/sfn/types"
	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc"

	"github.com/stepstead/stepstead/internal/testenv"
)

func (p *process) wantLine(t *testing.T, pattern string) {
	t.Helper()
	_, err := p.expect(pattern)
	check(t, err)
}

func (p *process) terminate(t *testing.T) {
	t.Helper()
	check(t, p.cmd.Process.Signal(syscall.SIGTERM))
	p.wantExit(t, 0)
}

// backdate moves the end of an execution into the past.
func (s *site) backdate(t *testing.T, e execution, days int64) {
	t.Helper()
	url, err := os.ReadFile(filepath.Join(s.dir, "database"))
	check(t, err)
	db, err := pgx.Connect(t.Context(), strings.TrimSpace(string(url)))
	check(t, err)
	defer db.Close(t.Context())
	_, err = db.Exec(t.Context(), `UPDATE executions SET changed_at = changed_at - $1 WHERE arn = $2`, days*86400e6, *e.arn)
	check(t, err)
}

func (e execution) isDeleted(t *testing.T) bool {
	_, err := e.at.api.DescribeExecution(t.Context(), &sfn.DescribeExecutionInput{ExecutionArn: e.arn})
	return errors.As(err, new(*types.ExecutionDoesNotExist))
}

func TestOnlyTheCommandLowersTheRetention(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	s.start(t, "serve")
	first := s.start(t, "worker", "--retention=365d")
	var closed [3]execution
	for i := range closed {
		closed[i] = s.run(t, identity, "7")
		closed[i].wantOutput(t, "7")
	}
	first.terminate(t)
	kept := closed[2]
	s.backdate(t, kept, 100)

	for i, words := range [][]string{{"worker"}, {"worker", "--retention=7d"}} {
		expired := closed[i] // which shows that the new worker has swept
		s.backdate(t, expired, 400)
		worker := s.start(t, words...)
		testenv.Await(t, "a sweep", func() bool { return expired.isDeleted(t) })
		if kept.isDeleted(t) {
			t.Fatalf("%s deleted what another worker keeps", words)
		}
		worker.wantLine(t, `"msg":"swept closed executions","deleted":1,"retention":"365d"`)
		if len(words) > 1 {
			worker.wantLine(t, `"level":"warn".*the setting retention is shorter.*stepstead retention 7d`)
		}
		worker.terminate(t)
	}

	s.command(t, "retention", "30m").wantExit(t, 1, `would delete 1 closed execution.*--yes`)
	s.command(t, "retention").wantExit(t, 0, `kept for 365d`)
	s.command(t, "retention", "30d", "--yes").wantExit(t, 0, `kept for 30d`)
	s.start(t, "worker").wantLine(t, `"deleted":1,"retention":"30d"`)
	if !kept.isDeleted(t) {
		t.Error("the execution outlived the lowered retention")
	}
}

func TestAProcessThatLacksTheRolesDoesNotIgnoreThem(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	const noRoles = "access-keys: access.yaml\nkey-file: stepstead.key\nmetrics-listen: 127.0.0.1:0\n"
	s.write(t, "forgotten.yaml", noRoles)
	s.write(t, "removed.yaml", noRoles+"roles: []\n")
	forbidden := s.cloud.function("forbidden", echo)
	first := s.start(t, "worker")
	serve := s.start(t, "serve", "--config=forgotten.yaml")

	calls := s.create(t, types.StateMachineTypeExpress, chain("forbidden"))
	wantRefusals := func() {
		t.Helper()
		_, syncErr := s.api.StartSyncExecution(t.Context(), &sfn.StartSyncExecutionInput{StateMachineArn: calls})
		_, asyncErr := s.api.StartExecution(t.Context(), &sfn.StartExecutionInput{StateMachineArn: calls})
		_, testErr := s.api.TestState(t.Context(), &sfn.TestStateInput{RoleArn: new(roleARN), Definition: new(`{"Type": "Succeed"}`)})
		for _, err := range []error{syncErr, asyncErr, testErr} {
			if text := fmt.Sprint(err); !strings.Contains(text, "ServiceUnavailable") || !strings.Contains(text, roleARN) {
				t.Fatalf("got %v, want a refusal that names the role", err)
			}
		}
	}
	wantRefusals()
	s.run(t, identity, "7").wantOutput(t, "7") // the workers have the role

	// A machine with another role runs, but not as the declared one.
	other, err := s.api.CreateStateMachine(t.Context(), &sfn.CreateStateMachineInput{
		Name: new("other"), Type: types.StateMachineTypeExpress, RoleArn: new(roleARN + "-undeclared"),
		Definition: new(`{"StartAt": "Call", "States": {"Call": {"Type": "Task", "Resource": "` + functionARNPrefix + `forbidden",
			"Credentials": {"RoleArn": "` + roleARN + `"}, "End": true}}}`),
	})
	check(t, err)
	ended, err := s.api.StartSyncExecution(t.Context(), &sfn.StartSyncExecutionInput{StateMachineArn: other.StateMachineArn})
	if check(t, err); !strings.Contains(aws.ToString(ended.Cause), "workers declare") {
		t.Errorf("it ended %s: %s", ended.Status, aws.ToString(ended.Cause))
	}
	forbidden.wantCount(t, 0)

	for _, r := range []replica{serve, first} {
		r.wantLine(t, `"msg":"other processes have different settings","settings":\["roles"\]`)
		if _, metrics := r.get(t, "/metrics"); !strings.Contains(metrics, "\nstepstead_settings_differing 1\n") {
			t.Error("the metric does not show the difference")
		}
	}
	s.command(t, "doctor").wantExit(t, 1, `failed +settings .*differ in roles`, `ok +calls .*\n +function forbidden: AWS`)
	s.write(t, "none.yaml", s.read(t, "forgotten.yaml")+"\naws: none")
	s.command(t, "doctor", "--config=none.yaml").wantExit(t, 1, `warning +calls .*would fail calls of .*other.*\n +function forbidden: not mapped`)
	s.command(t, "worker", "--config=forgotten.yaml").wantExit(t, 1, `other processes declare roles.*roles: \[\]`)

	// The roles outlast the last worker, until one starts that is meant to have none.
	first.terminate(t)
	serve.terminate(t)
	serve = s.start(t, "serve", "--config=forgotten.yaml")
	wantRefusals()
	s.start(t, "worker", "--config=removed.yaml")
	serve.wantLine(t, `"msg":"all processes have the same settings"`)
	_, err = s.api.StartSyncExecution(t.Context(), &sfn.StartSyncExecutionInput{StateMachineArn: s.create(t, types.StateMachineTypeExpress, identity)})
	check(t, err)
}

func TestARollingChangeOfAPolicyRefusesNothing(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	s.cloud.function("echo", echo)
	old := []replica{s.start(t, "worker"), s.start(t, "serve")}
	work := func() {
		t.Helper()
		s.run(t, chain("echo"), "7").wantOutput(t, "7")
		machine := s.create(t, types.StateMachineTypeExpress, chain("echo"))
		ended, err := s.api.StartSyncExecution(t.Context(), &sfn.StartSyncExecutionInput{StateMachineArn: machine, Input: new("7")})
		if check(t, err); aws.ToString(ended.Output) != "7" {
			t.Errorf("it ended %s: %s", ended.Status, aws.ToString(ended.Cause))
		}
	}
	s.write(t, "stepstead.yaml", strings.Replace(siteSettings, "forbidden", "banned", 1)+"max-payload-size: 1MiB\n")
	worker := s.start(t, "worker")
	old[1].wantLine(t, `different settings","settings":\["max-payload-size","roles"\]`)
	work()
	s.start(t, "serve")
	work()
	for _, r := range old {
		r.terminate(t)
	}
	worker.wantLine(t, `"msg":"all processes have the same settings"`)
	s.command(t, "doctor").wantExit(t, 0, `ok +settings`)
}

func TestPayloadsGoOnlyToTheExecutionLog(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	secret := rand.Text()
	for _, flag := range []string{"--execution-log=", "--execution-log=executions.log"} {
		serve, worker := s.start(t, "serve", flag), s.start(t, "worker", flag)
		for _, kind := range []types.StateMachineType{types.StateMachineTypeStandard, types.StateMachineTypeExpress} {
			machine, err := s.api.CreateStateMachine(t.Context(), &sfn.CreateStateMachineInput{
				Name: new(rand.Text()), Type: kind, RoleArn: new(roleARN),
				Definition: new(`{"StartAt": "F", "States": {"F": {"Type": "Fail", "ErrorPath": "$", "CausePath": "$"}}}`),
				LoggingConfiguration: &types.LoggingConfiguration{Level: types.LogLevelAll, IncludeExecutionData: true, Destinations: []types.LogDestination{
					{CloudWatchLogsLogGroup: &types.CloudWatchLogsLogGroup{LogGroupArn: new("arn:aws:logs:us-east-1:123456789012:log-group:g:*")}},
				}},
			})
			check(t, err)
			_, err = s.api.StartExecution(t.Context(), &sfn.StartExecutionInput{StateMachineArn: machine.StateMachineArn, Input: new(`"` + secret + `"`)})
			check(t, err)
		}
		var processLog string
		var executionLog []byte
		testenv.Await(t, "both ends to be logged", func() bool {
			executionLog, _ = os.ReadFile(filepath.Join(s.dir, "executions.log")) // none in the first round
			processLog = serve.output.String() + worker.output.String()
			return strings.Count(processLog+string(executionLog), `"type":"ExecutionFailed"`) == 2
		})
		if strings.Contains(processLog, secret) {
			t.Fatalf("with %s, the process log has the payload", flag)
		}
		if strings.HasSuffix(flag, "=") {
			worker.wantLine(t, `"type":"ExecutionFailed".*"withheld":"[^"]*execution-log`)
		} else if strings.Count(string(executionLog), `"error":"`+secret+`","cause":"`+secret) != 2 || !strings.Contains(string(executionLog), `"input":"\"`+secret) {
			t.Errorf("the execution log lacks the data:\n%s", executionLog)
		}
		serve.terminate(t)
		worker.terminate(t)
	}
	if file, err := os.Stat(filepath.Join(s.dir, "executions.log")); err != nil || file.Mode().Perm() != 0o600 {
		t.Errorf("the execution log is %v (%v)", file, err)
	}
	s.command(t, "worker", "--execution-log=missing/executions.log").wantExit(t, 1, `execution-log: .*no such file`)
}

func TestAWorkerWaitsForTemporal(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	s.command(t, "TEMPORAL_NAMESPACE=missing", "worker").wantExit(t, 1, `Namespace missing is not found`)
	guarded := testenv.FreeAddress(t)
	startFront(t, guarded, s.temporal.Address, []grpc.ServerOption{grpc.UnaryInterceptor(demandKey("key"))})
	s.command(t, "TEMPORAL_ADDRESS="+guarded, "worker").wantExit(t, 1, `not the key`)

	front, monitor := testenv.FreeAddress(t), testenv.FreeAddress(t)
	const waiting = `"msg":"waiting for Temporal".*connection refused`
	stopped := s.command(t, "TEMPORAL_ADDRESS="+front, "worker")
	stopped.wantLine(t, waiting)
	stopped.terminate(t)

	worker := replica{process: s.command(t, "TEMPORAL_ADDRESS="+front, "worker", "--metrics-listen="+monitor), monitor: "http://" + monitor}
	worker.wantLine(t, waiting)
	worker.wantProbes(t, http.StatusServiceUnavailable)
	startFront(t, front, s.temporal.Address, nil)
	worker.wantProbes(t, http.StatusOK)
	s.start(t, "serve")
	s.run(t, identity, "7").wantOutput(t, "7")
}

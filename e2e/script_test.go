package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/stepstead/stepstead/internal/api/apitest"
	"github.com/stepstead/stepstead/internal/testenv"
)

func TestCommands(t *testing.T) {
	t.Parallel()
	runScripts(t, testscript.Params{Dir: "testdata/commands"})
}

func TestAWSCLI(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "aws")
	runScripts(t, testscript.Params{Files: []string{"testdata/clients/awscli.txtar", "testdata/clients/awscli-events.txtar", "testdata/clients/awscli-scheduler.txtar"}})
}

func TestTerraform(t *testing.T) {
	t.Parallel()
	terraform, provider := testenv.Program(t, "tofu", "terraform"), testenv.Program(t, "terraform-provider-aws")
	runScripts(t, testscript.Params{
		Files: []string{"testdata/clients/terraform.txtar", "testdata/clients/terraformtriggers.txtar"},
		Setup: func(env *testscript.Env) error {
			env.Setenv("TERRAFORM", terraform)
			env.Setenv("PROVIDER", provider)
			env.Setenv("PLATFORM", runtime.GOOS+"_"+runtime.GOARCH)
			return nil
		},
	})
}

// runScripts runs testscript scripts, each beside a copy of examples/.
func runScripts(t *testing.T, params testscript.Params) {
	check(t, buildOnce())
	// A task that a script has not provided for gets a 404 from here.
	nowhere := newCloud(t).url
	setUp := params.Setup
	params.Setup = func(env *testscript.Env) error {
		env.Vars = append(env.Vars, environment(env.WorkDir, nowhere)...)
		if err := os.CopyFS(filepath.Join(env.WorkDir, "examples"), os.DirFS("../examples")); err != nil || setUp == nil {
			return err
		}
		return setUp(env)
	}
	params.Cmds = map[string]func(*testscript.TestScript, bool, []string){
		"serve":   command("VAR PROGRAM ARG...", 2, serve),
		"until":   command("PATTERN PROGRAM ARG...", 2, until),
		"exits":   command("STATUS PROGRAM ARG...", 2, exits),
		"capture": command("VAR FILE PATTERN", 3, capture),
		"child":   command("VAR MAP_RUN_ARN", 2, lastChild(t)),
		"starts":  command("MACHINE_ARN FIRST LAST INPUT_FORMAT", 4, starts(t)),
		"lambda":  command("ERROR_FILE", 1, lambda),
		"update":  command("MACHINE_ARN FILE", 2, update(t)),
	}
	testscript.Run(t, params)
}

type scriptCommand func(ts *testscript.TestScript, args []string)

func command(usage string, minArgs int, run scriptCommand) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) < minArgs {
			ts.Fatalf("the command takes %s, and no !", usage)
		}
		run(ts, args)
	}
}

// serve runs one of the programs under test until the script ends, and sets VAR to the first URL that it prints.
func serve(ts *testscript.TestScript, args []string) {
	cmd := exec.Command(filepath.Join(binDir, args[1]), args[2:]...)
	cmd.Dir, cmd.Env = ts.MkAbs("."), environment(ts.Getenv("HOME"), ts.Getenv("AWS_ENDPOINT_URL"))
	server, err := launch(cmd)
	ts.Check(err)
	ts.Defer(func() {
		server.kill()
		ts.Logf("%s printed:\n%s", args[1], &server.output)
	})
	url, err := server.expect(`(http://\S+)\n`)
	ts.Check(err)
	ts.Setenv(args[0], url[0])
}

// until runs a program again and again, until its standard output matches.
func until(ts *testscript.TestScript, args []string) {
	wanted := regexp.MustCompile(args[0])
	if !testenv.Poll(func() bool {
		ts.Check(ts.Exec(args[1], args[2:]...))
		return wanted.MatchString(ts.ReadFile("stdout"))
	}) {
		ts.Fatalf("the output never matched")
	}
}

// exits runs a program that must fail with one status, where "! exec" would accept a panic too.
func exits(ts *testscript.TestScript, args []string) {
	if err := ts.Exec(args[1], args[2:]...); err == nil || err.Error() != "exit status "+args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

// capture sets VAR to the first match in a file, which may be stdout or stderr.
func capture(ts *testscript.TestScript, args []string) {
	match := regexp.MustCompile(args[2]).FindString(ts.ReadFile(args[1]))
	if match == "" {
		ts.Fatalf("%s has no match", args[1])
	}
	ts.Setenv(args[0], match)
}

// update gives a machine on $STEPSTEAD_ENDPOINT the definition in a file.
func update(t *testing.T) scriptCommand {
	return func(ts *testscript.TestScript, args []string) {
		request := &sfn.UpdateStateMachineInput{StateMachineArn: &args[0], Definition: new(ts.ReadFile(args[1]))}
		_, err := apitest.NewClient(ts.Getenv("STEPSTEAD_ENDPOINT"), region).UpdateStateMachine(t.Context(), request)
		ts.Check(err)
	}
}

// lastChild sets VAR to the ARN of a Map Run's last child on $STEPSTEAD_ENDPOINT.
func lastChild(t *testing.T) scriptCommand {
	return func(ts *testscript.TestScript, args []string) {
		listed, err := apitest.NewClient(ts.Getenv("STEPSTEAD_ENDPOINT"), region).ListExecutions(t.Context(), &sfn.ListExecutionsInput{MapRunArn: &args[1]})
		ts.Check(err)
		ts.Setenv(args[0], *listed.Executions[0].ExecutionArn)
	}
}

// starts has $STEPSTEAD_ENDPOINT start an execution for each of a range of numbers, which is in its name and its input.
func starts(t *testing.T) scriptCommand {
	return func(ts *testscript.TestScript, args []string) {
		api := apitest.NewClient(ts.Getenv("STEPSTEAD_ENDPOINT"), region)
		first, firstErr := strconv.Atoi(args[1])
		last, lastErr := strconv.Atoi(args[2])
		ts.Check(errors.Join(firstErr, lastErr))
		for n := first; n <= last; n++ {
			_, err := api.StartExecution(t.Context(), &sfn.StartExecutionInput{
				StateMachineArn: &args[0], Name: new(fmt.Sprint("order-", n)), Input: new(fmt.Sprintf(args[3], n)),
			})
			ts.Check(err)
		}
	}
}

// lambda sets $AWS_ENDPOINT_URL to a server whose functions echo, or raise the error in a file for as long as that exists.
func lambda(ts *testscript.TestScript, args []string) {
	path := ts.MkAbs(args[0])
	server := httptest.NewServer(&spy{behave: func(w http.ResponseWriter, r *http.Request, call submission) {
		if name, err := os.ReadFile(path); err == nil {
			raise(strings.TrimSpace(string(name)))(w, r, call)
		} else {
			echo(w, r, call)
		}
	}})
	ts.Defer(server.Close)
	ts.Setenv("AWS_ENDPOINT_URL", server.URL)
}

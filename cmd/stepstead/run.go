//go:build !slim

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/api/client"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/authoring/deploy"
	"github.com/stepstead/stepstead/internal/authoring/template"
	"github.com/stepstead/stepstead/internal/chore"
	"github.com/stepstead/stepstead/internal/devserver"
	"github.com/stepstead/stepstead/internal/service"
	"github.com/stepstead/stepstead/internal/service/config"
)

type runFlags struct {
	name, testCase, roleARN string
	input                   *string
	values                  *template.Options
	express, trace          bool
	asJSON                  *bool
}

func newRunCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run FILE",
		Short: "Run a definition to its end",
		Long: "Run a definition, or a project's machine as in template.yaml#Order,\n" +
			"on --endpoint or AWS_ENDPOINT_URL_SFN, or else on a throwaway Stepstead.\n" +
			"States go to stderr as they run and the output to stdout. It exits 1 unless the execution succeeds.",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return flags.run(cmd, args[0]) },
	}
	flags.input = addInputFlag(cmd)
	cmd.Flags().StringVar(&flags.name, "name", "", "the state machine's name (default: from the file's)")
	cmd.Flags().StringVar(&flags.testCase, "test-case", "", "the test case of the mock file to run")
	cmd.Flags().StringVar(&flags.roleARN, "role-arn", "", "the execution's role (default: the template's, or a role named stepstead)")
	cmd.Flags().BoolVar(&flags.express, "express", false, "run it as an Express machine")
	cmd.Flags().BoolVar(&flags.trace, "trace", false, "when it has ended, show the input and variables of every state")
	flags.values = addTemplateFlags(cmd.Flags())
	flags.asJSON = addJSONFlag(cmd, "the execution's ARN, its status and its output or error")
	config.Register(cmd.Flags(), slices.Concat(throwawaySettings, []config.Setting{config.Endpoint, config.Region, config.Account})...)
	return cmd
}

// throwawaySettings apply only when run starts a server of its own.
var throwawaySettings = []config.Setting{config.MockConfig, config.MaxPayloadSize, config.MaxHistoryEvents, config.AssumeExecutionRole, config.LogLevel}

func (f *runFlags) run(cmd *cobra.Command, path string) (err error) {
	// A closed pipe, as in `stepstead run ... 2>&1 | head`, must not kill the process and leave its temporary data behind.
	signal.Ignore(syscall.SIGPIPE)

	ctx := cmd.Context()
	settings, err := config.Load(cmd.Flags())
	if err != nil {
		return err
	}
	if f.values.Region, err = clientRegion(ctx, settings); err != nil {
		return err
	}
	f.values.Account, f.values.SkipBroken = settings.Account, true
	file := checkFile(ctx, cmd.ErrOrStderr(), path, checkOptions{project: *f.values, express: f.express, toRun: true})
	if !file.Valid {
		return errReported
	}
	defer func() { err = deploy.Redacted(file.project, err) }()
	input, err := readInput(*f.input, cmd.InOrStdin())
	if err != nil {
		return err
	}
	progress := client.NewProgress(client.NewTerminal(cmd.ErrOrStderr()), file.machine)
	if exported := os.Getenv(sfnEndpointVariable); exported != "" && settings.Endpoint == "" {
		if needsThrowaway(cmd, settings) {
			fmt.Fprintf(progress, "This runs on a throwaway server, as the settings given ask, and not on $%s.\n", sfnEndpointVariable)
		} else {
			fmt.Fprintf(progress, "This runs on $%s. For a throwaway server, add --endpoint \"\".\n", sfnEndpointVariable)
			settings.Endpoint = exported
		}
	}
	if err := f.checkServerFlags(cmd, settings); err != nil {
		return err
	}

	declared, isThrowaway := file.declared, settings.Endpoint == ""
	declared.RoleARN, declared.Encryption = cmp.Or(f.roleARN, declared.RoleARN), nil
	if f.express {
		declared.Type = "EXPRESS"
	}
	if !isThrowaway {
		declared.Name = deploy.TrialName(declared)
		if len(settings.Functions) > 0 || len(settings.Connections) > 0 {
			fmt.Fprintln(progress, "Tasks use the server's functions and connections, not those in $STEPSTEAD_CONFIG.")
		}
	} else {
		logger := service.NewLogger(progress, settings.LogLevel)
		stack, startErr := devserver.StartStack(ctx, devserver.StackOptions{Config: settings, Throwaway: true, Logger: logger})
		if startErr != nil {
			return startErr
		}
		defer func() { err = errors.Join(err, stack.Stop(context.WithoutCancel(ctx))) }()
		settings.Endpoint = stack.Endpoint
	}

	api, err := newClient(ctx, settings)
	if err != nil {
		return err
	}
	api, declared.Name = api.InRegion(arn.Of(declared.ARN).Region), cmp.Or(f.name, declared.Name)
	if isThrowaway {
		leftOut, err := deploy.Siblings(ctx, file.project, declared, *f.values, inRegion(api))
		if err != nil {
			return err
		}
		for _, reason := range leftOut {
			fmt.Fprintf(progress, "Left out  %s\n", client.Printable(reason))
		}
	}
	machine, err := wire.CreateMachine.Call(ctx, api, wire.CreateMachineInput{Name: declared.Name, Type: declared.Type, Settings: declared.Settings()})
	if refusal, ok := errors.AsType[*wire.Error](err); ok && refusal.Code == "AccessDeniedException" && f.roleARN == "" {
		return advised{err, advice(err) + " --role-arn chooses the role."}
	} else if err != nil {
		return err
	}
	if f.testCase != "" {
		machine.ARN += "#" + f.testCase
	}
	start := wire.StartInput{MachineARN: machine.ARN, Input: &input}
	finish := func(executionARN string, ending client.Ending) error {
		f.showStates(ctx, progress, api, executionARN, ending, file.project.Redact)
		return conclude(cmd.OutOrStdout(), executionARN, ending, *f.asJSON)
	}
	if declared.IsExpress() {
		executionARN, ending, err := api.RunExpress(ctx, start)
		if err != nil {
			return err
		}
		return finish(executionARN, ending)
	}
	started, err := wire.StartExecution.Call(ctx, api, start)
	if err != nil {
		return err
	}
	fmt.Fprintf(progress, "Started   %s\n", file.project.Redact(started.ARN))
	ending, err := api.Follow(ctx, started.ARN, progress)
	if ctx.Err() != nil {
		stop := wire.StopInput{ExecutionARN: started.ARN, Failure: wire.Failure{Cause: new("stepstead run was interrupted.")}}
		_, err := wire.StopExecution.Call(context.WithoutCancel(ctx), api, stop)
		return errors.Join(errInterrupted, err)
	} else if err != nil {
		return err
	}
	return finish(started.ARN, ending)
}

// showStates shows the data of the state that an execution failed in, or with --trace that of every state.
func (f *runFlags) showStates(ctx context.Context, w io.Writer, api *client.Client, executionARN string, ending client.Ending, redact func(string) string) {
	if !f.trace && ending.Status == interp.Succeeded {
		return
	}
	lines, err := describeStates(ctx, api, executionARN, f.trace, redact)
	// The history of an Express execution that succeeds is stored only after its answer, if at all.
	for deadline := time.Now().Add(keptHistoryWait); ending.Status == interp.Succeeded && isMissing(err) && time.Now().Before(deadline); {
		if err = chore.Sleep(ctx, 20*time.Millisecond); err == nil {
			lines, err = describeStates(ctx, api, executionARN, f.trace, redact)
		}
	}
	if isMissing(err) {
		lines = []string{"The server has not kept its history, so its states' data cannot be shown."}
	} else if err != nil {
		lines = []string{"Its states' data cannot be shown: " + redact(err.Error())}
	}
	for _, line := range lines {
		fmt.Fprintln(w, client.Printable(line))
	}
}

const keptHistoryWait = 5 * time.Second

func isMissing(err error) bool {
	refusal, ok := errors.AsType[*wire.Error](err)
	return ok && refusal.Code == "ExecutionDoesNotExist"
}

// clientRegion returns the region that requests are signed for, which a template's ARNs must have too.
func clientRegion(ctx context.Context, settings *config.Config) (string, error) {
	api, err := newClient(ctx, settings)
	if err != nil {
		return "", err
	}
	return api.Region(), nil
}

// needsThrowaway reports whether the command was given an empty endpoint, or settings that another server would ignore.
func needsThrowaway(cmd *cobra.Command, settings *config.Config) bool {
	isGiven := func(s config.Setting) bool { return cmd.Flags().Changed(string(s)) || os.Getenv(s.Variable()) != "" }
	return settings.MockConfig != "" || isGiven("config") || isGiven(config.Endpoint) || slices.ContainsFunc(throwawaySettings, isGiven) ||
		slices.ContainsFunc(os.Environ(), redirectsTasks)
}

// redirectsTasks reports whether a NAME=value keeps tasks away from AWS. One that
// points a single service at Stepstead itself, as the banner of dev does, is meant for clients.
func redirectsTasks(variable string) bool {
	name, endpoint, _ := strings.Cut(variable, "=")
	isForClients := name == "AWS_ENDPOINT_URL_STS" || (name != "AWS_ENDPOINT_URL" && endpoint == os.Getenv(sfnEndpointVariable))
	return strings.HasPrefix(name, "AWS_ENDPOINT_URL") && endpoint != "" && !isForClients
}

// checkServerFlags refuses a flag that would go unused. Unused mocks or mappings would leave tasks calling real services.
func (f *runFlags) checkServerFlags(cmd *cobra.Command, settings *config.Config) error {
	for _, setting := range throwawaySettings {
		if cmd.Flags().Changed(string(setting)) && settings.Endpoint != "" {
			return fmt.Errorf("--%s has no effect on --endpoint: give it to the server", setting)
		}
	}
	if cmd.Flags().Changed("config") && settings.Endpoint != "" {
		return advised{
			errors.New("--config has no effect on --endpoint: tasks would use that server's functions, connections and roles"),
			"Give the file to the server, or leave out the endpoint to run on a throwaway server.",
		}
	}
	if cmd.Flags().Changed(string(config.Account)) && settings.Endpoint != "" && f.roleARN != "" {
		return errors.New("--account has no effect on --endpoint with --role-arn: the access key decides the account")
	}
	if cmd.Flags().Changed(string(config.MockConfig)) && f.testCase == "" {
		return errors.New("--mock-config needs --test-case")
	}
	return nil
}

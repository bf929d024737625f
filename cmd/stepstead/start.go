package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/api/client"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/service/config"
)

func newStartCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "start MACHINE",
		Short: "Start an execution",
		Long: "Start a state machine, version or alias, as in orders or orders:live, or by its ARN, and print the execution's ARN.\n" +
			"With --wait, print its output instead, and exit 1 unless it succeeds.\n" + clientHelp,
		Args: cobra.ExactArgs(1),
	}
	input := addInputFlag(cmd)
	name := cmd.Flags().String("name", "", "the execution's name, which makes it safe to repeat the start of a Standard machine")
	wait := cmd.Flags().Bool("wait", false, "wait until the execution ends")
	asJSON := addJSONFlag(cmd, "the execution's ARN, and with --wait its status and its output or error,")
	config.Register(cmd.Flags(), config.Endpoint, config.Region)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, out := cmd.Context(), cmd.OutOrStdout()
		text, err := readInput(*input, cmd.InOrStdin())
		if err != nil {
			return err
		}
		api, err := loadClient(cmd, args[0])
		if err != nil {
			return err
		}
		machine, err := machineToStart(ctx, api, args[0])
		if err != nil {
			return err
		}
		start := wire.StartInput{MachineARN: machine.ARN, Name: *name, Input: &text}
		if *wait && machine.IsExpress() {
			executionARN, ending, err := api.RunExpress(ctx, start)
			if err != nil {
				return err
			}
			return conclude(out, executionARN, ending, *asJSON)
		}
		started, err := wire.StartExecution.Call(ctx, api, start)
		switch {
		case err != nil:
			return err
		case *wait:
			return waitFor(cmd, api, started.ARN, *asJSON)
		case *asJSON:
			return writeJSON(out, runResult{ExecutionARN: started.ARN})
		}
		_, err = fmt.Fprintln(out, started.ARN)
		return err
	}
	return cmd
}

// machineToStart completes a machine's ARN, and finds its type. An ARN is tried even if the caller cannot list its machine.
func machineToStart(ctx context.Context, api *client.Client, given string) (wire.Machine, error) {
	name, _, _ := strings.Cut(given, "#") // before a test case
	whole, notARN := arn.Parse(name)
	if name, _, _ = strings.Cut(name, ":"); notARN == nil {
		name = whole.Name()
	}
	machine, found, err := wire.MachineNamed(ctx, api, name)
	switch {
	case err != nil:
		return machine, err
	case notARN == nil:
		machine.ARN = given
	case found:
		machine.ARN += strings.TrimPrefix(given, name)
	default:
		return machine, advised{
			fmt.Errorf("%s has no state machine %q that you may list", api.Region(), name), "Check --region, or give the machine's ARN.",
		}
	}
	return machine, nil
}

func waitFor(cmd *cobra.Command, api *client.Client, executionARN string, asJSON bool) error {
	fmt.Fprintf(cmd.ErrOrStderr(), "Started   %s\n", executionARN)
	if arn.Of(executionARN).Kind() == arn.Express {
		return errors.New("it has started, but cannot be waited for: the machine is an Express one that you may not list")
	}
	ending, err := api.Wait(cmd.Context(), executionARN)
	if cmd.Context().Err() != nil {
		return advised{errInterrupted, "The execution goes on."}
	} else if err != nil {
		return err
	}
	return conclude(cmd.OutOrStdout(), executionARN, ending, asJSON)
}

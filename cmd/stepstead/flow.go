package main

import (
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/stepstead/stepstead/internal/api/client"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/service/config"
)

func newPauseCommand() *cobra.Command {
	return withFlow(&cobra.Command{
		Use:   "pause MACHINE",
		Short: "Have a machine make no new call until it is resumed",
		Long:  "Have a machine make no new call until it is resumed. It still accepts starts, and the calls in flight go on.\n" + clientHelp,
		Args:  cobra.ExactArgs(1),
	}, func(cmd *cobra.Command, api *client.Client, args []string) (wire.Flow, error) {
		return wire.PauseMachine.Call(cmd.Context(), api, wire.FlowInput{Machine: args[0]})
	})
}

func newResumeCommand() *cobra.Command {
	return withFlow(&cobra.Command{
		Use:   "resume MACHINE",
		Short: "Let a paused machine make its calls",
		Long:  "Let a paused machine make its calls, oldest first, as fast as their limits allow.\n" + clientHelp,
		Args:  cobra.ExactArgs(1),
	}, func(cmd *cobra.Command, api *client.Client, args []string) (wire.Flow, error) {
		return wire.ResumeMachine.Call(cmd.Context(), api, wire.FlowInput{Machine: args[0]})
	})
}

func newCapCommand() *cobra.Command {
	return withFlow(&cobra.Command{
		Use:   "cap MACHINE NUMBER|none",
		Short: "Limit how many of a machine's executions run at once",
		Long:  "Limit how many of a Standard machine's executions run at once. Further starts and redrives are accepted, and wait in order.\n" + clientHelp,
		Args:  cobra.ExactArgs(2),
	}, func(cmd *cobra.Command, api *client.Client, args []string) (wire.Flow, error) {
		most, err := strconv.Atoi(args[1])
		if args[1] != "none" && (err != nil || most < 1) {
			return wire.Flow{}, fmt.Errorf("the cap is a number from 1 up, or none, not %q; to hold all calls, use `stepstead pause`", args[1])
		}
		return wire.CapMachine.Call(cmd.Context(), api, wire.CapInput{Machine: args[0], MaxRunning: most})
	})
}

// withFlow has a command change the flow of the machine that it is given first, and say how that stands.
func withFlow(cmd *cobra.Command, change func(*cobra.Command, *client.Client, []string) (wire.Flow, error)) *cobra.Command {
	config.Register(cmd.Flags(), config.Endpoint, config.Region)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		api, err := loadClient(cmd, args[0])
		if err != nil {
			return err
		}
		flow, err := change(cmd, api, args)
		if err != nil {
			return err
		}
		state, limit := "is not paused", "no cap"
		if !flow.PausedAt.IsZero() {
			state = "is paused"
		}
		if flow.MaxRunning > 0 {
			limit = fmt.Sprintf("a cap of %d", flow.MaxRunning)
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s %s, and has %s.\n", args[0], state, limit)
		return err
	}
	return cmd
}

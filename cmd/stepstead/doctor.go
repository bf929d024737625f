package main

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/stepstead/stepstead/internal/service/config"
	"github.com/stepstead/stepstead/internal/service/doctor"
)

func newDoctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the store, the keys, the Temporal namespace, the workers and tracing",
		Long:  "Check what serve and worker need, with their settings, and say how to mend it. It exits 1 if a check fails.\n" + temporalHelp,
		Args:  cobra.NoArgs,
	}
	asJSON := addJSONFlag(cmd, "the findings")
	config.Register(cmd.Flags(), slices.Concat(databaseSettings, temporalSettings, []config.Setting{config.KeyFile, config.SearchAttributes})...)

	cmd.RunE = withSettings(func(cmd *cobra.Command, _ []string, settings *config.Config) error {
		report := doctor.Examine(cmd.Context(), settings)
		write := report.WriteText
		if *asJSON {
			write = report.WriteJSON
		}
		if err := write(cmd.OutOrStdout()); err != nil || !report.Failed() {
			return err
		}
		return errReported
	})
	return cmd
}

package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/stepstead/stepstead/internal/service/config"
	"github.com/stepstead/stepstead/internal/service/retention"
	"github.com/stepstead/stepstead/internal/store"
)

func newRetentionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retention [DURATION]",
		Short: "Show or change how long closed executions are kept",
		Long: "Show or change how long closed executions are kept. Running workers follow within a minute.\n" +
			"A process that starts with a longer setting retention lengthens it again, so change that setting too.",
		Args: cobra.MaximumNArgs(1),
	}
	mayDelete := cmd.Flags().Bool("yes", false, "shorten it even if executions are then deleted at once")
	config.Register(cmd.Flags(), databaseSettings...)

	cmd.RunE = withSettings(func(cmd *cobra.Command, args []string, settings *config.Config) error {
		var wanted config.Period
		if len(args) > 0 {
			if wanted.UnmarshalText([]byte(args[0])) != nil || wanted == 0 {
				return fmt.Errorf("%q is not a positive duration such as 90d or 12h", args[0])
			}
		}
		database, err := settings.Database()
		if err != nil {
			return err
		}
		s, err := store.OpenWithoutKey(cmd.Context(), database)
		if err != nil {
			return err
		}
		defer s.Close()
		if wanted != 0 {
			if err := retention.Set(cmd.Context(), s, time.Duration(wanted), *mayDelete); err != nil {
				return adviseOnLoss(err)
			}
		}
		switch period, err := retention.Current(s.Read(cmd.Context())); {
		case err != nil:
			return err
		case period == 0:
			fmt.Fprintln(cmd.OutOrStdout(), "No retention has been given since the upgrade, so no closed execution is deleted.")
		default:
			fmt.Fprintf(cmd.OutOrStdout(), "Closed executions are kept for %s.\n", config.Period(period))
		}
		return nil
	})
	return cmd
}

func adviseOnLoss(err error) error {
	if errors.As(err, new(*retention.LossError)) {
		return fmt.Errorf("%w: add --yes to go ahead", err)
	}
	return err
}

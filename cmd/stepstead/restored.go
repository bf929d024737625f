package main

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/integration/awsclient"
	"github.com/stepstead/stepstead/internal/service"
	"github.com/stepstead/stepstead/internal/service/config"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/trigger"
	"github.com/stepstead/stepstead/worker"
)

func newRestoredCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restored store|both|nothing|copy",
		Short: "Decide about the executions that are held up after a restore or a failover",
		Long: `Say what has gone back to an earlier time, and so release the executions that are held up.

  store     Fail, as redrivable, those that may have made calls since the backup.
  both      Temporal was restored too: fail them all, as redrivable.
  nothing   The database was moved or has failed over, and lacks nothing: all go on.
  copy      The original is still in use, as in a drill. Make this copy an installation of its
            own, and fail its open executions without touching the original's workflows or jobs.

Processes may run meanwhile. Stop them first for copy, or if nothing is held up.

` + temporalHelp,
		ValidArgs: []string{"store", "both", "nothing", "copy"},
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
	}
	asJSON := addJSONFlag(cmd, "what became of the open executions")
	where := addMetadataFlag(cmd)
	config.Register(cmd.Flags(), slices.Concat(databaseSettings, temporalSettings, []config.Setting{config.KeyFile})...)
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return restored(cmd, args[0], *where, *asJSON) }
	return cmd
}

// addMetadataFlag is for the commands that run in a worker's place, and need its key.
func addMetadataFlag(cmd *cobra.Command) *awsclient.ConfigOptions {
	where := new(awsclient.ConfigOptions)
	cmd.Flags().BoolVar(&where.AllowMetadata, "allow-metadata", false, "let the key's credentials come from a cloud's metadata service, as a worker's may")
	return where
}

func restored(cmd *cobra.Command, what string, where awsclient.ConfigOptions, asJSON bool) error {
	ctx := cmd.Context()
	settings, err := config.Load(cmd.Flags())
	if err != nil {
		return err
	}
	database, err := settings.Database()
	if err != nil {
		return err
	}
	keyring, err := service.OpenKeyring(ctx, settings, where, zap.NewNop())
	if err != nil {
		return err
	}
	defer keyring.Close()
	db, err := store.Open(ctx, database, store.Options{Keyring: keyring, AcceptCopy: true})
	if err != nil {
		return err
	}
	defer db.Close()
	recovery := engine.Recovery{Engine: engine.New(db, engine.Options{OnStatusChange: trigger.NewBuses(nil).Announce})}

	carryOut := engine.Recovery.AfterStore
	switch what {
	case "nothing":
		return say(cmd, recovery.AcceptAsComplete(ctx), "The database is the installation's own again.")
	case "copy":
		carryOut = engine.Recovery.Detach
	case "store":
		temporal, err := service.OpenTemporal(settings)
		if err != nil {
			return err
		}
		defer temporal.Close()
		recovery.CheckWorkflows = worker.HistoryCheck{Runtime: &worker.Runtime{Client: temporal, Installation: db.Installation()}, Keyring: keyring}.Check
	}
	report, err := carryOut(recovery, ctx)
	switch {
	case err != nil:
		return fmt.Errorf("%w\nThe recovery is unfinished, and safe to run again", err)
	case asJSON:
		return writeJSON(cmd.OutOrStdout(), report)
	default:
		return writeRecoveryReport(cmd.OutOrStdout(), report)
	}
}

// say reports success, unless there is an error.
func say(cmd *cobra.Command, err error, success string) error {
	if err == nil {
		_, err = fmt.Fprintln(cmd.ErrOrStderr(), success)
	}
	return err
}

func writeRecoveryReport(w io.Writer, report engine.RecoveryReport) error {
	for _, e := range report.Failed {
		fmt.Fprintf(w, "%s: %s\n", e.ARN, e.Reason)
	}
	if !report.LastChange.IsZero() {
		fmt.Fprintf(w, "Last execution change in the backup: %s.\n", report.LastChange.Format(time.RFC3339))
	}
	if report.Installation != "" {
		fmt.Fprintf(w, "The copy is now the installation %s.\n", report.Installation)
	}
	_, err := fmt.Fprintf(w, "Ended as redrivable: %d. Going on: %d. Express executions dropped: %d.\n",
		len(report.Failed), report.Kept, report.DroppedExpress)
	return err
}

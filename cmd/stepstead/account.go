package main

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/stepstead/stepstead/internal/engine/quota"
	"github.com/stepstead/stepstead/internal/service/config"
	"github.com/stepstead/stepstead/internal/service/retention"
	"github.com/stepstead/stepstead/internal/store"
)

// accountFlags are the retention and the quotas. Each reads its text into an account, where "0" is none.
var accountFlags = []struct {
	name, usage string
	read        func(*store.Account, string) error
}{
	{"own-retention", "`duration` for which its closed executions are kept, in place of the installation's retention", func(a *store.Account, text string) error {
		if a.Retention = 0; text == "0" {
			return nil
		}
		return (*config.Period)(&a.Retention).UnmarshalText([]byte(text))
	}},
	{string(quota.StartsPerSecond), "largest `number` of starts in a second", func(a *store.Account, text string) (err error) {
		a.StartsPerSecond, err = parseQuota(text, 100_000)
		return err
	}},
	{string(quota.OpenExecutions), "largest `number` of running Standard executions", func(a *store.Account, text string) (err error) {
		a.OpenExecutions, err = parseQuota(text, 1_000_000_000)
		return err
	}},
	{string(quota.StoredBytes), "`size` of its executions' data at which Standard starts are refused, such as 20GiB", func(a *store.Account, text string) error {
		var size config.ByteSize
		err := size.UnmarshalText([]byte(text))
		a.StoredBytes = int64(size)
		return err
	}},
}

func parseQuota(text string, most int64) (int64, error) {
	count, err := strconv.ParseInt(text, 10, 64)
	if err != nil || count < 0 || count > most {
		return 0, fmt.Errorf("must be a whole number up to %d, or none", most)
	}
	return count, nil
}

var accountID = regexp.MustCompile(`^\d{12}$`)

func newAccountCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "account [ID]",
		Short: "Show or change accounts' own retention and quotas",
		Long:  "Show the accounts that have a retention or quotas of their own, or change those of one.\nThe value none removes one. Running processes follow a quota within a second.",
		Args:  cobra.MaximumNArgs(1),
	}
	for _, flag := range accountFlags {
		cmd.Flags().String(flag.name, "", flag.usage)
	}
	mayDelete := cmd.Flags().Bool("yes", false, "shorten the retention even if executions are then deleted at once")
	config.Register(cmd.Flags(), config.DatabaseURL, config.DatabaseURLFile, config.DataDir)

	cmd.RunE = withSettings(func(cmd *cobra.Command, args []string, settings *config.Config) error {
		changes := false
		change := func(a *store.Account) error {
			for _, flag := range accountFlags {
				if given := cmd.Flags().Lookup(flag.name); given.Changed {
					text := given.Value.String()
					if changes = true; text == "none" {
						text = "0"
					} else if text == "" || text == "0" { // which could as well mean "allow nothing"
						return fmt.Errorf("--%s: must be positive, or none", flag.name)
					}
					if err := flag.read(a, text); err != nil {
						return fmt.Errorf("--%s: %w", flag.name, err)
					}
				}
			}
			return nil
		}
		if err := change(new(store.Account)); err != nil {
			return err
		}
		if changes && len(args) == 0 || len(args) > 0 && !accountID.MatchString(args[0]) {
			return errors.New("give the account's id, which has 12 digits")
		}
		s, err := openStoreWithoutKey(cmd, settings)
		if err != nil {
			return err
		}
		defer s.Close()
		if changes {
			if err := retention.ChangeAccount(cmd.Context(), s, args[0], *mayDelete, change); err != nil {
				return adviseOnLoss(err)
			}
		}
		return writeAccounts(cmd.OutOrStdout(), s.Read(cmd.Context()), args)
	})
	return cmd
}

// writeAccounts shows the account with the given id, or all if there is none.
func writeAccounts(w io.Writer, reader store.Reader, ids []string) error {
	accounts, err := reader.Accounts()
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ACCOUNT\tRETENTION\tSTARTS A SECOND\tOPEN EXECUTIONS\tSTORED BYTES")
	for _, a := range accounts {
		if len(ids) > 0 && a.ID != ids[0] {
			continue
		}
		open, err := reader.CountOpen(a.ID)
		if err != nil {
			return err
		}
		cell := func(isSet bool, format string, args ...any) {
			if !isSet {
				format, args = "-", nil
			}
			fmt.Fprint(table, "\t", fmt.Sprintf(format, args...))
		}
		fmt.Fprint(table, a.ID)
		cell(a.Retention > 0, "%s", config.Period(a.Retention))
		cell(a.StartsPerSecond > 0, "%d", a.StartsPerSecond)
		cell(a.OpenExecutions > 0, "%d of %d", open, a.OpenExecutions)
		cell(a.StoredBytes > 0, "%d of %d", a.MeasuredBytes, a.StoredBytes)
		fmt.Fprintln(table)
	}
	return table.Flush()
}

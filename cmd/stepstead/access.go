package main

import (
	"errors"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/stepstead/stepstead/internal/auth"
	"github.com/stepstead/stepstead/internal/service/config"
	"github.com/stepstead/stepstead/internal/source"
)

func newAccessCommand() *cobra.Command {
	access := &cobra.Command{Use: "access", Short: "Make, list and expire the access keys that clients sign with"}
	access.AddCommand(newAccessAddCommand(), newAccessListCommand(), newAccessExpireCommand())
	return access
}

// withAccessFile is withSettings for a command that needs the setting access-keys.
func withAccessFile(cmd *cobra.Command, run func(args []string, settings *config.Config) error, more ...config.Setting) *cobra.Command {
	config.Register(cmd.Flags(), append(more, config.AccessKeys)...)
	cmd.RunE = withSettings(func(_ *cobra.Command, args []string, settings *config.Config) error {
		if settings.AccessKeys == "" {
			return fmt.Errorf("name the access file with --%s, or give the --config that does", config.AccessKeys)
		}
		return run(args, settings)
	})
	return cmd
}

func newAccessAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add NAME",
		Short: "Make a key, and print it once",
		Long:  "Make a key, and print it once. Its secret goes in a private file beside the access file.\nIf a key has that name, the new one takes its account and its policy.",
		Args:  cobra.ExactArgs(1),
	}
	account := cmd.Flags().String("account", "", "`id` of the account that the key acts in")
	policyFile := cmd.Flags().String("policy", "", "JSON or YAML `file` of the key's policy")
	expires := cmd.Flags().String("expires", "", "`when` the key stops working: a duration such as 90d, a date or a time (default never)")
	return withAccessFile(cmd, func(args []string, settings *config.Config) (err error) {
		wanted := auth.NewKey{Name: args[0], Account: *account}
		if *expires != "" {
			if wanted.Expires, err = parseExpiry(*expires); err != nil {
				return err
			}
		}
		if *policyFile != "" {
			document, err := source.Read(*policyFile)
			if err != nil {
				return err
			}
			wanted.Policy = jsontext.Value(document.JSON)
		}
		id, secret, err := auth.AddKey(settings.AccessKeys, wanted)
		if err == nil {
			_, err = io.WriteString(cmd.OutOrStdout(), auth.ShellExports(id, secret))
		}
		return say(cmd, err, fmt.Sprintf("Added the key to %s. The server must be able to read %s beside that file, and git must not have it.", settings.AccessKeys, auth.SecretFile(id)))
	})
}

func parseExpiry(text string) (time.Time, error) {
	var period config.Period
	if period.UnmarshalText([]byte(text)) == nil {
		return time.Now().Add(time.Duration(period)), nil
	}
	at, err := auth.ParseTime(text)
	if err != nil || at.Before(time.Now()) {
		return at, fmt.Errorf("%q is not a duration such as 7d, or a date or a time to come such as 2030-03-01 or 2030-03-01T12:00:00Z", text)
	}
	return at, nil
}

func newAccessExpireCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "expire ID [WHEN]",
		Short: "Stop a key from working, now or later",
		Long:  "Stop a key from working. WHEN is a duration such as 7d, a date or a time, and is now if it is left out.",
		Args:  cobra.RangeArgs(1, 2),
	}
	return withAccessFile(cmd, func(args []string, settings *config.Config) (err error) {
		at := time.Now()
		if len(args) > 1 {
			if at, err = parseExpiry(args[1]); err != nil {
				return err
			}
		}
		return say(cmd, auth.ExpireKey(settings.AccessKeys, args[0], at),
			fmt.Sprintf("Each server that has %s refuses the key from %s.", settings.AccessKeys, at.UTC().Format(time.RFC3339)))
	})
}

type listedAccessKey struct {
	auth.ListedKey
	LastUsed time.Time `json:"lastUsed,omitzero"`
}

func newAccessListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "Show the keys, and when each expires and was last used",
		Long:  "Show the keys, and when each expires. Given the database, or the --data-dir of dev, it also shows when each was last used.",
		Args:  cobra.NoArgs,
	}
	asJSON := addJSONFlag(cmd, "the keys")
	return withAccessFile(cmd, func(_ []string, settings *config.Config) error {
		keys, err := auth.ListKeys(settings.AccessKeys)
		if err != nil {
			return err
		}
		unused := "never"
		uses, err := readKeyUses(cmd, settings)
		if errors.Is(err, errNoDatabase) {
			unused = "unknown"
			fmt.Fprintln(cmd.ErrOrStderr(), "To see when each key was last used,", err)
		} else if err != nil {
			return err
		}
		listed := make([]listedAccessKey, len(keys))
		for i, key := range keys {
			listed[i] = listedAccessKey{key, uses[key.ID]}
		}
		if *asJSON {
			return writeJSON(cmd.OutOrStdout(), listed)
		}
		table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "ID\tNAME\tACCOUNT\tEXPIRES\tLAST USED")
		for _, key := range listed {
			expires := timeOr(key.Expires, "never")
			if !key.Expires.IsZero() && key.Expires.Before(time.Now()) {
				expires += " (expired)"
			}
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", key.ID, key.Name, key.Account, expires, timeOr(key.LastUsed, unused))
		}
		return table.Flush()
	}, config.DatabaseURL, config.DatabaseURLFile, config.DataDir)
}

func timeOr(at time.Time, none string) string {
	if at.IsZero() {
		return none
	}
	return at.UTC().Format(time.RFC3339)
}

func readKeyUses(cmd *cobra.Command, settings *config.Config) (map[string]time.Time, error) {
	s, err := openStoreWithoutKey(cmd, settings)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	return s.Read(cmd.Context()).KeyUses()
}

package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/stepstead/stepstead/codec"
	"github.com/stepstead/stepstead/internal/integration/awsclient"
	"github.com/stepstead/stepstead/internal/service/config"
	"github.com/stepstead/stepstead/internal/service/rotation"
)

func newKeyCommand() *cobra.Command {
	key := &cobra.Command{
		Use:   "key",
		Short: "Make, rotate and retire encryption keys",
	}
	key.AddCommand(
		&cobra.Command{Use: "generate FILE", Short: "Make a key file, unless it exists", Args: cobra.ExactArgs(1), RunE: generateKey},
		&cobra.Command{Use: "add FILE", Short: "Add a key that does not encrypt yet, and print its id", Args: cobra.ExactArgs(1), RunE: addKey},
		newKeyPromoteCommand(),
		newKeyResealCommand(),
		newKeyListCommand(),
	)
	return key
}

func generateKey(cmd *cobra.Command, args []string) error {
	err := codec.CreateKeyFile(args[0])
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and is left as it is; `stepstead key add` adds a key to it", args[0])
	} else if err != nil {
		return err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "Made %s. Back it up: what it encrypts cannot be read without it.\n", args[0])
	return nil
}

func addKey(cmd *cobra.Command, args []string) error {
	id, err := codec.AddKey(args[0])
	if err != nil {
		return err
	}
	fmt.Fprintln(cmd.OutOrStdout(), id)
	fmt.Fprintf(cmd.ErrOrStderr(), "Once every replica has the file, run: stepstead key promote %s %s\n", args[0], id)
	return nil
}

func newKeyPromoteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "promote FILE ID",
		Short: "Make a key the one that encrypts",
		Long:  "Make a key the first in its file. With a worker's settings, it refuses if key-urls come before the file.",
		Args:  cobra.ExactArgs(2),
	}
	config.Register(cmd.Flags(), config.KeyFile)
	cmd.RunE = withSettings(func(cmd *cobra.Command, args []string, settings *config.Config) error {
		path, id := args[0], args[1]
		if followsURLs(settings, path) {
			return fmt.Errorf("key-urls come before %s, so none of its keys can encrypt: move the URLs to the top of the file, "+
				"one a line, take key-urls out of the settings, and promote again", path)
		}
		return say(cmd, codec.PromoteKey(path, id), id+" is now first in "+path+", and encrypts in each process that has the file and no key-urls.\n"+
			"`stepstead key list` shows which key does encrypt, and `stepstead key reseal` moves the existing data to that.")
	})
	return cmd
}

// followsURLs reports whether key-urls come before a key file. A file that the
// settings do not name is taken for a copy of the installation's, such as one that is bound for a Secret.
func followsURLs(settings *config.Config, path string) bool {
	given, _ := os.Stat(path) // whoever reads the file reports the error
	isGiven := func(other string) bool {
		info, err := os.Stat(other)
		return err == nil && os.SameFile(given, info)
	}
	keys := settings.Keys()
	for _, named := range keys.Named {
		if isGiven(named.File) {
			return len(named.URLs) > 0
		}
	}
	for file := range settings.OwnKeyFiles() {
		if isGiven(string(file)) {
			return false
		}
	}
	return len(keys.URLs) > 0
}

const installationHelp = "It takes the settings of a worker, or the --data-dir and --temporal-listen of dev.\n" + temporalHelp

// addInstallationFlags is for the commands that read all of an installation's data.
func addInstallationFlags(cmd *cobra.Command) *awsclient.ConfigOptions {
	config.Register(cmd.Flags(), slices.Concat(databaseSettings, temporalSettings, []config.Setting{config.KeyFile, config.DataDir, config.TemporalListen})...)
	return addMetadataFlag(cmd)
}

func openInstallation(cmd *cobra.Command, where awsclient.ConfigOptions) (*rotation.Installation, error) {
	settings, err := config.Load(cmd.Flags())
	if err != nil {
		return nil, err
	}
	isDev := cmd.Flags().Changed(string(config.DataDir)) || settings.DatabaseURL+settings.DatabaseURLFile == ""
	return rotation.Open(cmd.Context(), settings, isDev, where)
}

func newKeyResealCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reseal",
		Short: "Encrypt everything again with the current key, so that former keys can go",
		Long: "Encrypt the store's data again with the current key, and replace the runs of open workflows that need a former one.\n" +
			"Run it while Stepstead works. It is safe to stop and to repeat, and exits 1 while a former key is needed.\n" + installationHelp,
		Args: cobra.NoArgs,
	}
	where := addInstallationFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		in, err := openInstallation(cmd, *where)
		if err != nil {
			return err
		}
		defer in.Close()
		report, err := in.Reseal(cmd.Context(), cmd.ErrOrStderr())
		if report != nil {
			err = errors.Join(err, report.WriteText(cmd.OutOrStdout(), rotation.OpenWorkflows))
		}
		return say(cmd, err, "Stepstead needs no former key. Older backups still do, and so does Temporal's Web UI for closed workflows.")
	}
	return cmd
}

func newKeyListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list [FILE]",
		Short: "Show what each key encrypts, or print the ids in a file",
		Long:  "Show what each key encrypts, in the store and in Temporal. With FILE, only print the ids of its keys, in order.\n" + installationHelp,
		Args:  cobra.MaximumNArgs(1),
	}
	asJSON := addJSONFlag(cmd, "the keys")
	openOnly := cmd.Flags().Bool("open-only", false, "leave out closed workflows, each of which takes a request to Temporal")
	where := addInstallationFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			return listKeyFile(cmd, args[0], *asJSON)
		}
		in, err := openInstallation(cmd, *where)
		if err != nil {
			return err
		}
		defer in.Close()
		depth := rotation.AllWorkflows
		if *openOnly {
			depth = rotation.OpenWorkflows
		}
		report, err := in.Survey(cmd.Context(), depth)
		switch {
		case err != nil:
			return err
		case *asJSON:
			return writeJSON(cmd.OutOrStdout(), report)
		default:
			return report.WriteText(cmd.OutOrStdout(), depth)
		}
	}
	return cmd
}

type listedKey struct {
	ID    string `json:"id"`
	Seals bool   `json:"seals"`
}

func listKeyFile(cmd *cobra.Command, path string, asJSON bool) error {
	ids, err := codec.ListKeys(path)
	if err != nil {
		return err
	}
	if !asJSON {
		for _, id := range ids {
			fmt.Fprintln(cmd.OutOrStdout(), id)
		}
		return nil
	}
	settings, err := config.Load(cmd.Flags())
	if err != nil {
		return err
	}
	keys := make([]listedKey, len(ids))
	for i, id := range ids {
		keys[i] = listedKey{ID: id.String(), Seals: i == 0 && !followsURLs(settings, path)}
	}
	return writeJSON(cmd.OutOrStdout(), keys)
}

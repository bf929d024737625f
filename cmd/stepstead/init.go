package main

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/stepstead/stepstead/internal/service/config"
	"github.com/stepstead/stepstead/internal/service/setup"
)

func newInitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init FOLDER",
		Short: "Write the keys, the settings and the Helm values of a new installation",
		Long: "Make a folder with an encryption key, an access file with one key that may do anything, settings and Helm values.\n" +
			"Only its secrets/ holds secrets, and git ignores that. It calls no server, and never changes a folder that exists.",
		Args: cobra.ExactArgs(1),
	}
	var options setup.Options
	cmd.Flags().StringVar(&options.Image, "image", "", "`REPOSITORY:TAG` of the image that you pushed, for the Helm values")
	cmd.Flags().StringVar(&options.TemporalAddress, "temporal-address", "", "`HOST:PORT` of Temporal, for the Helm values")
	cmd.Flags().StringVar(&options.TemporalNamespace, "temporal-namespace", "stepstead", "`name` of the Temporal namespace, for the Helm values")
	config.Register(cmd.Flags(), config.DatabaseURL, config.DatabaseURLFile, config.Account)
	cmd.Flags().Lookup(string(config.Account)).Usage = "`id` of the first key's account: that of your AWS account, if you have one"

	cmd.RunE = withSettings(func(cmd *cobra.Command, args []string, settings *config.Config) (err error) {
		if options.DatabaseURL, err = settings.Database(); err != nil {
			return err
		}
		options.Account = settings.Account
		if err = setup.Write(args[0], options); errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%s exists, and is left as it is: name a new folder", args[0])
		}
		return say(cmd, err, fmt.Sprintf("Made %s. Back up its secrets/encryption/keys: what that encrypts cannot be read without it.\n"+
			"docs/guides/deploying.md has the next step.", args[0]))
	})
	return cmd
}

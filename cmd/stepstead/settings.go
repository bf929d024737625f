package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/stepstead/stepstead/internal/service/config"
	"github.com/stepstead/stepstead/internal/store"
)

// withSettings loads a command's settings before it runs.
func withSettings(run func(cmd *cobra.Command, args []string, settings *config.Config) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		settings, err := config.Load(cmd.Flags())
		if err != nil {
			return err
		}
		return run(cmd, args, settings)
	}
}

var errNoDatabase = fmt.Errorf("give the database in %s or --%s, or the --%s of dev", config.DatabaseURL.Variable(), config.DatabaseURLFile, config.DataDir)

// openStoreWithoutKey opens the PostgreSQL database, or else the store of dev if there is one.
func openStoreWithoutKey(cmd *cobra.Command, settings *config.Config) (*store.Store, error) {
	location, err := settings.Database()
	if cmd.Flags().Changed(string(config.DataDir)) || settings.DatabaseURL+settings.DatabaseURLFile == "" {
		location = filepath.Join(settings.DataDir, config.DevStoreFile)
		if _, err = os.Stat(location); err != nil {
			return nil, errNoDatabase
		}
	}
	if err != nil {
		return nil, err
	}
	return store.OpenWithoutKey(cmd.Context(), location)
}

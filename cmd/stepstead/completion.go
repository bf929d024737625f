package main

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/service/config"
)

var statuses = []string{"running", "succeeded", "failed", "timed_out", "aborted"}

// choices has the values that a shell offers for a flag, by its name.
var choices = map[string][]string{
	"status":                        statuses,
	"group-by":                      {wire.ByError, wire.ByState},
	"format":                        {"svg", "mermaid"},
	"revision":                      {wire.Latest},
	string(config.LogLevel):         {"debug", "info", "warn", "error"},
	string(config.MaxHistoryEvents): {"unlimited"},
}

// addCompletions tells a shell what a command's arguments and flags take, by what its help calls them.
func addCompletions(cmd *cobra.Command) {
	switch {
	case !strings.Contains(cmd.Use, "FILE"):
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	case cmd.Parent() == cmd.Root():
		cmd.ValidArgsFunction = cobra.FixedCompletions([]string{"json", "yaml", "yml", "asl"}, cobra.ShellCompDirectiveFilterFileExt)
	}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		directive := cobra.ShellCompDirectiveNoFileComp
		switch takes, _ := pflag.UnquoteUsage(flag); strings.ToLower(takes) {
		case "file":
			directive = cobra.ShellCompDirectiveDefault
		case "directory":
			directive = cobra.ShellCompDirectiveFilterDirs
		}
		_ = cmd.RegisterFlagCompletionFunc(flag.Name, cobra.FixedCompletions(choices[flag.Name], directive)) // the flag is there, once
	})
}

package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/stepstead/stepstead/asl"
)

// explainMisuse makes a command answer wrong flags and arguments with what it takes.
func explainMisuse(cmd *cobra.Command) {
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		var flags []string
		cmd.Flags().VisitAll(func(flag *pflag.Flag) { flags = append(flags, "--"+flag.Name) })
		if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() == "" {
			return misuse(cmd, err, nearest("--"+unknown.GetSpecifiedName(), flags))
		}
		return misuse(cmd, err, "")
	})

	if cmd.HasSubCommands() && !cmd.Runnable() {
		cmd.Args, cmd.RunE = cobra.ArbitraryArgs, helpOrSuggest
		cmd.Flags().SetInterspersed(false) // so a misspelt command is reported before its flags are
	} else if check := cmd.Args; check != nil {
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			if check(cmd, args) == nil {
				return nil
			}
			_, wanted, takesAny := strings.Cut(cmd.Use, " ")
			if !takesAny {
				wanted = "only flags"
			}
			return misuse(cmd, fmt.Errorf("%s takes %s, and was given %s", cmd.Name(), wanted, describeArguments(args)), "")
		}
	}
}

func describeArguments(args []string) string {
	if len(args) == 0 {
		return "nothing"
	}
	return strings.Trim(fmt.Sprintf("%q", args), "[]")
}

func helpOrSuggest(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return cmd.Help()
	}
	var names []string
	for _, sub := range cmd.Commands() {
		names = append(names, sub.Name())
	}
	if !cmd.HasParent() {
		names = append(names, "--version")
	}
	return misuse(cmd, fmt.Errorf("there is no command %q", args[0]), nearest(args[0], names))
}

func misuse(cmd *cobra.Command, err error, guess string) error {
	next := fmt.Sprintf("`%s --help` has examples.", cmd.CommandPath())
	if guess != "" {
		next = fmt.Sprintf("Did you mean %s? %s", guess, next)
	}
	return advised{err, next}
}

// nearest returns the names that begin with what was typed, or else the one that it misspells.
func nearest(typed string, names []string) string {
	longer := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.HasPrefix(name, typed) })
	return cmp.Or(strings.Join(longer, " or "), asl.Nearest(typed, names))
}

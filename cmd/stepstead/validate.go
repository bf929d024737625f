package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/stepstead/stepstead/internal/api/client"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/authoring/deploy"
	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/service"
	"github.com/stepstead/stepstead/internal/service/config"
)

func newValidateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "validate FILE...",
		Short: "Check definitions and templates, and report every problem with its line and column",
		Long: "Apply the checks of CreateStateMachine to definitions in JSON or YAML. It exits 1 if any has an error.\n" +
			"FILE may also be a SAM or CloudFormation template, a CDK assembly or a folder, with #LogicalId for one machine.\n" +
			"A placeholder or a reference with no value is a warning, and the rest is checked.\n" +
			"With --config it also says where each call would go, and refuses what a server with those settings would.",
		Args: cobra.MinimumNArgs(1),
	}
	values := addTemplateFlags(cmd.Flags())
	config.Register(cmd.Flags(), config.Region, config.Account)
	express := cmd.Flags().Bool("express", false, "check them as Express machines")
	strict := cmd.Flags().Bool("strict", false, "fail on warnings too")
	asJSON := addJSONFlag(cmd, "each file's problems")
	cmd.RunE = func(cmd *cobra.Command, paths []string) (failure error) {
		out, problems := cmd.OutOrStdout(), cmd.ErrOrStderr()
		if *asJSON {
			out, problems = io.Discard, io.Discard
		}
		options := checkOptions{project: withLocation(cmd.Flags(), *values), express: *express, whole: true}
		if config.Path(cmd.Flags()) != "" {
			settings, err := config.Load(cmd.Flags())
			if err != nil {
				return err
			}
			options.router = service.NewRouter(settings)
		}
		checked := make([]*checkedFile, len(paths))
		for i, path := range paths {
			file := checkFile(cmd.Context(), problems, path, options)
			file.listSkipped(problems)
			for _, route := range file.Routes {
				fmt.Fprintln(out, client.Printable("call "+route.String()))
			}
			if *strict && len(file.Problems) > 0 {
				file.Valid = false
			}
			if checked[i] = file; file.Valid {
				fmt.Fprintf(out, "%s: ok\n", path)
			} else {
				failure = errReported
			}
		}
		if *asJSON {
			return cmp.Or(writeJSON(cmd.OutOrStdout(), checked), failure)
		}
		return failure
	}
	return cmd
}

// listSkipped says what a deployment would leave out. That is not a problem, even with --strict.
func (f *checkedFile) listSkipped(w io.Writer) {
	if f.project == nil {
		return
	}
	for _, stack := range f.project.Stacks {
		for _, skipped := range stack.Skipped {
			f.Skipped = append(f.Skipped, skipped.String())
			fmt.Fprintln(w, client.Printable(skipped.String()))
		}
	}
}

func (f *checkedFile) addRoutes(router *integration.Caller, definition string) {
	for _, r := range router.Routes(definition) {
		route := deploy.RedactRoute(wire.CallRoute{Kind: string(r.Kind), Name: r.Name, To: r.To}, definition, f.project.Redact)
		if !slices.Contains(f.Routes, route) {
			f.Routes = append(f.Routes, route)
		}
	}
}

package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/internal/api/client"
	"github.com/stepstead/stepstead/internal/authoring/definition"
	"github.com/stepstead/stepstead/internal/authoring/machinetest"
	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/source"
)

func newTestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "test [FILE|DIR]...",
		Short: "Run machines against mocks, on a virtual clock",
		Long: "Run the tests in each FILE, and in every *.test.yaml, *.test.yml and *.test.json under each DIR.\n" +
			"With no argument, look under the current directory. Nothing is called and nothing waits.",
	}
	options := machinetest.Options{Vars: addVarFlag(cmd.Flags()), CheckTask: integration.CheckTask}
	cmd.Flags().Func("run", "run only the tests whose names match `REGEXP`", func(pattern string) (err error) {
		options.Only, err = regexp.Compile(pattern)
		return err
	})
	cmd.Flags().BoolVar(&options.Trace, "trace", false, "show the input and variables of every state")
	junit := cmd.Flags().String("junit", "", "also write the results to `FILE` as JUnit XML")
	asJSON := addJSONFlag(cmd, "the results")

	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if len(paths) == 0 {
			paths = []string{"."}
		}
		options.Warn = func(file *definition.Definition, d asl.Diagnostic) {
			writeDiagnostic(client.NewTerminal(cmd.ErrOrStderr()), file, d)
		}
		options.WarnOfMock = func(problem *source.Error) {
			fmt.Fprintln(cmd.ErrOrStderr(), client.Printable(fmt.Sprintf("%s: warning: %s", problem.Position, problem.Message)))
		}
		report, err := machinetest.Run(cmd.Context(), paths, options)
		if err == nil && *asJSON {
			err = writeJSON(cmd.OutOrStdout(), newTestResults(report))
		} else if err == nil {
			err = report.WriteText(cmd.OutOrStdout())
		}
		if err == nil && *junit != "" {
			err = writeJUnit(*junit, report)
		}
		if err != nil {
			return err
		}
		if _, failed := report.Count(); failed > 0 {
			return errReported
		}
		return nil
	}
	return cmd
}

type testResults struct {
	Passed int          `json:"passed"`
	Failed int          `json:"failed"`
	Tests  []testResult `json:"tests"`
	// Unreached has the states, Choice rules and catchers that no test reached, by definition.
	Unreached map[string][]string `json:"unreached"`
}

type testResult struct {
	File     string              `json:"file"`
	Line     int                 `json:"line,omitzero"`
	Name     string              `json:"name"`
	Verdict  machinetest.Verdict `json:"verdict"`
	Problems []string            `json:"problems"`
	States   []string            `json:"states,omitempty"`
}

func newTestResults(report *machinetest.Report) testResults {
	results := testResults{Unreached: map[string][]string{}}
	results.Passed, results.Failed = report.Count()
	for _, file := range report.Files {
		for _, r := range file.Results {
			results.Tests = append(results.Tests, testResult{file.Path, r.Line, r.Name, r.Verdict, r.Problems, r.States})
		}
	}
	for _, coverage := range report.Coverage {
		for _, tally := range coverage.Tallies() {
			results.Unreached[coverage.Definition] = append(results.Unreached[coverage.Definition], tally.Unreached...)
		}
	}
	return results
}

func writeJUnit(path string, report *machinetest.Report) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(report.WriteJUnit(file), file.Close())
}

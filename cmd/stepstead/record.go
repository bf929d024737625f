package main

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/api/client"
	"github.com/stepstead/stepstead/internal/authoring/machinetest"
	"github.com/stepstead/stepstead/internal/service/config"
	"github.com/stepstead/stepstead/internal/source"
)

func newRecordCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "record EXECUTION_ARN FILE",
		Short: "Turn an execution into a test file",
		Long: "Write a new FILE for `stepstead test` that repeats a closed execution, with the outcome of each call as a mock.\n" +
			"It holds the execution's data, so only you may read it. It exits 1 if the test does not end as the execution did.\n" + clientHelp,
		Args: cobra.ExactArgs(2),
	}
	definition := cmd.Flags().String("definition", "", "refer to the definition in this `FILE`, in place of a copy of the execution's")
	vars := addVarFlag(cmd.Flags())
	config.Register(cmd.Flags(), config.Endpoint, config.Region)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		executionARN, path := args[0], args[1]
		if ext := filepath.Ext(path); ext != ".yaml" && ext != ".yml" {
			return fmt.Errorf("%s will hold YAML: end its name in .test.yaml, so that `stepstead test` finds it", path)
		}
		if len(vars) > 0 && *definition == "" {
			return errors.New("--var needs --definition")
		}
		api, err := loadClient(cmd, executionARN)
		if err != nil {
			return err
		}
		file, err := machinetest.Record(cmd.Context(), api, executionARN)
		if err == nil && *definition != "" {
			err = referTo(file, path, *definition, vars)
		}
		if err != nil {
			return err
		}
		if err := writeRecording(path, file); err != nil {
			return err
		}
		return checkRecording(cmd, path)
	}
	return cmd
}

// referTo makes the test file at a path name a definition's file.
func referTo(file *value.Object, path, definition string, vars map[string]string) error {
	from, fromErr := filepath.Abs(filepath.Dir(path))
	to, toErr := filepath.Abs(definition)
	relative, err := filepath.Rel(from, to)
	file.Set("definition", filepath.ToSlash(relative))
	if len(vars) > 0 {
		values := value.NewObject(len(vars))
		for _, name := range slices.Sorted(maps.Keys(vars)) {
			values.Set(name, vars[name])
		}
		file.Set("vars", values)
	}
	return errors.Join(fromErr, toErr, err)
}

func writeRecording(path string, content *value.Object) error {
	text, err := source.FormatYAML(content)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return advised{fmt.Errorf("%s exists, and was left as it is", path), "Give another name."}
	} else if err != nil {
		return err
	}
	_, err = file.WriteString("# This holds a real execution's data. Look through it before you commit it.\n" + text)
	return errors.Join(err, file.Close())
}

func checkRecording(cmd *cobra.Command, path string) error {
	report, err := machinetest.Run(cmd.Context(), []string{path}, machinetest.Options{})
	if err != nil {
		return err
	}
	if result := report.Files[0].Results[0]; result.Verdict != machinetest.Passed {
		return advised{
			fmt.Errorf("%s was written, but its test does not end as the execution did:\n  %s", path, strings.Join(result.Problems, "\n  ")),
			"A test has its own random values and context object. Its items are the inputs that a Map Run's children got.",
		}
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s, whose test ends as the execution did.\n", client.Printable(path))
	return err
}

package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/api/client"
	"github.com/stepstead/stepstead/internal/source"
)

type runResult struct {
	ExecutionARN string         `json:"executionArn"`
	Status       interp.Status  `json:"status,omitzero"`
	Output       jsontext.Value `json:"output,omitzero"`
	Error        string         `json:"error,omitzero"`
	Cause        string         `json:"cause,omitzero"`
}

// conclude prints an execution's output, or returns its failure.
func conclude(out io.Writer, executionARN string, ending client.Ending, asJSON bool) (err error) {
	result := runResult{ExecutionARN: executionARN, Status: ending.Status, Error: ending.Error, Cause: ending.Cause}
	var failure error
	if ending.Status == interp.Succeeded {
		result.Output = jsontext.Value(ending.Output)
	} else {
		failure = errors.New(client.Printable(strings.TrimSuffix(fmt.Sprintf("%s: %v", ending.Event, asl.NewFailure(ending.Error, ending.Cause)), ": ")))
	}
	if asJSON {
		err = writeJSON(out, result)
	} else if failure == nil {
		_, err = fmt.Fprintln(out, ending.Output)
	}
	return errors.Join(failure, err)
}

func addInputFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("input", "{}", "the execution's input: `JSON`, @FILE, or - for standard input")
}

func readInput(flag string, stdin io.Reader) (text string, err error) {
	if path, isFile := strings.CutPrefix(flag, "@"); isFile {
		document, err := source.Read(path)
		if err != nil {
			return "", err
		}
		return value.Format(document.Value()), nil
	}
	if text = flag; flag == "-" {
		if text, err = source.DecodeText("standard input", stdin); err != nil {
			return "", err
		}
	}
	input, err := value.Parse(text)
	if err != nil {
		return "", fmt.Errorf("--input is not JSON (a file is given as @FILE): %w", err)
	}
	return value.Format(input), nil
}

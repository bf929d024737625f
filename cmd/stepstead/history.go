package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/api/client"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/authoring/graph/trace"
	"github.com/stepstead/stepstead/internal/service/config"
)

func newHistoryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history EXECUTION_ARN",
		Short: "Show an execution's events",
		Long:  "Show an execution's events, one on each line. With --follow, go on until it ends, and exit 1 unless it succeeds.\n" + clientHelp,
		Args:  cobra.ExactArgs(1),
	}
	follow := cmd.Flags().BoolP("follow", "f", false, "wait for further events until the execution ends")
	withData := cmd.Flags().Bool("data", false, "also show each event's details, such as its input, output or cause")
	asJSON := addJSONFlag(cmd, "each event, on a line of its own,")
	config.Register(cmd.Flags(), config.Endpoint, config.Region)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		api, err := loadClient(cmd, args[0])
		if err != nil {
			return err
		}
		var last wire.Event
		for events, err := range api.Events(ctx, args[0], *follow) {
			if err == nil && *withData {
				err = addDetails(ctx, api, args[0], events)
			}
			if err != nil {
				return err
			}
			for _, last = range events {
				if err := writeEvent(cmd.OutOrStdout(), last, *asJSON); err != nil {
					return err
				}
			}
		}
		if *follow && last.Type != interp.ExecutionSucceeded {
			return errReported
		}
		return nil
	}
	return cmd
}

func addDetails(ctx context.Context, api *client.Client, executionARN string, events []wire.Event) error {
	var ids []int64
	for _, e := range events {
		ids = append(ids, e.ID)
	}
	details, err := trace.ReadDetails(ctx, api, executionARN, ids...)
	for i, e := range events {
		if members := details[e.ID].Members; members != nil {
			events[i].Details = jsontext.Value(value.Format(members))
		}
	}
	return err
}

func writeEvent(w io.Writer, e wire.Event, asJSON bool) error {
	if asJSON {
		return json.MarshalEncode(jsontext.NewEncoder(w, jsontext.AllowInvalidUTF8(true)), e)
	}
	about := slices.DeleteFunc([]string{e.State, e.Error, string(e.Details)}, func(text string) bool { return text == "" })
	line := fmt.Sprintf("%5d  %s  %-25s  %s", e.ID, e.Time.Local().Format("2006-01-02 15:04:05.000"), e.Type, strings.Join(about, "  "))
	_, err := fmt.Fprintln(w, strings.TrimRight(client.Printable(line), " "))
	return err
}

// describeStates returns the input and variables of the state that an execution ended in, or else of every state.
func describeStates(ctx context.Context, api *client.Client, executionARN string, everyState bool, redact func(string) string) (lines []string, err error) {
	e, err := trace.Read(ctx, api, executionARN)
	if err != nil {
		return nil, err
	}
	visits := e.Visits
	if !everyState {
		if visits = []*trace.Visit{e.Top.LastUnfinished()}; visits[0] == nil {
			return nil, nil
		}
	}
	ids := map[int64]bool{}
	for _, v := range visits {
		for _, id := range v.EntryEvents() {
			ids[id] = true
		}
	}
	details, err := trace.ReadDetails(ctx, api, executionARN, slices.Collect(maps.Keys(ids))...)
	if err != nil {
		return nil, err
	}
	for _, v := range visits {
		for _, line := range details.Describe(v) {
			lines = append(lines, redact(line)) // before it is cut, or part of a secret would show
		}
	}
	if !everyState {
		lines = trace.Shorten(lines)
	}
	return lines, nil
}

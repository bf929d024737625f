package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/stepstead/stepstead/internal/api/client"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/authoring/graph"
	"github.com/stepstead/stepstead/internal/authoring/graph/trace"
	"github.com/stepstead/stepstead/internal/service/config"
)

func newGraphCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "graph [FILE[#MACHINE]]",
		Short: "Draw a definition, or the path that an execution took",
		Args:  cobra.MaximumNArgs(1),
	}
	values := addTemplateFlags(cmd.Flags())
	format := cmd.Flags().String("format", "svg", "svg or mermaid")
	execution := cmd.Flags().String("execution", "", "highlight the path of the execution with this `ARN`, on FILE or else on its own definition")
	config.Register(cmd.Flags(), config.Endpoint, config.Region, config.Account)
	cmd.RunE = func(cmd *cobra.Command, paths []string) (err error) {
		switch {
		case *format != "svg" && *format != "mermaid":
			return fmt.Errorf("--format is svg or mermaid, not %q", *format)
		case len(paths) == 0 && *execution == "":
			return errors.New("give a FILE to draw, or --execution ARN")
		}
		var subject drawable
		if len(paths) > 0 {
			file := checkFile(cmd.Context(), cmd.ErrOrStderr(), paths[0], checkOptions{project: withLocation(cmd.Flags(), *values)})
			if !file.Valid {
				return errReported
			}
			subject.definition = file.definition.JSON
		}
		if *execution != "" {
			api, err := loadClient(cmd, *execution)
			if err != nil {
				return err
			}
			if err := subject.fetch(cmd.Context(), api, *execution); err != nil {
				return err
			}
		}
		return subject.draw(cmd.OutOrStdout(), *format)
	}
	return cmd
}

// A drawable is a definition, and perhaps the history of an execution whose path is to be highlighted.
type drawable struct {
	definition string
	history    trace.History
	revisions  []trace.Revision
}

func (d *drawable) fetch(ctx context.Context, api *client.Client, executionARN string) (err error) {
	d.history, err = d.history.Update(ctx, api, executionARN)
	if err != nil || d.definition != "" {
		return err
	}
	if d.revisions, err = d.history.ReadRevisions(ctx, api, executionARN); err != nil {
		return err
	}
	described, err := wire.DescribeMachineForAnyExecution.Call(ctx, api, wire.DescribeExecutionInput{ExecutionARN: executionARN})
	d.definition = described.Definition
	return err
}

func (d *drawable) draw(w io.Writer, format string) error {
	g, err := graph.Parse(d.definition)
	if err != nil {
		return err
	}
	var marks graph.Marks
	if events := d.history.Events; len(events) > 0 {
		g = g.From(d.history.FirstState())
		path := trace.Fold(g, events, d.revisions...)
		if v := path.Top.Last(); v != nil && g.State(v.State) == nil {
			return fmt.Errorf("the execution reached the state %q, which this definition does not have", v.State)
		}
		marks = path.View(nil).Marks
	}
	if format == "mermaid" {
		return g.Mermaid(w, marks)
	}
	layout, err := g.Layout()
	if err != nil {
		return fmt.Errorf("%w; --format mermaid has no such limit", err)
	}
	return layout.SVG(w, marks)
}

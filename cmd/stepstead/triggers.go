package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/api/client"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/service/config"
)

const triggerHelp = "TRIGGER is a name, a bus's or a group's name with a slash and a name, or an ARN.\n" + clientHelp

func newTriggersCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "triggers",
		Short: "List, enable and disable rules, schedules, pipes and webhooks",
		Long:  "List the triggers, with their next and last firings and what they have not delivered.\n" + clientHelp,
		Args:  cobra.NoArgs,
	}
	var query wire.ListTriggersInput
	cmd.Flags().StringVar(&query.Kind, "kind", "", "one of rule, schedule, pipe, webhook")
	cmd.Flags().StringVar(&query.Machine, "machine", "", "only those that start this state machine, by name or ARN")
	asJSON := addJSONFlag(cmd, "the triggers")
	config.Register(cmd.Flags(), config.Endpoint, config.Region)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		api, err := loadClient(cmd, query.Machine)
		if err != nil {
			return err
		}
		triggers, err := listTriggers(cmd.Context(), api, query)
		if err != nil {
			return err
		}
		if *asJSON {
			return writeJSON(cmd.OutOrStdout(), triggers)
		}
		err = writeTriggers(cmd.OutOrStdout(), triggers)
		for _, t := range triggers {
			if t.Trouble != "" {
				fmt.Fprintf(cmd.ErrOrStderr(), "The %s %s is held up: %s\n", t.Kind, t.Name, client.Printable(t.Trouble))
			}
		}
		return err
	}
	cmd.AddCommand(newSetTriggerCommand("enable", "Turn a trigger on", true), newSetTriggerCommand("disable", "Turn a trigger off", false),
		newUndeliveredCommand(), newResendCommand())
	return cmd
}

func listTriggers(ctx context.Context, api wire.Client, query wire.ListTriggersInput) (all []wire.Trigger, err error) {
	for query.MaxResults = wire.MaxPageSize; ; {
		page, err := wire.ListTriggers.Call(ctx, api, query)
		all = append(all, page.Triggers...)
		if query.NextToken = page.NextToken; query.NextToken == "" {
			return all, err
		}
	}
}

func writeTriggers(w io.Writer, triggers []wire.Trigger) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "KIND\tNAME\tSTATE\tNEXT\tLAST\tRESULT\tUNDELIVERED\tFIRES ON")
	for _, t := range triggers {
		state := "DISABLED"
		if t.Enabled {
			state = "ENABLED"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%d\t%.80s\n", t.Kind, path.Join(t.Parent, t.Name), state, localTimeOrDash(t.NextFiringAt),
			localTimeOrDash(t.LastFiringAt), cmp.Or(t.LastResult, "-"), t.Pending+t.Failed, client.Printable(strings.Join(strings.Fields(t.FiresOn), " ")))
	}
	return table.Flush()
}

func localTimeOrDash(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.Local().Format(time.DateTime)
}

// onTrigger completes a command whose argument is a trigger. Without the argument, run is given no ARN.
func onTrigger(cmd *cobra.Command, run func(api wire.Client, triggerARN string) error) *cobra.Command {
	cmd.Long = cmd.Short + ".\n" + triggerHelp
	config.Register(cmd.Flags(), config.Endpoint, config.Region)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		named := strings.Join(args, "")
		api, err := loadClient(cmd, named)
		if err == nil && len(args) > 0 && arn.Of(named).Service == "" {
			named, err = findTrigger(cmd.Context(), api, named)
		}
		if err != nil {
			return err
		}
		return run(api, named)
	}
	return cmd
}

func findTrigger(ctx context.Context, api *client.Client, name string) (triggerARN string, err error) {
	triggers, err := listTriggers(ctx, api, wire.ListTriggersInput{})
	var found []string
	for _, t := range triggers {
		if t.Name == name || path.Join(t.Parent, t.Name) == name {
			found = append(found, t.ARN)
		}
	}
	switch {
	case err != nil:
		return "", err
	case len(found) == 0:
		return "", fmt.Errorf("there is no trigger %q in %s; `stepstead triggers` lists them", name, api.Region())
	case len(found) > 1:
		return "", fmt.Errorf("several triggers are named %q; give one's ARN: %s", name, strings.Join(found, ", "))
	default:
		return found[0], nil
	}
}

func newSetTriggerCommand(verb, short string, enabled bool) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " TRIGGER", Short: short, Args: cobra.ExactArgs(1)}
	return onTrigger(cmd, func(api wire.Client, triggerARN string) error {
		_, err := wire.SetTriggerState.Call(cmd.Context(), api, wire.SetTriggerStateInput{TriggerARN: triggerARN, Enabled: enabled})
		if err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "%s is %sd.\n", triggerARN, verb)
		}
		return err
	})
}

func newUndeliveredCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "undelivered [TRIGGER]", Short: "List the payloads that a target has not taken, and why", Args: cobra.MaximumNArgs(1)}
	asJSON := addJSONFlag(cmd, "the list")
	return onTrigger(cmd, func(api wire.Client, triggerARN string) error {
		var all []wire.Delivery
		for query, more := (wire.DeliveriesInput{TriggerARN: triggerARN}), true; more; more = query.NextToken != "" {
			page, err := wire.ListDeliveries.Call(cmd.Context(), api, query)
			if err != nil {
				return err
			}
			all, query.NextToken = append(all, page.Deliveries...), page.NextToken
		}
		if *asJSON {
			return writeJSON(cmd.OutOrStdout(), all)
		}
		table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "ID\tQUEUED\tATTEMPTS\tNEXT ATTEMPT\tTRIGGER\tTARGET\tERROR")
		for _, d := range all {
			fmt.Fprintf(table, "%s\t%s\t%d\t%s\t%s\t%s\t%s\n", d.ID, localTimeOrDash(d.QueuedAt), d.Attempts, localTimeOrDash(d.NextAttemptAt),
				d.TriggerARN, client.Printable(d.TargetARN), client.Printable(d.ErrorCode+": "+d.ErrorMessage))
		}
		return table.Flush()
	})
}

func newResendCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "resend TRIGGER", Short: "Send a trigger's undelivered payloads again", Args: cobra.ExactArgs(1)}
	id := cmd.Flags().String("id", "", "send only the payload with this id")
	return onTrigger(cmd, func(api wire.Client, triggerARN string) error {
		resent, err := wire.ResendDeliveries.Call(cmd.Context(), api, wire.ResendInput{TriggerARN: triggerARN, ID: *id})
		if err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "Payloads to be sent again: %d.\n", resent.Count)
		}
		return err
	})
}

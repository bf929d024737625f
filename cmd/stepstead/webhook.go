package main

import (
	"crypto/rand"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/service/config"
)

func newWebhookCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "webhook", Short: "Print or rotate a webhook's secret"}
	cmd.AddCommand(newWebhookSecretCommand())
	return cmd
}

func newWebhookSecretCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "secret WEBHOOK",
		Short: "Print the secret of a deployed webhook",
		Long:  "Print the secret that a webhook's callers need. WEBHOOK is its name, as `stepstead triggers` lists it.\n" + clientHelp,
		Args:  cobra.ExactArgs(1),
	}
	rotate := cmd.Flags().Bool("rotate", false, "first replace the secret; the old one stops working at once")
	config.Register(cmd.Flags(), config.Endpoint, config.Region)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		api, err := loadClient(cmd, "")
		if err != nil {
			return err
		}
		w, err := wire.DescribeWebhook.Call(cmd.Context(), api, wire.DescribeWebhookInput{WebhookName: wire.WebhookName{Name: args[0]}, RevealSecret: true})
		switch {
		case err != nil:
		case w.Auth == wire.Public:
			err = fmt.Errorf("the webhook %s is public, and has no secret", w.Name)
		case w.Configured:
			err = fmt.Errorf("the webhook %s has its secret where the settings file says", w.Name)
		case *rotate:
			w.Secret = rand.Text()
			_, err = wire.PutWebhook.Call(cmd.Context(), api, wire.PutWebhookInput{WebhookName: w.WebhookName, WebhookSettings: w.WebhookSettings, Secret: w.Secret})
		}
		if err == nil {
			fmt.Fprintln(cmd.OutOrStdout(), w.Secret)
		}
		return err
	}
	return cmd
}

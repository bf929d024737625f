//go:build !slim

package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/stepstead/stepstead/internal/api/client"
	"github.com/stepstead/stepstead/internal/console"
	"github.com/stepstead/stepstead/internal/devserver"
	"github.com/stepstead/stepstead/internal/service"
	"github.com/stepstead/stepstead/internal/service/config"
)

// A banner says where the parts of a dev server are.
type banner struct {
	Endpoint   string `json:"endpoint"`
	Console    string `json:"console"`
	Temporal   string `json:"temporal"`
	TemporalUI string `json:"temporalUi,omitzero"`
	Metrics    string `json:"metrics,omitzero"`
	Data       string `json:"data"`
	// Unguarded says what the access keys leave open, if there are any.
	Unguarded string `json:"unguarded,omitzero"`
}

const unguardedPort = "Temporal's port, %s, takes no access key. Any program on this machine can use it to list\n" +
	"every account's workflows, to stop, delete or stall them, and to take functions' tasks. Payloads there\n" +
	"are encrypted, except those of functions that are declared unencrypted."

func newBanner(stack *devserver.Stack, settings *config.Config) banner {
	b := banner{Endpoint: service.Reachable(stack.Endpoint), Temporal: stack.Temporal.Address(), TemporalUI: stack.Temporal.UIURL(), Data: settings.DataDir}
	b.Console = b.Endpoint + console.Path
	if settings.AccessKeys != "" {
		b.Unguarded = fmt.Sprintf(unguardedPort, b.Temporal)
	}
	if url := stack.Service.MonitorURL; url != "" {
		b.Metrics = service.Reachable(url) + "/metrics"
	}
	return b
}

func (b banner) write(terminal client.Terminal, settings *config.Config) error {
	var text strings.Builder
	for _, row := range [][2]string{
		{"Step Functions API", b.Endpoint},
		{"Temporal", b.Temporal},
		{"Temporal Web UI", b.TemporalUI},
		{"Console", b.Console},
		{"Metrics", b.Metrics},
		{"Data", b.Data},
	} {
		if row[1] != "" {
			fmt.Fprintf(&text, "%-18s  %s\n", row[0], row[1])
		}
	}

	needs, keys := "", "  export AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=test\n"
	if settings.AccessKeys != "" {
		needs, keys = " that has one of the access keys", ""
		if b.TemporalUI != "" {
			fmt.Fprintf(&text, "\nThe Web UI opens only to a key whose policy names %s.", console.OpenTemporalUI)
		}
		fmt.Fprintf(&text, "\n%s\n", b.Unguarded)
	}
	// Without the second variable, StartSyncExecution and TestState go to the host sync-127.0.0.1.
	fmt.Fprintf(&text, `
For the AWS CLI, paste this into a shell%[1]s:

  export AWS_ENDPOINT_URL_SFN=%[2]s AWS_DISABLE_HOST_PREFIX_INJECTION=true
  export AWS_ENDPOINT_URL_EVENTBRIDGE=%[2]s AWS_ENDPOINT_URL_SCHEDULER=%[2]s AWS_ENDPOINT_URL_PIPES=%[2]s
  export AWS_REGION=%[3]s AWS_DEFAULT_REGION=%[3]s
%[4]s  aws stepfunctions list-state-machines

To run a definition here:

  stepstead run FILE --endpoint %[2]s

%[5]s
`, needs, b.Endpoint, cmp.Or(settings.Region, "us-east-1"), keys, terminal.Paint(client.Green, "Stepstead is ready."))
	_, err := io.WriteString(terminal, text.String())
	return err
}

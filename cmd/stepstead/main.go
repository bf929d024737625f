// Stepstead is AWS Step Functions on your own infrastructure.
package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/stepstead/stepstead/internal/api/client"
	"github.com/stepstead/stepstead/internal/service"
)

var (
	// errReported ends a command that has already said what is wrong.
	errReported    = errors.New("reported")
	errInterrupted = errors.New("interrupted")
)

func main() {
	service.TuneProcess(buildVersion())
	ctx, stop := signal.NotifyContext(context.Background(), stopSignals()...)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	if err := newRootCommand().ExecuteContext(ctx); err != nil {
		if errors.Is(err, context.Canceled) {
			err = errInterrupted
		}
		if !errors.Is(err, errReported) {
			report(client.NewTerminal(os.Stderr), "stepstead: ", err)
		}
		os.Exit(1)
	}
}

func stopSignals() []os.Signal {
	if signal.Ignored(syscall.SIGHUP) { // as under nohup
		return []os.Signal{os.Interrupt, syscall.SIGTERM}
	}
	return []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "stepstead",
		Short:         "AWS Step Functions on your own infrastructure",
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	cobra.EnableCommandSorting = false
	addGroup(root, "On your machine:", newDevCommand(), newRunCommand(), newValidateCommand(), newTestCommand(), newGraphCommand())
	addGroup(root, "On a running server:", newLoginCommand(), newDeployCommand(), newImportCommand(), newStartCommand(), newDescribeCommand(), newHistoryCommand(),
		newRecordCommand(), newExecutionsCommand(), newRedriveCommand(), newRerunCommand(),
		newStopCommand(), newBulkCommand(), newEraseCommand(),
		newMachinesCommand(), newPauseCommand(), newResumeCommand(), newCapCommand(), newTriggersCommand(), newWebhookCommand())
	addGroup(root, "In production:", newInitCommand(), newServeCommand(), newWorkerCommand(), newMigrateCommand(), newRetentionCommand(), newKeyCommand(),
		newAccessCommand(), newAccountCommand(), newDoctorCommand(), newPromoteCommand(), newReplayCommand(), newRestoredCommand())
	addHelp(root)
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
	}
	root.AddCommand(commands...)
}

// addHelp gives a command and those below it their examples, completions and answers to misuse.
func addHelp(cmd *cobra.Command) {
	if lines, ok := examples[cmd.CommandPath()]; ok {
		cmd.Example = "  " + strings.Join(lines, "\n  ")
	}
	addCompletions(cmd)
	explainMisuse(cmd)
	for _, sub := range cmd.Commands() {
		addHelp(sub)
	}
}

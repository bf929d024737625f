//go:build !slim

package main

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/spf13/cobra"

	"github.com/stepstead/stepstead/internal/api/client"
	"github.com/stepstead/stepstead/internal/authoring/deploy"
	"github.com/stepstead/stepstead/internal/authoring/template"
	"github.com/stepstead/stepstead/internal/service"
	"github.com/stepstead/stepstead/internal/service/config"
)

// devProject is the --deploy and --watch of dev.
type devProject struct {
	cmd          *cobra.Command
	path         string
	values       *template.Options
	watch, prune bool

	service  *service.Service
	settings *config.Config
	// failure is the text of the last error, so that it is reported once. It is empty after a success.
	failure string
}

func addDevProjectFlags(cmd *cobra.Command) *devProject {
	p := &devProject{cmd: cmd, values: addTemplateFlags(cmd.Flags())}
	cmd.Flags().StringVar(&p.path, "deploy", "", "a template's `file`, a cdk.out or a folder, to deploy at the start")
	cmd.Flags().BoolVar(&p.watch, "watch", false, "deploy again after each save, and reload functions, connections and roles")
	cmd.Flags().BoolVar(&p.prune, "prune", false, pruneHelp)
	return p
}

func (p *devProject) checkFlags() error {
	if p.watch && p.path == "" && config.Path(p.cmd.Flags()) == "" {
		return errors.New("--watch needs --deploy or --config")
	}
	for _, name := range []string{"prune", "stack", "parameter", "resource", "var", "from-stack"} {
		if p.cmd.Flags().Changed(name) && p.path == "" {
			return fmt.Errorf("--%s needs --deploy", name)
		}
	}
	return nil
}

// start deploys for the first time. With --watch, a wrong project does not stop the server.
func (p *devProject) start(ctx context.Context, running *service.Service, settings *config.Config) (err error) {
	p.service, p.settings, p.values.Deployed = running, settings, deploy.AskOnce()
	if p.values.Region, err = clientRegion(ctx, settings); err != nil {
		return err
	}
	if _, err = p.deploy(ctx, true); p.watch {
		p.report(err)
		return nil
	}
	return err
}

// follow returns when ctx ends.
func (p *devProject) follow(ctx context.Context) error {
	if !p.watch {
		return nil
	}
	return deploy.Watch(ctx, func() []string {
		reloaded, settingsErr := p.reload()
		paths, err := p.deploy(ctx, reloaded)
		if ctx.Err() == nil {
			p.report(errors.Join(settingsErr, err))
		}
		if file := config.Path(p.cmd.Flags()); file != "" {
			paths = append(paths, file)
		}
		return paths
	})
}

func (p *devProject) reload() (changed bool, err error) {
	next, err := config.Load(p.cmd.Flags())
	if err != nil || reflect.DeepEqual(next, p.settings) {
		return false, err
	}
	if err := p.service.Reload(next); err != nil {
		return false, err
	}
	p.settings = next
	fmt.Fprintln(p.cmd.ErrOrStderr(), "Reloaded the mappings, connections and roles. Other settings need a restart.")
	return true, nil
}

// deploy returns the paths to watch. It prints a plan without changes only if asked to.
func (p *devProject) deploy(ctx context.Context, showPlan bool) (paths []string, err error) {
	if p.path == "" {
		return nil, nil
	}
	project, plan, err := deploy.PlanProject(ctx, p.path, *p.values, deploy.Options{API: p.service.Client, Prune: p.prune})
	if paths = []string{p.path}; project != nil {
		paths = append(paths, project.Files...)
	}
	if err != nil {
		return paths, err
	}
	if err = plan.Apply(ctx); err == nil && (showPlan || plan.HasChanges()) {
		terminal := client.NewTerminal(p.cmd.ErrOrStderr())
		err = plan.Write(terminal)
		fmt.Fprintln(terminal, terminal.Paint(client.Green, "Deployed."))
	}
	return paths, err
}

func (p *devProject) report(err error) {
	terminal, last := client.NewTerminal(p.cmd.ErrOrStderr()), p.failure
	if p.failure = ""; err != nil {
		p.failure = err.Error()
	}
	switch {
	case p.failure == last:
	case err == nil:
		fmt.Fprintln(terminal, terminal.Paint(client.Green, "The files are valid again."))
	default:
		report(terminal, "", advised{err, "The server keeps what it had. Save again to retry."})
	}
}

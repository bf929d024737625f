package service

import (
	"context"

	"github.com/stepstead/stepstead/internal/trigger"
	"github.com/stepstead/stepstead/worker"
)

// NexusEndpoint returns the endpoint that the settings have under a name.
func (s *Service) NexusEndpoint(name string) *trigger.Endpoint {
	return &trigger.Endpoint{Name: name, Settings: s.options.Config.Nexus[name], Triggers: s.triggers, AdmitStart: s.api.AdmitStart}
}

// serveEndpoints lets native workflows start machines, through each Nexus endpoint in the settings.
func (s *Service) serveEndpoints(context.Context) error {
	for name, settings := range s.options.Config.Nexus {
		stop, err := worker.ServeEndpoint(s.standalone.ClientWith(settings.KeyFile), s.NexusEndpoint(name), s.options.Config.ShutdownGrace)
		if err != nil {
			return err
		}
		s.stopWithinGrace(stop)
	}
	return nil
}

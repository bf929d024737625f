package service

import (
	"context"
	"time"

	"github.com/stepstead/stepstead/internal/trigger"
)

// makeTriggers makes the one path by which rules, schedules, pipes and webhooks reach their targets.
func (s *Service) makeTriggers(ctx context.Context) error {
	s.triggers = trigger.New(trigger.Options{
		Engine: s.Engine, Express: s.express, Buses: s.buses, Caller: s.caller, Checker: &s.integrations,
		Limits: s.options.Config.Limits(), Observe: s.telemetry.Delivery, Logger: s.options.Logger,
	})
	s.onStop(func(grace context.Context) error {
		_ = s.triggers.SaveFirings(grace) // they are only shown, so losing them is no reason to fail
		return nil
	})
	s.every(ctx, time.Second, "save the triggers' last firings", s.triggers.SaveFirings)
	return nil
}

// startDeliveries makes the deliveries that any process has queued.
func (s *Service) startDeliveries(ctx context.Context) error {
	s.telemetry.WatchDeliveries(s.Store)
	cancel, done := spawn(ctx, s.triggers.Run)
	s.stopWithinGrace(func() { <-done }) // another worker repeats the attempts that are left
	s.onClose(cancel)
	return nil
}

func (s *Service) registerWebhooks(ctx context.Context) error { return s.api.RegisterWebhooks(ctx) }

func (s *Service) startPipes(ctx context.Context) error {
	cancel, done := spawn(ctx, func(ctx context.Context) { s.triggers.RunPipes(ctx, s.api.AdmitStart) })
	s.stopWithinGrace(func() { <-done }) // the messages that are left come again
	s.onClose(cancel)
	return nil
}

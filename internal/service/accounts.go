package service

import (
	"context"
	"fmt"
	"time"
)

// followQuotas reads the accounts' quotas before anything can start, and again as they change.
func (s *Service) followQuotas(ctx context.Context) error {
	quotas := s.Engine.Quotas()
	if err := quotas.Reload(ctx); err != nil {
		return fmt.Errorf("read the quotas: %w", err)
	}
	s.every(ctx, time.Second, "read the quotas", quotas.Reload)
	if s.options.Role != API {
		s.every(ctx, time.Second, "measure what accounts store", quotas.Measure)
	}
	return nil
}

func (s *Service) recordKeyUses(ctx context.Context) error {
	s.onStop(func(grace context.Context) error {
		_ = s.api.SaveKeyUses(grace) // they are only shown, so losing them is no reason to fail
		return nil
	})
	s.every(ctx, 10*time.Second, "record the use of access keys", s.api.SaveKeyUses)
	return nil
}

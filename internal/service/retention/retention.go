// Package retention decides how long an installation keeps closed executions.
//
// The period is in the store, so that every worker deletes by the same one. The setting of a
// process may give the first period, or a longer one. Only [Set] shortens it.
package retention

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/stepstead/stepstead/internal/service/config"
	"github.com/stepstead/stepstead/internal/store"
)

// Default is the period of a new installation that has been given none, and is AWS's.
const Default = 90 * 24 * time.Hour

// Current returns the period in force. It is zero after an upgrade, until one has been given:
// the default might delete what other workers were told to keep.
func Current(reader store.Reader) (time.Duration, error) {
	stored, err := reader.Retention()
	if stored == store.RetentionUnset && err == nil {
		return Default, nil
	}
	return max(stored, 0), err
}

// Propose stores the setting of a process that starts, unless that would shorten the period.
// The setting is zero if the process has none. The only process of a store may shorten the period too.
func Propose(ctx context.Context, s *store.Store, setting time.Duration, onlyProcess bool, logger *zap.Logger) error {
	var before, after time.Duration
	err := s.Write(ctx, func(tx *store.Tx) (err error) {
		if before, err = tx.LockRetention(); err != nil {
			return err
		}
		if after = before; setting == 0 || setting == before || (setting < before && !onlyProcess) {
			return nil
		}
		// The first setting is a shortening too, once the default is what keeps some execution.
		if before == store.RetentionUnset && setting < Default && !onlyProcess {
			if expired, err := tx.CountClosedBefore(s.Now().Add(-setting)); err != nil || expired > 0 {
				return err
			}
		}
		after = setting
		return tx.SetRetention(setting)
	})
	switch {
	case err != nil:
		return fmt.Errorf("store the retention: %w", err)
	case after == store.RetentionUnknown:
		logger.Warn("no closed execution is deleted until the setting retention, such as 90d, has been given once since the upgrade")
	case after != before:
		logger.Info("stored the retention", zap.Stringer("retention", config.Period(after)))
	case setting != 0 && setting != after:
		logger.Warn("the setting retention is shorter than the installation's, which stays in force",
			zap.String("remedy", fmt.Sprintf("to shorten it, run `stepstead retention %s`", config.Period(setting))))
	}
	return nil
}

// A LossError refuses a shorter period under which executions would be deleted at once.
type LossError struct {
	Period  time.Duration
	Expired int64
}

func (e *LossError) Error() string {
	return fmt.Sprintf("a retention of %s would delete %d closed execution(s) within a minute", config.Period(e.Period), e.Expired)
}

// Set replaces the period. Unless mayDelete is set, it may return a [*LossError].
func Set(ctx context.Context, s *store.Store, period time.Duration, mayDelete bool) error {
	return s.Write(ctx, func(tx *store.Tx) error {
		if _, err := tx.LockRetention(); err != nil {
			return err
		}
		current, err := Current(tx.Reader)
		if err != nil {
			return err
		}
		if !mayDelete && (current == 0 || period < current) {
			if expired, err := tx.CountClosedBefore(s.Now().Add(-period)); err != nil {
				return err
			} else if expired > 0 {
				return &LossError{period, expired}
			}
		}
		return tx.SetRetention(period)
	})
}

// Sweep deletes what has expired. A sweep that deletes no execution is logged only at the level debug.
func Sweep(ctx context.Context, s *store.Store, logger *zap.Logger) error {
	period, err := Current(s.Read(ctx))
	if err != nil {
		return err
	}
	deleted, err := s.SweepAccounts(ctx)
	if period != 0 {
		more, sweepErr := s.Sweep(ctx, period)
		deleted, err = deleted+more, errors.Join(err, sweepErr)
	}
	level := zap.DebugLevel
	if deleted > 0 {
		level = zap.InfoLevel
	}
	logger.Log(level, "swept closed executions", zap.Int64("deleted", deleted), zap.Stringer("retention", config.Period(period)))
	return err
}

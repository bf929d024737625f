package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stepstead/stepstead/internal/chore"
)

// measurementTimeout, with -job added, bounds a measurement, and -scale shortens it. waitTimeout bounds any one wait.
const measurementTimeout, waitTimeout = time.Hour, 3 * time.Minute

// A bench is what one measurement runs on. What it starts ends with it.
type bench struct {
	options
	dir      string
	out      io.Writer
	cloud    *cloud
	cleanups []func()
	// settingsFile is for the servers that start once it is set.
	settingsFile string
}

// A skipError names what a measurement needs and this machine lacks.
type skipError string

func (e skipError) Error() string { return string(e) }

func take(ctx context.Context, m measurement, b *bench) error {
	if err := os.Mkdir(b.dir, 0o700); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	b.cloud = startCloud()
	defer b.cloud.Close()
	ctx, cancel := context.WithTimeout(ctx, max(waitTimeout, time.Duration(float64(measurementTimeout+b.job)*b.scale)))
	defer cancel()
	defer func() {
		for _, cleanup := range slices.Backward(b.cleanups) {
			cleanup()
		}
	}()
	return m.take(b, ctx)
}

func (b *bench) atEnd(cleanup func()) { b.cleanups = append(b.cleanups, cleanup) }

// scaled applies -scale to a size.
func (b *bench) scaled(size int) int { return max(1, int(float64(size)*b.scale)) }

// each calls do for every number below count, width at a time, until one fails.
func each(ctx context.Context, count, width int, do func(ctx context.Context, i int) error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(width)
	for i := 0; i < count && running.Err() == nil; i++ {
		group.Go(func() error { return do(running, i) })
	}
	return errors.Join(group.Wait(), ctx.Err())
}

// await asks until a condition holds or the asking fails.
func await(ctx context.Context, what string, holds func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, waitTimeout)
	defer cancel()
	for {
		held, err := holds()
		if err == nil && !held {
			err = chore.Sleep(ctx, 20*time.Millisecond)
		}
		if err != nil {
			return fmt.Errorf("wait for %s: %w", what, err)
		}
		if held {
			return nil
		}
	}
}

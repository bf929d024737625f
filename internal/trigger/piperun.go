package trigger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"go.uber.org/zap"

	"github.com/stepstead/stepstead/internal/chore"
	"github.com/stepstead/stepstead/internal/secret"
	"github.com/stepstead/stepstead/internal/store"
)

const (
	// maxReaders is how many batches of one pipe a worker has in progress.
	maxReaders = 32
	// batchTimeout is AWS's limit on the enrichment and the target together.
	batchTimeout = 5 * time.Minute
	// A pipe that keeps failing pauses for twice as long each time, up to longestPipePause.
	firstPipePause, longestPipePause = 250 * time.Millisecond, 20 * time.Second
)

// RunPipes runs every enabled pipe until ctx ends, and then waits for the batches in progress. All workers
// read each queue, which shares its messages among them. While admit refuses starts, messages stay in their queues.
func (d *Dispatcher) RunPipes(ctx context.Context, admit func(context.Context) error) {
	changes := d.store.Subscribe(string(store.Pipe))
	defer changes.Close()
	var readers sync.WaitGroup
	defer readers.Wait()
	running := map[string]*runningPipe{}

	chore.Every(ctx, 0, d.options.Logger, "look for pipes", func(ctx context.Context) error {
		defer func() {
			select {
			case <-changes.C:
			case <-time.After(store.RecheckInterval):
			case <-ctx.Done():
			}
		}()
		revisions, err := d.store.Read(ctx).EnabledTriggers(store.TriggerFilter{Kind: store.Pipe})
		if err != nil {
			return err
		}
		for pipeARN, p := range running {
			if p.revision != revisions[pipeARN] {
				p.stop()
				delete(running, pipeARN)
			}
		}
		for pipeARN := range revisions {
			if running[pipeARN] == nil {
				p := &runningPipe{Dispatcher: d, admit: admit, all: &readers}
				if startErr := p.start(ctx, pipeARN); startErr != nil {
					err = cmp.Or(err, fmt.Errorf("%s: %w", pipeARN, startErr))
				} else {
					running[pipeARN] = p
				}
			}
		}
		return err
	})
}

// A runningPipe is one revision of a pipe in one worker. It has one reader, and more while its queue has a backlog.
type runningPipe struct {
	*Dispatcher
	compiledPipe
	revision int64
	admit    func(context.Context) error
	stop     context.CancelFunc

	all                *sync.WaitGroup
	readers, receiving atomic.Int32

	troubleMu sync.Mutex
	// trouble is what the store shows. It lasts until the stage that caused it succeeds.
	trouble       string
	troubledStage stage
}

// A stage is a step of a pipe's work. Its text completes "The pipe cannot".
type stage string

const (
	reading    stage = "read its source"
	delivering stage = "deliver a message"
	deleting   stage = "delete a message that it has handled"
)

func (p *runningPipe) start(ctx context.Context, pipeARN string) error {
	record, err := p.store.Trigger(ctx, pipeARN)
	if err != nil {
		return err
	}
	var spec Pipe
	if err := json.Unmarshal(record.Spec, &spec); err != nil {
		return err
	}
	if p.compiledPipe, err = spec.compile(pipeARN); err != nil {
		return err
	}
	p.revision, p.trouble, p.troubledStage = record.Revision, record.Trouble, reading
	if ctx, p.stop = context.WithCancel(ctx); record.Enabled {
		p.addReader(ctx)
	}
	return nil
}

func (p *runningPipe) addReader(ctx context.Context) {
	if p.readers.Add(1) > maxReaders {
		p.readers.Add(-1)
		return
	}
	p.all.Go(func() {
		for pause := firstPipePause; ctx.Err() == nil; {
			var busy bool
			err := secret.WithoutPanic(func() (err error) {
				busy, err = p.readOnce(ctx)
				return err
			})
			// A reader that has failed or found nothing leaves the queue to another, if one is waiting on it.
			if (err != nil || !busy) && p.receiving.Load() > 0 {
				break
			}
			if err == nil {
				pause = firstPipePause
			} else if chore.Sleep(ctx, pause) == nil {
				pause = min(2*pause, longestPipePause)
			}
		}
		p.readers.Add(-1)
	})
}

// readOnce handles one batch, and reports whether there was one.
func (p *runningPipe) readOnce(ctx context.Context) (busy bool, err error) {
	if p.Target.Kind() == ToMachine && !p.Waits {
		if err := p.admit(ctx); err != nil {
			return false, p.report(ctx, reading, &Failure{Code: throttling, Message: "Starts are being throttled."})
		}
	}
	if p.Target.Kind() == ToMachine {
		if err := p.awaitQuota(ctx); ctx.Err() != nil {
			return false, ctx.Err()
		} else if err != nil {
			return false, p.report(ctx, reading, err)
		}
	}
	p.receiving.Add(1)
	batch, readErr := p.receive(ctx)
	othersReceive := p.receiving.Add(-1) > 0
	if ctx.Err() == nil {
		readErr = p.report(ctx, reading, readErr)
	}
	if len(batch) == 0 {
		return false, readErr
	}
	if p.isHealthy() && (len(batch) == p.BatchSize || !othersReceive) {
		p.addReader(ctx)
	}

	// What has been received is finished even if the pipe is stopped.
	ctx = context.WithoutCancel(ctx)
	limited, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	settled, err := p.deliver(limited, batch)
	if errors.Is(err, errDeliveredMeanwhile) {
		err = nil
	}
	if err = p.report(ctx, delivering, err); len(settled) > 0 {
		err = cmp.Or(p.report(ctx, deleting, p.delete(ctx, settled)), err)
	}
	return true, err
}

func (p *runningPipe) isHealthy() bool {
	p.troubleMu.Lock()
	defer p.troubleMu.Unlock()
	return p.trouble == ""
}

// report shows on the pipe how a stage went, and returns its error.
func (p *runningPipe) report(ctx context.Context, at stage, err error) error {
	var trouble string
	if failure, ok := errors.AsType[*Failure](err); ok {
		// A target's message may quote data, so only the sealed record has it.
		trouble = fmt.Sprintf("The pipe cannot %s: %v", at, err)
		p.options.Logger.Warn("a pipe cannot "+string(at), zap.String("pipe", p.names.ARN), zap.String("code", failure.Code))
	} else if err != nil {
		trouble = fmt.Sprintf("The pipe cannot %s, because of a fault in a worker, whose log tells more.", at)
		p.options.Logger.Warn("a pipe cannot "+string(at), zap.String("pipe", p.names.ARN), zap.Error(err))
	}
	p.troubleMu.Lock()
	defer p.troubleMu.Unlock()
	// If the store cannot be written, the next report tries again.
	if trouble != p.trouble && (err != nil || at == p.troubledStage) && p.store.SetTrouble(ctx, p.names.ARN, trouble) == nil {
		p.trouble, p.troubledStage = trouble, at
	}
	return err
}

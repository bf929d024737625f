package engine

import (
	"context"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/semaphore"
)

// startsAtOnce is fewer than the connections that write to PostgreSQL.
const startsAtOnce = 4

// startTurns bounds the starts of each machine that are being committed, so that one machine's
// burst waits here and not in front of other machines' writes.
type startTurns struct {
	byMachine *lru.Cache[string, *semaphore.Weighted]
}

func newStartTurns() startTurns {
	byMachine, _ := lru.New[string, *semaphore.Weighted](1 << 10) // fails only for a size below one
	return startTurns{byMachine}
}

// take waits until it is the turn of one of a machine's starts.
func (t startTurns) take(ctx context.Context, machineARN string) (done func(), err error) {
	turns, known := t.byMachine.Get(machineARN)
	if !known {
		turns = semaphore.NewWeighted(startsAtOnce)
		t.byMachine.Add(machineARN, turns)
	}
	return func() { turns.Release(1) }, turns.Acquire(ctx, 1)
}

// AwaitStartTurn is for a caller of [Engine.StartIn], before its write. The ARN is the machine's, or that of whatever picks the machines.
func (e *Engine) AwaitStartTurn(ctx context.Context, arn string) (done func(), err error) {
	return e.starts.take(ctx, arn)
}

package function

import (
	"cmp"
	"context"
	"time"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/secret"
)

// An inProcess function belongs to the Go program that embeds Stepstead.
type inProcess struct {
	eventQueue
	target Target
}

type keyInContext struct{}

// KeyOf returns the key of the attempt, given the context of a function in this process.
func KeyOf(ctx context.Context) string {
	key, _ := ctx.Value(keyInContext{}).(string)
	return key
}

func (*inProcess) Destination(string) string { return "a Go function in this program" }

func (*inProcess) CheckName(string) error { return nil }

func (f *inProcess) Idempotent(time.Duration) bool { return f.target.Idempotent }

// Invoke does not wait for a function that outlasts its context, since Go cannot end a goroutine.
func (f *inProcess) Invoke(ctx context.Context, call integration.Invocation) ([]byte, error) {
	limited, cancel := context.WithTimeout(context.WithValue(ctx, keyInContext{}, call.Key), f.target.Timeout)
	defer cancel()
	var answer []byte
	failure := asl.NewFailure(errorExited, "The function exited without returning") // stays if it calls runtime.Goexit
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		answer, failure = f.target.Go.Call(limited, call.Payload)
	}()
	select {
	case <-returned:
		if failure == nil {
			return replyOf(answer, call.MaxReplyBytes, new(secret.Keeper))
		} else if limited.Err() == nil {
			name, message := failure.Parts()
			return nil, Raised(cmp.Or(name, ErrorUnknown), message)
		}
	case <-limited.Done():
	}
	return nil, cmp.Or[error](ctx.Err(), TimedOut(f.target.Timeout))
}

package devserver

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"

	"github.com/stepstead/stepstead/activities"
	"github.com/stepstead/stepstead/codec/payload"
	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/integration/function"
	"github.com/stepstead/stepstead/internal/task"
	"github.com/stepstead/stepstead/internal/testenv"
	"github.com/stepstead/stepstead/internal/testenv/codectest"
)

// These test package function, which may not import a Temporal server of its own.

type order struct {
	Do     string `json:"do"`
	Amount int64  `json:"amount,omitempty"`
}

// A shop is a user's worker, which knows nothing of Stepstead.
type shop struct {
	started, release chan struct{}

	mu   sync.Mutex
	runs map[string]int // by activity id
}

func (s *shop) Charge(ctx context.Context, o order) (*order, error) {
	key := activity.GetInfo(ctx).ActivityID
	s.mu.Lock()
	s.runs[key]++
	s.mu.Unlock()
	switch o.Do {
	case "nothing":
		return nil, nil
	case "decline":
		return nil, temporal.NewApplicationError("no funds", "Declined")
	case "fail":
		return nil, errors.New("oops")
	case "panic":
		panic("oops")
	case "wait":
		s.started <- struct{}{}
		<-s.release
	}
	return &order{Do: "done " + key, Amount: o.Amount}, nil
}

func TestFunctionOnTaskQueue(t *testing.T) {
	options := Options{DataDir: t.TempDir(), Listen: anyPort, Throwaway: true}
	server := start(t, options)
	c := dial(t, server.Address())
	s := &shop{started: make(chan struct{}), release: make(chan struct{}), runs: map[string]int{}}
	w := worker.New(c, queue, worker.Options{})
	w.RegisterActivity(s)
	check(t, w.Start())
	defer w.Stop()

	functions := function.New(map[string]function.Target{
		"Charge":   {TaskQueue: queue, Unencrypted: true},
		"unserved": {TaskQueue: "nobody", Unencrypted: true},
		"hurried":  {TaskQueue: "nobody", Timeout: 10 * time.Millisecond, Unencrypted: true},
	}, &activities.Standalone{Plain: c}, "")
	invoke := func(ctx context.Context, name, key, do string) string {
		reply, err := functions[name].Invoke(ctx, invocation(name, key, fmt.Appendf(nil, `{"do": %q, "amount": 9007199254740993}`, do)))
		if err != nil {
			return err.Error()
		}
		return string(reply)
	}
	expect := func(t *testing.T, got, prefix, key string, runs int) {
		t.Helper()
		s.mu.Lock()
		defer s.mu.Unlock()
		if !strings.HasPrefix(got, prefix) || s.runs[key] != runs {
			t.Errorf("got %s after %d runs, want %s after %d", got, s.runs[key], prefix, runs)
		}
	}

	for do, want := range map[string]string{
		"pay":     `{"do":"done pay","amount":9007199254740993}`,
		"nothing": `null`,
		"decline": `Declined: {"errorType":"Declined","errorMessage":"no funds"}`,
		"fail":    `Error: {"errorType":"Error","errorMessage":"oops"}`,
		"panic":   `Lambda.Unknown: The activity did not finish: oops`,
	} {
		t.Run("one key runs once: "+do, func(t *testing.T) {
			expect(t, invoke(t.Context(), "Charge", do, do), want, do, 1)
			expect(t, invoke(t.Context(), "Charge", do, do), want, do, 1)
		})
	}

	t.Run("timeout", func(t *testing.T) {
		expect(t, invoke(t.Context(), "hurried", "late", "pay"), "Sandbox.Timedout: ", "late", 0)
	})

	t.Run("abort", func(t *testing.T) {
		ctx, abort := context.WithCancel(t.Context())
		handle := c.GetActivityHandle(client.GetActivityHandleOptions{ActivityID: "aborted"})
		go func() {
			defer abort()
			for t.Context().Err() == nil {
				if _, err := handle.Describe(t.Context(), client.DescribeActivityOptions{}); err == nil {
					return
				}
			}
		}()
		expect(t, invoke(ctx, "unserved", "aborted", "pay"), "context canceled", "aborted", 0)
		described, err := handle.Describe(t.Context(), client.DescribeActivityOptions{})
		check(t, err)
		if described.Status != enums.ACTIVITY_EXECUTION_STATUS_CANCELED {
			t.Errorf("the activity is %v", described.Status)
		}
	})

	t.Run("a stopping worker leaves it running for the next", func(t *testing.T) {
		ctx, stop := context.WithCancelCause(t.Context())
		go func() {
			<-s.started
			stop(task.ErrWorkerStopping)
		}()
		expect(t, invoke(ctx, "Charge", "handed over", "wait"), "context canceled", "handed over", 1)
		described, err := c.GetActivityHandle(client.GetActivityHandleOptions{ActivityID: "handed over"}).Describe(t.Context(), client.DescribeActivityOptions{})
		check(t, err)
		if described.RunState != enums.PENDING_ACTIVITY_STATE_STARTED {
			t.Errorf("the activity is %v", described.RunState)
		}
		s.release <- struct{}{}
		expect(t, invoke(t.Context(), "Charge", "handed over", "wait"), `{"do":"done handed over"`, "handed over", 1)
	})

	t.Run("an event does not wait for its function, and runs once for one key", func(t *testing.T) {
		enqueue := func() {
			check(t, functions["Charge"].Enqueue(t.Context(), invocation("Charge", "event", []byte(`{"do": "wait"}`))))
		}
		enqueue()
		<-s.started
		enqueue()
		s.release <- struct{}{}
		check(t, c.GetActivityHandle(client.GetActivityHandleOptions{ActivityID: "event"}).Get(t.Context(), nil))
		enqueue()
		expect(t, "", "", "event", 1)
	})

	t.Run("an event that fails is retried twice", func(t *testing.T) {
		check(t, functions["Charge"].Enqueue(t.Context(), invocation("Charge", "failing event", []byte(`{"do": "fail"}`))))
		handle := c.GetActivityHandle(client.GetActivityHandleOptions{ActivityID: "failing event"})
		testenv.Await(t, "the second attempt to be scheduled", func() bool {
			described, err := handle.Describe(t.Context(), client.DescribeActivityOptions{})
			check(t, err)
			return described.Attempt == 2 && described.RetryPolicy.MaximumAttempts == 3
		})
	})

	t.Run("a key is trusted only while Temporal keeps it", func(t *testing.T) {
		if charge := functions["Charge"]; !charge.Idempotent(time.Hour) || charge.Idempotent(24*time.Hour) {
			t.Error("it is not")
		}
	})

	t.Run("Temporal restarts", func(t *testing.T) {
		replies := make(chan string)
		call := func() { replies <- invoke(t.Context(), "Charge", "slow", "wait") }
		go call()
		<-s.started
		check(t, server.Close())
		options.Listen = server.Address()
		start(t, options)
		go call()
		close(s.release)
		expect(t, <-replies, `{"do":"done slow"`, "slow", 1)
		expect(t, <-replies, `{"do":"done slow"`, "slow", 1)
	})
}

func TestAFunctionsPayloadsAreEncryptedByDefault(t *testing.T) {
	server := start(t, Options{DataDir: t.TempDir(), Listen: anyPort, Throwaway: true})
	options := client.Options{HostPort: server.Address(), Namespace: namespace}
	payload.Configure(&options, codectest.Keyring(t))
	encrypting, err := client.DialContext(t.Context(), options)
	check(t, err)
	defer encrypting.Close()
	w := worker.New(encrypting, queue, worker.Options{})
	w.RegisterActivity(&shop{runs: map[string]int{}})
	check(t, w.Start())
	defer w.Stop()

	plain := dial(t, server.Address())
	functions := function.New(map[string]function.Target{"Charge": {TaskQueue: queue}}, &activities.Standalone{Encrypting: encrypting, Plain: plain}, "")
	if reply, err := functions["Charge"].Invoke(t.Context(), invocation("Charge", "key", []byte(`{"amount": 7}`))); string(reply) != `{"do":"done key","amount":7}` {
		t.Errorf("the reply is %s, %v", reply, err)
	}
	var seen order
	if plain.GetActivityHandle(client.GetActivityHandleOptions{ActivityID: "key"}).Get(t.Context(), &seen) == nil {
		t.Errorf("a client without the key read %v", seen)
	}
}

func invocation(name, key string, payload []byte) integration.Invocation {
	return integration.Invocation{Name: name, Key: key, Payload: payload, MaxReplyBytes: 1024}
}

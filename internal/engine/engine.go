// Package engine runs Standard executions. It decides what happens to them, keeps
// that in the store, and leaves the waiting to a durable [Runtime].
//
// # Steps
//
// An execution changes one step at a time. [Engine.Step] locks the execution, lets the
// interpreter apply one input (a timer, a reply or a callback), and commits the events,
// checkpoints, status and outbox messages that came of it, all or none. A step that is
// repeated finds its work done, so whoever is unsure of a commit simply steps again.
//
// # The parts
//
//   - An [Engine] makes every change to an execution: starts, steps, stops, redrives and
//     the answers to task tokens. The API and the other parts all go through it.
//   - A [Worker] tells the runtime what a strand waits for, which is its [Effect]. It claims
//     each attempt in the store before it makes the call, so that no attempt is sent twice.
//   - A [Limiter] keeps the calls of all processes within the limits of their functions, connections and queues.
//   - An [Outbox] delivers what commits have asked for: that a workflow be started or woken,
//     or that a job be stopped.
//   - A [Reconciler] finds the executions whose workflow is lost, closed or stuck.
//   - A [Lease] shows that a process is alive, and so that its claims still hold.
//   - A [RestartWatcher] releases the executions that are held after the database has restarted, if that is safe.
//   - A [Recovery] carries out an operator's decision about the others.
//
// Express executions, the driving of Map Runs and accounts' quotas are in the packages below this one.
package engine

import (
	"cmp"
	"context"
	"fmt"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/chore"
	"github.com/stepstead/stepstead/internal/engine/quota"
	"github.com/stepstead/stepstead/internal/memory"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/task"
)

// A Runtime keeps a workflow for each open execution. The workflow asks a [Worker]
// for its strands' effects, and does the waiting that they call for.
type Runtime interface {
	// Start starts a workflow, unless it has been started before.
	Start(ctx context.Context, workflow store.Workflow) error
	// Wake has a workflow ask for a strand's effect again. It does nothing if the workflow is not running.
	Wake(ctx context.Context, workflow store.Workflow, strand interp.StrandID) error
	// Status says how a workflow stands.
	Status(ctx context.Context, workflow store.Workflow) (WorkflowStatus, error)
	// Delete deletes the history of every workflow that some executions have had, in any generation.
	Delete(ctx context.Context, workflows []store.Workflow) error
}

// A WorkflowStatus is how a workflow stands. The zero value is that of one that runs normally.
type WorkflowStatus struct {
	// Missing says that the runtime knows no such workflow.
	Missing bool
	// Closed says that it has ended, and Terminated that an operator ended it.
	Closed, Terminated bool
	// Reason is what the operator gave for terminating it.
	Reason string
	// Cancelled says that an operator has asked for an open workflow to be cancelled.
	Cancelled bool
	// Busy says that the workflow has work pending, and so will soon ask for its effects anyway.
	Busy bool
	// WhyStuck says what keeps an open workflow from moving.
	WhyStuck string
}

// Options configures an Engine. All of it may be left out.
type Options struct {
	// Mocks returns the mocks of a machine's test case, or nil if there is no such case.
	Mocks func(machineName, testCase string) interp.MockFunc
	// OnEvents is called with each step's events once they are committed.
	OnEvents func(Progress)
	// OnStatusChange is called in the write that starts, redrives or closes an execution. Its error undoes that write.
	OnStatusChange func(*store.Tx, StatusChange) error
	// OnClosed is called once an execution's end is committed.
	OnClosed func(Closure)
	// StartsWorkflow reports whether a call starts a native workflow and waits for it or for a token. That can be
	// cancelled without the call's reply, which never comes if its worker has died.
	StartsWorkflow func(task.Call) bool
	// OnJobLeft is called for each .sync job that could not be stopped.
	OnJobLeft func()
	// OnQuotaExceeded is called for each start that its account's quota refuses.
	OnQuotaExceeded func(*quota.ExceededError)
	// MemoryLimit is that of the process, unless it is set.
	MemoryLimit memory.Limit
	Logger      *zap.Logger
}

// Progress is what one step added to an execution's history.
type Progress struct {
	ExecutionARN string
	Express      bool
	Redrives     int
	Logging      store.Logging
	Events       []interp.Event
}

// An Engine changes the executions of one store. It is safe for concurrent use,
// and any number of processes may each have one on the same database.
type Engine struct {
	store   *store.Store
	options Options

	// memory is the budget of executions, and callMemory that of the calls of Standard ones.
	memory, callMemory *memory.Budget

	cpu    *rate.Limiter
	starts startTurns
	quotas *quota.Enforcer

	cache  *cache
	pauses *pauses
	queues stepQueues
	// holdupsNoted has when this process last recorded a holdup of each execution.
	holdupsNoted *lru.Cache[string, time.Time]
	// fresh carries the messages that this process commits to its Outbox.
	fresh      chan store.Message
	deliveries *deliveryQueue
	// unsampledLogger is for the lines of which none may be dropped.
	unsampledLogger *zap.Logger
}

// New returns the Engine of a store.
func New(s *store.Store, options Options) *Engine {
	logger := cmp.Or(options.Logger, zap.NewNop())
	options.Logger = chore.Sampled(logger, time.Minute)
	options.MemoryLimit = cmp.Or(options.MemoryLimit, memory.ProcessLimit())
	budget := memory.NewBudget(options.MemoryLimit.Executions())
	holdupsNoted, _ := lru.New[string, time.Time](1 << 12) // fails only for a size below one
	return &Engine{
		store: s, quotas: quota.New(s, options.OnQuotaExceeded), options: options, cache: newCache(budget), pauses: newPauses(), holdupsNoted: holdupsNoted,
		memory: budget, callMemory: memory.NewBudget(options.MemoryLimit.Calls()),
		cpu: newCPUBudget(), starts: newStartTurns(),
		queues: stepQueues{byID: map[string][]*queuedStep{}}, fresh: make(chan store.Message, maxFreshMessages),
		deliveries: newDeliveryQueue(s.Now), unsampledLogger: logger,
	}
}

// Store returns the engine's store.
func (e *Engine) Store() *store.Store { return e.store }

// Mocks returns the mocks of a test case, or nil if it is empty. If the case is gone, as after
// a restart without the mock file, its tasks fail rather than reach real services.
func (e *Engine) Mocks(machineName, testCase string) interp.MockFunc {
	if testCase == "" {
		return nil
	}
	if e.options.Mocks != nil {
		if mocks := e.options.Mocks(machineName, testCase); mocks != nil {
			return mocks
		}
	}
	return func(*asl.State, int, *value.Doc) *interp.Mock {
		cause := fmt.Sprintf("The mock file has no test case %s for the state machine %s.", testCase, machineName)
		return &interp.Mock{Outcome: interp.Outcome{Failure: asl.NewFailure(asl.ErrorRuntime, cause)}}
	}
}

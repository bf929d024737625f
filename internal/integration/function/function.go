// Package function runs a Lambda task somewhere other than Lambda, with no change
// to the definition: the configuration maps the function's name to an HTTP URL or
// to an activity or a workflow on a Temporal task queue, or a program maps it to a Go function.
//
// In each case the task ends as a Lambda task would, so that Retry and Catch match
// the error names they already have.
package function

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/runner"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/integration/mapping"
	"github.com/stepstead/stepstead/internal/integration/oncehttp"
	"github.com/stepstead/stepstead/internal/secret"
	"github.com/stepstead/stepstead/internal/task"
)

// ErrorUnknown is Lambda's name for a failure that the function did not name.
const ErrorUnknown = "Lambda.Unknown"

const (
	errorService   = "Lambda.ServiceException"
	errorExited    = "Runtime.ExitError"
	errorThrottled = "Lambda.TooManyRequestsException"
	errorTimedOut  = "Sandbox.Timedout"
)

// defaultTimeout is the longest that Lambda lets a function run.
const defaultTimeout = 15 * time.Minute

// A Target says where a function runs: at URL or LambdaURL, on TaskQueue, or as Go in this process.
type Target struct {
	Go runner.Function `koanf:"-"`

	URL mapping.URL `koanf:"url"`
	// LambdaURL is that of a Lambda container image.
	LambdaURL mapping.URL             `koanf:"lambda-url"`
	Headers   map[string]secret.Value `koanf:"headers"`

	TaskQueue string `koanf:"task-queue"`
	// Activity is the activity's type. It defaults to the function's name.
	Activity string `koanf:"activity"`
	// Workflow is a workflow's type, in place of Activity. It may have [mapping.Placeholder].
	Workflow string `koanf:"workflow"`
	// KeyFile has the keys that seal its payloads in place of the installation's, so that its worker can open no others.
	KeyFile secret.File `koanf:"key-file"`
	// Unencrypted leaves its payloads in clear in Temporal, for a worker that has no codec.
	Unencrypted bool `koanf:"unencrypted"`

	// Idempotent allows a second call with the same key after a crash.
	Idempotent bool          `koanf:"idempotent"`
	Timeout    time.Duration `koanf:"timeout"`

	task.Limit `koanf:",squash"`
}

// QueuesEvents reports whether its Event invocations wait in Stepstead's own task queue, for [Deliver].
// Those that went straight to the function's could not be limited.
func (t Target) QueuesEvents() bool { return t.TaskQueue == "" || t.Limit != task.Limit{} }

// Validate reports the first thing wrong with t, naming its key.
func (t Target) Validate() error {
	switch {
	case t.Timeout < 0:
		return errors.New("timeout must be positive")
	case t.Go != nil:
		return nil
	case (t.URL == "" && t.LambdaURL == "") == (t.TaskQueue == ""), t.URL != "" && t.LambdaURL != "":
		return errors.New("exactly one of url, lambda-url and task-queue must be given")
	case t.TaskQueue != "" && len(t.Headers) > 0:
		return errors.New("headers go with url, not with task-queue")
	case t.KeyFile != "" && t.Unencrypted:
		return errors.New("key-file and unencrypted exclude each other")
	case t.Workflow != "":
		return t.validateWorkflow()
	case t.TaskQueue != "":
		return nil
	case t.Activity != "":
		return errors.New("activity goes with task-queue, not with url")
	case t.KeyFile != "":
		return errors.New("key-file goes with task-queue, not with url")
	case t.Unencrypted:
		return errors.New("unencrypted goes with task-queue, not with url")
	}
	key := "url"
	if t.LambdaURL != "" {
		key = "lambda-url"
	}
	if err := cmp.Or(t.URL, t.LambdaURL).Validate(); err != nil {
		return fmt.Errorf("%s %w", key, err)
	}
	return nil
}

// Limits returns the Limit that applies. A Lambda image takes one invocation at a time unless the settings say more.
func (t Target) Limits() task.Limit {
	if t.LambdaURL != "" {
		t.MaxConcurrency = max(t.MaxConcurrency, 1)
	}
	return t.Limit
}

// New returns the function of each target, by name or pattern. The targets must be valid.
// The Event invocations of a target that [Target.QueuesEvents] wait on the task queue eventQueue.
func New(targets map[string]Target, temporal Temporal, eventQueue string) mapping.Table[integration.Function] {
	web := oncehttp.NewClient(&http.Transport{Proxy: http.ProxyFromEnvironment})
	functions := make(mapping.Table[integration.Function], len(targets))
	for name, target := range targets {
		if target.Workflow != "" { // which has no timeout by default
			functions[name] = workflowFunction{mappedWorkflow{temporal, target}}
			continue
		}
		target.Timeout = cmp.Or(target.Timeout, defaultTimeout)
		switch events := newEventQueue(temporal, eventQueue, target.Timeout); {
		case target.Go != nil:
			functions[name] = &inProcess{events, target}
		case target.URL != "":
			functions[name] = &endpoint{events, target, web, failureByStatus}
		case target.LambdaURL != "":
			functions[name] = newEmulator(&endpoint{eventQueue: events, target: target, client: web})
		default:
			f := &taskQueueFunction{temporal: temporal, activity: Activity{
				Type: target.Activity, TaskQueue: target.TaskQueue, Timeout: target.Timeout,
				KeyFile: target.KeyFile, Unencrypted: target.Unencrypted,
			}}
			if functions[name] = f; target.QueuesEvents() {
				f.events = &events
			}
		}
	}
	return functions
}

// Raised returns the failure of a function that raised an error, as Lambda reports it.
func Raised(errorType, message string) *asl.Failure {
	cause := value.NewObject(2).Set("errorType", errorType).Set("errorMessage", message)
	return asl.NewFailure(errorType, value.Format(cause))
}

// TimedOut returns the failure of a function that ran out of time, as Lambda reports it.
func TimedOut(after time.Duration) *asl.Failure {
	return Raised(errorTimedOut, fmt.Sprintf("Task timed out after %.2f seconds", after.Seconds()))
}

// replyOf returns what a function answered as JSON. The work is done by now, so
// an answer that is not JSON is no reason to fail: it becomes a string, or null.
func replyOf(answer []byte, limit int, keeper *secret.Keeper) ([]byte, error) {
	switch {
	case len(answer) == 0:
		return []byte("null"), nil
	case len(answer) > limit:
		return nil, asl.NewFailure(asl.ErrorDataLimitExceeded,
			fmt.Sprintf("The function returned more than %d bytes.", limit))
	default:
		return []byte(value.Format(keeper.HideReply(string(answer)))), nil
	}
}

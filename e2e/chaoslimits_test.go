package e2e

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/aws/aws-sdk-go-v2/service/sfn/types"

	"github.com/stepstead/stepstead/internal/api/wire"
)

const narrowCalls, pacedPerSecond, cappedExecutions = 2, 10, 3

// A limitedLoad has a capped Standard machine and an Express one compete for two functions:
// "narrow", which has a max-concurrency, and then "paced", which has a rate.
type limitedLoad struct {
	*triggerLoad
	standard, express string
	starting          sync.WaitGroup
	// thaws has the earliest time at which each frozen process went on.
	thaws []time.Time

	// These are guarded by the load's mutex.
	jobs  []string
	calls []limitedCall
}

type limitedCall struct {
	function, job string
	span
}

type span struct{ began, ended time.Time }

// newLimitedLoad must come before the site's replicas, whose settings it writes.
func newLimitedLoad(t *testing.T, s *site, tl *triggerLoad) *limitedLoad {
	l := &limitedLoad{triggerLoad: tl}
	s.write(t, "stepstead.yaml", siteSettings+fmt.Sprintf(`functions:
  narrow: {url: '%s/narrow', idempotent: true, max-concurrency: %d}
  paced: {url: '%[1]s/paced', idempotent: true, rate: %[3]d/s}
`, s.cloud.url, narrowCalls, pacedPerSecond))
	for function, length := range map[string]time.Duration{"narrow": 150 * time.Millisecond, "paced": 0} {
		s.cloud.endpoint("/"+function, func(w http.ResponseWriter, r *http.Request, call submission) {
			began := time.Now()
			time.Sleep(length)
			l.locked(func() { l.calls = append(l.calls, limitedCall{function, call.body, span{began, time.Now()}}) })
			echo(w, r, call)
		})
	}
	return l
}

func (l *limitedLoad) begin(t *testing.T, at *installation) {
	l.standard = *at.create(t, types.StateMachineTypeStandard, chain("narrow", "paced"))
	l.express = *at.create(t, types.StateMachineTypeExpress, chain("narrow", "paced"))
	l.request(string(wire.CapMachine), `{"stateMachine": %q, "maxRunning": %d}`, l.standard, cappedExecutions)
}

// burst starts more at once than the limits allow.
func (l *limitedLoad) burst(round int) {
	for i := range 16 {
		machine, name := l.standard, fmt.Sprint("standard-", round, "-", i)
		if i%2 == 1 {
			machine, name = l.express, fmt.Sprint("express-", round, "-", i)
		}
		job := `"` + name + `"`
		l.locked(func() { l.jobs = append(l.jobs, job) })
		l.starting.Go(func() {
			_, err := l.insist(func(api *sfn.Client) error {
				_, err := api.StartExecution(l.lifetime, &sfn.StartExecutionInput{StateMachineArn: &machine, Name: &name, Input: &job})
				return err
			})
			if !errors.As(err, new(*types.ExecutionAlreadyExists)) {
				l.complain(err)
			}
		})
	}
}

func (l *limitedLoad) finish(t *testing.T) {
	l.starting.Wait()
	settled := shrinks(func() (left int) {
		l.locked(func() {
			for _, job := range l.jobs {
				if !slices.ContainsFunc(l.calls, func(c limitedCall) bool { return c.job == job && c.function == "paced" }) {
					left++
				}
			}
		})
		return left
	}) && shrinks(func() int {
		return len(l.jobs)/2 - len(l.list(t, sfn.ListExecutionsInput{StateMachineArn: &l.standard, StatusFilter: types.ExecutionStatusSucceeded}))
	})
	if !settled {
		t.Error("not every limited execution has succeeded")
	}
	l.locked(func() { l.audit(t) })
}

// audit holds however late a process or the test runs, since it uses only what must have come before what.
func (l *limitedLoad) audit(t *testing.T) {
	var narrow, turns []span
	firstNarrow, executions := map[string]span{}, map[string]span{}
	for _, call := range l.calls { // which are in the order of their ends
		first, called := firstNarrow[call.job]
		if call.function == "narrow" {
			if narrow = append(narrow, call.span); !called {
				firstNarrow[call.job] = call.span
			}
			continue
		}
		turns = append(turns, span{first.ended, call.began})
		// A later call may be that of a frozen process, after the execution has ended.
		if _, ended := executions[call.job]; !ended && strings.Contains(call.job, "standard") {
			executions[call.job] = span{first.began, call.ended}
		}
	}
	kept := l.withoutThawedCalls(narrow)
	inFlight, tooEarly, running := mostAtOnce(kept), mostBeyondRate(turns), mostAtOnce(slices.Collect(maps.Values(executions)))
	t.Logf("of %d limited calls, %d came late from a frozen process, at most %d were in flight and %d beyond the rate; at most %d capped executions ran",
		len(l.calls), len(narrow)-len(kept), inFlight, tooEarly, running)
	// One decision grants two turns at most, and may take long enough to grant them to calls that came after it began.
	if inFlight != narrowCalls || tooEarly > 2 || running > cappedExecutions {
		t.Errorf("the limits are %d in flight, which must be reached, %d a second and %d executions", narrowCalls, pacedPerSecond, cappedExecutions)
	}
}

// withoutThawedCalls allows for the stated exception: a process that was frozen finishes sending the calls that it had begun.
func (l *limitedLoad) withoutThawedCalls(calls []span) (kept []span) {
	slices.SortFunc(calls, func(a, b span) int { return a.began.Compare(b.began) })
	thaws, excusable := l.thaws, 0
	for _, call := range calls {
		for len(thaws) > 0 && call.began.After(thaws[0]) {
			thaws, excusable = thaws[1:], narrowCalls
		}
		kept = append(kept, call)
		slices.SortFunc(kept, func(a, b span) int { return b.ended.Compare(a.ended) })
		if excusable > 0 && len(kept) > narrowCalls && kept[narrowCalls].ended.After(call.began) {
			kept, excusable = kept[1:], excusable-1 // the one that ends last
		}
	}
	return kept
}

// mostBeyondRate returns the most turns that any period had beyond the rate. Each turn came at some time within its span.
func mostBeyondRate(turns []span) (most int) {
	for _, first := range turns {
		for _, last := range turns {
			count := 0
			for _, turn := range turns {
				if !turn.began.Before(first.began) && !turn.ended.After(last.ended) {
					count++
				}
			}
			if count > 0 {
				most = max(most, count-1-int(last.ended.Sub(first.began).Seconds()*pacedPerSecond))
			}
		}
	}
	return most
}

func mostAtOnce(spans []span) (most int) {
	for _, one := range spans {
		count := 0
		for _, other := range spans {
			if !other.began.After(one.began) && other.ended.After(one.began) {
				count++
			}
		}
		most = max(most, count)
	}
	return most
}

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

	// These are guarded by the load's mutex.
	jobs  []string
	calls []limitedCall
	thaws []time.Time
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

// thawed notes that a frozen process has just been continued.
func (l *limitedLoad) thawed() { l.locked(func() { l.thaws = append(l.thaws, time.Now()) }) }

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

func (l *limitedLoad) audit(t *testing.T) {
	var narrow, paced []span
	executions := map[string]span{} // from the first call to the last
	for _, call := range l.calls {
		// The stated exception: a process that was frozen while it sent a call finishes sending it.
		if slices.ContainsFunc(l.thaws, func(thaw time.Time) bool { return call.began.Sub(thaw).Abs() < 100*time.Millisecond }) {
			continue
		}
		if call.function == "narrow" {
			narrow = append(narrow, call.span)
		} else {
			paced = append(paced, span{call.began, call.began.Add(time.Second)})
		}
		if whole, ok := executions[call.job]; ok {
			executions[call.job] = span{whole.began, call.ended}
		} else if strings.Contains(call.job, "standard") {
			executions[call.job] = call.span
		}
	}
	inFlight, inASecond, running := mostAtOnce(narrow), mostAtOnce(paced), mostAtOnce(slices.Collect(maps.Values(executions)))
	t.Logf("of %d limited calls, at most %d were in flight and %d came in a second; at most %d capped executions ran", len(l.calls), inFlight, inASecond, running)
	// A call may begin up to a second after its turn.
	if inFlight != narrowCalls || inASecond > 2*pacedPerSecond || running > cappedExecutions {
		t.Errorf("the limits are %d in flight, which must be reached, %d a second and %d executions", narrowCalls, pacedPerSecond, cappedExecutions)
	}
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

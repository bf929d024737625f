package machinetest

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/asl/interp/driver"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/authoring/graph/trace"
)

// The region and account in a test's ARNs.
const (
	region  = "us-east-1"
	account = "123456789012"
)

// maxEvents ends an endless Express machine. It has no limit on its history, and
// a loop that never waits does not move the virtual clock toward its timeout.
const maxEvents = 20 * interp.MaxEvents

// A run is one execution of a test, and what it did.
type run struct {
	test    *test
	reached map[target]bool
	now     time.Time
	tokens  int
	events  int64 // of the execution and its children
	// unmocked is the first task or ItemReader that had no mock. It ends the test as Broken.
	unmocked error
	// answer is [run.mock], except in a rehearsal.
	answer interp.MockFunc
	// histories is nil unless the events are kept.
	histories *histories

	end     *interp.Ending
	elapsed time.Duration
	path    []string // of top-level states
	visits  map[string]int
	calls   map[string]int
	sent    map[string][]*value.Doc // as many as the test expects
}

// newRun returns a run that will note in reached the states and transitions that it takes.
func newRun(t *test, reached map[target]bool) *run {
	r := &run{
		test: t, reached: reached, now: t.start,
		visits: map[string]int{}, calls: map[string]int{}, sent: map[string][]*value.Doc{},
	}
	r.answer = r.mock
	return r
}

// execute returns an error if a test could not run to its end.
func (s *Suite) execute(ctx context.Context, r *run) error {
	x := interp.Start(s.machine, s.info(r.test), interp.World{
		Now:      func() time.Time { return r.now },
		Rand:     rand.New(rand.NewPCG(1, 1)),
		NewToken: r.newToken,
		Mock:     r.answer,
		History:  true,
	})
	d := driver.New(driver.Options{
		Act:         advance,
		Read:        func(m *interp.MapRun) ([]asl.Item, error) { return r.read(ctx, m) },
		ObserveEach: r.observe,
	})
	for most := max(maxEvents, s.limits.Events); x.Ending() == nil; {
		if err := cmp.Or(ctx.Err(), r.unmocked); err != nil {
			return err
		}
		if r.events > most {
			return fmt.Errorf("the execution is still running after %d events", most)
		}
		d.Step(x, func(now time.Time) { r.now = now })
		changes, err := x.Flush()
		if err != nil {
			return err
		}
		r.observe(x, changes.Events)
	}
	r.end, r.elapsed = x.Ending(), x.Ending().At.Sub(r.test.start)
	return r.unmocked
}

// advance runs a strand that need not wait, and reports whether there was one.
func advance(x *interp.Execution) bool {
	next := x.Soonest()
	if next.Kind == interp.Run {
		x.Advance(next.Strand)
	}
	return next.Kind == interp.Run
}

func (s *Suite) info(t *test) interp.Info {
	const name = "test"
	machine := arn.ARN{Partition: "aws", Region: region, Account: account}.Named(arn.StateMachine, s.name)
	execution := machine.With(arn.Execution, name)
	if s.express {
		execution = machine.With(arn.Express, name+":00000000-0000-4000-8000-000000000000")
	}
	return interp.Info{
		ARN: execution.String(), Name: name, MachineARN: machine.String(), MachineName: s.name,
		RoleARN: "arn:aws:iam::" + account + ":role/" + name, Region: region, Express: s.express, Limits: s.limits,
		Input: value.TrustedDoc(t.input), StartedAt: t.start,
	}
}

// newToken returns tokens that a test can expect to see.
func (r *run) newToken() string {
	r.tokens++
	return fmt.Sprintf("token-%d", r.tokens)
}

// mock ignores the interpreter's count of calls, which is per execution. The children of a Map Run share one list of responses.
func (r *run) mock(state *asl.State, _ int, parameters *value.Doc) *interp.Mock {
	invocation := r.calls[state.Name]
	r.calls[state.Name]++
	if invocation < r.test.want.calls[state.Name] {
		r.sent[state.Name] = append(r.sent[state.Name], parameters)
	}
	script, mocked := r.test.mocks.find(state.Name)
	if mock := script.Answer(invocation); mock != nil {
		return mock
	}
	sent, _ := excerpts(parameters.Text(), "")
	err := fmt.Errorf("the task %q has no mock, and was sent %s", state.Name, sent)
	if mocked {
		err = fmt.Errorf("the mock of %q has no response for call %d, which was sent %s", state.Name, invocation+1, sent)
	}
	return &interp.Mock{Outcome: interp.Outcome{Failure: r.lackMock(err)}}
}

// lackMock notes that the test lacks a mock, and returns a failure that nothing catches.
func (r *run) lackMock(err error) *asl.Failure {
	r.unmocked = cmp.Or(r.unmocked, err)
	return asl.NewFailure(asl.ErrorRuntime, r.unmocked.Error())
}

func (r *run) observe(x *interp.Execution, events []interp.Event) {
	if r.events += int64(len(events)); r.histories != nil && r.events <= trace.MaxEvents {
		r.histories.add(x, events)
	}
	for i := range events {
		switch event := &events[i]; {
		case event.Type.EntersState():
			r.reached[target{state: event.State}] = true
			r.visits[event.State]++
			if x.Machine().State(event.State).Parent == nil {
				r.path = append(r.path, event.State)
			}
		case event.Type.ExitsState():
			r.reached[target{event.State, event.Route}] = true
		}
	}
}

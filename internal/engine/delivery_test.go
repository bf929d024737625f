package engine_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/engine/enginetest"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/task"
	"github.com/stepstead/stepstead/internal/task/tasktest"
	"github.com/stepstead/stepstead/internal/testenv"
)

// A slowRuntime reports each start as it arrives, and holds it until it is given an answer.
type slowRuntime struct {
	engine.Runtime
	starts  chan store.Workflow
	answers chan error
}

func (r *slowRuntime) Start(ctx context.Context, workflow store.Workflow) error {
	r.starts <- workflow
	return awaitAnswer(ctx, r.answers)
}

func awaitAnswer(ctx context.Context, answers <-chan error) error {
	select {
	case err := <-answers:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// A slowService holds each request to stop a job until it is given an answer.
type slowService struct {
	tasktest.Caller
	cancels atomic.Int32
	answers chan error
}

func (s *slowService) Cancel(ctx context.Context, _ task.Call, _ *value.Doc) error {
	s.cancels.Add(1)
	return awaitAnswer(ctx, s.answers)
}

// A sender is a process with an outbox, on a clock that the test moves.
type sender struct {
	*enginetest.DB
	t        *testing.T
	other    *enginetest.DB
	clock    enginetest.SharedClock
	runtime  slowRuntime
	service  slowService
	logs     *observer.ObservedLogs
	jobsLeft atomic.Int32
}

func newSender(t *testing.T) *sender {
	t.Parallel()
	const most = 4000
	s := &sender{t: t, runtime: slowRuntime{starts: make(chan store.Workflow, most), answers: make(chan error, most)}}
	s.service.answers = make(chan error, most)
	core, logs := observer.New(zap.WarnLevel)
	s.DB = enginetest.Open(t, store.Options{Now: s.clock.Now}).With(engine.Options{Logger: zap.New(core), OnJobLeft: func() { s.jobsLeft.Add(1) }})
	s.other, s.logs = s.Peer(), logs
	return s
}

func (s *sender) deliver() {
	var running sync.WaitGroup
	running.Go(func() {
		(&engine.Outbox{Engine: s.Engine, Runtime: &s.runtime, Caller: &s.service}).DeliverAll(s.t.Context())
	})
	s.t.Cleanup(running.Wait)
}

func (s *sender) start(machine string, count int) {
	revision := s.Define(machine, enginetest.WaitsAnHour)
	s.Check(errors.Join(enginetest.Race([]*enginetest.DB{s.DB}, count, func(i int, db *enginetest.DB) error {
		_, err := db.StartExecution(s.t.Context(), enginetest.NewStart(revision, fmt.Sprint(i), `{}`))
		return err
	})...))
}

// abandonJob leaves one message in the outbox, which asks to stop a job.
func (s *sender) abandonJob(name string) (arn string) {
	return s.abandon("glue:startJobRun.sync", name)
}

func (s *sender) abandon(resource, name string) (arn string) {
	e := s.Begin(s.Define("m", `{"StartAt":"Load","States":{"Load":{"Type":"Task","End":true,
		"Resource":"arn:aws:states:::`+resource+`","Parameters":{"JobName":"`+name+`"}}}}`), "run", `{}`)
	s.Settle(e.Generation)
	_, err := s.StopExecution(s.t.Context(), e.ARN, nil)
	s.Check(err)
	for len(s.FreshMessages()) > 0 {
		if m := <-s.FreshMessages(); m.Kind != store.CancelJob {
			s.Check(s.Acknowledge(s.t.Context(), []string{m.ID}))
		}
	}
	s.pass(time.Minute)
	s.deliver()
	s.Check(s.QueueOverdue(s.t.Context()))
	return e.ARN
}

func (s *sender) awaitHeld(count int) {
	s.t.Helper()
	testenv.Await(s.t, fmt.Sprint(count, " messages to be held"), func() bool { return s.HeldMessages() == count })
}

func (s *sender) pass(d time.Duration) {
	s.clock.Micros.Add(d.Microseconds())
	s.Check(s.SyncOutbox(s.t.Context()))
}

func (s *sender) offeredToOthers() int {
	messages, err := s.other.OverdueMessages(s.t.Context(), 5000)
	s.Check(err)
	return len(messages)
}

func (s *sender) age() time.Duration {
	age, err := s.OutboxAge(s.t.Context())
	s.Check(err)
	return age
}

func TestABurstOfStartsIsDeliveredOnce(t *testing.T) {
	const burst, perSecond = 2000, 200
	s := newSender(t)
	s.start("m", burst)
	s.deliver()
	s.awaitHeld(burst)
	for left := burst - perSecond; left >= 0; left -= perSecond {
		for range perSecond {
			s.runtime.answers <- nil
		}
		s.awaitHeld(left)
		s.pass(time.Second)
		if again := s.offeredToOthers(); again > 0 {
			t.Fatalf("%d of the %d messages that are still queued were offered again", again, left)
		}
	}
	if len(s.runtime.starts) != burst || s.age() != 0 {
		t.Errorf("%d workflows were started, and the oldest message left is %v old", len(s.runtime.starts), s.age())
	}
}

func TestAProcessThatCannotReachTheRuntimeLeavesItsMessagesToOthers(t *testing.T) {
	s := newSender(t)
	s.start("m", 50)
	s.deliver()
	s.awaitHeld(50)
	for range 5 {
		s.pass(time.Second)
	}
	if offered := s.offeredToOthers(); offered != 50 {
		t.Errorf("%d of 50 were offered", offered)
	}
}

func TestAMachineDoesNotWaitForAnothersBurst(t *testing.T) {
	s := newSender(t)
	s.deliver()
	s.start("busy", 100)
	<-s.runtime.starts
	s.start("quiet", 1)
	if next := <-s.runtime.starts; next.MachineName != "quiet" {
		t.Errorf("a second start of %s went before the first was answered", next.MachineName)
	}
}

func TestAFailedDeliveryIsLoggedAndTriedAgain(t *testing.T) {
	s := newSender(t)
	s.start("m", 1)
	s.Reopen() // so that it comes from the table
	s.deliver()
	for _, answer := range []error{errFault, nil} {
		s.pass(5 * time.Second)
		s.Check(s.QueueOverdue(t.Context()))
		s.runtime.answers <- answer
		s.awaitHeld(0)
	}
	if s.pass(0); len(s.runtime.starts) != 2 || s.age() != 0 || s.logs.FilterField(zap.Error(errFault)).Len() != 1 {
		t.Errorf("after %d tries, the outbox is %v old and the log has %v", len(s.runtime.starts), s.age(), s.logs.All())
	}
}

func TestASlowCancelKeepsItsMessage(t *testing.T) {
	s := newSender(t)
	s.abandonJob("nightly")
	for range 25 {
		if s.pass(time.Second); s.offeredToOthers() > 0 {
			t.Fatal("it was offered again")
		}
	}
}

func TestAJobThatCannotBeStoppedIsTriedForHoursAndThenReported(t *testing.T) {
	s, name := newSender(t), testenv.NewMark()
	for range cap(s.service.answers) {
		s.service.answers <- errFault
	}
	arn, began := s.abandonJob(string(name)), s.Now()
	for s.awaitHeld(0); s.jobsLeft.Load() == 0; s.awaitHeld(0) {
		if s.pass(time.Minute); s.age() != 0 || s.Now().Sub(began) > 12*time.Hour {
			t.Fatalf("after %v the outbox is %v old", s.Now().Sub(began), s.age())
		}
		s.Check(s.QueueOverdue(t.Context()))
	}
	if tried := s.Now().Sub(began); tried < 5*time.Hour || s.service.cancels.Load() > 100 {
		t.Errorf("it was tried %d times in %v", s.service.cancels.Load(), tried)
	}
	last := s.logs.All()[s.logs.Len()-1]
	fields := last.ContextMap()
	if last.Level != zap.ErrorLevel || fields["execution"] != arn || fields["state"] != "Load" || fields["scheduledEventId"] != int64(3) || name.In(fmt.Append(nil, s.logs.All())) {
		t.Errorf("the last line is %+v", last)
	}
	if s.pass(time.Hour); s.offeredToOthers() > 0 || s.jobsLeft.Load() != 1 {
		t.Error("it was not given up once and for all")
	}
}

func TestAJobThatHasEndedNeedsNoStopping(t *testing.T) {
	s := newSender(t)
	s.service.answers <- errFault
	s.abandonJob("done")
	s.awaitHeld(0)
	if s.pass(time.Hour); s.offeredToOthers() > 0 || s.logs.Len() > 0 {
		t.Errorf("it is still being tried: %v", s.logs.All())
	}
}

func TestAJobThatHoldsATokenIsStoppedAgainAfterAFault(t *testing.T) {
	s := newSender(t)
	s.service.answers <- errFault
	s.abandon("aws-sdk:batch:submitJob.waitForTaskToken", "j")
	s.awaitHeld(0)
	s.pass(time.Hour)
	if s.pass(time.Hour); s.service.cancels.Load() != 1 || s.offeredToOthers() != 1 {
		t.Errorf("after %d tries it is not due again", s.service.cancels.Load())
	}
}

func TestARunningOutboxEmptiesTheTable(t *testing.T) {
	s := newSender(t)
	s.start("left", 3)
	s.Reopen()
	s.pass(time.Minute)
	s.start("fresh", 3)
	s.clock.Micros.Add(1)
	for range 6 {
		s.runtime.answers <- nil
	}
	var running sync.WaitGroup
	running.Go(func() {
		(&engine.Outbox{Engine: s.Engine, Runtime: &s.runtime, Worker: new(engine.Worker)}).Run(t.Context())
	})
	t.Cleanup(running.Wait)
	testenv.Await(t, "an empty outbox", func() bool { return s.age() == 0 })
	if len(s.runtime.starts) != 6 {
		t.Errorf("%d workflows were started", len(s.runtime.starts))
	}
}

func TestTheJobOfAHeldExecutionIsStoppedOnlyOnceThatIsReleased(t *testing.T) {
	s := newSender(t)
	e := s.Begin(s.Define("m", `{"StartAt":"T","States":{"T":{"Type":"Task","End":true,
		"Resource":"arn:aws:states:::glue:startJobRun.sync","Parameters":{"JobName":"j"}}}}`), "run", `{}`)
	s.Settle(e.Generation)
	s.Check(s.Write(t.Context(), func(tx *store.Tx) error { return tx.InsertRestart("it may be a copy") }))
	_, err := s.StopExecution(t.Context(), e.ARN, nil)
	s.Check(err)
	for len(s.FreshMessages()) > 0 {
		if m := <-s.FreshMessages(); m.Kind != store.CancelJob {
			s.Check(s.Acknowledge(t.Context(), []string{m.ID}))
		}
	}
	s.deliver()
	offer := func() {
		s.pass(time.Hour)
		s.pass(time.Hour) // the first has only saved when it is due
		s.Check(s.QueueOverdue(t.Context()))
		s.awaitHeld(0)
	}
	for range cap(s.service.answers) {
		s.service.answers <- errFault
	}
	for range 100 {
		offer()
	}
	if s.service.cancels.Load() > 0 {
		t.Fatal("it was stopped while it was held")
	}
	s.Check(engine.Recovery{Engine: s.Engine}.AcceptAsComplete(t.Context()))
	offer()
	if offer(); s.service.cancels.Load() != 2 || s.jobsLeft.Load() > 0 {
		t.Errorf("then it was tried %d times, and given up %d times", s.service.cancels.Load(), s.jobsLeft.Load())
	}
}

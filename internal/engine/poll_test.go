package engine_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/task"
	"github.com/stepstead/stepstead/internal/testenv"
)

// pollsWith is a service whose polls a test answers.
type pollsWith struct {
	*service
	poll func(context.Context) (*value.Doc, error)
}

func (p pollsWith) Poll(ctx context.Context, _ task.Call, _ *value.Doc) (*value.Doc, error) {
	return p.poll(ctx)
}

// submitJob returns a worker that has submitted the machine's job, and the effect that followed.
func (f *fixture) submitJob(definition string) (worker, engine.Request, engine.Effect) {
	_, request := f.schedule("m", definition)
	f.service.replies <- `{}`
	w := f.newWorker(1)
	effect := <-w.call(request)
	<-f.service.calls
	return w, request, effect
}

func TestAnOverdueJobIsPolledOnceMore(t *testing.T) {
	timedOut := engine.Ending{Status: interp.Failed, State: "T", Error: asl.ErrorTimeout}
	for name, test := range map[string]struct {
		result *value.Doc
		err    error
		want   engine.Ending
	}{
		"it has ended":         {result: value.TrustedDoc(`"paid"`), want: paid},
		"it still runs":        {want: timedOut},
		"the poll is denied":   {err: &task.Denied{Action: "glue:GetJobRun"}, want: timedOut},
		"the poll is too slow": {err: context.DeadlineExceeded, want: timedOut},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			w, request, effect := f.submitJob(strings.Replace(runsJob, `"End"`, `"TimeoutSeconds":3,"End"`, 1))
			var err error
			if !testenv.Poll(func() bool {
				effect, err = w.Step(t.Context(), request)
				return err != nil || effect.After <= 0
			}) || effect.Kind != interp.Watch {
				t.Fatalf("a step at the deadline returned %+v, %v", effect, err)
			}

			stopping, stop := context.WithCancel(t.Context())
			w.Caller = pollsWith{f.service, func(ctx context.Context) (*value.Doc, error) {
				stop()
				return nil, ctx.Err()
			}}
			if effect, err := w.Poll(stopping, request); err == nil {
				t.Fatalf("a worker that stopped during its poll returned %+v", effect)
			}

			w.Caller = pollsWith{f.service, func(ctx context.Context) (*value.Doc, error) {
				if _, bounded := ctx.Deadline(); !bounded || ctx.Err() != nil {
					t.Errorf("the last poll has a deadline: %t, and the error %v", bounded, ctx.Err())
				}
				return test.result, test.err
			}}
			f.EmptyOutbox()
			effect, err = w.Poll(t.Context(), request)
			f.Check(err)
			f.wantEnding(effect, test.want)
			// Should this process die before it answers, only this message would close the workflow.
			later, err := f.LeaseMessages(t.Context(), time.Now().Add(time.Minute), time.Minute, 10)
			if !slices.ContainsFunc(later, func(m *store.LeasedMessage) bool { return m.Kind == store.WakeStrand }) {
				t.Errorf("the outbox has %v, %v", later, err)
			}
		})
	}
}

func TestAJobIsPolledWellBeforeItsExecutionTimesOut(t *testing.T) {
	_, _, effect := newFixture(t).submitJob(strings.Replace(runsJob, `{`, `{"TimeoutSeconds":3600,`, 1))
	if effect.Kind != interp.Watch || effect.After > 30*time.Minute {
		t.Errorf("got %+v", effect)
	}
}

func TestAPollMakesWayForTheNextOfItsJob(t *testing.T) {
	f := newFixture(t)
	_, request, _ := f.submitJob(runsJob)
	w := f.newWorker(2) // with less room, the second poll would look only once
	polled := make(chan struct{}, 100)
	w.Caller = pollsWith{f.service, func(context.Context) (*value.Doc, error) {
		polled <- struct{}{}
		return nil, nil
	}}
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	ended := make(chan error, 2)
	for range 2 {
		go func() {
			_, err := w.Poll(ctx, request)
			ended <- err
		}()
		<-polled
	}
	f.Check(<-ended)
	if cancel(); <-ended == nil {
		t.Error("both polls ended by themselves")
	}
}

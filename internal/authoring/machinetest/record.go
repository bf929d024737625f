package machinetest

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/authoring/graph"
)

// Record returns the content of a test file that repeats a closed execution: its definition,
// its input, and the outcome of each of its calls as a mock. The test expects the same ending.
//
// Mocks are given in the order of a test's calls, which in a Parallel or a Map need not be the order
// of the real ones. So Record runs the test, and notes which real call answers each of its calls.
func Record(ctx context.Context, client wire.Client, executionARN string) (*value.Object, error) {
	actual, err := record(ctx, client, executionARN)
	if err != nil {
		return nil, err
	}
	s := &Suite{name: actual.traced.Machine.Name, express: arn.Of(executionARN).Kind() == arn.Express}
	definition, err := actual.definition()
	if err != nil {
		return nil, err
	}
	if s.machine, err = asl.Load(value.Format(definition)); err != nil {
		return nil, err
	}
	file := value.NewObject(6).Set("name", s.name)
	if s.express {
		file.Set("type", "EXPRESS")
	}
	if s.limits = actual.limits(); s.limits != (interp.Limits{}) {
		file.Set("limits", value.NewObject(2).Set("payloadBytes", value.Int(s.limits.Payload())).Set("events", value.Int(s.limits.History())))
	}

	// Mocks that answer at once read best. They take time only if the execution would otherwise go another way.
	r, err := s.rehearse(ctx, actual, false)
	if err != nil || r.end.Status != actual.Status || !slices.Equal(r.path, actual.path()) || !actual.failedLike(r.end) {
		if r, err = s.rehearse(ctx, actual, true); err != nil {
			return nil, err
		}
	}
	// What a service really returned needs no checking.
	return file.Set("checkMocks", "NONE").Set("tests", []any{r.testFor(actual, s.machine)}).Set("definition", definition), nil
}

// definition returns the execution's own. For a Map Run's child, that is the Map's processor.
func (r *recording) definition() (any, error) {
	whole, err := value.Parse(r.traced.Machine.Definition)
	if err != nil || (r.MapRunARN == "" && r.Processor == "") {
		return whole, err
	}
	g, err := graph.Parse(r.traced.Machine.Definition)
	if err != nil {
		return nil, err
	}
	own := value.NewObject(3)
	if language, ok := value.Member[string](whole, "QueryLanguage"); ok {
		own.Set("QueryLanguage", language)
	}
	states := value.NewObject(0)
	for _, state := range g.From(r.traced.FirstState()).Top.States {
		states.Set(state.Name, state.Source)
	}
	return own.Set("StartAt", r.traced.FirstState()).Set("States", states), nil
}

// limits returns AWS's, unless the execution went past them.
func (r *recording) limits() (limits interp.Limits) {
	if r.largest > limits.Payload() {
		limits.PayloadBytes = interp.MaxPayloadLimit
	}
	if int64(r.longest) > limits.History() {
		limits.Events = 2 * int64(r.longest)
	}
	return limits
}

func (r *recording) failedLike(end *interp.Ending) bool {
	return end.Failure == nil || *cmp.Or(end.Failure.Name, new("")) == *cmp.Or(r.Error, new(""))
}

// A rehearsal is a run whose calls are answered from a recording.
type rehearsal struct {
	*run
	// timed makes each call end when the real one did.
	timed  bool
	unused map[string][]*recordedCall
	// responses has those that were given, by state, as a test file has them.
	responses map[string][]*value.Object
}

func (s *Suite) rehearse(ctx context.Context, actual *recording, timed bool) (*rehearsal, error) {
	t := &test{input: actual.Input, start: actual.StartedAt.UTC(), items: layers[readerData]{{}}}
	for state, items := range actual.items {
		t.items[0][state] = readerData{text: value.Format(items), listed: true}
	}
	r := &rehearsal{run: newRun(t, map[target]bool{}), timed: timed, unused: map[string][]*recordedCall{}, responses: map[string][]*value.Object{}}
	for state, calls := range actual.calls {
		r.unused[state] = slices.Clone(calls)
	}
	r.answer = r.answerFromRecording
	return r, s.execute(ctx, r.run)
}

// answerFromRecording leaves a call unanswered if the real execution ended before that call did.
func (r *rehearsal) answerFromRecording(state *asl.State, _ int, parameters *value.Doc) *interp.Mock {
	call, response := r.take(state.Name, parameters.Value()), value.NewObject(2)
	r.responses[state.Name] = append(r.responses[state.Name], response)
	if call == nil || call.outcome == nil {
		response.Set("timeout", true)
		return &interp.Mock{Outcome: interp.Outcome{Output: value.TrustedDoc("null")}, Delay: never}
	}
	mock := &interp.Mock{Outcome: *call.outcome}
	if failure := mock.Failure; failure == nil {
		response.Set("return", mock.Output.Value())
	} else {
		response.Set("throw", value.NewObject(2).Set("error", orNull(failure.Name)).Set("cause", orNull(failure.Cause)))
	}
	if took := call.ended.Sub(r.now).Truncate(time.Millisecond); r.timed && took > 0 {
		mock.Delay = min(took, cmp.Or(call.limit, never)-time.Millisecond) // a mock sends no heartbeats
		response.Set("after", formatDuration(mock.Delay))
	}
	return mock
}

// maxCompared bounds the search for a call, which is seldom far from its turn.
const maxCompared = 200

// take returns the earliest unused call among those that were sent most nearly the same, or nil.
// They need not be equal, since tokens, times and random values differ in a test.
func (r *rehearsal) take(state string, sent any) *recordedCall {
	calls, best, fewest := r.unused[state], -1, 0
	for i, call := range calls[:min(len(calls), maxCompared)] {
		if differences := distance(sent, call.sent); best < 0 || differences < fewest {
			best, fewest = i, differences
		}
		if fewest == 0 {
			break
		}
	}
	if best < 0 {
		return nil
	}
	call := calls[best]
	copy(calls[1:], calls[:best])
	r.unused[state] = calls[1:]
	return call
}

func (r *rehearsal) testFor(actual *recording, machine *asl.Machine) *value.Object {
	expect := value.NewObject(3).Set("status", string(actual.Status))
	if actual.Status == interp.Failed && actual.Error != nil {
		expect.Set("error", *actual.Error)
	}
	// A cause can quote an event's id or a time, which differ in a test.
	if f := r.end.Failure; actual.Status == interp.Failed && f != nil && f.Cause != nil && orNull(f.Cause) == orNull(actual.Cause) {
		expect.Set("cause", *f.Cause)
	}
	if actual.Status != interp.TimedOut { // the clock decides how far one of those gets
		var path []any
		for _, state := range actual.path() {
			path = append(path, state)
		}
		expect.Set("path", path)
	}
	mocks, items := value.NewObject(0), value.NewObject(0)
	for _, state := range machine.States {
		if responses := r.responses[state.Name]; responses != nil {
			mocks.Set(state.Name, withTimes(responses))
		}
		if given, ok := actual.items[state.Name]; ok && state.Reader() != nil {
			items.Set(state.Name, given)
		}
	}
	t := value.NewObject(6).Set("name", actual.Name).Set("expect", expect).
		Set("startTime", r.test.start.Format(time.RFC3339Nano)).Set("input", value.MustParse(actual.Input)).Set("mocks", mocks)
	if items.Len() > 0 {
		t.Set("items", items)
	}
	return t
}

// withTimes joins equal responses that follow each other.
func withTimes(responses []*value.Object) (joined []any) {
	for len(responses) > 0 {
		first, times := responses[0], 1
		for times < len(responses) && value.Format(responses[times]) == value.Format(first) {
			times++
		}
		if times > 1 {
			first.Set("times", value.Int(times))
		}
		joined, responses = append(joined, first), responses[times:]
	}
	return joined
}

func orNull(text *string) any {
	if text == nil {
		return nil
	}
	return *text
}

package console

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/authoring/graph"
	"github.com/stepstead/stepstead/internal/authoring/graph/trace"
)

const maxWaitingShown = 3

// Awaits reports whether a visit is waiting for the answer to a task token.
func (c *tracedHistory) Awaits(v *trace.Visit) bool {
	a := v.Last()
	return a != nil && a.Outcome == graph.Running && a.Started != 0 && c.takesToken(v)
}

func (c *tracedHistory) takesToken(v *trace.Visit) bool {
	s := c.stateOf(v)
	return s != nil && (s.Resource.Pattern == asl.WaitForToken || s.Resource.Kind == asl.Activity)
}

// waiting returns the first few tasks that wait for a token. It leaves out activities, which their workers answer.
func (c *tracedHistory) waiting() (visits []*trace.Visit) {
	for _, v := range c.Visits {
		if len(visits) < maxWaitingShown && v.Outcome == graph.Running && c.Awaits(v) && c.stateOf(v).Resource.Kind != asl.Activity {
			visits = append(visits, v)
		}
	}
	return visits
}

// tokenOf returns a waiting task's token if the caller could copy it from the
// history, so the console grants nothing that the API does not. A token that the
// state was given, in its input or a variable, is another task's.
func (r *request) tokenOf(c *tracedHistory, v *trace.Visit) (string, error) {
	opened := v.Last().Opened
	d, err := r.detailsOf(c, opened)
	own := d[opened].Tokens
	if len(own) == 0 {
		return "", err
	}
	for batch, err := range trace.DetailBatches(r.http.Context(), r, c.arn, v.EntryEvents()) {
		if err != nil {
			return "", err
		}
		for _, given := range batch {
			own = slices.DeleteFunc(own, func(token string) bool { return slices.Contains(given.Tokens, token) })
		}
	}
	if len(own) != 1 {
		return "", nil
	}
	return own[0], nil
}

type answerPage struct {
	frame
	ARN   string
	Visit *trace.Visit
	// Attempt is the one that the forms answer, or nil if none waits.
	Attempt *trace.Attempt
	// Request is what the task was given, and Comment is its state's.
	Request inspector
	Comment string
	// Missed says what became of the attempt that the page was opened for, if that no longer waits.
	Missed *missed
	// NeedsToken says that the history does not show the token.
	NeedsToken                  bool
	Token, Output, Error, Cause string

	ownToken string
}

// A missed attempt has ended without this page's answer.
type missed struct {
	*trace.Attempt
	// Event ended it, and is zero if it was aborted.
	Event         wire.Event
	Output, Cause string
}

// newAnswerPage is for one attempt, so an answer that was meant for it never reaches a retry.
// If that attempt has ended, the page says how, and offers the retry if one waits.
func (r *request) newAnswerPage() (*answerPage, error) {
	c, err := r.historyOf(r.word("arn"))
	if err != nil {
		return nil, err
	}
	p := &answerPage{
		frame: frame{Title: "Answer the task", Section: "executions"}, ARN: c.arn,
		Token: r.word("token"), Output: cmp.Or(r.param("output"), "{}"), Error: r.word("error"), Cause: r.param("cause"),
	}
	if p.Visit, p.Attempt = c.Attempt(r.number("attempt")); p.Attempt == nil || !c.takesToken(p.Visit) {
		return nil, &wire.Error{Code: "Not waiting", Message: "This is not an attempt of a task that waits for a token.", Status: http.StatusConflict}
	}
	if p.Attempt.Outcome != graph.Running {
		if p.Missed, err = r.missed(c, p.Attempt); err != nil {
			return nil, err
		}
		p.Refusal = &wire.Error{Code: "Too late", Status: http.StatusConflict, Message: "This attempt of the task no longer waits for an answer."}
		p.Visit, p.Attempt, p.Token = c.LatestLike(p.Visit), nil, ""
		if !c.Awaits(p.Visit) {
			return p, nil
		}
		p.Attempt = p.Visit.Last()
	}
	if p.ownToken, err = r.tokenOf(c, p.Visit); err != nil {
		return nil, err
	}
	p.NeedsToken = p.ownToken == ""
	p.Comment, _ = value.Member[string](c.stateOf(p.Visit).Source, "Comment")
	if p.Request, err = r.inspect(c, selection{Visit: p.Visit}); !p.NeedsToken {
		p.Request.hide(p.ownToken, "(the task token)")
	}
	return p, err
}

func (r *request) missed(c *tracedHistory, a *trace.Attempt) (*missed, error) {
	id := cmp.Or(a.Closed, a.Failure.Event)
	if id == 0 {
		return &missed{Attempt: a}, nil
	}
	d, err := r.detailsOf(c, id)
	return &missed{a, c.Events[id-1], d.Text(id, "output"), d.Text(id, "cause")}, err
}

// MayAnswer reports whether the caller may answer tasks in either way.
func (f *frame) MayAnswer() bool {
	return f.May("SendTaskSuccess", "*") || f.May("SendTaskFailure", "*")
}

func (r *request) askToAnswer() error {
	if err := r.require("SendTaskSuccess", "*"); err != nil && !r.may("SendTaskFailure", "*") {
		return err
	}
	p, err := r.newAnswerPage()
	if err != nil {
		return err
	}
	return r.show("answer.html", p)
}

func (r *request) answer() error {
	p, err := r.newAnswerPage()
	if err != nil {
		return err
	}
	if p.Missed != nil {
		return r.show("answer.html", p)
	}
	token := cmp.Or(p.ownToken, p.Token)
	if r.http.Form.Has("output") {
		_, err = call(r, wire.SendTaskSuccess, wire.SendTaskInput{Token: token, Output: r.param("output")})
	} else {
		_, err = call(r, wire.SendTaskFailure, wire.SendTaskInput{Token: token, Failure: wire.Failure{Error: optional(p.Error), Cause: optional(p.Cause)}})
	}
	if err == nil {
		return r.conclude("The task has been answered.", p.ARN, "visit", idText(p.Visit.Entered))
	}
	if later, laterErr := r.newAnswerPage(); laterErr == nil && later.Missed != nil { // it ended since the page was made
		return r.show("answer.html", later)
	}
	return r.showAgain("answer.html", p, locateSyntaxError(err, r.param("output")))
}

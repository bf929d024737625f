package console

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/api/wire"
)

const (
	executionsPerPage = 50
	// searchTime is how long a page goes on with a search. It then shows what it has, and a link to search on.
	searchTime = 5 * time.Second
	// exportBytes is the most that a download holds.
	exportBytes = 32 << 20
)

// searchFields are the parameters that say what a search finds.
var searchFields = []string{"machine", "map-run", "children", "status", "name", "state", "error", "since", "until", "where"}

// A search is a form and what it found.
type search struct {
	// Form has the searchFields as they were typed, and "group".
	Form  map[string]string
	Query wire.Search
	// OfMachine says that the page, and not the form, names the machine.
	OfMachine bool
	Found     wire.FindExecutionsOutput
	Cursor    cursor
	Refused   bool
	// Actions are those to offer for all that was found.
	Actions []wire.BulkKind

	region string
}

func (search) Statuses() []interp.Status {
	return []interp.Status{interp.Running, interp.Succeeded, interp.Failed, interp.TimedOut, interp.Aborted}
}

// Link returns the URL of a page with the same search. It takes further names and values in turn, which replace the search's own.
func (s search) Link(page string, pairs ...string) string {
	for _, name := range searchFields {
		if i := slices.Index(pairs, name); i < 0 || i%2 == 1 {
			pairs = append(pairs, name, s.Form[name])
		}
	}
	return link(Path+"/"+page, append(pairs, "region", s.region)...)
}

// Narrowed returns the URL of the list of a group's executions.
func (s search) Narrowed(g wire.Group) string {
	if s.Form["group"] == wire.ByError {
		return s.Link("executions", "error", cmp.Or(g.FirstFailure, g.Value))
	}
	return s.Link("executions", "state", g.Value)
}

// refresh is only for a first page. The script asks less often for one that is costly.
func (s search) refresh() time.Duration {
	if s.Refused || s.Cursor.First != "" {
		return 0
	}
	return runningRefresh
}

func (r *request) readSearch(machineARN string) (s search, err error) {
	s = search{Form: map[string]string{"group": r.word("group")}, OfMachine: machineARN != "", region: r.region}
	for _, name := range searchFields {
		s.Form[name] = r.word(name)
	}
	s.Form["state"], s.Form["machine"] = r.param("state"), cmp.Or(arn.Of(machineARN).Name(), s.Form["machine"])
	s.Query = wire.Search{
		Machine: cmp.Or(machineARN, s.Form["machine"]), MapRunARN: s.Form["map-run"], Children: s.Form["children"] != "", Status: s.Form["status"],
		NameContains: s.Form["name"], State: s.Form["state"], Error: s.Form["error"], Where: s.Form["where"],
	}
	// The browser's zone is not known here, so a time must have its own.
	if s.Query.Since, err = wire.ParseTime(s.Form["since"], r.options.Now(), nil); err == nil {
		s.Query.Until, err = wire.ParseTime(s.Form["until"], r.options.Now(), nil)
	}
	if err != nil {
		return s, &wire.Error{Code: "Bad request", Message: err.Error(), Status: http.StatusBadRequest}
	}
	return s, nil
}

func (r *request) search(machineARN string) (search, error) {
	s, err := r.readSearch(machineARN)
	if err == nil {
		in := wire.FindExecutionsInput{Search: s.Query, GroupBy: s.Form["group"], Page: wire.Page{NextToken: r.param("token")}}
		began := time.Now()
		s.Found, err = wire.Find(r.http.Context(), r, in, executionsPerPage, func(wire.FindExecutionsOutput) bool { return time.Since(began) < searchTime })
	}
	s.Cursor, s.Refused = r.cursor(s.Found.NextToken), err != nil
	s.Actions = r.actionsFor(s)
	return s, err
}

// actionsFor offers none until a search has a status or an error, since each action is only for some statuses.
func (r *request) actionsFor(s search) []wire.BulkKind {
	switch status := interp.Status(s.Query.Status); {
	case status == "" && s.Query.Error == "", len(s.Found.Executions) == 0, !r.may("CreateBulkAction", s.Found.Executions[0].MachineARN):
		return nil
	case status == interp.Succeeded || s.Query.Children || s.Query.MapRunARN != "":
		return []wire.BulkKind{wire.BulkRerun}
	case status == interp.Running:
		return []wire.BulkKind{wire.BulkStop}
	default:
		return []wire.BulkKind{wire.BulkRedrive, wire.BulkRerun}
	}
}

type executionsPage struct {
	frame
	Search search
}

func (r *request) showExecutions() error {
	if name := r.word("name"); arn.Of(name).Kind() == arn.Execution {
		return r.redirect(link(executionPath, "arn", name))
	}
	s, err := r.search("")
	// The navigation offers this page to every key, so one that may list nothing gets an empty list and no error.
	if refused, ok := errors.AsType[*wire.Error](err); ok && refused.Code == "AccessDeniedException" && s.Query == (wire.Search{Status: s.Query.Status}) {
		s.Refused = false
		return r.show("executions.html", &executionsPage{frame{Title: "Executions", Section: "executions"}, s})
	}
	p := &executionsPage{frame{Title: "Executions", Section: "executions", Refresh: s.refresh()}, s}
	return r.showAgain("executions.html", p, err)
}

// exportInputs downloads the inputs of all that a search finds, or else none.
func (r *request) exportInputs() error {
	s, err := r.readSearch("")
	if err != nil {
		return err
	}
	size, counted := 0, 0
	found, err := wire.Find(r.http.Context(), r, wire.FindExecutionsInput{Search: s.Query, IncludeInput: true}, 0, func(sofar wire.FindExecutionsOutput) bool {
		for ; counted < len(sofar.Executions); counted++ {
			size += len(sofar.Executions[counted].Input) + len(sofar.Executions[counted].ARN)
		}
		return size < exportBytes
	})
	switch {
	case err != nil:
		return err
	case found.NextToken != "":
		return &wire.Error{Code: "Too large", Status: http.StatusBadRequest, Message: "That is too much for the console. Use `stepstead executions --inputs`."}
	case found.Undecided > 0:
		return &wire.Error{Code: "Incomplete", Status: http.StatusBadRequest, Message: "Not all could be read. One is " + found.Problem}
	}
	r.w.Header().Set("Content-Type", "application/json")
	r.w.Header().Set("Content-Disposition", `attachment; filename="inputs.json"`)
	_ = wire.WriteInputs(r.w, found.Executions) // it fails only if the browser has gone
	return nil
}

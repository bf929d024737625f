package wire

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stepstead/stepstead/asl/interp"
)

// A Search picks Standard executions of a region, or the children of their Map Runs. Each field that is set narrows it.
type Search struct {
	// Machine is the ARN of a machine, a version or an alias, or the end of one, as in "orders:live".
	Machine string `json:"stateMachine,omitzero"`
	Status  string `json:"status,omitzero"`
	// Name is an execution's whole name, and NameContains a part of it in any case.
	Name         string `json:"name,omitzero"`
	NameContains string `json:"nameContains,omitzero"`
	// State is one of an execution's [FoundExecution.States], in any case.
	State string `json:"state,omitzero"`
	// Since and Until bound the time at which it last started, was redriven or closed. Until is excluded.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Error is the one that it ended with, or that of its first failure.
	Error string `json:"error,omitzero"`
	// Where is a JSONata condition on input, output, error and cause.
	Where string `json:"where,omitzero"`
	// Children searches the children of Map Runs, and not the executions themselves. So does MapRunARN, for one Map Run.
	Children  bool   `json:"children,omitzero"`
	MapRunARN string `json:"mapRunArn,omitzero"`
}

// ParseTime reads a bound of a search as people type it: an age such as 90m, 2h or 7d, or a date with or without
// a time. One with no zone is taken to be in the given one, and refused if that is nil. An empty text is the zero time.
func ParseTime(text string, now time.Time, zone *time.Location) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if age, err := time.ParseDuration(text); err == nil && age >= 0 {
		return now.Add(-age), nil
	}
	if count, inDays := strings.CutSuffix(text, "d"); inDays {
		if days, err := strconv.ParseUint(count, 10, 16); err == nil {
			return now.AddDate(0, 0, -int(days)), nil
		}
	}
	for _, layout := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		stamp := strings.Replace(text, " ", "T", 1)
		if t, err := time.Parse(layout+"Z07:00", stamp); err == nil {
			return t, nil
		}
		if t, err := time.ParseInLocation(layout, stamp, cmp.Or(zone, time.UTC)); err == nil && zone != nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is neither an age such as 2h or 7d, nor a time such as 2027-01-04T09:30Z", text)
}

// What executions can be grouped by.
const (
	ByError = "error"
	ByState = "state"
)

type FindExecutionsInput struct {
	Search
	// GroupBy asks for counts in place of executions.
	GroupBy      string `json:"groupBy,omitzero"`
	IncludeInput bool   `json:"includeInput,omitzero"`
	Page
}

// FindExecutionsOutput is what a part of a search found. A call ends after about a second,
// so a page may be short or empty and still have a NextToken.
type FindExecutionsOutput struct {
	// Executions has first the one that last started, was redriven or closed.
	Executions []FoundExecution `json:"executions"`
	// Groups has the largest first.
	Groups []Group `json:"groups,omitempty"`
	Coverage
	NextToken string `json:"nextToken,omitzero"`
}

// Coverage says how far a search has looked.
type Coverage struct {
	Scanned int `json:"scanned"`
	// Undecided counts those of which it could not tell whether they match. Problem says why, for one of them.
	Undecided int    `json:"undecided,omitzero"`
	Problem   string `json:"problem,omitzero"`
}

// Add adds what a later part of the search has covered.
func (c *Coverage) Add(later Coverage) {
	*c = Coverage{c.Scanned + later.Scanned, c.Undecided + later.Undecided, cmp.Or(c.Problem, later.Problem)}
}

type FoundExecution struct {
	ARN        string        `json:"executionArn"`
	Name       string        `json:"name"`
	MachineARN string        `json:"stateMachineArn"`
	MapRunARN  string        `json:"mapRunArn,omitzero"`
	Status     interp.Status `json:"status"`
	StartedAt  time.Time     `json:"startDate"`
	StoppedAt  time.Time     `json:"stopDate,omitzero"`
	Redrives   int           `json:"redriveCount"`
	// States has the state that it failed in. Otherwise it has, sorted, the states that it is in or was
	// stopped in, including the enclosing Parallel and Map states.
	States  []string `json:"states"`
	Holdups []Holdup `json:"holdups,omitempty"`

	// These are left out for a caller who may not read them.
	Error        string       `json:"error,omitzero"`
	FirstFailure FirstFailure `json:"firstFailure,omitzero"`
	Input        string       `json:"input,omitzero"`
}

// WriteInputs writes the inputs of some executions as a JSON array, each as it was given.
func WriteInputs(w io.Writer, executions []FoundExecution) error {
	inputs := make([]string, len(executions))
	for i, e := range executions {
		inputs[i] = "\n" + e.Input
	}
	_, err := fmt.Fprintf(w, "[%s\n]\n", strings.Join(inputs, ","))
	return err
}

// A FirstFailure is the first that a failed execution caught, such as the one that made it compensate.
type FirstFailure struct {
	State string `json:"state,omitzero"`
	Error string `json:"error,omitzero"`
}

// A Group counts the executions that have one error or one state, and whose first failures have one too.
type Group struct {
	Value        string `json:"value"`
	FirstFailure string `json:"firstFailure,omitzero"`
	Count        int    `json:"count"`
}

// MergeGroups adds up the groups that are alike, and puts the largest first.
func MergeGroups(groups []Group) (merged []Group) {
	counts := map[Group]int{}
	for _, g := range groups {
		counts[Group{Value: g.Value, FirstFailure: g.FirstFailure}] += g.Count
	}
	for g, count := range counts {
		merged = append(merged, Group{g.Value, g.FirstFailure, count})
	}
	slices.SortFunc(merged, func(a, b Group) int {
		return cmp.Or(b.Count-a.Count, cmp.Compare(a.Value, b.Value), cmp.Compare(a.FirstFailure, b.FirstFailure))
	})
	return merged
}

// Find joins the pages of a search until it has limit executions, or all if limit is zero.
// Between pages it shows more what it has so far, and stops if that returns false.
func Find(
	ctx context.Context, client Client, in FindExecutionsInput, limit int, more func(FindExecutionsOutput) bool,
) (all FindExecutionsOutput, err error) {
	for {
		if in.MaxResults = MaxPageSize; limit > 0 {
			in.MaxResults = min(limit-len(all.Executions), MaxPageSize)
		}
		page, err := FindExecutions.Call(ctx, client, in)
		if err != nil {
			return all, err
		}
		all.Executions, all.Groups = append(all.Executions, page.Executions...), MergeGroups(append(all.Groups, page.Groups...))
		all.Add(page.Coverage)
		all.NextToken, in.NextToken = page.NextToken, page.NextToken
		if page.NextToken == "" || (limit > 0 && len(all.Executions) >= limit) || !more(all) {
			return all, nil
		}
	}
}

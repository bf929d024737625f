package api

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/engine/search"
	"github.com/stepstead/stepstead/internal/integration/awsclient/model"
	"github.com/stepstead/stepstead/internal/memory"
	"github.com/stepstead/stepstead/internal/store"
)

// foundBytes is the size of data at which a page of executions is full, however few it has.
const foundBytes = 4 << 20

// noMachine is an id that no machine has.
const noMachine = "none"

func searchShape(more ...*model.Member) *model.Shape {
	return &model.Shape{Kind: model.Structure, Members: append([]*model.Member{
		{Name: "stateMachine", Shape: shapeNamed("Arn")},
		{Name: "status", Shape: shapeNamed("ExecutionStatus")},
		{Name: "name", Shape: shapeNamed("Name")},
		{Name: "nameContains", Shape: shapeNamed("Name")},
		{Name: "state", Shape: shapeNamed("StateName")},
		{Name: "error", Shape: shapeNamed("SensitiveCause")}, // a Fail state's error may be longer than a task's
		{Name: "mapRunArn", Shape: shapeNamed("LongArn")},
	}, more...)}
}

func pageMembers() []*model.Member {
	return []*model.Member{{Name: "maxResults", Shape: shapeNamed("PageSize")}, {Name: "nextToken", Shape: shapeNamed("PageToken")}}
}

// toSearch requires nothing for a search of all machines, which leaves out those that the caller may not list.
func toSearch(s scope, in wire.Search) requirement {
	if in.Machine == "" && in.MapRunARN == "" {
		return forAnyCaller(s, in)
	}
	r := about(cmp.Or(in.MapRunARN, s.machineARN(in.Machine)))
	r.action = "ListExecutions"
	return r
}

func toFindExecutions(s scope, in wire.FindExecutionsInput) requirement {
	return toSearch(s, in.Search)
}

// parseSearch returns the query of a search that the caller is allowed.
func (c *call) parseSearch(ctx context.Context, in wire.Search) (q search.Query, err error) {
	q = search.Query{
		Filter: store.ExecutionFilter{Scope: c.stored()}, Error: in.Error, Children: in.Children || in.MapRunARN != "",
		May: func(action, resource string) bool { return c.denial(action, resource) == nil },
	}
	switch {
	case in.Machine != "" && in.MapRunARN != "":
		return q, invalid("Give either a state machine or a Map Run, but not both")
	case strings.ContainsRune(in.Name+in.NameContains+in.State, 0):
		return q, invalid("A name cannot have the character NUL")
	case !in.Until.IsZero() && !in.Since.Before(in.Until):
		return q, invalid("The time since must come before the time until")
	case in.MapRunARN != "":
		q.MapRun, err = c.mapRunNamed(ctx, in.MapRunARN)
	case in.Machine != "":
		if q.Filter, err = c.executionsOf(ctx, c.machineARN(in.Machine)); err == nil {
			err = c.checkQualifier(ctx, q.Filter)
		}
	case !in.Children:
		q.Filter.MachineID, err = c.onlyListedMachine(ctx)
	}
	if err != nil {
		return q, err
	}
	f := &q.Filter
	f.Status, f.Name, f.NameContains, f.State, f.Since, f.Until = interp.Status(in.Status), in.Name, in.NameContains, in.State, in.Since, in.Until
	if in.Where != "" {
		if q.Where, err = search.ParseCondition(in.Where); err != nil {
			return q, invalid("The condition is not valid: %v", err)
		}
	}
	return q, nil
}

// checkQualifier keeps a mistyped version or alias from looking like one with no failures. One that is deleted may still have executions.
func (c *call) checkQualifier(ctx context.Context, filter store.ExecutionFilter) error {
	qualified := cmp.Or(filter.VersionARN, filter.AliasARN)
	if qualified == "" {
		return nil
	}
	if executions, _, err := c.store.Executions(ctx, filter, store.Page{Limit: 1}); err != nil || len(executions) > 0 {
		return err
	}
	return c.checkExists(ctx, qualified)
}

// checkExists takes the ARN of a machine, version or alias.
func (c *call) checkExists(ctx context.Context, machineARN string) error {
	_, _, err := c.prepareStart(ctx, wire.StartInput{MachineARN: machineARN})
	return err
}

// onlyListedMachine spares a search all other machines if the caller may list the executions of
// just one. It returns that one's id, noMachine if there is none, and "" if there are several.
func (c *call) onlyListedMachine(ctx context.Context) (string, error) {
	if c.denial("ListExecutions", c.machineARN("*")) == nil {
		return "", nil
	}
	var listed []store.MachineSummary
	for page, more := (store.Page{Limit: wire.MaxPageSize}), true; more; {
		machines, next, err := c.store.Machines(ctx, c.stored(), page)
		listed = append(listed, slices.DeleteFunc(machines, func(m store.MachineSummary) bool { return c.denial("ListExecutions", m.ARN) != nil })...)
		if err != nil || len(listed) > 1 {
			return "", err
		}
		page.After, more = next, next != store.Position{}
	}
	if len(listed) == 0 {
		return noMachine, nil
	}
	return listed[0].ID, nil
}

// search is [search.Page]. It is audited as a read if it has looked at data.
func (c *call) search(
	ctx context.Context, q search.Query, after store.Position, visit func(search.Found) (bool, error),
) (covered wire.Coverage, next store.Position, err error) {
	result, err := search.Page(ctx, c.engine, q, after, visit)
	if errors.Is(err, memory.ErrBusy) {
		err = throttle("the server has no memory free for a search")
	}
	c.showsPayloads = result.ReadData
	return wire.Coverage{Scanned: result.Scanned, Undecided: result.Undecided, Problem: result.Problem}, result.Next, err
}

func (c *call) findExecutions(ctx context.Context, in wire.FindExecutionsInput) (out wire.FindExecutionsOutput, err error) {
	if in.GroupBy != "" && in.GroupBy != wire.ByError && in.GroupBy != wire.ByState {
		return out, invalid("Executions can be grouped by %s or by %s, and not by '%.64s'", wire.ByError, wire.ByState, in.GroupBy)
	}
	query, err := c.parseSearch(ctx, in.Search)
	if err != nil {
		return out, err
	}
	in.Since, in.Until = time.Time{}, time.Time{} // "two hours ago" moves from one page to the next
	searchText, err := json.Marshal(in.Search, lenient)
	p, tokenErr := newPager(in.Page, "search", c.account, c.region, string(searchText))
	if err := cmp.Or(err, tokenErr); err != nil {
		return out, err
	}
	query.WithInput = in.IncludeInput && in.GroupBy == ""
	query.Filter.Unsuccessful = in.GroupBy == wire.ByError // no other has an error
	size := 0
	covered, next, err := c.search(ctx, query, p.After, func(found search.Found) (more bool, err error) {
		size += len(found.Input) + len(found.Error) + len(found.FirstFailure.Error)
		if in.GroupBy != "" {
			groups, err := c.groupsOf(ctx, found, in.GroupBy)
			out.Groups = append(out.Groups, groups...)
			return size < foundBytes, err
		}
		e, err := c.newFoundExecution(ctx, found)
		out.Executions = append(out.Executions, e)
		return len(out.Executions) < p.Limit && size < foundBytes, err
	})
	out.Groups, out.Coverage, out.NextToken = wire.MergeGroups(out.Groups), covered, p.token(next)
	return out, err
}

func (c *call) newFoundExecution(ctx context.Context, found search.Found) (e wire.FoundExecution, err error) {
	e = wire.FoundExecution{
		ARN: found.ARN, Name: found.Name, MachineARN: found.MachineARN, Status: found.Status,
		StartedAt: found.StartedAt, StoppedAt: found.StoppedAt(), Redrives: found.Redrives,
		Error: found.Error, FirstFailure: wire.FirstFailure(found.FirstFailure), Input: found.Input,
	}
	if found.MapRun != nil {
		e.MapRunARN = found.MapRun.ARN
	}
	if e.States, err = found.States(ctx, c.store); err == nil && found.ExecutionID != "" {
		e.Holdups, err = c.holdupsOf(ctx, &found.ExecutionSummary)
	}
	return e, err
}

// groupsOf counts an execution for its error, or once for each of its states.
func (c *call) groupsOf(ctx context.Context, found search.Found, by string) ([]wire.Group, error) {
	if by == wire.ByError {
		return []wire.Group{{Value: found.Error, FirstFailure: found.FirstFailure.Error, Count: 1}}, nil
	}
	states, err := found.States(ctx, c.store)
	if len(states) == 0 {
		states = []string{""}
	}
	return each(states, func(state string) wire.Group {
		return wire.Group{Value: state, FirstFailure: found.FirstFailure.State, Count: 1}
	}), err
}

// machineARN completes [wire.Search.Machine], which may be only the end of an ARN.
func (s scope) machineARN(text string) string {
	if _, err := arn.Parse(text); err == nil {
		return text
	}
	return s.arn(arn.StateMachine, text).String()
}

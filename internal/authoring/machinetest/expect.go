package machinetest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/authoring/outline"
)

// An expectation is a test's "expect". It always has a status, so no test checks nothing.
type expectation struct {
	status interp.Status
	checks []check
	// calls is how many of each task's invocations the checks look at.
	calls map[string]int
}

// A check returns the ways in which a run differs from what was expected, a line each.
type check func(*run) []string

func (s *Suite) readExpectation(n *outline.Node) expectation {
	fields := n.Fields("status", "output", "error", "cause", "path", "visits", "sent", "elapsed", "contains")
	parts := fields["contains"].Fields("output", "cause", "sent")
	implied := interp.Succeeded
	if fields["error"] != nil || fields["cause"] != nil || parts["cause"] != nil {
		implied = interp.Failed
	}
	status := oneOf(fields["status"], string(interp.Succeeded), string(interp.Failed), string(interp.TimedOut))
	e := expectation{status: cmp.Or(interp.Status(status), implied), calls: map[string]int{}}
	s.readChecks(&e, n, false)
	s.readChecks(&e, fields["contains"], true)
	return e
}

// readChecks adds the checks of "expect" or, with inPart, those of its "contains".
func (s *Suite) readChecks(e *expectation, n *outline.Node, inPart bool) {
	for _, field := range n.Members() {
		switch field.Key {
		case "output":
			if e.status != interp.Succeeded {
				field.Failf("an execution that ends %s has no output", e.status)
			}
			e.checks = append(e.checks, checkOutput(field.Value(), inPart))
		case "error", "cause":
			if e.status != interp.Failed {
				field.Failf("an execution that ends %s has no %s", e.status, field.Key)
			}
			e.checks = append(e.checks, checkFailure(field.Key, field.Text(), inPart))
		case "path":
			e.checks = append(e.checks, s.checkPath(field))
		case "visits":
			for _, state := range field.Members() {
				e.checks = append(e.checks, s.checkVisits(state))
			}
		case "sent":
			for _, state := range field.Members() {
				e.checks = append(e.checks, s.checkSent(state, inPart))
				e.calls[state.Key] = max(e.calls[state.Key], len(state.Elements()))
			}
		case "elapsed":
			e.checks = append(e.checks, checkElapsed(field))
		}
	}
}

func (e *expectation) differences(r *run) (lines []string) {
	if r.end.Status != e.status {
		lines = mismatch("status", r.end.Status, e.status)
		if r.end.Failure != nil {
			lines = append(lines, fmt.Sprintf("it failed in %q with %v", r.end.State, r.end.Failure))
		}
	}
	for _, check := range e.checks {
		lines = append(lines, check(r)...)
	}
	return lines
}

// mismatch returns the line that says how two things differ, if they do.
func mismatch[T comparable](what string, got, want T) []string {
	if got == want {
		return nil
	}
	return []string{fmt.Sprintf("%s: got %v, want %v", what, got, want)}
}

func checkOutput(want any, inPart bool) check {
	return func(r *run) []string {
		if r.end.Output == nil {
			return nil // the status differs, which says more
		}
		return diff("output", r.end.Output.Value(), want, inPart)
	}
}

func checkFailure(part, want string, inPart bool) check {
	return func(r *run) []string {
		if r.end.Failure == nil {
			return nil // the status differs
		}
		got, cause := r.end.Failure.Parts()
		if part == "cause" {
			got = cause
		}
		if inPart && !strings.Contains(got, want) {
			return []string{fmt.Sprintf("%s: got %s, which lacks %s", part, value.Format(got), value.Format(want))}
		} else if inPart {
			return nil
		}
		return mismatch(part, value.Format(got), value.Format(want))
	}
}

func (s *Suite) checkPath(n *outline.Node) check {
	var want []string
	for _, element := range n.Elements() {
		if state := s.state(element, element.Text()); state != nil && state.Parent != nil {
			element.Failf(`a path has only top-level states, and %q is inside %q: count it under "visits"`, state.Name, state.Parent.Name)
		}
		want = append(want, element.Text())
	}
	return func(r *run) []string {
		if slices.Equal(r.path, want) {
			return nil
		}
		shared := 0
		for shared < min(len(r.path), len(want)) && r.path[shared] == want[shared] {
			shared++
		}
		return []string{"path: got  " + pathAround(r.path, shared), "      want " + pathAround(want, shared)}
	}
}

// pathAround shows the states of a path on either side of an index.
func pathAround(path []string, index int) string {
	const reach = 6
	from, to := max(index-reach, 0), min(index+reach, len(path))
	shown := slices.Clone(path[from:to])
	if from > 0 {
		shown = slices.Insert(shown, 0, fmt.Sprintf("(%d more)", from))
	}
	if to < len(path) {
		shown = append(shown, fmt.Sprintf("(%d more)", len(path)-to))
	}
	return strings.Join(shown, " > ")
}

func (s *Suite) checkVisits(n *outline.Node) check {
	s.state(n, n.Key)
	want := n.Count()
	return func(r *run) []string { return mismatch(fmt.Sprintf("visits to %q", n.Key), r.visits[n.Key], want) }
}

func (s *Suite) checkSent(n *outline.Node, inPart bool) check {
	s.requireTask(n, n.Key)
	want := n.Elements()
	return func(r *run) []string {
		lines := mismatch(fmt.Sprintf("calls of %q", n.Key), r.calls[n.Key], len(want))
		for i, got := range r.sent[n.Key][:min(len(r.sent[n.Key]), len(want))] {
			lines = append(lines, diff(fmt.Sprintf("%s[%d]", memberPath("sent", n.Key), i), got.Value(), want[i].Value(), inPart)...)
		}
		return lines
	}
}

func checkElapsed(n *outline.Node) check {
	want := formatDuration(readDuration(n))
	return func(r *run) []string { return mismatch("elapsed", formatDuration(r.elapsed), want) }
}

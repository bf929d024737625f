package machinetest

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/authoring/mockfile"
	"github.com/stepstead/stepstead/internal/authoring/outline"
	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/source"
)

// never is longer than any execution may last, so a timeout always comes first.
const never = 2 * interp.MaxStandardDuration

// readTestCase returns the mocks of the mock file's test case that n names.
func (s *Suite) readTestCase(n *outline.Node) mockfile.Case {
	if n == nil {
		return nil
	}
	mocks, found := s.mockFile.Case(s.name, n.Text())
	switch {
	case s.mockFile == nil:
		n.Failf(`"testCase" needs a "mockFile" at the top of the file`)
	case !found:
		n.Failf(`the mock file has no test case %q for the machine %q; "name" at the top of the file names the machine`, n.Text(), s.name)
	}
	for _, state := range slices.Sorted(maps.Keys(mocks)) {
		s.requireTask(n, state)
		s.checkScript(n, state, mocks[state])
	}
	return mocks
}

func (s *Suite) readMocks(n *outline.Node) mockfile.Case {
	mocks := mockfile.Case{}
	for _, member := range n.Members() {
		s.requireTask(member, member.Key)
		mocks[member.Key] = readScript(member)
		s.checkScript(member, member.Key, mocks[member.Key])
	}
	return mocks
}

// checkScript reports the first of a state's results that its service could not return.
func (s *Suite) checkScript(n *outline.Node, state string, script mockfile.Script) {
	if n.Err() != nil || s.checkMocks == "" && s.warnOfMock == nil {
		return
	}
	for _, response := range script {
		if response.Failure != nil || response.Delay == never {
			continue
		}
		err := integration.CheckMock(s.machine.State(state).Task.Resource, value.MustParse(response.Output), cmp.Or(s.checkMocks, integration.ValidatePresent))
		if err == nil {
			continue
		}
		if message := fmt.Sprintf("the mock of %q returns what its service could not: %v", state, err); s.checkMocks == "" {
			s.warnOfMock(&source.Error{Position: n.Position(), Message: message})
		} else {
			n.Failf("%s", message)
		}
		return
	}
}

// readScript reads a list of responses to give in turn, or one to give always.
func readScript(n *outline.Node) (script mockfile.Script) {
	entries, usualTimes := []*outline.Node{n}, math.MaxInt32
	if n.IsList() {
		entries, usualTimes = n.Elements(), 1
	}
	next := 0
	for _, entry := range entries {
		response, times := readResponse(entry), usualTimes
		if count := entry.Member("times"); count != nil {
			times = count.Count()
		}
		response.First, response.Last = next, next+times-1
		script, next = append(script, response), next+times
	}
	return script
}

func readResponse(n *outline.Node) mockfile.Response {
	fields := n.Fields("return", "throw", "timeout", "after", "times")
	response := mockfile.Response{Delay: readDuration(fields["after"])}
	returned, thrown, timeout := fields["return"], fields["throw"], fields["timeout"]
	switch {
	case returned != nil && thrown == nil && timeout == nil:
		response.Output = value.Format(returned.Value())
	case thrown != nil && returned == nil && timeout == nil:
		parts := thrown.Fields("error", "cause")
		thrown.Require("error")
		response.Failure = &asl.Failure{Name: parts["error"].OptionalText(), Cause: parts["cause"].OptionalText()}
	case timeout.JSON() == "true" && returned == nil && thrown == nil && fields["after"] == nil:
		response.Output, response.Delay = "null", never
	default:
		n.Failf(`a mock needs either "return" or "throw", which may come "after" a time, or else "timeout: true"`)
	}
	return response
}

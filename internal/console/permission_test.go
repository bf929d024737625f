package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stepstead/stepstead/internal/api/apitest"
)

// limited returns a key that is allowed some actions on the machine "mine" and its executions, and nothing else.
func limited(id string, actions ...string) apitest.Key {
	const prefix = "arn:aws:states:*:123456789012:"
	key := allowed(id, actions...)
	key.Statements = strings.Replace(key.Statements, `"*"`, fmt.Sprintf(`["%sstateMachine:mine", "%[1]sexecution:mine:*", "%[1]smapRun:mine/*"]`, prefix), 1)
	return key
}

func TestAKeyThatMayOnlyStartIsToldThatItDid(t *testing.T) {
	starter := limited("starter", "StartExecution")
	s := newSite(t, starter)
	e := s.run("mine", waits, "{}")
	s.signIn(starter)
	s.post("/start?arn="+e.Revision.MachineARN, url.Values{"name": {"second"}}).is(http.StatusOK, "has started", "execution:mine:second")
	s.get("/stop?arn="+e.ARN).is(http.StatusForbidden, "states:StopExecution").lacks("<textarea")
}

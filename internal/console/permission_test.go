package console_test

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"slices"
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

var pageLink = regexp.MustCompile(`href="/console(/[a-z-]*(?:\?[^"]*)?)"`)

// crawl follows every link from the first page, and returns the paths of the pages.
// None may show a refusal, another machine or another region.
func (s *site) crawl() (paths []string) {
	s.t.Helper()
	for pages := []string{"/?region=us-east-1"}; len(paths) < len(pages); {
		page := pages[len(paths)]
		body := s.get(page).lacks("theirs").lacks("eu-west-1").Body.String()
		if _, refusal, refused := strings.Cut(body, `role="alert"`); refused {
			s.t.Errorf("%s is offered and refused: %.500s", page, strings.SplitN(refusal, "</p>", 2)[0])
		}
		for _, match := range pageLink.FindAllStringSubmatch(body, -1) {
			if link := html.UnescapeString(match[1]); !slices.Contains(pages, link) {
				pages = append(pages, link)
			}
		}
		path, _, _ := strings.Cut(page, "?")
		paths = append(paths, path)
	}
	return paths
}

func TestAKeyIsOfferedJustWhatItMayDo(t *testing.T) {
	reads := []string{"Describe*", "List*", "GetExecutionHistory"}
	for _, test := range []struct {
		key     apitest.Key
		offered string
	}{
		{limited("owner", "*"), "/execution /machine /redrive /start /stop"},
		{limited("reader", reads...), "/execution /machine"},
		{limited("stopper", append(reads, "StopExecution")...), "/execution /machine /stop"},
		{limited("starter", "StartExecution"), "/start"},
		{limited("lister", "ListExecutions"), "/machine"},
		{limited("stranger", "TagResource"), ""},
	} {
		t.Run(test.key.ID, func(t *testing.T) {
			s := newSite(t)
			s.region = "eu-west-1" // which shows if a link loses the region
			s.restart(admin, test.key)
			s.run("theirs", waits, "{}")
			stopped := s.db.Begin(s.run("mine", asks(`$states.context.Task.Token`), "{}").Revision, "stopped", "{}")
			s.signIn(admin)
			s.post("/stop?arn="+stopped.ARN, nil).leadsTo("/console/execution")

			s.signIn(test.key)
			paths := s.crawl()
			got := slices.DeleteFunc(strings.Fields("/answer /execution /machine /redrive /start /stop"), func(path string) bool { return !slices.Contains(paths, path) })
			if strings.Join(got, " ") != test.offered {
				t.Errorf("it is offered %s, want %s", got, test.offered)
			}
		})
	}
}

func TestAKeyThatMayOnlyStartIsToldThatItDid(t *testing.T) {
	starter := limited("starter", "StartExecution")
	s := newSite(t, starter)
	e := s.run("mine", waits, "{}")
	s.signIn(starter)
	s.post("/start?arn="+e.Revision.MachineARN, url.Values{"name": {"second"}}).is(http.StatusOK, "has started", "execution:mine:second")
	s.get("/stop?arn="+e.ARN).is(http.StatusForbidden, "states:StopExecution").lacks("<textarea")
}

package console_test

import (
	"net/http"
	"net/url"
	"regexp"
	"testing"

	"github.com/stepstead/stepstead/internal/engine/enginetest"
	"github.com/stepstead/stepstead/internal/engine/express"
	"github.com/stepstead/stepstead/internal/store"
)

func TestTheOverviewPutsFailuresFirst(t *testing.T) {
	s := newSite(t)
	s.db.Define("idle", enginetest.WaitsAnHour)
	waiting, failed := s.run("busy", enginetest.WaitsAnHour, "{}"), s.run("wrong", enginetest.AlwaysFails, "{}")
	page := s.get("/").is(http.StatusOK).Body.String()
	if !regexp.MustCompile(`(?s)>wrong<.*</svg>1</a>.*>busy<.*status=RUNNING">1</a>.*>idle<`).MatchString(page) {
		t.Errorf("the overview is %s", page)
	}
	s.get("/machine?tab=activity&arn="+waiting.Revision.MachineARN).is(http.StatusOK, ">1 here<", "status=RUNNING&state=W")
	s.get("/machine?tab=activity&arn="+failed.Revision.MachineARN).is(http.StatusOK, ">1 failed<", "status=FAILED&state=F")
}

func TestPausingResumingAndCapping(t *testing.T) {
	s := newSite(t)
	machine := s.db.Define("orders", enginetest.WaitsAnHour).MachineARN
	change := func(form url.Values) reply { return s.post("/flow?arn="+machine, form) }
	page := func() reply { return s.get("/machine?tab=activity&arn=" + machine) }

	page().is(http.StatusOK, `id="pause"`, `id="cap"`).lacks(`id="paused"`)
	change(url.Values{"do": {"pause"}}).leadsTo("/console/machine")
	page().is(http.StatusOK, `id="resume"`, `id="paused"`).lacks(`id="pause"`)
	change(url.Values{"do": {"cap"}, "most": {"3"}}).leadsTo("/console/machine")
	s.get("/").is(http.StatusOK, ">paused<", ">cap 3<")
	change(url.Values{"do": {"cap"}, "most": {"0"}}).is(http.StatusBadRequest, "from 1 up")
	change(url.Values{"do": {"cap"}, "most": {""}}).leadsTo("/console/machine")
	change(url.Values{"do": {"resume"}}).leadsTo("/console/machine")
	s.get("/").lacks(">paused<").lacks(">cap ")
}

func TestAFailedExpressExecutionOpensLikeAnyOther(t *testing.T) {
	s := newSite(t)
	creation := enginetest.NewCreation("quick", enginetest.AlwaysFails)
	creation.Revision.Type = store.Express
	saved, err := s.db.CreateMachine(t.Context(), creation)
	s.db.Check(err)
	const executionARN = "arn:aws:states:us-east-1:123456789012:express:quick:first:1b4e28ba-2fa1-11d2-883f-0016d3cca427"
	_, err = express.New(express.Options{Engine: s.db.Engine}).Execute(t.Context(), store.Start{Revision: saved.Revision, ARN: executionARN, Name: "first", Input: "{}"})
	s.db.Check(err)

	s.get("/machine?arn="+saved.ARN).is(http.StatusOK, executionARN)
	s.get("/execution?arn="+executionARN).is(http.StatusOK, "Boom", `id="canvas"`, `id="again"`).lacks(`id="redrive"`).lacks(`role="alert"`)
	s.get("/execution?tab=events&arn="+executionARN).is(http.StatusOK, "FailStateEntered")
}

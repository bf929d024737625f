package api_test

import (
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/stepstead/stepstead/internal/api/apitest"
	"github.com/stepstead/stepstead/internal/api/wire"
)

func TestFindMachinesListsOnlyWhatAPolicySinglesOut(t *testing.T) {
	team := apitest.Key{ID: "team", Statements: statements("Allow", "states:StartExecution "+arnPrefix+"stateMachine:*-b")}
	starter := apitest.Key{ID: "starter", Statements: statements("Allow", "states:StartExecution *")}
	s, _ := newGuardedService(t, team, starter)
	for _, name := range []string{"Orders-a", "Orders-b", "refunds-a", "refunds-b", "stock-a"} {
		s.create(name, passes)
	}
	pages := func(key apitest.Key, name string) (names []string) {
		for in := (wire.FindMachinesInput{Name: name, Page: wire.Page{MaxResults: 1}}); ; {
			body, _, err := s.post(string(wire.FindMachines), string(must(json.Marshal(in))), signedBy(key))
			wantEqual(t, "error", err, nil)
			var out wire.FindMachinesOutput
			wantEqual(t, "error", json.Unmarshal(body, &out), nil)
			wantEqual(t, "limited", out.Limited, key != admin)
			names = append(names, pluck(out.Machines, func(m wire.Machine) string { return m.Name })...)
			if in.NextToken = out.NextToken; in.NextToken == "" {
				return names
			}
			wantEqual(t, "the size of a page", len(out.Machines), 1)
		}
	}
	wantEqual(t, "by name", pages(admin, "ordERS"), []string{"Orders-a", "Orders-b"})
	wantEqual(t, "the team's", pages(team, ""), []string{"Orders-b", "refunds-b"})
	wantEqual(t, "for one who may start any", pages(starter, ""), nil)
}

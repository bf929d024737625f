package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/service"
	"github.com/stepstead/stepstead/internal/store"
)

// checkCalls says where the doctor's own settings would send the calls of the stored machines. It calls nothing.
func (e *examination) checkCalls(ctx context.Context) Finding {
	const unreadable = "See that PostgreSQL is up."
	database, err := e.settings.Database()
	if err != nil || e.installation == "" || e.keyring == nil {
		return skipped("needs the store and the key")
	}
	s, err := store.Open(ctx, database, store.Options{Keyring: e.keyring, KeepKey: true})
	if err != nil {
		return failed(err, unreadable)
	}
	defer s.Close()
	ids, err := s.CurrentRevisionIDs(ctx)
	if err != nil {
		return failed(err, unreadable)
	}
	router, routes := service.NewRouter(e.settings), map[string]bool{}
	var refused []string
	read := 0
	for _, id := range ids {
		r, err := s.Revision(ctx, id)
		if err == nil {
			r, err = s.Unseal(ctx, r)
		}
		if err != nil {
			continue // its key may be one that only its role can use
		}
		read++
		for _, route := range router.Routes(r.Definition) {
			routes[wire.CallRoute{Kind: string(route.Kind), Name: route.Name, To: route.To}.String()] = true
		}
		if _, diagnostics := asl.Compile(r.Definition, asl.Options{CheckTask: router.CheckTask}); diagnostics.Err() != nil {
			refused = append(refused, r.MachineName)
		}
	}
	finding := passed("read %d of %d state machines", read, len(ids))
	if finding.Lines = slices.Sorted(maps.Keys(routes)); len(refused) > 0 {
		finding.Status, finding.Remedy = Warning, "Run `stepstead validate --config` on their definitions, and map what it names."
		finding.Detail += fmt.Sprintf("; these settings would fail calls of %s", strings.Join(refused, ", "))
	}
	return finding
}

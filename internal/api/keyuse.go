package api

import (
	"context"
	"sync"
	"time"

	"github.com/stepstead/stepstead/internal/store"
)

// keyUses holds when access keys were last used until that is saved, so that no request needs a write for it.
type keyUses struct{ unsaved sync.Map } // of a time.Time by the key's id

func (u *keyUses) note(keyID string, at time.Time) {
	if keyID != "" {
		u.unsaved.Store(keyID, at)
	}
}

// SaveKeyUses stores when each access key was last used. It writes nothing if none has been since the last call.
func (s *Server) SaveKeyUses(ctx context.Context) error {
	uses := map[string]time.Time{}
	for id, at := range s.keyUses.unsaved.Range {
		uses[id.(string)] = at.(time.Time)
	}
	if len(uses) == 0 {
		return nil
	}
	if err := s.store.Write(ctx, func(tx *store.Tx) error { return tx.SaveKeyUses(uses) }); err != nil {
		return err
	}
	for id, at := range uses {
		s.keyUses.unsaved.CompareAndDelete(id, at)
	}
	return nil
}

package engine

import (
	"time"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/store"
)

// A Closure tells of an execution of either type that has just closed.
type Closure struct {
	ExecutionARN string
	Revision     *store.Revision
	// IsChild says that it was a Map Run's.
	IsChild bool
	// BeganAt is when it started, or was last redriven.
	BeganAt time.Time
	interp.Ending
}

func (x *execution) closure() Closure {
	c := Closure{ExecutionARN: x.record.ARN, Revision: x.record.Revision, IsChild: x.record.Origin.Child != nil, BeganAt: x.record.StartedAt, Ending: *x.Ending()}
	if x.record.Redrives > 0 {
		c.BeganAt = x.record.RedrivenAt
	}
	return c
}

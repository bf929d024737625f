package store

import (
	"math/rand/v2"
	"time"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/asl/value"
)

// A Start asks for a new execution.
type Start struct {
	Revision             *Revision
	ARN, Name            string
	VersionARN, AliasARN string
	Input                string // valid JSON
	TraceHeader          string
	TestCase             string // of the mock file
	Limits               interp.Limits
	Child                *Lineage // nil unless a Map Run asks
	Processor            string   // the Map whose ItemProcessor alone it runs, if it is the rerun of a child
	StartedBy            string   // the ARN of the execution whose Task state asks, if one does
	Cause                Cause

	// ParsedInput, if not nil, spares an execution that runs in this process from parsing its Input again.
	ParsedInput *value.Doc
}

// A Cause is the firing of a trigger that led to an execution or a delivery.
type Cause struct {
	// TriggerARN is empty for an execution that no trigger started itself.
	TriggerARN string `json:"triggerArn,omitzero"`
	// ID is the same whenever that firing is repeated: an event's or a message's id, or a scheduled time.
	ID string `json:"id,omitzero"`
	// Depth counts the rules that have fired one because of another.
	Depth int `json:"depth,omitzero"`
}

// NewStart returns a Start that has the revision which a machine, a version or an
// alias now stands for. It gives ErrMachineDeleting for a machine that takes no new work.
func (q Reader) NewStart(named arn.ARN) (start Start, err error) {
	s := q.store
	m, err := s.machine(q.querier, machineByARN, named.With(arn.StateMachine, "").String())
	var route Route
	switch {
	case err != nil:
		return start, err
	case m.Status != Active:
		return start, ErrMachineDeleting
	case named.Qualifier() == "":
		return Start{Revision: m.Revision}, nil
	case named.IsAlias():
		alias, err := s.alias(q.querier, m.ID, named.Qualifier())
		if err != nil {
			return start, err
		}
		route, start.AliasARN = alias.Route(rand.IntN(TotalWeight)), named.String()
	default:
		version, err := s.version(q.querier, m.ID, `number = $2`, named.Version())
		if err != nil {
			return start, err
		}
		route = Route{Version: version.Number, RevisionID: version.RevisionID}
	}
	start.VersionARN = named.WithVersion(route.Version).String()
	start.Revision, err = s.revision(q.querier, route.RevisionID)
	return start, err
}

// Info returns what the interpreter is to know of the start.
func (s *Start) Info(at time.Time) interp.Info {
	info := interp.Info{
		ARN: s.ARN, Name: s.Name, VersionARN: s.VersionARN, AliasARN: s.AliasARN,
		MachineARN: s.Revision.MachineARN, MachineName: s.Revision.MachineName, RoleARN: s.Revision.RoleARN, Region: s.Revision.Region,
		Input: s.ParsedInput, StartedAt: at, Limits: s.Limits, Traced: s.Revision.Tracing, TraceHeader: s.TraceHeader, Processor: s.Processor,
		TriggerDepth: s.Cause.Depth,
	}
	if info.Input == nil {
		info.Input = value.TrustedDoc(s.Input)
	}
	if child := s.Child; child != nil {
		info.Processor = child.State
		info.MachineARN, info.MachineName = labelled(info.MachineARN, child.Label), labelled(info.MachineName, child.Label)
	}
	return info
}

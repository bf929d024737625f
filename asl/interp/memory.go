package interp

import (
	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/value"
)

const (
	// MinMemory is the least that [Execution.Memory] returns, and the unit by which it changes.
	MinMemory = 16 << 10

	// What these take apart from their data.
	strandBytes, entryBytes = 1 << 10, 64
	// smallDocBytes is the size below which parsing a Doc again costs next to nothing.
	smallDocBytes = 4 << 10
)

// memoryUse estimates the memory of an execution. Its data may be text or parsed, and shared or not, so only
// walking it gives a fair figure. Between walks, everything that it takes in is assumed to add to that figure.
type memoryUse struct {
	meter value.Meter
	// measured is what the last walk found, when the execution's data was of dataBytes in so many docs.
	measured, dataBytes, docs int
	added                     int

	reserved int
	// refusal is the error of World.ReserveMemory in this step.
	refusal error
}

// Memory returns about how many bytes the execution holds.
func (x *Execution) Memory() int {
	return ((x.memory.measured+x.memory.added+x.recording.memory())/MinMemory + 1) * MinMemory
}

// Allocate is told of the memory that an expression takes.
func (sc *scope) Allocate(bytes int) bool {
	sc.x.memory.added += bytes
	return sc.x.reserveMemory()
}

func (x *Execution) takeIn(doc *value.Doc) { x.memory.added += entryBytes + size(doc) }

// reserveMemory tells the driver of a change in the execution's memory, and reports whether it may go on.
func (x *Execution) reserveMemory() bool {
	m := &x.memory
	if bytes := x.Memory(); bytes != max(m.reserved, MinMemory) && m.refusal == nil && x.World.ReserveMemory != nil {
		if m.refusal = x.World.ReserveMemory(bytes); m.refusal != nil {
			x.updateTime() // the driver may have waited until the execution's deadline
		}
		m.reserved = bytes
	}
	return m.refusal == nil
}

// checkMemory comes between moves, and reports whether the execution is still running.
func (x *Execution) checkMemory() bool {
	if x.End != nil || x.World.ReserveMemory == nil {
		return x.End == nil
	}
	if x.measureMemoryIfStale(); !x.reserveMemory() {
		x.failExecution(x.memoryFailure(), "", 0)
	}
	return x.End == nil
}

// measureMemoryIfStale puts a walk off in proportion to its cost.
func (x *Execution) measureMemoryIfStale() {
	m := &x.memory
	grew := m.added > max(2*MinMemory, m.measured/16, min(m.docs*smallDocBytes, 16<<20))
	shrank := m.measured > 2*MinMemory && x.heldBytes+x.variableBytes < m.dataBytes/2
	if grew || shrank {
		x.measureMemory()
	}
}

func (x *Execution) memoryFailure() *asl.Failure {
	return asl.NewFailure(asl.ErrorRuntime, x.memory.refusal.Error())
}

func (x *Execution) measureMemory() {
	m := &x.memory
	m.meter.Restart()
	m.measured, m.added, m.docs, m.dataBytes = 0, 0, 0, x.heldBytes+x.variableBytes
	count := func(docs ...*value.Doc) {
		for _, doc := range docs {
			if doc == nil {
				continue
			}
			if doc.Size() < smallDocBytes {
				doc.Detach()
			}
			m.measured, m.docs = m.measured+entryBytes+m.meter.Doc(doc), m.docs+1
		}
	}
	count(x.info.Input)
	for s := range x.root.tree {
		m.measured += strandBytes
		count(s.Input, s.itemInput)
		for _, variable := range s.variables {
			count(variable)
		}
		if a := s.Attempt; a != nil {
			count(a.Parameters, a.Submitted)
		}
		if d := s.Distribution; d != nil {
			m.measured += m.meter.Doc(d.Items)
		}
		if f := s.FanOut; f != nil {
			m.measured += m.meter.Doc(f.Data)
			for _, result := range f.results {
				result.Detach() // it is not read until the fan-out ends
				count(result)
			}
		}
	}
}

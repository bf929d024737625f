package interp

import (
	"fmt"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/value"
)

// recordNext records an event that links to the strand's last one, and returns its id.
func (x *Execution) recordNext(s *strand, eventType EventType, details Details) int64 {
	s.Last = x.record(&Event{Type: eventType, PreviousID: s.Last, State: s.State, Details: details})
	x.journal.touch(s)
	return s.Last
}

// record adds an event to the history and returns its id. The last id is reserved
// for the event that closes the execution. When only that id is left, record fails
// the execution, and the rest of the step records nothing.
func (x *Execution) record(event *Event) int64 {
	if x.historyFull() {
		cause := fmt.Sprintf("The execution reached the maximum number of history events (%d).", x.info.Limits.History())
		x.failExecution(asl.NewFailure(asl.ErrorRuntime, cause), event.State, event.PreviousID)
	}
	if x.End == nil {
		x.append(event)
	}
	return x.LastEvent
}

// skipEvent uses up an event id without building the event, if no history is kept. It reports whether it did.
func (x *Execution) skipEvent(s *strand) bool {
	if x.World.History || x.historyFull() || x.End != nil {
		return false
	}
	x.LastEvent++
	s.Last = x.LastEvent
	x.journal.touch(s)
	return true
}

// historyFull reports whether there is room for no more than the closing event.
func (x *Execution) historyFull() bool {
	return !x.info.Express && x.LastEvent >= x.info.Limits.History()-1
}

func (x *Execution) append(event *Event) {
	x.LastEvent++
	if x.World.History {
		event.ID, event.Time = x.LastEvent, x.Time
		x.step.bytes += event.DataBytes()
		x.journal.add(event)
	}
}

// text returns data for an event. If no history is kept, the data is not formatted.
func (x *Execution) text(doc *value.Doc) string {
	if !x.World.History {
		return ""
	}
	return doc.Text()
}

func failureDetails(failure *asl.Failure) Details {
	if failure == nil {
		return Details{}
	}
	return Details{Error: failure.Name, Cause: failure.Cause}
}

// Failure returns the error and the cause in an event's details.
func (d *Details) Failure() *asl.Failure { return &asl.Failure{Name: d.Error, Cause: d.Cause} }

// NewEvents returns the events that the next [Execution.Flush] will. They are read only.
func (x *Execution) NewEvents() []Event { return x.journal.events }

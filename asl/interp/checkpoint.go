package interp

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/stepstead/stepstead/asl/value"
)

// Format is the version of the checkpoints that this package writes.
const Format = 1

// ErrNewerFormat reports checkpoints that only a later release can read.
var ErrNewerFormat = errors.New("the execution was checkpointed by a newer release")

// A Checkpoint is one separately stored piece of an execution: a strand, a
// variable, or the result of a branch or item. A step rewrites only the pieces
// that it changed.
type Checkpoint struct {
	Key  string
	Data []byte

	// The rest describes a strand, for a store to index. Restore ignores it.
	State string
	// Queue is the ARN of the activity whose workers may Take the strand's attempt, or what [Execution.Enqueue] was given.
	Queue  string
	Strand StrandID
	// DueAt is as [Execution.DueAt] gives it.
	DueAt time.Time
}

// CheckpointKey returns the key of the strand's own checkpoint.
func (id StrandID) CheckpointKey() string { return slot{kind: strandSlot, strand: id}.key() }

// Changes is what has happened since the last Flush.
type Changes struct {
	Events []Event
	// Abandoned lists the submitted .sync jobs that no task waits for any longer.
	Abandoned []Job
	// Unanswered lists the other calls whose tasks were given up before a reply, or a token's answer, came.
	Unanswered []Job
	// MapRuns lists, in order, the Map Runs to start, stop or resume.
	MapRuns []MapRunChange

	// Header, Put and Delete bring the stored checkpoints up to date.
	Header []byte
	Put    []Checkpoint
	Delete []string
}

// Empty reports whether there is nothing to commit.
func (c *Changes) Empty() bool {
	return len(c.Events) == 0 && len(c.Abandoned) == 0 && len(c.MapRuns) == 0 && len(c.Put) == 0 && len(c.Delete) == 0
}

// A slot is the key of a checkpoint, in its parts.
type slot struct {
	kind   slotKind
	strand StrandID // for a result, Lane is the index of the branch or item
	name   string   // of a variable
}

type slotKind byte

const (
	strandSlot   slotKind = 's'
	variableSlot slotKind = 'v'
	resultSlot   slotKind = 'r'
	failureSlot  slotKind = 'f' // the result of an item whose failure was tolerated

	// A large input and large parameters are kept apart from their strand, which a claim or a heartbeat rewrites.
	inputSlot      slotKind = 'i'
	parametersSlot slotKind = 'p'
)

const largeBytes = 2 << 10

func (f *fanOut) resultSlot(index int) slot {
	if f.failed[index] {
		return slot{kind: failureSlot, strand: StrandID{f.ID, index}}
	}
	return slot{kind: resultSlot, strand: StrandID{f.ID, index}}
}

func (s slot) key() string { return string(s.kind) + " " + s.strand.String() + " " + s.name }

func parseSlot(key string) (slot, error) {
	kind, rest, _ := strings.Cut(key, " ")
	id, name, _ := strings.Cut(rest, " ")
	fanOutText, laneText, _ := strings.Cut(id, ".")
	fanOut, fanOutErr := strconv.ParseInt(fanOutText, 10, 64)
	lane, laneErr := strconv.Atoi(laneText)
	if len(kind) != 1 || fanOutErr != nil || laneErr != nil {
		return slot{}, errors.New("its key is malformed")
	}
	return slot{kind: slotKind(kind[0]), strand: StrandID{fanOut, lane}, name: name}, nil
}

// journal collects the changes that Flush hands over.
type journal struct {
	events           []Event
	jobs, unanswered []Job
	mapRuns          []MapRunChange
	strands          []*strand
	docs             map[slot]*value.Doc // nil: delete

	// stored is what the store holds, so that Flush skips needless writes and deletes.
	stored map[slot]*value.Doc // nil for a strand
	// expectedEvents is how many events to allocate for, judged by the last Flush.
	expectedEvents int
}

func (j *journal) add(event *Event) {
	// Events are large, and append would grow a long list of them by only a quarter at a time.
	if len(j.events) == cap(j.events) {
		j.events = slices.Grow(j.events, max(2*len(j.events), j.expectedEvents))
	}
	j.events = append(j.events, *event)
}

func (j *journal) touch(s *strand) {
	if !s.touched {
		s.touched = true
		j.strands = append(j.strands, s)
	}
}

func (x *Execution) write(place slot, doc *value.Doc) {
	if !x.World.Checkpoints {
		return
	}
	if _, isStored := x.journal.stored[place]; doc == nil && !isStored {
		delete(x.journal.docs, place)
		return
	}
	if x.journal.docs == nil {
		x.journal.docs = map[slot]*value.Doc{}
	}
	x.journal.docs[place] = doc
}

// CheckpointCount returns how many checkpoints the execution had at its last Flush.
func (x *Execution) CheckpointCount() int { return len(x.journal.stored) }

// Text that came from outside may hold bytes that are not UTF-8. They must not block a commit.
var lenient = jsontext.AllowInvalidUTF8(true)

// Flush returns the changes since the last Flush.
func (x *Execution) Flush() (Changes, error) {
	j := &x.journal
	changes := Changes{Events: j.events, Abandoned: j.jobs, Unanswered: j.unanswered, MapRuns: j.mapRuns}
	var err error
	if x.World.Checkpoints {
		err = x.checkpoint(&changes)
	}
	x.updateDueIndex()
	for _, s := range j.strands {
		s.touched = false
	}
	*j = journal{stored: j.stored, expectedEvents: len(j.events) + len(j.events)/8}
	x.evaluating = scope{} // lets the garbage collector free the last evaluation's data
	return changes, err
}

func (x *Execution) checkpoint(changes *Changes) (err error) {
	j := &x.journal
	if j.stored == nil {
		j.stored = map[slot]*value.Doc{}
	}
	for _, s := range j.strands {
		place := slot{kind: strandSlot, strand: s.ID}
		if !s.dropped {
			data, err := json.Marshal(x.withoutLargeData(s), lenient)
			if err != nil {
				return fmt.Errorf("checkpoint strand %s: %w", s.ID, err)
			}
			j.stored[place] = nil
			changes.Put = append(changes.Put, Checkpoint{Key: place.key(), Data: data, State: s.State, Queue: x.queueOf(s), Strand: s.ID, DueAt: x.DueAt(s.ID)})
		} else if successor := x.strand(s.ID); successor == nil || successor.dropped {
			for _, kind := range [...]slotKind{strandSlot, inputSlot, parametersSlot} {
				x.write(slot{kind: kind, strand: s.ID}, nil)
			}
		}
	}
	for place, doc := range j.docs {
		switch old, isStored := j.stored[place]; {
		case doc == nil:
			delete(j.stored, place)
			changes.Delete = append(changes.Delete, place.key())
		case !isStored || old.Text() != doc.Text():
			j.stored[place] = doc
			changes.Put = append(changes.Put, Checkpoint{Key: place.key(), Data: []byte(doc.Text())})
		}
	}
	changes.Header, err = json.Marshal(&x.header, lenient)
	return err
}

// withoutLargeData returns a strand as it is stored. Large parameters that are
// just the input are not stored twice.
func (x *Execution) withoutLargeData(s *strand) *strand {
	stored := *s
	var input, parameters *value.Doc
	if size(s.Input) >= largeBytes {
		input, stored.Input = s.Input, nil
	}
	if a := s.Attempt; a != nil && size(a.Parameters) >= largeBytes {
		stored.Attempt = new(*a)
		if stored.Attempt.Parameters = nil; a.Parameters != s.Input {
			parameters = a.Parameters
		}
	}
	x.write(slot{kind: inputSlot, strand: s.ID}, input)
	x.write(slot{kind: parametersSlot, strand: s.ID}, parameters)
	return &stored
}

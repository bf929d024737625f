package store

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/stepstead/stepstead/asl/interp"
)

// A row of events is full at either of these. A row per event would cost too many
// inserts, and a very large row would make a page of history slow.
const (
	eventRowEvents = 100
	eventRowBytes  = 1 << 20
)

// An eventRow holds consecutive events, a line of JSON each, and then their data.
// A task's result is also its state's output and the next state's input, so each
// text is kept once, unescaped and after a NUL, and an event holds its number, or else a [textRef].
type eventRow struct {
	lines []string
	texts []string
	size  int
	// earlier has the texts that this row was given and that other rows hold.
	earlier []earlierText
}

type earlierText struct {
	text string
	textRef
}

func dataFields(event *interp.Event) [3]*string {
	return [...]*string{&event.Details.Input, &event.Details.Output, &event.Details.Parameters}
}

func (r *eventRow) add(event interp.Event, recent *recentTexts) error {
	for _, field := range dataFields(&event) {
		if *field != "" {
			*field = r.place(*field, event.ID, recent)
		}
	}
	line, err := json.Marshal(&event, lenient)
	r.lines, r.size = append(r.lines, string(line)), r.size+len(line)
	return err
}

// place returns what an event holds for a text.
func (r *eventRow) place(text string, eventID int64, recent *recentTexts) string {
	if number := slices.Index(r.texts, text); number >= 0 {
		return strconv.Itoa(number)
	}
	if i := slices.IndexFunc(r.earlier, func(e earlierText) bool { return e.text == text }); i >= 0 {
		return r.earlier[i].String() // which spares a digest
	}
	at, isEarlier := recent.find(text, textRef{eventID, len(r.texts), len(text)})
	if isEarlier {
		r.earlier = append(r.earlier, earlierText{text, at})
		return at.String()
	}
	r.texts, r.size = append(r.texts, text), r.size+len(text)
	return strconv.Itoa(at.number)
}

func (r *eventRow) full() bool { return len(r.lines) >= eventRowEvents || r.size >= eventRowBytes }

func (r *eventRow) encode() []byte {
	data := bytes.NewBuffer(make([]byte, 0, r.size+len(r.lines)+len(r.texts)))
	data.WriteString(strings.Join(r.lines, "\n"))
	for _, text := range r.texts {
		data.WriteByte(0)
		data.WriteString(text)
	}
	return data.Bytes()
}

func decodeEventRow(data []byte) eventRow {
	parts := strings.Split(string(data), "\x00")
	return eventRow{lines: strings.Split(parts[0], "\n"), texts: parts[1:]}
}

// event returns the row's i-th event and about how many bytes it holds. It adds to earlier what other rows hold.
func (r *eventRow) event(i, inPage int, earlier earlierTexts) (event interp.Event, size int, err error) {
	if err := json.Unmarshal([]byte(r.lines[i]), &event); err != nil {
		return event, 0, err
	}
	size = len(r.lines[i])
	for f, field := range dataFields(&event) {
		if *field == "" {
			continue
		}
		if number, err := strconv.Atoi(*field); err == nil && number >= 0 && number < len(r.texts) {
			*field = r.texts[number]
			size += len(*field)
		} else if ref, err := parseTextRef(*field); err == nil {
			earlier[ref], size = append(earlier[ref], fieldOfPage{inPage, f}), size+ref.size
		} else {
			return event, 0, fmt.Errorf("event %d has lost its data", event.ID)
		}
	}
	return event, size, nil
}

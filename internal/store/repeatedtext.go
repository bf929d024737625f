package store

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/stepstead/stepstead/asl/interp"
)

// A loop often passes one large payload on unchanged. An event then refers to the earlier row that has the text.
const (
	leastRepeatedBytes = 16 << 10
	rememberedTexts    = 16
)

// A textRef says where an earlier row has a text.
type textRef struct {
	// eventID is that of an event in the row.
	eventID      int64
	number, size int
}

const textRefFormat = "%d.%d.%d"

func (r textRef) String() string { return fmt.Sprintf(textRefFormat, r.eventID, r.number, r.size) }

func parseTextRef(text string) (r textRef, err error) {
	_, err = fmt.Sscanf(text, textRefFormat, &r.eventID, &r.number, &r.size)
	return r, err
}

// recentTexts are the large texts that this process has last written or referred to in one execution's history.
type recentTexts []recentText

type recentText struct {
	digest [sha256.Size]byte
	textRef
}

// find returns where a text is, and whether that is elsewhere than the place that it would otherwise get.
func (texts *recentTexts) find(text string, otherwise textRef) (at textRef, isEarlier bool) {
	if len(text) < leastRepeatedBytes {
		return otherwise, false
	}
	found := recentText{sha256.Sum256([]byte(text)), otherwise}
	if i := slices.IndexFunc(*texts, func(t recentText) bool { return t.digest == found.digest }); i >= 0 {
		found = (*texts)[i]
		*texts = slices.Delete(*texts, i, i+1)
	}
	*texts = append((*texts)[max(len(*texts)+1-rememberedTexts, 0):], found)
	return found.textRef, found.textRef != otherwise
}

// earlierTexts are the fields of a page's events that still have to be read from earlier rows.
type earlierTexts map[textRef][]fieldOfPage

type fieldOfPage struct{ event, field int }

func (fields earlierTexts) readInto(page []interp.Event, q querier, key key, executionID string) error {
	for ref, waiting := range fields {
		var lastID int64
		var sealed []byte
		if err := q.row(eventsFrom, executionID, ref.eventID, 1).Scan(&lastID, &sealed); err != nil {
			return err
		}
		data, err := key.cell(eventData, executionID, lastID).open(sealed)
		if err != nil {
			return err
		}
		texts := decodeEventRow(data).texts
		if ref.number < 0 || ref.number >= len(texts) || len(texts[ref.number]) != ref.size {
			return fmt.Errorf("event %d has lost its data", ref.eventID)
		}
		text := strings.Clone(texts[ref.number]) // which lets go of the row
		for _, at := range waiting {
			*dataFields(&page[at.event])[at.field] = text
		}
	}
	return nil
}

package engine

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	// excerptBytes is how much of an input or an output the runtime's history shows, and causeBytes of an error's cause.
	excerptBytes, causeBytes = 2048, 1024
	// briefBytes replaces both for a request that is [Request.Brief].
	briefBytes = 200
)

// An Excerpt is JSON text that is encoded as it is, so that the Web UI shows it as JSON.
type Excerpt string

// MarshalJSON returns the text.
func (e Excerpt) MarshalJSON() ([]byte, error) { return []byte(e), nil }

// UnmarshalJSON keeps the text.
func (e *Excerpt) UnmarshalJSON(text []byte) error {
	*e = Excerpt(text)
	return nil
}

// excerpt returns JSON text of about the limit at most. What does not fit is replaced by a string that says so.
func excerpt(text string, limit int) Excerpt {
	// The runtime's encoder takes six bytes for each of these characters.
	if len(text) <= limit && !strings.ContainsAny(text, "<>&") {
		return Excerpt(text)
	}
	var out bytes.Buffer
	lenient := jsontext.AllowInvalidUTF8(true)
	decoder := jsontext.NewDecoder(strings.NewReader(text[:min(len(text), limit)]), lenient, jsontext.AllowDuplicateNames(true))
	encoder := jsontext.NewEncoder(&out, decoder.Options())
	for read := 0; ; {
		token, err := decoder.ReadToken()
		end := int(decoder.InputOffset())
		limit -= 5 * (strings.Count(text[read:end], "<") + strings.Count(text[read:end], ">") + strings.Count(text[read:end], "&"))
		if err != nil || end > limit || (end == limit && end < len(text)) { // a number may go on past the limit
			break
		}
		if read, _ = end, encoder.WriteToken(token); encoder.StackDepth() == 0 {
			return Excerpt(text)
		}
	}
	// No write can fail: each token is one that the encoder's state calls for.
	if kind, tokens := encoder.StackIndex(encoder.StackDepth()); kind == '{' && tokens%2 == 0 {
		_ = encoder.WriteToken(jsontext.String("…"))
	}
	_ = encoder.WriteToken(jsontext.String(fmt.Sprintf("… cut here, of %d bytes", len(text))))
	for encoder.StackDepth() > 0 {
		if kind, _ := encoder.StackIndex(encoder.StackDepth()); kind == '{' {
			_ = encoder.WriteToken(jsontext.EndObject)
		} else {
			_ = encoder.WriteToken(jsontext.EndArray)
		}
	}
	return Excerpt(bytes.TrimSpace(out.Bytes()))
}

// shorten cuts plain text.
func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

package value

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Explain words the commonest mistakes in text as Jackson, AWS's parser, does. It
// also returns the span at fault, which is empty unless that is a whole word.
func (e *SyntaxError) Explain(text string) (message string, start, end int) {
	message = e.Err.Error()
	if !strings.Contains(message, "in literal") && !strings.Contains(message, "at start of") {
		return message, e.Offset, e.Offset
	}
	const aValue = "(JSON String, Number, Array, Object or token 'null', 'true' or 'false')"
	isWord := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' || r == '$' }
	at := e.Offset
	// For a comma before a closing bracket, the decoder blames the comma and Jackson the bracket.
	if rest := strings.TrimLeft(strings.TrimPrefix(text[at:], ","), " \t\r\n"); strings.IndexAny(rest, "}]") == 0 {
		at = len(text) - len(rest)
	}
	start = len(strings.TrimRightFunc(text[:at], isWord))
	end = len(text) - len(strings.TrimLeftFunc(text[at:], isWord))
	character, _ := utf8.DecodeRuneInString(text[start:])
	unexpected := fmt.Sprintf("Unexpected character ('%c' (code %d)): ", character, character)

	switch {
	case awaitsMemberName(text[:start]):
		return unexpected + "was expecting double-quote to start field name", start, start
	case start < end:
		return fmt.Sprintf("Unrecognized token '%.256s': was expecting %s", text[start:end], aValue), start, end
	default:
		return unexpected + "expected a valid value " + aValue, start, start
	}
}

// awaitsMemberName reports whether the beginning of a JSON text stops where a member's name is due.
func awaitsMemberName(beginning string) bool {
	const member = `"":0`
	_, err := Parse(beginning + member + "!")
	syntax, ok := errors.AsType[*SyntaxError](err)
	return ok && syntax.Offset == len(beginning)+len(member)
}

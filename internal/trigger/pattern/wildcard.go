package pattern

import (
	"errors"
	"fmt"
	"strings"
)

// A wildcard is the texts before, between and after its stars.
type wildcard []string

// maxComplexity lies between what AWS was seen to accept, 7, and to refuse, 11.
const maxComplexity = 10

func parseWildcard(text string) (wildcard, error) {
	var w wildcard
	var part []byte
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '*':
			if len(w) > 0 && len(part) == 0 {
				return nil, fmt.Errorf("Consecutive wildcard characters at pos %d", i)
			}
			w, part = append(w, string(part)), nil
			continue
		case '\\':
			if i++; i == len(text) || text[i] != '*' && text[i] != '\\' {
				return nil, fmt.Errorf("Invalid escape character at pos %d", i)
			}
		}
		part = append(part, text[i])
	}
	if w = append(w, string(part)); w.tooComplex() {
		return nil, errors.New("Rule is too complex - try using fewer wildcard characters or fewer repeating character sequences after a wildcard character")
	}
	return w, nil
}

// tooComplex applies AWS's measure: how many prefixes of the wildcard can match one text at once.
// That is most when every star has been passed, and the text ends with the beginning of some part.
func (w wildcard) tooComplex() bool {
	stars := len(w) - 1
	for _, part := range w[1:] {
		for end := 1; end <= len(part); end++ {
			matching := stars
			for _, other := range w[1:] {
				for n := 1; n <= min(end, len(other)); n++ {
					if part[end-n:end] == other[:n] {
						matching++
					}
				}
			}
			if matching > maxComplexity {
				return true
			}
		}
	}
	return false
}

func (w wildcard) test() test {
	first, last := w[0], w[len(w)-1]
	switch {
	case len(w) == 1:
		return equals(value{kindString, first})
	case len(last) > len(first):
		return stringTest(value{kindSuffix, last}, w.matches)
	default:
		return stringTest(value{kindPrefix, first}, w.matches)
	}
}

func (w wildcard) matches(text string) bool {
	text, found := strings.CutPrefix(text, w[0])
	for i := 1; found && i < len(w)-1; i++ {
		_, text, found = strings.Cut(text, w[i])
	}
	return found && strings.HasSuffix(text, w[len(w)-1])
}

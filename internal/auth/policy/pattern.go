package policy

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// A pattern is text in which negative runes stand for wildcards and policy variables.
type pattern []rune

const (
	anyRun rune = -1 - iota
	anyOne
	firstVariable // and on down, in the order of suppliedKeys
)

// arnFields is how many parts an ARN has. The last may hold colons of its own.
const arnFields = 6

func parsePattern(text string, wildcards bool) (pattern, error) {
	var p pattern
	for text != "" {
		if rest, isVariable := strings.CutPrefix(text, "${"); isVariable {
			name, rest, closed := strings.Cut(rest, "}")
			key := keyIndex(name)
			switch {
			case closed && (name == "*" || name == "?" || name == "$"):
				p = append(p, rune(name[0]))
			case closed && key >= 0:
				p = append(p, firstVariable-rune(key))
			default:
				return nil, fmt.Errorf("unknown policy variable %q", text[:len(text)-len(rest)])
			}
			text = rest
			continue
		}
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case wildcards && r == '*':
			r = anyRun
		case wildcards && r == '?':
			r = anyOne
		}
		p, text = append(p, r), text[size:]
	}
	return p, nil
}

// parseARNPattern refuses a pattern that no ARN could match.
func parseARNPattern(text string) (pattern, error) {
	p, err := parsePattern(text, true)
	if err != nil || p.isEverything() || (len(p) == 1 && isVariable(p[0])) {
		return p, err
	}
	if !strings.HasPrefix(text, "arn:") || (p.colons() < arnFields-1 && p[len(p)-1] != anyRun) {
		return nil, fmt.Errorf("%q must be * or an ARN, arn:partition:service:region:account:resource", text)
	}
	return p, nil
}

// MatchARN reports whether an ARN fits a pattern such as a statement's Resource has.
func MatchARN(arnPattern, arn string) bool {
	p, err := parseARNPattern(arnPattern)
	return err == nil && p.matchesARN(arn)
}

// A Wildcard is a pattern as StringLike takes it, with no policy variable.
type Wildcard struct{ pattern pattern }

// ParseWildcard reads a pattern in which * stands for any text, and ? for any character.
func ParseWildcard(text string) (Wildcard, error) {
	p, err := parsePattern(text, true)
	if err == nil && slices.ContainsFunc(p, isVariable) {
		err = fmt.Errorf("%q cannot have a policy variable", text)
	}
	return Wildcard{p}, err
}

// Matches reports whether the whole text fits.
func (w Wildcard) Matches(text string) bool { return w.pattern.matches(text) }

func keyIndex(name string) int {
	return slices.IndexFunc(suppliedKeys, func(key string) bool { return strings.EqualFold(key, name) })
}

func isVariable(r rune) bool { return r <= firstVariable }

func (p pattern) isEverything() bool { return len(p) == 1 && p[0] == anyRun }

func (p pattern) colons() (count int) {
	for _, r := range p {
		if r == ':' {
			count++
		}
	}
	return count
}

// bind puts in the values of variables, as plain text. A pattern with a variable
// that has no value matches nothing.
func (p pattern) bind(context map[string][]string) (bound pattern, ok bool) {
	if !slices.ContainsFunc(p, isVariable) {
		return p, true
	}
	for _, r := range p {
		if !isVariable(r) {
			bound = append(bound, r)
		} else if values := context[suppliedKeys[firstVariable-r]]; len(values) == 1 {
			bound = append(bound, []rune(values[0])...)
		} else {
			return nil, false
		}
	}
	return bound, true
}

// matches backtracks only to the latest star, so its time is linear in the text.
func (p pattern) matches(text string) bool {
	next, afterStar, retry := 0, -1, ""
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case next < len(p) && p[next] == anyRun:
			next++
			afterStar, retry = next, text
		case next < len(p) && (p[next] == r || p[next] == anyOne):
			next, text = next+1, text[size:]
		case afterStar >= 0:
			_, size = utf8.DecodeRuneInString(retry)
			retry = retry[size:]
			next, text = afterStar, retry
		default:
			return false
		}
	}
	return !slices.ContainsFunc(p[next:], func(r rune) bool { return r != anyRun })
}

// begins reports whether p matches something that begins with text.
func (p pattern) begins(text string) bool {
	if star := slices.Index(p, anyRun); star >= 0 {
		p = p[:star+1]
	}
	return p[:min(len(p), utf8.RuneCountInString(text))].matches(text)
}

func (p pattern) matchesARN(arn string) bool { return p.matchesFields(arn, pattern.matches) }

// matchesFields matches field by field, so that a star for the region cannot reach
// past the account. A star that ends the pattern matches all that follows.
func (p pattern) matchesFields(arn string, matchesLast func(pattern, string) bool) bool {
	for range arnFields - 1 {
		colon := slices.Index(p, ':')
		if colon < 0 {
			break
		}
		field, rest, ok := strings.Cut(arn, ":")
		if !ok || !p[:colon].matches(field) {
			return false
		}
		p, arn = p[colon+1:], rest
	}
	return matchesLast(p, arn)
}

package pattern

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"
)

// A test is one item of a field's list.
type test struct {
	passes func(value) bool
	key    value // what every value that passes is, begins with or ends with; zero if there is no such thing
}

func equals(want value) test {
	return test{func(v value) bool { return v == want }, want}
}

func stringTest(key value, passes func(string) bool) test {
	return test{func(v value) bool { return v.kind == kindString && passes(v.text) }, key}
}

// operator reads the operand of {"name": operand}, and adds the test to the condition.
func (p *parser) operator(name string, c *condition) (err error) {
	var t test
	switch {
	case name == "exists":
		kind := p.next().Kind()
		if kind == 'f' {
			c.mayBeAbsent = true
			return nil
		}
		if kind != 't' {
			return errors.New("exists match pattern must be either true or false.")
		}
		t.passes = func(value) bool { return true }
	case name == "numeric":
		t, err = p.numeric()
	case name == "anything-but":
		t, err = p.anythingBut()
	case (name == "prefix" || name == "suffix") && p.PeekKind() == '{':
		p.next()
		err = p.expression(func(inner string) error {
			operand := p.next()
			if inner != "equals-ignore-case" || operand.Kind() != '"' {
				return fmt.Errorf("%s match pattern must be a string, or equals-ignore-case with a string", name)
			}
			lower, err := textTest(name, strings.ToLower(operand.String()))
			t = stringTest(value{}, func(s string) bool { return lower.passes(value{kindString, strings.ToLower(s)}) })
			return err
		})
	default:
		operand := p.next()
		kind := operand.Kind()
		if t, err = textTest(name, operand.String()); kind != '"' && !errors.Is(err, errUnrecognized) {
			err = fmt.Errorf("%s match pattern must be a string", name)
		}
	}
	c.add(t)
	return err
}

var errUnrecognized = errors.New("Unrecognized match type")

// textTest makes the test of an operator whose operand is a string.
func textTest(name, operand string) (test, error) {
	switch name {
	case "exactly":
		return equals(value{kindString, operand}), nil
	case "prefix":
		return wildcard{operand, ""}.test(), nil
	case "suffix":
		return wildcard{"", operand}.test(), nil
	case "equals-ignore-case":
		return stringTest(foldedKey(operand), func(s string) bool { return strings.EqualFold(s, operand) }), nil
	case "wildcard":
		w, err := parseWildcard(operand)
		if err != nil {
			return test{}, err
		}
		return w.test(), nil
	case "cidr":
		network, err := netip.ParsePrefix(operand)
		if err != nil {
			return test{}, fmt.Errorf("Malformed CIDR %q: it must be an IP address, a '/' and a number of bits", operand)
		}
		if network.IsSingleIP() {
			return test{}, fmt.Errorf("CIDR mask bits must be < %d", network.Bits())
		}
		return stringTest(networkKey(network), func(s string) bool {
			address, err := netip.ParseAddr(s)
			return err == nil && network.Contains(address)
		}), nil
	}
	return test{}, fmt.Errorf("%w %s", errUnrecognized, name)
}

// anythingBut reads its operand. The test passes any other value, of whatever type.
func (p *parser) anythingBut() (test, error) {
	var excluded condition
	exclude := func(v value) error {
		if v.kind == kindLiteral {
			return errors.New("Value of anything-but must be an array or single string/number value.")
		}
		if len(excluded.tests) > 0 && excluded.tests[0].key.kind != v.kind {
			return errors.New("Inside anything but list, either all values are number or string, mixed type is not supported")
		}
		excluded.add(equals(v))
		return nil
	}
	excludeBy := func(name string) error {
		affix := name == "prefix" || name == "suffix"
		if !affix && name != "equals-ignore-case" && name != "wildcard" {
			return fmt.Errorf("Unsupported anything-but pattern: %s", name)
		}
		return p.oneOrList(func(v value) error {
			if v.kind != kindString {
				return fmt.Errorf("%s match pattern must be a string", name)
			}
			if affix && v.text == "" {
				return errors.New("Null prefix/suffix not allowed")
			}
			t, err := textTest(name, v.text)
			excluded.add(t)
			return err
		})
	}
	t := test{passes: func(v value) bool { return !excluded.accepts(v) }}
	if p.PeekKind() != '{' {
		return t, p.oneOrList(exclude)
	}
	p.next()
	return t, p.expression(excludeBy)
}

// oneOrList reads a value or a list of values. An object or an array in a value's place counts as a literal.
func (p *parser) oneOrList(each func(value) error) (err error) {
	if p.PeekKind() != '[' {
		return each(valueOf(p.next()))
	}
	if p.next(); p.PeekKind() == ']' {
		return errors.New("Empty arrays are not allowed")
	}
	for err == nil && p.more() {
		err = each(valueOf(p.next()))
	}
	return err
}

// numeric reads one comparison, or a lower bound and then an upper one.
func (p *parser) numeric() (test, error) {
	if p.next().Kind() != '[' {
		return test{}, errors.New("Value of numeric must be an array.")
	}
	low, high := math.Inf(-1), math.Inf(1) // both inclusive
	allowed := []string{"=", "<", "<=", ">", ">="}
	for more := true; more; more = p.more() {
		operator := p.next().String()
		if len(allowed) == 0 {
			return test{}, errors.New("Too many elements in numeric expression")
		}
		if !slices.Contains(allowed, operator) {
			return test{}, fmt.Errorf("Bad numeric range operator: %s", operator)
		}
		operand := valueOf(p.next())
		if operand.kind != kindNumber {
			return test{}, fmt.Errorf("Value of %s must be numeric", operator)
		}
		bound := operand.number()
		if operator[0] == '<' && bound <= low {
			return test{}, errors.New("Bottom must be less than top")
		}
		allowed = nil
		switch operator {
		case "=":
			low, high = bound, bound
		case "<":
			high = math.Nextafter(bound, low)
		case "<=":
			high = bound
		case ">":
			low, allowed = math.Nextafter(bound, high), []string{"<", "<="}
		case ">=":
			low, allowed = bound, []string{"<", "<="}
		}
	}
	return test{func(v value) bool { return v.kind == kindNumber && low <= v.number() && v.number() <= high }, rangeKey(low, high)}, nil
}

package template

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/authoring/outline"
	"github.com/stepstead/stepstead/internal/source"
)

func (s *stack) ref(at *node, name string) *node {
	if strings.HasPrefix(name, "AWS::") {
		return s.pseudoParameter(at, name)
	}
	if declared := s.section("Parameters")[name]; declared != nil {
		return s.once(at, name, func() *node { return s.parameter(at, name, declared) })
	}
	return s.getAtt(at, name, "")
}

// getAtt returns a resource's attribute or, for an empty one, what Ref gives.
func (s *stack) getAtt(at *node, id, attribute string) *node {
	if s.err != nil {
		return nil
	}
	r := s.resource(id)
	if r == nil {
		known := slices.AppendSeq(slices.Collect(maps.Keys(s.byID)), maps.Keys(s.section("Parameters")))
		slices.Sort(known)
		s.fail(at, "the template has no resource or parameter %q%s", id, outline.Suggest(id, known))
		return nil
	}
	return r.attribute(at, attribute)
}

func dotted(id, attribute string) string { return strings.TrimSuffix(id+"."+attribute, ".") }

func (r *resource) attribute(at *node, attribute string) *node {
	return r.once(at, dotted(r.id, attribute), func() *node {
		var v *node
		if text, ok := r.flag(attribute); ok {
			v = source.NewString(at.Position, text)
		} else if !r.exists() && len(r.unknowns) == 0 {
			r.fail(at, "%s is not created, since its condition is false", r.id)
		} else if v = r.knownAttribute(at, attribute); v == nil {
			key := dotted(r.prefix+r.id, attribute)
			if len(r.project.Stacks) > 1 { // another may have the same logical id
				key = r.result.Name + "/" + key
			}
			v = r.unknown(at, fmt.Sprintf("%s (%s)", key, r.kind), "resource", key)
		}
		if r.kind == roleType && attribute == "Arn" && v != nil {
			r.roles[v.Text] = r
		}
		return v
	})
}

// flag returns what --resource gives for an attribute.
func (r *resource) flag(attribute string) (string, bool) {
	key := dotted(r.prefix+r.id, attribute)
	if text, ok := r.given(r.result.Name + "/" + key); ok {
		return text, true
	}
	return r.given(key)
}

// knownAttribute returns nil for a value that only AWS knows.
func (r *resource) knownAttribute(at *node, attribute string) *node {
	literal := func(text string) *node { return source.NewString(at.Position, text) }
	if output, ok := strings.CutPrefix(attribute, "Outputs."); ok && r.isStack() {
		if r.child != nil {
			return r.child.output(at, output)
		}
		if deployed := r.describe(r.physicalID()); deployed != nil && deployed.Outputs[output] != "" {
			return literal(deployed.Outputs[output])
		}
		return nil
	}
	if r.kind == aliasType && (attribute == "" || attribute == "Arn") {
		machine, _ := r.routes()
		return literal(machine + ":" + r.aliasName())
	}

	t := resourceTypes[r.kind]
	pattern, isDerived := t.attributes[attribute]
	switch attribute {
	case "":
		pattern, isDerived = cmp.Or(t.ref, "{name}"), true
	case t.name:
		pattern, isDerived = "{name}", true
	}
	if !isDerived {
		if slices.Contains(t.echoed, attribute) {
			return r.resolve(r.property(attribute))
		}
		return nil
	}
	text, isGiven := r.givenAs(t, pattern)
	if !isGiven {
		if id := r.physicalID(); id != "" && attribute == "" {
			return literal(id)
		} else if id != "" {
			text, isGiven = r.convert(t, id, pattern), true
		}
	}
	switch {
	case isGiven:
		return literal(text)
	case t.name == "":
		return nil
	default:
		return literal(r.fill(r.withProperties(pattern), r.nameOf(t)))
	}
}

// givenAs derives a value from what --resource gives for another attribute, such as a name from an ARN.
func (r *resource) givenAs(t resourceType, pattern string) (string, bool) {
	if len(r.options.Resources) == 0 {
		return "", false
	}
	for _, attribute := range slices.Concat([]string{"", t.name}, slices.Sorted(maps.Keys(t.attributes))) {
		if text, ok := r.flag(attribute); ok {
			return r.convert(t, text, pattern), true
		}
	}
	return "", false
}

// convert fills a pattern from a resource's name, ARN or URL.
func (r *resource) convert(t resourceType, known, pattern string) string {
	for _, form := range slices.Concat([]string{t.ref}, slices.Sorted(maps.Values(t.attributes)), t.otherForms) {
		if name, at, ok := r.match(form, known); ok && form == pattern {
			return known
		} else if ok {
			return at.fill(r.withProperties(pattern), name)
		}
	}
	if strings.HasPrefix(known, "arn:") && strings.HasPrefix(pattern, "arn:") { // in a form that the table lacks
		return known
	}
	return r.fill(r.withProperties(pattern), known)
}

// nameOf returns the name in the template, or else a stable one.
func (r *resource) nameOf(t resourceType) string {
	if name := r.setting(t.name); name != "" {
		return name
	}
	name, ending := r.name+"-"+r.id, ""
	if t.fifo != "" && r.boolean(r.resolve(r.property(t.fifo))) {
		ending = ".fifo"
	}
	if t.lowerCase {
		name = strings.ToLower(name)
	}
	if longest := cmp.Or(t.longest, 255) - len(ending); len(name) > longest {
		hash := fmt.Sprintf("-%.4x", sha256.Sum256([]byte(name)))
		name = name[:longest-len(hash)] + hash
	}
	return name + ending
}

// withProperties fills the parts of a pattern that come from the resource's other properties.
func (r *resource) withProperties(pattern string) string {
	return propertyField.ReplaceAllStringFunc(pattern, func(field string) string {
		switch property := strings.Trim(field, "{}"); property {
		case "Path":
			return cmp.Or(r.setting(property), "/")
		case "GroupName":
			return cmp.Or(r.setting(property), "default")
		case "FunctionName": // a name or an ARN
			name := r.setting(property)
			return strings.TrimPrefix(cmp.Or(arn.Of(name).Resource, name), "function:")
		default: // EventBusName, which a rule on the default bus leaves out
			bus := r.setting(property)
			if bus = strings.TrimPrefix(cmp.Or(arn.Of(bus).Resource, bus), "event-bus/"); bus == "" || bus == "default" {
				return ""
			}
			return bus + "/"
		}
	})
}

// target returns the resource that a node refers to, if it does nothing else.
func (s *stack) target(n *node) *resource {
	switch name, argument := functionOf(s.choose(n)); name {
	case "Ref":
		return s.resource(textOf(argument))
	case "Fn::GetAtt":
		id, _ := s.attributeName(argument)
		return s.resource(id)
	case "Fn::Sub":
		if groups := subVariable.FindStringSubmatch(textOf(argument)); groups != nil && groups[0] == argument.Text {
			id, _, _ := strings.Cut(groups[1], ".")
			return s.resource(id)
		}
	}
	return nil
}

// referredTo returns a resource of a type that a node refers to anywhere within it, or nil.
func (s *stack) referredTo(n *node, kind string) *resource {
	if n == nil {
		return nil
	}
	ids := []string{n.Text}
	for _, groups := range subVariable.FindAllStringSubmatch(n.Text, -1) {
		ids = append(ids, groups[1])
	}
	for _, id := range ids {
		if r := s.byID[strings.Split(id, ".")[0]]; r != nil && r.kind == kind {
			return r
		}
	}
	for _, e := range n.Entries {
		if r := s.referredTo(e.Value, kind); r != nil {
			return r
		}
	}
	return nil
}

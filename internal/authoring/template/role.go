package template

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/stepstead/stepstead/internal/auth/policy"
	"github.com/stepstead/stepstead/internal/source"
)

// A rolePolicy gathers the statements of all of a role's policies.
type rolePolicy struct {
	*loader
	statements, omitted []string
}

// roleDeclaration returns the declaration of an AWS::IAM::Role.
func (r *resource) roleDeclaration(arn string) (Role, error) {
	p := &rolePolicy{loader: r.loader}
	err := r.require(func() {
		if r.owner != nil {
			p.addSAMPolicies(r.owner)
		}
		for _, inline := range r.elements(r.property("Policies")) {
			p.addDocument(r.resolve(r.choose(inline).Get("PolicyDocument")))
		}
		for _, managed := range r.oneOrMany(r.property("ManagedPolicyArns")) {
			p.addManaged(r.stack, managed)
		}
		for _, attached := range r.attachedPolicies(textOf(r.attribute(r.key, ""))) {
			if attached.exists() && attached.kind == connectorType {
				p.addConnector(attached)
			} else if attached.exists() {
				p.addDocument(attached.resolve(attached.property("PolicyDocument")))
			}
		}
		if boundary := cmp.Or(r.owner, r).property("PermissionsBoundary"); boundary != nil {
			p.omit(boundary, "the permissions boundary")
		}
	})
	return p.role(arn), err
}

func (p *rolePolicy) role(arn string) Role {
	document := `{"Version":"2012-10-17","Statement":[` + strings.Join(p.statements, ",") + `]}`
	return Role{ARN: arn, Policy: jsontext.Value(document), Omitted: p.omitted}
}

// definedRole returns the role with an ARN, or nothing if the project does not define it.
func (l *loader) definedRole(arn string) []declaredRole {
	role := l.roles[arn]
	if role == nil {
		return nil
	}
	return []declaredRole{{arn, func() (Role, error) { return role.roleDeclaration(arn) }}}
}

// attachedPolicies returns the policies and connectors that are resources of their own and name a role.
func (l *loader) attachedPolicies(roleName string) []*resource {
	if l.attached != nil {
		return l.attached[roleName]
	}
	l.attached = map[string][]*resource{}
	for _, s := range l.stacks {
		for _, r := range s.resources {
			for _, candidate := range append(r.embeddedConnectors(), r) {
				l.attempt(func() {
					for _, name := range candidate.attachedTo() {
						l.attached[name] = append(l.attached[name], candidate)
					}
				})
			}
		}
	}
	return l.attached[roleName]
}

// attachedTo returns the names of the roles that a resource gives a policy to.
func (r *resource) attachedTo() (names []string) {
	switch r.kind {
	case "AWS::IAM::Policy", "AWS::IAM::ManagedPolicy", "AWS::IAM::RolePolicy":
		for _, role := range r.oneOrMany(cmp.Or(r.property("Roles"), r.property("RoleName"))) {
			for _, name := range r.oneOrMany(r.resolve(role)) {
				names = append(names, textOf(name))
			}
		}
	case connectorType:
		if from := cmp.Or(r.owner, r.resource(r.setting("Source.Id"))); from != nil && dialects[from.kind].role != "" {
			arn := from.roleARN(dialects[from.kind].role)
			return []string{arn[strings.LastIndexByte(arn, '/')+1:]}
		}
		return []string{r.setting("Source.RoleName")}
	}
	return names
}

func (p *rolePolicy) omit(at *node, format string, args ...any) {
	p.omitted = append(p.omitted, fmt.Sprintf("%v: %s", at.Position, p.project.Redact(fmt.Sprintf(format, args...))))
}

func (p *rolePolicy) addSAMPolicies(machine *resource) {
	for _, n := range machine.oneOrMany(machine.property("Policies")) {
		n = machine.choose(n)
		switch name, _ := functionOf(n); {
		case n == nil:
		case name != "" || !n.Is(source.Object):
			p.addManaged(machine.stack, n)
		case n.Get("Statement") != nil:
			p.addDocument(machine.resolve(n))
		default:
			for _, member := range n.Members() {
				p.addPolicyTemplate(machine.stack, member.Key, member.Value)
			}
		}
	}
}

func (p *rolePolicy) addDocument(document *node) {
	if document.Is(source.String) {
		parsed, err := source.ParseTemplate("", document.Text)
		if err != nil {
			p.fail(document, "this policy is not JSON")
		}
		for _, statement := range p.oneOrMany(parsed.Get("Statement")) {
			statement.Position = document.Position
		}
		document = parsed
	}
	for _, statement := range p.oneOrMany(document.Get("Statement")) {
		p.add(statement)
	}
}

// add keeps a statement that Stepstead can apply. What it does with any other never allows more than the template does.
func (p *rolePolicy) add(statement *node) {
	json := statement.Document().JSON
	_, err := policy.Parse([]byte(`{"Statement":` + json + `}`))
	if err == nil {
		if !slices.Contains(p.statements, json) {
			p.statements = append(p.statements, json)
		}
		return
	}
	reason, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "Statement[0]: "), ";")
	switch {
	case textOf(statement.Get("Effect")) == "Allow":
		p.omit(statement, "an Allow that Stepstead cannot apply: %s", reason)
	case statement.Get("Condition") != nil:
		p.omit(statement, "the condition of a Deny, which now always applies: %s", reason)
		always := *statement
		always.Entries = slices.DeleteFunc(slices.Clone(always.Entries), func(e source.Entry) bool { return e.Key.Text == "Condition" })
		p.add(&always)
	default:
		p.fail(statement, "Stepstead cannot apply this statement: %s", reason)
	}
}

// allowGrant adds a grant. Fill gives the value of each field of its resources that begins with a capital.
func (p *rolePolicy) allowGrant(s *stack, at *node, g grant, fill func(field string) string) {
	var actions, resources []string
	for action := range strings.FieldsSeq(g.actions) {
		actions = append(actions, g.service+":"+action)
	}
	for pattern := range strings.FieldsSeq(g.resources) {
		resources = append(resources, field.ReplaceAllStringFunc(pattern, func(f string) string {
			if propertyField.MatchString(f) {
				return fill(strings.Trim(f, "{}"))
			}
			return s.fill(f, "")
		}))
	}
	statement := object(at, "Effect", source.NewString(at.Position, "Allow"))
	p.add(with(with(statement, "Action", list(at, actions)), "Resource", list(at, resources)))
}

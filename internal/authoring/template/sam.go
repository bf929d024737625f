package template

import (
	"cmp"
	"slices"
	"strings"

	"github.com/stepstead/stepstead/internal/source"
)

// generated returns a resource that SAM adds to the template, such as a function's role, or nil.
func (s *stack) generated(id string) *resource {
	switch id {
	case "ServerlessRestApi":
		return &resource{stack: s, id: id, kind: "AWS::Serverless::Api", key: s.template}
	case "ServerlessHttpApi":
		return &resource{stack: s, id: id, kind: "AWS::Serverless::HttpApi", key: s.template}
	}
	for end := len(id) - 1; end > 0 && len(id) < 512; end-- {
		if owner := s.byID[id[:end]]; owner != nil && strings.HasPrefix(owner.kind, "AWS::Serverless::") {
			if r := owner.generate(id[end:]); r != nil {
				return r
			}
		}
	}
	return nil
}

// generate returns the resource whose logical id is r's with an ending, as "Role" or ".Alias" is.
func (r *resource) generate(ending string) *resource {
	made := func(ending, kind string, properties *node) *resource {
		return &resource{stack: r.stack, id: r.id + ending, kind: kind, key: r.key, owner: r, declaration: object(r.key, "Properties", properties)}
	}
	refTo := func(id string) *node { return object(r.key, "Ref", source.NewString(r.key.Position, id)) }
	isFunction, isMachine := r.kind == "AWS::Serverless::Function", r.kind == samMachineType
	alias := r.property("AutoPublishAlias")
	isAlias := alias != nil && (ending == ".Alias" || (strings.HasPrefix(ending, "Alias") && ending == "Alias"+r.aliasID()))
	switch {
	case ending == "Role" && (isFunction || isMachine) && r.property("Role") == nil:
		return made(ending, roleType, object(r.key, "Path", r.property("RolePath")))
	case ending == "Url" && isFunction && r.property("FunctionUrlConfig") != nil:
		return made(ending, "AWS::Lambda::Url", nil)
	case ending == ".Version" && isFunction && alias != nil:
		return made(ending, "AWS::Lambda::Version", nil)
	case isAlias && isFunction:
		return made("Alias"+r.aliasID(), "AWS::Lambda::Alias", with(object(r.key, "Name", alias), "FunctionName", refTo(r.id)))
	case ending == "Version" && isMachine && alias != nil:
		return made(ending, versionType, object(r.key, "StateMachineArn", refTo(r.id)))
	case isAlias && isMachine:
		preference := &node{Kind: source.Object, Position: alias.Position}
		for _, member := range r.members(r.property("DeploymentPreference")) {
			preference.Add(member.Key, member.Value)
		}
		with(preference, "StateMachineVersionArn", refTo(r.id+"Version"))
		return made("Alias"+r.aliasID(), aliasType, with(object(r.key, "Name", alias), "DeploymentPreference", preference))
	case ending == ".Stage" && (r.kind == "AWS::Serverless::Api" || r.kind == "AWS::Serverless::HttpApi"):
		name := cmp.Or(r.property("StageName"), source.NewString(r.key.Position, "$default"))
		return made(ending, "AWS::ApiGateway::Stage", object(r.key, "StageName", name))
	case isMachine && r.property("Events").Get(ending) != nil:
		return r.resourceOfEvent(source.Entry{Key: source.NewString(r.key.Position, ending), Value: r.property("Events").Get(ending)})
	default:
		return nil
	}
}

// aliasID ends the logical id of the alias that AutoPublishAlias makes. SAM spells out two characters in a function's.
func (r *resource) aliasID() string {
	name := r.setting("AutoPublishAlias")
	if r.kind == samMachineType {
		return name
	}
	return strings.NewReplacer("-", "D", "_", "U").Replace(name)
}

// samDefinition evaluates a Definition as SAM does, where the result of a function is always text.
func (s *stack) samDefinition(n *node) *node {
	n = s.expand(n)
	if name, _ := functionOf(n); n == nil || !s.spend(n, nodeBytes) {
		return nil
	} else if name == "" {
		return s.mapChildren(n, s.samDefinition)
	}
	v := s.evaluate(n)
	if v.Is(source.Literal) {
		return source.NewString(n.Position, textOf(v))
	}
	return v
}

// checkTransforms lists the macros that are not applied, and refuses Globals that SAM would refuse.
func (s *stack) checkTransforms() {
	harmless := []string{"AWS::Serverless-2016-10-31", "AWS::LanguageExtensions", "AWS::CodeDeployBlueGreen"}
	for _, transform := range s.oneOrMany(s.template.Get("Transform")) {
		name := textOf(cmp.Or(transform.Get("Name"), transform))
		if !slices.Contains(harmless, name) && !strings.HasPrefix(name, "AWS::SecretsManager-") {
			s.skip(Skipped{Resource: Resource{s.prefix + name, transform.Position}, Type: "Transform", Reason: "a macro runs only in CloudFormation"})
		}
	}
	s.allow(s.template.Get("Globals").Get("StateMachine"), "PropagateTags")
}

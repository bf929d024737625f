package template

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/authoring/definition"
	"github.com/stepstead/stepstead/internal/source"
)

// A dialect has the names that CloudFormation or SAM gives to a machine's properties.
type dialect struct {
	machineType, role, logging, tracing string
	definitions, others                 []string
}

var dialects = map[string]dialect{
	machineType: {
		"StateMachineType", "RoleArn", "LoggingConfiguration", "TracingConfiguration",
		[]string{"Definition", "DefinitionString", "DefinitionS3Location"},
		[]string{"StateMachineName", "EncryptionConfiguration", "Name"},
	},
	samMachineType: {
		"Type", "Role", "Logging", "Tracing",
		[]string{"Definition", "DefinitionUri"},
		[]string{
			"Name", "Policies", "RolePath", "PermissionsBoundary", "Events", "PropagateTags",
			"AutoPublishAlias", "DeploymentPreference", "UseAliasAsEventTarget",
		},
	},
}

func (r *resource) addMachine() {
	d := dialects[r.kind]
	r.allowProperties(slices.Concat(d.definitions, []string{"DefinitionSubstitutions", d.machineType, d.role, d.logging, d.tracing, "Tags"}, d.others)...)
	m := &Machine{
		Resource:   r.place(),
		Type:       r.oneOf(r.resolve(r.property(d.machineType)), "STANDARD", "EXPRESS"),
		Definition: r.definition(d.definitions),
		RoleARN:    r.roleARN(d.role),
		Logging:    r.logging(r.resolve(r.property(d.logging))),
		Encryption: r.encryption(),
		Tags:       r.tags(),
		Retain:     r.isRetained(),
	}
	m.Name, m.ARN = r.ownName("stateMachine")
	if tracing := r.allow(r.resolve(r.property(d.tracing)), "Enabled"); tracing != nil {
		m.Tracing = &wire.Tracing{Enabled: r.boolean(tracing.Get("Enabled"))}
	}
	m.roles = r.definedRole(m.RoleARN)
	if other := r.machines[m.ARN]; other != nil {
		r.fail(r.key, "%s has the same name as %s at %v: %s", r.id, other.LogicalID, other.Position, m.Name)
	}
	r.machines[m.ARN], r.result.Machines = m, append(r.result.Machines, m)

	if r.kind == samMachineType {
		r.addSAMResources()
	} else if name := r.property("Name"); name != nil {
		r.skipProperty(name, "Name", "StateMachineName names this type of machine")
	}
}

func (r *resource) addSAMResources() {
	if version := r.generate("Version"); version != nil {
		version.addVersion()
		r.generate(".Alias").addAlias()
	} else if n := cmp.Or(r.property("DeploymentPreference"), r.property("UseAliasAsEventTarget")); n != nil && textOf(n) != "false" {
		r.fail(n, "this needs AutoPublishAlias")
	}
	if n := r.property("PropagateTags"); r.boolean(r.resolve(n)) {
		r.skipProperty(n, "PropagateTags", "only the machine is tagged")
	}
	if n := r.property("PermissionsBoundary"); n != nil {
		r.skipProperty(n, "PermissionsBoundary", "no role is created")
	}
}

func (r *resource) addActivity() {
	r.allowProperties("Name", "Tags", "EncryptionConfiguration")
	a := &Activity{Resource: r.place(), Encryption: r.encryption(), Tags: r.tags(), Retain: r.isRetained()}
	a.Name, a.ARN = r.ownName("activity")
	r.result.Activities = append(r.result.Activities, a)
}

// allowProperties refuses what would otherwise be dropped from a resource that is deployed.
func (r *resource) allowProperties(names ...string) {
	if properties := r.allow(r.properties(), names...); properties != nil {
		r.distinct(properties)
	}
	attributes := []string{"Type", "Properties", "Condition", "DependsOn", "Metadata", "DeletionPolicy", "UpdateReplacePolicy", "Connectors", "IgnoreGlobals"}
	for _, member := range r.declaration.Members() {
		if !slices.Contains(attributes, member.Key.Text) {
			r.skipProperty(member.Key, member.Key.Text, "it is outside Properties, where it has no effect")
		}
	}
}

// isRetained reports whether the DeletionPolicy of a resource, or of a stack around it, keeps it.
func (r *resource) isRetained() bool {
	policy := r.text(r.resolve(r.declaration.Get("DeletionPolicy")))
	return (policy != "" && policy != "Delete") || (r.parent != nil && r.parent.isRetained())
}

// ownName returns the name and ARN of a machine or an activity, which is always in the stack's account and region.
func (r *resource) ownName(kind string) (name, fullARN string) {
	name = textOf(r.attribute(r.key, "Name"))
	return name, arn.ARN{Partition: r.partition, Service: "states", Region: r.region, Account: r.account, Resource: kind + ":" + name}.String()
}

func (r *resource) roleARN(property string) string {
	given := r.property(property)
	switch {
	case given != nil && r.property("Policies") != nil:
		r.skipProperty(r.property("Policies"), "Policies", "they apply only to a machine that has no Role")
	case given == nil && r.kind == samMachineType:
		return textOf(r.generate("Role").attribute(r.key, "Arn"))
	case given == nil:
		r.fail(r.key, "%s needs a RoleArn", r.id)
	}
	return r.setting(property)
}

func (r *resource) definition(properties []string) *definition.Definition {
	present := slices.DeleteFunc(slices.Clone(properties), func(name string) bool { return r.property(name) == nil })
	if len(present) != 1 {
		r.fail(r.key, "%s needs exactly one of %v", r.id, properties)
		return nil
	}
	t := &definition.Template{Substitutions: map[string]string{}, HasStandIn: r.hasStandIn, Redact: r.project.Redact}
	maps.Copy(t.Substitutions, r.options.Vars)
	text := r.definitionText(present[0])
	r.substitutions(textOf(text), t.Substitutions)
	if r.err != nil {
		return nil
	}
	d, err := t.Parse(text.Position.File, text.Text, text.At)
	if _, isLocated := errors.AsType[*source.Error](err); isLocated {
		r.failWith(err)
	} else if err != nil {
		r.fail(r.key, "%v", err)
	} else {
		r.spend(r.key, len(d.JSON))
		// Reading YAML may respell a secret, as when it is an object. Then the whole definition counts as one.
		if given := strings.Join(slices.Collect(maps.Values(t.Substitutions)), "\n"); t.Redact(given) != given && t.Redact(d.JSON) == d.JSON {
			r.project.hide(d.JSON)
		}
	}
	return d
}

// substitutions evaluates those that the definition uses, itself or through another.
func (r *resource) substitutions(content string, values map[string]string) {
	declared := r.property("DefinitionSubstitutions")
	if name, _ := functionOf(declared); name != "" {
		declared = r.evaluate(declared)
	}
	unused := map[string]*node{}
	for _, member := range r.members(declared) {
		unused[member.Key.Text] = member.Value
	}
	for texts := []string{content}; len(texts) > 0; texts = texts[1:] {
		for _, name := range definition.Placeholders(texts[0]) {
			n := unused[name]
			delete(unused, name)
			if v := r.resolve(n); v != nil {
				values[name] = r.text(v)
				texts = append(texts, values[name])
			}
		}
	}
}

// definitionText returns a string that can find its places in the file that it came from.
func (r *resource) definitionText(property string) *node {
	n := r.property(property)
	var v *node
	if property == "Definition" && r.kind == samMachineType {
		v = r.resolveDynamicReferences(r.samDefinition(n))
	} else {
		v = r.resolve(n)
	}
	switch {
	case v == nil || !r.fits(n, v.Size):
		r.fail(n, "%s has no value", property)
		return nil
	case property == "DefinitionString":
		r.text(v)
		return v
	case property == "Definition":
		r.members(v)
		return toJSONString(v)
	}
	location := textOf(v)
	if v.Is(source.Object) {
		location = "s3://" + r.text(v.Get("Bucket")) + "/" + r.text(v.Get("Key"))
	}
	path, isGiven := r.flag(property)
	if !isGiven {
		var isLocal bool
		if path, isLocal = r.localPath(n, location); !isLocal {
			r.fail(n, "the definition at %s is not a local file: give --resource %s=FILE", location, dotted(r.prefix+r.id, property))
			return nil
		}
	}
	content, err := r.readText(path)
	if err != nil {
		r.fail(n, "%v", err)
	}
	text := source.NewString(source.Position{File: path, Line: 1, Column: 1}, content)
	text.Locate = source.Locator(path, content)
	return text
}

func (r *resource) logging(n *node) *wire.Logging {
	if r.allow(n, "Level", "IncludeExecutionData", "Destinations") == nil {
		return nil
	}
	logging := &wire.Logging{Level: r.oneOf(n.Get("Level"), "OFF", "FATAL", "ERROR", "ALL"), IncludeData: r.boolean(n.Get("IncludeExecutionData"))}
	for _, element := range r.elements(n.Get("Destinations")) {
		var destination wire.LogDestination
		group := r.allow(element, "CloudWatchLogsLogGroup").Get("CloudWatchLogsLogGroup")
		destination.LogGroup.ARN = r.text(r.allow(group, "LogGroupArn").Get("LogGroupArn"))
		logging.Destinations = append(logging.Destinations, destination)
	}
	return logging
}

func (r *resource) encryption() *wire.Encryption {
	n := r.allow(r.resolve(r.property("EncryptionConfiguration")), "Type", "KmsKeyId", "KmsDataKeyReusePeriodSeconds")
	if n == nil {
		return nil
	}
	return &wire.Encryption{
		Type:  r.oneOf(n.Get("Type"), "AWS_OWNED_KEY", "CUSTOMER_MANAGED_KMS_KEY"),
		KeyID: r.text(n.Get("KmsKeyId")), ReuseSeconds: int64(r.integer(n.Get("KmsDataKeyReusePeriodSeconds"))),
	}
}

// tags returns a resource's tags and those of the stacks around it, by key.
func (r *resource) tags() (tags []wire.Tag) {
	byKey := map[string]string{}
	if r.kind == samMachineType {
		byKey["stateMachine:createdBy"] = "SAM"
	}
	r.collectTags(byKey)
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		tags = append(tags, wire.Tag{Key: key, Value: byKey[key]})
	}
	return tags
}

func (r *resource) collectTags(byKey map[string]string) {
	if r.parent != nil {
		r.parent.collectTags(byKey)
	}
	for _, n := range []*node{r.manifest.Get("tags"), r.resolve(r.property("Tags"))} {
		if n.Is(source.Array) {
			for _, tag := range r.elements(n) {
				byKey[r.text(r.allow(tag, "Key", "Value").Get("Key"))] = r.text(tag.Get("Value"))
			}
			continue
		}
		for _, member := range r.members(n) {
			byKey[member.Key.Text] = r.text(member.Value)
		}
	}
}

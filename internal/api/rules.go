package api

import (
	"cmp"
	"strings"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/api/wire"
)

// The rules in this file follow AWS's Service Authorization Reference.

// A requirement is what a caller must be allowed: at least the action with the operation's name, on a resource.
type requirement struct {
	resource string
	// qualifiers are the versions and aliases that the request names.
	qualifiers []string
	// action is empty if it has the operation's name. It has a prefix only if it is another service's.
	action string
	// also has further actions on the resource.
	also []string
	// more has actions on other resources.
	more []permission
	// role is the role that needs iam:PassRole, if any.
	role string
	// none says that the handler itself shows each caller only what it may see.
	none bool
}

func (r requirement) alsoIf(applies bool, action string) requirement {
	if applies {
		r.also = append(r.also, action)
	}
	return r
}

// about returns the requirement for what an ARN names. A policy names the machine itself,
// even if the request names one of its versions, aliases, labels or test cases.
func about(text string) requirement {
	withoutCase, _, _ := strings.Cut(text, "#")
	named := arn.Of(withoutCase)
	if named.Kind() != arn.StateMachine {
		return requirement{resource: text}
	}
	r := requirement{resource: named.Machine().String()}
	if named.Qualifier() != "" {
		r.qualifiers = []string{named.Qualifier()}
	}
	return r
}

func onSubject[In interface{ Subject() string }](_ scope, in In) requirement {
	return about(in.Subject())
}

func onNothing[In any](scope, In) requirement { return requirement{resource: "*"} }

func forAnyCaller[In any](scope, In) requirement { return requirement{none: true} }

func onEvery(kind arn.Kind) func(scope, wire.Page) requirement {
	return func(s scope, _ wire.Page) requirement { return requirement{resource: s.arn(kind, "*").String()} }
}

func toCreateMachine(s scope, in wire.CreateMachineInput) requirement {
	return requirement{resource: s.arn(arn.StateMachine, in.Name).String()}.saving(in.RoleARN, in.Publish).alsoIf(len(in.Tags) > 0, "TagResource")
}

func toUpdateMachine(_ scope, in wire.UpdateMachineInput) requirement {
	return about(in.MachineARN).saving(in.RoleARN, in.Publish)
}

func (r requirement) saving(role string, publish bool) requirement {
	r.role = role
	return r.alsoIf(publish, "PublishStateMachineVersion")
}

func toCreateActivity(s scope, in wire.CreateActivityInput) requirement {
	return requirement{resource: s.arn(arn.Activity, in.Name).String()}.alsoIf(len(in.Tags) > 0, "TagResource")
}

// toCreateAlias relies on the model to require a version, and on the handler to refuse those of two machines.
func toCreateAlias(_ scope, in wire.CreateAliasInput) requirement {
	return requirement{resource: about(in.Routing[0].VersionARN).resource, qualifiers: []string{in.Name}}.routing(in.Routing)
}

func toUpdateAlias(_ scope, in wire.UpdateAliasInput) requirement {
	return about(in.AliasARN).routing(in.Routing)
}

func (r requirement) routing(versions []wire.Route) requirement {
	for _, version := range versions {
		r.qualifiers = append(r.qualifiers, about(version.VersionARN).qualifiers...)
	}
	return r
}

// toListExecutions relies on the handler to refuse a request that has both.
func toListExecutions(_ scope, in wire.ListExecutionsInput) requirement {
	return about(cmp.Or(in.MapRunARN, in.MachineARN))
}

func toTestState(_ scope, in testStateInput) requirement {
	return requirement{resource: "*", role: in.RoleARN}.alsoIf(in.RevealSecrets, "RevealSecrets")
}

// toRedriveOnRevision has an action of its own, since it changes an execution's definition and role.
func toRedriveOnRevision(_ scope, in wire.RedriveOnRevisionInput) requirement {
	if in.Revision == "" {
		return requirement{resource: in.ExecutionARN, action: "RedriveExecution"}
	}
	return requirement{resource: in.ExecutionARN, also: []string{"RedriveExecution"}}
}

// toTraceExecution requires the action that shows the same events.
func toTraceExecution(_ scope, in wire.TraceExecutionInput) requirement {
	return requirement{resource: in.ExecutionARN, action: "GetExecutionHistory"}
}

// toDescribeCorrection requires the action that shows an execution's present definition.
func toDescribeCorrection(_ scope, in wire.DescribeCorrectionInput) requirement {
	return requirement{resource: in.ExecutionARN, action: "DescribeStateMachineForExecution"}
}

// toCheckRequest is only the first half of the rule: the caller must also be allowed the request that is checked.
func toCheckRequest(scope, wire.CheckRequestInput) requirement {
	return requirement{resource: "*", action: "ValidateStateMachineDefinition"}
}

// toCopyVersion requires what an update that publishes the same version would.
func toCopyVersion(_ scope, in wire.CopyVersionInput) requirement {
	r := about(in.MachineARN).saving(in.RoleARN, true)
	r.action = "UpdateStateMachine"
	return r
}

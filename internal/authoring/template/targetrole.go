package template

import (
	"cmp"
	"slices"
	"strings"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/trigger"
)

// deliveryActions are what a role needs to call a target.
var deliveryActions = map[trigger.TargetKind]string{
	trigger.ToMachine: "StartExecution", trigger.ToFunction: "InvokeFunction",
	trigger.ToQueue: "SendMessage", trigger.ToTopic: "Publish", trigger.ToBus: "PutEvents",
}

// giveRoles makes up one role for the targets that have none. SAM does the same for a machine's
// events. Other targets need none at AWS, where a policy on the function, queue or topic lets the rule in.
func (r *resource) giveRoles(t *Trigger, targets []map[string]any) {
	role := &resource{stack: r.stack, id: r.id + "TargetsRole"}
	if r.owner != nil {
		role.id = r.id + "Role"
	}
	roleARN := r.fill("arn:{partition}:iam::{account}:role/{name}", role.nameOf(resourceTypes[roleType]))
	var called []string
	for _, target := range targets {
		if given, ok := cmp.Or(target["RoleArn"], t.Settings["RoleArn"]).(string); ok {
			target["RoleArn"], t.roles = given, append(t.roles, r.definedRole(given)...)
			continue
		}
		deadLetters, _ := target["DeadLetterConfig"].(map[string]any)
		targetARN, _ := target["Arn"].(string)
		queueARN, _ := deadLetters["Arn"].(string)
		target["RoleArn"], called = roleARN, append(called, targetARN, queueARN)
	}
	if called = slices.DeleteFunc(called, func(named string) bool { return named == "" }); len(called) == 0 {
		return
	}
	t.roles = append(t.roles, declaredRole{roleARN, func() (Role, error) {
		p := &rolePolicy{loader: r.loader}
		for _, named := range called {
			if action := deliveryActions[trigger.Target{ARN: named}.Kind()]; action != "" && !strings.ContainsAny(named, "*?{ ") {
				p.allowGrant(r.stack, r.key, grant{arn.Of(named).Service, action, named}, nil)
			}
		}
		return p.role(roleARN), nil
	}})
}

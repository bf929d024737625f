package api

import (
	"cmp"
	"strings"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/auth/policy"
)

const passRole = "iam:PassRole"

// A permission is one action on one resource.
type permission struct{ action, resource string }

// authorize refuses a call unless its caller has every permission that is required.
func (c *call) authorize(r requirement) error {
	own := permission{c.protocol.signingName + ":" + cmp.Or(r.action, c.name), r.resource}
	if strings.Contains(r.action, ":") {
		own.action = r.action
	}
	c.permission = own
	if c.caller.Unrestricted || r.none {
		return nil
	}
	needed := append([]permission{own}, r.more...)
	for _, action := range r.also {
		needed = append(needed, permission{c.protocol.signingName + ":" + action, r.resource})
	}
	if r.role != "" {
		needed = append(needed, permission{passRole, r.role})
	}
	for _, p := range needed {
		if err := c.check(p, r.qualifiers); err != nil {
			c.permission = p
			return err
		}
	}
	return nil
}

func (c *call) check(p permission, qualifiers []string) error {
	parts, err := arn.Parse(p.resource) // the handler refuses a malformed ARN
	isForeign := err == nil && (parts.Account != c.account || parts.Partition != c.partition)
	switch {
	case isForeign && p.action == passRole:
		return refuse(accessDenied, "Cross-account pass role is not allowed.")
	case isForeign:
		return refuse(accessDenied, "User: %s is not authorized to access this resource", c.caller.ARN)
	}
	conditions := c.caller.Conditions(c.request, c.region, c.began)
	if p.action == passRole {
		conditions[policy.PassedToService] = []string{c.protocol.signingName + ".amazonaws.com"}
	} else {
		conditions[policy.MachineQualifier] = qualifiers
	}
	if err := c.caller.Policy.Check(c.caller.ARN, policy.Request{Action: p.action, Resource: p.resource, Context: conditions}); err != nil {
		return refuse(accessDenied, "%v", err)
	}
	return nil
}

// isFromTask reports whether a Task state in this process made the call.
func (c *call) isFromTask() bool { return c.request.RemoteAddr == "" }

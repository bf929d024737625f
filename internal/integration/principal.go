package integration

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/auth"
	"github.com/stepstead/stepstead/internal/auth/policy"
	"github.com/stepstead/stepstead/internal/integration/permission"
	"github.com/stepstead/stepstead/internal/task"
)

// A principal is the role that a call acts as.
type principal struct {
	arn string
	// Place has the role's partition and account, and the call's region.
	permission.Place
	// declared is nil for a role that only AWS knows.
	declared  *Role
	unchecked bool
	// credentials sign its calls to AWS. They are nil if it uses the worker's, and the worker has none.
	credentials aws.CredentialsProvider
}

// A roleError says that a call cannot act as its role.
type roleError struct{ reason string }

func (e *roleError) Error() string { return e.reason }

func cannotAssume(via, role string) *roleError {
	if via == "" {
		return &roleError{fmt.Sprintf("The worker is not authorized to assume the role %s.", role)}
	}
	return &roleError{fmt.Sprintf("The role %s is not authorized to assume the task state's role, %s.", via, role)}
}

// Access returns the credentials with which an execution may take an action on a
// resource, outside a Task state. Only call's ExecutionARN, ExecutionRole and Region
// are read. If the policy forbids the action, the error is a [*policy.Denial]. The
// credentials are nil if the role uses the worker's, and the worker has none.
func (c *Caller) Access(ctx context.Context, call task.Call, action, resourceARN string) (aws.CredentialsProvider, error) {
	p, err := c.principalOf(call, toAWS)
	if err != nil {
		return nil, err
	}
	if err := p.checkAtAWS(policy.Request{Action: action, Resource: permission.Unambiguous(resourceARN)}); err != nil {
		return nil, err
	}
	if err := p.assume(ctx); err != nil {
		return nil, err
	}
	return p.credentials, nil
}

// CheckLocal returns nil if a call's role may make a request that Stepstead itself carries out.
func (c *Caller) CheckLocal(call task.Call, request policy.Request) error {
	p, err := c.principalOf(call, toStepstead)
	if err != nil {
		return err
	}
	return p.check(request)
}

// NeedsRole reports whether a call must have a role.
func (c *Caller) NeedsRole() bool { return !c.options.Unchecked }

// A destination says who answers a call, and so who can check it.
type destination bool

const (
	toAWS       destination = true
	toStepstead destination = false
)

// principalOf returns the role in the state's Credentials, or else the execution's. Its error is a [*roleError].
func (c *Caller) principalOf(call task.Call, to destination) (*principal, error) {
	if to == toAWS && c.options.NoAWS { // all credentials for AWS come from here
		return nil, &roleError{"This needs AWS, and the settings have aws: none."}
	}
	execution := arn.Of(call.ExecutionARN)
	place := permission.Place{Partition: execution.Partition, Region: call.Region, Account: execution.Account}
	if c.options.Unchecked {
		return c.uncheckedPrincipal(call, place), nil
	}
	if call.ExecutionRole == "" {
		return nil, &roleError{"Nothing can be called without an execution role."}
	}
	p := c.newPrincipal(call.ExecutionRole, call.Region)
	if p == nil || p.Place != place {
		return nil, &roleError{fmt.Sprintf("%s is not a role in the execution's account.", call.ExecutionRole)}
	}
	// The external id lets a trust policy tell an execution's role from one that a state names.
	own := session{role: p.arn, externalID: place.Account, region: call.Region}
	if !p.declared.asWorker() {
		p.credentials = c.sessions.provider(own)
	}
	if call.AssumeRole == "" {
		return p, nil
	}

	next := c.newPrincipal(call.AssumeRole, call.Region)
	if next == nil || !p.mayAssume(next, to) {
		return nil, cannotAssume(p.arn, call.AssumeRole)
	}
	if !next.declared.asWorker() {
		next.credentials = c.sessions.provider(session{
			role: next.arn, externalID: machineARN(call), region: call.Region,
			via: p.arn, viaExternalID: own.externalID, viaWorker: p.declared.asWorker(),
		})
	}
	return next, nil
}

var roleARN = regexp.MustCompile(`^arn:([a-z-]+):iam::(\d{12}):role/[!-~]+$`)

// newPrincipal returns nil for what is not a role's ARN.
func (c *Caller) newPrincipal(role, region string) *principal {
	parts := roleARN.FindStringSubmatch(role)
	if parts == nil {
		return nil
	}
	return &principal{
		arn: role, Place: permission.Place{Partition: parts[1], Region: region, Account: parts[2]},
		declared: c.options.Roles.find(role), credentials: c.options.AWS.Credentials,
	}
}

// mayAssume reports whether the execution's role may assume the state's. STS can decide that only
// if both are really assumed. That the worker can assume a role proves nothing, since all roles trust it.
func (p *principal) mayAssume(next *principal, to destination) bool {
	leftToSTS := to == toAWS && !p.declared.asWorker() && !next.declared.asWorker()
	allowed := p.check(policy.Request{Action: "sts:AssumeRole", Resource: next.arn}) == nil
	if leftToSTS {
		return allowed || p.declared == nil
	}
	return allowed && (next.Place == p.Place || next.declared.trusts(p.arn))
}

// uncheckedPrincipal still assumes a state's role as the execution's, so that trust policies keep their meaning.
func (c *Caller) uncheckedPrincipal(call task.Call, place permission.Place) *principal {
	p := &principal{arn: call.ExecutionRole, Place: place, unchecked: true, credentials: c.options.AWS.Credentials}
	switch {
	case call.AssumeRole != "":
		p.credentials = c.sessions.provider(session{role: call.AssumeRole, via: p.arn, externalID: machineARN(call), region: call.Region})
	case c.options.AssumeExecutionRole:
		p.credentials = c.sessions.provider(session{role: p.arn, region: call.Region})
	}
	return p
}

func (p *principal) policy() *policy.Document {
	if p.declared == nil {
		return nil
	}
	return p.declared.Policy
}

// check returns a [*policy.Denial] unless the declared policy allows the request.
func (p *principal) check(r policy.Request) error {
	if p.unchecked {
		return nil
	}
	context := policy.NewContext(p.arn, p.Account, p.Region, time.Now())
	maps.Copy(context, r.Context)
	r.Context = context
	return p.policy().Check(p.sessionARN(), r)
}

// checkAtAWS checks requests that go to AWS. If the role is assumed through STS, AWS
// decides what is allowed, and only an explicit Deny is applied here.
func (p *principal) checkAtAWS(requests ...policy.Request) error {
	for _, r := range requests {
		if denial, ok := errors.AsType[*policy.Denial](p.check(r)); ok && (denial.Explicit || p.declared.asWorker()) {
			return denial
		}
	}
	return nil
}

// assume gets the role's session from STS now, because an unsigned call would otherwise skip that check.
func (p *principal) assume(ctx context.Context) error {
	if p.unchecked || p.declared.asWorker() {
		return nil
	}
	_, err := p.credentials.Retrieve(ctx)
	if refusal, ok := errors.AsType[*roleError](err); ok {
		return refusal
	}
	return err
}

// sessionARN is how AWS's messages name the role. It leaves out the role's path.
func (p *principal) sessionARN() string {
	name := p.arn[strings.LastIndexByte(p.arn, '/')+1:]
	return fmt.Sprintf("arn:%s:sts::%s:assumed-role/%s/%s", p.Partition, p.Account, name, sessionName)
}

// asCaller returns the role, in an execution, as a caller of Stepstead's own API.
func (p *principal) asCaller(call task.Call) auth.Caller {
	return auth.Caller{
		ExecutionARN: call.ExecutionARN, TriggerDepth: call.TriggerDepth,
		Name: p.arn, ARN: p.arn, Account: p.Account, Policy: p.policy(), Unrestricted: p.unchecked,
	}
}

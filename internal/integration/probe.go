package integration

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/aws/smithy-go"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/internal/integration/awsclient"
)

// AWS can learn of a job's end from EventBridge, so some roles that work there may not
// poll. Stepstead only polls, and would wait for such a job for ever. So before it starts
// a job it sends a probe: a poll for a job that does not exist yet.

// placeholderID stands in a probe for the id that the job will be given.
const placeholderID = "00000000000000000000000000000000"

// probing says when a service answers a probe as it will answer the real polls.
// At other times the probe is only checked against the declared policy.
type probing int

const (
	// A policy may allow polls by a job's tags, and a job that does not exist has none.
	probeUnlessTagged probing = iota
	probeAlways
	probeNever
)

var tagParameters = []string{"Tags", "JobTags", "PropagateTags", "EnableECSManagedTags"}

// checkPolling returns a failure if the attempt's role may not poll its job. It ignores
// every other error of the probe, which usually says that there is no such job.
func (a *attempt) checkPolling(ctx context.Context) *asl.Failure {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	err := a.action.job.probe(ctx, a)
	if !lacksPermission(err) {
		return nil
	}
	name, cause := a.failure(err).Parts()
	return asl.NewFailure(name, fmt.Sprintf("The job was not started, because the role could not poll it. Allow %s. %s", a.action.job.pollAction(a), cause))
}

func (j polledJob) probe(ctx context.Context, a *attempt) error {
	input := a.fill(j.pollWith, j.pollInput)
	for _, name := range input.Keys() {
		if id, _ := input.Get(name); id == nil {
			input.Set(name, placeholderID)
		}
	}
	if j.probeInput != nil {
		input = j.probeInput(a)
	}
	tagged := slices.ContainsFunc(tagParameters, func(name string) bool { return at[any](a.parameters, path(name)) != nil })
	if a.mapping() == nil && (j.probing == probeNever || j.probing == probeUnlessTagged && tagged) {
		operation, _ := a.operation.Service.Operation(j.pollWith) // the table is tested against the models
		_, err := a.admit(ctx, new(a.request(operation, input)))
		return a.asRefusal(operation, err)
	}
	_, err := j.sendPoll(ctx, a, input)
	return err
}

// lacksPermission reports whether the service that was called, or the declared policy,
// knows the caller and does not allow the call.
func lacksPermission(err error) bool {
	if refusal, ok := errors.AsType[*statusError](err); ok {
		return refusal.reply.Status == http.StatusForbidden
	}
	refusal, ok := serviceError(err)
	return ok && !slices.Contains(badCredentials, refusal.Code) &&
		(refusal.Status == http.StatusForbidden || strings.HasPrefix(refusal.Code, "AccessDenied"))
}

// badCredentials lists the codes with which AWS refuses keys, a token or a signature.
var badCredentials = []string{
	"ExpiredToken", "ExpiredTokenException", "IncompleteSignature", "IncompleteSignatureException", "InvalidClientTokenId",
	"InvalidIdentityToken", "InvalidSignatureException", "MissingAuthenticationToken", "MissingAuthenticationTokenException",
	"SignatureDoesNotMatch", "UnrecognizedClientException",
}

// isDenial reports whether a call was refused for lack of permission or of valid credentials.
func isDenial(err error) bool {
	if refusal, ok := errors.AsType[*statusError](err); ok && refusal.reply.Status == http.StatusUnauthorized {
		return true
	}
	// Unlike serviceError, this also finds the answer of STS.
	if refusal, ok := errors.AsType[*awsclient.ServiceError](err); ok && slices.Contains(badCredentials, refusal.Code) {
		return true
	}
	// The SDK itself asks STS for the worker's own credentials.
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return slices.Contains(badCredentials, refusal.ErrorCode()) || refusal.ErrorCode() == "AccessDenied"
	}
	return lacksPermission(err) || errors.As(err, new(*roleError)) || errors.Is(err, awsclient.ErrNoCredentials)
}

package api

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/auth"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/store"
)

// refuse returns the error that AWS knows by the given code.
func refuse(code, format string, args ...any) *wire.Error {
	return refuseWith(http.StatusBadRequest, code, fmt.Sprintf(format, args...))
}

func refuseWith(status int, code, message string) *wire.Error {
	return &wire.Error{Status: status, Code: code, Message: message}
}

func refuseResource(code, resourceName, format string, args ...any) *wire.Error {
	refusal := refuse(code, format, args...)
	refusal.ResourceName = resourceName
	return refusal
}

func invalidBecause(reason, format string, args ...any) *wire.Error {
	refusal := invalid(format, args...)
	refusal.Reason = reason
	return refusal
}

func invalid(format string, args ...any) *wire.Error {
	return refuse("ValidationException", format, args...)
}

func malformed(format string, args ...any) *wire.Error {
	return refuse("SerializationException", format, args...)
}

// throttle returns the error that makes SDKs back off and try again.
func throttle(format string, args ...any) *wire.Error {
	return refuse("ThrottlingException", "Rate exceeded: "+format, args...)
}

const accessDenied = "AccessDeniedException"

// isDenial reports whether the caller was refused, rather than what it sent.
func isDenial(refusal *wire.Error) bool {
	switch auth.Fault(refusal.Code) {
	case accessDenied, auth.Unsigned, auth.IncompleteSignature, auth.UnrecognizedClient, auth.InvalidSignature, auth.ExpiredSession,
		invalidIdentityToken, expiredIdentityToken:
		return true
	default:
		return false
	}
}

func explainSignature(err error) error {
	if refusal, ok := errors.AsType[*auth.Error](err); ok {
		return refuse(string(refusal.Fault), "%s", refusal.Message)
	}
	return err
}

var (
	errInternal    = refuseWith(http.StatusInternalServerError, "InternalFailure", "The request failed because of a fault in the server. Try again.")
	errForeignHost = refuseWith(http.StatusForbidden, accessDenied, "This server answers only to a loopback name, such as localhost or 127.0.0.1")
	errBrowser     = refuseWith(http.StatusForbidden, accessDenied, "This server does not answer web pages")
	errNotPost     = refuseWith(http.StatusNotFound, "UnknownOperationException", "This is a Step Functions endpoint. Call it with an AWS SDK or the AWS CLI.")

	errNoCaller         = refuse(string(auth.Unsigned), "Missing Authentication Token")
	errTypeNotSupported = refuse("StateMachineTypeNotSupported", "This operation is not supported by this type of state machine")
	errInvalidToken     = refuse("InvalidToken", "Invalid Token: 'Invalid token'")
)

// resourceNotFound is how the operations on aliases and versions report what is missing.
func resourceNotFound(subject arn.ARN) *wire.Error {
	return refuseResource("ResourceNotFound", subject.String(), "Request references a resource that does not exist.")
}

// explain turns the store's error about a resource into AWS's. It returns any other error, or nil, unchanged.
func explain(err error, subject arn.ARN) error {
	if err == nil {
		return nil
	}
	if stale, ok := errors.AsType[*store.StaleRevisionError](err); ok {
		return refuse("ConflictException",
			"Failed to publish the State Machine version for revision %s. The current State Machine revision is %s.", stale.Wanted, stale.Current)
	}
	if inUse, ok := errors.AsType[*store.VersionInUseError](err); ok {
		return refuse("ConflictException",
			"Version to be deleted must not be referenced by an alias. Current list of aliases referencing this version: [%s]",
			strings.Join(inUse.Aliases, ", "))
	}
	if refusal, ok := errors.AsType[*engine.NotRedrivableError](err); ok {
		return refuse("ExecutionNotRedrivable", "Execution Not Redrivable: '%s'", refusal.Reason)
	}
	switch {
	case errors.Is(err, store.ErrNotFound):
		return doesNotExist(subject)
	case errors.Is(err, engine.ErrHeld):
		return refuseWith(http.StatusServiceUnavailable, "ServiceUnavailable", "The database has restarted, and it is not yet known what that lost. Try again.")
	case errors.Is(err, store.ErrMachineDeleting):
		return refuse("StateMachineDeleting", "State Machine is being deleted: '%s'", subject)
	case errors.Is(err, store.ErrMachineExists):
		return refuse("StateMachineAlreadyExists", "State Machine Already Exists: '%s'", subject)
	case errors.Is(err, store.ErrActivityExists):
		return refuse("ActivityAlreadyExists", "Activity Already Exists, with another encryption configuration: '%s'", subject)
	case errors.Is(err, store.ErrAliasExists):
		return refuse("ConflictException",
			"Failed to create alias because an alias with the same name and a different routing configuration already exists.")
	case errors.Is(err, store.ErrTooManyMachines):
		return refuse("StateMachineLimitExceeded", "A region may have at most %d state machines", store.MaxMachines)
	case errors.Is(err, store.ErrTooManyActivities):
		return refuse("ActivityLimitExceeded", "A region may have at most %d activities", store.MaxActivities)
	case errors.Is(err, store.ErrTooManyVersions):
		return refuse("ServiceQuotaExceededException", "A state machine may have at most %d versions", store.MaxVersions)
	case errors.Is(err, store.ErrTooManyAliases):
		return refuse("ServiceQuotaExceededException", "A state machine may have at most %d aliases", store.MaxAliases)
	case errors.Is(err, store.ErrTooManyTags):
		return refuseResource("TooManyTags", subject.String(), "A resource may have at most %d tags", store.MaxTags)
	default:
		return err
	}
}

func doesNotExist(subject arn.ARN) *wire.Error {
	switch subject.Kind() {
	case arn.StateMachine:
		return refuse("StateMachineDoesNotExist", "State Machine Does Not Exist: '%s'", subject)
	case arn.Execution:
		return refuse("ExecutionDoesNotExist", "Execution Does Not Exist: '%s'", subject)
	case arn.Express:
		if subject.Label() != "" {
			return resourceNotFound(subject)
		}
		return refuse("ExecutionDoesNotExist", "Only the histories of recent failures are kept of an Express machine, and this is not among them: '%s'", subject)
	case arn.Activity:
		return refuse("ActivityDoesNotExist", "Activity Does Not Exist: '%s'", subject)
	default:
		return resourceNotFound(subject)
	}
}

// explainQualified is like explain, for the operations on aliases and versions.
func explainQualified(err error, subject arn.ARN) error {
	if errors.Is(err, store.ErrNotFound) {
		return resourceNotFound(subject)
	}
	return explain(err, subject)
}

// explainDeletion is like explain, for deleting an alias or a version. That succeeds
// if it does not exist, or if its machine is being deleted.
func explainDeletion(err error, subject arn.ARN) error {
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrMachineDeleting) {
		return nil
	}
	return explain(err, subject)
}

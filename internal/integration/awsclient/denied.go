package awsclient

import (
	"net/http"

	"github.com/stepstead/stepstead/internal/integration/awsclient/model"
)

// AccessDenied returns the error with which an operation's service refuses a
// caller whose policy does not allow the call.
func AccessDenied(operation *model.Operation, message, requestID string) *ServiceError {
	service := operation.Service
	code, status := "AccessDeniedException", http.StatusForbidden
	switch {
	case service.Name == "sns":
		code = "AuthorizationError"
	case service.Protocol == model.EC2Query:
		code = "UnauthorizedOperation"
	case service.Protocol == model.Query || service.Protocol == model.RestXML || service.QueryCompatible:
		code = "AccessDenied"
	case service.Protocol != model.RestJSON:
		status = http.StatusBadRequest
	}
	return Refusal(operation, status, code, message, requestID)
}

// Refusal returns the error that [Client.Call] would return if the service answered with that code.
func Refusal(operation *model.Operation, status int, code, message, requestID string) *ServiceError {
	return &ServiceError{
		Code: code, Message: message, Shape: findError(operation.Errors, code),
		Metadata: Metadata{Status: status, RequestID: requestID},
	}
}

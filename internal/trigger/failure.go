package trigger

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/internal/task"
)

// A Failure says why a target did not take a payload.
type Failure struct { //nolint:errname // as in asl
	// Code is an ERROR_CODE of EventBridge's dead letters.
	Code    string `json:"code"`
	Message string `json:"message"`
	// Permanent says that trying again will not help until someone changes something.
	Permanent bool `json:"permanent,omitzero"`
}

func (f *Failure) Error() string { return f.Code + ": " + f.Message }

const (
	errorFromTarget    = "ERROR_FROM_TARGET"
	failedToAssumeRole = "FAILED_TO_ASSUME_ROLE"
	internalError      = "INTERNAL_ERROR"
	invalidJSON        = "INVALID_JSON"
	invalidParameter   = "INVALID_PARAMETER"
	noPermissions      = "NO_PERMISSIONS"
	noResource         = "NO_RESOURCE"
	sdkClientError     = "SDK_CLIENT_ERROR"
	throttling         = "THROTTLING"
	timeout            = "TIMEOUT"
	atLimit            = "AT_LIMIT"      // Stepstead's own
	loopDetected       = "LOOP_DETECTED" // Stepstead's own
)

func permanent(code, format string, args ...any) *Failure {
	return &Failure{Code: code, Message: fmt.Sprintf(format, args...), Permanent: true}
}

// httpStatus finds the status in the name of an HTTP Task's error, or in the cause of an AWS service's.
var httpStatus = regexp.MustCompile(`^States\.Http\.StatusCode\.(\d+)|Status Code: (\d+)`)

// retriedStatuses and 429 are the statuses below 500 after which EventBridge tries an API destination again.
var retriedStatuses = []int{http.StatusUnauthorized, http.StatusProxyAuthRequired, http.StatusConflict}

// failureOfCall sorts the failure that a Task state would have had.
func failureOfCall(failure *asl.Failure) *Failure {
	name, cause := failure.Parts()
	if name == task.ErrorAtLimit {
		return &Failure{Code: atLimit, Message: cause}
	}
	if _, reason, quotesPayload := strings.Cut(cause, "could not be used to start the Task: "); quotesPayload {
		cause = reason
	}
	f := permanent(errorFromTarget, "%s: %.1000s", name, cause)
	var status int
	if found := httpStatus.FindStringSubmatch(name + " " + cause); found != nil {
		status, _ = strconv.Atoi(found[1] + found[2]) // only digits
	}
	says := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(f.Message, word) })
	}
	switch {
	case name == asl.ErrorTaskFailed:
		f.Code = failedToAssumeRole
	case name == asl.ErrorRuntime, name == asl.ErrorDataLimitExceeded:
		f.Code = invalidParameter
	case status >= http.StatusInternalServerError, slices.Contains(retriedStatuses, status):
		f.Permanent = false
	case status == http.StatusTooManyRequests, says("Throttl", "throttled", "Rate exceeded"):
		f.Code, f.Permanent = throttling, false
	case status == http.StatusForbidden, says("AccessDenied", "not authorized"):
		f.Code = noPermissions
	case status == http.StatusNotFound, says("NotFound", "DoesNotExist"):
		f.Code = noResource
	case status == 0:
		f.Code, f.Permanent = sdkClientError, false
	}
	return f
}

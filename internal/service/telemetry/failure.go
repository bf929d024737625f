package telemetry

import (
	"regexp"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/engine"
)

// withheld stands for the name of an error that may be data.
const withheld = "(withheld)"

// typeName matches what programs call their errors, such as CourierDown, OUT_OF_STOCK, S3.NoSuchKey and
// States.Http.StatusCode.503. It has no room for an id, an address or a sentence.
var typeName = regexp.MustCompile(`^[A-Za-z][A-Za-z_.]{0,63}(\d{1,3}[A-Za-z_.]{0,63})?$`)

// severalWords tells the name of a type from a single word, a login or a host, as data might give.
var severalWords = regexp.MustCompile(`[a-z\d][A-Z]|[A-Z]_[A-Z]|(Error|Exception)$|^(States|Lambda|Sandbox|Runtime)\.`)

// keyLike matches the random part of a key or a token.
var keyLike = regexp.MustCompile(`[A-Z\d]{20}`)

// ownKeyErrors are all that shows of a machine whose definition and data have a key of their own.
var ownKeyErrors = []string{asl.ErrorRuntime, asl.ErrorTimeout, asl.ErrorTaskFailed, asl.ErrorDataLimitExceeded}

// errorName returns the name of an execution's error if its definition has it, or a task failed with what looks like the name of a type.
func errorName(c *engine.Closure) string {
	if c.Status == interp.TimedOut {
		return asl.ErrorTimeout
	}
	if c.Failure == nil || c.Failure.Name == nil {
		return ""
	}
	name := *c.Failure.Name
	if slices.Contains(ownKeyErrors, name) {
		return name
	}
	machine, err := c.Revision.Machine()
	if err != nil || c.Revision.HasOwnKey() || !typeName.MatchString(name) || keyLike.MatchString(name) {
		return withheld
	}
	if strings.Contains(c.Revision.Definition, `"`+name+`"`) {
		return name
	}
	// A Fail state can compute a name.
	if state := machine.State(c.State); (state != nil && state.Type == asl.FailState) || !severalWords.MatchString(name) {
		return withheld
	}
	return name
}

func logFailure(logger *zap.Logger, c *engine.Closure, errorName string) {
	if entry := logger.Check(zap.InfoLevel, "an execution failed"); entry != nil {
		entry.Write(zap.String("execution", c.ExecutionARN), zap.String("machine", c.Revision.MachineName),
			zap.String("status", string(c.Status)), zap.String("state", c.State), zap.String("error", errorName))
	}
}

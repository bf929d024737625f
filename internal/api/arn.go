package api

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/api/wire"
)

// place returns an ARN that has only the scope's partition, region and account.
func (s scope) place() arn.ARN {
	return arn.ARN{Partition: s.partition, Region: s.region, Account: s.account}
}

func (s scope) arn(kind arn.Kind, name string) arn.ARN {
	return s.place().Named(kind, name)
}

func invalidARN(problem string) *wire.Error {
	return refuse("InvalidArn", "Invalid Arn: '%s'", problem)
}

// parseARN reads the ARN of a resource of one of the given kinds. It accepts any
// account or partition, because [call.authorize] has already checked those.
func (s scope) parseARN(text string, kinds ...arn.Kind) (arn.ARN, error) {
	a, err := arn.Parse(text)
	switch {
	case err != nil:
		return a, invalidARN("Invalid ARN prefix: " + text)
	case a.Name() == "":
		return a, invalidARN("Arn missing resource component: " + text)
	case a.Service != "states":
		return a, invalidARN("AWS Service not valid in this context: " + a.Service)
	case !slices.Contains(kinds, a.Kind()):
		return a, invalidARN("Resource type not valid in this context: " + string(a.Kind()))
	case a.Region != s.region:
		return a, invalidARN("Expected the ARN " + text + " to be within region (" + s.region + ").")
	case strings.HasSuffix(text, ":") || strings.ContainsFunc(text, unicode.IsControl):
		return a, invalidARN("Invalid resource name: " + text)
	case a.Kind() == arn.StateMachine && strings.Contains(a.Name(), "/"):
		return a, invalidBecause("API_DOES_NOT_SUPPORT_LABELED_ARNS", "This API does not support the labeled ARN of a Distributed Map: '%s'", text)
	}
	return a, nil
}

// checkName checks the name of a machine, an execution or an activity.
func checkName(name string) error {
	// Decoding the request turned any unpaired surrogate into U+FFFD.
	const forbidden = "<>{}[]?*\"#%\\^|~`$&,;:/\uFFFD\uFFFE\uFFFF\U0010FFFF"
	isBlank := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }
	if strings.ContainsAny(name, forbidden) || strings.ContainsFunc(name, isBlank) {
		return refuse("InvalidName", "Invalid Name: '%s'", name)
	}
	return nil
}

var rolePattern = regexp.MustCompile(`^arn:[a-z-]+:iam::\d+:role/[[:graph:]]+$`)

func checkRole(roleARN string) error {
	if !rolePattern.MatchString(roleARN) {
		return refuse("InvalidArn", "Invalid Role Arn: '%s'", roleARN)
	}
	return nil
}

package asl

import (
	"fmt"
	"strings"

	"github.com/stepstead/stepstead/asl/arn"
)

// A Resource is the Resource field of a Task state, taken apart.
type Resource struct {
	ARN  string
	Kind ResourceKind

	// The rest is set for an Integration. In
	// arn:aws:states:::aws-sdk:sqs:sendMessage.waitForTaskToken they are
	// "aws-sdk:sqs", "sendMessage" and WaitForToken.
	Service string
	Action  string
	Pattern Pattern
}

// A ResourceKind tells which of the three forms of ARN a Resource has.
type ResourceKind int

// The kinds of Resource.
const (
	Integration    ResourceKind = iota // arn:aws:states:::SERVICE:ACTION
	LambdaFunction                     // a function's own ARN
	Activity                           // an activity's ARN
)

// A Pattern is the suffix of an integration's ARN, which says when its task ends.
type Pattern string

// The integration patterns.
const (
	RequestResponse Pattern = ""
	Sync            Pattern = ".sync"
	SyncJSON        Pattern = ".sync:2"
	WaitForToken    Pattern = ".waitForTaskToken"
)

// RunsJob reports whether the task lasts as long as the job that it submits.
func (p Pattern) RunsJob() bool { return p == Sync || p == SyncJSON }

// StartsJob reports whether the task has a job that a driver may want to stop if the task is given up:
// one that it waits for, or a container that holds its token.
func (r Resource) StartsJob() bool {
	return r.Pattern.RunsJob() || r.Pattern == WaitForToken && (r.Action == "runTask" || r.Action == "submitJob")
}

// ParseResource takes a Resource field apart. It checks the form alone, not
// that the service or the action exists.
func ParseResource(text string) (Resource, error) {
	parsed := arn.Of(text)
	if !strings.HasPrefix(parsed.Partition, "aws") {
		return Resource{}, fmt.Errorf("%q is not an ARN", text)
	}
	service, rest := parsed.Service, parsed.Resource
	kind, name, _ := strings.Cut(rest, ":")
	switch {
	case name == "":
	case service == "lambda" && kind == "function":
		return Resource{ARN: text, Kind: LambdaFunction}, nil
	case service == "states" && kind == "activity":
		return Resource{ARN: text, Kind: Activity}, nil
	case service == "states":
		resource := Resource{ARN: text}
		for _, pattern := range []Pattern{Sync, SyncJSON, WaitForToken} {
			if before, ok := strings.CutSuffix(rest, string(pattern)); ok {
				rest, resource.Pattern = before, pattern
				break
			}
		}
		if colon := strings.LastIndexByte(rest, ':'); colon > 0 && colon < len(rest)-1 {
			resource.Service, resource.Action = rest[:colon], rest[colon+1:]
			return resource, nil
		}
	}
	return Resource{}, fmt.Errorf("%q is not the ARN of a Lambda function, an activity or a service integration", text)
}

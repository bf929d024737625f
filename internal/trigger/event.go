package trigger

import (
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/stepstead/stepstead/asl/arn"
)

// MaxDepth is how many rules may fire one because of another.
const MaxDepth = 16

// An Event is what a bus carries.
type Event struct {
	ID   string
	JSON []byte
	// Depth counts the rules that fired, one because of another, to cause it.
	Depth int
	// ExecutionARN is the execution whose data it holds, if any.
	ExecutionARN string
	TraceHeader  string
}

// An Envelope is an event in AWS's shape.
type Envelope struct {
	Version    string         `json:"version"`
	ID         string         `json:"id"`
	DetailType string         `json:"detail-type"`
	Source     string         `json:"source"`
	Account    string         `json:"account"`
	Time       time.Time      `json:"time"`
	Region     string         `json:"region"`
	Resources  []string       `json:"resources"`
	Detail     jsontext.Value `json:"detail"`
}

// An event may have whatever an execution's input may.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// Event completes the envelope with the account and region of an ARN. It fails unless the detail is a JSON object.
func (e Envelope) Event(in arn.ARN) (Event, error) {
	e.Version, e.Account, e.Region, e.Time = "0", in.Account, in.Region, e.Time.UTC().Truncate(time.Second)
	text, err := json.Marshal(&e, lenient)
	if err != nil || e.Detail.Kind() != '{' {
		return Event{}, permanent(invalidJSON, "The detail of an event must be a JSON object.")
	}
	return Event{ID: e.ID, JSON: text}, nil
}

// IsReservedSource reports a source that only AWS's services may give an event.
func IsReservedSource(source string) bool { return strings.HasPrefix(source, "aws.") }

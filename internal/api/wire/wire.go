// Package wire has the API's operations, with their requests and responses. The
// server, the console and the command line all use these types.
//
// An operation is a POST of JSON, with its name in X-Amz-Target. Several operations
// may return the same type, and each sets only the members that AWS documents for it.
package wire

import (
	"context"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// MaxPageSize is the largest maxResults of a listing.
const MaxPageSize = 1000

// An Operation is a value of X-Amz-Target, with the types of its request and its response.
type Operation[In, Out any] string

// SigningName returns the name of the service that an operation belongs to. AWS has no X-Amz-Target for
// Scheduler and Pipes. Stepstead answers them that way too, so that one client can call all four services.
func SigningName(target string) string {
	switch prefix, _, _ := strings.Cut(target, "."); prefix {
	case "AWSEvents":
		return "events"
	case "Scheduler", "Pipes":
		return strings.ToLower(prefix)
	default:
		return "states"
	}
}

// A Client sends the body of a request and returns that of the response. If the server refuses, the error is an [*Error].
type Client interface {
	Post(ctx context.Context, target string, body []byte) ([]byte, error)
}

// Call sends a request through a client.
func (op Operation[In, Out]) Call(ctx context.Context, client Client, in In) (out Out, err error) {
	body, err := json.Marshal(in)
	if err != nil {
		return out, &Error{Code: "SerializationException", Message: "The text is not valid UTF-8.", Status: http.StatusBadRequest}
	}
	if body, err = client.Post(ctx, string(op), body); err == nil {
		err = json.Unmarshal(body, &out, jsontext.AllowInvalidUTF8(true))
	}
	return out, err
}

// An Error refuses a request, in the shape that AWS gives its errors.
type Error struct {
	Code    string `json:"__type"`
	Message string `json:"message,case:ignore"`

	Reason       string `json:"reason,omitzero"`       // of some ValidationExceptions
	ResourceName string `json:"resourceName,omitzero"` // of ResourceNotFound and TooManyTags
	KeyState     string `json:"kmsKeyState,omitzero"`  // of KmsInvalidStateException

	// Status is the HTTP status.
	Status int `json:"-"`
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }

// A Time is sent as seconds since 1970, to the millisecond.
type Time struct{ time.Time }

// Seconds returns the number that is sent.
func (t Time) Seconds() float64 { return float64(t.UnixMilli()) / 1000 }

func (t Time) MarshalJSONTo(encoder *jsontext.Encoder) error {
	return encoder.WriteToken(jsontext.Float(t.Seconds()))
}

func (t *Time) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	var seconds float64
	err := json.UnmarshalDecode(decoder, &seconds)
	t.Time = time.UnixMilli(int64(math.Round(seconds * 1000)))
	return err
}

// Empty is the response of an operation that returns nothing.
type Empty struct{}

// A Page is the part of a request that picks a page of a listing.
type Page struct {
	MaxResults int    `json:"maxResults,omitzero"`
	NextToken  string `json:"nextToken,omitzero"`
}

// A Listing is the response of a List operation. Only that operation's list is not nil.
type Listing struct {
	Machines   []Machine       `json:"stateMachines,omitzero"`
	Versions   []Version       `json:"stateMachineVersions,omitzero"`
	Aliases    []Alias         `json:"stateMachineAliases,omitzero"`
	Executions []Execution     `json:"executions,omitzero"`
	MapRuns    []MapRunSummary `json:"mapRuns,omitzero"`
	Activities []Activity      `json:"activities,omitzero"`
	Tags       []Tag           `json:"tags,omitzero"`
	NextToken  string          `json:"nextToken,omitzero"`
}

// IncludedData says whether a response is to have definitions and payloads.
type IncludedData string

const MetadataOnly IncludedData = "METADATA_ONLY"

package awsclient

import (
	"iter"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/integration/awsclient/model"
)

// DefaultMaxReplyBytes has room for the largest reply of a Lambda function.
const DefaultMaxReplyBytes = 8 << 20

// A Request is one call of an operation.
type Request struct {
	Operation *model.Operation
	// Input is a JSON object, or nil. Null members are left out. A member that
	// should be text and is not becomes its JSON, and text that spells a number
	// or a boolean serves as one. Whether required members are there, and values
	// within their bounds, is for the service to say.
	Input any
	// Style is how both Input and the reply's Output are written.
	Style Style
	// IdempotencyKey becomes the operation's idempotency token, if it takes one
	// and Input has none. Without a key the token is random.
	IdempotencyKey string
	// Endpoint, unless empty, replaces the one that the client has for the service.
	Endpoint string

	Scope
}

// A Scope has a call's region, its credentials and the size limit of its
// reply. Its zero value means the client's region and credentials, and
// [DefaultMaxReplyBytes].
type Scope struct {
	Region string
	// Credentials are retrieved for each call, so they should cache.
	Credentials   aws.CredentialsProvider
	MaxReplyBytes int
}

// A Reply is a service's answer to a call that succeeded.
type Reply struct {
	// Output has the members that the service sent.
	Output *value.Object
	// Events takes the place of Output if the operation returns an event stream.
	Events iter.Seq2[Event, error]
	Metadata
}

// Metadata is what HTTP says about a reply.
type Metadata struct {
	Status    int
	Header    http.Header
	RequestID string
	// ExtendedRequestID is the second id that S3 gives.
	ExtendedRequestID string

	head string // see [Metadata.HeaderName]
}

// A RawRequest is a call that no model describes, such as one to an API that
// API Gateway serves.
type RawRequest struct {
	Method string
	URL    string
	Header http.Header
	Body   []byte
	// SigningName is the service to sign for. Without it nothing is signed.
	SigningName string

	Scope
}

// A RawReply is the answer to a [RawRequest], whatever its status.
type RawReply struct {
	Body []byte
	Metadata
}

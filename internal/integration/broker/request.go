package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/integration/awsclient"
)

// A request is a call and its input, which has the members of every operation that is answered here.
type request struct {
	call    integration.MappedCall
	service *service

	entry
	Entries                    []entry
	PublishBatchRequestEntries []entry

	PhoneNumber                          string
	MaxNumberOfMessages, WaitTimeSeconds int
}

// An entry is what a request, or one entry of a batch, says of a message.
type entry struct {
	ID string `json:"Id"`

	MessageBody, Message, MessageStructure     string
	Subject                                    *string
	MessageAttributes, MessageSystemAttributes attributes
	GroupID                                    *string `json:"MessageGroupId"`
	DeduplicationID                            *string `json:"MessageDeduplicationId"`
	DelaySeconds                               int

	ReceiptHandle     string
	VisibilityTimeout *int
}

// text returns the message, which SQS and SNS give different names.
func (e entry) text() string { return e.MessageBody + e.Message }

func (e entry) size() int { return len(e.text()) + e.MessageAttributes.size() }

// decode leaves out the text of a single message, which may be large. See [request.readText].
func decode(ctx context.Context, call integration.MappedCall) (*request, error) {
	r := &request{call: call, service: &sqs}
	if call.Request.Operation.Service.Name == "sns" {
		r.service = &sns
	}
	input, _ := call.Request.Input.(*value.Object)
	input = input.Clone()
	input.Delete(r.service.textMember)
	input.Delete(r.service.nameMember)
	if input.Len() == 0 {
		return r, nil
	}
	call.Request.Input = withoutComputed(input)
	return r, call.Request.DecodeInput(ctx, r)
}

// withoutComputed returns an input without the parts that are computed.
func withoutComputed(input any) any {
	switch input := input.(type) {
	case asl.Dynamic:
		return nil
	case []any:
		known := make([]any, len(input))
		for i, element := range input {
			known[i] = withoutComputed(element)
		}
		return known
	case *value.Object:
		known := value.NewObject(input.Len())
		for name, member := range input.All() {
			known.Set(name, withoutComputed(member))
		}
		return known
	default:
		return input
	}
}

func (r *request) readText() {
	if text, _ := value.Member[any](r.call.Request.Input, r.service.textMember); text != nil {
		r.Message = value.AsText(text)
	}
}

func (r *request) operation() string { return r.call.Request.Operation.Name }

func (r *request) batch() []entry { return append(r.Entries, r.PublishBatchRequestEntries...) }

// A refusal is an error of SQS or SNS, by the name in the service's model or else by its code.
type refusal struct{ name, message string }

func (r *refusal) Error() string { return r.message }

func refusef(name, format string, arguments ...any) error {
	return &refusal{name, fmt.Sprintf(format, arguments...)}
}

var errNoDestination = errors.New("the broker has no such destination")

const internalError = "InternalError"

// rejected is the error of a broker that answered, and did not take the message.
func rejected(reason error) error { return &refusal{internalError, reason.Error()} }

// asServiceError words err as the service would, unless it says that no answer came.
func (r *request) asServiceError(err error) error {
	if errors.Is(err, errNoDestination) {
		err = &r.service.notFound
	}
	refused, ok := errors.AsType[*refusal](err)
	if !ok {
		return err
	}
	status := cmp.Or(statuses[refused.name], http.StatusBadRequest)
	failure := awsclient.Refusal(r.call.Request.Operation, status, refused.name, refused.message, r.call.Key)
	failure.Code = cmp.Or(r.service.codes[refused.name], refused.name)
	return failure
}

var statuses = map[string]int{"NotFound": http.StatusNotFound, internalError: http.StatusInternalServerError}

// A batchOutput is the reply to any operation on a batch.
type batchOutput struct {
	Successful []result
	Failed     []failedEntry
}

type failedEntry struct {
	ID            string `json:"Id"`
	Code, Message string
	SenderFault   bool
}

func (b *batchOutput) fail(e entry, err error) {
	code := internalError
	if refused, ok := errors.AsType[*refusal](err); ok {
		code = refused.name
	}
	b.Failed = append(b.Failed, failedEntry{e.ID, code, err.Error(), code != internalError})
}

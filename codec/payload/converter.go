package payload

import (
	"context"

	commonpb "go.temporal.io/api/common/v1"
	failurepb "go.temporal.io/api/failure/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
	"google.golang.org/protobuf/proto"

	"github.com/stepstead/stepstead/codec"
)

// DeadlockTimeout is the DeadlockDetectionTimeout that lets workflow code wait for a key.
//
// The SDK's own remedy, DataConverterWithoutDeadlockDetection, can hang a workflow for
// good in SDK 1.50: a local activity's goroutine pauses the detector while the workflow's
// stops it, and the two take its locks in opposite orders.
const DeadlockTimeout = 2 * keyTimeout

// Configure sets the converters of a client. Its workers need [DeadlockTimeout], and must
// keep the default WorkflowPanicPolicy, by which a workflow that lacks a key stalls.
func Configure(options *client.Options, keyring *codec.Keyring) {
	c := NewCodec(keyring)
	options.DataConverter = newDataConverter(c, false)
	options.FailureConverter = newFailureConverter(c)
}

// ForReplay returns a converter for an exported history, which has lost its
// workflow's id, and whose payloads may have been decoded on the way out.
func ForReplay(keyring *codec.Keyring) converter.DataConverter {
	// Stalling makes the replay report a missing key, and not the mismatch that would follow.
	return workflow.DataConverterWithoutDeadlockDetection(converter.NewCodecDataConverter(plain, stalling{Reader{NewCodec(keyring)}}))
}

// A Reader is a Codec for tools that only look: it lets payloads in clear through.
type Reader struct{ *Codec }

// Decode opens the payloads that are sealed.
func (r Reader) Decode(payloads []*commonpb.Payload) ([]*commonpb.Payload, error) {
	return each(payloads, func(p *commonpb.Payload) (*commonpb.Payload, error) {
		if !IsSealed(p) {
			return p, nil
		}
		return r.open(p)
	})
}

var plain = converter.GetDefaultDataConverter()

// A dataConverter seals everything but the Web UI's labels. If it lacks a key, the workflow stalls.
type dataConverter struct {
	converter.DataConverter
	codec      *Codec
	inWorkflow bool
}

func newDataConverter(c *Codec, inWorkflow bool) dataConverter {
	var payloadCodec converter.PayloadCodec = c
	if inWorkflow {
		payloadCodec = stalling{c}
	}
	return dataConverter{converter.NewCodecDataConverter(plain, payloadCodec), c, inWorkflow}
}

// ToPayload leaves a lone string in clear. The SDK passes summaries and static
// details that way, whereas arguments, results and details go through ToPayloads.
func (d dataConverter) ToPayload(value any) (*commonpb.Payload, error) {
	if label, ok := value.(string); ok {
		return plain.ToPayload(label)
	}
	return d.DataConverter.ToPayload(value)
}

func (d dataConverter) FromPayload(p *commonpb.Payload, target any) error {
	if label, ok := target.(*string); ok && !IsSealed(p) {
		return plain.FromPayload(p, label)
	}
	return d.DataConverter.FromPayload(p, target)
}

func (d dataConverter) WithSerializationContext(scope converter.SerializationContext) converter.DataConverter {
	return newDataConverter(d.codec.within(scope), d.inWorkflow)
}

func (d dataConverter) WithWorkflowContext(workflow.Context) converter.DataConverter {
	return newDataConverter(d.codec, true)
}

func (d dataConverter) WithContext(context.Context) converter.DataConverter {
	return newDataConverter(d.codec, false)
}

// stalling is the codec of workflow code. There an error would fail the workflow,
// or be taken for an activity's failure, which a replay would not repeat. A panic
// fails only the workflow task, which Temporal offers again.
type stalling struct{ codec converter.PayloadCodec }

func (s stalling) Encode(payloads []*commonpb.Payload) ([]*commonpb.Payload, error) {
	return orStall(s.codec.Encode(payloads)), nil
}

func (s stalling) Decode(payloads []*commonpb.Payload) ([]*commonpb.Payload, error) {
	return orStall(s.codec.Decode(payloads)), nil
}

func orStall(payloads []*commonpb.Payload, err error) []*commonpb.Payload {
	if err != nil {
		panic(err)
	}
	return payloads
}

// A failureConverter seals the messages, stack traces and details of failures.
type failureConverter struct {
	converter.FailureConverter
	codec *Codec
}

func newFailureConverter(c *Codec) failureConverter {
	return failureConverter{temporal.NewDefaultFailureConverter(temporal.DefaultFailureConverterOptions{
		DataConverter: converter.NewCodecDataConverter(plain, c), EncodeCommonAttributes: true,
	}), c}
}

// ErrorToFailure withholds what it cannot seal. The SDK's converter panics then,
// even while it reports a panic, and the task would be left to time out.
func (f failureConverter) ErrorToFailure(err error) (failure *failurepb.Failure) {
	defer func() {
		if recover() != nil {
			failure = temporal.GetDefaultFailureConverter().ErrorToFailure(
				temporal.NewApplicationError("The failure could not be encrypted, and is withheld.", "Stepstead.Withheld"))
		}
	}()
	failure = f.FailureConverter.ErrorToFailure(err)
	// The Web UI shows the message in clear above the one that it has decoded. The type says more than "Encoded failure".
	if errorType := failure.GetApplicationFailureInfo().GetType(); errorType != "" && failure.GetEncodedAttributes() != nil {
		failure.Message = errorType
	}
	return failure
}

// FailureToError works on a copy. The SDK's converter decodes in place, and the
// failure of a local activity is the very one that its marker then takes to Temporal.
func (f failureConverter) FailureToError(failure *failurepb.Failure) error {
	return f.FailureConverter.FailureToError(proto.CloneOf(failure))
}

func (f failureConverter) WithSerializationContext(scope converter.SerializationContext) converter.FailureConverter {
	return newFailureConverter(f.codec.within(scope))
}

package broker

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/integration"
)

const (
	// maxHeaderBytes is within JetStream's 64 KiB and RabbitMQ's frame, past which RabbitMQ closes the connection.
	maxHeaderBytes = 60 << 10
	// framingBytes is the most that a broker adds to each header.
	framingBytes = 6
)

// Check implements [integration.Mapping]. It refuses what AWS can do and this mapping cannot.
func (m *Mapping) Check(call integration.MappedCall) error {
	input, _ := withoutComputed(call.Request.Input).(*value.Object)
	input.Delete("MessageBody") // which may be large, and is never refused here
	input.Delete("Message")
	call.Request.Input = input
	r, _ := decode(context.Background(), call) // AWS too accepts bad input until it is sent
	reason := m.refuseOperation(r)
	for _, e := range append(r.batch(), r.entry) {
		reason = cmp.Or(reason, m.refuseEntry(e))
	}
	if reason == "" {
		return nil
	}
	return r.asServiceError(refusef(r.service.unsupported, "%s is mapped to %s. %s", call.Name, m.Destination(call.Name), reason))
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

func (m *Mapping) refuseOperation(r *request) string {
	fifo := isFIFO(r.call.Name)
	switch r.operation() {
	case "SendMessage", "SendMessageBatch", "Publish", "PublishBatch":
		if fifo && m.target.NATS == "" && !m.target.Idempotent {
			return "A FIFO name needs deduplication, which only NATS has. If the consumers drop a repeated " + keyHeader + ", set idempotent in the mapping."
		}
	case "ReceiveMessage", "DeleteMessageBatch", "ChangeMessageVisibilityBatch":
		switch {
		case r.call.State != "": // its next state may run in another process, where the receipt handles mean nothing
			return "Only a pipe can read from there."
		case m.target.URL != "":
			return "Nothing can be read from a URL."
		case fifo && m.target.RabbitMQ != "":
			return "RabbitMQ cannot keep a FIFO queue's order among several readers."
		}
	default:
		return r.operation() + " is not supported there."
	}
	return ""
}

func (m *Mapping) refuseEntry(e entry) string {
	if e.DelaySeconds != 0 {
		return "DelaySeconds is not supported there. Use a Wait state."
	}
	for _, name := range slices.Sorted(maps.Keys(e.MessageAttributes)) {
		fault := m.broker.refuseHeader(name, e.MessageAttributes[name].text())
		if isOwnHeader(name) {
			fault = "has the name of one of Stepstead's own headers"
		}
		if fault != "" {
			return fmt.Sprintf("The attribute %s %s.", name, fault)
		}
	}
	size := 0
	for name, text := range e.MessageAttributes.headers() {
		size += len(name) + len(text) + framingBytes
	}
	if size > maxHeaderBytes {
		return fmt.Sprintf("The attributes are too large for headers, which may have %d bytes.", maxHeaderBytes)
	}
	return ""
}

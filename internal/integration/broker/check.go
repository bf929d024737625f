package broker

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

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

func (m *Mapping) refuseOperation(r *request) string {
	fifo := isFIFO(r.call.Name)
	switch r.operation() {
	case "SendMessage", "SendMessageBatch", "Publish", "PublishBatch":
		if r.PhoneNumber != "" {
			return "PhoneNumber is not supported there."
		}
		if _, err := m.target.URL.For(r.call.Name); err != nil {
			return fmt.Sprintf("But %v.", err)
		}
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
	for name := range e.MessageAttributes {
		if isOwnHeader(name) {
			return fmt.Sprintf("The attribute %s has the name of one of Stepstead's own headers.", name)
		}
	}
	if _, _, bad := e.badID(); bad || e.hasBadSubject() {
		return "" // it gets the service's own error
	}
	headers, size := e.headers(), 0
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		if fault := m.recipient.refuseHeader(name, headers[name]); fault != "" {
			return fmt.Sprintf("The header %s %s.", name, fault)
		}
		size += len(name) + len(headers[name]) + framingBytes
	}
	if size > maxHeaderBytes {
		return fmt.Sprintf("The attributes are too large for headers, which may have %d bytes.", maxHeaderBytes)
	}
	return ""
}

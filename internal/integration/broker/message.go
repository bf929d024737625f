package broker

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/url"
	"strings"
	"unicode/utf8"
)

// A message is what every broker can hold.
type message struct {
	body    []byte
	headers map[string]string
}

// The headers that are Stepstead's own. Every other header is an attribute.
const (
	ownPrefix     = "Stepstead-"
	idHeader      = ownPrefix + "Message-Id"
	groupHeader   = ownPrefix + "Group-Id"
	subjectHeader = ownPrefix + "Subject"
	// typesHeader has the type of each attribute that is not a String, as a URL's query.
	typesHeader = ownPrefix + "Types"
	// keyHeader has the deduplication id, or else the message's id.
	keyHeader   = "Idempotency-Key"
	traceHeader = "X-Amzn-Trace-Id"
)

const traceAttribute = "AWSTraceHeader"

func isOwnHeader(name string) bool {
	return hasPrefixFold(name, ownPrefix) || strings.EqualFold(name, keyHeader) || strings.EqualFold(name, traceHeader)
}

func hasPrefixFold(text, prefix string) bool {
	return len(text) >= len(prefix) && strings.EqualFold(text[:len(prefix)], prefix)
}

// message returns a valid entry as it is sent.
func (e entry) message(id string, fifo bool) message {
	m := message{body: []byte(e.body()), headers: e.headers()}
	m.headers[idHeader] = id
	switch {
	case !fifo:
		m.headers[keyHeader] = id
	case e.DeduplicationID == nil: // AWS takes such a message only if the queue has ContentBasedDeduplication
		m.headers[keyHeader] = fmt.Sprintf("%x", sha256.Sum256([]byte(e.text())))
	}
	return m
}

// headers returns those that hold a user's text.
func (e entry) headers() map[string]string {
	headers, types := map[string]string{}, url.Values{}
	for name, a := range e.MessageAttributes {
		if headers[name] = a.text(); a.DataType != "String" {
			types.Set(name, a.DataType)
		}
	}
	if len(types) > 0 {
		headers[typesHeader] = types.Encode()
	}
	if trace, ok := e.MessageSystemAttributes[traceAttribute]; ok {
		headers[traceHeader] = trace.StringValue
	}
	for name, text := range map[string]*string{keyHeader: e.DeduplicationID, groupHeader: e.GroupID, subjectHeader: e.Subject} {
		if text != nil {
			headers[name] = *text
		}
	}
	return headers
}

// attributes undoes [entry.headers]. Another program may have sent the message, so any header must do.
func (m message) attributes() attributes {
	types, _ := url.ParseQuery(m.headers[typesHeader]) // without a type, a value is a String
	found := attributes{}
	for name, text := range m.headers {
		if isOwnHeader(name) || !attributeName.MatchString(name) {
			continue
		}
		a := attribute{DataType: cmp.Or(types.Get(name), "String"), StringValue: text}
		if decoded, err := base64.StdEncoding.DecodeString(text); a.isBinary() && err == nil {
			a = attribute{DataType: a.DataType, BinaryValue: decoded}
		} else if a.isBinary() || !utf8.ValidString(text+a.DataType) {
			a = attribute{DataType: "Binary", BinaryValue: []byte(text)}
		}
		found[name] = a
	}
	return found
}

// refuseLine is for the brokers whose headers are lines of text.
func refuseLine(text string) string {
	if strings.ContainsAny(text, "\r\n\x7f") || strings.Trim(text, " \t") != text {
		return "has a line break, or a space at one end, which a header cannot hold"
	}
	return ""
}

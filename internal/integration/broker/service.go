package broker

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/stepstead/stepstead/asl/value"
)

// This file has the rules by which SQS and SNS refuse a message.

const (
	maxMessageBytes = 1 << 20 // of a batch too
	maxEntries      = 10
	maxAttributes   = 10 // in SQS
)

// A service is what SQS and SNS do differently.
type service struct {
	nameMember, textMember string
	check                  func(e entry, fifo bool) error
	// unsupported names the error for what a broker cannot do.
	unsupported string
	notFound    refusal
	// codes has the errors whose code on the wire is not their name.
	codes map[string]string
}

const (
	invalidSQSValue  = "InvalidParameterValue"
	missingParameter = "MissingParameter"
	invalidSNSValue  = "InvalidParameter"
	legacyPrefix     = "AWS.SimpleQueueService."
)

var sqs = service{
	nameMember: "QueueUrl", textMember: "MessageBody", check: checkForSQS, unsupported: "UnsupportedOperation",
	notFound: refusal{"QueueDoesNotExist", "The specified queue does not exist."},
	codes: map[string]string{
		"QueueDoesNotExist":            legacyPrefix + "NonExistentQueue",
		"UnsupportedOperation":         legacyPrefix + "UnsupportedOperation",
		"EmptyBatchRequest":            legacyPrefix + "EmptyBatchRequest",
		"TooManyEntriesInBatchRequest": legacyPrefix + "TooManyEntriesInBatchRequest",
		"InvalidBatchEntryId":          legacyPrefix + "InvalidBatchEntryId",
		"BatchEntryIdsNotDistinct":     legacyPrefix + "BatchEntryIdsNotDistinct",
		"BatchRequestTooLong":          legacyPrefix + "BatchRequestTooLong",
	},
}

var sns = service{
	nameMember: "TopicArn", textMember: "Message", check: checkForSNS, unsupported: invalidSNSValue,
	notFound: refusal{"NotFound", "Topic does not exist"},
}

var (
	entryID = regexp.MustCompile(`^[\w-]{1,80}$`)
	fifoID  = regexp.MustCompile(`^[!-~]{1,128}$`)
)

// checkBatch returns what fails a batch as a whole.
func (r *request) checkBatch() error {
	batch, size := r.batch(), 0
	switch {
	case len(batch) == 0:
		return refusef("EmptyBatchRequest", "There should be at least one entry in the request.")
	case len(batch) > maxEntries:
		return refusef("TooManyEntriesInBatchRequest", "Maximum number of entries per request are %d. You have sent %d.", maxEntries, len(batch))
	}
	for i, e := range batch {
		switch size += e.size(); {
		case !entryID.MatchString(e.ID):
			return refusef("InvalidBatchEntryId", "A batch entry id can only contain alphanumeric characters, hyphens and underscores. It can be at most 80 letters long.")
		case slices.ContainsFunc(batch[:i], func(earlier entry) bool { return earlier.ID == e.ID }):
			return refusef("BatchEntryIdsNotDistinct", "Id %s repeated.", e.ID)
		case size > maxMessageBytes:
			return refusef("BatchRequestTooLong", "Batch requests cannot be longer than %d bytes.", maxMessageBytes)
		}
	}
	return nil
}

var errNoGroup = refusef(missingParameter, "The request must contain the parameter MessageGroupId.")

// failsBatch reports whether an entry's error fails its whole batch, and not that entry alone.
func (r *request) failsBatch(err error) bool { return r.service == &sns || errors.Is(err, errNoGroup) }

func checkForSQS(e entry, fifo bool) error {
	invalid := func(name string, v any, reason string) error {
		return refusef(invalidSQSValue, "Value %v for parameter %s is invalid. Reason: %s.", v, name, reason)
	}
	switch {
	case e.text() == "":
		return refusef(missingParameter, "The request must contain the parameter MessageBody.")
	case !isXMLText(e.text()):
		return refusef("InvalidMessageContents", "Invalid characters found. Valid unicode characters are %s", xmlCharacters)
	case e.size() > maxMessageBytes:
		return refusef(invalidSQSValue, "One or more parameters are invalid. Reason: Message must be shorter than %d bytes.", maxMessageBytes)
	case len(e.MessageAttributes) > maxAttributes:
		return refusef(invalidSQSValue, "Number of message attributes [%d] exceeds the allowed maximum [%d].", len(e.MessageAttributes), maxAttributes)
	case fifo && e.GroupID == nil:
		return errNoGroup
	case !fifo && e.DeduplicationID != nil:
		return invalid("MessageDeduplicationId", *e.DeduplicationID, "The request include parameter that is not valid for this queue type")
	}
	if name, id, bad := e.badID(); bad {
		return invalid(name, id, name+fifoIDRule)
	}
	for name, a := range e.MessageSystemAttributes {
		if name != traceAttribute || a.DataType != "String" || !traceText.MatchString(a.StringValue) {
			return refusef(invalidSQSValue, "Message system attribute '%s' is invalid. Only %s is supported, as a String.", name, traceAttribute)
		}
	}
	return e.MessageAttributes.check(invalidSQSValue)
}

var traceText = regexp.MustCompile(`^[!-~]+( [!-~]+)*$`)

func checkForSNS(e entry, fifo bool) error {
	invalid := func(reason string) error { return refusef(invalidSNSValue, "Invalid parameter: %s", reason) }
	switch {
	case e.text() == "":
		return invalid("Empty message")
	case e.size() > maxMessageBytes:
		return invalid("Message too long")
	case e.hasBadSubject():
		return invalid("Subject")
	case fifo && e.GroupID == nil:
		return invalid("The MessageGroupId parameter is required for FIFO topics")
	case !fifo && e.DeduplicationID != nil:
		return invalid("MessageDeduplicationId Reason: The request includes MessageDeduplicationId parameter that is not valid for this topic type")
	case e.body() == "":
		return invalid("Message Structure - No default entry in JSON message body")
	}
	if name, _, bad := e.badID(); bad {
		return invalid(fmt.Sprintf("%s Reason: %[1]s%s", name, fifoIDRule))
	}
	return e.MessageAttributes.check("ParameterValueInvalid")
}

func (e entry) hasBadSubject() bool {
	const maxLength = 100
	return e.Subject != nil && (*e.Subject == "" || utf8.RuneCountInString(*e.Subject) > maxLength || strings.ContainsFunc(*e.Subject, unicode.IsControl))
}

// body returns what a subscriber gets. A broker is none of SNS's protocols, so it gets the default.
func (e entry) body() string {
	if e.MessageStructure != "json" {
		return e.text()
	}
	text, _ := value.Member[string](value.FromText(e.text()), "default")
	return text
}

const fifoIDRule = " can only include alphanumeric and punctuation characters. 1 to 128 in length"

// badID returns the group's or the deduplication id, if it breaks fifoIDRule.
func (e entry) badID() (name, id string, bad bool) {
	switch {
	case e.GroupID != nil && !fifoID.MatchString(*e.GroupID):
		return "MessageGroupId", *e.GroupID, true
	case e.DeduplicationID != nil && !fifoID.MatchString(*e.DeduplicationID):
		return "MessageDeduplicationId", *e.DeduplicationID, true
	}
	return "", "", false
}

const xmlCharacters = "#x9 | #xA | #xD | #x20 to #xD7FF | #xE000 to #xFFFD | #x10000 to #x10FFFF"

func isXMLText(text string) bool {
	for _, b := range []byte(text) {
		if b < ' ' && b != '\t' && b != '\n' && b != '\r' {
			return false
		}
	}
	return !strings.Contains(text, "\uFFFE") && !strings.Contains(text, "\uFFFF")
}

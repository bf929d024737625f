package awsclient

import (
	"encoding/base64"
	"math"
	"slices"
	"strings"
	"time"

	smithytime "github.com/aws/smithy-go/time"

	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/integration/awsclient/model"
)

// A Style is a way to write a service's data as JSON.
type Style struct {
	// Casing spells the members of structures. The keys of maps are data, and
	// stay as they are. Input may differ from it in case.
	Casing model.Casing
	Times  TimeStyle
	Blobs  BlobStyle
}

// A TimeStyle is a way to write timestamps. Input may be ISO 8601 in any style.
type TimeStyle int

const (
	// ISO8601 writes "2023-11-14T22:13:20.500Z", or "2023-11-14T22:13:20Z". A
	// number in input counts seconds.
	ISO8601 TimeStyle = iota
	// EpochMillis writes 1700000000500.
	EpochMillis
)

// A BlobStyle is a way to write bytes. The style and the model decide how a blob
// is encoded, never its content.
type BlobStyle int

const (
	// BlobsAsInTasks takes a blob in the input as UTF-8 text, as Step Functions does, unless it
	// is one of the binaryMembers. In the output, a blob that is the whole body of the reply,
	// such as an S3 object, is text too. Any other is base64, which loses no byte.
	BlobsAsInTasks BlobStyle = iota
	// BlobsAsBase64 takes every blob as base64, in both directions.
	BlobsAsBase64
)

func (s TimeStyle) Format(instant time.Time) any {
	switch instant = instant.UTC(); {
	case s == EpochMillis:
		return value.Int(instant.UnixMilli())
	// As Java does, write the fraction in threes of digits.
	case instant.Nanosecond() == 0:
		return instant.Format(time.RFC3339)
	case instant.Nanosecond()%1e6 == 0:
		return instant.Format("2006-01-02T15:04:05.000Z")
	case instant.Nanosecond()%1e3 == 0:
		return instant.Format("2006-01-02T15:04:05.000000Z")
	default:
		return instant.Format("2006-01-02T15:04:05.000000000Z")
	}
}

// lastMilli is the end of the year 9999, after which ISO 8601 has no spelling.
const lastMilli = 253402300799999

func (s TimeStyle) parse(v any) (time.Time, bool) {
	if number, ok := numberOf(v); ok {
		millis := number.Float()
		if s != EpochMillis {
			millis *= 1000
		}
		return time.UnixMilli(int64(math.Round(millis))), math.Abs(millis) <= lastMilli
	}
	text, _ := v.(string)
	instant, err := smithytime.ParseDateTime(text)
	return instant, err == nil
}

func (s BlobStyle) format(member *model.Member, blob []byte) string {
	if s == BlobsAsInTasks && member.Location == model.InPayload {
		return strings.ToValidUTF8(string(blob), "\uFFFD")
	}
	return base64.StdEncoding.EncodeToString(blob)
}

// binaryMembers lists, by service, the input members that hold ciphertext, signatures, images or
// archives. Text could never be valid there, so they take base64, as a result gives them.
var binaryMembers = map[string][]string{
	"kms":         {"AttestationDocument", "CiphertextBlob", "EncryptedKeyMaterial", "ImportToken", "Mac", "PublicKey", "Signature"},
	"lambda":      {"ZipFile"},
	"rekognition": {"Bytes"},
	"textract":    {"Bytes"},
}

func (s BlobStyle) parse(service *model.Service, member *model.Member, text string) ([]byte, error) {
	if s == BlobsAsBase64 || slices.Contains(binaryMembers[service.Name], member.Name) {
		return base64.StdEncoding.DecodeString(text)
	}
	return []byte(text), nil
}

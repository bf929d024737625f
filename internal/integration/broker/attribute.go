package broker

import (
	"crypto/md5"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// attributes are a message's, by name.
type attributes map[string]attribute

type attribute struct {
	DataType    string
	StringValue string `json:",omitempty"`
	BinaryValue []byte `json:",omitempty"`
}

func (a attribute) isBinary() bool { return strings.HasPrefix(a.DataType, "Binary") }

func (a attribute) bytes() []byte {
	if a.isBinary() {
		return a.BinaryValue
	}
	return []byte(a.StringValue)
}

// text returns the value as a header has it.
func (a attribute) text() string {
	if a.isBinary() {
		return base64.StdEncoding.EncodeToString(a.BinaryValue)
	}
	return a.StringValue
}

func (as attributes) size() (bytes int) {
	for name, a := range as {
		bytes += len(name) + len(a.DataType) + len(a.StringValue) + len(a.BinaryValue)
	}
	return bytes
}

const maxNameBytes = 256 // of a type too

var (
	attributeName = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)
	reservedName  = regexp.MustCompile(`(?i)^(aws|amazon)\.`)
	dataType      = regexp.MustCompile(`^(String|Number|Binary)(\..+)?$`)
	number        = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)
)

// check refuses a bad attribute with the error of that name.
func (as attributes) check(errorName string) error {
	for _, name := range slices.Sorted(maps.Keys(as)) {
		var fault string
		switch a := as[name]; {
		case len(name) > maxNameBytes || !attributeName.MatchString(name):
			fault = "must have a name of up to 256 letters, digits, hyphens, underscores and single inner periods"
		case errorName == invalidSQSValue && reservedName.MatchString(name): // SNS has attributes of its own there
			fault = "has a name that begins with 'AWS.' or 'Amazon.', which are reserved for internal use"
		case len(a.DataType) > maxNameBytes || !dataType.MatchString(a.DataType):
			fault = "has an invalid message attribute type, the set of supported type prefixes is Binary, Number, and String"
		case len(a.bytes()) == 0:
			fault = fmt.Sprintf("must contain a non-empty value of type '%s'", a.DataType)
		case a.StringValue != "" && len(a.BinaryValue) > 0:
			fault = "has multiple values"
		case !isXMLText(a.StringValue):
			fault = "has invalid characters. Valid unicode characters are " + xmlCharacters
		case strings.HasPrefix(a.DataType, "Number") && !number.MatchString(a.StringValue):
			fault = "has a value that cannot be cast to a number"
		default:
			continue
		}
		return refusef(errorName, "The message attribute '%s' %s.", name, fault)
	}
	return nil
}

// md5 returns the digest that SQS's developer guide defines, or "" for no attributes.
func (as attributes) md5() string {
	if len(as) == 0 {
		return ""
	}
	var encoded []byte
	add := func(field []byte) {
		encoded = append(binary.BigEndian.AppendUint32(encoded, uint32(len(field))), field...)
	}
	for _, name := range slices.Sorted(maps.Keys(as)) {
		a, transportType := as[name], byte(1)
		if a.isBinary() {
			transportType = 2
		}
		add([]byte(name))
		add([]byte(a.DataType))
		encoded = append(encoded, transportType)
		add(a.bytes())
	}
	return hexMD5(encoded)
}

func hexMD5(data []byte) string { return fmt.Sprintf("%x", md5.Sum(data)) }

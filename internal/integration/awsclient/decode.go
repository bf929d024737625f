package awsclient

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/document"

	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/integration/awsclient/model"
)

// A decoder builds an operation's output from a protocol's deserializer.
type decoder struct {
	plan   *plan
	style  Style
	output fields

	in    smithy.ShapeDeserializer
	depth int
}

// Deserialize implements [smithy.Deserializable].
func (d *decoder) Deserialize(in smithy.ShapeDeserializer) error {
	if d.plan.schema.Output == nil {
		return nil
	}
	d.in = in
	return smithy.ReadStruct(in, d.plan.schema.Output, d.readInto(d.output, d.plan.Output))
}

func (d *decoder) readInto(found fields, shape *model.Shape) func(*smithy.Schema) error {
	return func(schema *smithy.Schema) error {
		member := shape.Member(schema.MemberName(), model.Modelled)
		v, err := d.read(member, schema)
		if err != nil {
			return fmt.Errorf("%s: %w", member.Name, err)
		}
		// Other elements may come between those of a flattened XML list.
		if earlier, ok := found[member].([]any); ok {
			more, _ := v.([]any)
			earlier = append(earlier, more...)
			v = earlier
		}
		found[member] = v
		return nil
	}
}

// object orders members as Step Functions does: by name, with the stream last.
func (d *decoder) object(found fields) *value.Object {
	casing := d.style.Casing
	members := slices.SortedFunc(maps.Keys(found), func(a, b *model.Member) int {
		switch {
		case a.Shape.Streaming:
			return 1
		case b.Shape.Streaming:
			return -1
		default:
			return strings.Compare(a.NameIn(casing), b.NameIn(casing))
		}
	})
	object := value.NewObject(len(members))
	for _, member := range members {
		object.Set(member.NameIn(casing), found[member])
	}
	return object
}

func (d *decoder) read(member *model.Member, schema *smithy.Schema) (any, error) {
	if d.depth++; d.depth >= value.MaxDepth {
		return nil, value.ErrTooDeep
	}
	defer func() { d.depth-- }()

	switch shape := member.Shape; shape.Kind {
	case model.Structure, model.Union:
		readMembers := smithy.ReadStruct
		if shape.Kind == model.Union {
			readMembers = smithy.ReadUnion
		}
		found := make(fields)
		err := readMembers(d.in, schema, d.readInto(found, shape))
		return d.object(found), err
	case model.List:
		return d.list(shape, schema)
	case model.Map:
		return d.entries(member, schema)
	default:
		return d.scalar(member, schema)
	}
}

// list and entries do not use smithy.ReadList and ReadMap, which take some
// errors for the end of the collection.
func (d *decoder) list(shape *model.Shape, schema *smithy.Schema) (any, error) {
	if err := d.in.ReadList(schema); err != nil {
		return nil, err
	}
	elements := []any{}
	for {
		more, err := d.in.ReadListItem(schema.ListMember())
		if err != nil || !more {
			return elements, err
		}
		element, err := d.nullable(shape.Element, schema.ListMember())
		if err != nil {
			return nil, err
		}
		if element != nil || holdsNull(shape, shape.Element) {
			elements = append(elements, element)
		}
	}
}

func (d *decoder) entries(member *model.Member, schema *smithy.Schema) (any, error) {
	if err := d.in.ReadMap(schema); err != nil {
		return nil, err
	}
	object := value.NewObject(0)
	for {
		key, more, err := d.in.ReadMapKey(schema.MapKey())
		if err != nil {
			return nil, err
		}
		if !more {
			break
		}
		entry, err := d.nullable(member.Shape.Value, schema.MapValue())
		if err != nil {
			return nil, err
		}
		if entry != nil || holdsNull(member.Shape, member.Shape.Value) {
			object.Set(key, entry)
		}
	}
	if member.Location == model.InHeaders { // These come in a random order.
		return sortedObject(maps.Collect(object.All())), nil
	}
	return object, nil
}

func (d *decoder) nullable(member *model.Member, schema *smithy.Schema) (any, error) {
	if null, err := d.in.ReadNil(schema); null || err != nil {
		return nil, err
	}
	return d.read(member, schema)
}

func (d *decoder) scalar(member *model.Member, schema *smithy.Schema) (any, error) {
	switch member.Shape.Kind {
	case model.Document:
		return d.document(schema)
	case model.Timestamp:
		instant, err := d.timestamp(member, schema)
		return d.style.Times.Format(instant), err
	case model.Blob:
		blob, err := readWith(d.in.ReadBlob, schema)
		return d.style.Blobs.format(member, blob), err
	case model.Boolean:
		return readWith(d.in.ReadBool, schema)
	case model.Integer:
		n, err := readWith(d.in.ReadInt32, schema)
		return value.Int(n), err
	case model.Long:
		n, err := readWith(d.in.ReadInt64, schema)
		return value.Int(n), err
	case model.Float, model.Double:
		float, err := readWith(d.in.ReadFloat64, schema)
		return value.FloatOrName(float), err
	default:
		text, err := readWith(d.in.ReadString, schema)
		return strings.ToValidUTF8(text, "\uFFFD"), err
	}
}

func readWith[T any](read func(*smithy.Schema, *T) error, schema *smithy.Schema) (T, error) {
	var v T
	err := read(schema, &v)
	return v, err
}

// timestamp parses those in a JSON body itself. smithy-go rounds them down, which can
// lose a millisecond, and accepts only the format that the model declares.
func (d *decoder) timestamp(member *model.Member, schema *smithy.Schema) (time.Time, error) {
	protocol := d.plan.Service.Protocol
	if member.Location != model.InBody || protocol != model.JSON && protocol != model.RestJSON {
		return readWith(d.in.ReadTime, schema)
	}
	v, err := d.document(schema)
	if err != nil {
		return time.Time{}, err
	}
	if instant, ok := ISO8601.parse(v); ok {
		return instant, nil
	}
	return time.Parse(time.RFC1123, value.AsText(v))
}

func (d *decoder) document(schema *smithy.Schema) (any, error) {
	read, err := readWith(d.in.ReadDocument, schema)
	opaque, _ := read.(document.Opaque)
	return fromDocument(opaque.Value), err
}

// fromDocument converts a JSON document from smithy-go. Its members have lost their order, so they are sorted.
func fromDocument(v any) any {
	switch v := v.(type) {
	case json.Number:
		return value.Literal(string(v))
	case []any:
		elements := make([]any, len(v))
		for i, element := range v {
			elements[i] = fromDocument(element)
		}
		return elements
	case map[string]any:
		return sortedObject(v)
	default:
		return v
	}
}

func sortedObject(members map[string]any) *value.Object {
	object := value.NewObject(len(members))
	for _, key := range slices.Sorted(maps.Keys(members)) {
		object.Set(key, fromDocument(members[key]))
	}
	return object
}

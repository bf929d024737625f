package asl

import (
	"math"
	"regexp"
	"slices"

	"github.com/stepstead/stepstead/asl/internal/syntax"
	"github.com/stepstead/stepstead/asl/value"
)

// Distribution holds the fields that only a Distributed Map has.
type Distribution struct {
	Express bool   // the ExecutionType is EXPRESS
	Label   string // empty if it has none
	Reader  *ItemReader
	Batcher *ItemBatcher
	Writer  ResultWriter
	// UsesResult is false if nothing in the state can see what its children returned.
	UsesResult bool
}

// An ItemReader says where in S3 a Map's items are.
type ItemReader struct {
	List       bool
	Parameters Expr[*value.Object]
	Format     ItemFormat
	MaxItems   Expr[int64] // any integer: AWS checks its range only once the Map Run has started
}

// An ItemBatcher says how many items one child execution takes.
type ItemBatcher struct {
	MaxItems, MaxBytes Expr[int64] // nil or zero: only the payload limit applies
	Input              Expr[any]
}

// A ResultWriter says what form a Map Run's results take and where they go, with the defaults filled in.
type ResultWriter struct {
	Parameters     Expr[*value.Object] // nil: they are the state's result
	Transformation Transformation
	Lines          bool // the OutputType JSONL
}

// A Transformation is the form of a successful child's result.
type Transformation string

// The transformations.
const (
	TransformNone    Transformation = "NONE"    // its description
	TransformCompact Transformation = "COMPACT" // its output
	TransformFlatten Transformation = "FLATTEN" // the elements of its output, if that is an array
)

// MaxMapRunItems is the most items that a Map Run reads.
const MaxMapRunItems = 100_000_000

// MaxRecordBytes is AWS's limit on an item as it is read.
const MaxRecordBytes = 8 << 20

var jsonPointer = regexp.MustCompile(`^(/([^~]|~[01])*)?$`)

// distribute compiles the fields that need the mode DISTRIBUTED, into d unless that is nil.
func (s *stateCompiler) distribute(f *fields, d *Distribution) {
	label := s.label(f.get("Label"))
	if d == nil {
		for _, name := range []string{"ItemReader", "ItemBatcher", "ResultWriter"} {
			if n := f.get(name); n != nil {
				s.fail(at(n), CodeSchema, "The field '%s' is only supported when the ProcessorConfig's 'Mode' is 'DISTRIBUTED'", name)
			}
		}
		return
	}
	d.Label = label
	d.Reader = s.itemReader(s.fields(f.get("ItemReader"), f.language))
	d.Batcher = s.itemBatcher(s.fields(f.get("ItemBatcher"), f.language))
	d.Writer = s.resultWriter(s.fields(f.get("ResultWriter"), f.language))
}

func (s *stateCompiler) itemReader(f *fields) *ItemReader {
	if f == nil {
		return nil
	}
	defer f.close()
	f.require("Resource")
	reader := &ItemReader{}
	switch s.s3Action(f.get("Resource"), "getObject", "listObjectsV2") {
	case "getObject":
		f.require("ReaderConfig")
		reader.Parameters = s.s3Parameters(f, "Bucket", "Key")
	case "listObjectsV2":
		reader.List, reader.Parameters = true, s.s3Parameters(f, "Bucket")
	default:
		f.skip("Parameters", "Arguments", "ReaderConfig")
		return reader
	}
	if config := s.fields(f.get("ReaderConfig"), f.language); config != nil {
		reader.Format, reader.MaxItems = s.itemFormat(config, reader.List), s.maxItems(config)
		config.close()
	}
	return reader
}

// s3Action returns which of the allowed actions a Resource names, or "".
func (s *stateCompiler) s3Action(n *syntax.Node, allowed ...string) string {
	arn, ok := s.string(n)
	if !ok {
		return ""
	}
	r, err := ParseResource(arn)
	if err == nil && r.Kind == Integration && r.Service == "s3" && r.Pattern == RequestResponse && slices.Contains(allowed, r.Action) {
		s.checkDataset(n, r)
		return r.Action
	}
	arns := make([]string, len(allowed))
	for i, action := range allowed {
		arns[i] = "arn:aws:states:::s3:" + action
	}
	s.fail(at(n), CodeSchema, "The field 'Resource' should have one of these values: %s", list(arns))
	return ""
}

func (s *stateCompiler) s3Parameters(f *fields, required ...string) Expr[*value.Object] {
	n := f.either("Parameters", "Arguments")
	switch {
	case f.has("Parameters") || f.has("Arguments"):
	case f.language == JSONata:
		f.require("Arguments")
	default:
		f.require("Parameters")
	}
	if s.isJSONata(n) {
		return jsonataOf[*value.Object](s.jsonata(n, inputOnly))
	}
	if !s.isObject(n) {
		return nil
	}
	for _, name := range required {
		if s.templateMember(n, name) == nil {
			s.refuse(at(n), CodeSchema, "The field '%s' is required but was missing", name)
		}
	}
	return narrow(s.payload(n, inputOnly))
}

func (s *stateCompiler) itemFormat(f *fields, lists bool) ItemFormat {
	before := len(s.errors)
	format := ItemFormat{
		InputType:    s.selector(f.get("InputType"), "CSV", "JSON", "JSONL", "PARQUET", "MANIFEST"),
		ManifestType: s.selector(f.get("ManifestType"), "ATHENA_DATA", "S3_INVENTORY"),
		Flatten:      s.selector(f.get("Transformation"), "NONE", "LOAD_AND_FLATTEN") == "LOAD_AND_FLATTEN",
		CSVDelimiter: s.selector(f.get("CSVDelimiter"), "COMMA", "PIPE", "SEMICOLON", "SPACE", "TAB"),
	}
	given := s.selector(f.get("CSVHeaderLocation"), "FIRST_ROW", "GIVEN") == "GIVEN"
	for _, n := range s.nonEmptyElements(f.get("CSVHeaders")) {
		header, _ := s.string(n)
		format.CSVHeaders = append(format.CSVHeaders, header)
	}
	pointer := f.get("ItemsPointer")
	if format.ItemsPointer, _ = s.string(pointer); !jsonPointer.MatchString(format.ItemsPointer) {
		s.refuse(at(pointer), CodeSchema, "Value is not a JSON Pointer, such as /data/items")
	}
	if len(s.errors) == before { // otherwise one mistake would be reported several times
		s.checkItemFormat(f, format, lists, given)
	}
	return format
}

// checkItemFormat refuses the fields of a ReaderConfig that do not go together.
func (s *stateCompiler) checkItemFormat(f *fields, format ItemFormat, lists, headersGiven bool) {
	inventory := format.ManifestType == "S3_INVENTORY"
	if format.Flatten || !lists && !inventory {
		f.require("InputType")
	}
	if headersGiven {
		f.require("CSVHeaders")
	}
	notAthenas := format.ManifestType == "ATHENA_DATA" && (format.InputType == "JSON" || format.InputType == "MANIFEST")
	const needsCSV = "'InputType' is 'CSV' or 'MANIFEST'"
	isCSV := format.InputType == "CSV" || format.InputType == "MANIFEST" || inventory
	for _, rule := range []struct {
		field  string
		broken bool
		when   string
	}{
		{"Transformation", format.Flatten && !lists, "the Resource is s3:listObjectsV2"},
		{"ManifestType", lists, "the Resource is s3:getObject"},
		{"ManifestType", notAthenas, "'InputType' is 'CSV', 'JSONL' or 'PARQUET'"},
		{"InputType", inventory, "'ManifestType' is not 'S3_INVENTORY'"},
		{"InputType", lists && format.InputType == "MANIFEST", "the Resource is s3:getObject"},
		{"ItemsPointer", format.InputType != "JSON", "'InputType' is 'JSON'"},
		{"CSVDelimiter", !isCSV, needsCSV},
		{"CSVHeaderLocation", !isCSV, needsCSV},
		{"CSVHeaders", !headersGiven, "'CSVHeaderLocation' is 'GIVEN'"},
	} {
		if n := f.node.Member(rule.field); n != nil && rule.broken {
			s.refuse(at(n), CodeSchema, "The field '%s' with value %s is only supported when %s", rule.field, asJSON(n.Value), rule.when)
		}
	}
}

func (s *stateCompiler) maxItems(f *fields) Expr[int64] {
	f.atMostOne("MaxItems", "MaxItemsPath")
	field := s.wholeNumberField("MaxItems", math.MinInt64, math.MaxInt64)
	field.literal = func(n *syntax.Node) int64 { return s.integer(n, 0, 0, MaxMapRunItems) }
	return field.compile(s, f)
}

func (s *stateCompiler) itemBatcher(f *fields) *ItemBatcher {
	if f == nil {
		return nil
	}
	defer f.close()
	f.atMostOne("MaxItemsPerBatch", "MaxItemsPerBatchPath")
	f.atMostOne("MaxInputBytesPerBatch", "MaxInputBytesPerBatchPath")
	f.atMostOne("BatchInput", "BatchInput"+pathSuffix)
	input := f.get("BatchInput")
	if selection := f.only(JSONPath, "BatchInput"+pathSuffix); selection != nil {
		input = selection
	}
	return &ItemBatcher{
		MaxItems: s.wholeNumber(f, "MaxItemsPerBatch", 0, maxInteger),
		MaxBytes: s.wholeNumber(f, "MaxInputBytesPerBatch", 0, maxInteger),
		Input:    s.payload(input, inputOnly),
	}
}

func (s *stateCompiler) resultWriter(f *fields) ResultWriter {
	writer := ResultWriter{Transformation: TransformCompact}
	if f == nil {
		return writer
	}
	defer f.close()
	if !f.has("WriterConfig") || f.count([]string{"Resource", "Parameters", "Arguments"}) > 0 {
		f.require("Resource")
		s.s3Action(f.get("Resource"), "putObject")
		writer = ResultWriter{Parameters: s.s3Parameters(f, "Bucket"), Transformation: TransformNone}
	}
	if config := s.fields(f.get("WriterConfig"), f.language); config != nil {
		if chosen := s.selector(config.get("Transformation"), "NONE", "COMPACT", "FLATTEN"); chosen != "" {
			writer.Transformation = Transformation(chosen)
		}
		writer.Lines = s.selector(config.get("OutputType"), "JSON", "JSONL") == "JSONL"
		config.close()
	}
	return writer
}

// usesResult reports whether anything in a state that has been compiled can see its result.
func (s *stateCompiler) usesResult() bool {
	state, exit := s.state, &s.state.Exit
	if state.Language == JSONata {
		return exit.Output == nil || s.readsResult
	}
	if state.ResultSelector != nil {
		return !isConstant(state.ResultSelector)
	}
	discarded := exit.ResultPath != nil && exit.ResultPath.path == nil || isConstant(exit.Output)
	return !discarded || exit.Assign != nil
}

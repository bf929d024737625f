package template

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/source"
)

// The limits are far above CloudFormation's, which takes a template of 1 MB and 500 resources.
const (
	maxValueBytes   = 4 << 20
	maxProjectBytes = 128 << 20 // of all the values that one project evaluates
	nodeBytes       = 128       // what a node counts as, besides its text
	maxResources    = 50_000
	maxStacks       = 1000
)

type node = source.Node

// A loader evaluates one project. Neither library does that job: goformation's Fn::GetAtt gives nil
// and it keeps no lines, and rain formats and packages a template but leaves evaluation to AWS.
type loader struct {
	ctx     context.Context
	options Options
	project *Project
	evaluation

	defaultName string   // of a stack
	stacks      []*stack // nested ones too
	files       map[string]*node
	assets      map[string]map[string]string // by folder, then by S3 key
	roles       map[string]*resource         // by ARN, once that has been evaluated
	machines    map[string]*Machine          // by ARN
	triggers    map[string]*Trigger          // by ARN
	exports     map[string]export
	attached    map[string][]*resource // policies, by the name of a role
	usedFlags   map[string]bool        // the keys of Options.Resources
	skipped     map[skippedKey]bool

	resourceCount, spentBytes int
}

// An evaluation keeps its first error and goes on with absent values, so that callers check only once.
// It also goes on past a value that is not known, in order to list them all.
type evaluation struct {
	err      error
	unknowns []Unknown
	flags    map[string]bool // of the unknowns
	values   map[valueKey]*node
	pending  []valueKey
}

type valueKey struct {
	stack *stack
	name  string
}

// inProgress marks a value that is being evaluated.
var inProgress = new(node)

// attempt runs f in an evaluation of its own, and returns how that ended.
func (l *loader) attempt(f func()) evaluation {
	outer := l.evaluation
	defer func() { l.evaluation = outer }()
	l.evaluation = evaluation{flags: map[string]bool{}, values: map[valueKey]*node{}}
	f()
	return l.evaluation
}

// require is attempt for values that are needed.
func (l *loader) require(f func()) error {
	ended := l.attempt(f)
	if len(ended.unknowns) > 0 && !l.options.StandIns { // first, since a stand-in may have caused the error
		return &UnknownError{ended.unknowns}
	}
	l.project.StandIns = append(l.project.StandIns, ended.unknowns...)
	return ended.err
}

func (l *loader) fail(at *node, format string, args ...any) {
	l.failWith(&source.Error{Position: placeOf(at), Message: fmt.Sprintf(format, args...)})
}

func (l *loader) failWith(err error) {
	if located, ok := errors.AsType[*source.Error](err); ok {
		located.Message = l.project.Redact(located.Message)
	}
	if l.err == nil {
		l.err = err
	}
}

// spend counts bytes against the project's limit, and reports whether evaluation may go on.
func (l *loader) spend(at *node, bytes int) bool {
	if l.spentBytes += bytes; l.spentBytes > maxProjectBytes {
		l.fail(at, "the project's values expand to more than %d MiB", maxProjectBytes>>20)
	}
	return l.err == nil
}

func (l *loader) fits(at *node, size int) bool {
	if size > maxValueBytes {
		l.fail(at, "this value expands to more than %d MiB", maxValueBytes>>20)
	}
	return l.err == nil
}

// once evaluates a named value at most once, and refuses one that depends on itself.
func (s *stack) once(at *node, name string, evaluate func() *node) *node {
	key := valueKey{s, name}
	known, begun := s.values[key]
	if known == inProgress {
		var cycle []string
		for _, k := range s.pending[slices.Index(s.pending, key):] {
			cycle = append(cycle, k.stack.prefix+k.name)
		}
		s.fail(at, "circular dependency: %s needs %s", strings.Join(cycle[:min(len(cycle), 20)], " needs "), cycle[0])
		return nil
	}
	if !begun && s.err == nil {
		s.values[key], s.pending = inProgress, append(s.pending, key)
		known = evaluate()
		s.values[key], s.pending = known, s.pending[:len(s.pending)-1]
	}
	return known
}

const standInPrefix = "stand-in-"

var notAlphanumeric = regexp.MustCompile(`[^A-Za-z0-9]`)

func (l *loader) hasStandIn(text string) bool {
	return (l.options.StandIns || len(l.unknowns) > 0) && strings.Contains(text, standInPrefix)
}

// standIn makes up a value. One whose name says that it is an ARN can be a Task's Resource.
func (s *stack) standIn(name string) string {
	text := standInPrefix + notAlphanumeric.ReplaceAllString(name, "")
	if strings.HasSuffix(strings.ToLower(name), "arn") {
		return s.fill(functionARN, text)
	}
	return text
}

// unknown notes a value that only a flag can give, and returns a stand-in.
func (s *stack) unknown(at *node, what, flag, name string) *node {
	given := fmt.Sprintf("--%s %s=VALUE", flag, s.project.Redact(name))
	if !s.flags[given] && s.err == nil {
		s.flags[given], s.unknowns = true, append(s.unknowns, Unknown{placeOf(at), s.project.Redact(what), given})
	}
	return source.NewString(at.Position, s.standIn(name))
}

// given returns the value of --resource for a key.
func (l *loader) given(key string) (string, bool) {
	text, ok := l.options.Resources[key]
	if ok {
		l.usedFlags[key] = true
	}
	return text, ok
}

// secret returns text that must never be printed. What is only checked or drawn gets a stand-in for it.
func (s *stack) secret(name, text string) string {
	if s.options.StandIns && text != "" {
		return s.standIn(name)
	}
	s.project.hide(text)
	return text
}

// mappableName captures the name in the URL or ARN of what the settings can map. Messages about mappings show that name alone.
var mappableName = regexp.MustCompile(`^(?:https?://[^/]+/\d{12}/|arn:[\w-]+:(?:sqs|sns|lambda|ecs|batch|eks|events):[\w-]+:\d{12}:(?:function:|[a-z-]+/)?)([\w.-]+)`)

// hide adds a secret, in each way that a message may spell it.
func (p *Project) hide(secret string) {
	if parts := mappableName.FindStringSubmatch(secret); parts != nil {
		p.hide(parts[1])
	}
	for _, quoted := range []string{`"` + secret + `"`, value.Format(secret), strconv.Quote(secret)} {
		if spelling := quoted[1 : len(quoted)-1]; spelling != "" && !slices.Contains(p.secrets, spelling) {
			p.secrets = append(p.secrets, spelling)
		}
	}
	slices.SortFunc(p.secrets, func(a, b string) int { return len(b) - len(a) })
}

// read returns a template, or another file of JSON or YAML.
func (l *loader) read(path string) (*node, error) {
	if root, ok := l.files[path]; ok {
		return root, nil
	}
	text, err := l.readText(path)
	if err != nil {
		return nil, err
	}
	return l.parse(path, text)
}

func (l *loader) readText(path string) (string, error) {
	if !slices.Contains(l.project.Files, path) {
		l.project.Files = append(l.project.Files, path)
	}
	return source.ReadText(path)
}

func (l *loader) parse(path, text string) (*node, error) {
	root, err := source.ParseTemplate(path, text)
	if err == nil {
		l.files[path] = root
	}
	return root, err
}

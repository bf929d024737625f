package search

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/stepstead/stepstead/asl/jsonata"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/store"
)

// maxFields is how many a machine may declare.
const maxFields = 8

var fieldPattern = regexp.MustCompile(`^(input|output)(\.[^.]+)+$`)

// A Field is a path that a machine declares to be indexed.
type Field struct {
	path []string
	// expr reads it exactly as a condition does, arrays on the way included.
	expr *jsonata.Expr
}

// ParseFields reads the value of [store.IndexTag], which has paths with spaces between them.
func ParseFields(text string) (fields []Field, err error) {
	for word := range strings.FieldsSeq(text) {
		if !fieldPattern.MatchString(word) {
			return nil, fmt.Errorf("%q is not a path such as input.order.id or output.receipt", word)
		}
		f := Field{path: strings.Split(word, ".")}
		if f.expr, err = jsonata.Compile("`" + strings.Join(f.path, "`.`") + "`"); err != nil { // no tag has a backquote
			return nil, err
		}
		if fields = append(fields, f); len(fields) > maxFields {
			return nil, fmt.Errorf("it has more than %d paths", maxFields)
		}
	}
	return fields, nil
}

// unknown stands for every error or value. An execution has its terms if its own are not to be stored or could not be read.
const unknown = ""

func errorTerm(key store.SearchKey, scope store.Scope, name string) store.Term {
	return key.Term("error", scope.Account, scope.Region, name)
}

func unknownFieldsTerm(key store.SearchKey, machineID string) store.Term {
	return key.Term("field", machineID, unknown)
}

// term is the same for values that JSONata finds equal. It may be for others too, since a search checks what it finds.
func (f Field) term(key store.SearchKey, machineID string, v any) store.Term {
	var text string
	switch typed := v.(type) {
	case string:
		text = typed
	case value.Number:
		text = strconv.FormatFloat(typed.Float()+0, 'g', -1, 64) // adding zero turns -0 into 0
	default:
		text = value.Kind(v)
	}
	return key.Term("field", machineID, strings.Join(f.path, "."), text)
}

// useIndex gives the filter of a search its terms, if there are any for it. Without them the search is slower, and no less right.
func (s *searcher) useIndex(ctx context.Context) {
	if s.Error == "" && (s.Where == nil || len(s.Where.equalities) == 0) {
		return
	}
	key, err := s.store.SearchKey(ctx)
	if err != nil {
		return
	}
	filter := &s.Filter
	if s.Error != "" {
		filter.Terms = []store.Term{errorTerm(key, filter.Scope, s.Error), errorTerm(key, filter.Scope, unknown)}
	}
	declared, err := store.WithKeys(ctx, s.store, func(q store.Reader) (store.Declaration, error) { return q.Declaration(filter.MachineID) })
	if s.Where == nil || err != nil || !declared.InForce {
		return
	}
	fields, _ := ParseFields(declared.Fields) // they were checked when they were declared
	for _, equality := range s.Where.equalities {
		if i := slices.IndexFunc(fields, func(f Field) bool { return slices.Equal(f.path, equality.Path) }); i >= 0 {
			filter.Terms = []store.Term{fields[i].term(key, filter.MachineID, equality.Value), unknownFieldsTerm(key, filter.MachineID)}
			filter.OfFields = true
			return
		}
	}
}

package search

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/stepstead/stepstead/asl/jsonata"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/store"
)

const maxConditionBytes = 8 << 10

// A Condition is a JSONata expression on an execution's input, output, error and cause.
type Condition struct {
	expr *jsonata.Expr
	// equalities must all hold for it to be true.
	equalities []jsonata.Equality
}

// ParseCondition returns errors that are meant for the author of the text.
func ParseCondition(text string) (*Condition, error) {
	if len(text) > maxConditionBytes {
		return nil, fmt.Errorf("it is longer than %d bytes", maxConditionBytes)
	}
	if inner, ok := strings.CutPrefix(strings.TrimSpace(text), "{%"); ok { // as in a definition
		text = strings.TrimSuffix(inner, "%}")
	}
	expr, err := jsonata.Compile(text)
	if fault, ok := errors.AsType[*jsonata.Error](err); ok {
		return nil, fmt.Errorf("%w, at position %d", err, fault.Position)
	} else if err != nil {
		return nil, err
	}
	const known = "a condition reads input, output, error and cause, as in input.order.id = 1042"
	for _, name := range expr.InputFields() {
		if !slices.Contains([]string{"input", "output", "error", "cause", "$", "$$"}, name) {
			return nil, fmt.Errorf("there is no %q: %s", name, known)
		}
	}
	if variables := expr.Variables(); len(variables) > 0 {
		return nil, fmt.Errorf("there is no $%s: %s", variables[0], known)
	}
	c := &Condition{equalities: expr.Equalities()}
	c.expr, err = jsonata.Compile("$boolean((" + text + "))")
	return c, err
}

func (c *Condition) holds(contents store.Contents, memory *workspace) (bool, error) {
	if err := memory.hold(contents); err != nil {
		return false, err
	}
	result, _, err := memory.eval(c.expr, document(contents))
	return result == true, err
}

// document returns what a condition or a field reads.
func document(c store.Contents) *value.Doc {
	object := value.NewObject(4).Set("input", value.TrustedDoc(c.Input).Value())
	if c.Output != "" {
		object.Set("output", value.TrustedDoc(c.Output).Value())
	}
	if c.Failure != nil && c.Failure.Name != nil {
		object.Set("error", *c.Failure.Name)
	}
	if c.Failure != nil && c.Failure.Cause != nil {
		object.Set("cause", *c.Failure.Cause)
	}
	return value.DocOf(object)
}

func (w *workspace) eval(expr *jsonata.Expr, input *value.Doc) (result any, defined bool, err error) {
	if w.rand == nil {
		w.rand = rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64()))
	}
	result, defined, err = expr.Eval(jsonata.Env{Input: input, Now: time.Now(), Rand: w.rand, Memory: w})
	if w.refusal != nil {
		err = w.refusal
	}
	return result, defined, err
}

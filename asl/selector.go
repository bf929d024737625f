package asl

import (
	"errors"

	"github.com/stepstead/stepstead/asl/internal/jsonpath"
)

// A Selector is a JSONPath for use outside a state machine, where there is no context object and no variable.
type Selector struct{ path *jsonpath.Path }

// ParseSelector compiles a path that starts at "$".
func ParseSelector(text string) (Selector, error) {
	path, err := jsonpath.Parse(text)
	if err == nil && (path.Root() != jsonpath.InputRoot || len(path.Variables()) > 0) {
		err = errors.New(`the path must start with "$." or "$[", and name no variable`)
	}
	return Selector{path}, err
}

// Find returns the value that the path leads to. It finds nothing if the path would visit too many values.
func (s Selector) Find(document any) (found any, ok bool) {
	found, err := s.path.Get(documentScope{document})
	return found, err == nil
}

type documentScope struct{ document any }

func (s documentScope) Input() any                { return s.document }
func (documentScope) Context() any                { return nil }
func (documentScope) Variable(string) (any, bool) { return nil, false }
func (documentScope) Spend(int) bool              { return true }
func (documentScope) Scale() int                  { return 1 }

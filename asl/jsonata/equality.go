package jsonata

// InputFields returns the names that e reads at the top of its input, in order
// of first use. They include "$" or "$$" if e reads the input as a whole.
func (e *Expr) InputFields() []string { return e.uses.inputs.inOrder() }

// An Equality compares a path of plain names with a literal, as in order.id = 1042.
type Equality struct {
	Path  []string
	Value any
}

// Equalities returns some that must all hold for e to be true.
func (e *Expr) Equalities() []Equality { return equalities(e.root) }

func equalities(n *node) []Equality {
	if !n.isBare() {
		return nil
	}
	switch f := n.form.(type) {
	case *block:
		if len(f.body) == 1 {
			return equalities(f.body[0])
		}
	case *logical:
		if !f.decidedBy {
			return append(equalities(f.left), equalities(f.right)...)
		}
	case *infix:
		if f.operator == "=" {
			return append(pathEquals(f.left, f.right), pathEquals(f.right, f.left)...)
		}
	}
	return nil
}

func pathEquals(left, right *node) []Equality {
	p, isPath := left.form.(*path)
	l, isLiteral := right.form.(*literal)
	if !isPath || !isLiteral || !left.isBare() || !right.isBare() {
		return nil
	}
	var names []string
	for _, step := range p.steps {
		f, ok := step.form.(*field)
		if !ok || !step.isBare() {
			return nil
		}
		names = append(names, f.name)
	}
	return []Equality{{names, l.value}}
}

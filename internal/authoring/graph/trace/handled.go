package trace

import "github.com/stepstead/stepstead/internal/authoring/graph"

// findHandled notes the failures that a Catch or a Map's tolerance kept from ending the execution.
func (t *Trace) findHandled() {
	for _, v := range t.Visits {
		if v.Outcome == graph.Caught {
			t.handled(v)
		}
		if a := v.Last(); a != nil && a.Outcome == graph.Succeeded {
			for _, item := range a.Strands {
				if failed := item.FailedVisit(); failed != nil {
					t.handled(failed)
				}
			}
		}
	}
}

func (t *Trace) handled(v *Visit) {
	t.Handled = append(t.Handled, v)
	for _, w := range v.Strand.Path() {
		w.hasHandled = true
	}
}

// Shown is a branch's or an item's outcome, or Caught if it succeeded although something in it failed.
func (w *Strand) Shown() graph.Outcome {
	if w.Outcome == graph.Succeeded && w.hasHandled {
		return graph.Caught
	}
	return w.Outcome
}

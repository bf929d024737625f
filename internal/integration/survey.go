package integration

import (
	"github.com/stepstead/stepstead/asl"
)

// CheckTask is the package's [CheckTask], and also refuses a call that has nowhere to go, or that its mapping cannot honour.
func (c *Caller) CheckTask(use asl.TaskUse) []asl.TaskProblem {
	a, err := c.inspect(use)
	if problems := CheckTask(use); len(problems) > 0 || err != nil {
		return problems
	}
	if err = a.checkRoute(); err == nil {
		if m := a.mapping(); m != nil {
			err = m.Check(a.mappedCall(a.request(a.operation, a.parameters)))
		}
	}
	if err == nil {
		return nil
	}
	message := err.Error()
	if refusal, ok := serviceError(err); ok {
		message = refusal.Message
	}
	return []asl.TaskProblem{{Message: message}}
}

// Routes returns where the calls of a definition would go, but for those that Stepstead itself answers.
func (c *Caller) Routes(definition string) (routes []Route) {
	seen := map[Route]bool{}
	asl.Compile(definition, asl.Options{CheckTask: func(use asl.TaskUse) []asl.TaskProblem {
		if a, err := c.inspect(use); err == nil {
			r := a.route()
			if r.IsEvent = false; r.To != toItself && !seen[r] {
				routes, seen[r] = append(routes, r), true
			}
		}
		return nil
	}})
	return routes
}

package integration

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stepstead/stepstead/asl/value"
)

// A container is one of a manifest's.
type container struct{ *value.Object }

// literal keeps Kubernetes from putting a variable, which may be a secret, in place of $(NAME).
func literal(v any) string { return strings.ReplaceAll(value.AsText(v), "$", "$$") }

// setWords replaces the command or the args, if any are given.
func (c container) setWords(field string, given []any) {
	var words []any
	for _, word := range given {
		words = append(words, literal(word))
	}
	if len(words) > 0 {
		c.Set(field, words)
	}
}

func (c container) setVariable(name string, text any) {
	variable, variables := object("name", name).Set("value", literal(text)), at[[]any](c.Object, "env")
	if i := slices.IndexFunc(variables, func(v any) bool { return at[string](v, "name") == name }); i >= 0 {
		variables[i] = variable
	} else {
		c.Set("env", append(variables, variable))
	}
}

// override applies the Command and the Environment of ECS or Batch. Their Command follows the image's entry point, as args do.
func (c container) override(overrides any) {
	c.setWords("args", at[[]any](overrides, "Command"))
	for _, variable := range at[[]any](overrides, "Environment") {
		c.setVariable(at[string](variable, "Name"), at[any](variable, "Value"))
	}
}

// allot gives the container amount times scale of a resource. It is both the request and the limit,
// so that neither can conflict with the other's value in the template.
func (c container) allot(resource string, amount any, scale float64) error {
	quantity, err := quantityOf(resource, amount, scale)
	if quantity != "" {
		objectAt(c.Object, "resources.requests").Set(resource, quantity)
		objectAt(c.Object, "resources.limits").Set(resource, quantity)
	}
	return err
}

// quantityOf writes memory in MiB. It returns "" if the amount is not known.
func quantityOf(resource string, amount any, scale float64) (string, error) {
	if amount == nil || amount == computed {
		return "", nil
	}
	number, _ := value.FromText(value.AsText(amount)).(value.Number)
	switch scaled := number.Float() * scale; {
	case scaled <= 0:
		return "", fmt.Errorf("%s is not an amount of %s", value.Format(amount), resource)
	case resource == "memory":
		return fmt.Sprintf("%.0fMi", scaled), nil
	case resource == "cpu":
		return fmt.Sprintf("%.0fm", scaled*1000), nil
	default:
		return fmt.Sprintf("%.0f", scaled), nil
	}
}

// require applies the ResourceRequirements of ECS or Batch.
func (c container) require(overrides any) error {
	for _, r := range at[[]any](overrides, "ResourceRequirements") {
		kind := at[string](r, "Type")
		resource, known := map[string]string{"VCPU": "cpu", "MEMORY": "memory", "GPU": "nvidia.com/gpu"}[kind]
		if !known && kind != computed && r != computed {
			return fmt.Errorf("a Kubernetes Job cannot honour a resource of the type %q", kind)
		}
		if err := c.allot(resource, at[any](r, "Value"), 1); err != nil {
			return err
		}
	}
	return nil
}

// only refuses each member of v that is set and is not among names.
func only(v any, names ...string) error {
	for name, member := range at[*value.Object](v, "").All() {
		if list, isList := member.([]any); member != nil && (!isList || len(list) > 0) && !slices.Contains(names, name) {
			return fmt.Errorf("a Kubernetes Job cannot honour the field '%s'", name)
		}
	}
	return nil
}

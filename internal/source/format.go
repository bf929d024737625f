package source

import (
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/stepstead/stepstead/asl/value"
)

// FormatYAML returns text that [ParseYAML] reads as the same JSON value.
func FormatYAML(v any) (string, error) {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(yamlNode(v)); err != nil {
		return "", err
	}
	err := encoder.Close()
	return text.String(), err
}

// needsNoQuotes matches only words. The library quotes those that mean something else, such as null.
var needsNoQuotes = regexp.MustCompile(`^[A-Za-z]\w*(?:[ .-]\w+)*$`)

func yamlNode(v any) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode}
	switch v := v.(type) {
	case *value.Object:
		n.Kind = yaml.MappingNode
		for name, member := range v.All() {
			n.Content = append(n.Content, yamlNode(name), yamlNode(member))
		}
	case []any:
		n.Kind = yaml.SequenceNode
		for _, element := range v {
			n.Content = append(n.Content, yamlNode(element))
		}
	case string:
		if n.Tag, n.Value = "!!str", strings.ToValidUTF8(v, "\uFFFD"); !needsNoQuotes.MatchString(v) {
			n.Style = yaml.DoubleQuotedStyle
		}
	default:
		n.Value = value.Format(v)
	}
	return n
}

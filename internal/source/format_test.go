package source

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/testenv/valuetest"
)

func TestYAMLReadsAsItWasWritten(t *testing.T) {
	awkward := value.MustParse(`{"<<": ["null", "Null", "TRUE", "no", "1e3", "0x1F", "012", "", " a", "a: b", "a\r\nb\u0085\u2028\u007f\ufeff", "${A}"],
		"": [1e400, -0, 12345678901234567890123, 1.50, [], {}]}`)
	valuetest.Check(t, func(t *rapid.T) {
		want := []any{awkward, valuetest.Any().Draw(t, "value"), rapid.String().Draw(t, "text")}
		text, err := FormatYAML(want)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := ParseYAML("a.yaml", text); err != nil || value.Format(got.Value()) != value.Format(want) {
			t.Fatalf("%s\nreads as %+v, %v", text, got, err)
		}
	})
}

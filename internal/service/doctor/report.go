package doctor

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/stepstead/stepstead/internal/api/client"
)

// A Status is how a check went.
type Status string

// The statuses. A check is skipped if it needs one that has failed, or cannot be made from here.
// A warning does not fail the report.
const (
	OK      Status = "ok"
	Skipped Status = "skipped"
	Warning Status = "warning"
	Failed  Status = "failed"
)

// A Finding is the result of one check.
type Finding struct {
	Check  string `json:"check"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitzero"`
	// Lines has what the check lists.
	Lines []string `json:"lines,omitempty"`
}

func passed(format string, args ...any) Finding {
	return Finding{Status: OK, Detail: fmt.Sprintf(format, args...)}
}

func skipped(why string) Finding { return Finding{Status: Skipped, Detail: why} }

func failed(err error, remedy string) Finding {
	return Finding{Status: Failed, Detail: err.Error(), Remedy: remedy}
}

// A Report holds the findings, in the order of their checks.
type Report struct {
	Findings []Finding `json:"findings"`
}

// Failed reports whether any check failed.
func (r Report) Failed() bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Status == Failed })
}

func (r Report) WriteText(w io.Writer) error {
	var text strings.Builder
	for _, f := range r.Findings {
		fmt.Fprintf(&text, "%-8s %-10s %s\n", f.Status, f.Check, strings.Join(strings.Fields(f.Detail), " "))
		for _, line := range f.Lines {
			fmt.Fprintf(&text, "%-19s %s\n", "", client.Printable(line))
		}
		if f.Remedy != "" {
			fmt.Fprintf(&text, "%-19s %s\n", "", f.Remedy)
		}
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func (r Report) WriteJSON(w io.Writer) error {
	return json.MarshalEncode(jsontext.NewEncoder(w, jsontext.Multiline(true), jsontext.AllowInvalidUTF8(true)), r)
}

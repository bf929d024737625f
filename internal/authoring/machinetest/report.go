package machinetest

import (
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/stepstead/stepstead/internal/api/client"
)

// WriteText writes the report for people.
func (r *Report) WriteText(w io.Writer) error {
	var text strings.Builder
	for _, file := range r.Files {
		fmt.Fprintln(&text, file.Path)
		for _, result := range file.Results {
			fmt.Fprintf(&text, "  %-5s %s", result.Verdict, result.Name)
			if result.Verdict != Passed && result.Line > 0 {
				fmt.Fprintf(&text, " (%s:%d)", file.Path, result.Line)
			}
			fmt.Fprintln(&text)
			for _, line := range slices.Concat(result.Problems, result.States) {
				fmt.Fprintf(&text, "        %s\n", client.Printable(line))
			}
		}
	}
	for _, coverage := range r.Coverage {
		var counts, unreached []string
		for _, tally := range coverage.Tallies() {
			counts = append(counts, fmt.Sprintf("%d of %d %s", tally.Total-len(tally.Unreached), tally.Total, tally.Kind))
			unreached = append(unreached, tally.Unreached...)
		}
		fmt.Fprintf(&text, "\n%s: reached %s\n", coverage.Definition, strings.Join(counts, ", "))
		for _, target := range unreached {
			fmt.Fprintf(&text, "  not reached: %s\n", target)
		}
	}
	passed, failed := r.Count()
	fmt.Fprintf(&text, "\n%d passed, %d failed\n", passed, failed)
	_, err := io.WriteString(w, text.String())
	return err
}

type junitSuites struct {
	XMLName xml.Name     `xml:"testsuites"`
	Suites  []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Time     string      `xml:"time,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	File    string        `xml:"file,attr"`
	Line    int           `xml:"line,attr,omitempty"`
	Time    string        `xml:"time,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes the report as JUnit XML, with a suite for each file.
func (r *Report) WriteJUnit(w io.Writer) error {
	var all junitSuites
	for _, file := range r.Files {
		suite := junitSuite{Name: file.Path, Tests: len(file.Results), Failures: file.count(Failed), Errors: file.count(Broken)}
		var took time.Duration
		for _, result := range file.Results {
			suite.Cases = append(suite.Cases, junitCaseOf(file.Path, result))
			took += result.Took
		}
		suite.Time = junitTime(took)
		all.Suites = append(all.Suites, suite)
	}
	text, err := xml.MarshalIndent(all, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	}
	return err
}

func junitCaseOf(path string, result Result) junitCase {
	c := junitCase{Name: result.Name, Class: path, File: path, Line: result.Line, Time: junitTime(result.Took)}
	if result.Verdict == Passed {
		return c
	}
	problem := &junitProblem{Message: result.Problems[0], Text: strings.Join(slices.Concat(result.Problems, result.States), "\n")}
	if result.Verdict == Failed {
		c.Failure = problem
	} else {
		c.Error = problem
	}
	return c
}

func junitTime(d time.Duration) string { return fmt.Sprintf("%.3f", d.Seconds()) }

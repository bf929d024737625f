package machinetest

import (
	"encoding/xml"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/stepstead/stepstead/internal/source"
)

var update = flag.Bool("update", false, "rewrite the reports in testdata")

// TestReports runs the tests in each archive, whose last file is the report that they must give.
func TestReports(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txtar")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no archives: %v", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			archive, err := txtar.ParseFile(path)
			if err != nil {
				t.Fatal(err)
			}
			dir := t.TempDir()
			if err := txtar.Write(archive, dir); err != nil {
				t.Fatal(err)
			}
			got := strings.ReplaceAll(textOf(t, mustRun(t, dir, Options{})), dir+string(filepath.Separator), "")
			want := &archive.Files[len(archive.Files)-1]
			if *update {
				want.Data = []byte(got)
				writeFile(t, path, string(txtar.Format(archive)))
			}
			if diff := cmp.Diff(string(want.Data), got); diff != "" {
				t.Errorf("report (-want +got):\n%s", diff)
			}
		})
	}
}

func TestApprovalExamplePassesAndReachesEverything(t *testing.T) {
	report := mustRun(t, "../../../examples/approval", Options{})
	if passed, failed := report.Count(); passed == 0 || failed > 0 || strings.Contains(textOf(t, report), "not reached") {
		t.Error(textOf(t, report))
	}
}

const greeter = `{"StartAt": "Greet", "States": {"Greet": {"Type": "Pass", "Result": "${Word}", "End": true}}}`

func suiteFile(t *testing.T, tests string) string {
	t.Helper()
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "greeter.json"), greeter)
	return writeFile(t, filepath.Join(dir, "greeter.test.yaml"), tests)
}

func TestOptions(t *testing.T) {
	path := suiteFile(t, `
definition: greeter.json
vars: {Word: from the file}
tests:
  - {name: flag, expect: {output: from the flag}}
  - {name: file, expect: {output: from the file}}`)
	report := mustRun(t, path, Options{Vars: map[string]string{"Word": "from the flag"}, Only: regexp.MustCompile("flag")})
	if passed, failed := report.Count(); passed != 1 || failed != 0 {
		t.Error(textOf(t, report))
	}
	if _, err := Run(t.Context(), []string{path}, Options{Only: regexp.MustCompile("neither")}); err == nil {
		t.Error("a run of no tests passed")
	}
	if _, err := Run(t.Context(), []string{t.TempDir()}, Options{}); err == nil {
		t.Error("a run of no files passed")
	}
}

func TestAMockThatItsServiceCouldNotReturnGetsAWarningByDefault(t *testing.T) {
	var warnings []string
	report := mustRun(t, suiteFile(t, `
definition: {StartAt: Tell, States: {Tell: {Type: Task, Resource: "arn:aws:states:::sns:publish", Parameters: {Message: hello}, End: true}}}
tests:
  - {name: fits, mocks: {Tell: {return: {MessageId: a}}}}
  - {name: does not, mocks: {Tell: {return: {MessageId: 1}}}}`), Options{WarnOfMock: func(problem *source.Error) { warnings = append(warnings, problem.Error()) }})
	if passed, _ := report.Count(); passed != 2 || len(warnings) != 1 || !strings.Contains(warnings[0], ":5:") || !strings.Contains(warnings[0], "'MessageId' must be a string") {
		t.Errorf("%q and\n%s", warnings, textOf(t, report))
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	const tests = "definition: greeter.json\nvars:\n  Word: |\n    héllo\ntests:\n  - name: é\n    expect: {output: \"héllo\\n\"}\n"
	report := mustRun(t, suiteFile(t, "\uFEFF"+strings.ReplaceAll(tests, "\n", "\r\n")), Options{})
	if passed, _ := report.Count(); passed != 1 {
		t.Error(textOf(t, report))
	}
}

func TestJUnitKeepsTextAsText(t *testing.T) {
	report := mustRun(t, suiteFile(t, `
definition: greeter.json
vars: {Word: "]]></failure>"}
tests:
  - {name: "<a href='x'>&amp;\x01", expect: {output: other}}
  - {name: passes}`), Options{})
	var text strings.Builder
	if err := report.WriteJUnit(&text); err != nil {
		t.Fatal(err)
	}
	var read junitSuites
	if err := xml.Unmarshal([]byte(text.String()), &read); err != nil {
		t.Fatalf("%v in\n%s", err, &text)
	}
	suite := read.Suites[0]
	if suite.Tests != 2 || suite.Failures != 1 || suite.Errors != 0 || suite.Cases[1].Failure != nil {
		t.Fatalf("wrong counts in\n%s", &text)
	}
	if got, want := suite.Cases[0].Name, "<a href='x'>&amp;\uFFFD"; got != want {
		t.Errorf("name = %q, want %q", got, want)
	}
	if got, want := suite.Cases[0].Failure.Text, `output: got "]]></failure>", want "other"`; got != want {
		t.Errorf("failure = %q, want %q", got, want)
	}
}

func mustRun(t testing.TB, path string, options Options) *Report {
	t.Helper()
	report, err := Run(t.Context(), []string{path}, options)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func textOf(t testing.TB, report *Report) string {
	t.Helper()
	var text strings.Builder
	if err := report.WriteText(&text); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func writeFile(t testing.TB, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

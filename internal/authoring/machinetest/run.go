package machinetest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/authoring/definition"
	"github.com/stepstead/stepstead/internal/source"
)

// Options configures a run of tests. The zero value is valid.
type Options struct {
	// Vars gives values to a definition's ${Name}, over those of the test file.
	Vars map[string]string
	// Only, if set, picks the tests to run by their names.
	Only *regexp.Regexp
	// CheckTask is passed on in [asl.Options].
	CheckTask func(asl.TaskUse) []asl.TaskProblem
	// Warn, if set, is given each warning about a definition.
	Warn func(*definition.Definition, asl.Diagnostic)
	// WarnOfMock, if set, is given each mock that its service could not return, in a file with no "checkMocks".
	WarnOfMock func(*source.Error)
	// Trace makes each result show every state.
	Trace bool
}

// A Report is the result of running some files of tests.
type Report struct {
	Files    []FileResult
	Coverage []*Coverage
}

// A FileResult holds the results of one file. A file that cannot be loaded has one, which is Broken.
type FileResult struct {
	Path    string
	Results []Result
}

// A Result is how one test went.
type Result struct {
	Name    string
	Line    int // zero for a file that cannot be loaded
	Verdict Verdict
	// Problems holds the differences from what was expected, or else what broke.
	Problems []string
	// States has lines for the input and variables of the state that a failed test's execution ended in, or with Trace of every state.
	States []string
	Took   time.Duration // in real time
}

// A Verdict is the kind of a Result.
type Verdict string

// The verdicts.
const (
	Passed Verdict = "ok"
	Failed Verdict = "FAIL"
	Broken Verdict = "ERROR" // the test could not be run to its end
)

// Run runs the tests in the given files, and in every *.test.yaml, *.test.yml and
// *.test.json under the given directories. Finding no test is an error.
func Run(ctx context.Context, paths []string, options Options) (*Report, error) {
	files, err := find(paths)
	if err != nil {
		return nil, err
	}
	report := new(Report)
	for _, path := range files {
		if results := report.runFile(ctx, path, options); len(results) > 0 {
			report.Files = append(report.Files, FileResult{path, results})
		}
	}
	if len(report.Files) == 0 {
		return nil, fmt.Errorf("no test's name matches %q", options.Only)
	}
	return report, ctx.Err()
}

func (r *Report) runFile(ctx context.Context, path string, options Options) (results []Result) {
	suite, err := Load(ctx, path, options)
	if err != nil {
		return []Result{{Name: "load the file", Verdict: Broken, Problems: strings.Split(err.Error(), "\n")}}
	}
	for _, t := range suite.tests {
		if options.Only != nil && !options.Only.MatchString(t.name) {
			continue
		}
		result, began := Result{Name: t.name, Line: t.position.Line, Verdict: Passed}, time.Now()
		run := newRun(t, r.coverageOf(suite).reached)
		if err := suite.execute(ctx, run); err != nil {
			result.Verdict, result.Problems = Broken, []string{err.Error()}
		} else if result.Problems = t.want.differences(run); len(result.Problems) > 0 {
			result.Verdict = Failed
		}
		result.Took = time.Since(began)
		if options.Trace || result.Verdict == Failed && run.end.Status != interp.Succeeded {
			result.States = suite.explain(ctx, t, options.Trace)
		}
		results = append(results, result)
	}
	return results
}

func (r *Report) coverageOf(s *Suite) *Coverage {
	i := slices.IndexFunc(r.Coverage, func(c *Coverage) bool { return c.Definition == s.definition })
	if i < 0 {
		i = len(r.Coverage)
		r.Coverage = append(r.Coverage, &Coverage{Definition: s.definition, machine: s.machine, reached: map[target]bool{}})
	}
	return r.Coverage[i]
}

// Count returns how many tests passed, and how many did not.
func (r *Report) Count() (passed, failed int) {
	for _, file := range r.Files {
		passed += file.count(Passed)
		failed += file.count(Failed) + file.count(Broken)
	}
	return passed, failed
}

func (f *FileResult) count(verdict Verdict) (count int) {
	for _, result := range f.Results {
		if result.Verdict == verdict {
			count++
		}
	}
	return count
}

var testFileName = regexp.MustCompile(`\.test\.(yaml|yml|json)$`)

func find(paths []string) (files []string, err error) {
	for _, root := range paths {
		info, err := os.Stat(root)
		if err != nil {
			return nil, err
		}
		if !info.IsDir() {
			files = append(files, root)
			continue
		}
		err = fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return fmt.Errorf("%s: %w", root, err)
			case entry.IsDir() && path != "." && (entry.Name() == "node_modules" || strings.HasPrefix(entry.Name(), ".")):
				return fs.SkipDir
			case !entry.IsDir() && testFileName.MatchString(entry.Name()):
				files = append(files, filepath.Join(root, path))
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	if len(files) == 0 {
		return nil, errors.New("no *.test.yaml, *.test.yml or *.test.json file is under " + strings.Join(paths, ", "))
	}
	return files, nil
}

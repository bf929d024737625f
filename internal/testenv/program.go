package testenv

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// A requirement says how to learn a program's version, and which versions the tests work with.
type requirement struct {
	// ask is a shell command that prints the version. $0 is the program.
	ask string
	// oldest has the oldest version of each series that is still released, in rising order.
	oldest []string
}

const askVersion = `"$0" --version`

// requirements has the programs whose version matters. Lower a version only after running the tests with it.
var requirements = map[string]requirement{
	// A much older CLI ignores AWS_ENDPOINT_URL, and would call AWS itself.
	"aws":            {askVersion, []string{"1.45", "2.36"}},
	"chromium":       {askVersion, []string{"140.0"}},
	"etcd":           {askVersion, []string{"3.4.16"}},
	"git":            {askVersion, []string{"2.39"}},
	"helm":           {`"$0" version --short`, []string{"3.19"}}, // 3.16 words its refusals of values differently
	"kube-apiserver": {askVersion, []string{"1.34"}},
	"minio":          {askVersion, []string{"2025-01"}},
	// Moto has no flag for its version, so the Python that it was installed with is asked.
	"moto_server": {`PATH=$(dirname "$(readlink -f "$0")"):$PATH python3 -c 'import moto.server; print(moto.__version__)'`, []string{"5.1.22"}},
	"nats-server": {askVersion, []string{"2.9"}},
	"node":        {askVersion, []string{"20.0"}},
	"pg_dump":     {askVersion, []string{oldestPostgres}},
	"pgbouncer":   {askVersion, []string{"1.18"}},
	"postgres":    {askVersion, []string{oldestPostgres}},
	"psql":        {askVersion, []string{oldestPostgres}},
	"python3":     {askVersion, []string{"3.11"}},
	// The server has no flag for its version either, so its application's folder tells.
	"rabbitmq-server": {`ls "$(dirname "$(readlink -f "$0")")/../plugins" | grep '^rabbit-'`, []string{"4.2"}},
	// What matters is the server within the CLI.
	"temporal":               {`"$0" --version | grep -o 'Server .*'`, []string{"1.31"}},
	"terraform":              {askVersion, []string{"1.11"}},
	"terraform-provider-aws": {`basename "$(readlink -f "$0")"`, []string{"6.46"}},
	"tofu":                   {askVersion, []string{"1.11"}},
	"vault":                  {askVersion, []string{"2.0"}},
}

// Program returns the path of the first of the programs that [Find] accepts. With none, the test is [Unavailable].
func Program(t testing.TB, names ...string) string {
	t.Helper()
	var reasons []error
	for _, name := range names {
		path, err := Find(name)
		if err == nil {
			return path
		}
		reasons = append(reasons, err)
	}
	Unavailable(t, "%v; .ci/tools installs what the tests need", errors.Join(reasons...))
	return ""
}

// Unavailable skips a test that this machine cannot run. In CI, which must run every test, it fails it.
func Unavailable(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

// Find returns the path of a program, unless it is missing, does not run or is too old.
func Find(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("%s is not on PATH", name)
	}
	if need, listed := requirements[filepath.Base(name)]; listed {
		err = need.check(path)
	}
	return path, err
}

func (r requirement) check(path string) error {
	once, _ := versions.LoadOrStore(path, sync.OnceValues(func() (string, error) { return versionOf(path, r.ask) }))
	found, err := once.(func() (string, error))()
	if err != nil {
		return err
	}
	oldest := r.oldest[0]
	for _, series := range r.oldest {
		if numbersOf(series)[0] <= numbersOf(found)[0] {
			oldest = series
		}
	}
	if slices.Compare(numbersOf(found), numbersOf(oldest)) < 0 {
		return fmt.Errorf("%s is version %s, and the test needs %s or newer", path, found, oldest)
	}
	return nil
}

// versions holds a function for each path, so that a program is asked only once.
var versions sync.Map

var versionPattern = regexp.MustCompile(`\d+([.-]\d+)+`)

// versionOf runs the program as tests do, without the user's settings. A version manager's shim may fail so.
func versionOf(path, ask string) (string, error) {
	home, err := os.MkdirTemp("", "home")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(home)
	ctx, cancel := context.WithTimeout(context.Background(), waitTimeout)
	defer cancel()
	var complaints strings.Builder
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", ask, path) //nolint:gosec // the command is in the table above
	cmd.Dir, cmd.Stderr = home, &complaints
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "AWS_EC2_METADATA_DISABLED=true", "CHECKPOINT_DISABLE=1"}
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s does not run (%w): %s", path, err, strings.TrimSpace(complaints.String()))
	}
	found := versionPattern.Find(output)
	if found == nil {
		return "", fmt.Errorf("%s has no version in %q", path, output)
	}
	return string(found), nil
}

func numbersOf(version string) (numbers []int) {
	for _, digits := range strings.FieldsFunc(version, func(r rune) bool { return r == '.' || r == '-' }) {
		number, _ := strconv.Atoi(digits) // a version has nothing else
		numbers = append(numbers, number)
	}
	return numbers
}

// Package e2e tests Stepstead from outside its process: the built binary, driven
// by real clients, calling services that count what they are sent.
package e2e

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// waitTimeout bounds each wait. It is long, since no test asserts a speed.
const waitTimeout = 3 * time.Minute

// binDir holds the programs under test.
var binDir string

func TestMain(m *testing.M) {
	// The tests mostly wait, so more run at once than there are cores.
	err := flag.Set("test.parallel", "5")
	if err == nil {
		binDir, err = os.MkdirTemp("", "stepstead-e2e-")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(binDir)
	m.Run()
}

var (
	buildOnce = sync.OnceValue(func() error {
		return build("-ldflags=-w", "-o", binDir, "../cmd/stepstead", "../examples/greet/function", "../examples/shop")
	})
	buildSlimOnce = sync.OnceValue(func() error {
		return build("-tags=slim", "-ldflags=-w -X main.version="+slimVersion, "-o", filepath.Join(binDir, slimBinary), "../cmd/stepstead")
	})
)

const slimBinary, slimVersion = "stepstead-slim", "v0.0.0-slim"

func build(arguments ...string) error {
	if err := dependOnSources(); err != nil {
		return err
	}
	if output, err := exec.Command("go", append([]string{"build", "-buildvcs=false"}, arguments...)...).CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, output)
	}
	return nil
}

// dependOnSources lists the module's directories. That is how `go test`, which
// cannot see what a subprocess reads, learns when a cached pass is out of date.
func dependOnSources() error {
	const root = ".."
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && path != root && entry.IsDir() && strings.HasPrefix(entry.Name(), ".") {
			return filepath.SkipDir
		}
		return err
	})
}

// environment returns all the variables that a program under test gets. They
// hide the user's settings and credentials, and send every AWS call to awsURL.
func environment(home, awsURL string) []string {
	return []string{
		"PATH=" + binDir + string(os.PathListSeparator) + os.Getenv("PATH"),
		"HOME=" + home,
		"AWS_ENDPOINT_URL=" + awsURL,
		"AWS_REGION=" + region,
		"AWS_ACCESS_KEY_ID=test",
		"AWS_SECRET_ACCESS_KEY=test",
		"AWS_EC2_METADATA_DISABLED=true",
		"STEPSTEAD_LISTEN=127.0.0.1:0",
		"STEPSTEAD_TEMPORAL_LISTEN=127.0.0.1:0",
		"STEPSTEAD_UI_LISTEN=127.0.0.1:0",
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

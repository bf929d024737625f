package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

var commandMeasurements = []measurement{
	growth{"command/validate-json", 800, onCommandLine(validating("machine.json", numberedPasses))}.measurement(),
	growth{"command/validate-yaml", 800, onCommandLine(validating("machine.yaml", numberedPassesInYAML))}.measurement(),
	growth{"command/graph", 60, onCommandLine(drawDecisions)}.measurement(),
	growth{"command/graph-one-catcher", 30, onCommandLine(drawOneCatcher)}.measurement(),
	growth{"command/validate-mapping", 990, onCommandLine(validating("machine.yaml", longMappingInYAML))}.measurement(),
	growth{"command/test", 500, onCommandLine(testOrders)}.measurement(),
	growth{"command/run", 1000, onCommandLine(runPasses)}.measurement(),
}

// An invocation is one use of the command line, in a directory that holds its files.
type invocation struct {
	args  []string
	files map[string]string
	// It must succeed, and print want so many times.
	want  string
	times int
}

func onCommandLine(prepare func(size int) invocation) func(*bench, context.Context, int) (task, task, error) {
	return func(b *bench, _ context.Context, size int) (work, awaitIdle task, err error) {
		binary, err := filepath.Abs(b.binary)
		if err != nil {
			return nil, nil, err
		}
		dir, err := os.MkdirTemp(b.dir, "command-")
		if err != nil {
			return nil, nil, err
		}
		in := prepare(size)
		for name, text := range in.files {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
				return nil, nil, err
			}
		}
		work = func(ctx context.Context) error { return in.run(ctx, binary, dir) }
		return work, func(context.Context) error { return nil }, nil // a command leaves nothing running
	}
}

func (in invocation) run(ctx context.Context, binary, dir string) error {
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, binary, in.args...) //nolint:gosec // the user names the binary
	cmd.Dir, cmd.Env, cmd.Stderr = dir, []string{"HOME=" + dir, "TMPDIR=" + dir, "AWS_EC2_METADATA_DISABLED=true"}, &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("%s: %w\n%.500s%.500s", cmd, err, stdout, &stderr)
	}
	if times := strings.Count(string(stdout), in.want); times != in.times {
		return fmt.Errorf("%s: wrong output, with %q %d times and not %d: %.200s", cmd, in.want, times, in.times, stdout)
	}
	return nil
}

func validating(file string, definition func(states int) string) func(int) invocation {
	return func(states int) invocation {
		return invocation{[]string{"validate", file}, map[string]string{file: definition(states)}, file + ": ok\n", 1}
	}
}

// numberedPasses ends with its number of states as its output.
func numberedPasses(states int) string {
	return inSequence(states, func(i int) string {
		return fmt.Sprintf(`"Type":"Pass","Parameters":{"passed":%d}`, i+1)
	})
}

func numberedPassesInYAML(states int) string {
	var text strings.Builder
	text.WriteString("StartAt: S0\nStates:\n")
	for i := range states {
		next := fmt.Sprint("Next: S", i+1)
		if i == states-1 {
			next = "End: true"
		}
		fmt.Fprintf(&text, "  S%d:\n    Type: Pass\n    Parameters:\n      passed: %d\n    %s\n", i, i+1, next)
	}
	return text.String()
}

func runPasses(states int) invocation {
	files := map[string]string{"machine.json": numberedPasses(states)}
	return invocation{[]string{"run", "machine.json"}, files, fmt.Sprintf(`{"passed":%d}`, states), 1}
}

// decisions is a machine of Choices in sequence, each between two tasks by the amount in its input.
func decisions(count int) string {
	var states strings.Builder
	for i := range count {
		fmt.Fprintf(&states, `"If%d":{"Type":"Choice","Choices":[{"Variable":"$.amount","NumericGreaterThan":%[1]d,"Next":"Large%[1]d"}],"Default":"Small%[1]d"},`, i)
		for _, name := range []string{"Large", "Small"} {
			fmt.Fprintf(&states, `"%s%d":{%s,"ResultPath":"$.reply","Next":"If%d"},`, name, i, calls("hop"), i+1)
		}
	}
	return fmt.Sprintf(`{"StartAt":"If0","States":{%s"If%d":{"Type":"Succeed"}}}`, &states, count)
}

func drawDecisions(count int) invocation {
	return invocation{[]string{"graph", "machine.json"}, map[string]string{"machine.json": decisions(count)}, "data-state=", 3*count + 1}
}

func drawOneCatcher(tasks int) invocation {
	definition := inSequence(tasks, func(int) string { return calls("hop") + `,"Catch":[{"ErrorEquals":["States.ALL"],"Next":"Failed"}]` })
	definition = strings.TrimSuffix(definition, "}}") + `,"Failed":{"Type":"Fail"}}}`
	return invocation{[]string{"graph", "machine.json"}, map[string]string{"machine.json": definition}, "data-state=", tasks + 1}
}

func longMappingInYAML(keys int) string {
	var text strings.Builder
	text.WriteString("StartAt: Table\nStates:\n  Table:\n    Type: Pass\n    End: true\n    Result:\n")
	for i := range keys {
		fmt.Fprintf(&text, "      key%d: value %[1]d\n", i)
	}
	return text.String()
}

// testOrders is a suite of so many tests, each of five decisions.
func testOrders(tests int) invocation {
	const steps = 5
	var suite strings.Builder
	suite.WriteString("definition: machine.json\nmocks:\n")
	for i := range steps {
		fmt.Fprintf(&suite, "  Large%d: {return: large, after: 1s}\n  Small%[1]d: {return: small}\n", i)
	}
	suite.WriteString("tests:\n")
	for i := range tests {
		amount := i % steps
		fmt.Fprintf(&suite, "  - name: order %d\n    input: {amount: %d}\n    expect:\n      output: {amount: %[2]d, reply: small}\n      elapsed: %[2]ds\n", i, amount)
	}
	files := map[string]string{"machine.json": decisions(steps), "machine.test.yaml": suite.String()}
	return invocation{[]string{"test"}, files, "\n" + strconv.Itoa(tests) + " passed, 0 failed\n", 1}
}

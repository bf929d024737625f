package integration

import (
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/testenv"
)

// A motoStep is a task, and what it must give. ${name} in any of its strings is
// what an earlier step kept.
type motoStep struct {
	resource, parameters string
	// want has the text at some paths of the result, or failure the task's error.
	want    map[path]string
	failure string
	keep    map[string]path
}

func startMoto(t *testing.T) string {
	t.Helper()
	const noDocker = `{"batch": {"use_docker": false}, "lambda": {"use_docker": false}}`
	endpoint := testenv.StartMoto(t)
	reply, err := http.Post(endpoint+"/moto-api/config", "application/json", strings.NewReader(noDocker))
	if err != nil {
		t.Fatal(err)
	}
	reply.Body.Close()
	return endpoint
}

func TestAgainstMoto(t *testing.T) {
	caller := callerAt(t, startMoto(t), Options{})
	for name, steps := range motoScenarios {
		t.Run(name, func(t *testing.T) {
			kept := map[string]string{"role": testRole}
			expand := func(text string) string { return os.Expand(text, func(name string) string { return kept[name] }) }
			for _, step := range steps {
				result, err := runToEnd(t, caller, step.resource, expand(step.parameters))
				if step.failure != "" {
					wantFailure(t, err, step.failure)
					continue
				}
				if err != nil {
					t.Fatalf("%s: %v", step.resource, err)
				}
				for p, want := range step.want {
					wantEqual(t, step.resource+" "+string(p), value.AsText(at[any](result.Value(), p)), expand(want))
				}
				for name, p := range step.keep {
					if kept[name] = value.AsText(at[any](result.Value(), p)); kept[name] == "" {
						t.Fatalf("%s has no %s: %s", step.resource, p, result.Text())
					}
				}
			}
		})
	}
}

// runToEnd submits a call and, if it starts a job, polls until that has ended.
func runToEnd(t *testing.T, caller *Caller, resource, parameters string) (*value.Doc, error) {
	t.Helper()
	call := callOf(t, resource, parameters)
	submitted, err := caller.Submit(t.Context(), call)
	if err != nil || !call.Resource.Pattern.RunsJob() {
		return submitted, err
	}
	for tick, deadline := time.Tick(20*time.Millisecond), time.After(time.Minute); ; {
		if result, err := caller.Poll(t.Context(), call, submitted); result != nil || err != nil {
			return result, err
		}
		select {
		case <-tick:
		case <-deadline:
			t.Fatalf("%s does not end", resource)
		}
	}
}

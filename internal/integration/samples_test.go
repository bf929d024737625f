package integration_test

import (
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/integration/broker"
	"github.com/stepstead/stepstead/internal/integration/function"
	"github.com/stepstead/stepstead/internal/secret"
)

func TestSamplesThatNeedNoAWS(t *testing.T) {
	samples, err := os.ReadFile("../../../shared/definitions/definitions.jsonl")
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("../shared/definitions, which is not part of the repository, is absent")
	}
	require.NoError(t, err)
	template := filepath.Join(t.TempDir(), "job.yaml")
	require.NoError(t, os.WriteFile(template, []byte(`{apiVersion: batch/v1, kind: Job, spec: {template: {spec: {containers: [{name: a, image: a}]}}}}`), 0o600))
	everything := map[string]broker.Target{"*": {NATS: "nats://127.0.0.1:1"}}
	brokers := broker.NewSet(everything, everything)
	caller := integration.New(integration.Options{
		NoAWS: true, OwnEvents: true, StepFunctions: http.NotFoundHandler(), HasConnection: func(string) bool { return true },
		Functions: function.New(map[string]function.Target{"*": {URL: "http://127.0.0.1:1"}}, nil, ""),
		Queues:    brokers.Queues, Topics: brokers.Topics,
		Jobs:     integration.NewJobs(map[string]integration.JobTarget{"*": {Kubernetes: integration.Kubernetes{Namespace: "jobs", Template: secret.File(template)}}}),
		Services: integration.Services{"s3": {Endpoint: "http://127.0.0.1:1"}, "dynamodb": {Endpoint: "http://127.0.0.1:1"}},
	})
	accepted := 0
	for line := range strings.Lines(string(samples)) {
		definition, _ := value.Member[any](value.FromText(line), "definition")
		if _, diagnostics := asl.Compile(value.Format(definition), asl.Options{CheckTask: caller.CheckTask}); diagnostics.Err() == nil {
			accepted++
		} else {
			t.Log(diagnostics.Err())
		}
	}
	assert.Equal(t, 132, accepted)
}

package telemetry

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/engine/enginetest"
	"github.com/stepstead/stepstead/internal/store"
)

func failed(revision *store.Revision, state, errorName string) engine.Closure {
	return engine.Closure{Revision: revision, Ending: interp.Ending{Status: interp.Failed, State: state, Failure: asl.NewFailure(errorName, "a cause")}}
}

func TestAnErrorsNameShowsOnlyIfItCannotBeData(t *testing.T) {
	revision := enginetest.Open(t, store.Options{}).Define("m", `{"StartAt": "Call", "States": {
		"Call": {"Type": "Task", "Resource": "FN:f", "Catch": [{"ErrorEquals": ["Declined"], "Next": "Computed"}], "Next": "Fixed"},
		"Fixed": {"Type": "Fail", "Error": "OutOfStock"}, "Computed": {"Type": "Fail", "ErrorPath": "$.name"}}}`)
	ownKey := *revision
	ownKey.Encryption.KeyID = "key"
	for _, test := range []struct {
		revision    *store.Revision
		state, name string
		shows       bool
	}{
		{revision, "Call", "CourierDown", true},
		{revision, "Call", "OUT_OF_STOCK", true},
		{revision, "Call", "S3.NoSuchKeyException", true},
		{revision, "Call", "States.Http.StatusCode.503", true},
		{revision, "Call", "Lambda.Unknown", true},
		{revision, "Call", "Error", true},
		{revision, "Call", "Declined", true},
		{revision, "Call", "Smith", false},
		{revision, "Call", "ann.smith", false},
		{revision, "Call", "ann_smith42", false},
		{revision, "Call", "hunter2", false},
		{revision, "Call", "Order1042", false},
		{revision, "Call", "ann@example.com", false},
		{revision, "Call", "No funds for Ann", false},
		{revision, "Call", "AKIAIOSFODNNEXAMPLEX", false},
		{revision, "Fixed", "OutOfStock", true},
		{revision, "Computed", "Declined", true},
		{revision, "Computed", "Smith", false},
		{&ownKey, "Fixed", "OutOfStock", false},
		{&ownKey, "Call", "States.Timeout", true},
	} {
		if got := errorName(new(failed(test.revision, test.state, test.name))); got != map[bool]string{true: test.name, false: withheld}[test.shows] {
			t.Errorf("%s in %s shows as %s", test.name, test.state, got)
		}
	}
}

func TestSeriesAndLinesAreBounded(t *testing.T) {
	core, logs := observer.New(zap.InfoLevel)
	telemetry, err := New(t.Context(), zap.New(core))
	if err != nil {
		t.Fatal(err)
	}
	defer telemetry.Close(t.Context())
	metrics := func() string {
		reply := httptest.NewRecorder()
		telemetry.Handler().ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/", nil))
		return reply.Body.String()
	}
	revision, now := enginetest.Open(t, store.Options{}).Define("m", enginetest.AlwaysFails), time.Now()
	const failures = 20 * expressLinesPerSecond
	for i := range failures {
		closure := failed(revision, "", fmt.Sprint("CourierDown", i%100))
		closure.ExecutionARN, closure.At = "arn:aws:states:us-east-1:123456789012:express:m:a:b", now
		telemetry.Closed(closure)
	}
	for i := range 2 * maxMachines {
		telemetry.Started(fmt.Sprint(revision.MachineARN, i), false, now)
	}
	count := func(metric string) int { return strings.Count(metrics(), "\nstepstead_machine_"+metric+"{") }
	if errors, machines := count("failures_total"), count("executions_started_total"); errors != maxErrors+1 || machines != maxMachines+1 {
		t.Errorf("there are series for %d errors and %d machines", errors, machines)
	}
	if lines := logs.Len(); lines < expressLinesPerSecond || lines == failures {
		t.Errorf("%d failures gave %d lines", failures, lines)
	}

	telemetry.Started(revision.MachineARN+"-new", false, now.Add(idleAfter))
	if !strings.Contains(metrics(), `machine="m-new"`) || count("executions_started_total") != 2 || count("failures_total") != 0 {
		t.Errorf("idle machines did not make room:\n%s", metrics())
	}
}

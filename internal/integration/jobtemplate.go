package integration

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/integration/mapping"
	"github.com/stepstead/stepstead/internal/source"
)

const (
	// attemptLabel is on each Job and its pod, with the attempt's key.
	attemptLabel = "stepstead/attempt"
	// leastJobLife is how long an ended Job must be kept, so that its end is seen and a repeated submit finds it.
	leastJobLife   = time.Hour
	defaultJobLife = 24 * time.Hour
)

// A manifest is a Job that is being made from a template.
type manifest struct{ *value.Object }

// readTemplate returns a Job that runs one pod once. A name that a table has matched needs no escaping in JSON.
func (k *Kubernetes) readTemplate(name string) (manifest, error) {
	document, err := source.Read(string(k.Template))
	if err != nil {
		return manifest{}, err
	}
	job, _ := value.FromText(strings.ReplaceAll(document.JSON, mapping.Placeholder, name)).(*value.Object)
	m := manifest{job}
	if at[string](job, "apiVersion") != "batch/v1" || at[string](job, "kind") != "Job" {
		return m, errors.New("must have apiVersion: batch/v1 and kind: Job")
	}
	incomplete := func(c any) bool { return at[string](c, "name") == "" || at[string](c, "image") == "" }
	if len(m.containers()) == 0 || slices.ContainsFunc(m.containers(), incomplete) {
		return m, errors.New("spec.template.spec.containers must list containers, each with a name and an image")
	}
	const once = "only a state's Retry may repeat an attempt"
	for _, fixed := range []struct {
		at     path
		value  any
		reason string
	}{
		{"metadata.namespace", k.Namespace, "the settings name the namespace"},
		{"spec.backoffLimit", value.Int(0), once},
		{"spec.template.spec.restartPolicy", "Never", once},
		{"spec.completions", value.Int(1), once},
		{"spec.parallelism", value.Int(1), once},
	} {
		if given := at[any](job, fixed.at); given != nil && !value.Equal(given, fixed.value) {
			return m, fmt.Errorf("%s must be %s or left out, and not %s, since %s", fixed.at, value.AsText(fixed.value), value.Format(given), fixed.reason)
		}
		put(job, fixed.at, fixed.value)
	}
	for _, retries := range []path{"spec.podFailurePolicy", "spec.backoffLimitPerIndex"} {
		if at[any](job, retries) != nil {
			return m, fmt.Errorf("%s must be left out, since %s", retries, once)
		}
	}
	const life = "spec.ttlSecondsAfterFinished"
	if at[any](job, life) == nil {
		put(job, life, value.Int(int(defaultJobLife.Seconds())))
	}
	if at[value.Number](job, life).Float() < leastJobLife.Seconds() {
		return m, fmt.Errorf("%s must be at least %.0f, so that the Job's end is seen", life, leastJobLife.Seconds())
	}
	return m, nil
}

// newJob returns the template's Job, named after the attempt.
func (k *Kubernetes) newJob(call MappedCall) (manifest, error) {
	m, err := k.readTemplate(call.Name)
	if err != nil {
		return m, fmt.Errorf("the template of the job %s: %w", call.Name, err)
	}
	objectAt(m.Object, "metadata").Set("name", jobName(call)).Delete("generateName")
	objectAt(m.Object, "metadata.annotations").Set("stepstead/execution", call.ExecutionARN).Set("stepstead/state", call.State)
	m.label(attemptLabel, call.Key)
	return m, nil
}

func jobName(call MappedCall) string { return "stepstead-" + call.Key }

func (m manifest) label(name, text string) {
	objectAt(m.Object, "metadata.labels").Set(name, text)
	objectAt(m.Object, "spec.template.metadata.labels").Set(name, text)
}

func (m manifest) containers() []any { return at[[]any](m.Object, "spec.template.spec.containers") }

// container returns the one that a definition names. Kubernetes allows fewer names than
// ECS does, so case is ignored, and a template's only container answers to any name.
func (m manifest) container(name string) (container, error) {
	for _, c := range m.containers() {
		if len(m.containers()) == 1 || name == computed || strings.EqualFold(name, at[string](c, "name")) {
			return container{at[*value.Object](c, "")}, nil
		}
	}
	return container{}, fmt.Errorf("the job's template has several containers, and none is named %q", name)
}

// limitDuration can only shorten the template's deadline.
func (m manifest) limitDuration(seconds any) error {
	const deadline = "spec.activeDeadlineSeconds"
	if seconds == nil || seconds == computed {
		return nil
	}
	given, _ := value.FromText(value.AsText(seconds)).(value.Number)
	if given.Float() <= 0 {
		return fmt.Errorf("the timeout %s is not a number of seconds", value.Format(seconds))
	}
	if own := at[value.Number](m.Object, deadline).Float(); own == 0 || given.Float() < own {
		put(m.Object, deadline, given)
	}
	return nil
}

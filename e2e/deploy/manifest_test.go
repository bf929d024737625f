package deploy

import (
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stepstead/stepstead/internal/source"
	"github.com/stepstead/stepstead/internal/testenv"
)

// An object is a Kubernetes object, with the fields that the tests look at.
type object struct {
	json string

	APIVersion, Kind string
	Metadata         metadata
	Data             files
	Spec             struct {
		Replicas       *int
		Selector       json.RawMessage
		Template       podTemplate
		Ports          []struct{ Name, TargetPort string }
		ScaleTargetRef struct{ Name string }
		Triggers       []struct {
			Type              string
			Metadata          map[string]string
			AuthenticationRef struct{ Name string }
		}
		SecretTargetRef []struct{ Parameter, Name, Key string }
	}
}

type metadata struct {
	Name, Namespace     string
	Labels, Annotations map[string]string
}

type podTemplate struct {
	Metadata metadata
	Spec     struct {
		ServiceAccountName            string
		TerminationGracePeriodSeconds int
		InitContainers                []struct {
			Name, RestartPolicy string
			SecurityContext     struct{ ReadOnlyRootFilesystem bool }
		}
		Containers []struct {
			Image string
			Args  []string
			Env   []struct{ Name, Value string }
			Ports []struct {
				Name          string
				ContainerPort json.Number
			}
			VolumeMounts                                []struct{ Name, MountPath string }
			StartupProbe, LivenessProbe, ReadinessProbe probe
		}
		Volumes []struct {
			Name      string
			ConfigMap struct{ Name string }
			Secret    struct{ SecretName string }
		}
	}
}

type probe struct{ HTTPGet struct{ Path, Port string } }

// runsAt reports whether the object is a hook of an event.
func (o object) runsAt(event string) bool {
	return slices.Contains(strings.Split(o.Metadata.Annotations["helm.sh/hook"], ","), event)
}

type manifest []object

func (m manifest) ofKind(kinds ...string) manifest {
	return slices.DeleteFunc(slices.Clone(m), func(o object) bool { return !slices.Contains(kinds, o.Kind) })
}

func (m manifest) get(t *testing.T, kind, name string) object {
	t.Helper()
	i := slices.IndexFunc(m, func(o object) bool { return o.Kind == kind && o.Metadata.Name == name })
	if i < 0 {
		t.Fatalf("there is no %s named %q", kind, name)
	}
	return m[i]
}

// phases splits a manifest into what Helm creates in turn when it installs.
func (m manifest) phases() [3]manifest {
	var phases [3]manifest
	for _, o := range m {
		switch {
		case o.runsAt("pre-install"):
			phases[0] = append(phases[0], o)
		case o.runsAt("post-install"):
			phases[2] = append(phases[2], o)
		default:
			phases[1] = append(phases[1], o)
		}
	}
	return phases
}

// The values that tests render the chart with.
const (
	selfHosted    = "--values=helm/examples/self-hosted.yaml"
	temporalCloud = "--values=helm/examples/temporal-cloud.yaml"
	everything    = "--values=e2e/deploy/testdata/everything.yaml"
	withKEDA      = "--api-versions=keda.sh/v1alpha1"
	withAlerts    = "--set-file=monitoring.rules=examples/monitoring/alerts.yaml"
)

// helm knows no cluster unless it is given one.
func helm(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	cmd := isolated(t, testenv.Program(t, "helm"), args...)
	cmd.Dir = root
	return cmd
}

func render(t *testing.T, release string, args ...string) (m manifest) {
	t.Helper()
	text := run(t, helm(t, append([]string{"template", release, "helm"}, args...)...))
	for document := range strings.SplitSeq(text, "\n---\n") {
		parsed, err := source.ParseYAML(release, document)
		check(t, err)
		o := object{json: parsed.JSON}
		check(t, json.Unmarshal([]byte(o.json), &o))
		m = append(m, o)
	}
	return m
}

package integration

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	pathpkg "path"
	"regexp"
	"slices"
	"strings"

	"github.com/stepstead/stepstead/internal/integration/mapping"
	"github.com/stepstead/stepstead/internal/secret"
)

// A JobTarget says where the containers of a task definition, a job definition or an EKS cluster run.
type JobTarget struct {
	Kubernetes Kubernetes `koanf:"kubernetes"`
}

// Kubernetes runs each attempt as a Job. It is the [Mapping] of a [JobTarget].
type Kubernetes struct {
	Namespace string `koanf:"namespace"`
	// Template is the manifest of a Job. It is read for each call.
	Template secret.File `koanf:"template"`
	// Images has patterns of the images in which eks:runJob may run any command.
	Images []string `koanf:"images"`

	// Server replaces the API server of the cluster that this process runs in. CAFile and Token go with it.
	Server mapping.URL  `koanf:"server"`
	CAFile secret.File  `koanf:"ca-file"`
	Token  secret.Value `koanf:"token"`
}

// NewJobs returns the mapping of each target.
func NewJobs(targets map[string]JobTarget) mapping.Table[Mapping] {
	jobs := mapping.Table[Mapping]{}
	for key, target := range targets {
		jobs[key] = &target.Kubernetes
	}
	return jobs
}

var namespaceName = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)

// Validate reports the first thing wrong with t or its template, naming its key.
func (t JobTarget) Validate() error {
	k, hasToken := t.Kubernetes, t.Kubernetes.Token != secret.Value{}
	switch {
	case !namespaceName.MatchString(k.Namespace):
		return errors.New("kubernetes.namespace must be the name of a namespace")
	case k.Template == "":
		return errors.New("kubernetes.template must name the file of a Job")
	case slices.ContainsFunc(k.Images, func(pattern string) bool { _, err := pathpkg.Match(pattern, ""); return err != nil }):
		return errors.New("each of kubernetes.images must be an image, or a pattern such as registry.example.com/etl/*")
	case k.Server == "" && (hasToken || k.CAFile != ""):
		return errors.New("kubernetes.token and kubernetes.ca-file go with kubernetes.server")
	case k.Server != "" && (k.Server.Validate() != nil || strings.ContainsAny(string(k.Server), "{?#")):
		return errors.New("kubernetes.server must be a URL such as https://127.0.0.1:6443")
	case hasToken && !strings.HasPrefix(string(k.Server), "https://"):
		return errors.New("kubernetes.token is sent only to an https:// server")
	}
	if _, err := k.readTemplate("name"); err != nil {
		return fmt.Errorf("kubernetes.template: %w", err)
	}
	return nil
}

// Destination implements [Mapping].
func (k *Kubernetes) Destination(string) string { return "Kubernetes namespace " + k.Namespace }

// serviceAccountDir is where Kubernetes mounts a pod's credentials.
var serviceAccountDir secret.File = "/var/run/secrets/kubernetes.io/serviceaccount/"

// connect reads the token each time, since Kubernetes replaces it before it expires.
func (k *Kubernetes) connect(maxReplyBytes int) (server apiServer, err error) {
	location, authority, token := string(k.Server), k.CAFile, k.Token
	if location == "" {
		host := os.Getenv("KUBERNETES_SERVICE_HOST")
		if host == "" {
			return server, errors.New("this process is not in a Kubernetes cluster, and the job's settings have no server")
		}
		location = "https://" + net.JoinHostPort(host, cmp.Or(os.Getenv("KUBERNETES_SERVICE_PORT"), "443"))
		authority, token = serviceAccountDir+"ca.crt", secret.Value{File: serviceAccountDir + "token"}
	}
	var keeper secret.Keeper
	certificates, authorityErr := keeper.Read(secret.Value{File: authority})
	server.token, err = keeper.Read(token)
	if err := cmp.Or(authorityErr, err); err != nil {
		return server, err
	}
	if authority != "" {
		if server.authority = poolOf([]byte(certificates)); server.authority == nil {
			return server, errors.New("the cluster's ca-file has no PEM certificate")
		}
	}
	server.maxReplyBytes = maxReplyBytes
	server.endpoint, err = url.Parse(location)
	return server, err
}

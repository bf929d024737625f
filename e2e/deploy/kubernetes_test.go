package deploy

import (
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stepstead/stepstead/internal/testenv"
)

func TestKubernetes(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "helm")
	k := startKubernetes(t)

	for namespace, variant := range map[string][]string{
		"self-hosted":    {"stepstead", selfHosted},
		"temporal-cloud": {"shop", temporalCloud},
		"everything":     {"1.a-release-with-the-longest-name-that-helm-will-take", selfHosted, everything},
		"recovering":     {"stepstead", selfHosted, everything, "--set=recovery=store"},
		"least":          {"7", selfHosted, "--set=serviceAccount.create=false,networkPolicy.enabled=false,config=null,secrets=null"},
	} {
		t.Run("accepts "+namespace, func(t *testing.T) {
			check(t, k.install(t, namespace, variant[0], variant[1:]...))
		})
	}
	t.Run("refuses a pod that is not restricted", func(t *testing.T) {
		err := k.install(t, "loose", "stepstead", selfHosted, "--set=securityContext.allowPrivilegeEscalation=true")
		wantError(t, err, `violates PodSecurity \"restricted:latest\"`)
	})
	t.Run("refuses an unknown field", func(t *testing.T) {
		wantError(t, k.install(t, "misspelt", "stepstead", selfHosted, "--set=securityContext.runAsUsr=1"), "unknown field")
	})

	t.Run("runs tasks as Jobs", func(t *testing.T) { testJobs(t, k) })

	t.Run("an upgrade removes only a drained build", func(t *testing.T) {
		k.createNamespace(t, "upgraded")
		upgrade := func(values string) (notes string, err error) {
			// No controller is here to run the hooks' jobs.
			return try(helm(t, "upgrade", "--install", "stepstead", "helm", "--no-hooks", "--kubeconfig="+k.config, "--namespace=upgraded",
				selfHosted, "--set=versioning.enabled=true,"+values))
		}
		wantBuilds := func(values string, want ...string) {
			t.Helper()
			notes, err := upgrade(values)
			check(t, err)
			text, err := k.request(http.MethodGet, "/apis/apps/v1/namespaces/upgraded/deployments", "")
			check(t, err)
			var list struct{ Items manifest }
			check(t, json.Unmarshal([]byte(text), &list))
			var got []string
			for _, deployment := range list.Items[1:] { // after the API's
				got = append(got, buildOf(deployment))
			}
			if !slices.Equal(got, want) || !strings.Contains(notes, "start on build "+want[len(want)-1]) {
				t.Errorf("the builds are %q, want %q; the notes say:\n%s", got, want, notes)
			}
		}
		wantBuilds("image.tag=v1", "v1")
		for values, reason := range map[string]string{
			"image.tag=v2":                             "would remove the workers of build v1",
			"image.tag=v1,versioning.enabled=false":    "would remove the workers of build v1",
			"image.tag=v1,versioning.deploymentName=x": "Set versioning.deploymentName back to upgraded-stepstead",
		} {
			_, err := upgrade(values)
			wantError(t, err, reason)
		}
		_, err := upgrade("image.tag=v1,recovery=stop")
		check(t, err)
		_, err = upgrade("image.tag=v2")
		wantError(t, err, "would remove the workers of build v1")
		wantBuilds("image.tag=v2,versioning.previous[0].tag=v1", "v1", "v2")
		wantBuilds("image.tag=v2,versioning.drained[0]=v1", "v2")
	})
}

// kubernetes is a real API server, with no controllers and no nodes.
type kubernetes struct {
	url, token, config string
	client             *http.Client
}

func startKubernetes(t *testing.T) *kubernetes {
	t.Helper()
	etcd, peer := "http://"+testenv.FreeAddress(t), "http://"+testenv.FreeAddress(t)
	testenv.Start(t, isolated(t, testenv.Program(t, "etcd"), "--unsafe-no-fsync",
		"--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer))

	address, certificate := testenv.FreeAddress(t), newCertificate(t)
	host, port, _ := net.SplitHostPort(address)
	k := &kubernetes{url: "https://" + address, token: rand.Text(), client: &http.Client{Transport: &http.Transport{TLSClientConfig: certificate.client}}}
	server := isolated(t, testenv.Program(t, "kube-apiserver"), "--etcd-servers="+etcd,
		"--bind-address="+host, "--advertise-address="+host, "--secure-port="+port, "--endpoint-reconciler-type=none",
		"--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key", "--token-auth-file=tokens", "--authorization-mode=RBAC",
		"--service-account-issuer="+k.url, "--service-account-key-file=tls.key", "--service-account-signing-key-file=tls.key",
		"--service-cluster-ip-range=192.0.2.0/24")
	server.Dir = files{
		"tls.crt": certificate.secret["tls.crt"], "tls.key": certificate.secret["tls.key"],
		"tokens": k.token + ",test,test,system:masters",
		"config": fmt.Sprintf(`{
			"current-context": "test", "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
			"clusters": [{"name": "test", "cluster": {"server": %q, "certificate-authority": "tls.crt"}}],
			"users": [{"name": "test", "user": {"token": %q}}]}`, k.url, k.token),
	}.write(t)
	k.config = filepath.Join(server.Dir, "config")
	testenv.Start(t, server)
	testenv.Await(t, "kube-apiserver", func() bool {
		_, err := k.request(http.MethodGet, "/readyz", "")
		return err == nil
	})
	return k
}

func (k *kubernetes) request(method, path, body string) (string, error) {
	request, err := http.NewRequest(method, k.url+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer "+k.token)
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := k.client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if warnings := response.Header.Values("Warning"); response.StatusCode >= http.StatusMultipleChoices || len(warnings) > 0 {
		return "", fmt.Errorf("%s %s: %s %s %q", method, path, response.Status, text, warnings)
	}
	return string(text), err
}

func (k *kubernetes) create(namespace, apiVersion, kind, body string) error {
	group := "/apis/"
	if apiVersion == "v1" {
		group = "/api/"
	}
	plural := strings.NewReplacer("ys", "ies", "sss", "sses").Replace(strings.ToLower(kind) + "s")
	_, err := k.request(http.MethodPost, group+apiVersion+"/namespaces/"+namespace+"/"+plural+"?fieldValidation=Strict", body)
	return err
}

// createNamespace makes one that enforces the restricted level, with the account that a controller would give it.
func (k *kubernetes) createNamespace(t *testing.T, name string) {
	t.Helper()
	_, err := k.request(http.MethodPost, "/api/v1/namespaces",
		`{"metadata": {"name": "`+name+`", "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}`)
	check(t, err)
	check(t, k.create(name, "v1", "ServiceAccount", `{"metadata": {"name": "default"}}`))
}

// install creates a release in Helm's order, and a pod for each template, since only pods are held to the level.
func (k *kubernetes) install(t *testing.T, namespace, release string, args ...string) error {
	t.Helper()
	k.createNamespace(t, namespace)
	for _, phase := range render(t, release, append(args, "--namespace="+namespace)...).phases() {
		for _, o := range phase {
			if o.APIVersion == "monitoring.coreos.com/v1" {
				continue // only the Prometheus Operator can judge these
			}
			if o.Kind == "Deployment" || o.Kind == "Job" {
				var workload struct {
					Spec struct {
						Template struct{ Metadata, Spec map[string]any }
					}
				}
				check(t, json.Unmarshal([]byte(o.json), &workload))
				pod := workload.Spec.Template
				pod.Metadata["name"] = o.Metadata.Name
				if err := k.create(namespace, "v1", "Pod", toJSON(t, map[string]any{"metadata": pod.Metadata, "spec": pod.Spec})); err != nil {
					return err
				}
			}
			if err := k.create(cmp.Or(o.Metadata.Namespace, namespace), o.APIVersion, o.Kind, o.json); err != nil {
				return err
			}
		}
	}
	return nil
}

// A certificate is its own authority, for 127.0.0.1 and example.com.
type certificate struct {
	pair   tls.Certificate
	secret files
	client *tls.Config
}

func newCertificate(t *testing.T) certificate {
	t.Helper()
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	pair := server.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	check(t, err)
	trusted := x509.NewCertPool()
	trusted.AddCert(server.Certificate())
	return certificate{pair: pair, client: &tls.Config{RootCAs: trusted}, secret: files{
		"tls.crt": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]})),
		"tls.key": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	}}
}

package deploy

import (
	"io/fs"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stepstead/stepstead/internal/testenv"
)

// TestTheFourStepsOfTheGuide runs the page's own commands. A node stands in for the cluster, and so for kubectl and helm install.
func TestTheFourStepsOfTheGuide(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "helm")
	dir, temporal := t.TempDir(), testenv.StartTemporal(t)
	examples, err := filepath.Abs(filepath.Join(root, "examples"))
	check(t, err)
	check(t, os.Symlink(examples, filepath.Join(dir, "examples")))
	check(t, os.WriteFile(filepath.Join(dir, "db.url"), []byte(testenv.StartPostgres(t).NewDatabase()+"\n"), 0o600))
	shell := func(script string) (string, error) {
		cmd := withEnv(isolated(t, "sh", "-ec", script), "PATH="+filepath.Dir(slimBinary(t))+":"+os.Getenv("PATH"))
		cmd.Dir = dir
		return try(cmd)
	}
	sh := func(script string) string {
		t.Helper()
		output, err := shell(script)
		check(t, err)
		return output
	}
	page := strings.NewReplacer("temporal-frontend.temporal.svc:7233", temporal.Address, "--temporal-namespace stepstead", "--temporal-namespace default").
		Replace(read(t, root, "docs/guides/deploying.md"))
	steps := regexp.MustCompile("(?s)### \\d\\. .*?```sh\n(.*?)```").FindAllStringSubmatch(page, -1)
	require.Len(t, steps, 4)

	sh(steps[1][1])
	_, err = shell("cp production/secrets/database/url db.url\n" + steps[1][1])
	wantError(t, err, "is left as it is")
	wantPrivate(t, filepath.Join(dir, "production/secrets"))

	n := &node{secrets: map[string]files{}}
	for _, secret := range regexp.MustCompile(`kubectl create secret generic (\S+) --from-file (\S+)`).FindAllStringSubmatch(steps[2][1], -1) {
		entries, err := os.ReadDir(filepath.Join(dir, secret[2]))
		check(t, err)
		n.secrets[secret[1]] = files{}
		for _, entry := range entries {
			n.secrets[secret[1]][entry.Name()] = read(t, dir, secret[2], entry.Name())
		}
	}
	// This key may be used only from an address that the proxy below reports.
	check(t, os.WriteFile(filepath.Join(dir, "office.yaml"), []byte(`Statement: [{Effect: Allow, Action: "*", Resource: "*",
  Condition: {IpAddress: {aws:SourceIp: 203.0.113.9}, Bool: {aws:SecureTransport: true}}}]`), 0o600))
	office := sh("stepstead access add office --account " + account + " --policy office.yaml --config production/stepstead.yaml")
	for _, name := range []string{"access.yaml", find(t, office, `ID=(\w+)`) + ".secret"} {
		n.secrets["stepstead-access"][name] = read(t, dir, "production/secrets/access", name)
	}
	values := filepath.Join(dir, find(t, steps[2][1], `helm install stepstead \./helm --values (\S+)`))
	n.install(t, render(t, "stepstead", "--values", values, "--set=api.trustedProxies={127.0.0.1,10.0.8.0/24}"))

	address := n.behind(t, n.created.get(t, "Service", find(t, steps[3][1], `kubectl port-forward service/(\S+)`)))
	_, calls, _ := strings.Cut(strings.ReplaceAll(steps[3][1], "127.0.0.1:8083", address), "\n")
	require.Contains(t, sh(calls), `"INV-1042"`)
	require.Contains(t, page, `"INV-1042"`)

	ingress := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: "http", Host: address})
		r.Out.Host = r.In.Host
		r.Out.Header.Set("X-Forwarded-For", "203.0.113.9")
		r.Out.Header.Set("X-Forwarded-Proto", "https")
	}})
	defer ingress.Close()
	startAt := office + "stepstead start arn:aws:states:" + region + ":" + account + ":stateMachine:order --endpoint "
	sh(startAt + ingress.URL)
	_, err = shell(startAt + "http://" + address)
	wantError(t, err, "not authorized")

	// The settings that init wrote reach the same installation as its Helm values.
	sh("stepstead account " + account + " --stored-bytes 1 --config production/stepstead.yaml")
	n.pods[1].awaitMetric(t, `stepstead_quota_used{account="`+account+`",quota="stored-bytes"} [1-9]`)
	testenv.Await(t, "a refusal", func() bool {
		_, err := shell(startAt + ingress.URL)
		return err != nil && strings.Contains(err.Error(), "quota of 1 for stored-bytes")
	})
	n.pods[0].awaitMetric(t, `stepstead_quota_refusals_total{account="`+account+`",quota="stored-bytes"} 1$`)
	testenv.Await(t, "the keys' last use", func() bool {
		return len(regexp.MustCompile(`(?m)never +\d{4}-.*Z$`).FindAllString(sh("stepstead access list --config production/stepstead.yaml"), -1)) == 2
	})
}

func wantPrivate(t *testing.T, dir string) {
	t.Helper()
	check(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %s", path, info.Mode())
		}
		return err
	}))
}

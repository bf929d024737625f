package deploy

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/stepstead/stepstead/internal/api"
	"github.com/stepstead/stepstead/internal/auth"
	"github.com/stepstead/stepstead/internal/engine"
	"github.com/stepstead/stepstead/internal/store"
	"github.com/stepstead/stepstead/internal/testenv"
	"github.com/stepstead/stepstead/internal/testenv/codectest"
)

// tokenOf returns what Kubernetes would project into a pod. Without an audience, the token is for Kubernetes itself.
func (k *kubernetes) tokenOf(t *testing.T, namespace, serviceAccount string, audiences ...string) string {
	t.Helper()
	text, err := k.request(http.MethodPost, "/api/v1/namespaces/"+namespace+"/serviceaccounts/"+serviceAccount+"/token",
		toJSON(t, map[string]any{"spec": map[string]any{"audiences": audiences}}))
	check(t, err)
	var reply struct{ Status struct{ Token string } }
	check(t, json.Unmarshal([]byte(text), &reply))
	return reply.Status.Token
}

// It sets variables for the SDK, so it cannot share the server of a test that runs in parallel.
func TestAServiceAccountsTokenIsAllThatAClientNeeds(t *testing.T) {
	const role = "arn:aws:iam::" + account + ":role/checkout"
	cli, k := testenv.Program(t, "aws"), startKubernetes(t)
	k.createNamespace(t, "shop")
	check(t, k.create("shop", "v1", "ServiceAccount", `{"metadata": {"name": "checkout"}}`))
	dir := files{
		"ca.crt": read(t, filepath.Dir(k.config), "tls.crt"), "own": k.tokenOf(t, "shop", "default"),
		"checkout":  k.tokenOf(t, "shop", "checkout", "stepstead"),
		"neighbour": k.tokenOf(t, "shop", "default", "stepstead"), "for-kubernetes": k.tokenOf(t, "shop", "checkout"),
		"access.yaml": fmt.Sprintf(`
identities:
  - issuer: %s
    ca: {file: ca.crt}
    discovery-token: {file: own}
    audience: stepstead
    claims: {sub: "system:serviceaccount:shop:checkout"}
    role: %s
    policy: {Statement: {Effect: Allow, Action: "states:*", Resource: "*"}}`, k.url, role),
	}.write(t)
	db, err := store.Open(t.Context(), filepath.Join(dir, "store.db"), store.Options{Keyring: codectest.Keyring(t), Throwaway: true})
	check(t, err)
	defer db.Close()
	keys, err := auth.LoadKeys(filepath.Join(dir, "access.yaml"))
	check(t, err)
	keys.Sealer = db.SessionSealer()
	server := httptest.NewServer(api.New(api.Options{Engine: engine.New(db, engine.Options{}), Keys: keys}))
	defer server.Close()

	variables := func(token string) []string {
		return []string{
			"AWS_ROLE_ARN=" + role, "AWS_WEB_IDENTITY_TOKEN_FILE=" + filepath.Join(dir, token), "AWS_REGION=" + region,
			"AWS_ENDPOINT_URL_STS=" + server.URL, "AWS_ENDPOINT_URL_SFN=" + server.URL, "AWS_EC2_METADATA_DISABLED=true", "HOME=" + dir,
		}
	}
	run(t, withEnv(isolated(t, cli, "stepfunctions", "create-activity", "--name=ship", "--region="+region), variables("checkout")...))

	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	describe := func(token string) error {
		for _, variable := range variables(token) {
			name, value, _ := strings.Cut(variable, "=")
			t.Setenv(name, value)
		}
		settings, err := config.LoadDefaultConfig(t.Context(), config.WithRetryMaxAttempts(1))
		check(t, err)
		_, err = sfn.NewFromConfig(settings).DescribeActivity(t.Context(),
			&sfn.DescribeActivityInput{ActivityArn: new("arn:aws:states:" + region + ":" + account + ":activity:ship")})
		return err
	}
	check(t, describe("checkout"))
	wantError(t, describe("neighbour"), "AccessDenied")
	wantError(t, describe("for-kubernetes"), "incorrect audience")

	// As the guide shows, a program can leave the variables to AWS.
	t.Setenv("AWS_ENDPOINT_URL_STS", "http://"+testenv.FreeAddress(t))
	forAWS, err := config.LoadDefaultConfig(t.Context())
	check(t, err)
	exchange := sts.NewFromConfig(forAWS, func(o *sts.Options) { o.BaseEndpoint = &server.URL })
	_, err = sfn.NewFromConfig(forAWS, func(o *sfn.Options) {
		o.Credentials = aws.NewCredentialsCache(stscreds.NewWebIdentityRoleProvider(exchange, role, stscreds.IdentityTokenFile(filepath.Join(dir, "checkout"))))
	}).ListActivities(t.Context(), nil)
	check(t, err)
}

func TestTheChartGivesOnlyTheAPIATokenForTheClustersIssuer(t *testing.T) {
	t.Parallel()
	var given []string
	for _, o := range render(t, "stepstead", selfHosted, "--set=accessKeys.clusterIssuer=true") {
		if strings.Contains(strings.ReplaceAll(o.json, " ", ""), `"automountServiceAccountToken":true`) {
			given = append(given, o.Metadata.Name)
		}
	}
	if len(given) != 1 || given[0] != "stepstead-api" {
		t.Errorf("these have a token: %q", given)
	}
}

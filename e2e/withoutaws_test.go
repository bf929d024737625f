package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stepstead/stepstead/internal/testenv"
)

var (
	fencedBlock = regexp.MustCompile("(?s)```(yaml|console)\n(.*?)```")
	portInGuide = regexp.MustCompile(`\b(8000|8083|9000|9001)\b`)
)

// beyondTheGuide has a Map Run whose results go to the compatible store, and a target that is refused.
const beyondTheGuide = "```console\n" + `$ echo '{"StartAt": "A", "States": {"A": {"Type": "Map", "End": true,' \
  '"ResultWriter": {"Resource": "arn:aws:states:::s3:putObject", "Parameters": {"Bucket": "shop-data666c94c7", "Prefix": "out"}},' \
  '"ItemProcessor": {"ProcessorConfig": {"Mode": "DISTRIBUTED", "ExecutionType": "EXPRESS"}, "StartAt": "B", "States": {"B": {"Type": "Succeed"}}}}}}' >write.asl.json
$ stepstead run write.asl.json --input '[1]'
$ aws --endpoint-url http://127.0.0.1:9000 s3 ls --recursive s3://shop-data666c94c7/out
SUCCEEDED_0.json
$ aws --endpoint-url http://127.0.0.1:8083 events put-targets --rule Shop-OnFail15823CE1 --targets Id=a,Arn=arn:aws:sqs:us-east-1:123456789012:other
The queue "other" is not mapped
` + "```"

// TestWithoutAWS carries out the text of docs/guides/without-aws.md. Each YAML block is added
// to the settings. Each command is run, and must print the lines that follow it.
func TestWithoutAWS(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"aws", "minio", "moto_server"} {
		testenv.Program(t, program)
	}
	check(t, buildOnce())
	guide, err := os.ReadFile("../docs/guides/without-aws.md")
	check(t, err)
	ports := map[string]string{}
	text := portInGuide.ReplaceAllStringFunc(string(guide)+beyondTheGuide, func(port string) string {
		if ports[port] == "" {
			_, ports[port], _ = net.SplitHostPort(testenv.FreeAddress(t))
		}
		return ports[port]
	})
	atAWS := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("AWS was sent %s %s", r.Method, r.URL) }))
	t.Cleanup(atAWS.Close)

	dir, settings := t.TempDir(), ""
	check(t, os.CopyFS(filepath.Join(dir, "e2e/testdata/cdk.out"), os.DirFS("testdata/cdk.out")))
	variables := append(environment(dir, atAWS.URL), "AWS_ENDPOINT_URL_STS="+atAWS.URL,
		"MINIO_UPDATE=off", "MINIO_BROWSER=off", "MOTO_IAM_LOAD_MANAGED_POLICIES=false")
	shell := func(command string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), "sh", "-c", strings.Replace(command, "go run ./examples/", "", 1))
		cmd.Dir, cmd.Env = dir, variables
		return cmd
	}
	for _, block := range fencedBlock.FindAllStringSubmatch(text, -1) {
		if block[1] == "yaml" {
			settings += block[2]
			check(t, os.WriteFile(filepath.Join(dir, "stepstead.yaml"), []byte(settings), 0o600))
			continue
		}
		for _, step := range strings.Split("\n"+strings.ReplaceAll(block[2], "\\\n", ""), "\n$ ")[1:] {
			command, shown, _ := strings.Cut(step, "\n")
			if assignments, ok := strings.CutPrefix(command, "export "); ok {
				variables = append(variables, strings.Fields(assignments)...)
			} else if server, ok := strings.CutSuffix(command, " &"); ok {
				testenv.Start(t, shell("exec "+server))
				awaitAnswer(t, regexp.MustCompile(`\b\d{4,5}\b`).FindString(server))
			} else {
				output, err := shell(command).CombinedOutput()
				require.Equal(t, strings.Contains(shown, "not mapped"), err != nil, "%s: %v\n%s", command, err, output)
				for line := range strings.Lines(shown) {
					assert.Contains(t, string(output), strings.TrimSpace(line), command)
				}
			}
		}
	}
}

func awaitAnswer(t *testing.T, port string) {
	testenv.Await(t, "port "+port, func() bool {
		response, err := http.Get(fmt.Sprintf("http://127.0.0.1:%s/minio/health/cluster", port)) // any other server says that it has no such page
		return err == nil && response.Body.Close() == nil && response.StatusCode != http.StatusServiceUnavailable
	})
}

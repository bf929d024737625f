package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/aws/aws-sdk-go-v2/service/sfn/types"
	"github.com/go-json-experiment/json"

	"github.com/stepstead/stepstead/internal/integration/dataset/datasettest"
	"github.com/stepstead/stepstead/internal/testenv"
)

const (
	identity = `{"StartAt": "Same", "States": {"Same": {"Type": "Pass", "End": true}}}`

	linesFromS3 = `"ItemReader": {"Resource": "arn:aws:states:::s3:getObject", "ReaderConfig": {"InputType": "JSONL"},
		"Parameters": {"Bucket": "data", "Key.$": "$.key"}},`
	linesToS3 = `"ResultWriter": {"Resource": "arn:aws:states:::s3:putObject", "Parameters": {"Bucket": "data", "Prefix": "out"},
		"WriterConfig": {"Transformation": "COMPACT", "OutputType": "JSONL"}},`
)

func startDevOnS3(t *testing.T, endpoint string) *dev {
	t.Helper()
	return startDev(t, "AWS_ENDPOINT_URL_S3="+endpoint,
		"AWS_ACCESS_KEY_ID="+datasettest.AccessKeyID, "AWS_SECRET_ACCESS_KEY="+datasettest.SecretAccessKey)
}

// exported returns the results of the children that succeeded.
func (e execution) exported(t *testing.T, s3 aws.Config) string {
	t.Helper()
	var output struct{ ResultWriterDetails struct{ Bucket, Key string } }
	check(t, json.Unmarshal([]byte(e.output(t)), &output))
	var manifest struct {
		ResultFiles struct{ SUCCEEDED []struct{ Key string } }
	}
	bucket := output.ResultWriterDetails.Bucket
	check(t, json.Unmarshal(datasettest.Get(t, s3, bucket, output.ResultWriterDetails.Key), &manifest))
	var results bytes.Buffer
	for _, file := range manifest.ResultFiles.SUCCEEDED {
		results.Write(datasettest.Get(t, s3, bucket, file.Key))
	}
	return strings.TrimSpace(results.String())
}

// stalling passes requests on to a server, but holds back the second half of a whole object until the gate closes.
func stalling(t *testing.T, endpoint string, gate <-chan struct{}) string {
	proxy := testenv.ReverseProxyTo(endpoint)
	proxy.ModifyResponse = func(response *http.Response) error {
		select {
		case <-gate:
		default:
			rest, _ := io.Pipe()
			go func() { <-gate; rest.Close() }()
			response.Body = io.NopCloser(io.MultiReader(io.LimitReader(response.Body, response.ContentLength/2), rest))
		}
		return nil
	}
	server := httptest.NewServer(proxy)
	t.Cleanup(server.Close)
	return server.URL
}

func TestAKillInMidReadLosesAndRepeatsNoItem(t *testing.T) {
	t.Parallel()
	s3, endpoint := datasettest.StartMinIO(t)
	var lines []string
	for i := range 6000 {
		lines = append(lines, fmt.Sprintf(`{"n":%d,"padding":"%0100d"}`, i, i))
	}
	items := strings.Join(lines, "\n")
	datasettest.Put(t, s3, "data", "items.jsonl", []byte(items))
	killed := make(chan struct{})
	d := startDevOnS3(t, stalling(t, endpoint, killed))

	// These batches end before the item that does not fit, which is the harder place to resume from.
	unbatch := `{"StartAt": "Items", "States": {"Items": {"Type": "Pass", "InputPath": "$.Items", "End": true}}}`
	batched := linesFromS3 + strings.Replace(linesToS3, "COMPACT", "FLATTEN", 1) + `"ItemBatcher": {"MaxInputBytesPerBatch": 500},`
	executions := []execution{
		d.run(t, distributed("EXPRESS", linesFromS3+linesToS3, identity), `{"key": "items.jsonl"}`),
		d.run(t, distributed("EXPRESS", batched, unbatch), `{"key": "items.jsonl"}`),
	}
	for _, e := range executions {
		run := e.mapRun(t)
		testenv.Await(t, "some items to be read", func() bool { return run.describe(t).ItemCounts.Total > 0 })
	}
	d.kill()
	close(killed)
	d.start(t)
	for _, e := range executions {
		if got := e.exported(t, s3); got != items {
			t.Errorf("the results are %d lines that differ from the %d items", strings.Count(got, "\n")+1, len(lines))
		}
	}
}

func TestABadRecordStartsNoChildAndARedriveReadsAgain(t *testing.T) {
	t.Parallel()
	s3, endpoint := datasettest.StartMinIO(t)
	d := startDevOnS3(t, endpoint)
	datasettest.Put(t, s3, "data", "items.jsonl", []byte(strings.Join(numbers(600), "\n")+"\n{oops\n"))
	e := d.run(t, distributed("STANDARD", linesFromS3, identity), `{"key": "items.jsonl"}`)
	e.wantError(t, "States.ItemReaderFailed")
	if cause := *e.describe(t).Cause; !strings.Contains(cause, "items.jsonl") || !strings.Contains(cause, "601") {
		t.Errorf("the cause does not name the key and the line: %s", cause)
	}
	if children := e.mapRun(t).children(t, ""); len(children) != 0 {
		t.Errorf("%d children started", len(children))
	}

	datasettest.Put(t, s3, "data", "items.jsonl", []byte("7\n8\n"))
	_, err := d.api.RedriveExecution(t.Context(), &sfn.RedriveExecutionInput{ExecutionArn: e.arn})
	check(t, err)
	e.wantOutput(t, "[7,8]")
	e.mapRun(t).awaitEnd(t, types.MapRunStatusSucceeded)
}

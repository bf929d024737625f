package dataset

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/integration/dataset/datasettest"
	"github.com/stepstead/stepstead/internal/testenv"
)

type minio struct {
	config aws.Config
	client *Client
}

func TestMinIO(t *testing.T) {
	config, _ := datasettest.StartMinIO(t)
	datasettest.MakeBucket(t, config, "data")
	m := minio{config, clientOf(config)}
	t.Run("formats", m.formats)
	t.Run("listing", m.listing)
	t.Run("flattened listing", m.flattened)
	t.Run("manifests", m.manifests)
	t.Run("versions", m.versions)
	t.Run("access", m.access)
	t.Run("export", m.export)
	t.Run("one file for each status", m.oneFileForEachStatus)
	t.Run("parts and files", m.partsAndFiles)
	t.Run("options of a multipart upload", m.multipartOptions)
	t.Run("lost replies", m.lostReplies)
	t.Run("aborted uploads", m.abortedUploads)
	t.Run("export after a crash", m.exportAfterACrash)
}

func (m minio) put(t *testing.T, key, content string) {
	datasettest.Put(t, m.config, "data", key, []byte(content))
}

func (m minio) get(t *testing.T, key string) string {
	return string(datasettest.Get(t, m.config, "data", key))
}

// flaky returns a Client that reaches MinIO through a proxy which fails most requests.
func (m minio) flaky(t *testing.T) *Client {
	return m.behind(t, func(store http.Handler) http.Handler { return unreliable(store, 1<<20) })
}

// behind returns a Client that reaches MinIO through a proxy.
func (m minio) behind(t *testing.T, proxy func(store http.Handler) http.Handler) *Client {
	client := serve(t, proxy(testenv.ReverseProxyTo(*m.config.BaseEndpoint)))
	client.access = m.client.access
	return client
}

func (m minio) wantSources(t *testing.T, source asl.ItemSource, want ...string) {
	t.Helper()
	reader, err := m.client.Open(t.Context(), source, Cursor{}, testLimit)
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	for _, uri := range want {
		if item, err := reader.Next(); err != nil || item.Source != uri {
			t.Errorf("got %q, %v; want %q", item.Source, err, uri)
		}
	}
}

func (m minio) formats(t *testing.T) {
	for _, s := range samples(rand.New(rand.NewPCG(3, 4)), 5) {
		source := sourceAt(s.key, s.format)
		wantRefusal(t, m.client, source, "s3://data/"+s.key+": The specified key does not exist. (status 404, NoSuchKey)")
		m.put(t, s.key, string(s.content))
		wantResumable(t, m.client, source, s.want)
		m.wantSources(t, source, "s3://data/"+s.key)

		_, cursors, _ := drain(t.Context(), m.client, source, Cursor{})
		slices.Reverse(s.content)
		m.put(t, s.key, string(s.content))
		_, _, err := drain(t.Context(), m.client, source, cursors[1])
		wantFailure(t, err, asl.ErrorItemReaderFailed, "s3://data/"+s.key+": the object changed")
	}
}

func listingOf(prefix string, format asl.ItemFormat) asl.ItemSource {
	return asl.ItemSource{List: true, Format: format, Parameters: value.TrustedDoc(`{"Bucket":"data","MaxKeys":2,"Prefix":"` + prefix + `"}`)}
}

func (m minio) listing(t *testing.T) {
	var want []string
	for _, key := range []string{"list/a b", "list/a%2B", "list/a+b", "list/b\x01", "list/é/x"} {
		m.put(t, key, "a")
		head, err := datasettest.Client(m.config).HeadObject(t.Context(), &s3.HeadObjectInput{Bucket: new("data"), Key: &key})
		if err != nil {
			t.Fatal(err)
		}
		want = append(want, fmt.Sprintf(`{"Etag":"\"0cc175b9c0f1b6a831c399e269772661\"","Key":%s,"LastModified":%d,"Size":1,"StorageClass":"STANDARD"}`,
			value.Format(key), head.LastModified.Unix()))
	}
	source := listingOf("list/", asl.ItemFormat{})
	wantResumable(t, m.client, source, want)
	wantItems(t, m.flaky(t), source, strings.Join(want, " "))
	m.wantSources(t, source, "s3://data")
}

func (m minio) flattened(t *testing.T) {
	for key, content := range map[string]string{
		"flat/1.csv": "a\n1\n2\n", "flat/2.csv": "only,headers\n", "flat/3.csv.gz": string(gzipped([]byte("b\n3\n4"))),
		"flat/_SUCCESS.gz": "", "flat/folder/": "", "flat/z.csv": "c\n5", "flatter.csv": "d\n6",
	} {
		m.put(t, key, content)
	}
	source := listingOf("flat/", asl.ItemFormat{InputType: "CSV", Flatten: true})
	wantResumable(t, m.client, source, []string{`{"a":"1"}`, `{"a":"2"}`, `{"b":"3"}`, `{"b":"4"}`, `{"c":"5"}`})
	m.wantSources(t, source, "s3://data/flat/1.csv", "s3://data/flat/1.csv", "s3://data/flat/3.csv.gz")
}

func (m minio) manifests(t *testing.T) {
	datasettest.Put(t, m.config, "reports", "1.csv.gz", gzipped([]byte("\"b\",\"k1\"\n\"b\",\"k2\"\n")))
	datasettest.Put(t, m.config, "reports", "2.csv.gz", gzipped([]byte("\"b\",\"k3\"\n")))
	const inventory = `{"destinationBucket":"arn:aws:s3:::reports","fileFormat":"CSV","fileSchema":"Bucket, Key",
		"files":[{"key":"1.csv.gz","size":1},{"key":"2.csv.gz"}]}`
	m.put(t, "manifest.json", inventory)
	for _, format := range []asl.ItemFormat{{InputType: "MANIFEST"}, {ManifestType: "S3_INVENTORY"}} {
		wantResumable(t, m.client, sourceAt("manifest.json", format),
			[]string{`{"Bucket":"b","Key":"k1"}`, `{"Bucket":"b","Key":"k2"}`, `{"Bucket":"b","Key":"k3"}`})
	}
	m.put(t, "orc.json", strings.Replace(inventory, "CSV", "ORC", 1))
	wantRefusal(t, m.client, sourceAt("orc.json", asl.ItemFormat{InputType: "MANIFEST"}), "s3://data/orc.json: the inventory's fileFormat must be CSV")

	m.put(t, "day=1%3A/a", string(parquetOf([]row{{"a"}, {"b"}})))
	m.put(t, "day=2/b", string(parquetOf([]row{{"c"}})))
	m.put(t, "manifest.csv", "s3://data/day=1%3A/a\r\ns3://data/day=2/b\r\n\r\n")
	athena := sourceAt("manifest.csv", asl.ItemFormat{InputType: "PARQUET", ManifestType: "ATHENA_DATA"})
	wantResumable(t, m.client, athena, []string{`{"name":"a"}`, `{"name":"b"}`, `{"name":"c"}`})
	m.wantSources(t, athena, "s3://data/day=1%3A/a", "s3://data/day=1%3A/a", "s3://data/day=2/b")

	_, cursors, _ := drain(t.Context(), m.client, athena, Cursor{})
	m.put(t, "manifest.csv", "s3://data/day=2/b\nb\n")
	_, _, err := drain(t.Context(), m.client, athena, cursors[0])
	wantFailure(t, err, asl.ErrorItemReaderFailed, "s3://data/manifest.csv: the object changed")
	wantRefusal(t, m.client, athena, "s3://data/manifest.csv: line 2: an Athena manifest must have")
}

func (m minio) versions(t *testing.T) {
	api := datasettest.Client(m.config)
	datasettest.MakeBucket(t, m.config, "versioned")
	if _, err := api.PutBucketVersioning(t.Context(), &s3.PutBucketVersioningInput{
		Bucket: new("versioned"), VersioningConfiguration: &types.VersioningConfiguration{Status: types.BucketVersioningStatusEnabled},
	}); err != nil {
		t.Fatal(err)
	}
	old, err := api.PutObject(t.Context(), &s3.PutObjectInput{Bucket: new("versioned"), Key: new("f"), Body: strings.NewReader("1\n2")})
	if err != nil {
		t.Fatal(err)
	}
	datasettest.Put(t, m.config, "versioned", "f", []byte("3"))
	parameters := value.TrustedDoc(`{"Bucket":"versioned","Key":"f","VersionId":"` + *old.VersionId + `"}`)
	wantResumable(t, m.client, asl.ItemSource{Parameters: parameters, Format: asJSONL}, []string{"1", "2"})
}

func (m minio) access(t *testing.T) {
	var asked []string
	keys := m.config.Credentials
	client := m.client.s3.As("aws-cn", "cn-north-1", func(_ context.Context, action, resource string) (aws.CredentialsProvider, error) {
		if asked = append(asked, action+" "+resource); strings.Contains(resource, "secret") {
			return nil, errors.New("not allowed")
		}
		return keys, nil
	})
	m.put(t, "guarded/secret", "1")
	m.put(t, "names", "s3://data/guarded/secret")
	names := sourceAt("names", asl.ItemFormat{InputType: "JSONL", ManifestType: "ATHENA_DATA"})
	wantRefusal(t, client, names, "s3://data/guarded/secret: not allowed")
	wantRefusal(t, client, listingOf("guarded/", asl.ItemFormat{InputType: "JSONL", Flatten: true}), "s3://data/guarded/secret: not allowed")
	_, _, err := client.Export(targetAt("secret", false), mapRun, 0).Close(t.Context())
	wantFailure(t, err, asl.ErrorResultWriterFailed, "s3://data/secret/run/manifest.json: not allowed")
	if want := []string{
		"s3:GetObject arn:aws-cn:s3:::data/names", "s3:GetObject arn:aws-cn:s3:::data/guarded/secret",
		"s3:ListBucket arn:aws-cn:s3:::data", "s3:GetObject arn:aws-cn:s3:::data/guarded/secret",
		"s3:PutObject arn:aws-cn:s3:::data/secret/run/manifest.json",
	}; !slices.Equal(asked, want) {
		t.Errorf("asked for %q, want %q", asked, want)
	}

	// The keys of the configuration would have been accepted.
	keys = credentials.NewStaticCredentialsProvider("stranger", "secret", "")
	wantRefusal(t, client, names, "s3://data/names: The Access Key Id you provided does not exist")
	keys = nil
	wantRefusal(t, client, names, "s3://data/names: Access Denied")
}

const mapRun = "arn:aws:states:us-east-1:123456789012:mapRun:machine/label:run"

func targetAt(prefix string, lines bool) asl.ResultTarget {
	return asl.ResultTarget{Parameters: value.TrustedDoc(`{"Bucket":"data","Prefix":"` + prefix + `"}`), Lines: lines}
}

func (m minio) export(t *testing.T) {
	for _, test := range []struct {
		target                             asl.ResultTarget
		redrives                           int
		folder, extension, succeeded, rest string
	}{
		{targetAt("out", false), 0, "out/run/", "json", "[{\n},2]", "[3]"},
		{targetAt("out/", false), 0, "out/run/", "json", "[{\n},2]", "[3]"},
		{targetAt("", true), 2, "run/Redrive-2/", "jsonl", "{}\n2\n", "3\n"},
	} {
		ctx, export := t.Context(), m.flaky(t).Export(test.target, mapRun, test.redrives)
		if err := errors.Join(export.Write(ctx, Succeeded, "{\n}"), export.Write(ctx, Succeeded, "2"), export.Write(ctx, Pending, "3")); err != nil {
			t.Fatal(err)
		}
		if bucket, key, err := export.Close(ctx); err != nil || bucket != "data" || key != test.folder+"manifest.json" {
			t.Fatalf("got %s, %s, %v", bucket, key, err)
		}
		succeeded, pending := test.folder+"SUCCEEDED_0."+test.extension, test.folder+"PENDING_0."+test.extension
		for key, want := range map[string]string{
			succeeded: test.succeeded, pending: test.rest,
			test.folder + "manifest.json": fmt.Sprintf(`{"DestinationBucket":"data","MapRunArn":%q,"ResultFiles":{"FAILED":[],`+
				`"PENDING":[{"Key":%q,"Size":%d}],"SUCCEEDED":[{"Key":%q,"Size":%d}]}}`, mapRun, pending, len(test.rest), succeeded, len(test.succeeded)),
		} {
			if got := m.get(t, key); got != want {
				t.Errorf("%s: got %s, want %s", key, got, want)
			}
		}
	}
	_, _, err := m.client.Export(asl.ResultTarget{Parameters: value.TrustedDoc(`{"Bucket":"absent"}`)}, mapRun, 0).Close(t.Context())
	wantFailure(t, err, asl.ErrorResultWriterFailed, "s3://absent/run/manifest.json: The specified bucket does not exist")
}

func TestParametersReachS3(t *testing.T) {
	headers := make(chan http.Header, 1)
	client := serve(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { headers <- r.Header }))
	const common = `{"Bucket":"data","ExpectedBucketOwner":"123456789012","RequestPayer":"requester"`
	check := func(err error) http.Header {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		got := <-headers
		if got.Get("X-Amz-Expected-Bucket-Owner") != "123456789012" || got.Get("X-Amz-Request-Payer") != "requester" {
			t.Errorf("got %v", got)
		}
		return got
	}
	for _, list := range []bool{false, true} {
		source := asl.ItemSource{List: list, Parameters: value.TrustedDoc(common + `,"Key":"f"}`), Format: asJSONL}
		_, _, err := drain(t.Context(), client, source, Cursor{})
		check(err)
	}
	_, _, err := client.Export(asl.ResultTarget{Parameters: value.TrustedDoc(common + `,"SsekmsKeyId":"k"}`)}, mapRun, 0).Close(t.Context())
	if got := check(err).Get("X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id"); got != "k" {
		t.Errorf("got the key %q", got)
	}
}

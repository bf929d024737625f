package awsclient

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"

	"github.com/stepstead/stepstead/internal/integration/awsclient/model"
)

func TestEveryServiceWithItsOwnTimeoutExists(t *testing.T) {
	for _, name := range slices.Concat(shortServices, longServices, transferServices) {
		if !slices.Contains(model.Names(), name) {
			t.Errorf("no service is named %s", name)
		}
	}
}

func TestARequestForTheWorkersCredentialsTimesOut(t *testing.T) {
	defer func(usual time.Duration) { credentialsTimeout = usual }(credentialsTimeout)
	credentialsTimeout = 10 * time.Millisecond
	sts := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	defer sts.Close()
	token := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(token, []byte("token"), 0o600); err != nil {
		t.Fatal(err)
	}
	// The SDK's credential providers do not follow plain AWS_ENDPOINT_URL.
	config := loadWith(t, ConfigOptions{}, "", "AWS_ENDPOINT_URL_STS="+sts.URL, "AWS_MAX_ATTEMPTS=1",
		"AWS_WEB_IDENTITY_TOKEN_FILE="+token, "AWS_ROLE_ARN=arn:aws:iam::123456789012:role/worker")
	if _, err := config.Credentials.Retrieve(t.Context()); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	if timeout := config.HTTPClient.(*awshttp.BuildableClient).GetTimeout(); timeout != 0 {
		t.Errorf("a long download would be cut off after %v too", timeout)
	}
}

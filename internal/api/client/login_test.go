package client

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
)

func TestCachedCredentialsAreDroppedOnlyIfTheirSessionHasEnded(t *testing.T) {
	keys := ProcessCredentials{AccessKeyID: "id", SecretAccessKey: "secret", Expiration: time.Now().Add(time.Hour)}
	for code, want := range map[string]bool{"InvalidClientTokenId": false, "ExpiredToken": false, "InvalidAction": true} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusForbidden)
			fmt.Fprintf(w, "<ErrorResponse><Error><Code>%s</Code></Error></ErrorResponse>", code)
		}))
		if got := New(server.URL, aws.Config{}).stillTakes(t.Context(), keys); got != want {
			t.Errorf("after %s, they are kept: %v", code, got)
		}
		server.Close()
	}
}

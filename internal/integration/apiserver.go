package integration

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/integration/awsclient"
	"github.com/stepstead/stepstead/internal/integration/oncehttp"
	"github.com/stepstead/stepstead/internal/memory"
)

// An apiServer is that of a Kubernetes cluster.
type apiServer struct {
	endpoint *url.URL
	// authority alone is trusted, unless it is nil.
	authority     *x509.CertPool
	token         string
	maxReplyBytes int
}

// poolOf returns nil if the text has no certificate.
func poolOf(pem []byte) *x509.CertPool {
	if pool := x509.NewCertPool(); pool.AppendCertsFromPEM(pem) {
		return pool
	}
	return nil
}

// client returns a client for one request.
func (s apiServer) client() *http.Client {
	trust := &tls.Config{RootCAs: s.authority, MinVersion: tls.VersionTLS12}
	client := oncehttp.NewClient(&http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: trust, DisableKeepAlives: true})
	client.Timeout = awsclient.DefaultTimeout
	return client
}

// send makes one request to a URL on the server. An answer other than success is a [*statusError].
func (s apiServer) send(ctx context.Context, method, location string, body any) (*awsclient.RawReply, error) {
	request, err := http.NewRequestWithContext(ctx, method, location, strings.NewReader(value.AsText(body)))
	if err != nil {
		return nil, err
	}
	if s.token != "" {
		request.Header.Set("Authorization", "Bearer "+s.token)
	}
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch { // Kubernetes takes no patch as plain JSON
		request.Header.Set("Content-Type", patchType(body))
	}
	answer, err := s.client().Do(request)
	if err != nil {
		return nil, err
	}
	defer answer.Body.Close()
	reply := &awsclient.RawReply{Metadata: awsclient.Metadata{Status: answer.StatusCode, Header: answer.Header}}
	reply.Body, err = memory.ReadAll(ctx, io.LimitReader(answer.Body, int64(s.maxReplyBytes)+1), -1)
	switch {
	case err != nil:
		return nil, err
	case len(reply.Body) > s.maxReplyBytes:
		return nil, awsclient.ErrReplyTooLarge
	case !succeeded(reply):
		return nil, &statusError{reply}
	default:
		return reply, nil
	}
}

func patchType(patch any) string {
	if strings.HasPrefix(strings.TrimSpace(value.AsText(patch)), "[") {
		return "application/json-patch+json"
	}
	return "application/merge-patch+json"
}

// object is send for a path that is known to be safe, and a reply that is one of Kubernetes's objects.
func (s apiServer) object(ctx context.Context, method, resource string, query url.Values, body any) (*value.Object, error) {
	location := s.endpoint.JoinPath(resource)
	location.RawQuery = query.Encode()
	return objectIn(s.send(ctx, method, location.String(), body))
}

func objectIn(reply *awsclient.RawReply, err error) (*value.Object, error) {
	if err != nil {
		return nil, err
	}
	found, ok := value.FromText(string(reply.Body)).(*value.Object)
	if !ok {
		return nil, fmt.Errorf("the cluster's reply with status %d is not a JSON object", reply.Status)
	}
	return found, nil
}

func hasStatus(err error, status int) bool {
	refusal, ok := errors.AsType[*statusError](err)
	return ok && refusal.reply.Status == status
}

func jobsIn(namespace string) string { return "/apis/batch/v1/namespaces/" + namespace + "/jobs" }
func podsIn(namespace string) string { return "/api/v1/namespaces/" + namespace + "/pods" }

// withPods makes a deletion stop the Job's pods. Left to itself, Kubernetes lets them run on.
var withPods = url.Values{"propagationPolicy": {"Background"}}

// conditionOf returns the Job's condition of that type, if it holds.
func conditionOf(job *value.Object, kind string) any {
	for _, condition := range at[[]any](job, "status.conditions") {
		if at[string](condition, "type") == kind && at[string](condition, "status") == "True" {
			return condition
		}
	}
	return nil
}

// createJob returns the Job that the same attempt created before a crash, if there is one.
func (s apiServer) createJob(ctx context.Context, job *value.Object) (*value.Object, error) {
	jobs := jobsIn(at[string](job, "metadata.namespace"))
	created, err := s.object(ctx, http.MethodPost, jobs, url.Values{"fieldValidation": {"Strict"}}, job)
	if !hasStatus(err, http.StatusConflict) {
		return created, err
	}
	existing, getErr := s.object(ctx, http.MethodGet, jobs+"/"+at[string](job, "metadata.name"), nil, nil)
	if getErr != nil || labelOf(existing, attemptLabel) == labelOf(job, attemptLabel) {
		return existing, getErr
	}
	return nil, err
}

func labelOf(o *value.Object, name string) string {
	text, _ := value.Member[string](at[any](o, "metadata.labels"), name)
	return text
}

package integration

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/stepstead/stepstead/internal/auth/policy"
	"github.com/stepstead/stepstead/internal/integration/awsclient"
	"github.com/stepstead/stepstead/internal/integration/awsclient/model"
)

// eksEndpoint matches the API servers that AWS runs. It captures the region.
var eksEndpoint = regexp.MustCompile(`^https://[A-Za-z0-9]+\.[a-z0-9]+\.([a-z0-9-]+)\.eks\.amazonaws\.com(\.cn)?/?$`)

var clusterName = regexp.MustCompile(`^[\w-]+$`)

// askCluster sends one request to the API server that the parameters name. An
// answer other than success is a [*statusError].
func (a *attempt) askCluster(ctx context.Context, method, resource string, query url.Values, body any) (*awsclient.RawReply, error) {
	server, err := a.clusterServer(ctx)
	if err != nil {
		return nil, err
	}
	location, err := a.locate(*server.endpoint, query, resource)
	if err != nil {
		return nil, err
	}
	return server.send(ctx, method, location, body)
}

func (a *attempt) clusterServer(ctx context.Context) (server apiServer, err error) {
	if k := a.mappedKubernetes(); k != nil {
		return a.mappedServer(k)
	}
	certificates, _ := base64.StdEncoding.DecodeString(at[string](a.parameters, "CertificateAuthority"))
	if server = (apiServer{authority: poolOf(certificates), maxReplyBytes: a.maxReplyBytes()}); server.authority == nil {
		return server, a.unusable("The value for the field 'CertificateAuthority' must be a PEM certificate in base64")
	}
	credentials, err := a.authorizeCluster(ctx)
	if err != nil {
		return server, err
	}
	if server.endpoint, err = a.clusterEndpoint(ctx); err != nil {
		return server, err
	}
	if server.token, err = a.clusterToken(ctx, credentials); err != nil {
		return server, &awsclient.TransportError{Err: err}
	}
	return server, nil
}

// authorizeCluster returns the credentials that the cluster will know the caller by.
func (a *attempt) authorizeCluster(ctx context.Context) (aws.CredentialsProvider, error) {
	region, name := a.Region, at[string](a.parameters, "ClusterName")
	if parts := eksEndpoint.FindStringSubmatch(at[string](a.parameters, "Endpoint")); parts != nil {
		region = parts[1]
	}
	if !clusterName.MatchString(name) {
		return nil, a.unusable("The value for the field 'ClusterName' must be the name of a cluster")
	}
	credentials, err := a.authorize(ctx, needsOn("eks:AccessKubernetesApi", "eks", region, "cluster/"+name))
	if denial, ok := errors.AsType[*policy.Denial](err); ok {
		return nil, &statusError{forbidden(denial)}
	}
	return credentials, err
}

// clusterEndpoint returns the Endpoint parameter, if it is a server that AWS
// runs or the one that EKS gives for the cluster. Any other could keep the
// token and use it.
func (a *attempt) clusterEndpoint(ctx context.Context) (*url.URL, error) {
	endpoint := at[string](a.parameters, "Endpoint")
	if eksEndpoint.MatchString(endpoint) {
		return url.Parse(endpoint)
	}
	describe, err := model.LookupOperation(eksService.model, "DescribeCluster")
	if err != nil {
		return nil, err
	}
	reply, err := a.exchange(ctx, a.request(describe, object("Name", at[any](a.parameters, "ClusterName"))))
	if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(endpoint, "https://") || endpoint != at[string](reply.Output, "Cluster.Endpoint") {
		return nil, a.unusable("The value for the field 'Endpoint' must be the cluster's endpoint")
	}
	return url.Parse(endpoint)
}

// clusterToken returns what EKS takes as proof of identity: a presigned URL of
// STS's GetCallerIdentity, valid for one cluster, which the cluster then calls.
func (a *attempt) clusterToken(ctx context.Context, provider aws.CredentialsProvider) (string, error) {
	if provider == nil {
		return "", errors.New("there are no AWS credentials")
	}
	keys, err := provider.Retrieve(ctx)
	if err != nil {
		return "", err
	}
	sts := url.URL{Scheme: "https", Host: "sts." + a.Region + ".amazonaws.com", Path: "/"}
	if strings.HasPrefix(a.Region, "cn-") {
		sts.Host += ".cn"
	}
	sts.RawQuery = "Action=GetCallerIdentity&Version=2011-06-15&X-Amz-Expires=60"
	request := &http.Request{Method: http.MethodGet, URL: &sts, Header: http.Header{}}
	request.Header.Set("X-K8s-Aws-Id", at[string](a.parameters, "ClusterName"))
	noBody := sha256.Sum256(nil)
	signed, _, err := v4.NewSigner().PresignHTTP(ctx, keys, request, hex.EncodeToString(noBody[:]), "sts", a.Region, time.Now())
	return "k8s-aws-v1." + base64.RawURLEncoding.EncodeToString([]byte(signed)), err
}

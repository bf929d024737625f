// Package client calls the API over HTTP for the command line, and shows an execution's progress.
package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/go-json-experiment/json"

	"github.com/stepstead/stepstead/internal/api/wire"
)

// A Client calls one Stepstead, in one region. It is safe for concurrent use.
type Client struct {
	endpoint, region string
	http             aws.HTTPClient
	keys             *keys
}

// New returns a client that takes its region, its keys and the certificates it trusts from the user's AWS settings.
func New(endpoint string, settings aws.Config) *Client {
	return &Client{
		endpoint: endpoint, region: cmp.Or(settings.Region, "us-east-1"),
		http: cmp.Or[aws.HTTPClient](settings.HTTPClient, http.DefaultClient), keys: &keys{chain: settings.Credentials},
	}
}

// Region returns the region that the client signs for.
func (c *Client) Region() string { return c.region }

// InRegion returns a client of the same server for another region.
func (c *Client) InRegion(region string) *Client {
	other := *c
	other.region = region
	return &other
}

// An EndpointError says that no Stepstead answered. Err is nil if something else did.
type EndpointError struct {
	Endpoint, Status string
	Err              error
}

func (e *EndpointError) Error() string {
	if e.Err != nil {
		return fmt.Sprintf("cannot reach Stepstead: %v", e.Err)
	}
	return fmt.Sprintf("%s answered %s, and not as Stepstead's API does", e.Endpoint, Printable(e.Status))
}

func (e *EndpointError) Unwrap() error { return e.Err }

// Post signs a request and sends it. It makes a Client a [wire.Client].
func (c *Client) Post(ctx context.Context, target string, body []byte) (reply []byte, err error) {
	err = c.keys.use(ctx, func(key aws.Credentials) (err error) {
		reply, err = c.postAs(ctx, key, target, body)
		return err
	})
	return reply, err
}

func (c *Client) postAs(ctx context.Context, key aws.Credentials, target string, body []byte) ([]byte, error) {
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, c.endpoint, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	post.Header.Set("Content-Type", "application/x-amz-json-1.0")
	post.Header.Set("X-Amz-Target", target)
	digest := sha256.Sum256(body)
	if err := v4.NewSigner().SignHTTP(ctx, key, post, hex.EncodeToString(digest[:]), wire.SigningName(target), c.region, time.Now()); err != nil {
		return nil, err
	}

	reply, err := c.http.Do(post)
	if err != nil {
		return nil, &EndpointError{Endpoint: c.endpoint, Err: err}
	}
	defer reply.Body.Close()
	if body, err = io.ReadAll(reply.Body); err != nil {
		return nil, &EndpointError{Endpoint: c.endpoint, Err: err}
	}
	if reply.StatusCode == http.StatusOK && json.Unmarshal(body, new(wire.Empty)) == nil {
		return body, nil
	}
	if refusal := (&wire.Error{Status: reply.StatusCode}); json.Unmarshal(body, refusal) == nil && refusal.Code != "" {
		// AWS's protocol allows a namespace before the code, ending in '#'.
		refusal.Code, refusal.Message = Printable(refusal.Code[strings.LastIndexByte(refusal.Code, '#')+1:]), Printable(refusal.Message)
		return nil, refusal
	}
	return nil, &EndpointError{Endpoint: c.endpoint, Status: reply.Status}
}

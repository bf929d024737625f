// Package awsclient calls any operation of any AWS service, with JSON values in
// and out.
//
// The generated SDK would need hundreds of megabytes of code for that. This
// client reads a service's model (package model) when it is first called, and
// hands it to the wire protocols that the SDK itself uses, in smithy-go. A call
// goes through these steps:
//
//	input ─▶ serialize ─▶ route ─▶ sign ─▶ send ─▶ read the reply
//
// Unlike an SDK, it sends a call at most once. A second try could pay someone
// twice, so it is left to the Retry of the state that made the call.
package awsclient

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/stepstead/stepstead/internal/integration/awsclient/endpoint"
	"github.com/stepstead/stepstead/internal/integration/awsclient/model"
)

// A Client calls AWS. It is safe for concurrent use, and pools its connections.
type Client struct {
	config  aws.Config
	signer  *v4.Signer
	network http.RoundTripper
	local   map[string]inProcess
}

// An Option changes how a [Client] is made.
type Option func(*Client)

// WithHandler serves the calls to the named service ("sfn") in process. The
// handler's request has the call's context. It is signed for the call's region,
// with placeholder keys unless the call has credentials of its own.
func WithHandler(service string, handler http.Handler) Option {
	return func(c *Client) { c.local[service] = inProcess{handler} }
}

// New returns a client with the region, credentials and endpoints of config.
func New(config aws.Config, options ...Option) *Client {
	c := &Client{config: config, signer: v4.NewSigner(), network: newNetwork(config), local: make(map[string]inProcess)}
	for _, option := range options {
		option(c)
	}
	return c
}

// Call sends a request, at most once. Its error is a [*ServiceError], an
// [*InputError], a [*TransportError] or [ErrReplyTooLarge].
func (c *Client) Call(ctx context.Context, request Request) (*Reply, error) {
	p, err := plans(request.Operation)
	if err != nil {
		return nil, &InputError{Reason: err.Error()}
	}
	input, invalid := p.inputOf(request)
	if invalid != nil {
		return nil, invalid
	}
	m, invalid := p.serialize(ctx, input, request.Style)
	if invalid != nil {
		return nil, invalid
	}
	if invalid := m.addChecksum(p.Operation, input, c.config.RequestChecksumCalculation); invalid != nil {
		return nil, invalid
	}

	to := c.destinationOf(p.Service)
	to.override = cmp.Or(request.Endpoint, to.override)
	if p.Discovered && to.override == "" {
		if to.override, err = c.discover(ctx, p.Service, request.Scope); err != nil {
			return nil, err
		}
	}
	signing, err := p.route(m, input, cmp.Or(request.Region, c.config.Region), to.override)
	if err != nil {
		return nil, &InputError{Reason: err.Error()}
	}
	var how signature
	if !p.Anonymous {
		how = signature{signing, request.credentialsOr(to.credentials), p.UnsignedPayload}
	}

	raw, err := c.exchange(ctx, to.transport, m, how, request.MaxReplyBytes, timeoutOf(p.Service))
	if err != nil {
		return nil, err
	}
	return p.readReply(ctx, raw, request.Style)
}

// Send is [Client.Call] for a request that no model describes. It returns
// the reply whatever its status, and waits as long as for a Lambda function.
func (c *Client) Send(ctx context.Context, request RawRequest) (*RawReply, error) {
	target, err := url.Parse(request.URL)
	if err != nil {
		return nil, &InputError{Reason: err.Error()}
	}
	m := &message{cmp.Or(request.Method, http.MethodGet), target, make(http.Header), request.Body}
	for name, values := range request.Header {
		for _, v := range values {
			m.header.Add(name, v)
		}
	}
	how := signature{
		Signing:     endpoint.Signing{Name: request.SigningName, Region: cmp.Or(request.Region, c.config.Region)},
		credentials: request.credentialsOr(c.config.Credentials),
	}
	return c.exchange(ctx, c.network, m, how, request.MaxReplyBytes, longTimeout)
}

// A destination is where the calls to one service go, and their default credentials.
type destination struct {
	transport   http.RoundTripper
	override    string
	credentials aws.CredentialsProvider
}

func (c *Client) destinationOf(service *model.Service) destination {
	if handler, ok := c.local[service.Name]; ok {
		return destination{transport: handler, credentials: placeholder}
	}
	to := destination{c.network, c.EndpointOverride(service.ID), c.config.Credentials}
	if to.credentials == nil && to.override != "" {
		to.credentials = placeholder
	}
	return to
}

func (s Scope) credentialsOr(fallback aws.CredentialsProvider) aws.CredentialsProvider {
	if s.Credentials != nil {
		return s.Credentials
	}
	return fallback
}

// exchange signs and sends a message, and reads the reply.
func (c *Client) exchange(
	ctx context.Context, via http.RoundTripper, m *message, how signature, limit int, timeout time.Duration,
) (*RawReply, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no complete reply within %v", timeout))
	defer cancel()
	if invalid := m.checkHeaders(); invalid != nil {
		return nil, invalid
	}
	request, err := m.request(ctx)
	if err != nil {
		return nil, &InputError{Reason: err.Error()}
	}
	if err := c.sign(ctx, request, m.body, how); err != nil {
		return nil, &TransportError{Err: err}
	}
	response, head, err := roundTrip(via, request)
	if err != nil {
		return nil, &TransportError{Err: err}
	}
	body, err := readBody(ctx, response, cmp.Or(limit, DefaultMaxReplyBytes))
	if err != nil {
		return nil, err
	}
	header := response.Header
	return &RawReply{Body: body, Metadata: Metadata{
		Status:            response.StatusCode,
		Header:            header,
		RequestID:         cmp.Or(header.Get(requestIDHeader), header.Get("X-Amz-Request-Id")),
		ExtendedRequestID: header.Get("X-Amz-Id-2"),
		head:              head,
	}}, nil
}

package awsclient

import (
	"context"
	"net/http"

	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/transport/http/protocol/awsjson"
	"github.com/go-json-experiment/json"

	"github.com/stepstead/stepstead/asl/value"
)

// This file is for code that answers a request in place of a service. Such code has Go
// types whose members are spelled as in the service's model, whatever the request's Style.

// DecodeInput sets into to the input as the service would receive it. Bad input is an [*InputError].
func (r Request) DecodeInput(ctx context.Context, into any) error {
	p, err := r.jsonPlan()
	if err != nil {
		return err
	}
	input, invalid := p.inputOf(r)
	if invalid != nil {
		return invalid
	}
	m, invalid := p.serialize(ctx, input, r.Style)
	if invalid != nil {
		return invalid
	}
	return json.Unmarshal(m.body, into)
}

// EncodeOutput returns what [Client.Call] would if the service answered with output.
func (r Request) EncodeOutput(ctx context.Context, output any) (*value.Object, error) {
	p, err := r.jsonPlan()
	if err != nil {
		return nil, err
	}
	body, err := json.Marshal(output, json.Deterministic(true))
	if err != nil {
		return nil, err
	}
	reply, err := p.readReply(ctx, &RawReply{Body: body, Metadata: Metadata{Status: http.StatusOK}}, r.Style)
	if err != nil {
		return nil, err
	}
	return reply.Output, nil
}

var plainJSON = awsjson.New10(smithy.NewServiceSchema(smithy.NewSchema(smithy.ShapeID{}, smithy.ShapeTypeService, 0), ""))

// jsonPlan returns the operation's plan with JSON in place of its service's own protocol.
func (r Request) jsonPlan() (*plan, error) {
	p, err := plans(r.Operation)
	if err != nil {
		return nil, err
	}
	return &plan{Operation: p.Operation, protocol: plainJSON, schema: p.schema}, nil
}

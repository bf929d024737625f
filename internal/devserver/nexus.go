package devserver

import (
	"context"
	"errors"
	"fmt"

	nexuspb "go.temporal.io/api/nexus/v1"
	"go.temporal.io/api/operatorservice/v1"
	"go.temporal.io/api/serviceerror"

	"github.com/stepstead/stepstead/worker"
)

// createEndpoint gives Temporal the Nexus endpoint of that name, unless an earlier start has.
func (s *Stack) createEndpoint(ctx context.Context, name string) error {
	target := &nexuspb.EndpointTarget_Worker{Namespace: s.Temporal.Namespace(), TaskQueue: worker.EndpointQueue(name)}
	_, err := s.Client.OperatorService().CreateNexusEndpoint(ctx, &operatorservice.CreateNexusEndpointRequest{
		Spec: &nexuspb.EndpointSpec{Name: name, Target: &nexuspb.EndpointTarget{Variant: &nexuspb.EndpointTarget_Worker_{Worker: target}}},
	})
	if err != nil && !errors.As(err, new(*serviceerror.AlreadyExists)) {
		return fmt.Errorf("create the Nexus endpoint %s: %w", name, err)
	}
	return nil
}

package devserver

import (
	"context"
	"fmt"

	nexuspb "go.temporal.io/api/nexus/v1"
	"go.temporal.io/api/operatorservice/v1"

	"github.com/stepstead/stepstead/worker"
)

// createEndpoint gives Temporal the Nexus endpoint of that name, unless an earlier start has.
func (s *Stack) createEndpoint(ctx context.Context, name string) error {
	operator := s.Client.OperatorService()
	if found, err := operator.ListNexusEndpoints(ctx, &operatorservice.ListNexusEndpointsRequest{Name: name}); err != nil || len(found.GetEndpoints()) > 0 {
		return err
	}
	target := &nexuspb.EndpointTarget_Worker{Namespace: s.Temporal.Namespace(), TaskQueue: worker.EndpointQueue(name)}
	_, err := operator.CreateNexusEndpoint(ctx, &operatorservice.CreateNexusEndpointRequest{
		Spec: &nexuspb.EndpointSpec{Name: name, Target: &nexuspb.EndpointTarget{Variant: &nexuspb.EndpointTarget_Worker_{Worker: target}}},
	})
	if err != nil {
		return fmt.Errorf("create the Nexus endpoint %s: %w", name, err)
	}
	return nil
}

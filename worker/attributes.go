package worker

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/operatorservice/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/stepstead/stepstead/internal/chore"
	"github.com/stepstead/stepstead/workflows"
)

// attributesInterval is how long a worker trusts that the search attributes exist, or that they do not.
const attributesInterval = 30 * time.Second

// SearchAttributes has the names of the search attributes, which are all of the type Keyword.
var SearchAttributes = []string{workflows.MachineAttribute.GetName(), workflows.StatusAttribute.GetName(), workflows.StateAttribute.GetName()}

// CheckSearchAttributes fails if the namespace lacks one. It tries a query, since Temporal Cloud lets no worker list them.
func CheckSearchAttributes(ctx context.Context, temporal client.Client) error {
	conditions := []string{"WorkflowId = 'none'"}
	for _, name := range SearchAttributes {
		conditions = append(conditions, name+" = 'none'")
	}
	_, err := temporal.CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{Query: strings.Join(conditions, " AND ")})
	return err
}

// RegisterSearchAttributes adds those that a self-hosted namespace lacks, and returns once they can be used.
func RegisterSearchAttributes(ctx context.Context, connection client.Options) error {
	temporal, err := client.DialContext(ctx, connection)
	if err != nil {
		return err
	}
	defer temporal.Close()
	request := &operatorservice.AddSearchAttributesRequest{Namespace: connection.Namespace, SearchAttributes: map[string]enumspb.IndexedValueType{}}
	for _, name := range SearchAttributes {
		request.SearchAttributes[name] = enumspb.INDEXED_VALUE_TYPE_KEYWORD
	}
	_, err = temporal.OperatorService().AddSearchAttributes(ctx, request)
	for err == nil && isInvalid(CheckSearchAttributes(ctx, temporal)) {
		err = chore.Sleep(ctx, 100*time.Millisecond)
	}
	return err
}

func isInvalid(err error) bool { return errors.As(err, new(*serviceerror.InvalidArgument)) }

// An attributeCheck remembers the result of [CheckSearchAttributes].
type attributeCheck struct {
	temporal client.Client

	mu      sync.Mutex
	at      time.Time
	missing bool
}

func (c *attributeCheck) registered(ctx context.Context) (bool, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.at) > attributesInterval {
		ctx, cancel := context.WithTimeout(ctx, temporalTimeout)
		defer cancel()
		c.missing, c.at = isInvalid(CheckSearchAttributes(ctx, c.temporal)), time.Now()
	}
	return !c.missing, nil
}

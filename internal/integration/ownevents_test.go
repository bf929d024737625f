package integration

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stepstead/stepstead/asl/arn"
)

func TestNeedsSayWhereEventsGo(t *testing.T) {
	const definition = `{"StartAt": "Put", "States": {"Put": {"Type": "Task", "Resource": "arn:aws:states:::events:putEvents", "End": true,
		"Parameters": {"Entries": [{"EventBusName": "shop", "Source": "shop", "DetailType": "Paid", "Detail": {}}]}}}}`
	machine := arn.Of("arn:aws:states:us-east-1:123456789012:stateMachine:orders")
	for own, want := range map[bool]string{
		false: "events eventbridge",
		true:  "permission events:PutEvents on arn:aws:events:us-east-1:123456789012:event-bus/shop",
	} {
		caller := New(Options{StepFunctions: http.NotFoundHandler(), OwnEvents: own, Roles: Roles{declare(t, anyRole, AsRole, allow("s3:GetObject", "*"))}})
		needs := caller.Needs(machine, "arn:aws:iam::123456789012:role/orders", definition)
		if assert.Len(t, needs, 1) {
			assert.Equal(t, want, needs[0].Kind+" "+needs[0].Name)
		}
	}
}

package deploy_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/authoring/deploy"
	"github.com/stepstead/stepstead/internal/authoring/template"
)

const (
	nightlyARN = "arn:aws:scheduler:us-east-1:123456789012:schedule/default/shop-Nightly"
	nightly    = `Nightly: {Type: "AWS::Scheduler::Schedule", Properties: {ScheduleExpression: "rate(1 day)", FlexibleTimeWindow: {Mode: "OFF"},
    Target: {Arn: !Ref Order, RoleArn: "` + role + `"}}}`
)

// shop returns a stack with the machine Order and some more resources.
func shop(t *testing.T, resources ...string) deploy.Stack {
	t.Helper()
	order := `Order: {Type: "AWS::StepFunctions::StateMachine", Properties: {RoleArn: "` + role + `", Definition: ` + returns(1) + `}}`
	path := writeFile(t, t.TempDir(), "template.yaml", "Resources:\n  "+strings.Join(append(resources, order), "\n  "))
	project, err := template.Load(t.Context(), path, template.Options{Stack: "shop"})
	if err != nil {
		t.Fatal(err)
	}
	return deploy.FromProject(project)[0]
}

// triggers describes each trigger that fires, by name.
func (s *server) triggers() map[string]string {
	described := map[string]string{}
	for _, t := range call(s, wire.ListTriggers, wire.ListTriggersInput{}).Triggers {
		described[t.Name] = fmt.Sprint(t.Enabled, " ", t.FiresOn, " ", t.TargetARNs)
	}
	return described
}

func TestThePlanShowsTriggersAndWhatTheyNeed(t *testing.T) {
	s := newServer(t)
	wantEqual(t, `create machine shop-Order
create schedule default/shop-Nightly
  on rate(1 day)
  to arn:aws:states:us-east-1:123456789012:stateMachine:shop-Order
create rule shop-Uploads
  on {"source":["aws.s3"]}
  to arn:aws:states:us-east-1:123456789012:stateMachine:shop-Order
need source aws.s3
  It puts its events on AWS's own bus. Have a rule there send them to a queue, and pipe that queue to the bus here. Used by shop-Uploads.
Plan: 3 to create, 0 unchanged.
`, text(s.deploy(false, shop(t, nightly,
		`Uploads: {Type: "AWS::Events::Rule", Properties: {EventPattern: {source: [aws.s3]}, Targets: [{Id: a, Arn: !Ref Order}]}}`))))
}

func TestAWrongTriggerStopsEveryChange(t *testing.T) {
	s := newServer(t)
	rule := func(properties string) string {
		return `Rule: {Type: "AWS::Events::Rule", Properties: {` + properties + `}}`
	}
	for reason, resource := range map[string]string{
		"schedule default/shop-Nightly: ValidationException": strings.Replace(nightly, "1 day", "1 fortnight", 1),
		"InvalidEventPatternException":                       rule(`EventPattern: {source: shop}`),
		"needs a MessageGroupId":                             rule(`EventPattern: {source: [shop]}, Targets: [{Id: a, Arn: "arn:aws:sqs:us-east-1:123456789012:q.fifo"}]`),
		"pipe shop-Pipe: ValidationException": `Pipe: {Type: "AWS::Pipes::Pipe", Properties: {Source: "arn:aws:sqs:us-east-1:123456789012:q", RoleArn: "` + role + `",
    Target: !Ref Order, SourceParameters: {FilterCriteria: {Filters: [{Pattern: "{"}]}}}}`,
	} {
		s.wantRefused(reason, false, shop(t, resource))
	}
}

func TestATriggerStaysAsAnOperatorTurnedIt(t *testing.T) {
	s := newServer(t)
	isOn := func() bool { return strings.HasPrefix(s.triggers()["shop-Nightly"], "true") }
	atAWS := shop(t, nightly)
	atAWS.Triggers[0].IsAtAWS = true
	s.deploy(false, atAWS)
	wantEqual(t, false, isOn())
	for _, on := range []bool{true, false} {
		call(s, wire.SetTriggerState, wire.SetTriggerStateInput{TriggerARN: nightlyARN, Enabled: on})
		s.deploy(false, shop(t, strings.Replace(nightly, "1 day", fmt.Sprint(len(fmt.Sprint(on)), " days"), 1)))
		wantEqual(t, on, isOn())
	}
	for _, state := range []string{"DISABLED", "ENABLED"} {
		s.deploy(false, shop(t, strings.Replace(nightly, "Properties: {", "Properties: {State: "+state+", ", 1)))
		wantEqual(t, state == "ENABLED", isOn())
	}
}

func TestAStackRestoresItsOwnTriggerAndLeavesOthers(t *testing.T) {
	s, ours := newServer(t), shop(t, nightly)
	theirs := wire.SaveScheduleInput{ScheduleInput: wire.ScheduleInput{Name: "shop-Nightly"}, ScheduleSettings: wire.ScheduleSettings{
		Expression: "rate(1 hour)", FlexibleTimeWindow: wire.FlexibleTimeWindow{Mode: "OFF"}, Target: wire.ScheduleTarget{ARN: machinePrefix + "other", RoleARN: role},
	}}
	call(s, wire.CreateSchedule, theirs)
	s.wantRefused("it exists and was not made by a stack", true, ours)
	s.deploy(true, shop(t))
	call(s, wire.DeleteSchedule, theirs.ScheduleInput)

	s.deploy(false, ours)
	deployed := s.triggers()
	call(s, wire.UpdateSchedule, theirs)
	s.deploy(false, ours)
	wantEqual(t, deployed, s.triggers())
	s.deploy(false, shop(t))
	wantEqual(t, deployed, s.triggers())
	s.deploy(true, shop(t))
	wantEqual(t, nil, s.triggers())
}

// A delivery that found no destination would fail for good.
func TestAnAPIDestinationIsChangedInPlace(t *testing.T) {
	s := newServer(t)
	deployWith := func(properties string) wire.APIDestination {
		s.deploy(false, shop(t, `Chat: {Type: "AWS::Events::ApiDestination", Properties: {Name: chat, HttpMethod: POST, `+properties+`,
    ConnectionArn: "arn:aws:events:us-east-1:123456789012:connection/chat/1"}}`))
		return call(s, wire.DescribeAPIDestination, wire.EventsName{Name: "chat"})
	}
	first := deployWith(`InvocationEndpoint: "https://example.com/1", Description: old, InvocationRateLimitPerSecond: 5`)
	second := deployWith(`InvocationEndpoint: "https://example.com/2"`)
	wantEqual(t, first.CreationTime, second.CreationTime)
	wantEqual(t, "https://example.com/2 <nil> 300", fmt.Sprint(second.Endpoint, " ", second.Description, " ", second.PerSecond))
}

func randomTriggers(random *rand.Rand) (resources []string) {
	n := func() int { return 2 + random.IntN(2) }
	for _, resource := range []string{
		fmt.Sprintf(`Bus: {Type: "AWS::Events::EventBus", Properties: {Description: "%d"}}
  Rule: {Type: "AWS::Events::Rule", Properties: {EventBusName: !Ref Bus, EventPattern: {n: [%d]}, Targets: [{Id: t%d, Arn: !Ref Order}]}}`, n(), n(), n()),
		fmt.Sprintf(`Group: {Type: "AWS::Scheduler::ScheduleGroup", Properties: {Tags: [{Key: k%d, Value: v}]}}
  `, n()) + strings.Replace(strings.Replace(nightly, "1 day", fmt.Sprint(n(), " days"), 1), "Properties: {", "Properties: {GroupName: !Ref Group, ", 1),
		fmt.Sprintf(`Pipe: {Type: "AWS::Pipes::Pipe", Properties: {Source: "arn:aws:sqs:us-east-1:123456789012:q%d", RoleArn: %q, Target: !Ref Order,
    TargetParameters: {StepFunctionStateMachineParameters: {InvocationType: FIRE_AND_FORGET}}}}`, n(), role),
		fmt.Sprintf(`Chat: {Type: "AWS::Events::ApiDestination", Properties: {HttpMethod: POST, InvocationEndpoint: "https://example.com/%d",
    ConnectionArn: "arn:aws:events:us-east-1:123456789012:connection/chat/24954575-0c8e-5ed5-8189-f1bb4e0de3d2"}}`, n()),
		fmt.Sprintf(`Start: {Type: "AWS::ApiGatewayV2::Integration", Properties: {IntegrationSubtype: StepFunctions-StartExecution,
    RequestParameters: {StateMachineArn: !Ref Order, Input: $request.body}}}
  Route: {Type: "AWS::ApiGatewayV2::Route", Metadata: {StepsteadWebhook: {IdempotencyHeader: h%d}}, Properties: {RouteKey: POST /v%d, Target: !Ref Start}}`, n(), n()),
	} {
		if random.IntN(4) > 0 {
			resources = append(resources, resource)
		}
	}
	return resources
}

func TestInterruptedRunsEndWithTheTriggersOfAFirstDeployment(t *testing.T) {
	random, s, errCut := rand.New(rand.NewPCG(3, 4)), newServer(t), errors.New("the connection was cut")
	interruptions := 0
	for range 30 {
		var left atomic.Int32
		left.Store(1 << 20)
		plan := must(deploy.NewPlan(t.Context(), []deploy.Stack{shop(t, randomTriggers(random)...)}, through(clientFunc(func(ctx context.Context, target string, body []byte) ([]byte, error) {
			if left.Add(-1) < 0 {
				return nil, errCut
			}
			return s.client.Post(ctx, target, body)
		}), true)))
		left.Store(random.Int32N(16))
		if err := plan.Apply(t.Context()); errors.Is(err, errCut) {
			interruptions++
		} else if err != nil {
			t.Fatal(err)
		}
		want, fresh := shop(t, randomTriggers(random)...), newServer(t)
		s.deploy(true, want)
		fresh.deploy(false, want)
		wantEqual(t, fresh.triggers(), s.triggers())
		wantEqual(t, len(want.Triggers), len(call(s, wire.ListTriggerTags, wire.Page{}).Triggers))
	}
	if interruptions < 10 {
		t.Errorf("only %d runs were interrupted", interruptions)
	}
}

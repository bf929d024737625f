package wire

// The operations of EventBridge that are served.
const (
	CreateEventBus   Operation[CreateEventBusInput, CreatedEventBus] = "AWSEvents.CreateEventBus"
	DescribeEventBus Operation[EventsName, EventBus]                 = "AWSEvents.DescribeEventBus"
	UpdateEventBus   Operation[UpdateEventBusInput, EventBus]        = "AWSEvents.UpdateEventBus"
	DeleteEventBus   Operation[EventsName, Empty]                    = "AWSEvents.DeleteEventBus"
	ListEventBuses   Operation[ListEventBusesInput, EventsListing]   = "AWSEvents.ListEventBuses"

	PutRule               Operation[PutRuleInput, PutRuleOutput]         = "AWSEvents.PutRule"
	DescribeRule          Operation[RuleName, Rule]                      = "AWSEvents.DescribeRule"
	EnableRule            Operation[RuleName, Empty]                     = "AWSEvents.EnableRule"
	DisableRule           Operation[RuleName, Empty]                     = "AWSEvents.DisableRule"
	DeleteRule            Operation[DeleteRuleInput, Empty]              = "AWSEvents.DeleteRule"
	ListRules             Operation[ListRulesInput, EventsListing]       = "AWSEvents.ListRules"
	ListRuleNamesByTarget Operation[ListRuleNamesInput, EventsListing]   = "AWSEvents.ListRuleNamesByTarget"
	PutTargets            Operation[PutTargetsInput, TargetsChanged]     = "AWSEvents.PutTargets"
	RemoveTargets         Operation[RemoveTargetsInput, TargetsChanged]  = "AWSEvents.RemoveTargets"
	ListTargetsByRule     Operation[ListRuleTargetsInput, EventsListing] = "AWSEvents.ListTargetsByRule"

	PutEvents        Operation[PutEventsInput, PutEventsOutput]               = "AWSEvents.PutEvents"
	TestEventPattern Operation[TestEventPatternInput, TestEventPatternOutput] = "AWSEvents.TestEventPattern"

	CreateAPIDestination   Operation[APIDestinationSettings, APIDestination]  = "AWSEvents.CreateApiDestination"
	DescribeAPIDestination Operation[EventsName, APIDestination]              = "AWSEvents.DescribeApiDestination"
	UpdateAPIDestination   Operation[APIDestinationSettings, APIDestination]  = "AWSEvents.UpdateApiDestination"
	DeleteAPIDestination   Operation[EventsName, Empty]                       = "AWSEvents.DeleteApiDestination"
	ListAPIDestinations    Operation[ListAPIDestinationsInput, EventsListing] = "AWSEvents.ListApiDestinations"

	TagEventsResource   Operation[EventsTagsInput, Empty]         = "AWSEvents.TagResource"
	UntagEventsResource Operation[EventsTagsInput, Empty]         = "AWSEvents.UntagResource"
	ListEventsTags      Operation[EventsTagsInput, EventsListing] = "AWSEvents.ListTagsForResource"
)

// An EventsName names a bus or an API destination.
type EventsName struct {
	Name string `json:",omitzero"`
}

// An EventsPage picks a page of one of EventBridge's listings.
type EventsPage struct {
	Limit     int    `json:",omitzero"`
	NextToken string `json:",omitzero"`
}

// An EventsListing is the response of a List operation. Only that operation's list is not nil.
type EventsListing struct {
	EventBuses      []EventBus       `json:",omitzero"`
	Rules           []Rule           `json:",omitzero"`
	RuleNames       []string         `json:",omitzero"`
	Targets         []RuleTarget     `json:",omitzero"`
	APIDestinations []APIDestination `json:"ApiDestinations,omitzero"`
	Tags            []EventsTag      `json:",omitzero"`
	NextToken       string           `json:",omitzero"`
}

type EventsTag struct{ Key, Value string }

type EventsTagsInput struct {
	ResourceARN string
	Tags        []EventsTag `json:",omitzero"` // only for TagResource
	TagKeys     []string    `json:",omitzero"` // only for UntagResource
}

type CreateEventBusInput struct {
	Name        string
	Description string      `json:",omitzero"`
	Tags        []EventsTag `json:",omitzero"`
}

type CreatedEventBus struct {
	ARN         string `json:"EventBusArn"`
	Description string `json:",omitzero"`
}

type UpdateEventBusInput struct {
	Name        string  `json:",omitzero"`
	Description *string `json:",omitzero"`
}

type ListEventBusesInput struct {
	NamePrefix string `json:",omitzero"`
	EventsPage
}

type EventBus struct {
	ARN              string `json:"Arn"`
	Name             string
	Description      string `json:",omitzero"`
	CreationTime     Time   `json:",omitzero"`
	LastModifiedTime Time   `json:",omitzero"`
}

// A RuleName names a rule. EventBusName is a name or an ARN, and is empty for the default bus.
type RuleName struct {
	Name         string
	EventBusName string `json:",omitzero"`
}

type RuleSettings struct {
	EventPattern       string `json:",omitzero"`
	ScheduleExpression string `json:",omitzero"`
	// State is ENABLED or DISABLED.
	State       string `json:",omitzero"`
	Description string `json:",omitzero"`
	RoleARN     string `json:"RoleArn,omitzero"`
}

type PutRuleInput struct {
	RuleName
	RuleSettings
	Tags []EventsTag `json:",omitzero"`
}

type PutRuleOutput struct {
	ARN string `json:"RuleArn"`
}

type DeleteRuleInput struct {
	RuleName
	// Force is for the rules that AWS's services manage, of which there are none.
	Force bool `json:",omitzero"`
}

type Rule struct {
	ARN string `json:"Arn"`
	RuleName
	RuleSettings
	CreatedBy string `json:",omitzero"` // only from DescribeRule
}

type ListRulesInput struct {
	EventBusName string `json:",omitzero"`
	NamePrefix   string `json:",omitzero"`
	EventsPage
}

type ListRuleNamesInput struct {
	EventBusName string `json:",omitzero"`
	TargetARN    string `json:"TargetArn"`
	EventsPage
}

// TargetsOf names the rule whose targets a request is about.
type TargetsOf struct {
	Rule         string
	EventBusName string `json:",omitzero"`
}

type PutTargetsInput struct {
	TargetsOf
	Targets []RuleTarget
}

type RemoveTargetsInput struct {
	TargetsOf
	IDs   []string `json:"Ids"`
	Force bool     `json:",omitzero"` // as in DeleteRuleInput
}

type ListRuleTargetsInput struct {
	TargetsOf
	EventsPage
}

// TargetsChanged never lists a failure, since a request changes all of its targets or is refused.
type TargetsChanged struct {
	FailedEntryCount int
	FailedEntries    []Empty
}

// A RuleTarget has the members of CloudFormation's too.
type RuleTarget struct {
	ID               string             `json:"Id"`
	ARN              string             `json:"Arn"`
	RoleARN          string             `json:"RoleArn,omitzero"`
	Input            string             `json:",omitzero"`
	InputPath        string             `json:",omitzero"`
	InputTransformer *InputTransformer  `json:",omitzero"`
	SQS              RuleSQSParameters  `json:"SqsParameters,omitzero"`
	HTTP             RuleHTTPParameters `json:"HttpParameters,omitzero"`
	DeadLetterConfig RuleDeadLetters    `json:",omitzero"`
	RetryPolicy      RuleRetryPolicy    `json:",omitzero"`
}

type InputTransformer struct {
	Paths    map[string]string `json:"InputPathsMap,omitzero"`
	Template string            `json:"InputTemplate"`
}

type RuleSQSParameters struct {
	MessageGroupID string `json:"MessageGroupId,omitzero"`
}

type RuleHTTPParameters struct {
	PathValues []string          `json:"PathParameterValues,omitzero"`
	Headers    map[string]string `json:"HeaderParameters,omitzero"`
	Query      map[string]string `json:"QueryStringParameters,omitzero"`
}

type RuleDeadLetters struct {
	ARN string `json:"Arn,omitzero"`
}

type RuleRetryPolicy struct {
	MaximumRetryAttempts     *int `json:",omitzero"`
	MaximumEventAgeInSeconds int  `json:",omitzero"`
}

type PutEventsInput struct{ Entries []EventEntry }

type EventEntry struct {
	EventBusName string   `json:",omitzero"`
	Source       string   `json:",omitzero"`
	DetailType   string   `json:",omitzero"`
	Detail       string   `json:",omitzero"`
	Resources    []string `json:",omitzero"`
	Time         Time     `json:",omitzero"`
	TraceHeader  string   `json:",omitzero"`
}

type PutEventsOutput struct {
	FailedEntryCount int
	Entries          []EventResult
}

// An EventResult has an id or an error.
type EventResult struct {
	EventID      string `json:"EventId,omitzero"`
	ErrorCode    string `json:",omitzero"`
	ErrorMessage string `json:",omitzero"`
}

type TestEventPatternInput struct{ EventPattern, Event string }

type TestEventPatternOutput struct{ Result bool }

// DefaultDestinationRate is the InvocationRateLimitPerSecond of an API destination that is given none.
const DefaultDestinationRate = 300

// APIDestinationSettings are those of a URL that is called through a connection. An update keeps what it leaves out.
type APIDestinationSettings struct {
	Name          string  `json:",omitzero"`
	Description   *string `json:",omitzero"`
	ConnectionARN string  `json:"ConnectionArn,omitzero"`
	Endpoint      string  `json:"InvocationEndpoint,omitzero"`
	Method        string  `json:"HttpMethod,omitzero"`
	PerSecond     int     `json:"InvocationRateLimitPerSecond,omitzero"`
	// Tags are Stepstead's own addition to CreateApiDestination. See [TagTrigger].
	Tags []EventsTag `json:",omitzero"`
}

type APIDestination struct {
	ARN   string `json:"ApiDestinationArn"`
	State string `json:"ApiDestinationState"`
	APIDestinationSettings
	CreationTime, LastModifiedTime Time
}

type ListAPIDestinationsInput struct {
	NamePrefix    string `json:",omitzero"`
	ConnectionARN string `json:"ConnectionArn,omitzero"`
	EventsPage
}

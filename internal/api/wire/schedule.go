package wire

// The operations of EventBridge Scheduler. The types have only the members that Stepstead serves.
const (
	CreateSchedule Operation[SaveScheduleInput, SavedSchedule]    = "Scheduler.CreateSchedule"
	UpdateSchedule Operation[SaveScheduleInput, SavedSchedule]    = "Scheduler.UpdateSchedule"
	GetSchedule    Operation[ScheduleInput, Schedule]             = "Scheduler.GetSchedule"
	DeleteSchedule Operation[ScheduleInput, Empty]                = "Scheduler.DeleteSchedule"
	ListSchedules  Operation[ListSchedulesInput, ScheduleListing] = "Scheduler.ListSchedules"

	CreateScheduleGroup Operation[ScheduleGroupInput, SavedScheduleGroup] = "Scheduler.CreateScheduleGroup"
	GetScheduleGroup    Operation[ScheduleGroupInput, ScheduleGroup]      = "Scheduler.GetScheduleGroup"
	DeleteScheduleGroup Operation[ScheduleGroupInput, Empty]              = "Scheduler.DeleteScheduleGroup"
	ListScheduleGroups  Operation[ListSchedulesInput, ScheduleListing]    = "Scheduler.ListScheduleGroups"

	TagScheduleGroup      Operation[ScheduleGroupTagsInput, Empty]           = "Scheduler.TagResource"
	UntagScheduleGroup    Operation[ScheduleGroupTagsInput, Empty]           = "Scheduler.UntagResource"
	ListScheduleGroupTags Operation[ScheduleGroupTagsInput, ScheduleListing] = "Scheduler.ListTagsForResource"
)

// DefaultScheduleGroup is in every account, and holds the schedules that name no group.
const DefaultScheduleGroup = "default"

// ScheduleSettings have the names and the shapes of the properties of CloudFormation's AWS::Scheduler::Schedule,
// except that its dates are text.
type ScheduleSettings struct {
	Description           string             `json:",omitzero"`
	Expression            string             `json:"ScheduleExpression,omitzero"`
	Timezone              string             `json:"ScheduleExpressionTimezone,omitzero"`
	StartDate             Time               `json:",omitzero"`
	EndDate               Time               `json:",omitzero"`
	FlexibleTimeWindow    FlexibleTimeWindow `json:",omitzero"`
	ActionAfterCompletion string             `json:",omitzero"` // NONE or DELETE
	Target                ScheduleTarget
}

type FlexibleTimeWindow struct {
	Mode    string // OFF or FLEXIBLE
	Minutes int    `json:"MaximumWindowInMinutes,omitzero"`
}

type ScheduleTarget struct {
	ARN              string `json:"Arn"`
	RoleARN          string `json:"RoleArn,omitzero"`
	Input            string `json:",omitzero"`
	DeadLetterConfig struct {
		ARN string `json:"Arn,omitzero"`
	} `json:",omitzero"`
	RetryPolicy struct {
		MaximumEventAgeInSeconds *int `json:",omitzero"`
		MaximumRetryAttempts     *int `json:",omitzero"`
	} `json:",omitzero"`
	EventBridgeParameters struct{ DetailType, Source string } `json:",omitzero"`
	SQSParameters         struct {
		MessageGroupID string `json:"MessageGroupId,omitzero"`
	} `json:"SqsParameters,omitzero"`
}

// SaveScheduleInput is the whole of a schedule: an update resets what it leaves out.
type SaveScheduleInput struct {
	ScheduleInput
	State string `json:",omitzero"` // ENABLED or DISABLED
	ScheduleSettings
	// Tags are Stepstead's own addition to CreateSchedule. See [TagTrigger].
	Tags []EventsTag `json:",omitzero"`
}

type SavedSchedule struct {
	ARN string `json:"ScheduleArn"`
}

type ScheduleInput struct {
	Name        string
	GroupName   string `json:",omitzero"`
	ClientToken string `json:",omitzero"`
}

// A Schedule in a listing has, of its settings, only its target's ARN.
type Schedule struct {
	ARN                                string `json:"Arn"`
	Name, GroupName, State             string
	CreationDate, LastModificationDate Time
	ScheduleSettings
}

type ListSchedulesInput struct {
	NamePrefix string `json:",omitzero"`
	MaxResults int    `json:",omitzero"`
	NextToken  string `json:",omitzero"`
	// These are not for ListScheduleGroups.
	GroupName, State string `json:",omitzero"`
}

// A ScheduleListing is the response of a List operation. Only that operation's list is not nil.
type ScheduleListing struct {
	Schedules      []Schedule      `json:",omitzero"`
	ScheduleGroups []ScheduleGroup `json:",omitzero"`
	Tags           []EventsTag     `json:",omitzero"`
	NextToken      string          `json:",omitzero"`
}

type ScheduleGroupInput struct {
	Name        string
	ClientToken string      `json:",omitzero"`
	Tags        []EventsTag `json:",omitzero"` // only for CreateScheduleGroup
}

type SavedScheduleGroup struct {
	ARN string `json:"ScheduleGroupArn"`
}

type ScheduleGroup struct {
	ARN                                string `json:"Arn"`
	Name, State                        string
	CreationDate, LastModificationDate Time `json:",omitzero"`
}

type ScheduleGroupTagsInput struct {
	ResourceARN string      `json:"ResourceArn"`
	Tags        []EventsTag `json:",omitzero"` // only for TagResource
	TagKeys     []string    `json:",omitzero"` // only for UntagResource
}

func (in ScheduleGroupTagsInput) Subject() string { return in.ResourceARN }

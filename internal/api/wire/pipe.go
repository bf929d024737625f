package wire

// The operations of EventBridge Pipes. The types have only the members that Stepstead serves.
const (
	CreatePipe   Operation[CreatePipeInput, Pipe]           = "Pipes.CreatePipe"
	DescribePipe Operation[PipeName, Pipe]                  = "Pipes.DescribePipe"
	ListPipes    Operation[ListPipesInput, ListPipesOutput] = "Pipes.ListPipes"
	UpdatePipe   Operation[UpdatePipeInput, Pipe]           = "Pipes.UpdatePipe"
	DeletePipe   Operation[PipeName, Pipe]                  = "Pipes.DeletePipe"
	StartPipe    Operation[PipeName, Pipe]                  = "Pipes.StartPipe"
	StopPipe     Operation[PipeName, Pipe]                  = "Pipes.StopPipe"

	TagPipe      Operation[PipeTagsInput, Empty]    = "Pipes.TagResource"
	UntagPipe    Operation[PipeTagsInput, Empty]    = "Pipes.UntagResource"
	ListPipeTags Operation[PipeTagsInput, PipeTags] = "Pipes.ListTagsForResource"
)

// The states of a pipe. A change takes effect at once, so none is ever seen between these.
const (
	PipeRunning = "RUNNING"
	PipeStopped = "STOPPED"
)

type PipeName struct{ Name string }

type CreatePipeInput struct {
	Name         string
	DesiredState string `json:",omitzero"`
	PipeSettings
	Tags map[string]string `json:",omitempty"`
}

// UpdatePipeInput leaves as it is each member that is nil or empty, here and one level down in the parameters.
// An empty list of filters, or a pointer to "", removes the setting.
type UpdatePipeInput struct {
	Name                 string
	DesiredState         string               `json:",omitzero"`
	Description          *string              `json:",omitzero"`
	RoleARN              string               `json:"RoleArn"`
	SourceParameters     PipeSourceParameters `json:",omitzero"`
	Enrichment           *string              `json:",omitzero"`
	EnrichmentParameters PipeTemplate         `json:",omitzero"`
	Target               string               `json:",omitzero"`
	TargetParameters     PipeTargetParameters `json:",omitzero"`
}

type Pipe struct {
	Name         string
	ARN          string `json:"Arn"`
	DesiredState string
	CurrentState string
	// StateReason says why a running pipe cannot read or deliver.
	StateReason string `json:",omitzero"`
	PipeSettings
	Tags             map[string]string `json:",omitempty"`
	CreationTime     Time
	LastModifiedTime Time
}

type PipeSettings struct {
	Description          string               `json:",omitzero"`
	RoleARN              string               `json:"RoleArn,omitzero"`
	Source               string               `json:",omitzero"`
	SourceParameters     PipeSourceParameters `json:",omitzero"`
	Enrichment           string               `json:",omitzero"`
	EnrichmentParameters PipeTemplate         `json:",omitzero"`
	Target               string               `json:",omitzero"`
	TargetParameters     PipeTargetParameters `json:",omitzero"`
}

type PipeSourceParameters struct {
	FilterCriteria *PipeFilters  `json:",omitzero"`
	Queue          *PipeBatching `json:"SqsQueueParameters,omitzero"`
}

type PipeFilters struct{ Filters []PipeFilter }

type PipeFilter struct{ Pattern string }

type PipeBatching struct {
	BatchSize     int `json:",omitzero"`
	WindowSeconds int `json:"MaximumBatchingWindowInSeconds,omitzero"`
}

type PipeTemplate struct {
	InputTemplate *string `json:",omitzero"`
}

type PipeTargetParameters struct {
	PipeTemplate
	Machine  *PipeInvocation `json:"StepFunctionStateMachineParameters,omitzero"`
	Function *PipeInvocation `json:"LambdaFunctionParameters,omitzero"`
	Queue    *PipeMessage    `json:"SqsQueueParameters,omitzero"`
	Bus      *PipeEvent      `json:"EventBridgeEventBusParameters,omitzero"`
	HTTP     *PipeRequest    `json:"HttpParameters,omitzero"`
}

type PipeInvocation struct {
	// InvocationType is FIRE_AND_FORGET or, by default, REQUEST_RESPONSE.
	InvocationType string `json:",omitzero"`
}

// A PipeMessage is for a queue. Each text here, in a PipeEvent and in a PipeRequest may be a JSONPath into the record.
type PipeMessage struct {
	GroupID         string `json:"MessageGroupId,omitzero"`
	DeduplicationID string `json:"MessageDeduplicationId,omitzero"`
}

type PipeEvent struct {
	DetailType string   `json:",omitzero"`
	Source     string   `json:",omitzero"`
	Resources  []string `json:",omitempty"`
}

type PipeRequest struct {
	PathValues []string          `json:"PathParameterValues,omitempty"`
	Headers    map[string]string `json:"HeaderParameters,omitempty"`
	Query      map[string]string `json:"QueryStringParameters,omitempty"`
}

type ListPipesInput struct {
	NamePrefix   string `json:",omitzero"`
	DesiredState string `json:",omitzero"`
	CurrentState string `json:",omitzero"`
	SourcePrefix string `json:",omitzero"`
	TargetPrefix string `json:",omitzero"`
	Limit        int    `json:",omitzero"`
	NextToken    string `json:",omitzero"`
}

type ListPipesOutput struct {
	Pipes     []Pipe
	NextToken string `json:",omitzero"`
}

type PipeTagsInput struct {
	ARN     string            `json:"resourceArn"`
	Tags    map[string]string `json:"tags,omitzero"`
	TagKeys []string          `json:"tagKeys,omitzero"`
}

type PipeTags struct {
	Tags map[string]string `json:"tags"`
}

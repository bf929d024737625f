package wire

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/stepstead/stepstead/asl/interp"
)

// The operations on executions and Map Runs.
const (
	StartExecution              Operation[StartInput, Execution]             = "AWSStepFunctions.StartExecution"
	StartSyncExecution          Operation[StartInput, Execution]             = "AWSStepFunctions.StartSyncExecution"
	DescribeExecution           Operation[DescribeExecutionInput, Execution] = "AWSStepFunctions.DescribeExecution"
	DescribeMachineForExecution Operation[DescribeExecutionInput, Machine]   = "AWSStepFunctions.DescribeStateMachineForExecution"
	ListExecutions              Operation[ListExecutionsInput, Listing]      = "AWSStepFunctions.ListExecutions"
	GetHistory                  Operation[GetHistoryInput, History]          = "AWSStepFunctions.GetExecutionHistory"
	StopExecution               Operation[StopInput, Stopped]                = "AWSStepFunctions.StopExecution"
	RedriveExecution            Operation[RedriveInput, Redriven]            = "AWSStepFunctions.RedriveExecution"

	ListMapRuns    Operation[ListMapRunsInput, Listing] = "AWSStepFunctions.ListMapRuns"
	DescribeMapRun Operation[MapRunInput, MapRun]       = "AWSStepFunctions.DescribeMapRun"
	UpdateMapRun   Operation[UpdateMapRunInput, Empty]  = "AWSStepFunctions.UpdateMapRun"
)

type Execution struct {
	ARN         string        `json:"executionArn"`
	Name        string        `json:"name,omitzero"`
	MachineARN  string        `json:"stateMachineArn,omitzero"`
	VersionARN  string        `json:"stateMachineVersionArn,omitzero"`
	AliasARN    string        `json:"stateMachineAliasArn,omitzero"`
	MapRunARN   string        `json:"mapRunArn,omitzero"`
	Items       int64         `json:"itemCount,omitzero"`
	Status      interp.Status `json:"status,omitzero"`
	StartedAt   Time          `json:"startDate"`
	StoppedAt   Time          `json:"stopDate,omitzero"`
	TraceHeader string        `json:"traceHeader,omitzero"`
	Billing     Billing       `json:"billingDetails,omitzero"`

	Input         string       `json:"input,omitzero"`
	InputDetails  *DataDetails `json:"inputDetails,omitzero"`
	Output        string       `json:"output,omitzero"`
	OutputDetails *DataDetails `json:"outputDetails,omitzero"`
	Failure

	Redrives         *int   `json:"redriveCount,omitzero"`
	RedrivenAt       Time   `json:"redriveDate,omitzero"`
	RedriveStatus    string `json:"redriveStatus,omitzero"`
	WhyNotRedrivable string `json:"redriveStatusReason,omitzero"`

	// Processor is the Map whose ItemProcessor alone runs in the rerun of a child. Only an extension gives it.
	Processor string `json:"itemProcessorOf,omitzero"`
}

type DataDetails struct {
	Included bool `json:"included"`
}

type Billing struct {
	Milliseconds int64 `json:"billedDurationInMilliseconds"`
	Megabytes    int   `json:"billedMemoryUsedInMB"`
}

// A Failure has pointers because AWS tells an absent error or cause from an empty one.
type Failure struct {
	Error *string `json:"error,omitzero"`
	Cause *string `json:"cause,omitzero"`
}

type StartInput struct {
	MachineARN   string       `json:"stateMachineArn"`
	Name         string       `json:"name,omitzero"`
	Input        *string      `json:"input,omitzero"`
	TraceHeader  string       `json:"traceHeader,omitzero"`
	IncludedData IncludedData `json:"includedData,omitzero"` // only for StartSyncExecution
}

type DescribeExecutionInput struct {
	ExecutionARN string       `json:"executionArn"`
	IncludedData IncludedData `json:"includedData,omitzero"`
}

type ListExecutionsInput struct {
	MachineARN    string        `json:"stateMachineArn,omitzero"`
	MapRunARN     string        `json:"mapRunArn,omitzero"`
	Status        interp.Status `json:"statusFilter,omitzero"`
	RedriveFilter string        `json:"redriveFilter,omitzero"`
	Page
}

type GetHistoryInput struct {
	ExecutionARN string `json:"executionArn"`
	Reverse      bool   `json:"reverseOrder,omitzero"`
	IncludeData  *bool  `json:"includeExecutionData,omitzero"`
	Page
}

type History struct {
	Events    []jsontext.Value `json:"events"`
	NextToken string           `json:"nextToken,omitzero"`
}

type StopInput struct {
	ExecutionARN string `json:"executionArn"`
	Failure
}

type Stopped struct {
	At Time `json:"stopDate"`
}

type RedriveInput struct {
	ExecutionARN string `json:"executionArn"`
	ClientToken  string `json:"clientToken,omitzero"`
}

type Redriven struct {
	At Time `json:"redriveDate"`
}

// A MapRunSummary is what a listing has of a Map Run.
type MapRunSummary struct {
	ARN          string `json:"mapRunArn"`
	ExecutionARN string `json:"executionArn"`
	MachineARN   string `json:"stateMachineArn,omitzero"`
	StartedAt    Time   `json:"startDate"`
	StoppedAt    Time   `json:"stopDate,omitzero"`
}

type MapRun struct {
	MapRunSummary
	Status              interp.Status `json:"status"`
	MaxConcurrency      int           `json:"maxConcurrency"`
	ToleratedCount      int64         `json:"toleratedFailureCount"`
	ToleratedPercentage float64       `json:"toleratedFailurePercentage"`
	Items               MapRunCounts  `json:"itemCounts"`
	Executions          MapRunCounts  `json:"executionCounts"`
	Redrives            int           `json:"redriveCount"`
	RedrivenAt          Time          `json:"redriveDate,omitzero"`
}

type MapRunCounts struct {
	Pending        int64 `json:"pending"`
	Running        int64 `json:"running"`
	Succeeded      int64 `json:"succeeded"`
	Failed         int64 `json:"failed"`
	TimedOut       int64 `json:"timedOut"`
	Aborted        int64 `json:"aborted"`
	Total          int64 `json:"total"`
	ResultsWritten int64 `json:"resultsWritten"`
	NotRedrivable  int64 `json:"failuresNotRedrivable"`
	PendingRedrive int64 `json:"pendingRedrive"`
}

type ListMapRunsInput struct {
	ExecutionARN string `json:"executionArn"`
	Page
}

type MapRunInput struct {
	MapRunARN string `json:"mapRunArn"`
}

type UpdateMapRunInput struct {
	MapRunARN           string   `json:"mapRunArn"`
	MaxConcurrency      *int     `json:"maxConcurrency,omitzero"`
	ToleratedCount      *int64   `json:"toleratedFailureCount,omitzero"`
	ToleratedPercentage *float64 `json:"toleratedFailurePercentage,omitzero"`
}

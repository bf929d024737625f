package interp

import (
	"maps"
	"slices"
	"time"

	"github.com/stepstead/stepstead/asl/value"
)

// An Event is one entry of an execution's history. Its JSON form is the stored
// one; [Event.AWSDetails] gives the details as the API does.
type Event struct {
	ID         int64     `json:"id"`
	PreviousID int64     `json:"previous,omitzero"`
	Type       EventType `json:"type"`
	Time       time.Time `json:"time"`
	Details    Details   `json:"details,omitzero"`

	// State and Route are not part of AWS's event. They say which state it
	// belongs to and, on …StateExited, which way out was taken.
	State string `json:"state,omitzero"`
	Route Route  `json:"route,omitzero"`
}

// A Route is a way out of a state. The zero Route is the state's own Next or End.
type Route struct {
	By    RouteKind `json:"by"`
	Index int       `json:"index,omitzero"` // of the Choice rule or the catcher
}

// A RouteKind is the field that holds a Route.
type RouteKind string

// The kinds of Route.
const (
	ByChoice  RouteKind = "Choices"
	ByDefault RouteKind = "Default"
	ByCatch   RouteKind = "Catch"
)

// Details is the union of AWS's …EventDetails. Data is JSON text.
type Details struct {
	Name              string            `json:"name,omitzero"`
	Input             string            `json:"input,omitzero"`
	Output            string            `json:"output,omitzero"`
	AssignedVariables map[string]string `json:"assignedVariables,omitzero"`

	Error    *string `json:"error,omitzero"`
	Cause    *string `json:"cause,omitzero"`
	Location string  `json:"location,omitzero"`
	State    string  `json:"state,omitzero"`

	ResourceType     string `json:"resourceType,omitzero"`
	Resource         string `json:"resource,omitzero"`
	Region           string `json:"region,omitzero"`
	Parameters       string `json:"parameters,omitzero"`
	TimeoutSeconds   int64  `json:"timeoutSeconds,omitzero"`
	HeartbeatSeconds int64  `json:"heartbeatSeconds,omitzero"`
	TaskRoleARN      string `json:"taskRoleArn,omitzero"`
	WorkerName       string `json:"workerName,omitzero"`
	// AnsweredBy is not among AWS's details. See [Outcome].
	AnsweredBy string `json:"answeredBy,omitzero"`

	MapRunARN string `json:"mapRunArn,omitzero"`
	Length    *int   `json:"length,omitzero"`
	Index     *int   `json:"index,omitzero"`

	RoleARN    string `json:"roleArn,omitzero"`
	VersionARN string `json:"versionArn,omitzero"`
	AliasARN   string `json:"aliasArn,omitzero"`

	RedriveCount int `json:"redriveCount,omitzero"`
	// FromRevision and ToRevision record a redrive that changed the definition.
	FromRevision string `json:"fromRevision,omitzero"`
	ToRevision   string `json:"toRevision,omitzero"`
}

// DataBytes returns the size of the event's payloads and cause.
func (e *Event) DataBytes() int {
	d := &e.Details
	bytes := len(d.Input) + len(d.Output) + len(d.Parameters)
	for _, text := range d.AssignedVariables {
		bytes += len(text)
	}
	if d.Cause != nil {
		bytes += len(*d.Cause)
	}
	return bytes
}

// AWSDetails returns the event's details as GetExecutionHistory gives them, and
// the name of the member that holds them, which is empty if its type has none.
func (e *Event) AWSDetails(includeData bool) (member string, details *value.Object) {
	member = e.Type.detailsMember()
	if member == "" {
		return "", nil
	}
	d, details := &e.Details, value.NewObject(6)
	for _, field := range [...]struct{ name, text string }{
		{"name", d.Name},
		{"state", d.State},
		{"location", d.Location},
		{"resourceType", d.ResourceType},
		{"resource", d.Resource},
		{"region", d.Region},
		{"parameters", d.Parameters},
		{"workerName", d.WorkerName},
		{"mapRunArn", d.MapRunARN},
		{"roleArn", d.RoleARN},
		{"stateMachineVersionArn", d.VersionARN},
		{"stateMachineAliasArn", d.AliasARN},
		{"fromRevisionId", d.FromRevision},
		{"toRevisionId", d.ToRevision},
	} {
		if field.text != "" {
			details.Set(field.name, field.text)
		}
	}
	for _, field := range [...]struct {
		name  string
		count int64
	}{
		{"timeoutInSeconds", d.TimeoutSeconds}, {"heartbeatInSeconds", d.HeartbeatSeconds}, {"redriveCount", int64(d.RedriveCount)},
	} {
		if field.count != 0 {
			details.Set(field.name, value.Int(field.count))
		}
	}
	if d.Error != nil {
		details.Set("error", *d.Error)
	}
	if d.Cause != nil {
		details.Set("cause", *d.Cause)
	}
	if d.Length != nil {
		details.Set("length", value.Int(*d.Length))
	}
	if d.Index != nil {
		details.Set("index", value.Int(*d.Index))
	}
	if d.TaskRoleARN != "" {
		details.Set("taskCredentials", value.NewObject(1).Set("roleArn", d.TaskRoleARN))
	}
	if includeData {
		d.addData(details)
	}
	return member, details
}

var untruncated = value.NewObject(1).Set("truncated", false)

func (d *Details) addData(details *value.Object) {
	if d.Input != "" {
		details.Set("input", d.Input).Set("inputDetails", untruncated)
	}
	if d.Output != "" {
		details.Set("output", d.Output).Set("outputDetails", untruncated)
	}
	if len(d.AssignedVariables) > 0 {
		variables := value.NewObject(len(d.AssignedVariables))
		for _, name := range slices.Sorted(maps.Keys(d.AssignedVariables)) {
			variables.Set(name, d.AssignedVariables[name])
		}
		details.Set("assignedVariables", variables).Set("assignedVariablesDetails", untruncated)
	}
}

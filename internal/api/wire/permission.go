package wire

import "context"

// The operations that tell a caller what it may do. They need no permission.
const (
	CheckPermission Operation[CheckPermissionInput, CheckPermissionOutput] = "Stepstead.CheckPermission"
	// FindMachines is ListStateMachines with a search, and for a caller that is limited to some machines too.
	FindMachines Operation[FindMachinesInput, FindMachinesOutput] = "Stepstead.FindMachines"
)

type CheckPermissionInput struct {
	// Action lacks its prefix "states:".
	Action string `json:"action"`
	// Resource is an ARN as a request would give it, or "*".
	Resource string `json:"resource"`
}

type CheckPermissionOutput struct {
	Allowed bool `json:"allowed"`
	// Reason is the message with which a request would be denied.
	Reason string `json:"reason,omitzero"`
}

type FindMachinesInput struct {
	// Name is part of a machine's name, in either case.
	Name string `json:"name,omitzero"`
	Page
}

type FindMachinesOutput struct {
	Machines  []Machine `json:"stateMachines"`
	NextToken string    `json:"nextToken,omitzero"`
	// Limited says that the caller may not list all machines, and gets only those that its policy singles out.
	Limited bool `json:"limited,omitzero"`
}

// MachineNamed returns what a listing has of a machine. It finds none that the caller may not list.
func MachineNamed(ctx context.Context, client Client, name string) (m Machine, found bool, err error) {
	for in := (FindMachinesInput{Name: name, Page: Page{MaxResults: MaxPageSize}}); ; {
		page, err := FindMachines.Call(ctx, client, in)
		for _, m := range page.Machines {
			if m.Name == name {
				return m, true, nil
			}
		}
		if in.NextToken = page.NextToken; in.NextToken == "" {
			return m, false, err
		}
	}
}

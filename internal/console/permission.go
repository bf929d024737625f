package console

import (
	"net/http"

	"github.com/stepstead/stepstead/internal/api/wire"
)

// require returns the denial that a request for an action on an ARN would get, or nil. The action lacks
// its prefix "states:". A form's page calls it, so that nobody fills in a form that they may not send.
func (r *request) require(action, resource string) error {
	if r.options.Keys == nil {
		return nil
	}
	checked, err := call(r, wire.CheckPermission, wire.CheckPermissionInput{Action: action, Resource: resource})
	if err != nil || checked.Allowed {
		return err
	}
	return &wire.Error{Code: "Not allowed", Message: checked.Reason, Status: http.StatusForbidden}
}

func (r *request) may(action, resource string) bool { return r.require(action, resource) == nil }

// May reports whether the caller is allowed an action on an ARN. A page offers a button or a link only if so.
func (f *frame) May(action, resource string) bool { return f.request.may(action, resource) }

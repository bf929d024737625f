package console

import (
	"net/http"

	"github.com/stepstead/stepstead/asl/arn"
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

// PageOf returns the URL of the page of a machine, an execution or a Map Run, or "" if the caller may not open that.
func (f *frame) PageOf(subject string) string {
	switch kind := arn.Of(subject).Kind(); {
	case kind == arn.StateMachine && (f.May("DescribeStateMachine", subject) || f.May("ListExecutions", subject)):
		return link(machinePath, "arn", subject)
	case (kind == arn.Execution || kind == arn.Express) && f.May("DescribeExecution", subject):
		return link(executionPath, "arn", subject)
	case kind == arn.MapRun && f.May("DescribeMapRun", subject):
		return link(mapRunPath, "arn", subject)
	default:
		return ""
	}
}

// MayStart reports whether the caller may start a machine, a version or an alias in some way.
func (f *frame) MayStart(subject string, express bool) bool {
	return f.May("StartExecution", subject) || express && f.May("StartSyncExecution", subject)
}

// A crumb is a step on the way to a page. It has no URL if the caller may not open it.
type crumb struct{ Text, URL string }

// Crumbs returns the way to a machine or an execution, which is the last of them.
func (f *frame) Crumbs(subject string) []crumb {
	parts := arn.Of(subject)
	crumbs := []crumb{{parts.Machine().Name(), f.PageOf(parts.Machine().String())}}
	if parts.Kind() == arn.Execution || parts.Kind() == arn.Express {
		crumbs = append(crumbs, crumb{parts.Qualifier(), f.PageOf(subject)})
	}
	return crumbs
}

type donePage struct {
	frame
	Message, ARN string
}

// conclude ends a form by leading to its execution, with a selection. A caller who may not see that gets the message.
func (r *request) conclude(message, executionARN string, selection ...string) error {
	if r.may("DescribeExecution", executionARN) {
		return r.redirect(link(executionPath, append([]string{"arn", executionARN}, selection...)...))
	}
	return r.show("done.html", &donePage{frame{Title: "Done", Section: "executions"}, message, executionARN})
}

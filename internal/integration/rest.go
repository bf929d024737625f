package integration

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/integration/awsclient"
)

var anyMethod = parameter{name: "Method", required: true, refuse: oneOf("GET", "POST", "PUT", "DELETE", "PATCH", "HEAD", "OPTIONS")}

// methodIsSafe reports whether the Method parameter only reads, so that the call may be sent again.
func methodIsSafe(a *attempt) bool {
	return slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodOptions}, at[string](a.parameters, "Method"))
}

func refuseNonObject(v any) string {
	if _, ok := v.(*value.Object); !ok {
		return "must be an object"
	}
	return ""
}

// multiMap reads headers or a query, in which a name has a list of values or just one.
func multiMap(o *value.Object) url.Values {
	values := url.Values{}
	for name, member := range o.All() {
		list, ok := member.([]any)
		if !ok && member != nil {
			list = []any{member}
		}
		for _, element := range list {
			values.Add(name, value.AsText(element))
		}
	}
	return values
}

// locate appends a path and a query to base. The path is escaped and may not
// contain "..", so it can neither start a query nor leave base.
func (a *attempt) locate(base url.URL, query url.Values, parts ...string) (string, error) {
	for _, part := range parts {
		if slices.Contains(strings.Split(part, "/"), "..") {
			return "", a.unusable("A path must not contain '..'")
		}
		if part != "" {
			base.Path = strings.TrimSuffix(base.Path, "/") + "/" + strings.TrimPrefix(part, "/")
		}
	}
	base.RawQuery = query.Encode()
	return base.String(), nil
}

// forbidden is the 403 that the server would send for what the role's policy or the settings deny.
func forbidden(denial error) *awsclient.RawReply {
	body := value.Format(object("Message", denial.Error()))
	return &awsclient.RawReply{Body: []byte(body), Metadata: awsclient.Metadata{Status: http.StatusForbidden}}
}

func succeeded(reply *awsclient.RawReply) bool { return reply.Status/100 == 2 }

// response is the result of a call over plain HTTP.
func response(reply *awsclient.RawReply) *value.Object {
	return object("ResponseBody", value.FromText(string(reply.Body))).
		Set("StatusCode", value.Int(reply.Status)).
		Set("StatusText", http.StatusText(reply.Status))
}

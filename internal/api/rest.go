package api

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/auth"
	"github.com/stepstead/stepstead/internal/integration/awsclient/model"
)

// Scheduler and Pipes name an operation by its method and path, and put some members in the path and the query.
// Such a request is turned into the one JSON object that a request with X-Amz-Target has.

// A restRoute is a route with its method and the segments of its path, such as "schedules" and "{Name}".
type restRoute struct {
	route
	method   string
	segments []string
}

var restRoutes = sync.OnceValue(func() (all []restRoute) {
	for _, r := range routes() {
		if op, ok := r.protocol.model().Operation(r.name); ok && op.Service.Protocol == model.RestJSON {
			all = append(all, restRoute{r, op.Method, strings.Split(op.URI, "/")})
		}
	}
	return all
})

// restRouteOf finds a request's route. Both services have /tags, and the signature's scope then decides.
func restRouteOf(r *http.Request) (found restRoute, ok bool) {
	if r.URL.Path == "/" {
		return found, false
	}
	credential, _ := auth.CredentialOf(r.Header.Get("Authorization")) // the signature is checked later
	for _, candidate := range restRoutes() {
		if _, matches := candidate.match(r); matches && (!ok || candidate.protocol.signingName == credential.Service) {
			found, ok = candidate, true
		}
	}
	return found, ok
}

// match returns the labels in a request's path, if the request is for this route.
func (rr restRoute) match(r *http.Request) (labels url.Values, ok bool) {
	segments := strings.SplitN(r.URL.EscapedPath(), "/", len(rr.segments)+1)
	if r.Method != rr.method || len(segments) != len(rr.segments) {
		return nil, false
	}
	labels = url.Values{}
	for i, wanted := range rr.segments {
		segment, _ := url.PathUnescape(segments[i]) // EscapedPath is always valid
		if strings.HasPrefix(wanted, "{") {
			labels.Set(strings.Trim(wanted, "{}"), segment)
		} else if segment != wanted {
			return nil, false
		}
	}
	return labels, true
}

// receiving returns a receiver that adds the members in the path and the query to the body.
func (rr restRoute) receiving(receive receiver) receiver {
	return func(c *call) ([]byte, error) {
		body, err := receive(c)
		if err != nil {
			return nil, err
		}
		request, err := parseRequest(body)
		if err != nil {
			return nil, err
		}
		labels, _ := rr.match(c.request)
		given := map[model.Location]url.Values{model.InPath: labels, model.InQuery: c.request.URL.Query()}
		for _, member := range rr.input.Members {
			if texts := given[member.Location][cmp.Or(member.WireName, member.Name)]; len(texts) > 0 {
				request.Set(member.Name, memberValue(member.Shape, texts))
			}
		}
		return []byte(value.Format(request)), nil
	}
}

func memberValue(shape *model.Shape, texts []string) any {
	switch shape.Kind {
	case model.List:
		return each(texts, func(text string) any { return text })
	case model.String:
		return texts[0]
	default:
		return value.FromText(texts[0])
	}
}

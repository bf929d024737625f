package console

import (
	"net/url"
	"regexp"
	"strings"
)

const (
	machinePath     = Path + "/machine"
	executionsPath  = Path + "/executions"
	executionPath   = Path + "/execution"
	mapRunPath      = Path + "/map-run"
	flowPath        = Path + "/flow"
	startPath       = Path + "/start"
	stopPath        = Path + "/stop"
	redrivePath     = Path + "/redrive"
	answerPath      = Path + "/answer"
	mendPath        = Path + "/mend"
	inputsPath      = Path + "/inputs"
	bulkActionPath  = Path + "/bulk-action"
	bulkActionsPath = Path + "/bulk-actions"
	signInPath      = Path + "/sign-in"
	signOutPath     = Path + "/sign-out"
)

// pagePath matches nothing that a browser could take for another site.
var pagePath = regexp.MustCompile(`^` + Path + `/[a-z-]*$`)

// link adds a query to a path, from names and values in turn. An empty value is left out.
func link(path string, pairs ...string) string {
	separator := "?"
	for i := 0; i+1 < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			// Colons need no escaping, and an ARN is easier to read with them.
			path += separator + pairs[i] + "=" + strings.ReplaceAll(url.QueryEscape(pairs[i+1]), "%3A", ":")
			separator = "&"
		}
	}
	return path
}

// with returns the request's own URL with one parameter changed.
func (r *request) with(name, text string) string {
	query := r.http.URL.Query()
	if query.Set(name, text); text == "" {
		query.Del(name)
	}
	return r.http.URL.Path + "?" + query.Encode()
}

// A cursor has the links through a list that the API returns in pages.
type cursor struct{ First, Next string }

func (r *request) cursor(nextToken string) (c cursor) {
	if r.param("token") != "" {
		c.First = r.with("token", "")
	}
	if nextToken != "" {
		c.Next = r.with("token", nextToken)
	}
	return c
}

func (r *request) workflowURL(workflowID string) string {
	if r.options.TemporalUI == "" || workflowID == "" || (r.options.GuardsTemporalUI && r.checkTemporalUI() != nil) {
		return ""
	}
	return strings.TrimSuffix(r.options.TemporalUI, "/") +
		"/namespaces/" + url.PathEscape(r.options.TemporalNamespace) + "/workflows/" + url.PathEscape(workflowID)
}

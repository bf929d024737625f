package console

import (
	"bytes"
	"cmp"
	"errors"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/auth"
)

// A form may hold the largest payload with every byte escaped.
const maxFormBytes, maxSignInBytes = 49 << 20, 8 << 10

// A request is one HTTP request to the console.
type request struct {
	*Console
	w      http.ResponseWriter
	http   *http.Request
	region string
	// caller is zero if the console has no sign-in.
	caller auth.Caller
}

// A handler answers a request, or returns the error for the page to show.
type handler func(*request) error

func (c *Console) serve(handle handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, incoming *http.Request) {
		r := &request{Console: c, w: w, http: incoming, region: c.options.Region}
		if err := handle(r); err != nil && incoming.Context().Err() == nil {
			r.showError(err)
		}
	})
}

func (r *request) parseForm(limit int64) error {
	r.http.Body = http.MaxBytesReader(r.w, r.http.Body, limit)
	if err := r.http.ParseForm(); err != nil {
		return &wire.Error{Code: "Bad request", Message: "The form could not be read: " + err.Error(), Status: http.StatusBadRequest}
	}
	return nil
}

// param returns a field of the form or the query. Browsers send each line break as CRLF.
func (r *request) param(name string) string {
	return strings.ReplaceAll(r.http.Form.Get(name), "\r\n", "\n")
}

// word is param for what is typed or pasted on one line.
func (r *request) word(name string) string { return strings.TrimSpace(r.param(name)) }

// number returns zero for a parameter that is not one.
func (r *request) number(name string) int64 {
	n, _ := strconv.ParseInt(r.word(name), 10, 64)
	return n
}

var regionPattern = regexp.MustCompile(`^[a-z0-9-]{1,32}$`)

// pickRegion takes the region of the page's ARN, or else the one asked for. Only the URL
// decides, so that tabs do not affect each other. Every link must therefore have an "arn" or a "region".
func (r *request) pickRegion() error {
	subject := arn.Of(r.word("arn")) // the API reports a malformed one
	region := cmp.Or(subject.Region, r.word("region"), r.region)
	if !regionPattern.MatchString(region) {
		return &wire.Error{Code: "Bad request", Message: "A region is a name such as us-east-1.", Status: http.StatusBadRequest}
	}
	r.region = region
	return nil
}

// A frame is what every page has around it.
type frame struct {
	Title string
	// Section is the link of the navigation that the page is under.
	Section string
	// Refresh is how often the page refreshes itself, or zero for never.
	Refresh time.Duration
	// Refusal is shown at the top.
	Refusal *wire.Error

	Region string
	Caller auth.Caller

	request *request
}

func (f *frame) framing() *frame { return f }

// A page embeds a frame.
type page interface{ framing() *frame }

// show answers with a page. The status is 200 if only part of a page was refused, unless the refusal is
// temporary: a page that refreshes itself then keeps what it has. A refused form has the refusal's status.
func (r *request) show(template string, p page) error {
	f, status := p.framing(), http.StatusOK
	f.Region, f.Caller, f.request = r.region, r.caller, r
	if f.Refusal != nil && (f.Section == "" || r.http.Method == http.MethodPost || f.Refusal.Status >= http.StatusInternalServerError) {
		status = f.Refusal.Status
	}
	var body bytes.Buffer
	if err := templates().ExecuteTemplate(&body, template, p); err != nil {
		return err
	}
	r.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	r.w.WriteHeader(status)
	_, _ = body.WriteTo(r.w) // it fails only if the browser has gone
	return nil
}

func (r *request) redirect(url string) error {
	http.Redirect(r.w, r.http, url, http.StatusSeeOther)
	return nil
}

type errorPage struct {
	frame
	OfForm bool
}

// Back returns the page of what a form was about, or nil.
func (p *errorPage) Back() *crumb {
	subject := p.request.word("arn")
	if !p.OfForm || subject == "" {
		return nil
	}
	crumbs := p.Crumbs(subject)
	if last := crumbs[len(crumbs)-1]; last.URL != "" {
		return &last
	}
	return nil
}

func (r *request) showError(err error) {
	refused, ok := errors.AsType[*wire.Error](err)
	if !ok {
		r.options.Logger.Error("a page of the console failed", zap.String("path", r.http.URL.Path), zap.Error(err))
		refused = &wire.Error{Code: "InternalFailure", Message: "The page could not be made. The server's log says why.", Status: http.StatusInternalServerError}
	}
	if r.show("error.html", &errorPage{frame{Title: refused.Code, Refusal: refused}, r.http.Method == http.MethodPost}) != nil {
		http.Error(r.w, refused.Message, refused.Status)
	}
}

// note records a refusal, for the page to show at its top. It returns any other error.
func (f *frame) note(err error) error {
	if refused, ok := errors.AsType[*wire.Error](err); ok {
		f.Refusal = cmp.Or(f.Refusal, refused)
		return nil
	}
	return err
}

// showAgain shows a page, with err at its top if err is a refusal.
func (r *request) showAgain(template string, p page, err error) error {
	if err := p.framing().note(err); err != nil {
		return err
	}
	return r.show(template, p)
}

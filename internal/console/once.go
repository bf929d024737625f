package console

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/stepstead/stepstead/internal/api/wire"
)

// A replica keeps its responses to the latest forms for a short time. The store knows much longer which forms were sent.
const responsesKept, responseLife, sentFormLife = 64, time.Minute, 30 * 24 * time.Hour

var (
	errNoFormID = &wire.Error{Code: "Bad request", Status: http.StatusBadRequest, Message: "The form has no id. Open its page again."}
	errFormSent = &wire.Error{Code: "Already sent", Status: http.StatusConflict, Message: "This form has been sent before, so nothing was done this time."}
)

// once handles a form only the first time that it is sent, since a double click or a reload sends it again.
// A repeat gets the first response if this replica has that, and is otherwise refused.
// A form is known by the random id that the template "once" puts in it, together with what was entered.
func (r *request) once(handle handler) error {
	if r.param("once") == "" {
		return errNoFormID
	}
	id := fmt.Sprintf("form %x", sha256.Sum256([]byte(r.session()+" "+r.http.URL.Path+" "+r.http.Form.Encode())))
	respond := sync.OnceValue(func() *response {
		first, recorded := *r, &response{header: http.Header{}}
		// At a double click the browser abandons the first request, which is the one that must finish.
		first.w, first.http = recorded, r.http.WithContext(context.WithoutCancel(r.http.Context()))
		if err := first.unlessSent(id, handle); err != nil {
			first.showError(err)
		}
		return recorded
	})
	if earlier, ok, _ := r.responses.PeekOrAdd(id, respond); ok {
		respond = earlier
	}
	respond().writeTo(r.w)
	responses := r.responses
	time.AfterFunc(responseLife, func() { responses.Remove(id) })
	return nil
}

func (r *request) unlessSent(id string, handle handler) error {
	switch isNew, err := r.options.Sessions.InsertSentForm(r.http.Context(), id, sentFormLife); {
	case err != nil:
		r.responses.Remove(id) // nothing was done, so a reload may try again
		return err
	case !isNew:
		return errFormSent
	default:
		return handle(r)
	}
}

// A response is an [http.ResponseWriter] whose content can be sent many times.
type response struct {
	bytes.Buffer
	header http.Header
	status int
}

func (r *response) Header() http.Header    { return r.header }
func (r *response) WriteHeader(status int) { r.status = status }

func (r *response) writeTo(w http.ResponseWriter) {
	maps.Copy(w.Header(), r.header.Clone())
	w.WriteHeader(max(r.status, http.StatusOK))
	_, _ = w.Write(r.Bytes()) // it fails only if the browser has gone
}

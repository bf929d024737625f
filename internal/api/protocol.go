package api

import (
	"io"
	"net/http"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/integration/awsclient/model"
)

const jsonContentType = "application/x-amz-json-1.0"

// A protocol is how one of AWS's services is called.
type protocol struct {
	// signingName also begins the names of the service's actions.
	signingName string
	contentType string
	model       func() *model.Service
	encode      func(io.Writer, any) error
	show        func(refusal *wire.Error, requestID string) (shown any, status int)
}

var (
	// service is AWS's model of Step Functions.
	service        = modelOf("sfn")
	statesProtocol = &protocol{signingName: "states", contentType: jsonContentType, model: service, encode: writeJSON, show: showAsItIs}

	// protocols has the services that have routes, by their signing names.
	protocols = map[string]*protocol{
		"states":    statesProtocol,
		"events":    {signingName: "events", contentType: "application/x-amz-json-1.1", model: modelOf("eventbridge"), encode: writeJSON, show: showAsItIs},
		"scheduler": restProtocol("scheduler", "Message"),
		"pipes":     restProtocol("pipes", "message"),
	}
)

func protocolOf(target string) *protocol { return protocols[wire.SigningName(target)] }

func modelOf(name string) func() *model.Service {
	return sync.OnceValue(func() *model.Service {
		service, err := model.Lookup(name)
		if err != nil {
			panic("api: the embedded model is damaged: " + err.Error())
		}
		return service
	})
}

// shapeNamed returns a shape of the model of Step Functions.
func shapeNamed(name string) *model.Shape {
	shapes := service().Shapes
	return shapes[slices.IndexFunc(shapes, func(shape *model.Shape) bool { return shape.Name == name })]
}

// No reply has duplicate names, so the encoder need not check for them.
var encoding = json.JoinOptions(lenient, json.Deterministic(true), jsontext.AllowDuplicateNames(true))

func writeJSON(w io.Writer, v any) error { return json.MarshalWrite(w, v, encoding) }

func showAsItIs(refusal *wire.Error, _ string) (any, int) { return refusal, refusal.Status }

// restStatuses has the errors to which the REST services give a status of their own.
var restStatuses = map[string]int{
	"ServiceQuotaExceededException": http.StatusPaymentRequired,
	"NotFoundException":             http.StatusNotFound,
	"ResourceNotFoundException":     http.StatusNotFound,
	"ConflictException":             http.StatusConflict,
	"ThrottlingException":           http.StatusTooManyRequests,
}

// restProtocol is restJson1. Its services differ in what they call an error's message.
func restProtocol(name, messageMember string) *protocol {
	show := func(refusal *wire.Error, _ string) (any, int) {
		status := max(refusal.Status, restStatuses[refusal.Code])
		if isDenial(refusal) {
			status = http.StatusForbidden
		}
		return map[string]string{"__type": refusal.Code, messageMember: refusal.Message}, status
	}
	return &protocol{signingName: name, contentType: "application/json", model: modelOf(name), encode: writeJSON, show: show}
}

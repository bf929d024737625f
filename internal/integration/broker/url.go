package broker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/otel/propagation"

	"github.com/stepstead/stepstead/internal/integration/oncehttp"
	"github.com/stepstead/stepstead/internal/secret"
)

// attributePrefix keeps an attribute from being a header that means something to HTTP, such as Host.
const attributePrefix = ownPrefix + "Attribute-"

// An endpoint takes each message as a POST.
type endpoint struct {
	target Target
	client *http.Client
}

func newEndpoint(target Target) *endpoint {
	return &endpoint{target, oncehttp.NewClient(&http.Transport{Proxy: http.ProxyFromEnvironment})}
}

func (e *endpoint) describe(name string) string        { return e.target.URL.Shown(name) }
func (e *endpoint) refuseHeader(_, text string) string { return refuseLine(text) }

func (e *endpoint) send(ctx context.Context, name string, m message) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var keeper secret.Keeper
	request, err := e.request(ctx, name, m, &keeper)
	if err != nil {
		return 0, err
	}
	response, err := e.client.Do(request)
	if err != nil {
		return 0, errors.New(keeper.Hide(errors.Unwrap(err).Error())) // without the URL, whose query may hold a key
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 64<<10) // only so that the connection can be used again
	switch status := response.StatusCode; {
	case status == http.StatusNotFound:
		return 0, errNoDestination
	case status/100 != 2:
		return 0, rejected(fmt.Errorf("The URL answered with status %d", status))
	default:
		return uint64(time.Now().UnixNano()), nil
	}
}

func (e *endpoint) request(ctx context.Context, name string, m message, keeper *secret.Keeper) (*http.Request, error) {
	location, err := e.target.URL.For(name)
	if err != nil {
		return nil, err
	}
	configured, err := keeper.ReadAll(e.target.Headers)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, location, bytes.NewReader(m.body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "text/plain; charset=utf-8")
	if jsontext.Value(m.body).IsValid() {
		request.Header.Set("Content-Type", "application/json")
	}
	for name, text := range m.headers {
		if !isOwnHeader(name) {
			name = attributePrefix + name
		}
		request.Header[name] = []string{text} // Set would change the name's case
	}
	for name, text := range configured {
		request.Header.Set(name, text)
	}
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(request.Header))
	request.Host = request.Header.Get("Host")
	return request, nil
}

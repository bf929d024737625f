package trigger

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"
	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/asl/value"
	"github.com/stepstead/stepstead/internal/store"
)

const destinationPrefix = "api-destination/"

// An APIDestination is the specification of a URL that is called through a connection.
type APIDestination struct {
	Description   string `json:"description,omitzero"`
	ConnectionARN string `json:"connectionArn"`
	// Endpoint has a * for each of a target's PathValues.
	Endpoint  string `json:"endpoint"`
	Method    string `json:"method"`
	PerSecond int    `json:"perSecond"`
}

// DestinationARN returns the ARN of an API destination in the partition, region and account of another ARN.
// AWS ends it in a random id. This one follows from the name, so that a name is enough to find the record.
func DestinationARN(in arn.ARN, name string) string {
	return eventsARN(in, destinationPrefix+name+"/"+uuid.NewSHA1(uuid.NameSpaceURL, []byte(name)).String())
}

// parameters returns those of an HTTP Task that calls the destination at an endpoint.
func (a APIDestination) parameters(endpoint string) *value.Object {
	return value.NewObject(6).Set("ApiEndpoint", endpoint).Set("Method", a.Method).
		Set("InvocationConfig", value.NewObject(1).Set("ConnectionArn", a.ConnectionARN))
}

// CheckDestination says, in words for an API caller, why an API destination could not be called.
func (d *Dispatcher) CheckDestination(destinationARN string, a APIDestination) error {
	if endpoint, err := url.Parse(a.Endpoint); err == nil && strings.Contains(endpoint.Host+endpoint.RawQuery, "*") {
		return errors.New("Only the path of InvocationEndpoint may have a *.")
	}
	return d.checkRequest(request{"http:invoke", destinationARN, a.parameters(a.Endpoint)})
}

func (d *Dispatcher) callDestination(ctx context.Context, v *Delivery) error {
	named := arn.Of(v.Target.ARN)
	name, _, _ := strings.Cut(strings.TrimPrefix(named.Resource, destinationPrefix), "/")
	record, err := d.store.Trigger(ctx, DestinationARN(named, name))
	if errors.Is(err, store.ErrNotFound) {
		return permanent(noResource, "The API destination %s does not exist.", name)
	} else if err != nil {
		return err
	}
	var destination APIDestination
	if err := json.Unmarshal(record.Spec, &destination); err != nil {
		return err
	}
	endpoint, err := fillPath(destination.Endpoint, v.Target.PathValues)
	if err != nil {
		return err
	}
	turn, cancel := context.WithTimeout(ctx, attemptTimeout/2) // the other half is for the request
	defer cancel()
	if d.rates.limiter(record.Revision, destination.PerSecond).Wait(turn) != nil {
		return &Failure{Code: throttling, Message: "The API destination is at its InvocationRateLimitPerSecond."}
	}
	asIs := func(text string) any { return text }
	parameters := destination.parameters(endpoint).Set("Headers", objectOf(v.Target.Headers, asIs)).Set("QueryParameters", objectOf(v.Target.Query, asIs))
	if destination.Method != http.MethodGet && destination.Method != http.MethodHead {
		parameters.Set("RequestBody", value.FromText(v.Payload))
	}
	_, err = d.submit(ctx, v, request{"http:invoke", v.Target.ARN, parameters})
	return err
}

// fillPath keeps each value within one segment of the path, since it may come from an event.
func fillPath(endpoint string, values []string) (string, error) {
	if wanted := strings.Count(endpoint, "*"); wanted != len(values) {
		return "", permanent(invalidParameter, "The API destination takes %d path parameters, and the target has %d.", wanted, len(values))
	}
	for _, text := range values {
		if strings.Trim(text, ".") == "" {
			return "", permanent(invalidParameter, "A path parameter is empty, or has only dots.")
		}
		endpoint = strings.Replace(endpoint, "*", url.PathEscape(text), 1)
	}
	return endpoint, nil
}

// destinationRates has a limiter for each revision of an API destination.
type destinationRates struct {
	*lru.Cache[int64, *rate.Limiter]
}

func newDestinationRates() destinationRates {
	cache, _ := lru.New[int64, *rate.Limiter](1024) // fails only for a size below one
	return destinationRates{cache}
}

func (r destinationRates) limiter(revision int64, perSecond int) *rate.Limiter {
	limiter := rate.NewLimiter(rate.Limit(perSecond), 1)
	if earlier, found, _ := r.PeekOrAdd(revision, limiter); found {
		return earlier
	}
	return limiter
}

package template

import (
	"cmp"
	"errors"
	"regexp"
	"strings"

	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/authoring/gateway"
)

const (
	methodType      = "AWS::ApiGateway::Method"
	routeType       = "AWS::ApiGatewayV2::Route"
	maxPathSegments = 100
)

// apiTypes can declare an integration of API Gateway's, themselves or in an OpenAPI document.
var apiTypes = []string{methodType, routeType, "AWS::ApiGateway::RestApi", "AWS::ApiGatewayV2::Api", "AWS::Serverless::Api", "AWS::Serverless::HttpApi"}

// An endpoint is a method and a path of an API that call Step Functions.
type endpoint struct {
	at                     *node
	property, method, path string
	settings               wire.WebhookSettings
	// err says why no webhook can do the same.
	err error
}

var webhookPath = regexp.MustCompile(`^(/[\w.-]+)*/?$`)

// addWebhook adds the webhook STACK/PATH. It needs a bearer secret unless the resource's Metadata says otherwise:
// an API that has no authorizer may still be private, or behind a resource policy.
func (r *resource) addWebhook(e endpoint) {
	switch {
	case e.method != "POST" && e.method != "ANY":
		e.err = errors.New("a webhook takes only POST")
	case !webhookPath.MatchString(e.path):
		e.err = errors.New("a webhook's path has no parameters")
	}
	if e.err != nil {
		r.skipProperty(e.at, e.property, e.err.Error())
		return
	}
	declared := r.allow(r.resolve(r.declaration.Get("Metadata").Get("StepsteadWebhook")), "Auth", "SignatureHeader", "IdempotencyHeader")
	e.settings.Auth = wire.WebhookAuth(r.oneOf(declared.Get("Auth"), string(wire.Bearer), string(wire.HMAC), string(wire.Public)))
	e.settings.SignatureHeader, e.settings.IdempotencyHeader = r.text(declared.Get("SignatureHeader")), r.text(declared.Get("IdempotencyHeader"))
	name := r.name + strings.TrimSuffix(e.path, "/")
	r.addToStack(&Trigger{
		Resource: Resource{r.prefix + r.id, e.at.Position}, Kind: wire.KindWebhook, Name: name, ARN: r.fill(regional("states", "webhook:{name}"), name),
		Enabled: true, Webhook: e.settings, Retain: r.isRetained(),
	})
}

func (r *resource) addWebhooks() {
	for _, e := range r.endpoints() {
		r.addWebhook(e)
	}
}

func (r *resource) endpoints() []endpoint {
	switch r.kind {
	case methodType:
		return r.methodEndpoints()
	case routeType:
		return r.routeEndpoints()
	default:
		return r.openAPIEndpoints()
	}
}

var statesAction = regexp.MustCompile(`:states:action/(\w+)$`)

// actionOf returns the operation of Step Functions that an integration's URI names, if any. Other URIs need no values.
func (r *resource) actionOf(uri *node) (action string) {
	r.attempt(func() {
		if groups := statesAction.FindStringSubmatch(textOf(r.resolve(uri))); groups != nil {
			action = groups[1]
		}
	})
	return action
}

// mapped reads an integration of a REST API, whose mapping templates say what it does.
func (r *resource) mapped(e endpoint, action string, requestTemplates, responseTemplates *node) endpoint {
	// API Gateway fills these in itself when it imports an OpenAPI document.
	variables := strings.NewReplacer("${AWS::Partition}", r.partition, "${AWS::Region}", r.region, "${AWS::AccountId}", r.account)
	forJSON := func(templates *node) string {
		return variables.Replace(r.text(r.resolve(r.choose(templates).Get("application/json"))))
	}
	read := func() {
		if e.settings.Response, e.err = gateway.Response(action, forJSON(responseTemplates)); e.err == nil {
			e.settings.MachineARN, e.err = gateway.Machine(forJSON(requestTemplates))
		}
	}
	if r.attempt(read); e.err == nil { // only templates that can be served need their values
		read()
	}
	return e
}

// parameterized reads an integration of an HTTP API, whose parameters are those of the operation.
func (r *resource) parameterized(e endpoint, action string, parameters *node) endpoint {
	parameters = r.resolve(parameters)
	e.settings.MachineARN = r.text(parameters.Get("StateMachineArn"))
	e.settings.Response, e.err = gateway.Response(action, "")
	input := strings.NewReplacer("{", "", "}", "").Replace(r.text(parameters.Get("Input")))
	if input != "$request.body" || len(parameters.Members()) != 2 || strings.Contains(e.settings.MachineARN, "$") {
		e.err = cmp.Or(e.err, errors.New("its parameters are not just a fixed StateMachineArn, and $request.body as the Input"))
	}
	return e
}

func (r *resource) methodEndpoints() []endpoint {
	action := r.actionOf(r.property("Integration.Uri"))
	if action == "" {
		return nil
	}
	e := endpoint{at: r.key, property: "Integration", method: strings.ToUpper(r.setting("HttpMethod"))}
	part := r.target(r.property("ResourceId"))
	for i := 0; i < maxPathSegments && part != nil && part.kind == "AWS::ApiGateway::Resource"; i++ {
		e.path, part = "/"+part.setting("PathPart")+e.path, r.target(part.property("ParentId"))
	}
	var templates *node
	for _, response := range r.elements(r.property("Integration.IntegrationResponses")) {
		if response = r.choose(response); textOf(response.Get("StatusCode")) == "200" {
			templates = response.Get("ResponseTemplates")
		}
	}
	return []endpoint{r.mapped(e, action, r.property("Integration.RequestTemplates"), templates)}
}

func (r *resource) routeEndpoints() []endpoint {
	integration := r.referredTo(r.property("Target"), "AWS::ApiGatewayV2::Integration")
	if integration == nil {
		return nil
	}
	e := endpoint{at: r.key, property: "Target"}
	if action, ok := strings.CutPrefix(integration.setting("IntegrationSubtype"), "StepFunctions-"); ok {
		e.method, e.path, _ = strings.Cut(strings.Replace(r.setting("RouteKey"), "$default", "ANY /", 1), " ")
		return []endpoint{r.parameterized(e, action, integration.property("RequestParameters"))}
	} else if r.actionOf(integration.property("IntegrationUri")) != "" { // a WebSocket's, which has no method
		return []endpoint{e}
	}
	return nil
}

func (r *resource) openAPIEndpoints() (endpoints []endpoint) {
	document := cmp.Or(r.property("DefinitionBody"), r.property("Body"))
	if path, isLocal := r.localPath(r.key, textOf(r.property("DefinitionUri"))); isLocal {
		var err error
		if document, err = r.read(path); err != nil {
			r.failWith(err)
		}
	}
	for _, path := range r.choose(document.Get("paths")).Members() {
		for _, method := range r.choose(path.Value).Members() {
			integration := r.choose(r.choose(method.Value).Get("x-amazon-apigateway-integration"))
			e := endpoint{at: method.Key, path: path.Key.Text, method: strings.ToUpper(strings.Replace(method.Key.Text, "x-amazon-apigateway-any-method", "any", 1))}
			e.property = e.method + " " + e.path
			if action, ok := strings.CutPrefix(textOf(integration.Get("integrationSubtype")), "StepFunctions-"); ok {
				endpoints = append(endpoints, r.parameterized(e, action, integration.Get("requestParameters")))
			} else if action := r.actionOf(integration.Get("uri")); action != "" {
				var templates *node
				for _, response := range integration.Get("responses").Members() {
					if textOf(response.Value.Get("statusCode")) == "200" {
						templates = response.Value.Get("responseTemplates")
					}
				}
				endpoints = append(endpoints, r.mapped(e, action, integration.Get("requestTemplates"), templates))
			}
		}
	}
	return endpoints
}

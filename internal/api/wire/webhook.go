package wire

// The operations on webhooks are Stepstead's own.
const (
	// PutWebhook creates a webhook or replaces its settings. It keeps the secret unless it is given another.
	PutWebhook      Operation[PutWebhookInput, Webhook]      = "Stepstead.PutWebhook"
	DescribeWebhook Operation[DescribeWebhookInput, Webhook] = "Stepstead.DescribeWebhook"
	ListWebhooks    Operation[ListWebhooksInput, Webhooks]   = "Stepstead.ListWebhooks"
	DeleteWebhook   Operation[WebhookName, Empty]            = "Stepstead.DeleteWebhook"
)

// WebhookSettings say what a POST to a webhook must carry, and what it does.
type WebhookSettings struct {
	// MachineARN names a machine, a version or an alias.
	MachineARN string          `json:"stateMachineArn" koanf:"machine"`
	Auth       WebhookAuth     `json:"auth,omitzero" koanf:"auth"`
	Response   WebhookResponse `json:"response,omitzero" koanf:"response"`
	// SignatureHeader is X-Hub-Signature-256, and IdempotencyHeader is Idempotency-Key, unless they are given.
	SignatureHeader   string `json:"signatureHeader,omitzero" koanf:"signature-header"`
	IdempotencyHeader string `json:"idempotencyHeader,omitzero" koanf:"idempotency-header"`
	// InputTemplate is like a pipe's, over the request's body, headers and query. Without it the input is the body.
	InputTemplate string `json:"inputTemplate,omitzero" koanf:"input-template"`
}

// A WebhookAuth is how a caller shows that it has the secret. The default is Bearer.
type WebhookAuth string

const (
	Bearer WebhookAuth = "bearer"
	HMAC   WebhookAuth = "hmac"
	Public WebhookAuth = "public"
)

// A WebhookResponse is what a caller gets. The default is WithStart. The others wait for an Express execution to end.
type WebhookResponse string

const (
	WithStart     WebhookResponse = "start"     // what StartExecution returns
	WithExecution WebhookResponse = "execution" // what StartSyncExecution returns
	WithOutput    WebhookResponse = "output"
)

// A WebhookName is one or more path segments, such as "shop/orders".
type WebhookName struct {
	Name string `json:"name"`
}

type PutWebhookInput struct {
	WebhookName
	WebhookSettings
	// Secret is generated if a new webhook is given none.
	Secret string `json:"secret,omitzero"`
	// Tags are added to those that the webhook has.
	Tags []Tag `json:"tags,omitzero"`
}

type DescribeWebhookInput struct {
	WebhookName
	RevealSecret bool `json:"revealSecret,omitzero"`
}

type Webhook struct {
	WebhookName
	WebhookSettings
	ARN string `json:"webhookArn"`
	// Path follows the API's address in the webhook's URL.
	Path    string `json:"path"`
	Enabled bool   `json:"enabled"`
	// Configured says that the webhook is from the settings file, which also has its secret.
	Configured bool   `json:"configured,omitzero"`
	Secret     string `json:"secret,omitzero"`
	Tags       []Tag  `json:"tags,omitzero"`
}

type ListWebhooksInput struct {
	NamePrefix string `json:"namePrefix,omitzero"`
	Page
}

type Webhooks struct {
	Webhooks  []Webhook `json:"webhooks"`
	NextToken string    `json:"nextToken,omitzero"`
}

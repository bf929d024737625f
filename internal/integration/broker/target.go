package broker

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/stepstead/stepstead/internal/integration/mapping"
	"github.com/stepstead/stepstead/internal/secret"
	"github.com/stepstead/stepstead/internal/task"
)

// A Target says where the messages of a queue or a topic go: to URL, or to one of the brokers.
type Target struct {
	URL     mapping.URL             `koanf:"url"`
	Headers map[string]secret.Value `koanf:"headers"`

	// Each of these has the URLs of a cluster's servers, with commas between them.
	NATS     string `koanf:"nats"`
	RabbitMQ string `koanf:"rabbitmq"`
	Kafka    string `koanf:"kafka"`
	// Destination is the broker's subject, queue, exchange or topic. It defaults to the name on AWS.
	Destination string `koanf:"destination"`

	Username string       `koanf:"username"`
	Password secret.Value `koanf:"password"`
	// CredentialsFile has a NATS user's JWT and key.
	CredentialsFile secret.File `koanf:"credentials-file"`
	// SASL is Kafka's mechanism. It defaults to scram-sha-512.
	SASL string `koanf:"sasl"`

	CAFile   secret.File `koanf:"ca-file"`
	CertFile secret.File `koanf:"cert-file"`
	KeyFile  secret.File `koanf:"key-file"`

	// Idempotent says that the consumers drop a message whose Idempotency-Key they have seen.
	Idempotent bool `koanf:"idempotent"`

	task.Limit `koanf:",squash"`
}

// destinationName has no white space and no wildcard of NATS.
var destinationName = regexp.MustCompile(`^[^\s{}*>]*$`)

// Validate reports the first thing wrong with t, naming its key.
func (t Target) Validate() error {
	given := slices.DeleteFunc([]string{string(t.URL), t.NATS, t.RabbitMQ, t.Kafka}, func(address string) bool { return address == "" })
	hasLogin := t.Username != "" || t.Password != secret.Value{}
	hasCertificates := t.CAFile != "" || t.CertFile != ""
	switch {
	case len(given) != 1:
		return errors.New("exactly one of url, nats, rabbitmq and kafka must be given")
	case t.URL == "" && len(t.Headers) > 0:
		return errors.New("headers go with url")
	case t.URL != "" && (t.Destination != "" || hasLogin || hasCertificates):
		return errors.New("destination, username, password and certificates go with a broker, not with url")
	case t.NATS == "" && t.CredentialsFile != "":
		return errors.New("credentials-file goes with nats")
	case t.SASL != "" && (t.Kafka == "" || !hasLogin):
		return errors.New("sasl goes with kafka and a username")
	case t.SASL != "" && saslMechanisms[t.SASL] == nil:
		return errors.New("sasl must be plain, scram-sha-256 or scram-sha-512")
	case hasLogin && !t.Password.IsSecret():
		return errors.New("password must be {env: NAME} or {file: PATH}")
	case hasLogin && t.Username == "" && t.NATS == "":
		return errors.New("password needs a username")
	case (t.CertFile == "") != (t.KeyFile == ""):
		return errors.New("cert-file and key-file go together")
	case !destinationName.MatchString(t.destination("x")):
		return errors.New("destination may have no space, wildcard or placeholder but " + mapping.Placeholder)
	case t.URL != "":
		if err := t.URL.Validate(); err != nil {
			return fmt.Errorf("url %w", err)
		}
		return nil
	case hasCertificates && !t.usesTLS():
		return errors.New("certificates need servers whose URLs begin with tls:// or amqps://")
	case t.NATS != "":
		return t.checkServers("nats", "nats", "tls")
	case t.RabbitMQ != "":
		return t.checkServers("rabbitmq", "amqp", "amqps")
	default:
		return t.checkServers("kafka", "kafka", "tls")
	}
}

func (t Target) checkServers(key, plainScheme, tlsScheme string) error {
	scheme := plainScheme
	if t.usesTLS() {
		scheme = tlsScheme
	}
	for _, server := range t.servers() {
		u, err := url.Parse(server)
		if err != nil || u.Scheme != scheme || u.Hostname() == "" || u.User != nil || u.RawQuery != "" {
			return fmt.Errorf("%s must be URLs that all begin with %s:// or all with %s://, without credentials or a query", key, plainScheme, tlsScheme)
		}
	}
	return nil
}

func (t Target) servers() []string {
	return strings.Split(strings.ReplaceAll(t.NATS+t.RabbitMQ+t.Kafka, " ", ""), ",")
}

func (t Target) usesTLS() bool {
	scheme, _, _ := strings.Cut(strings.ToLower(t.servers()[0]), ":")
	return scheme == "tls" || scheme == "amqps"
}

// destination returns the broker's name for a queue or a topic.
func (t Target) destination(name string) string {
	return strings.ReplaceAll(cmp.Or(t.Destination, mapping.Placeholder), mapping.Placeholder, name)
}

// describe says where a name's messages go. The noun is the broker's word for a destination.
func (t Target) describe(noun, name string) string {
	return fmt.Sprintf("%s %s at %s", noun, t.destination(name), strings.Join(t.servers(), ","))
}

// A login is read for each new connection, so that a rotated secret needs no restart.
type login struct {
	password string
	tls      *tls.Config // nil for none
}

func (t Target) login() (l login, err error) {
	if l.password, err = new(secret.Keeper).Read(t.Password); err != nil || !t.usesTLS() {
		return l, err
	}
	l.tls = &tls.Config{MinVersion: tls.VersionTLS12}
	if t.CAFile != "" {
		certificates, err := os.ReadFile(string(t.CAFile))
		if err != nil {
			return l, err
		}
		if l.tls.RootCAs = x509.NewCertPool(); !l.tls.RootCAs.AppendCertsFromPEM(certificates) {
			return l, fmt.Errorf("%s has no PEM certificate", t.CAFile)
		}
	}
	if t.CertFile != "" {
		l.tls.Certificates = make([]tls.Certificate, 1)
		l.tls.Certificates[0], err = tls.LoadX509KeyPair(string(t.CertFile), string(t.KeyFile))
	}
	return l, err
}

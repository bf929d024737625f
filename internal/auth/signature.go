package auth

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/aws/smithy-go/encoding/httpbinding"
)

const (
	algorithm  = "AWS4-HMAC-SHA256"
	terminator = "aws4_request"
	timeLayout = "20060102T150405Z"
	dayLayout  = "20060102"

	// maxSkew is how far a request's time may be from ours.
	maxSkew = 5 * time.Minute

	unrecognized = "The security token included in the request is invalid."
)

// A Fault is a kind of failure to authenticate. Its value is the code that AWS's JSON services give it.
type Fault string

const (
	Unsigned            Fault = "MissingAuthenticationTokenException"
	IncompleteSignature Fault = "IncompleteSignatureException"
	UnrecognizedClient  Fault = "UnrecognizedClientException"
	InvalidSignature    Fault = "InvalidSignatureException"
	ExpiredSession      Fault = "ExpiredTokenException"
)

// An Error refuses a request's signature, with a message for its sender.
type Error struct {
	Fault   Fault
	Message string
}

func (e *Error) Error() string { return e.Message }

func (f Fault) errorf(format string, args ...any) error {
	return &Error{f, fmt.Sprintf(format, args...)}
}

// A Credential is the key that a request says it was signed with, and for what.
type Credential struct{ KeyID, Day, Region, Service string }

// CredentialOf reads the Credential of an Authorization header. It verifies nothing.
func CredentialOf(authorization string) (Credential, error) {
	text := parameter(authorization, "Credential")
	if text == "" {
		return Credential{}, IncompleteSignature.errorf("Authorization header requires 'Credential' parameter.")
	}
	parts := strings.Split(text, "/")
	if len(parts) < 5 {
		return Credential{}, IncompleteSignature.errorf(
			"Credential must have exactly 5 slash-delimited elements, e.g. keyid/date/region/service/term")
	}
	id, scope := parts[:len(parts)-4], parts[len(parts)-4:] // a made-up id may have slashes of its own
	if scope[3] != terminator {
		return Credential{}, InvalidSignature.errorf("Credential should be scoped with a valid terminator: '%s'.", terminator)
	}
	return Credential{strings.Join(id, "/"), scope[0], scope[1], scope[2]}, nil
}

func (c Credential) scope() string {
	return c.Day + "/" + c.Region + "/" + c.Service + "/" + terminator
}

func parameter(authorization, name string) string {
	_, parameters, _ := strings.Cut(authorization, " ")
	for pair := range strings.FieldsFuncSeq(parameters, func(r rune) bool { return r == ',' || r == ' ' }) {
		if key, value, _ := strings.Cut(pair, "="); key == name {
			return value
		}
	}
	return ""
}

// A Signature is what a request's headers say about who signed it.
type Signature struct {
	Credential
	key           *key
	request       *http.Request
	signedAt      time.Time
	signedHeaders string
	signature     string
}

// ReadSignature checks all that can be checked of a signature without the request's body.
// Its error, like that of [Signature.Verify], is an [*Error], unless a session could not be opened for now.
func (k *Keys) ReadSignature(r *http.Request, service string, now time.Time) (Signature, error) {
	s, err := parseSignature(r)
	if err != nil {
		return s, err
	}
	s.key = k.find(s.KeyID)
	if token := r.Header.Get("X-Amz-Security-Token"); token != "" {
		ofSession, err := k.keyOfSession(r.Context(), s.KeyID, token, now)
		if s.key = cmp.Or(ofSession, s.key); err != nil {
			return s, err
		}
	}
	switch {
	case s.key == nil:
		return s, UnrecognizedClient.errorf(unrecognized)
	case s.Service != service:
		return s, InvalidSignature.errorf("Credential should be scoped to correct service: '%s'.", service)
	}
	return s, cmp.Or(s.checkTime(now.UTC()), s.checkHeaders())
}

// Claimant has the id and the name of the key that the request names, if there is such a key. It proves nothing, and has no permissions.
func (s *Signature) Claimant() Caller {
	if s.key == nil {
		return Caller{}
	}
	return Caller{KeyID: s.key.caller.KeyID, Grant: s.key.caller.Grant, Name: s.key.caller.Name}
}

func parseSignature(r *http.Request) (s Signature, err error) {
	authorization := r.Header.Get("Authorization")
	if authorization == "" {
		return s, Unsigned.errorf("Missing Authentication Token")
	}
	if !strings.HasPrefix(authorization, algorithm+" ") {
		return s, IncompleteSignature.errorf("Unsupported AWS 'algorithm'. Sign with %s.", algorithm)
	}
	s = Signature{request: r, signedHeaders: parameter(authorization, "SignedHeaders"), signature: parameter(authorization, "Signature")}
	if s.Credential, err = CredentialOf(authorization); err != nil {
		return s, err
	}
	switch {
	case s.signedHeaders == "":
		return s, IncompleteSignature.errorf("Authorization header requires 'SignedHeaders' parameter.")
	case s.signature == "":
		return s, IncompleteSignature.errorf("Authorization header requires 'Signature' parameter.")
	}
	if s.signedAt, err = time.Parse(timeLayout, cmp.Or(r.Header.Get("X-Amz-Date"), r.Header.Get("Date"))); err != nil {
		return s, IncompleteSignature.errorf(
			"Authorization header requires existence of either a 'X-Amz-Date' or a 'Date' header, in ISO-8601 'basic format'.")
	}
	return s, nil
}

func (s *Signature) checkTime(now time.Time) error {
	stamp := func(t time.Time) string { return t.Format(timeLayout) }
	switch earliest, latest := now.Add(-maxSkew), now.Add(maxSkew); {
	case s.signedAt.Before(earliest):
		return InvalidSignature.errorf("Signature expired: %s is now earlier than %s (%s - %.0f min.)",
			stamp(s.signedAt), stamp(earliest), stamp(now), maxSkew.Minutes())
	case s.signedAt.After(latest):
		return InvalidSignature.errorf("Signature not yet current: %s is still later than %s (%s + %.0f min.)",
			stamp(s.signedAt), stamp(latest), stamp(now), maxSkew.Minutes())
	case s.Day != s.signedAt.Format(dayLayout):
		return InvalidSignature.errorf("Date in Credential scope does not match YYYYMMDD from ISO-8601 version of date from HTTP.")
	default:
		return nil
	}
}

func (s *Signature) checkHeaders() error {
	var last string
	var hasHost, hasTarget bool
	for name := range strings.SplitSeq(s.signedHeaders, ";") {
		// Naming a long header many times would make a short request costly to verify.
		if name <= last || name != strings.ToLower(name) {
			return IncompleteSignature.errorf("'SignedHeaders' must be in lower case and in order, each named once.")
		}
		if len(headerValues(s.request, name)) == 0 {
			return InvalidSignature.errorf("'%.64s' is named as a 'SignedHeader', but it does not exist in the HTTP request.", name)
		}
		last, hasHost, hasTarget = name, hasHost || name == "host", hasTarget || name == "x-amz-target"
	}
	switch {
	case !hasHost:
		return IncompleteSignature.errorf("'Host' or ':authority' must be a 'SignedHeader' in the AWS Authorization.")
	// Otherwise whoever saw a machine being described could have it deleted: the bodies are the same.
	case !hasTarget && len(s.request.Header.Values("X-Amz-Target")) > 0:
		return IncompleteSignature.errorf("'X-Amz-Target' must be a 'SignedHeader' in the AWS Authorization.")
	default:
		return nil
	}
}

// Verify returns the key's owner if the key did sign the request with this body.
func (s *Signature) Verify(body []byte) (Caller, error) {
	scope := s.scope()
	signingKey, cached := s.key.signingKeys.Get(scope)
	if !cached {
		signingKey = []byte("AWS4" + s.key.secret)
		for _, part := range []string{s.Day, s.Region, s.Service, terminator} {
			signingKey = sign(signingKey, part)
		}
	}
	signed := algorithm + "\n" + s.signedAt.Format(timeLayout) + "\n" + scope + "\n" + digest(s.canonicalRequest(body))
	if !hmac.Equal(hex.AppendEncode(nil, sign(signingKey, signed)), []byte(s.signature)) {
		return Caller{}, InvalidSignature.errorf("The request signature we calculated does not match the signature you provided. " +
			"Check your AWS Secret Access Key and signing method. Consult the service documentation for details.")
	}
	if !cached {
		s.key.signingKeys.Add(scope, signingKey) // only now, so that a bad signature cannot evict a cached key
	}
	return s.key.caller, nil
}

func (s *Signature) canonicalRequest(body []byte) []byte {
	r := s.request
	text := make([]byte, 0, 2048)
	// The path is escaped a second time, as for every service but S3.
	text = fmt.Appendf(text, "%s\n%s\n%s\n", r.Method, httpbinding.EscapePath(cmp.Or(r.URL.EscapedPath(), "/"), false), canonicalQuery(r.URL))
	for name := range strings.SplitSeq(s.signedHeaders, ";") {
		text = append(text, name...)
		separator := byte(':')
		for _, value := range headerValues(r, name) {
			text = append(append(text, separator), squeezeBlanks(value)...)
			separator = ','
		}
		text = append(text, '\n')
	}
	return fmt.Appendf(text, "\n%s\n%s", s.signedHeaders, digest(body))
}

func squeezeBlanks(value string) string {
	if !strings.Contains(value, " ") && !strings.Contains(value, "\t") { // as in a session token, which is long
		return value
	}
	return strings.Join(strings.FieldsFunc(value, isBlank), " ")
}

func isBlank(r rune) bool { return r == ' ' || r == '\t' }

// headerValues also knows the headers that net/http takes out of a request's Header.
func headerValues(r *http.Request, name string) []string {
	switch name {
	case "host":
		return []string{r.Host}
	case "transfer-encoding":
		return r.TransferEncoding
	default:
		return r.Header.Values(name)
	}
}

func canonicalQuery(u *url.URL) string {
	var pairs [][]string
	for name, values := range u.Query() {
		for _, value := range values {
			pairs = append(pairs, []string{httpbinding.EscapePath(name, true), httpbinding.EscapePath(value, true)})
		}
	}
	slices.SortFunc(pairs, slices.Compare)
	joined := make([]string, len(pairs))
	for i, pair := range pairs {
		joined[i] = strings.Join(pair, "=")
	}
	return strings.Join(joined, "&")
}

func sign(key []byte, text string) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

package api

import (
	"cmp"
	"context"
	"encoding/xml"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/stepstead/stepstead/asl/arn"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/auth"
)

// Stepstead answers two of STS's actions. Terraform's provider begins with GetCallerIdentity, and
// AssumeRoleWithWebIdentity gives credentials for a token (webidentity.go).

// maxSTSRequestBytes fits the longest token, however it is escaped.
const maxSTSRequestBytes = 64 << 10

var stsProtocol = &protocol{signingName: "sts", contentType: "text/xml", encode: writeXML, show: showAsSTS}

var stsRoute = route{name: "GetCallerIdentity", protocol: stsProtocol, run: answerSTS}

func writeXML(w io.Writer, v any) error { return xml.NewEncoder(w).Encode(v) }

func isForSTS(r *http.Request) bool {
	return r.Header.Get(targetHeader) == "" &&
		(strings.HasPrefix(r.Header.Get("Content-Type"), "application/x-www-form-urlencoded") || r.URL.Query().Has("Action"))
}

func answerSTS(ctx context.Context, c *call, body []byte) (any, error) {
	form, _ := url.ParseQuery(string(body) + "&" + c.request.URL.RawQuery) // what is malformed is then missing
	switch action := form.Get("Action"); {
	case action == assumeRoleAction:
		return c.assumeRoleWithWebIdentity(ctx, form)
	case c.account == "":
		return nil, errNoCaller
	case action == "GetCallerIdentity":
		return c.getCallerIdentity(), nil
	default:
		return nil, refuse("InvalidAction", "This is a Step Functions endpoint. Of STS it has only GetCallerIdentity and "+assumeRoleAction+".")
	}
}

type callerIdentity struct {
	XMLName   xml.Name `xml:"https://sts.amazonaws.com/doc/2011-06-15/ GetCallerIdentityResponse"`
	ARN       string   `xml:"GetCallerIdentityResult>Arn"`
	UserID    string   `xml:"GetCallerIdentityResult>UserId"`
	Account   string   `xml:"GetCallerIdentityResult>Account"`
	RequestID string   `xml:"ResponseMetadata>RequestId"`
}

// getCallerIdentity needs no permission, as on AWS. An open server's caller is the root user, as it may do anything.
func (c *call) getCallerIdentity() callerIdentity {
	if grant := c.caller.Grant; grant != nil {
		return callerIdentity{ARN: grant.AssumedRoleARN(), UserID: assumedRoleID(grant), Account: c.account, RequestID: c.id}
	}
	root := arn.ARN{Partition: c.partition, Service: "iam", Account: c.account, Resource: "root"}.String()
	return callerIdentity{ARN: cmp.Or(c.caller.ARN, root), UserID: cmp.Or(c.caller.Name, c.account), Account: c.account, RequestID: c.id}
}

type stsError struct {
	XMLName   xml.Name `xml:"https://sts.amazonaws.com/doc/2011-06-15/ ErrorResponse"`
	Code      string   `xml:"Error>Code"`
	Message   string   `xml:"Error>Message"`
	RequestID string   `xml:"RequestId"`
}

func showAsSTS(refusal *wire.Error, requestID string) (shown any, status int) {
	code, status := refusal.Code, refusal.Status
	switch auth.Fault(code) {
	case auth.Unsigned:
		code, status = "MissingAuthenticationToken", http.StatusForbidden
	case auth.UnrecognizedClient:
		code, status = "InvalidClientTokenId", http.StatusForbidden
	case auth.InvalidSignature:
		code, status = "SignatureDoesNotMatch", http.StatusForbidden
	case auth.IncompleteSignature:
		code = "IncompleteSignature"
	case auth.ExpiredSession:
		code, status = "ExpiredToken", http.StatusForbidden
	case accessDenied:
		code = "AccessDenied"
	case expiredIdentityToken:
		code = "ExpiredTokenException"
	}
	return stsError{Code: code, Message: refusal.Message, RequestID: requestID}, status
}

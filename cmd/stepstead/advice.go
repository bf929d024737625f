package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"

	"github.com/stepstead/stepstead/internal/api/client"
	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/service/config"
)

// report writes an error and, if that is known, what to do next.
func report(terminal client.Terminal, prefix string, err error) {
	for line := range strings.SplitSeq(prefix+err.Error(), "\n") {
		fmt.Fprintln(terminal, client.Printable(line))
	}
	if next := advice(err); next != "" {
		fmt.Fprintln(terminal, terminal.Paint(client.Yellow, next))
	}
}

// An advised error comes with its own advice.
type advised struct {
	error
	advice string
}

func (a advised) Unwrap() error { return a.error }

const giveKey = "Put a key from the server's --access-keys file in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, " +
	"with no AWS_SESSION_TOKEN, or in the profile that AWS_PROFILE names. Or sign in with `stepstead login`."

var refusalAdvice = map[string]string{
	client.UnknownKey:           giveKey,
	"InvalidSignatureException": "Check the access key's secret, and this machine's clock.",
	"AccessDeniedException":     "The key's policy, in the server's --access-keys file, must allow this, and its account must be the one in the ARN.",
	"ExecutionDoesNotExist":     "`stepstead executions` lists those that this server has.",
	"StateMachineDoesNotExist":  "Each region has its own machines: check --region.",
	"StateMachineAlreadyExists": "Choose another --name, or give none.",
	"InvalidArn":                "`stepstead executions` shows executions' ARNs.",
	"UnknownOperationException": "The server must be a Stepstead of this release or a later one: check --endpoint.",
}

func advice(err error) string {
	if a, ok := errors.AsType[advised](err); ok {
		return a.advice
	}
	if refusal, ok := errors.AsType[*wire.Error](err); ok {
		return refusalAdvice[refusal.Code]
	}
	switch {
	case errors.Is(err, client.ErrNoKey):
		return giveKey
	case errors.As(err, new(*tls.CertificateVerificationError)) && errors.As(err, new(*client.EndpointError)):
		return "Call the server by a name in its certificate, and give its authority's PEM file in AWS_CA_BUNDLE."
	case errors.Is(err, syscall.ECONNREFUSED) && errors.As(err, new(*client.EndpointError)):
		return "Nothing listens there. Start `stepstead dev`, or give the server's address with --endpoint or AWS_ENDPOINT_URL_SFN."
	case errors.As(err, new(*client.EndpointError)):
		return "--endpoint takes the API's own scheme, host and port, as in http://127.0.0.1:8083. So does AWS_ENDPOINT_URL_SFN."
	default:
		return ""
	}
}

// adviseOnPorts names the flag of an address that is in use.
func adviseOnPorts(err error, settings *config.Config) error {
	failure, ok := errors.AsType[*net.OpError](err)
	if !ok || !errors.Is(err, syscall.EADDRINUSE) {
		return err
	}
	_, port, _ := net.SplitHostPort(failure.Addr.String())
	for flag, address := range map[config.Setting]string{
		config.Listen: settings.Listen, config.TemporalListen: settings.TemporalListen,
		config.UIListen: settings.UIListen, config.MetricsListen: settings.MetricsListen,
	} {
		if strings.HasSuffix(address, ":"+port) {
			return advised{err, fmt.Sprintf("Stop the program that has port %s, or choose another with --%s; 127.0.0.1:0 picks a free one.", port, flag)}
		}
	}
	return err
}

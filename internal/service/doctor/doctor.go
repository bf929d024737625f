// Package doctor checks what serve and worker depend on, and says how to mend it.
package doctor

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.uber.org/zap"

	"github.com/stepstead/stepstead/codec"
	"github.com/stepstead/stepstead/internal/integration/awsclient"
	"github.com/stepstead/stepstead/internal/service"
	"github.com/stepstead/stepstead/internal/service/config"
	"github.com/stepstead/stepstead/internal/service/telemetry"
	"github.com/stepstead/stepstead/internal/store"
)

const checkTimeout = 15 * time.Second

// An examination passes the results of earlier checks to later ones.
type examination struct {
	settings       *config.Config
	keyring        *codec.Keyring // nil if the key cannot be used
	installation   string
	traced         string // the ARN of a machine that has tracing enabled
	lacksFormerKey bool
	temporal       client.Client
	namespace      *workflowservice.DescribeNamespaceResponse
	restarts       []store.Restart
}

// Examine makes every check.
func Examine(ctx context.Context, settings *config.Config) (report Report) {
	e := &examination{settings: settings}
	for _, check := range []struct {
		name string
		make func(context.Context) Finding
	}{
		{"key", e.checkKey},
		{"store", e.checkStore},
		{"restarts", e.checkRestarts},
		{"namespace", e.checkNamespace},
		{"retention", e.checkRetention},
		{"attributes", e.checkSearchAttributes},
		{"workers", e.checkWorkers},
		{"tracing", e.checkTracing},
		{"settings", e.checkSettings},
		{"calls", e.checkCalls},
		{"brokers", e.checkBrokers},
		{"data", func(brief context.Context) Finding { return e.checkData(ctx, brief) }},
	} {
		ctx, cancel := context.WithTimeout(ctx, checkTimeout)
		finding := check.make(ctx)
		cancel()
		finding.Check = check.name
		report.Findings = append(report.Findings, finding)
	}
	if e.temporal != nil {
		e.temporal.Close()
	}
	if e.keyring != nil {
		e.keyring.Close()
	}
	return report
}

func (e *examination) checkKey(ctx context.Context) Finding {
	keyring, err := service.OpenKeyring(ctx, e.settings, awsclient.ConfigOptions{}, zap.NewNop())
	if err == nil {
		e.keyring = keyring
		return passed("the key can seal")
	}
	inCloud := func(url string) bool { return !strings.HasPrefix(url, "hashivault:") }
	switch {
	case errors.Is(err, codec.ErrNoKey):
		return failed(err, "Give every serve and worker the same key. If this installation has run before, use the key that it had.")
	case errors.As(err, new(*codec.KeyError)) && slices.ContainsFunc(e.settings.Encryption.URLs, inCloud):
		return skipped("a cloud's key may need credentials from a metadata service, which only serve and worker ask: " + err.Error())
	default:
		return failed(err, "See that key-file is there and readable, and that each of key-urls can be reached with this process's credentials.")
	}
}

func (e *examination) checkStore(ctx context.Context) Finding {
	database, err := e.settings.Database()
	if err != nil {
		return failed(err, "Set "+config.DatabaseURL.Variable()+" to postgres://USER:PASSWORD@HOST/DATABASE.")
	}
	survey, err := store.Inspect(ctx, database, e.keyring)
	switch {
	case errors.As(err, new(*store.SchemaTooOldError)):
		return failed(err, "Run `stepstead migrate`.")
	case errors.As(err, new(*store.SchemaTooNewError)):
		return failed(err, "Run the release that last migrated this database, or a later one.")
	case errors.Is(err, store.ErrSharedSessions):
		return failed(err, "Give the URL of PostgreSQL itself, or of a pool in session mode.")
	case errors.Is(err, store.ErrCopied):
		return failed(err, "Run `stepstead restored --help`, which lists the cases.")
	case errors.As(err, new(*store.KeyMismatchError)):
		return failed(err, "To change keys, keep the old one listed: docs/guides/encryption.md has the steps.")
	case errors.As(err, new(*codec.KeyError)):
		return failed(err, "See that each of key-urls can be reached with this process's credentials.")
	case err != nil:
		return failed(err, "See that PostgreSQL is up and is the primary, and check the URL's host, user, password and database.")
	}
	e.installation, e.traced, e.lacksFormerKey = survey.Installation, survey.TracedMachine, len(survey.DroppedKeys) > 0
	e.restarts = survey.Restarts
	return passed("installation %s, with a schema that this release can use", e.installation)
}

func (e *examination) checkTracing(context.Context) Finding {
	switch {
	case telemetry.HasCollector():
		return passed("a collector is set")
	case e.installation == "" || e.keyring == nil:
		return skipped("no collector is set; finding the machines that need one takes the store and the key")
	case e.traced == "":
		return passed("no collector is set, and no state machine has tracing enabled")
	}
	return Finding{
		Status: Warning, Detail: "no collector is set, so nothing is traced, although tracing is enabled for " + e.traced,
		Remedy: "Set OTEL_EXPORTER_OTLP_ENDPOINT for every serve and worker, without OTEL_SDK_DISABLED or OTEL_TRACES_EXPORTER=none.",
	}
}

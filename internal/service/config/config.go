// Package config gathers Stepstead's settings.
//
// Each [Setting] has one name. It is the flag --data-dir, the variable
// STEPSTEAD_DATA_DIR and the key data-dir in the YAML file that --config names,
// and the first of those that is given wins. Only the file can hold structured
// settings, such as roles, connections and functions.
//
// A command calls [Register] with the settings that it takes, and [Load] when it runs.
package config

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"go.uber.org/zap/zapcore"

	"github.com/stepstead/stepstead/internal/api"
	"github.com/stepstead/stepstead/internal/auth"
	"github.com/stepstead/stepstead/internal/integration"
	"github.com/stepstead/stepstead/internal/integration/broker"
	"github.com/stepstead/stepstead/internal/integration/function"
	"github.com/stepstead/stepstead/internal/integration/httptask"
	"github.com/stepstead/stepstead/internal/integration/mapping"
	"github.com/stepstead/stepstead/internal/service/codecendpoint"
	"github.com/stepstead/stepstead/internal/trigger"
)

// Config holds every setting, whether or not the command has a flag for it.
type Config struct {
	Listen         string `koanf:"listen"`
	TemporalListen string `koanf:"temporal-listen"`
	UIListen       string `koanf:"ui-listen"` // empty for no Web UI
	DataDir        string `koanf:"data-dir"`
	MetricsListen  string `koanf:"metrics-listen"` // empty for none

	AccessKeys     string       `koanf:"access-keys"`
	InsecureNoAuth bool         `koanf:"insecure-no-auth"`
	TLSCertFile    string       `koanf:"tls-cert-file"`
	TLSKeyFile     string       `koanf:"tls-key-file"`
	TrustedProxies auth.Proxies `koanf:"trusted-proxies"`

	KeyFile       string               `koanf:"key-file"` // see Keys
	Encryption    Encryption           `koanf:"encryption"`
	CodecEndpoint codecendpoint.Config `koanf:"codec-endpoint"`

	DatabaseURL        string `koanf:"database-url"`
	DatabaseURLFile    string `koanf:"database-url-file"`
	TemporalAPIKeyFile string `koanf:"temporal-api-key-file"`
	TemporalUIURL      string `koanf:"temporal-ui-url"`
	ConsoleURL         string `koanf:"console-url"`
	SearchAttributes   bool   `koanf:"search-attributes"`
	DeploymentName     string `koanf:"deployment-name"`
	BuildID            string `koanf:"build-id"`

	Account            string        `koanf:"account"`
	Retention          Period        `koanf:"retention"` // zero unless given
	MockConfig         string        `koanf:"mock-config"`
	ExpressConcurrency int           `koanf:"express-concurrency"`
	MaxCalls           int           `koanf:"max-calls"`
	MaxBacklog         int           `koanf:"max-backlog"`
	MaxPayloadSize     ByteSize      `koanf:"max-payload-size"`
	MaxHistoryEvents   EventLimit    `koanf:"max-history-events"`
	ShutdownGrace      time.Duration `koanf:"shutdown-grace"`
	ExecutionLog       string        `koanf:"execution-log"`
	LogLevel           zapcore.Level `koanf:"log-level"`

	Endpoint string `koanf:"endpoint"`
	Region   string `koanf:"region"` // empty leaves it to AWS's own settings

	AssumeExecutionRole bool   `koanf:"assume-execution-role"`
	Events              string `koanf:"events"`

	Roles       integration.Roles                    `koanf:"roles"`
	Connections map[string]httptask.Connection       `koanf:"connections"`
	Functions   mapping.Table[function.Target]       `koanf:"functions"`
	Machines    mapping.Table[function.Target]       `koanf:"machines"`
	Nexus       map[string]trigger.EndpointSettings  `koanf:"nexus"`
	Queues      mapping.Table[broker.Target]         `koanf:"queues"`
	Topics      mapping.Table[broker.Target]         `koanf:"topics"`
	Webhooks    map[string]api.ConfiguredWebhook     `koanf:"webhooks"`
	Jobs        mapping.Table[integration.JobTarget] `koanf:"jobs"`
	Services    integration.Services                 `koanf:"services"`
	AWS         string                               `koanf:"aws"` // see NoAWS
	// SectionDigests is for [Config.Digests].
	SectionDigests map[Setting]string `koanf:"-"`
}

// A Setting is the name of a flag, a variable and a key.
type Setting string

// The settings.
const (
	Listen              Setting = "listen"
	TemporalListen      Setting = "temporal-listen"
	UIListen            Setting = "ui-listen"
	DataDir             Setting = "data-dir"
	MetricsListen       Setting = "metrics-listen"
	AccessKeys          Setting = "access-keys"
	InsecureNoAuth      Setting = "insecure-no-auth"
	TLSCertFile         Setting = "tls-cert-file"
	TLSKeyFile          Setting = "tls-key-file"
	TrustedProxies      Setting = "trusted-proxies"
	KeyFile             Setting = "key-file"
	DatabaseURL         Setting = "database-url"
	DatabaseURLFile     Setting = "database-url-file"
	TemporalAPIKeyFile  Setting = "temporal-api-key-file"
	TemporalUIURL       Setting = "temporal-ui-url"
	ConsoleURL          Setting = "console-url"
	SearchAttributes    Setting = "search-attributes"
	DeploymentName      Setting = "deployment-name"
	BuildID             Setting = "build-id"
	Account             Setting = "account"
	Retention           Setting = "retention"
	MockConfig          Setting = "mock-config"
	ExpressConcurrency  Setting = "express-concurrency"
	MaxCalls            Setting = "max-calls"
	MaxBacklog          Setting = "max-backlog"
	MaxPayloadSize      Setting = "max-payload-size"
	MaxHistoryEvents    Setting = "max-history-events"
	ShutdownGrace       Setting = "shutdown-grace"
	AssumeExecutionRole Setting = "assume-execution-role"
	Events              Setting = "events"
	LogLevel            Setting = "log-level"
	ExecutionLog        Setting = "execution-log"
	Endpoint            Setting = "endpoint"
	Region              Setting = "region"

	// configFile is the one setting that is not a key.
	configFile Setting = "config"
)

var settings = map[Setting]struct {
	initial, usage   string
	isPath, isSwitch bool
}{
	Listen:              {initial: "127.0.0.1:8083", usage: "`address` of the Step Functions API; port 0 picks a free one"},
	TemporalListen:      {initial: "127.0.0.1:7233", usage: "`address` of the embedded Temporal server"},
	UIListen:            {initial: "127.0.0.1:8233", usage: "`address` of Temporal's Web UI; empty for none"},
	DataDir:             {initial: ".stepstead", usage: "`directory` that keeps machines and executions", isPath: true},
	MetricsListen:       {usage: "`address` of /metrics, /healthz and /readyz (default none)"},
	AccessKeys:          {usage: "`file` of the access keys that requests must be signed with", isPath: true},
	InsecureNoAuth:      {initial: "false", usage: "with no access keys, let anyone who can reach the API do anything", isSwitch: true},
	TLSCertFile:         {usage: "PEM `file` of the API's certificate chain", isPath: true},
	TLSKeyFile:          {usage: "PEM `file` of the API's private key", isPath: true},
	TrustedProxies:      {usage: "`networks` of the proxies whose X-Forwarded-For and X-Forwarded-Proto are believed, with commas (default none)"},
	KeyFile:             {usage: "`file` of the keys that encrypt executions' data", isPath: true},
	DatabaseURL:         {usage: "PostgreSQL `URL`; give one with a password as a variable or in a file"},
	DatabaseURLFile:     {usage: "`file` that holds the PostgreSQL URL", isPath: true},
	TemporalAPIKeyFile:  {usage: "`file` that holds Temporal's API key, read for each request", isPath: true},
	TemporalUIURL:       {usage: "`URL` of Temporal's Web UI, for the console to link to"},
	ConsoleURL:          {usage: "`URL` of the console as people open it, for Temporal's Web UI to link to"},
	SearchAttributes:    {initial: "false", usage: "give workflows Temporal search attributes for their machine, status and state", isSwitch: true},
	DeploymentName:      {usage: "`name` of the Temporal Worker Deployment; with build-id, it turns versioning on"},
	BuildID:             {usage: "`id` of this build in the Worker Deployment"},
	Account:             {initial: "123456789012", usage: "AWS account `id` of callers that have no access key"},
	Retention:           {usage: "`duration` for which a closed execution is kept, such as 30d or 12h (default the stored one, at first 90d)"},
	MockConfig:          {usage: "mock `file` in the format of Step Functions Local", isPath: true},
	ExpressConcurrency:  {initial: "1000", usage: "largest `number` of Express executions that run at once"},
	MaxCalls:            {initial: "12500", usage: "largest `number` of calls that one worker has in flight, of which one machine may have 81%"},
	MaxBacklog:          {initial: "10000", usage: "`number` of Standard executions that may await a worker before starts are throttled"},
	MaxPayloadSize:      {initial: "256KiB", usage: "largest `size` of an input, an output or a result, up to 16MiB"},
	MaxHistoryEvents:    {initial: "25000", usage: "largest `number` of events in an execution's history, or unlimited"},
	ShutdownGrace:       {initial: "30s", usage: "`duration` for which work in hand may go on after a signal to stop"},
	AssumeExecutionRole: {initial: "false", usage: "call AWS as each execution's role, and not as this process", isSwitch: true},
	Events:              {initial: "aws", usage: "`where` tasks' calls to EventBridge and Scheduler go: aws or stepstead"},
	LogLevel:            {initial: "info", usage: "least `level` to log: debug, info, warn or error"},
	ExecutionLog:        {usage: "`file` for the records of machines' own logging, with their data; or /dev/stdout", isPath: true},
	Endpoint:            {usage: "`URL` of the Step Functions API to call"},
	Region:              {usage: "AWS `region` to sign requests for"},
}

// Variable returns the name of the setting's environment variable.
func (s Setting) Variable() string {
	return "STEPSTEAD_" + strings.ToUpper(strings.ReplaceAll(string(s), "-", "_"))
}

// Register adds --config and a flag for each of wanted.
func Register(flags *pflag.FlagSet, wanted ...Setting) {
	flags.String(string(configFile), "", "YAML `file` of settings, roles, connections and functions")
	for _, s := range wanted {
		if settings[s].isSwitch {
			flags.Bool(string(s), false, settings[s].usage)
		} else {
			flags.String(string(s), settings[s].initial, settings[s].usage)
		}
	}
}

// SetDefault gives a setting that was registered a default of the command's own.
func SetDefault(flags *pflag.FlagSet, s Setting, initial string) {
	flags.Lookup(string(s)).DefValue = initial
}

// OwnsEvents reports whether Stepstead itself answers tasks' calls to EventBridge and Scheduler.
func (c *Config) OwnsEvents() bool { return c.Events == "stepstead" || c.NoAWS() }

// backlogCeiling keeps max-backlog from overflowing when the API multiplies it.
const backlogCeiling = 1_000_000_000

const callsCeiling = 1_000_000

var (
	accountID  = regexp.MustCompile(`^\d{12}$`)
	regionName = regexp.MustCompile(`^[a-z0-9-]*$`)
	// This is what EventBridge accepts.
	connectionName = regexp.MustCompile(`^[\w.-]{1,64}$`)
)

// validate returns a line for each bad value, beginning with its key.
func (c *Config) validate() (problems []string) {
	require := func(ok bool, s Setting, want string) {
		if !ok {
			problems = append(problems, fmt.Sprintf("%s: must be %s", s, want))
		}
	}
	const address = "a host and a port, such as 127.0.0.1:8083"
	require(isAddress(c.Listen), Listen, address)
	require(isAddress(c.TemporalListen), TemporalListen, address)
	require(c.UIListen == "" || isAddress(c.UIListen), UIListen, address)
	require(c.MetricsListen == "" || isAddress(c.MetricsListen), MetricsListen, address)
	require(!strings.Contains(c.DeploymentName, "."), DeploymentName, "a name with no dot")
	require(c.MaxPayloadSize >= leastPayloadSize && c.MaxPayloadSize <= mostPayloadSize, MaxPayloadSize, "from 256KiB to 16MiB")
	require(c.Events == "aws" || c.Events == "stepstead", Events, "aws or stepstead")
	require(c.ShutdownGrace > 0, ShutdownGrace, "positive")
	require(c.DataDir != "", DataDir, "a directory")
	require(c.Account == "" || accountID.MatchString(c.Account), Account, "12 digits")
	require(c.ExpressConcurrency > 0, ExpressConcurrency, "positive")
	require(c.MaxCalls > 0 && c.MaxCalls <= callsCeiling, MaxCalls, "from 1 to 1000000")
	require(c.MaxBacklog > 0 && c.MaxBacklog <= backlogCeiling, MaxBacklog, "from 1 to 1000000000")
	require(c.Endpoint == "" || isEndpoint(c.Endpoint), Endpoint, "a URL such as http://127.0.0.1:8083")
	require(c.TemporalUIURL == "" || isEndpoint(c.TemporalUIURL), TemporalUIURL, "a URL such as https://temporal.example.com")
	require(c.ConsoleURL == "" || isEndpoint(c.ConsoleURL), ConsoleURL, "a URL such as https://stepstead.example.com/console")
	require(regionName.MatchString(c.Region), Region, "a region such as us-east-1")
	require(c.AWS == "" || c.NoAWS(), AWS, "none, or left out")
	include := func(prefix string, err error) {
		if err != nil {
			problems = append(problems, prefix+err.Error())
		}
	}
	include("", c.Roles.Validate())
	require(c.Encryption.VaultToken.Plain == "", "encryption: vault-token", "{env: NAME} or {file: PATH}")
	include("encryption: ", c.Encryption.Validate())
	include("codec-endpoint: ", c.CodecEndpoint.Validate())
	for _, name := range slices.Sorted(maps.Keys(c.Webhooks)) {
		include("webhooks["+name+"]: ", c.Webhooks[name].Validate(name))
	}
	for _, name := range slices.Sorted(maps.Keys(c.Nexus)) {
		include("nexus["+name+"]: ", c.Nexus[name].Validate(name))
	}
	return slices.Concat(problems,
		validateAll("connections", c.Connections, connectionName),
		c.Functions.Problems("functions", function.Target.Validate),
		c.Machines.Problems("machines", function.Target.ValidateMachine),
		c.Queues.Problems("queues", broker.Target.Validate),
		c.Topics.Problems("topics", broker.Target.Validate),
		c.Jobs.Problems("jobs", integration.JobTarget.Validate),
		c.Services.Problems(),
	)
}

func validateAll[T interface{ Validate() error }](key string, entries map[string]T, validName *regexp.Regexp) (problems []string) {
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		err := entries[name].Validate()
		if !validName.MatchString(name) {
			err = errors.New("must be a bare name, with no ARN, version or alias")
		}
		if err != nil {
			problems = append(problems, fmt.Sprintf("%s[%s]: %v", key, name, err))
		}
	}
	return problems
}

func isAddress(text string) bool {
	_, port, splitErr := net.SplitHostPort(text)
	_, portErr := strconv.ParseUint(port, 10, 16)
	return splitErr == nil && portErr == nil
}

func isEndpoint(text string) bool {
	u, err := url.Parse(text)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != ""
}

package config_test

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/spf13/pflag"
	"go.uber.org/zap/zapcore"

	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/internal/integration/function"
	"github.com/stepstead/stepstead/internal/integration/httptask"
	"github.com/stepstead/stepstead/internal/secret"
	"github.com/stepstead/stepstead/internal/service/config"
)

const file = "etc/stepstead.yaml"

func initial() config.Config {
	return config.Config{
		Listen: "127.0.0.1:8083", TemporalListen: "127.0.0.1:7233", UIListen: "127.0.0.1:8233", DataDir: ".stepstead",
		Account: "123456789012", ExpressConcurrency: 1000, MaxCalls: 12_500, MaxBacklog: 10_000, LogLevel: zapcore.InfoLevel,
		MaxPayloadSize: 256 << 10, MaxHistoryEvents: 25000, ShutdownGrace: 30 * time.Second, Events: "aws",
	}
}

func TestDefaults(t *testing.T) {
	for _, yaml := range []string{"", "# nothing yet\n", "---\n", "listen:\nconnections:\n"} {
		got, err := load(t, yaml, nil)
		expect(t, initial(), got, err)
	}
}

func TestDigestsDifferOnlyInWhatWasChanged(t *testing.T) {
	const role = "roles: [{arn: 'arn:aws:iam::123456789012:role/r', policy: {Statement: [{Effect: %s, Action: 's3:*', Resource: '*'}]}}]"
	for _, c := range []struct{ one, other, want string }{
		{"", "roles: []\nfunctions: {}\nconnections:\nretention: 7d\nmax-payload-size: 262144", ""},
		{"functions: {a: {task-queue: q, timeout: 1s}, b: {task-queue: q}}", "functions: {b: {task-queue: q}, a: {timeout: 1s, task-queue: q}}", ""},
		{"functions: {a: {task-queue: q}}", "functions: {a: {task-queue: r}}", "functions"},
		{"connections: {a: {hosts: [a.example]}}", "connections: {a: {hosts: [b.example]}}", "connections"},
		{strings.Replace(role, "%s", "Allow", 1), strings.Replace(role, "%s", "Deny", 1), "roles"},
		{"", "max-history-events: unlimited", "max-history-events"},
	} {
		var digests []map[string]string
		for _, yaml := range []string{c.one, c.other} {
			got, err := load(t, yaml, nil)
			if err != nil {
				t.Fatal(err)
			}
			digests = append(digests, got.Digests())
		}
		var differing []string
		for name, digest := range digests[0] {
			if digest != digests[1][name] {
				differing = append(differing, name)
			}
		}
		if strings.Join(differing, " ") != c.want {
			t.Errorf("%q and %q differ in %q, want %q", c.one, c.other, differing, c.want)
		}
	}
}

func TestFlagOverVariableOverFile(t *testing.T) {
	got, err := load(t,
		"listen: localhost:1\ntemporal-listen: localhost:1\ndata-dir: data\nmock-config: file.json\nlog-level: debug",
		[]string{"STEPSTEAD_LISTEN=localhost:2", "STEPSTEAD_TEMPORAL_LISTEN=localhost:2", "SFN_MOCK_CONFIG=local.json", "STEPSTEAD_PORT=tcp://x"},
		"--listen=localhost:3", "--ui-listen=")
	want := initial()
	want.Listen, want.TemporalListen, want.UIListen = "localhost:3", "localhost:2", ""
	want.DataDir, want.MockConfig, want.LogLevel = filepath.Join("etc", "data"), "local.json", zapcore.DebugLevel
	expect(t, want, got, err)
}

func TestFile(t *testing.T) {
	const yaml = `account: 012345670123
retention: 36h
connections:
  pay.v2:
    hosts: &hosts [api.example.com]
    networks: [10.0.0.0/8]
    api-key: {header: X-Key, value: {file: secrets/key}}
    headers:
      Api-Version: 1.10
    query: {live.mode: true}
  open:
    hosts: *hosts
functions:
  charge: {url: "http://localhost:9000/charge", idempotent: true, timeout: 30s}
  ship: {task-queue: shipping}
`
	hosts := make([]httptask.Host, 1)
	if err := hosts[0].UnmarshalText([]byte("https://api.example.com:443")); err != nil {
		t.Fatal(err)
	}
	want := initial()
	want.Account, want.Retention = "012345670123", config.Period(36*time.Hour)
	want.Connections = map[string]httptask.Connection{
		"open": {Hosts: hosts},
		"pay.v2": {
			Hosts:    hosts,
			Networks: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")},
			APIKey:   &httptask.APIKey{Header: "X-Key", Value: secret.Value{File: secret.File(filepath.Join("etc", "secrets", "key"))}},
			Extras: httptask.Extras{
				Headers: map[string]secret.Value{"Api-Version": {Plain: "1.10"}},
				Query:   map[string]secret.Value{"live.mode": {Plain: "true"}},
			},
		},
	}
	want.Functions = map[string]function.Target{
		"charge": {URL: "http://localhost:9000/charge", Idempotent: true, Timeout: 30 * time.Second},
		"ship":   {TaskQueue: "shipping"},
	}
	for _, saved := range []string{yaml, "\uFEFF" + strings.ReplaceAll(yaml, "\n", "\r\n")} {
		got, err := load(t, saved, nil)
		expect(t, want, got, err)
	}
}

func TestBadFile(t *testing.T) {
	const connection = "connections: {a: {hosts: [x], %s}}"
	for yaml, want := range map[string]string{
		"lisen: x":                             "lisen: unknown key",
		"Listen: localhost:1":                  "Listen: unknown key",
		"listen: 8083":                         "listen: must be a host and a port",
		"listen: [a]":                          "listen: expected type 'string'",
		"retention: 90":                        "retention: must be a duration",
		"max-backlog: 0":                       "max-backlog: must be from 1 to 1000000000",
		"express-concurrency: many":            "express-concurrency: cannot parse value as 'int'",
		"max-payload-size: 1MB":                "max-payload-size: must be a whole size such as 512KiB",
		"max-payload-size: 17MiB":              "max-payload-size: must be from 256KiB to 16MiB",
		"max-history-events: 0":                "max-history-events: must be a number from 25000 up, or unlimited",
		"deployment-name: a.b":                 "deployment-name: must be a name with no dot",
		"roles: [{arn: orders}]":               "roles[0]: arn must be",
		"encryption: {vault-token: hunter2}":   "encryption: vault-token: must be {env: NAME}",
		"codec-endpoint: {keys: {a: hunter2}}": "codec-endpoint: keys.a must be {env: NAME}",
		"log-level: loud":                      `log-level: unrecognized level: "loud"`,
		"- a":                                  "must be a mapping",
		"connections: {a: {}}":                 "connections[a]: hosts must list",

		"connections: {a: {hosts: [x/path]}}":                                     `connections[a].hosts[0]: "x/path" is not a host`,
		fmt.Sprintf(connection, "networks: [10.0.0.1]"):                           "connections[a].networks[0]: ",
		fmt.Sprintf(connection, "basic: {username: u, pasword: {env: P}}"):        "connections[a].basic.pasword: unknown key",
		fmt.Sprintf(connection, "basic: {username: u, password: hunter2}"):        "connections[a]: basic.password must be {env: NAME} or {file: PATH}",
		fmt.Sprintf(connection, "api-key: {header: K, value: {vault: x}}"):        "connections[a].api-key.value.vault: unknown key",
		fmt.Sprintf(connection, "query: {k: {env: A, file: b}}"):                  "connections[a].query[k]: must have exactly one of env and file",
		fmt.Sprintf(connection, "oauth: {client-id: i, client-secret: {env: S}}"): "connections[a]: oauth.token-url must be",
		fmt.Sprintf(connection, "basic: {username: u}, api-key: {header: X-Key}"): "connections[a]: only one of",

		"webhooks: {a: {machine: m}}":                                         "webhooks[a]: secret must be {env: NAME} or {file: PATH}",
		"webhooks: {a: {machine: m, secret: hunter2}}":                        "webhooks[a]: secret must be {env: NAME} or {file: PATH}",
		"webhooks: {a: {machine: m, auth: public, secret: {env: S}}}":         "webhooks[a]: a public webhook has no secret",
		"webhooks: {/a: {machine: m, auth: public}}":                          "webhooks[/a]: the name must be a path",
		"queues: {a.fifo: {}}":                                                "queues[a.fifo]: exactly one of url, nats, rabbitmq and kafka",
		"queues: {q: {nats: 'nats://u:hunter2@x'}}":                           "queues[q]: nats must be URLs that all begin with nats:// or all with tls://",
		"queues: {q: {kafka: 'tls://x,kafka://y'}}":                           "queues[q]: kafka must be URLs",
		"queues: {q: {kafka: 'x:9092'}}":                                      "queues[q]: kafka must be URLs",
		"queues: {q: {kafka: 'kafka://x', ca-file: ca}}":                      "queues[q]: certificates need",
		"queues: {q: {nats: 'nats://x', destination: '>'}}":                   "queues[q]: destination may have no space, wildcard",
		"topics: {t: {rabbitmq: 'amqp://x', username: u, password: hunter2}}": "topics[t]: password must be {env: NAME}",

		"functions: {f: {url: 'http://x', task-queue: q}}": "functions[f]: exactly one of url, lambda-url and task-queue",
		"functions: {f: {url: x}}":                         "functions[f]: url must be",
		"functions: {f: {task-queue: q, idempotent: yep}}": "functions[f].idempotent: cannot parse value as 'bool'",
		"functions: {'f:live': {task-queue: q}}":           "functions[f:live]: must be a bare name",
	} {
		t.Run(yaml, func(t *testing.T) {
			_, err := load(t, yaml, nil)
			if err == nil || !strings.HasPrefix(err.Error(), file+": "+want) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("got %v\nwant %s: %s", err, file, want)
			}
		})
	}
}

func TestAFileThatIsNotYAML(t *testing.T) {
	for yaml, want := range map[string]string{
		"account: 1\naccount: 2":         `:2:1: invalid YAML: the key "account" is also on line 1`,
		"region: a\n---\nregion: b":      ":2:1: the file holds more than one YAML document",
		"connections: {a: {hosts: [*]}}": ":1:28: invalid YAML",
		"connections: {a: {basic: {username: u, password: hunter2}, oops:]}}": ":1:65: invalid YAML",
	} {
		_, err := load(t, yaml, nil)
		if err == nil || !strings.HasPrefix(err.Error(), file+want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v\nwant %s%s", err, file, want)
		}
	}
}

func TestKeyFileOfAVariableOverThatOfTheFile(t *testing.T) {
	for variable, want := range map[string]string{"": filepath.Join("etc", "keys"), "other": "other"} {
		got, err := load(t, "encryption: {key-file: keys, key-urls: ['hashivault://a']}", []string{"STEPSTEAD_KEY_FILE=" + variable})
		if err != nil || got.Keys().File != want || len(got.Keys().URLs) != 1 {
			t.Errorf("with %q, got %+v (%v)", variable, got, err)
		}
	}
}

func TestLimits(t *testing.T) {
	for yaml, want := range map[string]interp.Limits{
		"": {PayloadBytes: 256 << 10, Events: 25000},
		"max-payload-size: 16MiB\nmax-history-events: unlimited": {PayloadBytes: 16 << 20, Events: interp.NoLimit},
		"max-payload-size: 300000\nmax-history-events: 50000":    {PayloadBytes: 300000, Events: 50000},
	} {
		got, err := load(t, yaml, nil)
		if err != nil {
			t.Fatal(err)
		}
		if got.Limits() != want {
			t.Errorf("%q gives %+v", yaml, got.Limits())
		}
	}
}

func TestACommandsOwnDefaultYieldsToAVariable(t *testing.T) {
	flags := pflag.NewFlagSet("test", pflag.ContinueOnError)
	config.Register(flags, config.ShutdownGrace)
	config.SetDefault(flags, config.ShutdownGrace, "16m")
	for variable, want := range map[string]time.Duration{"": 16 * time.Minute, "1m": time.Minute} {
		t.Setenv(config.ShutdownGrace.Variable(), variable)
		if got, err := config.Load(flags); err != nil || got.ShutdownGrace != want {
			t.Errorf("with %q, got %+v (%v)", variable, got, err)
		}
	}
}

func TestErrorNamesItsOrigin(t *testing.T) {
	for want, given := range map[string]struct{ variables, flags []string }{
		"STEPSTEAD_ACCOUNT: account: must be 12 digits": {variables: []string{"STEPSTEAD_ACCOUNT=1"}},
		"--listen: listen: must be a host and a port":   {flags: []string{"--listen=localhost:99999"}},
		"missing.yaml": {flags: []string{"--config=missing.yaml"}},
	} {
		t.Run(want, func(t *testing.T) {
			if _, err := load(t, "", given.variables, given.flags...); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v", err)
			}
		})
	}
}

// load runs Load as a command that takes two flags would, with only the given variables set.
func load(t *testing.T, yaml string, variables []string, arguments ...string) (*config.Config, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := errors.Join(os.Mkdir(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(yaml), 0o600)); err != nil {
		t.Fatal(err)
	}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "STEPSTEAD_") || name == "SFN_MOCK_CONFIG" {
			t.Setenv(name, "")
		}
	}
	for _, variable := range append(variables, "STEPSTEAD_CONFIG="+file) {
		name, text, _ := strings.Cut(variable, "=")
		t.Setenv(name, text)
	}
	flags := pflag.NewFlagSet("test", pflag.ContinueOnError)
	config.Register(flags, config.Listen, config.UIListen)
	if err := flags.Parse(arguments); err != nil {
		t.Fatal(err)
	}
	return config.Load(flags)
}

func expect(t *testing.T, want config.Config, got *config.Config, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(&want, got, cmpopts.EquateComparable(httptask.Host{}, netip.Prefix{}), cmpopts.IgnoreFields(want, "SectionDigests")); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

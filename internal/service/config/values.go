package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/stepstead/stepstead/asl"
	"github.com/stepstead/stepstead/asl/interp"
	"github.com/stepstead/stepstead/codec"
	"github.com/stepstead/stepstead/internal/integration/function"
	"github.com/stepstead/stepstead/internal/secret"
	"github.com/stepstead/stepstead/worker"
)

// A ByteSize is written in bytes, KiB, MiB or GiB.
type ByteSize int

// No limit may be set below AWS's, or machines that run there would fail here.
const (
	leastPayloadSize, mostPayloadSize = asl.MaxPayloadBytes, interp.MaxPayloadLimit
	leastEvents                       = interp.MaxEvents
)

var (
	byteSize  = regexp.MustCompile(`^(\d{1,9}) ?(|KiB|MiB|GiB)$`)
	unitShift = map[string]int{"KiB": 10, "MiB": 20, "GiB": 30}
)

// UnmarshalText refuses KB and MB, which people write for both sizes of unit.
func (b *ByteSize) UnmarshalText(text []byte) error {
	parts := byteSize.FindStringSubmatch(string(text))
	if parts == nil {
		return errors.New("must be a whole size such as 512KiB or 4MiB")
	}
	count, err := strconv.Atoi(parts[1])
	*b = ByteSize(count << unitShift[parts[2]])
	return err
}

// An EventLimit is a number of events, or "unlimited".
type EventLimit int64

func (l *EventLimit) UnmarshalText(text []byte) error {
	if string(text) == "unlimited" {
		*l = interp.NoLimit
		return nil
	}
	count, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil || count < leastEvents {
		return fmt.Errorf("must be a number from %d up, or unlimited", leastEvents)
	}
	*l = EventLimit(count)
	return nil
}

// A Period is a positive duration, or zero if none is given.
type Period time.Duration

func (p *Period) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		*p = 0
		return nil
	}
	duration, err := parseDuration(string(text))
	// The store keeps whole microseconds.
	if *p = Period(duration.Truncate(time.Microsecond)); err == nil && *p <= 0 {
		return errors.New("must be positive")
	}
	return err
}

func (p Period) String() string {
	if time.Duration(p)%day == 0 {
		return fmt.Sprintf("%dd", time.Duration(p)/day)
	}
	return time.Duration(p).String()
}

// Limits returns the limits of new executions.
func (c *Config) Limits() interp.Limits {
	return interp.Limits{PayloadBytes: int(c.MaxPayloadSize), Events: int64(c.MaxHistoryEvents)}
}

// NoAWS reports whether nothing may be sent to AWS.
func (c *Config) NoAWS() bool { return c.AWS == "none" }

// Encryption names the keys, and says how to log in to Vault.
type Encryption struct {
	codec.Config `koanf:",squash"`
	VaultToken   secret.Value `koanf:"vault-token"`
}

// resolveFiles makes the paths of key files relative to dir.
func (e *Encryption) resolveFiles(dir string) {
	e.File = resolve(dir, e.File)
	for name, key := range e.Named {
		key.File = resolve(dir, key.File)
		e.Named[name] = key
	}
}

// The files of `stepstead dev` in its data directory.
const (
	DevStoreFile = "stepstead.db"
	DevKeyFile   = "stepstead.key"
)

// Keys returns the encryption settings, whose key file the setting key-file replaces.
func (c *Config) Keys() codec.Config {
	keys := c.Encryption.Config
	keys.File = cmp.Or(c.KeyFile, keys.File)
	return keys
}

// Database returns the URL of the PostgreSQL database. Its errors never quote it.
func (c *Config) Database() (string, error) {
	if (c.DatabaseURL == "") == (c.DatabaseURLFile == "") {
		return "", fmt.Errorf("give the PostgreSQL database in exactly one of %s and --%s", DatabaseURL.Variable(), DatabaseURLFile)
	}
	url, err := new(secret.Keeper).Read(secret.Value{Plain: c.DatabaseURL, File: secret.File(c.DatabaseURLFile)})
	if err != nil {
		return "", fmt.Errorf("%s: %w", DatabaseURLFile, err)
	}
	// The store would take anything else for a SQLite file, which no other replica sees.
	if url = strings.TrimSpace(url); !strings.HasPrefix(url, "postgres://") && !strings.HasPrefix(url, "postgresql://") {
		return "", errors.New("the database's URL must begin with postgres:// or postgresql://")
	}
	return url, nil
}

// AddFunctions maps more Lambda names, beside those of the file.
func (c *Config) AddFunctions(functions map[string]function.Target) error {
	var problems []string
	all := maps.Collect(maps.All(c.Functions))
	for name, target := range functions {
		if _, taken := all[name]; taken {
			problems = append(problems, fmt.Sprintf("functions[%s]: is also in the configuration file", name))
		}
		all[name] = target
	}
	c.Functions = all
	return layer{origin: "options"}.blame(append(problems, c.Functions.Problems("functions", function.Target.Validate)...))
}

// Build returns the worker's build, which is zero unless versioning is on.
func (c *Config) Build() (worker.Build, error) {
	if (c.DeploymentName == "") != (c.BuildID == "") {
		return worker.Build{}, fmt.Errorf("versioning needs both %s and %s", DeploymentName, BuildID)
	}
	return worker.Build{Deployment: c.DeploymentName, ID: c.BuildID}, nil
}

// OwnKeyFiles returns the key files of functions, machines and Nexus endpoints, each with an entry that names it.
func (c *Config) OwnKeyFiles() map[secret.File]string {
	files := map[secret.File]string{}
	for name, endpoint := range c.Nexus {
		files[endpoint.KeyFile] = "nexus[" + name + "]"
	}
	for name, target := range c.Machines {
		files[target.KeyFile] = "machines[" + name + "]"
	}
	for name, target := range c.Functions {
		files[target.KeyFile] = "functions[" + name + "]"
	}
	delete(files, "")
	return files
}

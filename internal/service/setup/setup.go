// Package setup writes the files of a new installation.
package setup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"github.com/stepstead/stepstead/codec"
	"github.com/stepstead/stepstead/internal/auth"
	"github.com/stepstead/stepstead/internal/source"
)

// Options are what cannot be generated. Without Helm, only DatabaseURL and Account are needed.
type Options struct {
	DatabaseURL, Account                      string
	Image, TemporalAddress, TemporalNamespace string
}

const (
	settings = `# For serve, worker and the other commands, as --config. See docs/reference/configuration.md.
# The Helm chart does not read this file: its settings are under config in values.yaml.
database-url-file: secrets/database/url
key-file: secrets/encryption/keys
access-keys: secrets/access/access.yaml
`
	values = `# The chart's values.yaml lists every value.
image:
  repository: %q
  tag: %q

temporal:
  address: %q
  namespace: %q

# Each of these Secrets is made from a folder in secrets/.
database: {secret: stepstead-database}
encryption: {secret: stepstead-encryption}
accessKeys: {secret: stepstead-access}

# Roles, connections, functions and other settings. See docs/reference/configuration.md.
config: {}
`
	accessFile = `# Who may call the API. See docs/guides/access.md.
keys: []
`
	allowAll = `{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}]}`
)

// A registry's port comes before a slash, and a tag may end in a digest.
var imageName = regexp.MustCompile(`^(?:([^@\s]+):(\w[\w.-]*(?:@sha256:\w+)?))?$`)

// Write makes a folder, which must not exist, and leaves none if it fails.
func Write(folder string, options Options) (err error) {
	image := imageName.FindStringSubmatch(options.Image)
	if image == nil {
		return fmt.Errorf("the image %q must have a tag, as registry.example.com/stepstead:v0.1.0 has", options.Image)
	}
	if err := os.Mkdir(folder, 0o750); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			os.RemoveAll(folder)
		}
	}()
	at := func(name string) string { return filepath.Join(folder, name) }
	for _, name := range []string{"database", "encryption", "access"} {
		if err := os.MkdirAll(at("secrets/"+name), 0o700); err != nil {
			return err
		}
	}
	err = errors.Join(
		source.Create(at(".gitignore"), "/secrets/\n"),
		source.Create(at("stepstead.yaml"), settings),
		source.Create(at("values.yaml"), fmt.Sprintf(values, image[1], image[2], options.TemporalAddress, options.TemporalNamespace)),
		source.Create(at("secrets/database/url"), options.DatabaseURL+"\n"),
		source.Create(at("secrets/access/access.yaml"), accessFile),
		codec.CreateKeyFile(at("secrets/encryption/keys")),
	)
	if err != nil {
		return err
	}
	id, secret, err := auth.AddKey(at("secrets/access/access.yaml"), auth.NewKey{Name: "admin", Account: options.Account, Policy: []byte(allowAll)})
	if err != nil {
		return err
	}
	return source.Create(at("secrets/admin.env"), auth.ShellExports(id, secret))
}

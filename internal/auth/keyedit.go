package auth

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/stepstead/stepstead/internal/source"
)

// A ListedKey is what the access file says of a key, without its secret.
type ListedKey struct {
	ID      string    `json:"id"`
	Name    string    `json:"name"`
	Account string    `json:"account"`
	Expires time.Time `json:"expires,omitzero"`
}

// ListKeys returns the keys in an access file, in its order. It reads no secret that is kept elsewhere.
func ListKeys(path string) ([]ListedKey, error) {
	file, err := readSoundFile(path)
	if err != nil {
		return nil, err
	}
	listed := make([]ListedKey, len(file.declarations))
	for i, d := range file.declarations {
		listed[i] = ListedKey{string(d.ID), string(d.Name), string(d.Account), time.Time(d.Expires)}
	}
	return listed, nil
}

func readSoundFile(path string) (*keyFile, error) {
	text, err := source.ReadText(path)
	if err != nil {
		return nil, err
	}
	file := parseKeyFile(path, text)
	for _, d := range file.declarations {
		file.fault = cmp.Or(file.fault, d.fault)
	}
	return file, file.fault
}

// A NewKey asks for a key. An empty Account or Policy is that of the last key with the same name.
type NewKey struct {
	Name, Account string
	Policy        jsontext.Value
	Expires       time.Time
}

// AddKey adds a key to an access file. The secret goes in a private file beside that, since the access file may be in git.
func AddKey(path string, wanted NewKey) (id, secretText string, err error) {
	id, secretText = "SSK"+rand.Text()[:17], rand.Text()+rand.Text()
	secretPath := filepath.Join(filepath.Dir(path), SecretFile(id))
	err = edit(path, func(file *keyFile, layout *keyLayout) (string, error) {
		d, err := file.declare(id, wanted)
		if err != nil {
			return "", err
		}
		members := []member{
			{"id", quote(id)},
			{"name", quote(wanted.Name)},
			{"account", quote(string(d.Account))},
			{"secret", `{"file": ` + quote(SecretFile(id)) + `}`},
		}
		if !wanted.Expires.IsZero() {
			members = append(members, expiresAt(wanted.Expires))
		}
		text, err := layout.add(append(members, member{"policy", d.Policy.String()}))
		if err != nil {
			return "", err
		}
		info, err := os.Stat(path)
		if err != nil {
			return "", err
		}
		return text, cmp.Or(source.Create(secretPath, secretText+"\n"), source.CopyOwner(secretPath, info))
	})
	if err != nil {
		os.Remove(secretPath)
	}
	return id, secretText, err
}

// SecretFile returns the name of the file in which [AddKey] puts a key's secret.
func SecretFile(id string) string { return id + ".secret" }

// ShellExports returns the lines that give AWS's tools a key from [AddKey].
func ShellExports(id, secretText string) string {
	return "export AWS_ACCESS_KEY_ID=" + id + "\nexport AWS_SECRET_ACCESS_KEY=" + secretText + "\n"
}

// declare returns the declaration of a new key, which has been checked as the server will check it.
func (f *keyFile) declare(id string, wanted NewKey) (declaration, error) {
	d := declaration{ID: word(id), Name: word(wanted.Name), Account: word(wanted.Account), Secret: secretSetting{Plain: "unread"}}
	d.Policy = wanted.Policy
	namesakes := slices.DeleteFunc(slices.Clone(f.declarations), func(other declaration) bool {
		return other.Name != d.Name || d.Account != "" && other.Account != d.Account
	})
	switch {
	case len(namesakes) == 0 && (d.Account == "" || d.Policy == nil):
		return d, fmt.Errorf("%s has no such key to copy from, so %s needs an account and a policy", f.path, d.Name)
	case slices.ContainsFunc(namesakes, func(other declaration) bool { return other.Account != namesakes[0].Account }):
		return d, fmt.Errorf("several accounts have a key named %s: give the account", d.Name)
	case d.Policy == nil:
		d.Policy = namesakes[len(namesakes)-1].Policy
	}
	if d.Account == "" {
		d.Account = namesakes[0].Account
	}
	err := d.complete("")
	return d, cmp.Or(err, d.Policy.Format(jsontext.SpaceAfterColon(true), jsontext.SpaceAfterComma(true)))
}

// ExpireKey sets the time from which a key is refused. It does not bring back a key that has expired.
func ExpireKey(path, id string, at time.Time) error {
	return edit(path, func(file *keyFile, layout *keyLayout) (string, error) {
		i := slices.IndexFunc(file.declarations, func(d declaration) bool { return string(d.ID) == id })
		if i < 0 {
			return "", fmt.Errorf("%s has no key with that id", path)
		}
		if file.declarations[i].Expires.hasPassed() {
			return "", errors.New("the key has already expired")
		}
		return layout.set(i, expiresAt(at))
	})
}

func expiresAt(at time.Time) member { return member{"expires", quote(at.UTC().Format(time.RFC3339))} }

func edit(path string, change func(*keyFile, *keyLayout) (string, error)) error {
	return source.Replace(path, func() (string, error) {
		file, err := readSoundFile(path)
		if err != nil {
			return "", err
		}
		layout, err := readLayout(path, file.text)
		if err != nil {
			return "", err
		}
		text, err := change(file, layout)
		if saved, _ := os.ReadFile(path); bytes.Contains(saved, []byte("\r\n")) {
			text = strings.ReplaceAll(text, "\n", "\r\n")
		}
		return text, err
	})
}

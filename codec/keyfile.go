package codec

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stepstead/stepstead/internal/source"
)

const keyFileHeading = "# Stepstead's keys, one a line. The first seals and all open. Data is lost with its key."

// A keyFile has a key on each line that is not blank or a comment: 32 bytes in base64, or a URL.
type keyFile struct {
	lines []string
	keys  []listedKey
}

func readKeyFile(path string) (keyFile, error) {
	text, err := source.ReadText(path)
	if err != nil {
		return keyFile{}, fmt.Errorf("read the key file: %w", err)
	}
	file := keyFile{lines: strings.Split(strings.TrimRight(text, "\n"), "\n")}
	for i, line := range file.lines {
		if line, _, _ = strings.Cut(line, "#"); strings.TrimSpace(line) == "" {
			continue
		}
		key, err := parseKey(strings.TrimSpace(line))
		if err != nil {
			return keyFile{}, fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
		key.line = i
		file.keys = append(file.keys, key)
	}
	if len(file.keys) == 0 {
		return keyFile{}, fmt.Errorf("%s: the file holds no key", path)
	}
	return file, nil
}

func parseKey(text string) (listedKey, error) {
	if strings.Contains(text, "://") {
		return parseKeyURL(text)
	}
	key, err := base64.StdEncoding.DecodeString(text)
	if err != nil || len(key) != KeySize {
		return listedKey{}, errors.New("a key is 32 bytes in base64, or a URL")
	}
	wrapper, err := NewLocalWrapper(key)
	return listedKey{id: newKeyID("local", string(key)), local: wrapper}, err
}

func newKeyLine() string { return base64.StdEncoding.EncodeToString(RandomKey()) }

// CreateKeyFile makes a file with one new key, which only its owner can read.
// If the file exists, it is left alone and the error is [fs.ErrExist].
func CreateKeyFile(path string) error {
	return source.Create(path, keyFileHeading+"\n"+newKeyLine()+"\n")
}

// ListKeys returns the ids of the keys in a file, in order.
func ListKeys(path string) ([]KeyID, error) {
	file, err := readKeyFile(path)
	return idsOf(file.keys), err
}

// AddKey puts a new key at the end of a file, where it opens and does not yet seal.
func AddKey(path string) (KeyID, error) {
	line := newKeyLine()
	key, err := parseKey(line)
	if err != nil {
		return KeyID{}, err
	}
	return key.id, rewrite(path, func(file keyFile) ([]string, error) { return append(file.lines, line), nil })
}

// PromoteKey makes a key the first in its file. The id is as [KeyID.String] writes it.
func PromoteKey(path, id string) error {
	return rewrite(path, func(file keyFile) ([]string, error) {
		i := slices.IndexFunc(file.keys, func(key listedKey) bool { return key.id.String() == id })
		if i < 0 {
			return nil, fmt.Errorf("%s has no key with that id", path)
		}
		from := file.keys[i].line
		line := file.lines[from]
		return slices.Insert(slices.Delete(file.lines, from, from+1), file.keys[0].line, line), nil
	})
}

func rewrite(path string, change func(keyFile) ([]string, error)) error {
	return source.Replace(path, func() (string, error) {
		file, err := readKeyFile(path)
		if err != nil {
			return "", err
		}
		lines, err := change(file)
		return strings.Join(lines, "\n") + "\n", err
	})
}

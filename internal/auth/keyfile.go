package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/stepstead/stepstead/internal/auth/policy"
	"github.com/stepstead/stepstead/internal/secret"
	"github.com/stepstead/stepstead/internal/source"
)

// minSecretLength matters because anyone who has seen one signed request can guess at the secret offline.
const minSecretLength = 32

var (
	idPattern      = regexp.MustCompile(`^[\w.-]{1,128}$`)
	namePattern    = regexp.MustCompile(`^[\w+=,.@-]{1,128}$`)
	accountPattern = regexp.MustCompile(`^\d{12}$`)
)

// A keyFile is a parsed file of keys. Secrets that it only refers to have not been read.
type keyFile struct {
	path, text   string
	declarations []declaration
	identities   []*identity
	// fault says why the file cannot be read as a whole. It then has only the entries that can be read alone.
	fault error
}

type declaration struct {
	ID      word          `json:"id"`
	Name    word          `json:"name"`
	Account word          `json:"account"`
	Secret  secretSetting `json:"secret"`
	Expires expiry        `json:"expires"`
	entry
}

// An entry is what a key and an identity have in common.
type entry struct {
	Policy jsontext.Value `json:"policy"`

	position source.Position
	policy   *policy.Document
	fault    error
}

// A word is a string that YAML may have parsed as a number.
type word string

// A valueError says what is wrong with a value, without quoting it.
type valueError string

func (c valueError) Error() string { return string(c) }

func (w *word) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	token, err := decoder.ReadToken()
	if kind := token.Kind(); err != nil || (kind != '"' && kind != '0') {
		return cmp.Or[error](err, valueError("must be text"))
	}
	*w = word(token.String())
	return nil
}

type secretSetting secret.Value

func (s *secretSetting) UnmarshalJSON(text []byte) error {
	if text[0] == '"' {
		return json.Unmarshal(text, &s.Plain)
	}
	var elsewhere struct {
		Env  string      `json:"env"`
		File secret.File `json:"file"`
	}
	if json.Unmarshal(text, &elsewhere, json.RejectUnknownMembers(true)) != nil || (elsewhere.Env == "") == (elsewhere.File == "") {
		return valueError("a secret must be text in quotes, or have exactly one of env and file")
	}
	s.Env, s.File = elsewhere.Env, elsewhere.File
	return nil
}

// locate makes the path of a secret's file relative to dir.
func (s *secretSetting) locate(dir string) {
	if file := string(s.File); file != "" && !filepath.IsAbs(file) {
		s.File = secret.File(filepath.Join(dir, file))
	}
}

func parseKeyFile(path, text string) *keyFile {
	file := &keyFile{path: path, text: text}
	if file.fault = file.addEntries(text); file.fault == nil {
		return file
	}
	for _, list := range []string{"keys", "identities"} {
		for _, entry := range blockEntries(text, list) {
			_ = file.addEntries(list + ":\n" + entry) // the file's own fault is the one to report
		}
	}
	return file
}

// listBlock matches, after a list's name, the lines that are items, indented, comments or empty.
const listBlock = `:\s*(?:#.*)?\n((?:(?:[ \t#\r].*|- .*|)(?:\n|\z))*)`

// blockEntries splits YAML that may not parse into the text of each item of one of its lists.
func blockEntries(text, list string) (entries []string) {
	block := regexp.MustCompile(`(?m)^` + list + listBlock).FindStringSubmatch(text)
	if block == nil {
		return nil
	}
	var dash string // with the indentation of the first item
	for line := range strings.Lines(block[1]) {
		if indent, _, found := strings.Cut(line, "- "); dash == "" && found && strings.TrimSpace(indent) == "" {
			dash = indent + "- "
		}
		if dash != "" && strings.HasPrefix(line, dash) {
			entries = append(entries, line)
		} else if len(entries) > 0 {
			entries[len(entries)-1] += line
		}
	}
	return entries
}

// addEntries returns an error only for a fault outside the entries. Each of those has its own.
func (f *keyFile) addEntries(text string) error {
	document, err := source.Parse(f.path, text)
	if err != nil {
		return err
	}
	var content struct {
		Keys       []declaration `json:"keys"`
		Identities []identity    `json:"identities"`
	}
	dir := filepath.Dir(f.path)
	decodeAlone := json.JoinUnmarshalers(
		json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, d *declaration) error { return d.decode(decoder, document, dir, d) }),
		json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, i *identity) error { return i.decode(decoder, document, dir, i) }))
	if err := json.Unmarshal([]byte(document.JSON), &content, json.RejectUnknownMembers(true), json.WithUnmarshalers(decodeAlone)); err != nil {
		return explainDecoding(document, 0, "the file has the lists keys and identities", err)
	}
	if content.Keys == nil && content.Identities == nil {
		return fmt.Errorf("%s: must have a list of keys or of identities, or \"keys: []\" to let nobody in", f.path)
	}
	f.declarations = append(f.declarations, content.Keys...)
	for i := range content.Identities {
		f.identities = append(f.identities, &content.Identities[i])
	}
	return nil
}

// An item is a key or an identity.
type item interface {
	// form says which settings it has.
	form() string
	complete(dir string) error
}

// decode reads the item that embeds the entry, and keeps any fault of it in the entry.
func (e *entry) decode(decoder *jsontext.Decoder, document *source.Document, dir string, whole item) error {
	text, err := decoder.ReadValue()
	if err != nil {
		return err
	}
	offset := int(decoder.InputOffset()) - len(text)
	err = json.Unmarshal(text, whole, json.RejectUnknownMembers(true))
	if e.position = document.Position(offset); err != nil {
		e.fault = explainDecoding(document, offset, whole.form(), err)
	} else if err := whole.complete(dir); err != nil {
		e.fault = e.errorf("%v", err)
	}
	return nil
}

func (*declaration) form() string {
	return "each key has an id, a secret, an account, a policy and perhaps a name and expires"
}

// explainDecoding gives the position of an error but not the text there, which could be a secret.
// The error is from decoding what begins at an offset of the document's JSON.
func explainDecoding(document *source.Document, offset int, form string, err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return &source.Error{Position: document.Position(offset + int(syntax.ByteOffset)), Message: syntax.Err.Error()}
	}
	mismatch, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return err
	}
	message := "this is out of place: " + form
	if own, ok := errors.AsType[valueError](err); ok {
		message = string(own)
	} else if errors.Is(err, json.ErrUnknownName) {
		message = "unknown setting: " + form
	}
	return &source.Error{Position: document.Position(offset + int(mismatch.ByteOffset)), Message: message}
}

// complete checks a declaration and fills in what follows from it.
func (d *declaration) complete(dir string) error {
	d.Name = cmp.Or(d.Name, d.ID)
	switch {
	case !idPattern.MatchString(string(d.ID)):
		return errors.New("id: must be 1 to 128 letters, digits and _ . -")
	case !namePattern.MatchString(string(d.Name)):
		return errors.New("name: must be 1 to 128 letters, digits and _ + = , . @ -")
	case !accountPattern.MatchString(string(d.Account)):
		return errors.New("account: must be 12 digits")
	case d.Secret == secretSetting{}:
		return errors.New("secret: is required")
	}
	d.Secret.locate(dir)
	return d.parsePolicy()
}

func (e *entry) parsePolicy() (err error) {
	if e.Policy == nil {
		return errors.New("policy: is required")
	}
	if e.Policy.Kind() == '"' { // JSON pasted as a block of text
		e.Policy, _ = jsontext.AppendUnquote(nil, e.Policy) // it has been parsed once already
	}
	if e.policy, err = policy.Parse(e.Policy); err != nil {
		return fmt.Errorf("policy: %w", err)
	}
	return e.Policy.Canonicalize()
}

func (e *entry) errorf(format string, args ...any) error {
	return &source.Error{Position: e.position, Message: fmt.Sprintf(format, args...)}
}

// keys returns the keys that have no fault and have not expired, with their secrets as they now are, and the faults of the rest.
func (f *keyFile) keys() (map[string]*key, error) {
	keys, lines := map[string]*key{}, map[word]int{}
	var faults []error
	for _, d := range f.declarations {
		if d.fault == nil && d.Expires.hasPassed() { // its secret may be gone
			continue
		}
		k, err := d.key()
		if line, taken := lines[d.ID]; taken && d.ID != "" {
			err = d.errorf("id: is also that of the key on line %d", line)
		}
		if lines[d.ID] = d.position.Line; err != nil {
			delete(keys, string(d.ID))
			faults = append(faults, err)
		} else {
			keys[string(d.ID)] = k
		}
	}
	return keys, cmp.Or(f.fault, errors.Join(faults...))
}

func (d *declaration) key() (*key, error) {
	if d.fault != nil {
		return nil, d.fault
	}
	text, err := new(secret.Keeper).Read(secret.Value(d.Secret))
	switch {
	case err != nil:
		return nil, d.errorf("secret: %v", err)
	case len(text) < minSecretLength:
		return nil, d.errorf("secret: must have at least %d characters; `openssl rand -hex 20` makes one", minSecretLength)
	case strings.ContainsFunc(text, unicode.IsSpace):
		return nil, d.errorf("secret: must not have spaces or line breaks")
	}
	name, account := string(d.Name), string(d.Account)
	k := &key{
		caller:      Caller{KeyID: string(d.ID), Name: name, ARN: "arn:aws:iam::" + account + ":user/" + name, Account: account, Policy: d.policy},
		secret:      text,
		fingerprint: digest(fmt.Appendln(nil, d.ID, name, account, text, d.Policy.String())),
	}
	k.signingKeys, _ = lru.New[string, []byte](signingKeysKept) // fails only for a size below one
	k.caller.valid, k.revoke = context.WithCancel(context.Background())
	return k, nil
}

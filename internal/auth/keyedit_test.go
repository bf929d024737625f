package auth

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/stepstead/stepstead/internal/testenv"
)

const (
	anyPolicy = `{"Statement": [{"Action": "*", "Effect": "Allow", "Resource": "*"}]}`
	oldSecret = "a-secret-of-thirty-two-characters"
)

// In these files, … stands for the other members of a key, in block or in flow style.
var editedMembers = strings.NewReplacer(
	"…}", `"name": "shop", "account": "012345678901", "secret": "`+oldSecret+`", "policy": `+anyPolicy+"}",
	"  …", "  name: shop # é\n  account: '012345678901'\n  secret: "+oldSecret+"\n  policy: |\n    "+anyPolicy,
)

func accessFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "access")
	require.NoError(t, os.WriteFile(path, []byte(editedMembers.Replace(text)), 0o640))
	return path
}

func textOfFile(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

// keeps reports whether after is before with additions only.
func keeps(before, after string) bool {
	for _, c := range after {
		before = strings.TrimPrefix(before, string(c))
	}
	return before == ""
}

func TestRotatingAKeyOnlyAddsToTheFile(t *testing.T) {
	later := time.Now().Add(time.Hour).UTC().Truncate(time.Second)
	for name, text := range map[string]string{
		"block":             "# Ours.\nkeys: # all\n\n# The shop.\n- id: old # é\n  …\n\n# The end.\n",
		"no last line feed": "keys:\n- id: old\n  …",
		"an end marker":     "---\nkeys:\n- id: old\n  …\n...\n",
		"flow items":        "keys:\n    - {id: old, …}  # é\n",
		"a flow list":       "keys: [{id: old, …}] # é\n",
		"JSON":              "{\n\t\"keys\": [\n\t\t{\"id\": \"old\", …}\n\t]\n}\n",
		"CRLF":              "keys:\r\n  - {id: old, …}\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			path := accessFile(t, text)
			before := textOfFile(t, path)
			if name == "no last line feed" { // or its block of text would gain one
				before += "\n  expires: 2999-01-01"
				require.NoError(t, os.WriteFile(path, []byte(before), 0))
				before = strings.TrimSuffix(before, "2999-01-01")
			}
			id, secret, err := AddKey(path, NewKey{Name: "shop"})
			require.NoError(t, err)
			require.NoError(t, ExpireKey(path, "old", later.Add(time.Hour)))
			require.NoError(t, ExpireKey(path, "old", later))

			after := textOfFile(t, path)
			require.True(t, keeps(before, after), after)
			require.NotContains(t, after, secret)
			require.Equal(t, name == "CRLF", strings.Count(after, "\r\n") == strings.Count(after, "\n"))
			listed, err := ListKeys(path)
			require.NoError(t, err)
			require.ElementsMatch(t, []ListedKey{{"old", "shop", "012345678901", later}, {id, "shop", "012345678901", time.Time{}}}, listed)
			keys, err := LoadKeys(path)
			require.NoError(t, err)
			for id, secret := range map[string]string{"old": oldSecret, id: secret} {
				_, ok := keys.Check(id, secret)
				require.True(t, ok, id)
			}
			for file, mode := range map[string]os.FileMode{path: 0o640, filepath.Join(filepath.Dir(path), SecretFile(id)): 0o600} {
				info, err := os.Stat(file)
				require.NoError(t, err)
				require.Equal(t, mode, info.Mode())
			}
		})
	}
}

func TestAChangeThatIsRefusedLeavesNoTrace(t *testing.T) {
	path := accessFile(t, "keys:\n  - &first {id: old, …}\n  - {<<: *first, id: other}\n  - {id: gone, expires: 2001-01-01, …}\n")
	before := textOfFile(t, path)
	add := func(wanted NewKey) error {
		_, _, err := AddKey(path, wanted)
		return err
	}
	require.ErrorContains(t, ExpireKey(path, "old", time.Now()), "edit it by hand")
	require.ErrorContains(t, ExpireKey(path, "gone", time.Now().Add(time.Hour)), "already expired")
	require.ErrorContains(t, ExpireKey(path, "none", time.Now()), "no key with that id")
	require.ErrorContains(t, add(NewKey{Name: "new"}), "needs an account and a policy")
	require.ErrorContains(t, add(NewKey{Name: "a\nb", Account: "012345678901", Policy: []byte(anyPolicy)}), "name: must be")
	require.ErrorContains(t, add(NewKey{Name: "shop", Policy: []byte(`{"Statement": [{}]}`)}), "policy: ")
	require.Equal(t, before, textOfFile(t, path))
	files, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	require.Len(t, files, 1)
}

func TestAKeyIsRevokedWhenItsTimeComes(t *testing.T) {
	t.Parallel()
	path := accessFile(t, "keys: [] # none yet\n")
	id, secret, err := AddKey(path, NewKey{Name: "shop", Account: "012345678901", Policy: []byte(anyPolicy), Expires: time.Now().Add(3 * time.Second)})
	require.NoError(t, err)
	require.Contains(t, textOfFile(t, path), "keys: # none yet\n  - id: ")
	keys, err := LoadKeys(path)
	require.NoError(t, err)
	caller, ok := keys.Check(id, secret)
	require.True(t, ok)
	go keys.Watch(t.Context(), zap.NewNop())
	testenv.Await(t, "its revocation", func() bool { return caller.valid.Err() != nil })
	_, ok = keys.Check(id, secret)
	require.False(t, ok)
}

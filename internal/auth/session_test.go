package auth_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stepstead/stepstead/codec"
	"github.com/stepstead/stepstead/internal/auth"
	"github.com/stepstead/stepstead/internal/store"
)

func TestASessionOutlivesTheRotationOfTheInstallationsKey(t *testing.T) {
	keyFile, database := filepath.Join(t.TempDir(), "key"), filepath.Join(t.TempDir(), "store.db")
	require.NoError(t, codec.CreateKeyFile(keyFile))
	startReplica := func() *auth.Keys {
		keyring := must(codec.New(t.Context(), codec.Options{Config: codec.Config{Source: codec.Source{File: keyFile}}}))
		t.Cleanup(keyring.Close)
		db := must(store.Open(t.Context(), database, store.Options{Keyring: keyring, Throwaway: true}))
		t.Cleanup(func() { db.Close() })
		keys := must(load(t, "identities:\n"+identityEntry(someIssuer, "{sub: a}")))
		keys.Sealer = db.SessionSealer()
		return keys
	}
	grant := &auth.Grant{Issuer: someIssuer, Audience: "stepstead", Role: someRole, Claims: map[string]string{"sub": "a"}}
	issue := func(keys *auth.Keys) string {
		_, token, err := keys.NewSession(t.Context(), auth.ForAPI, grant, time.Now().Add(time.Hour))
		return must(token, err)
	}
	before := startReplica()
	early := issue(before)
	require.NoError(t, codec.PromoteKey(keyFile, must(codec.AddKey(keyFile)).String()))
	after := startReplica()
	for token, other := range map[string]*auth.Keys{early: after, issue(after): before} {
		session, _, err := other.OpenSession(t.Context(), auth.ForAPI, token)
		require.NoError(t, err)
		require.Equal(t, grant, session.Grant)
	}
}

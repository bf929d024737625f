package main

import (
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stepstead/stepstead/internal/api/client"
	"github.com/stepstead/stepstead/internal/auth/issuer"
)

const loginRole = "arn:aws:iam::123456789012:role/staff"

func TestLoginRefusesBadFlagsBeforeItCallsAnyone(t *testing.T) {
	for _, name := range []string{"HOME", "XDG_CACHE_HOME", "LocalAppData"} {
		t.Setenv(name, t.TempDir())
	}
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	for flag, want := range map[string]string{
		"--issuer=":                           "give --issuer, --client and --role",
		"--client=":                           "give --issuer, --client and --role",
		"--role=":                             "give --issuer, --client and --role",
		"--issuer=http://login.invalid":       "must be an https:// URL",
		"--endpoint=http://stepstead.invalid": "would get your token unencrypted",
		"--client=a$HOME":                     "cannot be written in a profile",
		"--scopes=a,`b`":                      "cannot be written in a profile",
		"--role=a\nregion = b":                "cannot be written in a profile",
		"--port=65536":                        "port",
	} {
		command := newLoginCommand()
		command.SetOut(io.Discard)
		command.SetErr(io.Discard)
		command.SetArgs([]string{"--endpoint=http://127.0.0.1:0", "--issuer=http://127.0.0.1:0", "--client=cli", "--role=" + loginRole, flag})
		require.ErrorContains(t, command.ExecuteContext(t.Context()), want, flag)
	}
}

func TestTheProfileRepeatsTheFlagsOfLogin(t *testing.T) {
	where := issuer.New(issuer.Config{URL: "https://login.invalid"})
	login := client.Login{Client: issuer.Client{Issuer: where, ID: "a & b", Scopes: []string{"email", "groups"}}, Role: loginRole, Port: 8250}
	command, err := processCommand("https://stepstead.invalid", login)
	require.NoError(t, err)
	require.Equal(t, `stepstead login --credential-process --endpoint "https://stepstead.invalid" --issuer "https://login.invalid" `+
		`--client "a & b" --role "`+loginRole+`" --scopes "email,groups" --port 8250`, command)
}

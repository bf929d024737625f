package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/pkg/browser"
	"github.com/spf13/cobra"

	"github.com/stepstead/stepstead/internal/api/client"
	"github.com/stepstead/stepstead/internal/auth/issuer"
	"github.com/stepstead/stepstead/internal/service/config"
)

func newLoginCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "login",
		Short: "Sign in with your browser, for the commands and AWS's tools",
		Long: "Sign in at an issuer that the server's access file names, and keep credentials for 12 hours.\n" +
			"It prints a profile with which the commands, the AWS CLI and the SDKs use them, and sign in again when they must.",
		Args: cobra.NoArgs,
	}
	var where issuer.Config
	var login client.Login
	flags := cmd.Flags()
	flags.StringVar(&where.URL, "issuer", "", "`URL` of the OpenID Connect issuer")
	flags.StringVar(&login.Client.ID, "client", "", "`id` of a public client at the issuer, which is an audience of the identity")
	flags.StringVar(&login.Role, "role", "", "`ARN` of the identity's role")
	flags.StringSliceVar(&login.Client.Scopes, "scopes", nil, "`names` of the scopes to ask for besides openid, with commas between them")
	flags.IntVar(&login.Port, "port", 0, "`number` in the redirect URL, http://127.0.0.1:PORT/callback, if the issuer needs a fixed one")
	asProcess := flags.Bool("credential-process", false, "print the credentials as a profile's credential_process must, and sign in only if they have ended")
	config.Register(flags, config.Endpoint)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if where.URL == "" || login.Client.ID == "" || login.Role == "" {
			return errors.New("give --issuer, --client and --role, as an identity in the server's access file has them")
		}
		api, apiErr := loadClient(cmd, "")
		cache, cacheErr := os.UserCacheDir()
		if err := cmp.Or(where.Validate(), apiErr, cacheErr); err != nil {
			return err
		}
		login.Client.Issuer, login.CacheDir = issuer.New(where), filepath.Join(cache, "stepstead", "logins")
		command, err := processCommand(api.Endpoint(), login)
		if err != nil && !*asProcess {
			return err
		}
		login.Open = func(page string) {
			fmt.Fprintf(cmd.ErrOrStderr(), "Sign in at this page, if your browser does not open it:\n%s\n", client.Printable(page))
			// A browser that held this process's output open would keep its reader waiting.
			browser.Stdout, browser.Stderr = nil, nil
			go browser.OpenURL(page) //nolint:errcheck // the address has been printed
		}
		keys, err := api.LogIn(cmd.Context(), login, *asProcess)
		if err != nil {
			return err
		} else if *asProcess {
			return json.MarshalWrite(cmd.OutOrStdout(), keys)
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "Signed in until %s. Add this to ~/.aws/config, and set AWS_PROFILE=stepstead and %s=%s.\n",
			keys.Expiration.Local().Format(time.DateTime), sfnEndpointVariable, api.Endpoint())
		fmt.Fprintf(cmd.OutOrStdout(), "[profile stepstead]\ncredential_process = %s\n", command)
		return nil
	}
	return cmd
}

// processCommand quotes with double quotes, which AWS's tools understand on every system.
// Some of them use a shell and some do not, so no escape would suit them all.
func processCommand(endpoint string, login client.Login) (string, error) {
	command := fmt.Sprintf("stepstead login --credential-process --endpoint %q --issuer %q --client %q --role %q",
		endpoint, login.Client.Issuer.URL, login.Client.ID, login.Role)
	if len(login.Client.Scopes) > 0 {
		command += fmt.Sprintf(" --scopes %q", strings.Join(login.Client.Scopes, ","))
	}
	if login.Port != 0 {
		command += fmt.Sprintf(" --port %d", login.Port)
	}
	if strings.ContainsAny(command, "$`\\") {
		return "", errors.New("a flag with $, `, \\, \" or a control character cannot be written in a profile")
	}
	return command, nil
}

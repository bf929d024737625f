package keys

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/stepstead/stepstead/codec"
	"github.com/stepstead/stepstead/internal/api/apitest"
	"github.com/stepstead/stepstead/internal/secret"
	"github.com/stepstead/stepstead/internal/testenv"
	"github.com/stepstead/stepstead/internal/testenv/codectest"
)

const machine = "arn:aws:states:eu-west-1:123456789012:stateMachine:orders"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func urls(list ...string) codec.Source { return codec.Source{URLs: list} }

func open(t *testing.T, config codec.Config, options Options) *codec.Keyring {
	t.Helper()
	keyring, err := Open(t.Context(), config, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(keyring.Close)
	return keyring
}

func seal(t *testing.T, sealer codec.Sealer) []byte {
	return must(sealer.Seal(t.Context(), []byte("data"), nil))
}

// verdict puts an error in the words of the API.
func verdict(err error) string {
	if failure, ok := errors.AsType[*codec.KeyError](err); ok {
		return strings.TrimSpace(fmt.Sprint(failure.Reason, " ", failure.State))
	} else if errors.Is(err, codec.ErrCorrupt) {
		return "corrupt"
	}
	return fmt.Sprint(err)
}

func want(t *testing.T, outcome string, sealer codec.Sealer, sealed []byte) {
	t.Helper()
	data, err := sealer.Open(t.Context(), sealed, nil)
	if err == nil && string(data) != outcome || err != nil && verdict(err) != outcome {
		t.Errorf("opened %q with %s (%v), want %s", data, verdict(err), err, outcome)
	}
}

// alterDataKey changes a character of the wrapped data key.
func alterDataKey(sealed []byte, at int) []byte {
	altered := append([]byte(nil), sealed...)
	if altered[at] = 'A'; sealed[at] == 'A' {
		altered[at] = 'B'
	}
	return altered
}

func TestVault(t *testing.T) {
	vault := codectest.StartVault(t, "main", "orders")
	token := filepath.Join(t.TempDir(), "token")
	logIn := func(text string) {
		if err := os.WriteFile(token, []byte(text+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	logIn(vault.Token)
	t.Setenv("VAULT_ADDR", vault.Address)
	config := codec.Config{
		Source: urls("hashivault://main"),
		Named:  map[string]codec.NamedKey{"orders": {Source: urls("hashivault://orders")}},
	}
	replica := func() *codec.Keyring {
		return open(t, config, Options{VaultToken: secret.Value{File: secret.File(token)}})
	}
	own := codec.Key{ID: "orders", Owner: machine}
	old, owned := seal(t, replica().Payloads()), seal(t, replica().Store(own))

	t.Run("rotation needs nothing", func(t *testing.T) {
		vault.Post("transit/keys/main/rotate", "{}")
		if sealer := replica().Payloads(); !strings.Contains(string(seal(t, sealer)), "vault:v2:") {
			t.Error("the new version does not wrap")
		}
		want(t, "data", replica().Payloads(), old)
	})
	t.Run("an altered data key", func(t *testing.T) { want(t, "corrupt", replica().Payloads(), alterDataKey(old, 40)) })
	t.Run("an outage", func(t *testing.T) {
		keyring := replica()
		vault.Stop()
		want(t, "Unavailable", keyring.Store(own), owned)
		want(t, "data", keyring.Payloads(), seal(t, keyring.Payloads()))
		vault.Start()
		testenv.Await(t, "the key", func() bool {
			_, err := keyring.Store(own).Open(t.Context(), owned, nil)
			return err == nil
		})
	})
	t.Run("a lapsed token stalls, and a policy denies", func(t *testing.T) {
		first, second := replica(), replica()
		var created struct {
			Auth struct {
				Token string `json:"client_token"`
			}
		}
		if err := json.Unmarshal(vault.Post("auth/token/create", `{"policies": ["default"]}`), &created); err != nil {
			t.Fatal(err)
		}
		defer logIn(vault.Token)
		logIn(created.Auth.Token)
		want(t, "KmsAccessDeniedException", first.Store(own), owned)
		vault.Post("auth/token/revoke", fmt.Sprintf(`{"token": %q}`, created.Auth.Token))
		want(t, "Unavailable", second.Store(own), owned)
	})
	t.Run("revocation", func(t *testing.T) {
		vault.Post("transit/keys/orders/rotate", "{}")
		vault.Post("transit/keys/orders/config", `{"min_decryption_version": 2}`)
		want(t, "KmsInvalidStateException DISABLED", replica().Store(own), owned)
	})
}

func awsOptions(endpoint string) Options {
	return Options{
		AWS: aws.Config{
			Region: "us-east-1", BaseEndpoint: &endpoint, RetryMaxAttempts: 1, HTTPClient: apitest.HTTPClient,
			Credentials: credentials.NewStaticCredentialsProvider("worker", "test", ""),
		},
		Credentials: func(_ context.Context, key codec.Key) (aws.CredentialsProvider, error) {
			return credentials.NewStaticCredentialsProvider(key.Role, "test", ""), nil
		},
	}
}

func TestAWSAgainstMoto(t *testing.T) {
	address := testenv.FreeAddress(t)
	host, port, _ := net.SplitHostPort(address)
	moto := exec.Command(testenv.Program(t, "moto_server"), "--host", host, "--port", port)
	moto.Env = append(os.Environ(), "AWS_EC2_METADATA_DISABLED=true")
	testenv.Start(t, moto)
	options := awsOptions("http://" + address)
	client := kms.NewFromConfig(options.AWS, func(o *kms.Options) { o.Region = "eu-west-1" })
	testenv.Await(t, "moto", func() bool {
		_, err := client.ListKeys(t.Context(), nil)
		return err == nil
	})
	first, second := must(client.CreateKey(t.Context(), nil)).KeyMetadata, must(client.CreateKey(t.Context(), nil)).KeyMetadata
	must(client.CreateAlias(t.Context(), &kms.CreateAliasInput{AliasName: new("alias/orders"), TargetKeyId: first.KeyId}))

	for _, u := range []string{"awskms:///" + *first.Arn, "awskms://alias/orders?region=eu-west-1"} {
		config := codec.Config{Source: urls(u)}
		want(t, "data", open(t, config, options).Payloads(), seal(t, open(t, config, options).Payloads()))
	}
	replica := func() *codec.Keyring { return open(t, codec.Config{Source: urls("awskms:///" + *second.Arn)}, options) }
	for _, id := range []string{*first.KeyId, *first.Arn, "alias/orders"} {
		key := codec.Key{ID: id, Owner: machine, Role: "role"}
		sealed := seal(t, replica().Store(key))
		if id == "alias/orders" {
			must(client.DeleteAlias(t.Context(), &kms.DeleteAliasInput{AliasName: &id}))
			must(client.CreateAlias(t.Context(), &kms.CreateAliasInput{AliasName: &id, TargetKeyId: second.KeyId}))
		}
		want(t, "data", replica().Store(key), sealed)
		want(t, "corrupt", replica().Store(key), alterDataKey(sealed, 80))
		key.Owner += "-2"
		want(t, "corrupt", replica().Store(key), sealed)
	}
	_, err := replica().Store(codec.Key{ID: "alias/none", Owner: machine, Role: "role"}).Seal(t.Context(), nil, nil)
	if verdict(err) != "KmsAccessDeniedException" {
		t.Errorf("a key that does not exist: %v", err)
	}
}

// sealWith seals for a machine or an activity, against a KMS that answers as handle does.
func sealWith(t *testing.T, owner string, adjust func(*Options), handle http.HandlerFunc) error {
	server := httptest.NewServer(handle)
	defer server.Close()
	path := filepath.Join(t.TempDir(), "keys")
	if err := codec.CreateKeyFile(path); err != nil {
		t.Fatal(err)
	}
	options := awsOptions(server.URL)
	adjust(&options)
	keyring := open(t, codec.Config{Source: codec.Source{File: path}}, options)
	_, err := keyring.Store(codec.Key{ID: "alias/orders", Owner: owner, Role: "role"}).Seal(t.Context(), nil, nil)
	return err
}

func TestKMSIsCalledAsTheRoleAndForTheOwner(t *testing.T) {
	for kind, owner := range map[string]string{
		"aws:states:stateMachineArn": machine,
		"aws:states:activityArn":     "arn:aws:states:eu-west-1:123456789012:activity:pack",
	} {
		var header http.Header
		var input kms.GenerateDataKeyInput
		err := sealWith(t, owner, func(*Options) {}, func(w http.ResponseWriter, r *http.Request) {
			header = r.Header
			_ = json.NewDecoder(r.Body).Decode(&input)
			_ = json.NewEncoder(w).Encode(map[string][]byte{"Plaintext": codec.RandomKey(), "CiphertextBlob": {1}})
		})
		signature := header.Get("Authorization")
		if err != nil || input.EncryptionContext[kind] != owner || header.Get("X-Amz-Target") != "TrentService.GenerateDataKey" ||
			!strings.Contains(signature, "Credential=role/") || !strings.Contains(signature, "/eu-west-1/kms/") {
			t.Errorf("%v, after a call with %v and %v", err, input.EncryptionContext, header)
		}
	}

	err := sealWith(t, machine, func(o *Options) { o.Credentials = nil }, func(http.ResponseWriter, *http.Request) {
		t.Error("a caller's key was tried with the worker's credentials")
	})
	if verdict(err) != "KmsAccessDeniedException" {
		t.Errorf("with no credentials: %v", err)
	}
}

func TestKMSErrors(t *testing.T) {
	for reply, outcome := range map[[2]string]string{
		{"AccessDeniedException", ""}:                            "KmsAccessDeniedException",
		{"ThrottlingException", ""}:                              "KmsThrottlingException",
		{"DisabledException", ""}:                                "KmsInvalidStateException DISABLED",
		{"KMSInvalidStateException", "key is pending deletion."}: "KmsInvalidStateException PENDING_DELETION",
		{"KMSInvalidStateException", "key is pending import."}:   "KmsInvalidStateException PENDING_IMPORT",
		{"KMSInternalException", ""}:                             "Unavailable",
		{"ExpiredTokenException", ""}:                            "Unavailable",
	} {
		err := sealWith(t, machine, func(*Options) {}, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprintf(w, `{"__type": %q, "message": %q}`, reply[0], reply[1])
		})
		if verdict(err) != outcome {
			t.Errorf("%v: got %s, want %s", reply, verdict(err), outcome)
		}
	}
}

func TestGooglesAndAzuresErrors(t *testing.T) {
	google := func(code codes.Code) error { return classifyGoogle(fmt.Errorf("secrets: %w", status.Error(code, ""))) }
	azure := func(code int) error {
		return classifyAzure(fmt.Errorf("secrets: %w", &azcore.ResponseError{StatusCode: code}))
	}
	for outcome, errs := range map[string][]error{
		"KmsAccessDeniedException":          {google(codes.PermissionDenied), azure(http.StatusForbidden)},
		"KmsThrottlingException":            {google(codes.ResourceExhausted), azure(http.StatusTooManyRequests)},
		"KmsInvalidStateException DISABLED": {google(codes.FailedPrecondition)},
	} {
		for _, err := range errs {
			if verdict(err) != outcome {
				t.Errorf("got %s, want %s", verdict(err), outcome)
			}
		}
	}
	if err := errors.Join(google(codes.Unauthenticated), azure(http.StatusUnauthorized)); errors.As(err, new(*codec.KeyError)) {
		t.Errorf("a lapsed token counts as %s", verdict(err))
	}
}

func TestKeysThatMayAskAMetadataServiceNeedLeave(t *testing.T) {
	for _, u := range []string{"gcpkms://projects/p/locations/l/keyRings/r/cryptoKeys/k", "azurekeyvault://v.vault.invalid/keys/k/1"} {
		if _, err := Open(t.Context(), codec.Config{Source: urls(u)}, Options{}); err == nil || !strings.Contains(err.Error(), "only serve and worker") {
			t.Errorf("%s: %v", u, err)
		}
	}
}

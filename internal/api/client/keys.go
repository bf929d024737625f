package client

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/stepstead/stepstead/internal/api/wire"
	"github.com/stepstead/stepstead/internal/auth"
)

// ErrNoKey reports that the server has access keys and the user has none to send.
var ErrNoKey = errors.New("the server needs one of its access keys")

// UnknownKey is the code with which a server refuses an access key that is not its own.
const UnknownKey = "UnrecognizedClientException"

// placeholder is enough for an open server, which reads only the region from a signature.
var placeholder = aws.Credentials{AccessKeyID: "stepstead", SecretAccessKey: "stepstead"}

// keys chooses what to sign with. A static key is used at once, since a signature does
// not reveal it. Credentials that need a sign-in, a program or a call to AWS are fetched
// only after the server has refused the placeholder.
type keys struct {
	chain  aws.CredentialsProvider // nil if the user has none
	needed atomic.Bool
}

func (k *keys) use(ctx context.Context, call func(aws.Credentials) error) error {
	if needed := k.needed.Load(); needed || aws.IsCredentialsProvider(k.chain, credentials.StaticCredentialsProvider{}) {
		if key, err := k.own(ctx); err == nil {
			return call(key)
		} else if needed {
			return fmt.Errorf("%w, but %w", ErrNoKey, err)
		}
	}
	err := call(placeholder)
	if refusal, ok := errors.AsType[*wire.Error](err); !ok || refusal.Code != UnknownKey {
		return err
	}
	k.needed.Store(true)
	return k.use(ctx, call)
}

// own returns no session token but Stepstead's, since sending another would leak an AWS secret.
func (k *keys) own(ctx context.Context) (aws.Credentials, error) {
	if k.chain == nil {
		return aws.Credentials{}, errors.New("no AWS credentials are set")
	}
	key, err := k.chain.Retrieve(ctx)
	if err == nil && key.SessionToken != "" && !strings.HasPrefix(key.SessionToken, auth.SessionTokenPrefix) {
		return aws.Credentials{}, errors.New("your AWS credentials have a session token that is not from Stepstead")
	}
	return key, err
}

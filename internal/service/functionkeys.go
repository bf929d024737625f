package service

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.temporal.io/sdk/client"

	"github.com/stepstead/stepstead/codec"
	"github.com/stepstead/stepstead/codec/payload"
	"github.com/stepstead/stepstead/internal/secret"
	"github.com/stepstead/stepstead/internal/service/keys"
)

// dialWithFunctionKeys returns a client of Temporal for each key file that the settings name.
func (s *Service) dialWithFunctionKeys(ctx context.Context) (map[secret.File]client.Client, error) {
	clients := map[secret.File]client.Client{}
	for file, entry := range s.options.Config.OwnKeyFiles() {
		keyring, err := s.openFunctionKeys(ctx, file)
		if err != nil {
			return nil, fmt.Errorf("%s: key-file: %w", entry, err)
		}
		s.onClose(keyring.Close)
		options := s.options.Temporal
		payload.Configure(&options, keyring)
		if clients[file], err = s.dial(ctx, options); err != nil {
			return nil, err
		}
	}
	return clients, nil
}

func (s *Service) openFunctionKeys(ctx context.Context, file secret.File) (*codec.Keyring, error) {
	own, ownErr := codec.ListKeys(string(file))
	installations, err := s.Keyring.KeyIDs(codec.Key{})
	if err := errors.Join(ownErr, err); err != nil {
		return nil, err
	}
	for _, id := range own {
		if slices.Contains(installations, id) {
			return nil, fmt.Errorf("%s is one of the installation's keys, and would open every payload: make another with `stepstead key generate`", id)
		}
	}
	return keys.Open(ctx, codec.Config{Source: codec.Source{File: string(file)}}, keys.Options{
		AWS: s.aws, AllowMetadata: s.options.Role != Dev, VaultToken: s.options.Config.Encryption.VaultToken, Logger: s.options.Logger,
	})
}

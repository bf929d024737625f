package config_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stepstead/stepstead/internal/auth"
	"github.com/stepstead/stepstead/internal/service/config"
)

func TestTrustedProxiesAsAListOrWithCommas(t *testing.T) {
	var want auth.Proxies
	require.NoError(t, want.UnmarshalText([]byte("10.0.8.0/24,192.0.2.1")))
	for _, text := range []string{"[10.0.8.0/24, 192.0.2.1]", "10.0.8.0/24, 192.0.2.1"} {
		path := filepath.Join(t.TempDir(), "stepstead.yaml")
		require.NoError(t, os.WriteFile(path, []byte("trusted-proxies: "+text), 0o600))
		loaded, err := config.LoadFile(nil, path, nil)
		require.NoError(t, err)
		require.Equal(t, want, loaded.TrustedProxies)
	}
}

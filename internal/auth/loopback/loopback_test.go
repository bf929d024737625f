package loopback_test

import (
	"testing"

	"github.com/stepstead/stepstead/internal/auth/loopback"
)

func TestIsHost(t *testing.T) {
	for host, want := range map[string]bool{
		"127.0.0.1":             true,
		"127.8.0.1:8083":        true,
		"[::1]:8083":            true,
		"LocalHost.:8083":       true,
		"api.localhost":         true,
		"":                      false,
		":8083":                 false,
		"0.0.0.0:8083":          false,
		"10.0.0.1":              false,
		"notlocalhost":          false,
		"localhost.example.com": false,
		"127.0.0.1.example.com": false,
	} {
		if got := loopback.IsHost(host); got != want {
			t.Errorf("IsHost(%q) = %v, want %v", host, got, want)
		}
	}
}

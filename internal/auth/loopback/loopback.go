// Package loopback tells the addresses of this machine from all others.
package loopback

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strings"
)

// IsHost reports whether host, with or without a port, can only mean this machine.
//
// A server that asks for no credentials must check the Host of each request as well as
// its own address, since a web page can point its own name at 127.0.0.1.
func IsHost(host string) bool {
	name := strings.ToLower((&url.URL{Host: host}).Hostname())
	if ip, err := netip.ParseAddr(name); err == nil {
		return ip.IsLoopback()
	}
	name = strings.TrimSuffix(name, ".")
	return name == "localhost" || strings.HasSuffix(name, ".localhost") // RFC 6761
}

// Listen listens on a TCP address, which must be a loopback one.
func Listen(ctx context.Context, address string) (net.Listener, error) {
	if !IsHost(address) {
		return nil, fmt.Errorf("%q is not a loopback address such as 127.0.0.1:PORT", address)
	}
	return new(net.ListenConfig).Listen(ctx, "tcp", address)
}

package auth

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// Proxies are the peers whose X-Forwarded-For and X-Forwarded-Proto are believed.
type Proxies []network

// UnmarshalText reads addresses and networks with commas between them.
func (p *Proxies) UnmarshalText(text []byte) error {
	*p = nil
	for _, item := range splitList(string(text)) {
		var n network
		if err := n.UnmarshalText([]byte(item)); err != nil {
			return err
		}
		*p = append(*p, n)
	}
	return nil
}

type network struct{ prefix netip.Prefix }

func (n *network) UnmarshalText(text []byte) (err error) {
	if address, addressErr := netip.ParseAddr(string(text)); addressErr == nil {
		n.prefix = netip.PrefixFrom(address, address.BitLen())
	} else if n.prefix, err = netip.ParsePrefix(string(text)); err != nil {
		return fmt.Errorf("%q is not an address or a network such as 10.0.8.0/24", text)
	}
	if n.prefix.Bits() == 0 {
		return fmt.Errorf("%s would let every caller choose its own address", text)
	}
	return nil
}

func (p Proxies) include(address netip.Addr) bool {
	return slices.ContainsFunc(p, func(n network) bool { return n.prefix.Contains(address.WithZone("")) })
}

// Handler gives next each request that a proxy has forwarded with the RemoteAddr and the TLS of the caller's own connection.
func (p Proxies) Handler(next http.Handler) http.Handler {
	if len(p) == 0 {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		peer, err := netip.ParseAddrPort(r.RemoteAddr)
		if err != nil || !p.include(peer.Addr()) {
			next.ServeHTTP(w, r)
			return
		}
		caller, err := p.callerBehind(peer, splitList(r.Header.Values("X-Forwarded-For")...))
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		forwarded := *r
		forwarded.RemoteAddr = caller.String()
		// A proxy may add to what the caller wrote, so every scheme must be secure.
		schemes := splitList(r.Header.Values("X-Forwarded-Proto")...)
		if slices.ContainsFunc(schemes, func(scheme string) bool { return !strings.EqualFold(scheme, "https") }) {
			forwarded.TLS = nil
		} else if len(schemes) > 0 && r.TLS == nil {
			forwarded.TLS = new(tls.ConnectionState)
		}
		next.ServeHTTP(w, &forwarded)
	})
}

// callerBehind returns the last hop that is no proxy. The caller may have made up those before it.
func (p Proxies) callerBehind(peer netip.AddrPort, hops []string) (netip.AddrPort, error) {
	for i := len(hops) - 1; i >= 0 && p.include(peer.Addr()); i-- {
		hop, err := netip.ParseAddrPort(hops[i])
		if err != nil {
			address, err := netip.ParseAddr(strings.Trim(hops[i], "[]"))
			if err != nil { // the proxy's own address is no substitute, since a policy may favour it
				return peer, errors.New("X-Forwarded-For does not have the caller's address.")
			}
			hop = netip.AddrPortFrom(address, 0)
		}
		peer = netip.AddrPortFrom(hop.Addr().Unmap().WithZone(""), hop.Port())
	}
	return peer, nil
}

func splitList(lines ...string) []string {
	return strings.FieldsFunc(strings.Join(lines, ","), func(r rune) bool { return r == ',' || isBlank(r) })
}

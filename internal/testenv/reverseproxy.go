package testenv

import (
	"bytes"
	"io"
	"net/http/httputil"
	"net/url"
)

// ReverseProxy returns a proxy that sends each request to the URL that next gives, with the Host header that was signed.
func ReverseProxy(next func() string) *httputil.ReverseProxy {
	return &httputil.ReverseProxy{FlushInterval: -1, Rewrite: func(r *httputil.ProxyRequest) {
		target, _ := url.Parse(next()) // it is that of a test's server
		r.Out.URL.Scheme, r.Out.URL.Host = target.Scheme, target.Host
		// The server closes a request's body when the reply begins. If the proxy
		// is still reading that body, it breaks off the reply. So it gets a copy.
		if r.Out.Body != nil {
			body, _ := io.ReadAll(r.Out.Body) // a part of it is refused by the target
			r.Out.Body = io.NopCloser(bytes.NewReader(body))
		}
	}}
}

// ReverseProxyTo is [ReverseProxy] for one server.
func ReverseProxyTo(url string) *httputil.ReverseProxy {
	return ReverseProxy(func() string { return url })
}

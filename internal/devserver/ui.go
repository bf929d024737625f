package devserver

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"
	"github.com/temporalio/ui-server/v2/server/config"
	"github.com/temporalio/ui-server/v2/server/csrf"
	"github.com/temporalio/ui-server/v2/server/route"
	"github.com/temporalio/ui-server/v2/ui"

	"github.com/stepstead/stepstead/internal/auth/loopback"
)

// codecPath has no host, so it has the page's origin, whichever host name the browser used.
const codecPath = "/codec"

// ServeUI starts to answer on the Web UI's address, if there is one. The codec decodes payloads
// for the UI. The guard is put in front of all of it: the pages, their API and the codec.
func (s *Server) ServeUI(codec http.Handler, guard func(http.Handler) http.Handler) error {
	if s.uiListener == nil {
		return nil
	}
	pages, err := uiHandler(s.Address(), config.Codec{Endpoint: codecPath})
	if err != nil {
		return fmt.Errorf("start Temporal's Web UI: %w", err)
	}
	routes := http.NewServeMux()
	routes.Handle(codecPath+"/", codec)
	routes.Handle("/", pages)
	s.ui = &http.Server{Handler: refuseOtherHosts(guard(routes)), ReadHeaderTimeout: 10 * time.Second}
	go s.ui.Serve(s.uiListener) //nolint:errcheck // returns when the server is closed
	return nil
}

// uiHandler mounts the UI's routes itself, because the UI's own server takes
// neither a listener nor a middleware, and exits the process when it cannot bind.
func uiHandler(temporalAddress string, decoding config.Codec) (http.Handler, error) {
	settings, err := config.NewConfigProviderWithRefresh(&config.Config{
		TemporalGRPCAddress: temporalAddress,
		DefaultNamespace:    namespace,
		Codec:               decoding,
		EnableUI:            true,
		DisableNewsFetch:    true,
		NotifyOnNewVersion:  false,
	})
	if err != nil {
		return nil, err
	}
	assets, err := ui.Assets()
	if err != nil {
		return nil, err
	}
	if assets, err = fs.Sub(assets, "local"); err != nil {
		return nil, err
	}

	const secureCookies = false // there is no TLS on loopback
	e := echo.New()
	e.Use(
		middleware.Secure(),
		csrf.EnsureTokenCookie(secureCookies),
		middleware.CSRFWithConfig(csrf.MiddlewareConfig(settings, secureCookies)),
	)
	route.SetRenderRoute(e, "/")
	return e, errors.Join(route.SetUIRoutes(e, "", assets, settings), route.SetAPIRoutes(e, settings, nil))
}

func refuseOtherHosts(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !loopback.IsHost(r.Host) {
			http.Error(w, "Open this page as localhost or 127.0.0.1.", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

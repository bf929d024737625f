package mapping

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

// Placeholder stands for the resource's name in an entry's URL, subject or routing key.
const Placeholder = "{name}"

// A URL is an http:// or https:// URL that may have [Placeholder] in its host, path or query.
type URL string

// Validate returns an error that can follow the name of u's key.
func (u URL) Validate() error {
	parsed, err := url.Parse(u.with("x"))
	switch {
	case err != nil, parsed.Scheme != "https" && parsed.Scheme != "http", parsed.Hostname() == "", parsed.User != nil:
		return errors.New("must be an https:// or http:// URL without credentials")
	case strings.ContainsAny(u.with("x"), "{}"):
		return errors.New("may have no placeholder but " + Placeholder)
	}
	return nil
}

// hostLabel has no dot, which would add a label. It has no capitals either, since
// roles tell apart two names that DNS would take for one.
var hostLabel = regexp.MustCompile(`^[a-z0-9_-]{1,63}$`)

// For returns the URL of the resource with that name. It refuses a name that would be more than text there.
func (u URL) For(name string) (string, error) {
	switch {
	case !strings.Contains(string(u), Placeholder):
		return string(u), nil
	case !plainName.MatchString(name):
		return "", fmt.Errorf("the name %q cannot be part of a URL", name)
	case strings.Contains(u.host(), Placeholder) && !hostLabel.MatchString(name):
		return "", fmt.Errorf("the name %q cannot be part of a host's name, which takes up to 63 lower-case letters, digits, - and _", name)
	}
	return u.with(name), nil
}

// Shown returns the scheme and the host of the resource's URL. A path or a query may hold a key.
func (u URL) Shown(name string) string {
	scheme, _, _ := strings.Cut(string(u), "://")
	return scheme + "://" + URL(u.with(name)).host()
}

func (u URL) with(name string) string { return strings.ReplaceAll(string(u), Placeholder, name) }

func (u URL) host() string {
	_, rest, _ := strings.Cut(string(u), "://")
	return rest[:strings.IndexAny(rest+"/", "/?#")]
}

package postgres

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/weir/weir/internal/fault"
)

const urlHint = "write postgres://user:password@host:5432/database, with signs in the password as %%40 for @"

// parseURL returns the parameters that a URL gives. With several hosts, "host" and "port" are lists.
func parseURL(text string) (map[string]string, error) {
	invalid := fault.New(fault.BadParameter, "it is not a PostgreSQL URL").WithHint(urlHint)
	text, hostList := cutHostList(text)
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "postgres" && u.Scheme != "postgresql" || u.Fragment != "" || strings.Contains(u.Path, "@") {
		return nil, invalid
	}
	query, err := url.ParseQuery(strings.ReplaceAll(u.RawQuery, "+", "%2B")) // to PostgreSQL a plus is no space
	if err != nil {
		return nil, invalid
	}
	var hosts, ports []string
	for address := range strings.SplitSeq(hostList, ",") {
		parsed, err := url.Parse("//" + address)
		if err != nil {
			return nil, invalid
		}
		hosts, ports = append(hosts, parsed.Hostname()), append(ports, cmp.Or(parsed.Port(), parameters["port"]))
	}
	given := map[string]string{
		"host": strings.Join(hosts, ","), "port": strings.Join(ports, ","), "user": u.User.Username(), "dbname": strings.TrimPrefix(u.Path, "/"),
	}
	given["password"], _ = u.User.Password()
	for key := range query {
		if _, known := parameters[key]; !known {
			return nil, fault.New(fault.BadParameter, "it cannot have the parameter %q", key).
				WithHint("there are %s; certificates go in the options tls_ca, tls_cert and tls_key", strings.Join(slices.Sorted(maps.Keys(parameters)), ", "))
		}
		given[key] = query.Get(key)
	}
	if given["user"] == "" || slices.Contains(strings.Split(given["host"], ","), "") {
		return nil, fault.New(fault.BadParameter, "it must name a user and a host").WithHint(urlHint)
	}
	return given, nil
}

// cutHostList removes a URL's "host:port,..." list, which net/url cannot parse, and returns it separately.
func cutHostList(text string) (remainder, hostList string) {
	scheme, rest, found := strings.Cut(text, "://")
	if !found {
		return text, ""
	}
	end := strings.IndexAny(rest, "/?#")
	if end < 0 {
		end = len(rest)
	}
	start := strings.LastIndexByte(rest[:end], '@') + 1
	return scheme + "://" + rest[:start] + rest[end:], rest[start:end]
}

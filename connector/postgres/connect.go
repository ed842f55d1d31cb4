package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weir/weir/connector/internal/secure"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/files"
	"github.com/weir/weir/internal/link"
)

// parameters are those that a URL may have, with their defaults. Each is always given
// to pgx, which would otherwise look in the environment.
var parameters = map[string]string{
	"host": "", "port": "5432", "user": "", "password": "", "dbname": "", "application_name": "weir", "options": "", "connect_timeout": "0",
	"sslmode": "prefer", "sslnegotiation": "postgres", "channel_binding": "prefer", "require_auth": "", "target_session_attrs": "any",
}

// hostTimeoutSeconds is the default connect_timeout for each of several hosts.
const hostTimeoutSeconds = "4"

// noAmbient overrides the rest of what pgx takes from the environment and the home directory.
const noAmbient = `passfile='' sslcert='' sslkey='' sslrootcert='' sslpassword='' sslsni=1 sslcertmode=allow min_protocol_version=3.0 max_protocol_version=3.0`

// connection reads the options that say where to connect, and as whom. Faults go to e.Options.
func connection(e link.Endpoint) *pgx.ConnConfig {
	given, err := parseURL(e.Options.Required("url"))
	e.Options.Check("url", err)
	password, encryption := cmp.Or(e.Options.Text("password"), given["password"]), secure.Config(e, "")
	if err != nil {
		return nil
	}
	delete(given, "password") // so that no error of pgx quotes it
	if encryption != nil {
		if mode := given["sslmode"]; mode != "" && mode != "require" && mode != "verify-full" {
			e.Options.Check("url", fault.New(fault.BadParameter, "the tls options mean sslmode verify-full, not %s", mode))
		}
		given["sslmode"] = "verify-full"
	}
	if strings.Contains(given["host"], ",") {
		// The sink must pass over a standby, and over a host that does not answer.
		given["target_session_attrs"] = cmp.Or(given["target_session_attrs"], "read-write")
		given["connect_timeout"] = cmp.Or(given["connect_timeout"], hostTimeoutSeconds)
	}
	text, quote := noAmbient, strings.NewReplacer(`\`, `\\`, `'`, `\'`)
	for key, value := range parameters {
		text += fmt.Sprintf(" %s='%s'", key, quote.Replace(cmp.Or(given[key], value)))
	}
	c, err := pgx.ParseConfig(text)
	if err != nil {
		quoted := strings.Split(err.Error(), "`: ") // the text, and then the cause
		e.Options.Check("url", fault.New(fault.BadParameter, "%s", quoted[len(quoted)-1]))
		return nil
	}
	c.Password, c.RuntimeParams = password, map[string]string{"client_encoding": "UTF8", "application_name": c.RuntimeParams["application_name"]}
	if given["options"] != "" {
		c.RuntimeParams["options"] = given["options"]
	}
	for _, host := range append(c.Fallbacks, &pgconn.FallbackConfig{Host: c.Host, TLSConfig: c.TLSConfig}) {
		if network, _ := pgconn.NetworkAddress(host.Host, 0); network == "unix" && e.Files != (files.Dir{}) {
			e.Options.Check("url", fault.New(fault.Denied, "a Unix socket would log in as the account that this server runs as").WithHint("connect by TCP"))
		} else if encryption != nil && host.TLSConfig != nil {
			host.TLSConfig.RootCAs, host.TLSConfig.Certificates = encryption.RootCAs, encryption.Certificates
		}
	}
	return c
}

// explain keeps the code and the words of an error that PostgreSQL sent.
func explain(err error) error {
	sent, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || len(sent.Code) != len(fault.Internal) {
		return err
	}
	return &fault.Error{Code: fault.Code(sent.Code), Message: sent.Message, Hint: cmp.Or(sent.Hint, sent.Detail)}
}

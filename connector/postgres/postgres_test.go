package postgres

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/connector/internal/linktest"
	"github.com/weir/weir/internal/link"
	"github.com/weir/weir/mview"
)

func TestMain(m *testing.M) { linktest.Main(m, Connector()) }

func TestRefusedBeforeConnecting(t *testing.T) {
	db := linktest.Open(t, t.TempDir(), `CREATE TABLE keyed (k int PRIMARY KEY); CREATE TABLE heap (k int);
		CREATE TABLE fine (at timestamp(9) PRIMARY KEY); CREATE TABLE clash (weir_sequence int PRIMARY KEY);
		CREATE MATERIALIZED VIEW hidden AS SELECT count(*) FROM heap GROUP BY k`, mview.Files(t.TempDir()))
	server := "postgres://app:hunter2@" + linktest.FreeAddress(t).String() + "/db"
	for _, c := range [][4]string{
		{"heap", server, "table = 't'", "no key"},
		{"hidden", server, "table = 't'", "no key"},
		{"fine", server, "table = 't'", "nanoseconds"},
		{"clash", server, "table = 't'", "for itself"},
		{"keyed", server, "schema = 's'", "option table: it is required"},
		{"keyed", server, "table = 's.t'", "a schema and a name"},
		{"keyed", server, "table = '" + strings.Repeat("t", 64) + "'", "63 bytes"},
		{"keyed", server, "table = 't', tls_ca = '../ca.pem'", "outside"},
		{"keyed", server + "?sslmode=disable", "table = 't', tls = true", "verify-full"},
		{"keyed", server + "?sslmode=maybe", "table = 't'", "sslmode is invalid"},
		{"keyed", server + "?sslkey=key.pem", "table = 't'", `parameter "sslkey"`},
		{"keyed", server + "?passfile=pass", "table = 't'", `parameter "passfile"`},
		{"keyed", server + "?service=main", "table = 't'", `parameter "service"`},
		{"keyed", server + "?host=" + t.TempDir(), "table = 't'", "Unix socket"},
		{"keyed", strings.Replace(server, "/db", ",/db", 1), "table = 't'", "a user and a host"},
		{"keyed", strings.Replace(server, "/db", ","+linktest.FreeAddress(t).String()+"/db", 1), "table = 't'", "connection refused"},
		{"keyed", "postgres:///db", "table = 't'", "a user and a host"},
		{"keyed", "user=app password=hunter2", "table = 't'", "not a PostgreSQL URL"},
		{"keyed", server, "table = 't'", "connection refused"},
	} {
		linktest.Refused(t, db, "CREATE SINK s FROM "+c[0]+" WITH (connector = 'postgresql', url = '"+c[1]+"', "+c[2]+")", c[3])
	}
}

func TestNothingComesFromTheEnvironment(t *testing.T) {
	home := t.TempDir()
	cert, key := linktest.WriteCertificate(t, home)
	linktest.Check(t, os.WriteFile(filepath.Join(home, ".pgpass"), []byte("*:*:*:*:ambient\n"), 0o600))
	linktest.Check(t, os.WriteFile(filepath.Join(home, ".pg_service.conf"), []byte("[main]\npassword=ambient\nsearch_path=ambient\n"), 0o600))
	for name, value := range map[string]string{
		"HOME": home, "PGPASSWORD": "ambient", "PGDATABASE": "ambient", "PGPORT": "1", "PGOPTIONS": "-c role=ambient", "PGTZ": "Asia/Tokyo",
		"PGSERVICE": "main", "PGSSLROOTCERT": cert, "PGSSLCERT": cert + ".missing", "PGSSLKEY": key, "PGSSLMODE": "disable",
	} {
		t.Setenv(name, value)
	}
	options := link.NewOptions(map[string]string{"url": "postgres://o'brien@db.example"})
	c := connection(link.Endpoint{Options: options})
	linktest.Check(t, options.Err())
	if c.User != "o'brien" || c.Password != "" || c.Database != "" || c.Port != 5432 || len(c.RuntimeParams) != 2 || c.TLSConfig == nil || c.TLSConfig.RootCAs != nil {
		t.Errorf("got %+v", c.Config)
	}
}

func TestURLWithSeveralHosts(t *testing.T) {
	for url, expected := range map[string]string{
		"postgres://app:a,b@one:5433,two:5434/db":    "one:5433 two:5434",
		"postgres://app:a,b@one,two:5434,three/db":   "one:5432 two:5434 three:5432",
		"postgres://app:a,b@[::1]:5433,[::2]/db":     "::1:5433 ::2:5432",
		"postgres://app:a,b@one,two/db?port=6000":    "one:6000 two:6000",
		"postgres://app:a,b@/db?host=one,two":        "one:5432 two:5432",
		"postgres://app:a,b@/db?host=a,b&port=10,20": "a:10 b:20",
	} {
		options := link.NewOptions(map[string]string{"url": url, "tls": "true"})
		c := connection(link.Endpoint{Options: options})
		linktest.Check(t, options.Err())
		actual := fmt.Sprint(c.Host, ":", c.Port)
		for _, fallback := range c.Fallbacks {
			actual += fmt.Sprint(" ", fallback.Host, ":", fallback.Port)
			if fallback.TLSConfig.ServerName != fallback.Host {
				t.Errorf("%s: the certificate of %s is checked for %q", url, fallback.Host, fallback.TLSConfig.ServerName)
			}
		}
		if actual != expected || c.Password != "a,b" || c.Database != "db" || c.ValidateConnect == nil {
			t.Errorf("%s: got %s in %+v, expected %s", url, actual, c.Config, expected)
		}
	}
}

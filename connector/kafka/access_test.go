package kafka_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/weir/weir/column"
	"github.com/weir/weir/connector/internal/linktest"
	"github.com/weir/weir/connector/kafka"
	"github.com/weir/weir/mview"
)

// certificate returns one that is its own authority, and a config that both shows and demands it.
func certificate(t *testing.T) (cert, key string, config *tls.Config) {
	public, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	check(t, err)
	secret, err := x509.MarshalPKCS8PrivateKey(private)
	check(t, err)
	cert, key = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret}))
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM([]byte(cert))
	return cert, key, &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{signed}, PrivateKey: private}}, RootCAs: pool, ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert,
	}
}

func TestLogsInOverTLS(t *testing.T) {
	t.Parallel()
	cert, key, config := certificate(t)
	c := start(t, 1, kfake.TLS(config), kfake.EnableSASL(),
		kfake.Superuser("PLAIN", "ann", "sesame"), kfake.Superuser("SCRAM-SHA-256", "ann", "sesame"), kfake.Superuser("SCRAM-SHA-512", "ann", "sesame"))
	send(t, c.connect(kgo.DialTLSConfig(config), kgo.SASL(plain.Auth{User: "ann", Pass: "sesame"}.AsMechanism())), 0, `{"n":7}`)
	path := filepath.Join(t.TempDir(), "ca.pem")
	check(t, os.WriteFile(path, []byte(cert), 0o600))
	secure := fmt.Sprintf(", tls_ca = '%s', tls_cert = '%s', tls_key = '%s', user = ann", path, cert, key)
	db := linktest.Open(t, "", "")
	create := func(db *mview.DB, more string) error {
		return db.Exec(t.Context(), "CREATE SOURCE s (n INT)"+c.with("in", more))
	}
	for _, mechanism := range []string{"PLAIN", "scram-sha-256", "SCRAM-SHA-512"} {
		login := secure + ", sasl_mechanism = '" + mechanism + "', password = "
		linktest.Expect(t, c.source("", login+"sesame"), total, "1|7")
		if err := create(db, login+"barley"); err == nil || !strings.Contains(err.Error(), "login") || strings.Contains(err.Error(), "barley") {
			t.Errorf("%s with a wrong password: %v", mechanism, err)
		}
	}
	cluster := kafka.Cluster{Brokers: c.ListenAddrs(), TLS: &kafka.TLS{CA: path, Cert: cert, Key: key}, Mechanism: kafka.ScramSHA512, User: "ann", Password: "sesame"}
	typed := linktest.Open(t, "", table)
	check(t, typed.CreateSource(t.Context(), mview.Source{Name: "s", Columns: column.Schema{{Name: "n", Type: column.Int64}},
		From: kafka.Source{Cluster: cluster, Topic: "in", Latest: true, SkipExpired: true, SkipTombstones: true}.Link()}))
	check(t, typed.CreateSink(t.Context(), "o", "t", kafka.Sink{Cluster: cluster, Topic: "out", Tombstones: true, MaxMessageBytes: 4096, FlushEvery: time.Minute}.Link()))
	linktest.Expect(t, typed, "SELECT state, backlog FROM weir_sinks", "running|0")

	fails(t, typed.Exec(t.Context(), "INSERT INTO s VALUES (1)"), "42809", "connector")
	fails(t, create(db, ", tls = true"), "08006", "certificate")
	fails(t, create(linktest.Open(t, "", "", mview.Files(t.TempDir())), secure), "42501", "option tls_ca")
}

func TestRefusesBadOptions(t *testing.T) {
	t.Parallel()
	c := start(t, 1)
	db := c.source("", "")
	const source, sink = "CREATE SOURCE x (n INT)", "CREATE SINK x FROM total"
	for _, test := range [][3]string{
		{source + c.with("missing", ""), "42704", `topic "missing" does not exist`},
		{sink + c.with("missing", ""), "42704", `topic "missing" does not exist`},
		{source + c.with("", ""), "22023", "option topic: it is required"},
		{source + with("", "in", ""), "22023", "option brokers: it is required"},
		{source + with(c.ListenAddrs()[0]+",", "in", ""), "22023", "option brokers"},
		{source + c.with("in", ", group_id = g"), "42704", `no option "group_id"`},
		{sink + c.with("out", ", on_expired = skip"), "42704", `no option "on_expired"`},
		{source + c.with("in", ", format = parquet"), "22023", "not one of json, csv, tsv, avro"},
		{source + c.with("in", ", delimiter = ';'"), "22023", "cannot use DELIMITER"},
		{source + c.with("in", ", format = avro"), "22023", "schema_registry_url: it is required"},
		{source + c.with("in", ", user = ann, password = sesame"), "22023", "sasl_mechanism: it is required"},
		{source + c.with("in", ", tls_ca = '-----BEGIN'"), "22023", "no PEM certificate"},
		{sink + c.with("out", ", max_message_bytes = 5"), "22023", "max_message_bytes"},
		{"ALTER SOURCE s SET (topic = out)", "0A000", "cannot be changed"},
	} {
		fails(t, db.Exec(t.Context(), test[0]), test[1], test[2])
	}
}

//go:build integration

package jetstream

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nkeys"

	"github.com/weir/weir/internal/cluster/jetstream/natstest"
)

func TestMutualTLSAndNKey(t *testing.T) {
	t.Parallel()
	write := func(data []byte, err error) string {
		check(t, err)
		path := filepath.Join(t.TempDir(), "file")
		check(t, os.WriteFile(path, data, 0o600))
		return path
	}
	public, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	cert := write(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), err)
	der, err = x509.MarshalPKCS8PrivateKey(private)
	key := write(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), err)
	user, err := nkeys.CreateUser()
	check(t, err)
	name, err := user.PublicKey()
	check(t, err)

	servers := natstest.StartWith(t, 1, fmt.Sprintf(`jetstream {store_dir: store}
		tls {cert_file: %q, key_file: %q, ca_file: %[1]q, verify: true}
		authorization {users: [{nkey: %[3]q}]}`, cert, key, name))
	config := Config{URLs: servers.URLs(), CAFile: cert, CertFile: cert, KeyFile: key, AssumeSync: true}
	refused(t, config, "did not accept")
	config.NKeyFile = write(user.Seed())
	check(t, join(t, 1, config)[0].Append(t.Context(), 0, nil))
	config.CAFile = ""
	refused(t, config, "certificate")
}

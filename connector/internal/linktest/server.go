package linktest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// FreeAddress returns a loopback address for a server that is to be started.
func FreeAddress(t testing.TB) *net.TCPAddr {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	Check(t, err)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr)
}

// WriteCertificate puts server.crt and server.key in a directory. The certificate is for
// 127.0.0.1, signs itself, and does for a client too.
func WriteCertificate(t testing.TB, dir string) (cert, key string) {
	private, keyErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	template := &x509.Certificate{NotAfter: time.Now().Add(24 * time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true}
	template.Subject.CommonName = "weir"
	certDER, certErr := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	cert, key = filepath.Join(dir, "server.crt"), filepath.Join(dir, "server.key")
	Check(t, errors.Join(keyErr, certErr, err,
		os.WriteFile(cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}), 0o600),
		os.WriteFile(key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600)))
	return cert, key
}

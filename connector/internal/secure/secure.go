// Package secure reads the TLS options that connectors share.
package secure

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"strings"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/files"
	"github.com/weir/weir/internal/link"
)

// TLS asks for an encrypted connection. Each field is PEM text or the path of a PEM
// file, and may be left out.
type TLS struct {
	// CA has the authorities to trust, in place of the system's.
	CA string
	// Cert and Key identify the client.
	Cert, Key string
}

// Options returns the settings as SQL gives them, with a prefix on each name. Nil has none.
func (t *TLS) Options(prefix string) map[string]string {
	if t == nil {
		return nil
	}
	return map[string]string{prefix + "tls": "true", prefix + "tls_ca": t.CA, prefix + "tls_cert": t.Cert, prefix + "tls_key": t.Key}
}

// Config reads the options tls, tls_ca, tls_cert and tls_key, with a prefix on each name.
// Any of them turns TLS on; with none the result is nil. Faults go to e.Options.
func Config(e link.Endpoint, prefix string) *tls.Config {
	o, name := e.Options, prefix+"tls"
	ca, cert, key := pem(e, name+"_ca"), pem(e, name+"_cert"), pem(e, name+"_key")
	on, implied := o.Bool(name), ca != nil || cert != nil || key != nil
	if !on && !implied {
		return nil
	} else if !on && o.Text(name) != "" {
		o.Check(name, fault.New(fault.BadParameter, "it is false, but a certificate or a key is given"))
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if ca != nil {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(ca) {
			o.Check(name+"_ca", fault.New(fault.BadParameter, "it holds no PEM certificate"))
		}
	}
	if cert != nil || key != nil {
		pair, err := tls.X509KeyPair(cert, key)
		if config.Certificates = []tls.Certificate{pair}; err != nil {
			o.Check(name+"_cert", fault.New(fault.BadParameter, "it and %s_key must be a certificate and its key: %v", name, err))
		}
	}
	return config
}

// maxPEM is several times the size of a system's whole list of authorities.
const maxPEM = 4 << 20

// pem returns an option's text, or that of the file that it names.
func pem(e link.Endpoint, name string) []byte {
	value := e.Options.Text(name)
	if value == "" {
		return nil
	} else if strings.Contains(value, "-----BEGIN") || strings.Contains(value, "\n") {
		return []byte(value)
	}
	var text []byte
	file, err := e.Files.Open(value)
	if err == nil {
		defer file.Close()
		text, err = io.ReadAll(io.LimitReader(file, maxPEM))
	}
	e.Options.Check(name, files.Explain("read", value, err))
	return text
}

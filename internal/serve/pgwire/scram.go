package pgwire

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/xdg-go/scram"

	"github.com/weir/weir/internal/serve/access"
)

const (
	plainSCRAM = "SCRAM-SHA-256"
	boundSCRAM = "SCRAM-SHA-256-PLUS"
)

// authenticate has the client prove its password, if the policy has any.
func (c *conn) authenticate(user string) (access.Login, error) {
	credentials, login := c.policy.Credentials(user)
	if !c.policy.NeedsPassword() {
		return login, nil
	}
	// The name in the exchange does not count: PostgreSQL's clients leave it empty.
	verifier, err := scram.SHA256.NewServer(func(string) (scram.StoredCredentials, error) { return credentials, nil })
	if err != nil {
		return login, err
	}
	binding, mechanisms := c.channelBinding(), []string{plainSCRAM}
	if binding.IsSupported() {
		mechanisms = []string{boundSCRAM, plainSCRAM}
	}
	exchange := verifier.NewConversationWithChannelBinding(binding)

	var first pgproto3.SASLInitialResponse
	if err := c.ask(&pgproto3.AuthenticationSASL{AuthMechanisms: mechanisms}, &first); err != nil {
		return login, err
	}
	bound := bytes.HasPrefix(first.Data, []byte("p="))
	challenge, err := exchange.Step(string(first.Data))
	if err != nil || !slices.Contains(mechanisms, first.AuthMechanism) || bound != (first.AuthMechanism == boundSCRAM) {
		return login, violation("malformed SCRAM message")
	}
	var proof pgproto3.SASLResponse
	if err := c.ask(&pgproto3.AuthenticationSASLContinue{Data: []byte(challenge)}, &proof); err != nil {
		return login, err
	}
	signature, err := exchange.Step(string(proof.Data))
	if err := c.policy.Verdict(c.socket.RemoteAddr().String(), err == nil && exchange.Valid()); err != nil {
		return login, err
	}
	c.send(&pgproto3.AuthenticationSASLFinal{Data: []byte(signature)})
	return login, nil
}

func (c *conn) ask(question pgproto3.BackendMessage, answer pgproto3.FrontendMessage) error {
	c.send(question)
	if err := c.flush(); err != nil {
		return err
	}
	kind, size, err := c.peek(wait{expired: errStalled})
	if err != nil {
		return err
	}
	if kind != 'p' {
		return violation("expected a SASL response, got message type %d", kind)
	}
	body, err := c.body(size, loginBytes)
	if err != nil {
		return err
	}
	return c.decode(answer, body)
}

// channelBinding ties an exchange to the server's certificate. There is none without
// TLS, or for a certificate whose signature names no hash, such as Ed25519.
func (c *conn) channelBinding() (binding scram.ChannelBinding) {
	if c.policy.TLS == nil || len(c.policy.TLS.Certificates) != 1 {
		return binding
	}
	if leaf, err := x509.ParseCertificate(c.policy.TLS.Certificates[0].Certificate[0]); err == nil {
		binding, _ = scram.NewTLSServerEndpointBinding(&tls.ConnectionState{PeerCertificates: []*x509.Certificate{leaf}})
	}
	return binding
}

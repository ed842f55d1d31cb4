// Package access says who may use a server, and how much of it. The protocols share
// one [Policy].
package access

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"hash/maphash"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/xdg-go/scram"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/mview"
)

// The names of the two logins.
const (
	Writer = "weir"
	Reader = "reader"
)

// penalty is how long a wrong password holds up the next attempt from its host.
const penalty = 250 * time.Millisecond

// Login is who a client is.
type Login struct {
	Name     string
	ReadOnly bool
}

// Named returns the login of a user who has proved who they are.
func Named(user string) Login { return Login{Name: user, ReadOnly: user == Reader} }

// Session starts a session with the login's rights.
func (l Login) Session(db *mview.DB) *mview.Session {
	s := db.Session()
	s.User, s.ReadOnly = l.Name, l.ReadOnly
	return s
}

// Policy holds a server's logins and limits. Set its fields before serving.
type Policy struct {
	// TLS, if set, is required of every client.
	TLS    *tls.Config
	Limits Limits
	Log    *slog.Logger

	secret      []byte
	accounts    map[string]account
	connections atomic.Int64
	// Hosts share turnstiles by hash, so that many hosts cost no memory.
	turnstiles [1024]sync.Mutex
	seed       maphash.Seed
}

type account struct {
	digest []byte
	scram  scram.StoredCredentials
}

// NewPolicy returns a policy with the default limits and a silent log. With no
// password, any name is let in, and only [Reader] is read-only. With no reader's
// password beside the main one, there is no such login.
func NewPolicy(password, readerPassword string) (*Policy, error) {
	switch {
	case password == "" && readerPassword != "":
		return nil, errors.New("a reader's password needs the main password too, or anyone could log in to write")
	case password != "" && password == readerPassword:
		return nil, errors.New("the reader's password must differ from the main password, or a reader could log in to write")
	}
	p := &Policy{
		Limits: DefaultLimits, Log: slog.New(slog.DiscardHandler),
		secret: []byte(rand.Text()), accounts: map[string]account{}, seed: maphash.MakeSeed(),
	}
	for user, password := range map[string]string{Writer: password, Reader: readerPassword} {
		if password == "" {
			continue
		}
		client, err := scram.SHA256.NewClient(user, password, "")
		if err != nil {
			return nil, fmt.Errorf("the password of %q has a character that SCRAM forbids, such as a control character", user)
		}
		stored, err := client.GetStoredCredentialsWithError(p.factors(user))
		if err != nil {
			return nil, err
		}
		p.accounts[user] = account{digest: p.digest("password", password), scram: stored}
	}
	return p, nil
}

func (p *Policy) digest(purpose, text string) []byte {
	mac := hmac.New(sha256.New, p.secret)
	mac.Write([]byte(purpose + "\x00" + text))
	return mac.Sum(nil)
}

func (p *Policy) factors(user string) scram.KeyFactors {
	return scram.KeyFactors{Salt: string(p.digest("salt", user)[:16]), Iters: 4096}
}

// NeedsPassword reports whether clients must prove who they are.
func (p *Policy) NeedsPassword() bool { return len(p.accounts) > 0 }

// Check logs in a client, at the address peer, that sent its password.
func (p *Policy) Check(peer, user, password string) (Login, error) {
	if p.NeedsPassword() {
		right := hmac.Equal(p.digest("password", password), p.accounts[user].digest)
		if err := p.Verdict(peer, right); err != nil {
			return Login{}, err
		}
	}
	return Named(user), nil
}

// Credentials returns what a SCRAM exchange needs, and the login that it would prove.
// An unknown user gets a stable decoy that no password fits. Pass the outcome to
// [Policy.Verdict] before answering the client.
func (p *Policy) Credentials(user string) (scram.StoredCredentials, Login) {
	if known, ok := p.accounts[user]; ok {
		return known.scram, Named(user)
	}
	decoy := p.digest("decoy", user)
	return scram.StoredCredentials{KeyFactors: p.factors(user), StoredKey: decoy, ServerKey: decoy}, Named(user)
}

// Verdict ends an attempt to log in from the address peer: with nil if the password
// was right, and else with the error for the client. A host's attempts take turns,
// and a wrong one keeps its turn for a while. Right ones wait too, or a guesser
// could take a slow answer for a no and hang up.
func (p *Policy) Verdict(peer string, right bool) error {
	turn := p.turnstile(peer)
	turn.Lock()
	defer turn.Unlock()
	if right {
		return nil
	}
	// The name stays out of the log, as people type passwords there by mistake.
	p.Log.Warn("password authentication failed", "peer", peer)
	time.Sleep(penalty)
	return fault.New(fault.BadPassword, "password authentication failed")
}

func (p *Policy) turnstile(peer string) *sync.Mutex {
	host, _, _ := net.SplitHostPort(peer)
	return &p.turnstiles[maphash.String(p.seed, host)%uint64(len(p.turnstiles))]
}

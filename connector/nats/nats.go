// Package nats reads sources from NATS JetStream streams, and publishes sinks to them.
package nats

import (
	"strings"
	"time"

	"github.com/weir/weir/connector/internal/config"
	"github.com/weir/weir/connector/internal/message"
	"github.com/weir/weir/connector/internal/secure"
	"github.com/weir/weir/mview"
)

const name = "nats"

// Connector is for [mview.Connectors].
func Connector() mview.Connector {
	return mview.Connector{Name: name, OpenInput: openInput, OpenOutput: openOutput, Fixed: []string{"stream", "subjects", "subject"}}
}

type (
	// TLS asks for an encrypted connection.
	TLS = secure.TLS
	// Format says how a source's messages are written. The default is JSON.
	Format = message.Format
)

// Server says where to connect, and as whom. Only URL is required.
type Server struct {
	// URL is as in nats://host:4222. It may list several, with commas.
	URL string
	// Domain is the JetStream domain, for a stream across a leaf node.
	Domain                string
	User, Password, Token string
	// Credentials is the text or the path of a .creds file or of an NKey seed.
	Credentials string
	TLS         *TLS
}

func (s Server) options() map[string]string {
	return map[string]string{"url": s.URL, "domain": s.Domain, "user": s.User, "password": s.Password, "token": s.Token, "credentials": s.Credentials}
}

// Source reads a stream, each message exactly once.
type Source struct {
	Server
	Stream string
	// Subjects, which may have wildcards, pick some of its messages. The default is all.
	Subjects []string
	Format   Format
	// Zone is for times that are written without one. Nil is UTC.
	Zone *time.Location
	// Latest leaves out the messages that the stream already has.
	Latest bool
	// SkipExpired goes on past messages that went before they were read, and notes the gap in weir_rejected.
	SkipExpired bool
}

// Link is for [mview.Source].
func (s Source) Link() *mview.Link {
	return config.Link(name, s.Zone, s.options(), s.TLS.Options(""), s.Format.Options(), map[string]string{
		"stream": s.Stream, "subjects": strings.Join(s.Subjects, ","), "start": config.If(s.Latest, "latest"), "on_expired": config.If(s.SkipExpired, "skip"),
	})
}

// Sink publishes a view's changes as JSON.
type Sink struct {
	Server
	// Subject must be one that a stream stores.
	Subject string
	// Zone is the one that instants are written in. Nil is UTC.
	Zone *time.Location
	// FlushEvery is how often the sink waits for acknowledgements. The default is a second.
	FlushEvery time.Duration
}

// Link is for [mview.DB.CreateSink].
func (s Sink) Link() *mview.Link {
	return config.Link(name, s.Zone, s.options(), s.TLS.Options(""), map[string]string{"subject": s.Subject, "flush_every": config.Duration(s.FlushEvery)})
}

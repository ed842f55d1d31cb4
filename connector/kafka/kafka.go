// Package kafka reads a topic as a source, exactly once, and writes a sink's changes to one.
package kafka

import (
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/connector/internal/config"
	"github.com/weir/weir/connector/internal/message"
	"github.com/weir/weir/connector/internal/secure"
	"github.com/weir/weir/internal/link"
	"github.com/weir/weir/mview"
)

const name = "kafka"

// Connector returns the connector, for [mview.Connectors].
func Connector() mview.Connector {
	return mview.Connector{Name: name, OpenInput: openInput, OpenOutput: openOutput, Fixed: []string{"topic"}}
}

// Format says how records are written: its Name is "json" (the default), "csv", "tsv" or
// "avro", and its other fields are COPY's options.
type Format = message.Format

// TLS asks for an encrypted connection. CA, Cert and Key are each PEM text or a path, and
// may be left out.
type TLS = secure.TLS

// Mechanism is a way to log in by SASL.
type Mechanism string

// The mechanisms. Plain sends the password as it is, so it needs TLS to be safe.
const (
	Plain       Mechanism = "plain"
	ScramSHA256 Mechanism = "scram-sha-256"
	ScramSHA512 Mechanism = "scram-sha-512"
)

// Cluster says how to reach Kafka.
type Cluster struct {
	// Brokers are some of its addresses, as host:port.
	Brokers []string
	TLS     *TLS
	// Mechanism, User and Password are given together or not at all.
	Mechanism      Mechanism
	User, Password string
}

func (c Cluster) options(topic string) map[string]string {
	return map[string]string{
		"brokers": strings.Join(c.Brokers, ","), "topic": topic, "sasl_mechanism": string(c.Mechanism), "user": c.User, "password": c.Password,
	}
}

// Registry is a schema registry that speaks Confluent's protocol.
type Registry struct {
	URL, User, Password string
	TLS                 *TLS
}

// Source is a topic to read.
type Source struct {
	Cluster Cluster
	Topic   string
	Format  Format
	// Registry is for Avro.
	Registry Registry
	// Zone is for times that are written without one. Nil is UTC.
	Zone *time.Location
	// Latest leaves out the records that are there when the source is created.
	Latest bool
	// SkipExpired goes on past records that were gone before they could be read, and
	// notes the gap in weir_rejected.
	SkipExpired bool
	// SkipTombstones passes over records that have no value, instead of rejecting them.
	SkipTombstones bool
	// RejectUnusableSchemas sends the records of a schema that cannot be used, such as a
	// Protobuf one, to weir_rejected. By default such a record stops the source.
	RejectUnusableSchemas bool
}

// Link returns the source as [mview.Source] takes it.
func (s Source) Link() *mview.Link {
	return config.Link(name, s.Zone, s.Cluster.options(s.Topic), s.Cluster.TLS.Options(""), s.Format.Options(), s.Registry.TLS.Options(registryPrefix),
		map[string]string{
			registryPrefix + "url": s.Registry.URL, registryPrefix + "user": s.Registry.User, registryPrefix + "password": s.Registry.Password,
			link.StartOption: config.If(s.Latest, "latest"), "on_expired": config.If(s.SkipExpired, "skip"), "on_tombstone": config.If(s.SkipTombstones, "skip"),
			"on_unusable_schema": config.If(s.RejectUnusableSchemas, "reject"),
		})
}

// Sink is a topic to write. It must exist.
type Sink struct {
	Cluster Cluster
	Topic   string
	// Zone is the one in which times are spelled. Nil is UTC.
	Zone *time.Location
	// Tombstones sends a delete as a key with no value, so that compaction forgets the key.
	Tombstones bool
	// MaxMessageBytes should be at most the topic's max.message.bytes. Zero is Kafka's default.
	MaxMessageBytes int
	// FlushEvery is how often the sink stores its place. Zero is a second.
	FlushEvery time.Duration
}

// Link returns the sink as [mview.DB.CreateSink] takes it.
func (s Sink) Link() *mview.Link {
	return config.Link(name, s.Zone, s.Cluster.options(s.Topic), s.Cluster.TLS.Options(""), map[string]string{
		"tombstones": config.If(s.Tombstones, "true"), "max_message_bytes": config.If(s.MaxMessageBytes != 0, strconv.Itoa(s.MaxMessageBytes)),
		"flush_every": config.Duration(s.FlushEvery),
	})
}

package kafka

import (
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/weir/weir/connector/internal/secure"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/link"
)

// topic is one topic, and a client of its cluster.
type topic struct {
	name   string
	client *kgo.Client
}

// openTopic reads the options that sources and sinks share, and fails on any fault in the
// others, which must have been read. It connects only once it is used.
func openTopic(e link.Endpoint, options ...kgo.Opt) (topic, error) {
	o := e.Options
	brokers := strings.Split(o.Required("brokers"), ",")
	for i := range brokers {
		brokers[i] = strings.TrimSpace(brokers[i])
	}
	if slices.ContainsFunc(brokers, func(b string) bool { return b == "" || b[0] == ':' || strings.ContainsAny(b, "/@ ") }) {
		o.Check("brokers", fault.New(fault.BadParameter, "it takes addresses such as 'one:9092,two:9092'"))
	}
	options = append(options, kgo.SeedBrokers(brokers...), kgo.ClientID("weir"), kgo.DisableClientMetrics(),
		// The database retries, and says so meanwhile. The client alone would try for 30 seconds.
		kgo.RequestRetries(len(brokers)+1), kgo.RetryBackoffFn(func(tries int) time.Duration { return min(time.Duration(tries)*50*time.Millisecond, time.Second) }))
	if config := secure.Config(e, ""); config != nil {
		options = append(options, kgo.DialTLSConfig(config))
	}
	if mechanism := login(o); mechanism != nil {
		options = append(options, kgo.SASL(mechanism))
	}
	t := topic{name: o.Required("topic")}
	err := o.Err()
	if err != nil {
		return t, err
	}
	if t.client, err = kgo.NewClient(options...); err != nil {
		return t, fault.New(fault.BadParameter, "%v", err)
	}
	return t, nil
}

// login returns nil if the options ask for none.
func login(o *link.Options) sasl.Mechanism {
	if o.Text("sasl_mechanism")+o.Text("user")+o.Text("password") == "" {
		return nil
	}
	user, password := o.Required("user"), o.Required("password")
	o.Required("sasl_mechanism")
	switch Mechanism(o.Choice("sasl_mechanism", string(Plain), string(ScramSHA256), string(ScramSHA512))) {
	case ScramSHA256:
		return scram.Auth{User: user, Pass: password}.AsSha256Mechanism()
	case ScramSHA512:
		return scram.Auth{User: user, Pass: password}.AsSha512Mechanism()
	}
	return plain.Auth{User: user, Pass: password}.AsMechanism()
}

func (t topic) Close() error {
	t.client.Close()
	return nil
}

// explain words the errors that a person may have to put right.
func (t topic) explain(err error) error {
	is := func(some ...error) bool {
		return slices.ContainsFunc(some, func(e error) bool { return errors.Is(err, e) })
	}
	switch {
	case is(kerr.UnknownTopicOrPartition, kerr.UnknownTopicID, kerr.InvalidTopicException):
		return fault.New(fault.UndefinedObject, "topic %q does not exist", t.name)
	case is(kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState):
		return fault.New(fault.BadPassword, "could not log in: %v", err)
	case is(kerr.TopicAuthorizationFailed, kerr.ClusterAuthorizationFailed):
		return fault.New(fault.Denied, "permission denied for topic %q: %v", t.name, err)
	case is(kerr.MessageTooLarge, kerr.RecordListTooLarge):
		return fault.New(fault.StringTooLong, "a message is too large for topic %q: %v", t.name, err).WithHint("%s", sizeHint)
	case is(kerr.InvalidRecord):
		return fault.New(fault.BadParameter, "topic %q refused a message: %v", t.name, err).WithHint("a compacted topic needs a view that has a key")
	case is(io.EOF):
		return fault.New(fault.ConnectionFailure, "the broker closed the connection: %v", err).WithHint("it has stopped, or wants another login or TLS")
	}
	return err
}

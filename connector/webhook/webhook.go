// Package webhook is a sink that posts a view's changes to a URL, in batches of JSON.
package webhook

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/weir/weir/connector/internal/config"
	"github.com/weir/weir/connector/internal/message"
	"github.com/weir/weir/connector/internal/secure"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/link"
	"github.com/weir/weir/mview"
)

const name = "webhook"

// Connector returns the connector, for [mview.Connectors].
func Connector() mview.Connector {
	setbacks := new(sync.Map)
	return mview.Connector{Name: name, OpenOutput: func(ctx context.Context, e link.Endpoint) (link.Output, error) { return open(ctx, e, setbacks) }}
}

// Sink says where a sink posts. Only URL is required.
type Sink struct {
	URL string
	// Authorization is the value of that header, such as "Bearer ...".
	Authorization string
	// Secret signs each request, as Standard Webhooks does. It is base64, which may follow "whsec_".
	Secret string
	// BatchRows is the most steps in a request. Zero means 1,000.
	BatchRows int
	// Timeout bounds a request. Zero means 30 seconds.
	Timeout time.Duration
	// FlushEvery is how long a change may wait for a batch to fill. Zero means 100 ms.
	FlushEvery time.Duration
	// AllowLinkLocal allows the addresses at which clouds serve a machine's credentials.
	AllowLinkLocal bool
	TLS            *TLS
	// Zone is the one that times are written in. Nil is UTC.
	Zone *time.Location
}

// TLS has the certificates for an https URL, if the system's are not enough.
type TLS = secure.TLS

// Link returns the value for [mview.DB.CreateSink].
func (s Sink) Link() *mview.Link {
	return config.Link(name, s.Zone, s.TLS.Options(""), map[string]string{
		"url": s.URL, "authorization": s.Authorization, "secret": s.Secret, "batch_rows": config.If(s.BatchRows != 0, strconv.Itoa(s.BatchRows)),
		"timeout": config.Duration(s.Timeout), "flush_every": config.Duration(s.FlushEvery), "allow_link_local": config.If(s.AllowLinkLocal, "true"),
	})
}

// batchBytes bounds a body, unless it has only one step. Many servers refuse more than a megabyte.
const batchBytes = 1_000_000

type output struct {
	poster
	encoder   *message.Encoder
	batchRows int
	// id tells this sink's batches from those of others.
	id string
	// setbacks has a setback for each id whose last request failed. It outlives the output.
	setbacks *sync.Map
	setback  setback

	// body has rows steps, numbered first to last. Of a snapshot, part batches came before it.
	body        []byte
	rows, part  int
	first, last int64
}

// setback is what the next attempt must know of a batch that failed.
type setback struct {
	first, last int64
	notBefore   time.Time
}

func open(ctx context.Context, e link.Endpoint, setbacks *sync.Map) (link.Output, error) {
	options := e.Options
	o := &output{poster: poster{url: options.Required("url"), authorization: options.Text("authorization")}, encoder: message.NewEncoder(e), setbacks: setbacks}
	check := func(option string, ok bool, must string) {
		if !ok {
			options.Check(option, fault.New(fault.BadParameter, "it must %s", must))
		}
	}
	target, err := url.Parse(o.url)
	check("url", err == nil && (target.Scheme == "http" || target.Scheme == "https") && target.Hostname() != "", "be an http or https URL")
	check("authorization", !strings.ContainsFunc(o.authorization, unicode.IsControl), "have no line end or other control character")
	o.batchRows, err = strconv.Atoi(cmp.Or(options.Text("batch_rows"), "1000"))
	check("batch_rows", err == nil && o.batchRows > 0, "be a whole number above 0")
	if secret := options.Text("secret"); secret != "" {
		o.key, err = base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
		check("secret", err == nil && len(o.key) > 0, "be base64, with or without whsec_ before it")
	}
	dialer, encryption := &net.Dialer{Control: refuseLinkLocal}, secure.Config(e, "")
	check("url", encryption == nil || target != nil && target.Scheme == "https", "be an https URL if TLS options are given")
	if options.Bool("allow_link_local") {
		dialer.Control = nil
	}
	o.client = &http.Client{
		Transport:     &http.Transport{DialContext: dialer.DialContext, TLSClientConfig: encryption, ForceAttemptHTTP2: true, IdleConnTimeout: 30 * time.Second},
		Timeout:       cmp.Or(options.Duration("timeout"), 30*time.Second),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	if err := options.Err(); err != nil {
		return nil, err
	}
	o.id = fmt.Sprintf("%.4x", sha256.Sum256([]byte(e.Name+" "+target.Host)))
	if before, ok := setbacks.Load(o.id); ok {
		o.setback = before.(setback)
	}
	// No request is sure to be harmless, so this only sees that something listens.
	connection, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(target.Hostname(), cmp.Or(target.Port(), target.Scheme)))
	if err != nil {
		return nil, explain(err)
	}
	return o, connection.Close()
}

func (o *output) Write(ctx context.Context, changes link.Changes) error {
	for m := range o.encoder.Messages(changes) {
		// A batch that failed is cut as it was, so that it has the same key.
		if o.rows == o.batchRows || len(o.body)+len(m.Value)+2 > batchBytes || o.first == o.setback.first && o.last == o.setback.last {
			if err := o.Flush(ctx); err != nil {
				return err
			}
		}
		separator := byte(',')
		if o.rows == 0 {
			if separator, o.part = '[', o.part+1; m.Sequence != o.first {
				o.first, o.part = m.Sequence, 0
			}
		}
		o.body, o.rows, o.last = append(append(o.body, separator), m.Value...), o.rows+1, m.Sequence
	}
	return nil
}

func (o *output) Flush(ctx context.Context) error {
	if o.rows == 0 {
		return nil
	}
	notBefore, err := o.deliver(ctx, fmt.Sprintf("%s-%d-%d-%d", o.id, o.first, o.last, o.part), append(o.body, ']'), o.setback.notBefore)
	if err != nil {
		o.setbacks.Store(o.id, setback{o.first, o.last, notBefore})
		return err
	}
	// The transport may still be reading the body.
	o.body, o.rows = make([]byte, 0, len(o.body)+1), 0
	o.setbacks.Delete(o.id)
	return nil
}

func (o *output) FlushEvery() time.Duration { return 100 * time.Millisecond }

func (o *output) Close() error {
	o.client.CloseIdleConnections()
	return nil
}

package nats

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/connector/internal/message"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/link"
	"github.com/weir/weir/internal/view"
)

const (
	// window is how many messages may await their acknowledgements.
	window = 2048
	// keyHeader has a message's key. Its value has the key's columns too, and its sequence number.
	keyHeader = "Weir-Key"
)

// output publishes without waiting, and sends nothing again by itself, as that would
// put a message after later ones.
type output struct {
	*connection
	subject string
	encoder *message.Encoder
	// identity starts with the sink's name and subject.
	identity []byte
	// unkeyed counts the snapshot rows that have no key, and so may be alike.
	unkeyed int64
	pending []jetstream.PubAckFuture
}

func openOutput(ctx context.Context, e link.Endpoint) (_ link.Output, err error) {
	o := &output{encoder: message.NewEncoder(e)}
	o.subject = valid(e.Options, "subject", e.Options.Required("subject"), validSubject, "a subject without wildcards")
	o.identity = []byte(e.Name + "\x00" + o.subject + "\x00")
	if o.connection, err = connect(e, jetstream.WithPublishAsyncMaxPending(2*window)); err != nil {
		return nil, err
	}
	if err := o.during(ctx, o.check); err != nil {
		return nil, errors.Join(err, o.Close())
	}
	return o, nil
}

func (o *output) check(ctx context.Context) error {
	name, err := o.js.StreamNameBySubject(ctx, o.subject)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return fault.New(fault.UndefinedObject, "no stream stores subject %q", o.subject).WithHint("create the stream first")
	} else if err != nil {
		return err
	}
	stream, err := o.js.Stream(ctx, name)
	if err == nil && stream.CachedInfo().Config.NoAck {
		return fault.New(fault.BadDefinition, "stream %q does not acknowledge messages, so the sink could not tell what had arrived", name)
	}
	return err
}

// id is the same whenever a step is sent. It is a hash, as a name or a key may hold anything.
func (o *output) id(m message.Message) string {
	text := append(strconv.AppendInt(o.identity, m.Sequence, 10), m.Key...)
	if m.Key == nil && m.Op == view.Snapshot {
		o.unkeyed++
		text = strconv.AppendInt(append(text, '#'), o.unkeyed, 10)
	}
	o.identity = text[:len(o.identity)]
	sum := sha256.Sum256(text)
	return base64.RawURLEncoding.EncodeToString(sum[:18])
}

func (o *output) Write(ctx context.Context, changes link.Changes) error {
	return o.during(ctx, func(ctx context.Context) error {
		for m := range o.encoder.Messages(changes) {
			if len(o.pending) == window {
				if err := o.await(ctx, window/2); err != nil {
					return err
				}
			}
			header := nats.Header{jetstream.MsgIDHeader: {o.id(m)}}
			if m.Key != nil {
				header[keyHeader] = []string{string(m.Key)}
			}
			ack, err := o.js.PublishMsgAsync(&nats.Msg{Subject: o.subject, Header: header, Data: m.Value}, jetstream.WithRetryAttempts(0))
			if errors.Is(err, nats.ErrMaxPayload) {
				return fault.New(fault.StringTooLong, "step %d has %d bytes, and the server's max_payload is %d", m.Sequence, len(m.Value)+len(m.Key), o.conn.MaxPayload())
			} else if err != nil {
				return err
			}
			o.pending = append(o.pending, ack)
		}
		return nil
	})
}

// await waits for the oldest n acknowledgements.
func (o *output) await(ctx context.Context, n int) error {
	ctx, cancel := context.WithTimeout(ctx, 3*patience)
	defer cancel()
	if err := awaitAll(ctx, o.pending[:n]); err != nil {
		return err
	}
	o.pending = slices.Delete(o.pending, 0, n)
	return nil
}

func awaitAll(ctx context.Context, acks []jetstream.PubAckFuture) error {
	for _, ack := range acks {
		select {
		case <-ack.Ok():
		case err := <-ack.Err():
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (o *output) Flush(ctx context.Context) error {
	return o.during(ctx, func(ctx context.Context) error { return o.await(ctx, len(o.pending)) })
}

func (o *output) FlushEvery() time.Duration { return time.Second }

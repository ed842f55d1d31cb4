package kafka

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"runtime"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/connector/internal/message"
	"github.com/weir/weir/internal/decode"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/link"
)

// input sends its own fetches, as the client's consumer would not do for exactly once: that
// moves an offset that is out of range to the nearest end, and does not tell when it has
// passed batches that compaction has emptied.
type input struct {
	topic
	endpoint                    link.Endpoint
	format                      decode.Options
	skipExpired, skipTombstones bool
	// registry and schemas are nil unless the format is Avro.
	registry *registry
	schemas  *schemaCache
	// seen has the layout of the latest End, until Read takes it.
	seen chan layout
}

func openInput(ctx context.Context, e link.Endpoint) (link.Input, error) {
	in := &input{
		endpoint: e, format: message.Options(e), seen: make(chan layout, 1),
		skipExpired:    e.Options.Choice("on_expired", "error", "skip") == "skip",
		skipTombstones: e.Options.Choice("on_tombstone", "reject", "skip") == "skip",
	}
	e.Options.Choice("format", format.JSON, format.CSV, format.TSV, format.Avro)
	if in.format.Format == format.Avro {
		in.format.Format, in.registry = format.JSON, newRegistry(e)
		in.schemas = newSchemaCache(in.registry, e.Options.Choice("on_unusable_schema", "error", "reject") == "reject")
	}
	var err error
	if in.topic, err = openTopic(e, kgo.MaxDecompressBatchBytes(maxBatchBytes)); err != nil {
		return nil, err
	}
	if _, err = in.newDecoder(ctx); err == nil && in.registry != nil {
		err = in.registry.check(ctx)
	}
	if err != nil {
		in.Close()
		return nil, err
	}
	return in, nil
}

func (in *input) Close() error {
	if in.registry != nil {
		in.registry.client.CloseIdleConnections()
	}
	return in.topic.Close()
}

func (in *input) End(ctx context.Context) (link.Positions, error) {
	positions := link.Positions{}
	return positions, in.withLayout(ctx, func(l layout) error {
		ends, err := in.offsets(ctx, l, newest)
		for p, end := range ends {
			positions[l.partition(int32(p))] = link.Position{Offset: end}
		}
		select {
		case in.seen <- l:
		default:
		}
		return err
	})
}

// errMoved has Read look at the topic again. Like any of Kafka's errors that may pass, it is retried.
var errMoved = &kerr.Error{Message: "UNSETTLED", Retriable: true, Description: "The topic's partitions or offsets keep changing."}

func (in *input) Read(ctx context.Context, from, until link.Positions, deliver func([]link.Delivery) error) error {
	at := link.Positions{}
	maps.Copy(at, from)
	commit := func(deliveries []link.Delivery) error {
		for _, d := range deliveries {
			if at[d.Partition] = d.Next; d.Gone {
				delete(at, d.Partition)
			}
		}
		return deliver(deliveries)
	}
	decoders := make(chan *decoder, runtime.GOMAXPROCS(0))
	for range cap(decoders) {
		d, err := in.newDecoder(ctx)
		if err != nil {
			return err
		}
		decoders <- d
	}
	return in.withLayout(ctx, func(l layout) (err error) {
		if err := cmp.Or(l.covers(at), l.covers(until)); err != nil {
			return err
		}
		var spans []span
		if until != nil {
			spans, err = in.remaining(ctx, l, at, until)
		} else {
			var moves []link.Delivery
			if moves, err = in.resume(ctx, l, at); len(moves) > 0 {
				err = commit(moves)
			}
			for p := range int32(len(l.leaders)) {
				spans = append(spans, span{p, at[l.partition(p)].Offset, math.MaxInt64})
			}
		}
		if err != nil {
			return err
		}
		return in.follow(ctx, l, spans, decoders, commit)
	})
}

// follow fetches from each leader until the spans are read or the layout is out of date.
// While some records are being committed, the next are fetched and decoded.
func (in *input) follow(ctx context.Context, l layout, spans []span, decoders chan *decoder, commit func([]link.Delivery) error) error {
	ctx, cancel := context.WithCancel(ctx)
	group, fetching := errgroup.WithContext(ctx)
	fetched, ended, brokers := make(chan []link.Delivery), make(chan struct{}), l.byBroker()
	for broker := range brokers {
		own := slices.DeleteFunc(slices.Clone(spans), func(s span) bool { return l.leaders[s.partition].broker != broker })
		f := &fetcher{in, l, in.client.Broker(int(broker)), own, decoders}
		group.Go(func() error { return f.run(fetching, fetched) })
	}
	var failure error
	go func() {
		failure = group.Wait()
		close(ended)
	}()
	defer func() {
		cancel()
		<-ended
	}()
	for {
		select {
		case deliveries := <-fetched:
			for range len(brokers) - 1 {
				select {
				case more := <-fetched:
					deliveries = append(deliveries, more...)
				default:
				}
			}
			if err := commit(deliveries); err != nil {
				return err
			}
		case now := <-in.seen:
			if !now.equal(l) {
				return errMoved
			}
		case <-ended:
			if errors.Is(failure, kerr.OffsetOutOfRange) {
				return errMoved
			}
			return failure
		}
	}
}

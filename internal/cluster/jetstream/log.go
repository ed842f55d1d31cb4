package jetstream

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/internal/cluster"
	"github.com/weir/weir/internal/fault"
)

// The log's subjects, after its prefix.
const (
	followed       = "entry.*"
	recordSubject  = "entry.record"
	barrierSubject = "entry.barrier"
	stagedSubject  = "staged."
	pulseSubject   = "pulse"
	reserveSubject = "reserve"
)

// trust is how long after a majority took a write its leader is taken to be the only one.
// Servers wait at least 4 s before they elect another.
const trust = 2 * time.Second

func (b *Backend) add(ctx context.Context, subject string, header nats.Header, data []byte) (uint64, error) {
	sent := time.Now()
	position, err := b.publish(ctx, b.log, b.log.prefix+subject, header, data)
	if err == nil {
		b.confirmed.Store(&sent)
	}
	return position, err
}

func (b *Backend) sawRecord(position uint64) {
	for {
		if old := b.lastRecord.Load(); position <= old || b.lastRecord.CompareAndSwap(old, position) {
			return
		}
	}
}

// Append implements [cluster.Backend]. The condition keeps a record from being added twice,
// so nothing depends on JetStream's duplicate window.
func (b *Backend) Append(ctx context.Context, last uint64, record []byte) error {
	b.appendCount.Add(1)
	position, err := b.add(ctx, recordSubject, after(last), record)
	b.sawRecord(position)
	return err
}

// Stage implements [cluster.Backend].
func (b *Backend) Stage(ctx context.Context, share int, data []byte) (uint64, error) {
	return b.add(ctx, b.buildStagedPrefix()+strconv.Itoa(share), nil, data)
}

// Staged implements [cluster.Backend].
func (b *Backend) Staged(ctx context.Context, position uint64) ([]byte, error) {
	m, err := b.askAny(ctx, b.log, query{Sequence: position})
	if err == nil && m.Sequence == 0 {
		err = cluster.ErrTrimmed
	}
	return m.Data, err
}

// Mark implements [cluster.Backend].
func (b *Backend) Mark(ctx context.Context, barrier string) (uint64, error) {
	return b.add(ctx, barrierSubject, nil, []byte(barrier))
}

// Head implements [cluster.Backend].
func (b *Backend) Head(ctx context.Context) (uint64, error) {
	// A leader that is cut off answers reads for up to 20 s, long after it has been replaced.
	// It cannot acknowledge a write, so there must be a recent one.
	if at := b.confirmed.Load(); b.log.CachedInfo().Config.Replicas > 1 && (at == nil || time.Since(*at) > trust) {
		_, err := b.add(ctx, pulseSubject, nats.Header{jetstream.MsgRollup: {jetstream.MsgRollupSubject}}, nil)
		if err != nil && !fault.Is(err, fault.DiskFull) {
			return 0, err
		}
	}
	// An answer brings the whole record, so first ask whether there is any that is not known.
	// There is seldom more than one.
	subject := b.log.prefix + recordSubject
	for range 2 {
		known := b.lastRecord.Load()
		m, err := b.askLeader(ctx, b.log, query{Sequence: known + 1, Next: subject})
		if err != nil || m.Sequence == 0 {
			return known, err
		}
		b.sawRecord(m.Sequence)
	}
	m, err := b.askLeader(ctx, b.log, query{Last: subject})
	b.sawRecord(m.Sequence)
	return b.lastRecord.Load(), err
}

// Trim implements [cluster.Backend]. It keeps the last record and what follows it: without
// that record, JetStream would take the log for empty when it checks an Append.
func (b *Backend) Trim(ctx context.Context, before uint64) error {
	head, err := b.Head(ctx)
	if before = min(before, head); err != nil || before <= 1 { // To the server, 0 means everything.
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// The filter spares a log that has taken the place of this one.
	return b.log.Purge(ctx, jetstream.WithPurgeSequence(before), jetstream.WithPurgeSubject(b.log.prefix+">"))
}

// Follow implements [cluster.Backend], with a consumer that the server deletes by itself
// if this member cannot.
func (b *Backend) Follow(ctx context.Context, last uint64, visit func(cluster.Entry) error) error {
	// A consumer may be given to a server that is down, or asked for during an election, so the first waits are short.
	for began := time.Now(); time.Since(began) < election; {
		if err := b.follow(ctx, beat, last, visit); !errors.Is(err, errNoConsumer) {
			return err
		}
	}
	return b.follow(ctx, timeout, last, visit)
}

var errNoConsumer = errors.New("following the log: no server answered")

func (b *Backend) follow(ctx context.Context, wait time.Duration, last uint64, visit func(cluster.Entry) error) error {
	in, stop, err := b.inbox()
	if err != nil {
		return err
	}
	defer stop()
	name := b.address + "-" + rand.Text()[:8]
	// Nothing waits for the answer, which a dead server would never give.
	defer func() { _ = b.conn.PublishRequest("$JS.API.CONSUMER.DELETE."+b.log.name+"."+name, in.subject, nil) }()
	limited, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	_, err = b.log.CreatePushConsumer(limited, jetstream.ConsumerConfig{
		Name: name, DeliverSubject: in.subject, FilterSubject: b.log.prefix + followed,
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: last + 1,
		AckPolicy: jetstream.AckNonePolicy, FlowControl: true, IdleHeartbeat: beat,
		Replicas: 1, MemoryStorage: true, InactiveThreshold: 5 * time.Second,
	})
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return errNoConsumer
	} else if err != nil {
		return fmt.Errorf("following the log: %w", err)
	}
	f := follower{Backend: b, visit: visit}
	silence := time.NewTimer(timeout)
	defer silence.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-silence.C:
			return errors.New("following the log: the server has gone silent")
		case m := <-in.messages:
			if err := f.take(m); err != nil {
				return err
			}
			silence.Reset(timeout)
		}
	}
}

// follower checks that nothing that a consumer sends is missed.
type follower struct {
	*Backend
	visit     func(cluster.Entry) error
	delivered uint64
}

var errMissed = errors.New("following the log: an entry was lost on the way")

func (f *follower) take(m *nats.Msg) error {
	if m.Header.Get("Status") != "" {
		return f.control(m)
	}
	about, err := m.Metadata()
	if err != nil {
		return err
	}
	if f.delivered++; about.Sequence.Consumer != f.delivered {
		return errMissed
	}
	if m.Subject == f.log.prefix+barrierSubject {
		return f.visit(cluster.Entry{Position: about.Sequence.Stream, Barrier: string(m.Data)})
	}
	f.sawRecord(about.Sequence.Stream)
	return f.visit(cluster.Entry{Position: about.Sequence.Stream, Record: m.Data})
}

// control handles a heartbeat, or the server's question whether it may send more.
func (f *follower) control(m *nats.Msg) error {
	if m.Header.Get("Status") != "100" {
		return fmt.Errorf("following the log: %s", m.Header.Get("Description"))
	}
	if sent := m.Header.Get("Nats-Last-Consumer"); sent != "" && sent != strconv.FormatUint(f.delivered, 10) {
		return errMissed
	}
	if reply := m.Reply + m.Header.Get("Nats-Consumer-Stalled"); reply != "" {
		return f.conn.Publish(reply, nil)
	}
	return nil
}

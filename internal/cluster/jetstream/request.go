package jetstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/internal/cluster"
	"github.com/weir/weir/internal/fault"
)

// The server's error codes that the library has no names for.
const (
	codeAccountFull      jetstream.ErrorCode = 10002
	codeIncomplete       jetstream.ErrorCode = 10004
	codeNoPeers          jetstream.ErrorCode = 10005
	codeUnavailable      jetstream.ErrorCode = 10008
	codeServerFull       jetstream.ErrorCode = 10023
	codeCannotReserve    jetstream.ErrorCode = 10047
	codeNotClustered     jetstream.ErrorCode = 10074
	codeStreamFull       jetstream.ErrorCode = 10077
	codeMaxBytesRequired jetstream.ErrorCode = 10113
	codeOffline          jetstream.ErrorCode = 10118
)

// election is how long servers may take to replace a leader: up to 9 s to call a vote, and then the vote.
const election = 12 * time.Second

// shunned is how long only leaders are asked after a replica was silent. Servers go on
// passing requests to one that is cut off for over a minute.
const shunned = 30 * time.Second

func hasCode(err error, codes ...jetstream.ErrorCode) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains(codes, refusal.ErrorCode)
}

// after is the header of a write that needs its subject's last message to be at a sequence, or 0 for none.
func after(sequence uint64) nats.Header {
	return nats.Header{jetstream.ExpectedLastSubjSeqHeader: {strconv.FormatUint(sequence, 10)}}
}

// publish stores a message and returns its sequence. It fails with [cluster.ErrMoved] if
// the header is from [after] and is out of date.
func (b *Backend) publish(ctx context.Context, s store, subject string, header nats.Header, data []byte) (uint64, error) {
	if len(data) > b.maxBytes {
		return 0, fmt.Errorf("an entry of %d bytes is over the limit of %d", len(data), b.maxBytes)
	}
	isBucket := s.name == b.members.name || s.name == b.pointers.name
	if b.capacity.isChecked && !isBucket {
		bytes := int64(len(data) + messageOverhead)
		if err := b.admitWrite(ctx, bytes); err != nil {
			return 0, err
		}
		defer b.capacity.inFlightBytes.Add(-bytes)
	}
	// What is sent during an election may get no answer, and waiting for one would outlast the election.
	wait := timeout
	if since := s.failingSince.Load(); since != nil && time.Since(*since) < election && len(data) < minPayload {
		wait = beat
	}
	limited, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	start := time.Now()
	for {
		ack, err := b.js.PublishMsg(limited, &nats.Msg{Subject: subject, Header: header, Data: data}, jetstream.WithRetryAttempts(0))
		switch {
		case err == nil:
			s.failingSince.Store(nil)
			return ack.Sequence, nil
		case hasCode(err, jetstream.JSErrCodeStreamWrongLastSequenceConstant):
			time.Sleep(time.Millisecond) // Another write is under way, and may yet fail.
			continue
		case hasCode(err, jetstream.JSErrCodeStreamWrongLastSequence):
			return 0, cluster.ErrMoved
		case hasCode(err, codeAccountFull, codeServerFull, codeStreamFull):
			return 0, fault.New(fault.DiskFull, "JetStream cannot store more: %v", err)
		case ctx.Err() == nil:
			b.unanswered(s, start)
		}
		return 0, fmt.Errorf("writing to JetStream: %w", err)
	}
}

// unanswered notes a failed write. If a stream's have all failed for a while, this server may be
// cut off from the rest, which pings do not show.
func (b *Backend) unanswered(s store, sent time.Time) {
	s.failingSince.CompareAndSwap(nil, &sent)
	since, doubted, now := s.failingSince.Load(), b.doubted.Load(), time.Now()
	if since == nil || now.Sub(*since) < timeout || doubted != nil && now.Sub(*doubted) < timeout || !b.doubted.CompareAndSwap(doubted, &now) {
		return
	}
	// During an election, to leave a server that reaches others could be to land on the one that does not.
	answers := 0
	err := b.gather(context.Background(), beat, settingsSubject, nil, func(*nats.Msg) (bool, error) { answers++; return answers > 1, nil })
	if err != nil && b.conn.IsConnected() && len(b.conn.Servers()) > 1 {
		_ = b.conn.ForceReconnect() // It fails only if the connection is closed.
	}
}

// query names a message: the last of a subject, the one at a sequence, or a subject's first from a sequence.
type query struct {
	Last     string `json:"last_by_subj,omitempty"`
	Sequence uint64 `json:"seq,omitempty"`
	Next     string `json:"next_by_subj,omitempty"`
}

// message is a stored message. Its sequence is 0 if there is none.
type message struct {
	Sequence uint64 `json:"seq"`
	Data     []byte `json:"data"`
}

// askLeader reads a message from a stream's leader.
func (b *Backend) askLeader(ctx context.Context, s store, q query) (message, error) {
	request, err := json.Marshal(q)
	if err != nil {
		return message{}, err
	}
	// A request that comes during an election is dropped, so the first wait is short.
	var reply *nats.Msg
	for _, wait := range []time.Duration{beat, timeout} {
		limited, cancel := context.WithTimeout(ctx, wait)
		reply, err = b.conn.RequestWithContext(limited, "$JS.API.STREAM.MSG.GET."+s.name, request)
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) {
			break
		}
	}
	var answer struct {
		Error   *jetstream.APIError `json:"error"`
		Message message             `json:"message"`
	}
	if err == nil {
		err = json.Unmarshal(reply.Data, &answer)
	}
	if err == nil && answer.Error != nil && answer.Error.ErrorCode != jetstream.JSErrCodeMessageNotFound {
		err = answer.Error
	}
	if err != nil {
		return message{}, fmt.Errorf("reading from JetStream: %w", err)
	}
	return answer.Message, nil
}

// askAny reads a message that never changes from any replica, or from the leader
// if that one does not have it yet.
func (b *Backend) askAny(ctx context.Context, s store, q query) (message, error) {
	if now := time.Now(); b.replicaSilent.Load() == nil || now.Sub(*b.replicaSilent.Load()) > shunned {
		limited, cancel := context.WithTimeout(ctx, beat)
		defer cancel()
		m, err := s.GetMsg(limited, q.Sequence, jetstream.WithGetMsgSubject(q.Next))
		if err == nil {
			return message{m.Sequence, m.Data}, nil
		} else if limited.Err() != nil && ctx.Err() == nil {
			b.replicaSilent.Store(&now)
		}
	}
	return b.askLeader(ctx, s, q)
}

// gather sends a request that has many replies, and visits them until told that it is done.
func (b *Backend) gather(ctx context.Context, wait time.Duration, subject string, request []byte, visit func(*nats.Msg) (done bool, err error)) error {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	replies, stop, err := b.inbox()
	if err != nil {
		return err
	}
	defer stop()
	if err := b.conn.PublishRequest(subject, replies.subject, request); err != nil {
		return err
	}
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case m := <-replies.messages:
			if m.Header.Get("Status") == "503" {
				return nats.ErrNoResponders
			}
			if done, err := visit(m); done || err != nil {
				return err
			}
		}
	}
}

// inbox is a subject of this member's own, and what arrives on it.
type inbox struct {
	subject  string
	messages chan *nats.Msg
}

func (b *Backend) inbox() (in inbox, stop func(), err error) {
	in = inbox{b.conn.NewInbox(), make(chan *nats.Msg, 16)}
	stopped := make(chan struct{})
	subscription, err := b.conn.Subscribe(in.subject, func(m *nats.Msg) {
		select {
		case in.messages <- m:
		case <-stopped:
		}
	})
	return in, func() {
		close(stopped)
		_ = subscription.Unsubscribe() // It fails only if the connection is closed.
	}, err
}

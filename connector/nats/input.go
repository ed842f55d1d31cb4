package nats

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/connector/internal/message"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/link"
)

// input reads a stream as one partition, which is named for the stream and the time of
// its creation. An offset is a sequence number. A note is a time that no earlier message
// is after, which shows if the server has since given their numbers to others.
type input struct {
	*connection
	stream   string
	subjects []string
	skip     bool
	decoder  *message.Decoder
	// quiet is where Read is, while it has found nothing more to read.
	quiet atomic.Pointer[link.Positions]
}

func openInput(ctx context.Context, e link.Endpoint) (_ link.Input, err error) {
	o := e.Options
	in := &input{stream: valid(o, "stream", o.Required("stream"), validName, "a stream's name"), skip: o.Choice("on_expired", "error", "skip") == "skip"}
	if subjects, given := o.Lookup("subjects"); given {
		for subject := range strings.SplitSeq(subjects, ",") {
			in.subjects = append(in.subjects, valid(o, "subjects", strings.TrimSpace(subject), validFilter, "a subject"))
		}
	}
	in.decoder, err = message.NewDecoder(e, message.Options(e))
	o.Check("format", err)
	if in.connection, err = connect(e); err != nil {
		return nil, err
	}
	if err := in.during(ctx, in.check); err != nil {
		return nil, errors.Join(err, in.Close())
	}
	return in, nil
}

// check refuses a stream from which messages could go without a trace.
func (in *input) check(ctx context.Context) error {
	info, err := in.info(ctx)
	if err != nil {
		return err
	}
	c := info.Config
	if c.Retention != jetstream.LimitsPolicy {
		return fault.New(fault.BadDefinition, "stream %q has %s retention, so a message would be gone before its effect was durable", in.stream, c.Retention).
			WithHint("read a stream with limits retention")
	} else if !in.skip && (c.MaxMsgsPerSubject > 0 && !c.DiscardNewPerSubject || c.AllowMsgTTL) {
		return fault.New(fault.BadDefinition, "stream %q has a limit for each subject or message, so messages could expire unread and unnoticed", in.stream).
			WithHint("on_expired = 'skip' accepts that")
	}
	for i, subject := range in.subjects {
		overlapping := func(other string) bool { return overlap(subject, other) }
		// A stream that copies or renames messages has subjects that its config does not list.
		if c.Mirror == nil && c.Sources == nil && c.SubjectTransform == nil && !slices.ContainsFunc(c.Subjects, overlapping) {
			return fault.New(fault.BadParameter, "option subjects: stream %q does not store %q", in.stream, subject).WithHint("it stores %s", strings.Join(c.Subjects, ", "))
		} else if j := slices.IndexFunc(in.subjects[:i], overlapping); j >= 0 {
			return fault.New(fault.BadParameter, "option subjects: %q and %q overlap", in.subjects[j], subject)
		}
	}
	return nil
}

// overlap reports whether some subject matches both filters.
func overlap(a, b string) bool {
	x, y := strings.Split(a, "."), strings.Split(b, ".")
	for i := range min(len(x), len(y)) {
		if x[i] == ">" || y[i] == ">" {
			return true
		} else if x[i] != y[i] && x[i] != "*" && y[i] != "*" {
			return false
		}
	}
	return len(x) == len(y)
}

func (in *input) info(ctx context.Context) (*jetstream.StreamInfo, error) {
	stream, err := in.js.Stream(ctx, in.stream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, fault.New(fault.UndefinedObject, "there is no stream %q", in.stream)
	} else if err != nil {
		return nil, err
	}
	return stream.CachedInfo(), nil
}

func partitionOf(info *jetstream.StreamInfo) string {
	return info.Config.Name + " " + noteOf(info.Created)
}

func noteOf(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

// parseNote returns the time in a position's note, or the zero time if it has none.
func parseNote(position link.Position) time.Time {
	t, _ := time.Parse(time.RFC3339Nano, position.Note)
	return t
}

// stored is a message's place. Its sequence number is 0 if there is none.
type stored struct {
	Sequence int64     `json:"seq"`
	Time     time.Time `json:"time"`
}

// lookup asks for the first message, with some subjects, at or after a number.
type lookup struct {
	Sequence int64  `json:"seq"`
	Filter   string `json:"next_by_subj"`
}

// find asks the stream's leader. The client's GetMsg might ask a replica that is behind.
func (in *input) find(ctx context.Context, l lookup) (stored, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var answer struct {
		Message stored              `json:"message"`
		Error   *jetstream.APIError `json:"error"`
	}
	request, _ := json.Marshal(l) // it holds only plain values
	reply, err := in.conn.RequestWithContext(ctx, in.api+"STREAM.MSG.GET."+in.stream, request)
	if err == nil {
		err = json.Unmarshal(reply.Data, &answer)
	}
	if answer.Error != nil && answer.Error.ErrorCode != jetstream.JSErrCodeMessageNotFound {
		err = answer.Error
	}
	return answer.Message, err
}

func (in *input) End(ctx context.Context) (ends link.Positions, err error) {
	err = in.during(ctx, func(ctx context.Context) error {
		info, err := in.info(ctx)
		if err == nil {
			ends = link.Positions{partitionOf(info): {Offset: int64(info.State.LastSeq) + 1, Note: noteOf(info.State.LastTime)}}
		}
		return err
	})
	// Other subjects' messages are no backlog, and must not keep the source from being idle.
	if quiet := in.quiet.Load(); quiet != nil && in.subjects != nil && err == nil {
		return maps.Clone(*quiet), nil
	}
	return ends, err
}

func (in *input) Read(ctx context.Context, from, until link.Positions, deliver func([]link.Delivery) error) error {
	return in.during(ctx, func(ctx context.Context) error {
		info, err := in.info(ctx)
		if err != nil {
			return err
		}
		r := newReading(in, partitionOf(info), from, until, deliver)
		if until == nil {
			err = r.resume(ctx, info, from)
		} else {
			err = r.translateReplayBounds(ctx, info, from, until)
		}
		if err != nil || r.next >= r.until {
			return err
		}
		return r.run(ctx, info.Config)
	})
}

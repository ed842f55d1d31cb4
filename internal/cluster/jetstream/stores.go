package jetstream

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/fault"
)

const (
	// replicas is the least that a stream has when JetStream is clustered.
	replicas = 3
	// idKey is the metadata that says which log a stream belongs to.
	idKey = "weir.cluster"
)

// store is a stream. Buckets and object stores are streams too, and are used as such here:
// the library reads them from any replica, however far behind, and sets no limit on an upload's backlog.
type store struct {
	jetstream.Stream
	name string
	// prefix starts each of its subjects.
	prefix string
	// failingSince is when writes began to go unanswered, if none has been answered since.
	failingSince *atomic.Pointer[time.Time]
}

// openStores finds or creates the log, and then what belongs to it.
func (b *Backend) openStores(ctx context.Context) (err error) {
	// The id is in the log's subjects, so that a member of a deleted log cannot write to its successor.
	logOf := func(id string) jetstream.StreamConfig {
		return streamConfig(id, b.name+"_log", b.name+".log."+id+".>")
	}
	log, err := b.open(ctx, logOf(rand.Text()[:12]))
	if err != nil {
		return err
	}
	b.id = log.CachedInfo().Config.Metadata[idKey]
	b.log = store{log, b.name + "_log", b.name + ".log." + b.id + ".", new(atomic.Pointer[time.Time])}
	if err := b.checkStream(ctx, log, logOf(b.id)); err != nil {
		return err
	}

	var group errgroup.Group
	add := func(s *store, prefix string, want jetstream.StreamConfig) {
		group.Go(func() (err error) {
			*s = store{name: want.Name, prefix: prefix, failingSince: new(atomic.Pointer[time.Time])}
			if s.Stream, err = b.open(ctx, want); err != nil {
				return err
			}
			return b.checkStream(ctx, s.Stream, want)
		})
	}
	bucket := func(s *store, name string, lifetime time.Duration) {
		want := streamConfig(b.id, "KV_"+name, "$KV."+name+".>")
		want.MaxMsgsPerSubject, want.MaxAge, want.DenyDelete = 1, lifetime, true
		add(s, "$KV."+name+".", want)
	}
	bucket(&b.members, b.name+"_members", lease)
	bucket(&b.pointers, b.name+"_pointers", 0)
	objects := "$O." + b.name + "_snapshots."
	add(&b.objects, objects, streamConfig(b.id, "OBJ_"+b.name+"_snapshots", objects+"C.>", objects+"M.>"))
	return group.Wait()
}

// Delete removes the cluster's log, and all that belongs to it, from the servers.
func (b *Backend) Delete(ctx context.Context) (err error) {
	for _, s := range []store{b.objects, b.pointers, b.members, b.log} {
		err = errors.Join(err, b.js.DeleteStream(ctx, s.name))
	}
	return err
}

// streamConfig describes a stream that keeps all that it acknowledges. Even the members are
// in a file: a single server forgets a stream in memory when it restarts.
func streamConfig(id, name string, subjects ...string) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: name, Subjects: subjects, Metadata: map[string]string{idKey: id},
		Storage: jetstream.FileStorage, Replicas: replicas, Discard: jetstream.DiscardNew,
		AllowDirect: true, AllowRollup: true,
	}
}

// open returns the stream of a name once it has a leader, whoever created it.
func (b *Backend) open(ctx context.Context, want jetstream.StreamConfig) (stream jetstream.Stream, err error) {
	err = persist(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		stream, err = b.js.Stream(ctx, want.Name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			stream, err = b.createStream(ctx, want)
		}
		switch {
		case err != nil && b.denied() != nil:
			return b.denied()
		case errors.Is(err, jetstream.ErrStreamNameAlreadyInUse), errors.Is(err, jetstream.ErrStreamNotFound):
			return errNotYet
		case err == nil && stream.CachedInfo().Cluster != nil && stream.CachedInfo().Cluster.Leader == "":
			return errNotYet
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("stream %s: %w", want.Name, err)
	}
	return stream, nil
}

// checkStream refuses a stream that is not this cluster's, or that could lose what it has acknowledged.
func (b *Backend) checkStream(ctx context.Context, stream jetstream.Stream, want jetstream.StreamConfig) error {
	got := stream.CachedInfo().Config
	for _, rule := range []struct {
		broken bool
		why    string
	}{
		{got.Metadata[idKey] == "", "was not made by weir; give the cluster another name"},
		{got.Metadata[idKey] != b.id, "belongs to a log that has been deleted; restore the log, or delete this too"},
		{!slices.Equal(got.Subjects, want.Subjects) || got.SubjectTransform != nil || len(got.Sources) > 0, "has had its subjects or sources changed"},
		{got.Storage != jetstream.FileStorage, "is kept in memory, not in files"},
		{got.PersistMode == jetstream.AsyncPersistMode, "acknowledges writes before it stores them (persist_mode)"},
		{got.Retention != jetstream.LimitsPolicy, "deletes what has been read (retention)"},
		{got.Discard != jetstream.DiscardNew, "deletes old entries when it is full (discard)"},
		{got.MaxAge != want.MaxAge, fmt.Sprintf("has max_age %v, not %v", got.MaxAge, want.MaxAge)},
		{max(got.MaxMsgsPerSubject, 0) != want.MaxMsgsPerSubject, "keeps the wrong number of entries (max_msgs_per_subject)"},
		{got.MaxMsgSize > 0 && int(got.MaxMsgSize) < b.maxBytes+headerRoom, "has a max_msg_size below the server's max_payload"},
		{got.Sealed || got.NoAck || got.DenyPurge || !got.AllowRollup || !got.AllowDirect, "needs allow_direct and allow_rollup_hdrs, and none of sealed, no_ack and deny_purge"},
	} {
		if rule.broken {
			return fault.New(fault.BadParameter, "the JetStream stream %s %s", got.Name, rule.why)
		}
	}
	if got.Replicas >= replicas {
		return nil
	}
	// Only asking for more replicas shows whether JetStream is clustered. It changes nothing.
	want.MaxBytes = min(got.MaxBytes, 1) // the account may require one, and have little left to reserve
	return persist(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		_, err := b.js.CreateStream(ctx, want)
		if hasCode(err, codeNotClustered) {
			return nil
		} else if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
			return fault.New(fault.BadParameter, "the JetStream stream %s needs %d replicas, and has %d", got.Name, replicas, got.Replicas)
		}
		return err
	})
}

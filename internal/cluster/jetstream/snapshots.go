package jetstream

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/internal/cluster"
)

// pointersKey holds all the pointers, so that one read gives them as of one moment.
const pointersKey = "snapshots"

// pointer names the object that is a snapshot now.
type pointer struct {
	Position uint64 `json:"position"`
	// Object is the snapshot's family, its position and a random word, joined by dots.
	Object string `json:"object"`
	Chunks uint32 `json:"chunks"`
	Digest string `json:"digest"`
}

// family starts the name of each object that is saved as a snapshot's.
func family(name string) string { return fmt.Sprintf("s%x.", name) }

func (b *Backend) chunkSubject(object string) string { return b.objects.prefix + "C." + object }

func (b *Backend) infoSubject(object string) string {
	return b.objects.prefix + "M." + base64.URLEncoding.EncodeToString([]byte(object))
}

func (b *Backend) readPointers(ctx context.Context) (pointers map[string]pointer, revision uint64, err error) {
	pointers = map[string]pointer{}
	m, err := b.askLeader(ctx, b.pointers, query{Last: b.pointers.prefix + pointersKey})
	if err == nil && m.Sequence != 0 {
		err = json.Unmarshal(m.Data, &pointers)
	}
	return pointers, m.Sequence, err
}

// Saved implements [cluster.Backend].
func (b *Backend) Saved(ctx context.Context) (map[string]uint64, error) {
	pointers, _, err := b.readPointers(ctx)
	if err != nil {
		return nil, err
	}
	positions := map[string]uint64{}
	for name, p := range pointers {
		positions[name] = p.Position
	}
	return positions, nil
}

// Save implements [cluster.Backend]. What a failure leaves behind is deleted by the next
// Save of that name at a later position.
func (b *Backend) Save(ctx context.Context, name string, position uint64, data io.Reader) error {
	p := pointer{Position: position, Object: fmt.Sprintf("%s%d.%s", family(name), position, rand.Text()[:12])}
	if err := b.upload(ctx, &p, data); err != nil {
		b.discard(ctx, p.Object)
		return err
	}
	for {
		pointers, revision, err := b.readPointers(ctx)
		if err != nil {
			b.discard(ctx, p.Object)
			return err
		}
		old := pointers[name]
		if old.Position > position {
			b.discard(ctx, p.Object)
			return nil
		}
		pointers[name] = p
		value, err := json.Marshal(pointers)
		if err != nil {
			return err
		}
		if _, err = b.publish(ctx, b.pointers, b.pointers.prefix+pointersKey, after(revision), value); errors.Is(err, cluster.ErrMoved) {
			continue
		} else if err != nil {
			return err // The pointer may have moved, so the object stays.
		}
		if old.Object != "" {
			b.discard(ctx, old.Object)
		}
		b.sweep(ctx, name, position)
		return nil
	}
}

// upload writes an object, one acknowledged chunk at a time so that the log's writes get their turn.
func (b *Backend) upload(ctx context.Context, p *pointer, data io.Reader) error {
	var chunk bytes.Buffer
	var size uint64
	digest := sha256.New()
	for {
		chunk.Reset()
		n, err := chunk.ReadFrom(io.LimitReader(data, int64(b.maxBytes)))
		if err != nil {
			return err
		} else if n == 0 {
			break
		}
		if _, err := b.publish(ctx, b.objects, b.chunkSubject(p.Object), nil, chunk.Bytes()); err != nil {
			return err
		}
		digest.Write(chunk.Bytes())
		size += uint64(n)
		p.Chunks++
	}
	p.Digest = jetstream.GetObjectDigestValue(digest)
	if p.Chunks == 0 {
		return nil // The pointer says it all, and a sweep finds objects by their chunks.
	}
	info, err := json.Marshal(jetstream.ObjectInfo{
		ObjectMeta: jetstream.ObjectMeta{Name: p.Object}, Bucket: b.name + "_snapshots",
		NUID: p.Object, Size: size, Chunks: p.Chunks, Digest: p.Digest, ModTime: time.Now().UTC(),
	})
	if err == nil {
		_, err = b.publish(ctx, b.objects, b.infoSubject(p.Object), nil, info)
	}
	return err
}

// discard deletes an object if it can. If not, a later sweep does.
func (b *Backend) discard(ctx context.Context, object string) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if b.objects.Purge(ctx, jetstream.WithPurgeSubject(b.infoSubject(object))) == nil {
		_ = b.objects.Purge(ctx, jetstream.WithPurgeSubject(b.chunkSubject(object)))
	}
}

// sweep deletes a snapshot's objects, whole or not, from before its position. No pointer can come to name them.
func (b *Backend) sweep(ctx context.Context, name string, position uint64) {
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	prefix := b.chunkSubject(family(name))
	info, err := b.objects.Info(limited, jetstream.WithSubjectFilter(prefix+">"))
	if err != nil {
		return // The next sweep covers this one.
	}
	for subject := range info.State.Subjects {
		rest := strings.TrimPrefix(subject, prefix)
		digits, _, _ := strings.Cut(rest, ".")
		if at, err := strconv.ParseUint(digits, 10, 64); err == nil && at < position {
			b.discard(ctx, family(name)+rest)
		}
	}
}

// Load implements [cluster.Backend]. The context also governs the reading.
func (b *Backend) Load(ctx context.Context, name string) (uint64, io.ReadCloser, error) {
	pointers, _, err := b.readPointers(ctx)
	if err != nil {
		return 0, nil, err
	}
	p := pointers[name]
	return p.Position, io.NopCloser(&download{ctx: ctx, backend: b, left: p, digest: sha256.New()}), nil
}

// download reads an object a chunk at a time.
type download struct {
	ctx     context.Context
	backend *Backend
	// left counts the chunks still to be fetched.
	left   pointer
	chunk  message
	digest hash.Hash
}

func (d *download) Read(into []byte) (int, error) {
	if len(d.chunk.Data) == 0 {
		if d.left.Chunks == 0 {
			if d.left.Object != "" && jetstream.GetObjectDigestValue(d.digest) != d.left.Digest {
				return 0, fmt.Errorf("the snapshot %s does not match its digest", d.left.Object)
			}
			return 0, io.EOF
		}
		b := d.backend
		next, err := b.askAny(d.ctx, b.objects, query{Sequence: d.chunk.Sequence + 1, Next: b.chunkSubject(d.left.Object)})
		if err != nil {
			return 0, err
		} else if next.Sequence == 0 {
			return 0, fmt.Errorf("the snapshot %s was replaced while it was being read", d.left.Object)
		}
		d.chunk = next
		d.left.Chunks--
		d.digest.Write(next.Data)
	}
	n := copy(into, d.chunk.Data)
	d.chunk.Data = d.chunk.Data[n:]
	return n, nil
}

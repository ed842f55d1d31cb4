// Package backendtest checks that a [cluster.Backend] keeps its contract.
package backendtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/weir/weir/internal/cluster"
)

// Run takes three members of a new cluster, and closes the last.
func Run(t *testing.T, a, b, c cluster.Backend) {
	Equal(t, a.Cluster(), b.Cluster())
	Equal(t, a.Address() == b.Address(), false)
	t.Run("log", func(t *testing.T) { log(t, a, b) })
	t.Run("racing appends", func(t *testing.T) { race(t, a, b, c) })
	t.Run("snapshots", func(t *testing.T) { snapshots(t, a, b) })
	t.Run("calls", func(t *testing.T) { calls(t, a, b) })
	t.Run("leases", func(t *testing.T) { leases(t, a, b, c) })
}

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal ends the test if two values differ.
func Equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmp.Comparer(bytes.Equal)); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

// Eventually tries something until it works, for up to a minute, and returns its result.
func Eventually[T any](t testing.TB, try func() (T, error)) T {
	t.Helper()
	for start := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		result, err := try()
		if err == nil {
			return result
		} else if time.Since(start) > time.Minute {
			t.Fatal(err)
		}
	}
}

// Head waits for the position of the last record.
func Head(t testing.TB, b cluster.Backend) uint64 {
	t.Helper()
	return Eventually(t, func() (uint64, error) { return b.Head(t.Context()) })
}

// Entries follows the log from after a position, up to another.
func Entries(t testing.TB, b cluster.Backend, after, last uint64) (entries []cluster.Entry) {
	t.Helper()
	return Eventually(t, func() ([]cluster.Entry, error) {
		err := b.Follow(t.Context(), after, func(e cluster.Entry) error {
			if entries, after = append(entries, e), e.Position; after >= last {
				return io.EOF
			}
			return nil
		})
		if after >= last {
			return entries, nil
		}
		return nil, err
	})
}

func noise(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(n)}).Read(data) // It never fails.
	return data
}

func log(t *testing.T, a, b cluster.Backend) {
	ctx, big := t.Context(), noise(a.MaxBytes())
	Equal(t, Head(t, a), 0)
	staged, err := a.Stage(ctx, -1, big)
	Check(t, err)
	_, err = a.Stage(ctx, 3, noise(a.MaxBytes()+1))
	Equal(t, err != nil, true)
	Check(t, a.Append(ctx, 0, []byte("one")))
	first := Head(t, b)
	Equal(t, errors.Is(b.Append(ctx, 0, []byte("stale")), cluster.ErrMoved), true)
	barrier, err := b.Mark(ctx, "any. text*")
	Check(t, err)
	Check(t, b.Append(ctx, first, big))
	second := Head(t, a)
	want := []cluster.Entry{{Position: first, Record: []byte("one")}, {Position: barrier, Barrier: "any. text*"}, {Position: second, Record: big}}
	Equal(t, Entries(t, b, 0, second), want)
	Equal(t, Entries(t, a, first, second), want[1:])

	Check(t, a.Trim(ctx, 0))
	Check(t, a.Trim(ctx, staged))
	data, err := b.Staged(ctx, staged)
	Check(t, err)
	Equal(t, bytes.Equal(data, big), true)

	Check(t, a.Trim(ctx, second+100))
	Eventually(t, func() (bool, error) { // A replica may be behind.
		if _, err := b.Staged(ctx, staged); !errors.Is(err, cluster.ErrTrimmed) {
			return false, errors.Join(errors.New("not trimmed"), err)
		}
		return true, nil
	})
	Equal(t, Head(t, b), second)
	Equal(t, errors.Is(b.Append(ctx, 0, nil), cluster.ErrMoved), true)

	// A follower sees what comes after it has caught up, and stops with its context.
	live, cancel := context.WithCancel(ctx)
	defer cancel()
	err = b.Follow(live, second-1, func(e cluster.Entry) error {
		if e.Position == second {
			return a.Append(ctx, second, nil)
		}
		cancel()
		return nil
	})
	Equal(t, errors.Is(err, context.Canceled), true)
}

// race checks that the log holds just the records that were acknowledged, each after the one that it named.
func race(t *testing.T, members ...cluster.Backend) {
	start := Head(t, members[0])
	var added atomic.Int64
	var group sync.WaitGroup
	for _, m := range members {
		group.Go(func() {
			for added.Load() < 30 {
				head, err := m.Head(t.Context())
				if err == nil {
					err = m.Append(t.Context(), head, fmt.Append(nil, head))
				}
				if err == nil {
					added.Add(1)
				} else if !errors.Is(err, cluster.ErrMoved) {
					t.Error(err)
					return
				}
			}
		})
	}
	group.Wait()
	entries := Entries(t, members[1], start, Head(t, members[0]))
	Equal(t, len(entries), int(added.Load()))
	for _, e := range entries {
		Equal(t, string(e.Record), fmt.Sprint(start))
		start = e.Position
	}
}

func snapshots(t *testing.T, a, b cluster.Backend) {
	ctx, big := t.Context(), noise(2*a.MaxBytes()+7)
	expect := func(name string, position uint64, want []byte) {
		t.Helper()
		at, reader, err := b.Load(ctx, name)
		Check(t, err)
		defer reader.Close()
		got, err := io.ReadAll(reader)
		Check(t, err)
		Equal(t, at, position)
		Equal(t, bytes.Equal(got, want), true)
	}
	expect("share 1", 0, nil)
	Check(t, a.Save(ctx, "share 1", 5, bytes.NewReader(big)))
	Check(t, b.Save(ctx, "share 1", 4, strings.NewReader("older")))
	Equal(t, a.Save(ctx, "share 1", 6, io.MultiReader(bytes.NewReader(big), iotest.ErrReader(io.ErrUnexpectedEOF))) != nil, true)
	expect("share 1", 5, big)
	Check(t, a.Save(ctx, "share 1", 5, strings.NewReader("again")))
	expect("share 1", 5, []byte("again"))
	Check(t, a.Save(ctx, "empty", 2, strings.NewReader("")))
	expect("empty", 2, nil)

	var group sync.WaitGroup
	for i := range uint64(6) {
		group.Go(func() {
			if err := []cluster.Backend{a, b}[i%2].Save(ctx, "share 1", 10+i, strings.NewReader(fmt.Sprint(10+i))); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	expect("share 1", 15, []byte("15"))
	saved, err := a.Saved(ctx)
	Check(t, err)
	Equal(t, saved, map[string]uint64{"share 1": 15, "empty": 2})
}

// Echo answers a call by sending back each message, until one says "bye".
func Echo(_ context.Context, c cluster.Call) {
	for {
		if message, err := c.Receive(); err != nil || c.Send(message) != nil || string(message) == "bye" {
			return
		}
	}
}

func calls(t *testing.T, a, b cluster.Backend) {
	b.Answer(Echo)
	messages := [][]byte{[]byte("hello"), nil, noise(3 << 20), noise(a.MaxBytes()), []byte("bye")}
	for _, from := range []cluster.Backend{a, b} {
		c, err := from.Call(t.Context(), b.Address())
		Check(t, err)
		sent := make(chan error, 1)
		go func() {
			var err error
			for _, message := range messages {
				err = errors.Join(err, c.Send(message))
			}
			sent <- err
		}()
		for _, want := range messages {
			got, err := c.Receive()
			Check(t, err)
			Equal(t, bytes.Equal(got, want), true)
		}
		_, err = c.Receive()
		Equal(t, errors.Is(err, io.EOF), true)
		Check(t, <-sent)
		c.Close()
	}
	for _, address := range []string{a.Address(), "nobody"} {
		c, err := b.Call(t.Context(), address)
		Check(t, err)
		_, err = c.Receive()
		Equal(t, err != nil && !errors.Is(err, io.EOF), true)
	}
}

func leases(t *testing.T, a, b, c cluster.Backend) {
	// await keeps some members alive, the first wanting to lead, until the last sees just them.
	await := func(members ...cluster.Backend) {
		t.Helper()
		want := map[string][]byte{}
		for _, m := range members {
			want[m.Address()] = []byte("about " + m.Address())
		}
		Eventually(t, func() (bool, error) {
			var seen map[string][]byte
			var leader string
			var err error
			for i, m := range members {
				if seen, err = m.Announce(t.Context(), want[m.Address()]); err != nil {
					return false, err
				}
				if leader, err = m.Lead(t.Context(), i != 1); err != nil {
					return false, err
				}
			}
			if !cmp.Equal(seen, want) || leader != members[0].Address() {
				return false, fmt.Errorf("%q leads %q", leader, seen)
			}
			return true, nil
		})
	}
	leader, err := a.Lead(t.Context(), false)
	Check(t, err)
	Equal(t, leader, "")
	await(c, a, b)
	Check(t, c.Close())
	leader, err = a.Lead(t.Context(), true)
	Check(t, err)
	Equal(t, leader, a.Address())
	await(a, b)
	await(b) // a has gone silent.
}

package call_test

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/internal/cluster"
	"github.com/weir/weir/internal/cluster/backendtest"
	"github.com/weir/weir/internal/cluster/call"
)

// link joins two endpoints, and has a call from a to b.
type link struct {
	a, b   *call.Endpoint
	call   cluster.Call
	cancel func()
	// drop is how many of the next packets are lost.
	packets, bytes, drop atomic.Int64
}

// run tests a call on a clock of its own.
func run(t *testing.T, answer func(context.Context, cluster.Call), test func(*testing.T, *link)) {
	synctest.Test(t, func(t *testing.T) {
		l := &link{}
		send := func(to string, packet []byte) error {
			l.packets.Add(1)
			l.bytes.Add(int64(len(packet)))
			if l.drop.Load() > 0 {
				l.drop.Add(-1)
			} else {
				map[string]*call.Endpoint{"a": l.a, "b": l.b}[to].Arrived(packet)
			}
			return nil
		}
		l.a, l.b = call.New("a", 1<<16, send), call.New("b", 1<<16, send)
		defer l.a.Close()
		defer l.b.Close()
		l.b.Answer(answer)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		c, err := l.a.Call(ctx, "b")
		backendtest.Check(t, err)
		l.call, l.cancel = c, cancel
		test(t, l)
	})
}

func (l *link) echo(t *testing.T, message string) {
	t.Helper()
	backendtest.Check(t, l.call.Send([]byte(message)))
	got, err := l.call.Receive()
	backendtest.Check(t, err)
	backendtest.Equal(t, string(got), message)
}

func (l *link) expectFailure(t *testing.T) {
	t.Helper()
	if message, err := l.call.Receive(); err == nil || errors.Is(err, io.EOF) {
		t.Fatalf("got %q, %v", message, err)
	}
}

func wait(ctx context.Context, _ cluster.Call) { <-ctx.Done() }

func TestShortCallTakesThreePackets(t *testing.T) {
	run(t, backendtest.Echo, func(t *testing.T, l *link) {
		l.echo(t, "bye")
		synctest.Wait()
		l.call.Close()
		time.Sleep(time.Minute)
		backendtest.Equal(t, l.packets.Load(), 3)
	})
}

func TestIdleCallLastsUntilItsPeerIsSilent(t *testing.T) {
	run(t, backendtest.Echo, func(t *testing.T, l *link) {
		time.Sleep(10 * time.Minute)
		l.echo(t, "still there")
		l.drop.Store(1000)
		start := time.Now()
		l.expectFailure(t)
		backendtest.Equal(t, time.Since(start) >= 3*time.Second && time.Since(start) <= 4*time.Second, true)
	})
}

func TestLostMessageFailsTheCall(t *testing.T) {
	for before := range 2 {
		run(t, backendtest.Echo, func(t *testing.T, l *link) {
			for range before {
				l.echo(t, "kept")
			}
			l.drop.Store(1)
			backendtest.Check(t, l.call.Send([]byte("lost")))
			_ = l.call.Send([]byte("next"))
			l.expectFailure(t)
		})
	}
}

func TestSenderWaitsForAReader(t *testing.T) {
	for _, size := range []int{0, 1000, 8 << 20} {
		run(t, wait, func(t *testing.T, l *link) {
			go func() {
				for message := make([]byte, size); l.call.Send(message) == nil; {
					continue
				}
			}()
			synctest.Wait()
			backendtest.Equal(t, l.bytes.Load() < 1<<20+1<<17, true)
		})
	}
}

func TestClosingAMemberIsNotTheEndOfItsAnswer(t *testing.T) {
	run(t, wait, func(t *testing.T, l *link) {
		backendtest.Check(t, l.call.Send(nil))
		l.b.Close()
		l.expectFailure(t)
	})
}

func TestCallerEndsTheAnswer(t *testing.T) {
	for _, clean := range []bool{true, false} {
		var end error
		run(t, func(ctx context.Context, c cluster.Call) {
			<-ctx.Done()
			if _, err := c.Receive(); err == nil {
				_, end = c.Receive()
			}
		}, func(t *testing.T, l *link) {
			backendtest.Check(t, l.call.Send(nil))
			if clean {
				l.call.Close()
			}
			l.cancel()
			synctest.Wait()
			backendtest.Equal(t, end != nil && errors.Is(end, io.EOF) == clean, true)
		})
	}
}

func TestStrayPacketsAreDropped(t *testing.T) {
	run(t, backendtest.Echo, func(t *testing.T, l *link) {
		for n := range 300 {
			packet := make([]byte, n)
			for i := range packet {
				packet[i] = byte(200 * i)
			}
			l.drop.Store(1) // The refusal has nowhere to go.
			l.b.Arrived(packet)
		}
		l.drop.Store(0)
		l.echo(t, "unharmed")
	})
}

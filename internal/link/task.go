package link

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/fault"
)

// The first retry is after leastPause, and each pause is twice the last, up to mostPause.
const (
	leastPause = 100 * time.Millisecond
	mostPause  = 10 * time.Second
)

// The states of a source or a sink.
const (
	Starting = "starting"
	Running  = "running"
	// Waiting is that of a source that no view reads.
	Waiting  = "waiting"
	Retrying = "retrying"
	// Paused is that of a sink that sends nothing until it is resumed.
	Paused = "paused"
	// Failed needs a person: records have expired unread, say. It is still tried again.
	Failed = "failed"
)

// Status is how a source or a sink is doing.
type Status struct {
	State string
	// Err is why it is retrying or has failed.
	Err error
	// Since is when it came into that state.
	Since time.Time
	// Backlog is about how many records, bytes or changes it has yet to move.
	Backlog int64
}

// task does something again and again, with pauses after errors, until it is stopped.
type task struct {
	cancel context.CancelFunc
	done   chan struct{}
	// hurry cuts a pause short.
	hurry chan struct{}
	// moved says that the attempt has got further, so its failure is a new outage.
	moved atomic.Bool

	reporting sync.Mutex
	status    Status
	failures  int
}

func (t *task) start(ctx context.Context, spec Spec, attempt func(context.Context) error) {
	ctx, t.cancel = context.WithCancel(ctx)
	t.done, t.hurry, t.status = make(chan struct{}), make(chan struct{}, 1), Status{State: Starting, Since: time.Now()}
	go func() {
		defer close(t.done)
		for pause := leastPause; ctx.Err() == nil; pause = min(2*pause, mostPause) {
			began := time.Now()
			err := spec.Explain(guarded(ctx, attempt))
			if t.moved.Swap(false) || err == nil || time.Since(began) > mostPause {
				pause = leastPause
			}
			if err != nil && ctx.Err() == nil {
				t.report(stateAfter(err), err)
				sleep(ctx, pause/2+rand.N(pause/2), t.hurry)
			}
		}
	}()
}

// guarded keeps a fault in a connector, or in its library, from ending the process.
func guarded(ctx context.Context, do func(context.Context) error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fault.New(fault.Internal, "internal error: %v", r)
		}
	}()
	return do(ctx)
}

func stateAfter(err error) string {
	if failure, ok := errors.AsType[*fault.Error](err); ok && failure.Code[0] != '0' && failure.Code[0] != '5' {
		return Failed
	}
	return Retrying
}

func (t *task) report(state string, err error) {
	t.reporting.Lock()
	defer t.reporting.Unlock()
	if t.status.State != state {
		t.status.State, t.status.Since = state, time.Now()
	}
	if t.status.Err = err; err != nil {
		t.failures++
	}
}

func (t *task) setBacklog(n int64) {
	t.reporting.Lock()
	defer t.reporting.Unlock()
	t.status.Backlog = n
}

// Status returns how it is doing.
func (t *task) Status() Status {
	t.reporting.Lock()
	defer t.reporting.Unlock()
	return t.status
}

// Stop returns once it has stopped.
func (t *task) Stop() {
	t.cancel()
	<-t.done
}

// await waits until something is so, or an attempt fails.
func (t *task) await(ctx context.Context, so func() bool) error {
	t.reporting.Lock()
	before := t.failures
	t.reporting.Unlock()
	for pause := time.Millisecond; !so(); pause = min(2*pause, 20*time.Millisecond) {
		t.reporting.Lock()
		failures, err := t.failures, t.status.Err
		t.reporting.Unlock()
		if failures > before && err != nil {
			return err
		}
		select {
		case t.hurry <- struct{}{}:
		case <-t.done:
			return fault.New(fault.Conflict, "it was changed, dropped or closed meanwhile")
		default:
		}
		if !sleep(ctx, pause, nil) {
			return ctx.Err()
		}
	}
	return nil
}

// sleep reports whether the context is still live.
func sleep(ctx context.Context, d time.Duration, hurry <-chan struct{}) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-hurry:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// beside runs two things until either returns, and gives the result of that one.
func beside(ctx context.Context, main, other func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	results := make(chan error, 2)
	for _, do := range []func(context.Context) error{main, other} {
		go func() { results <- guarded(ctx, do) }()
	}
	err := <-results
	cancel()
	<-results //nolint:errcheck // the other has only been canceled
	return err
}

//go:build integration && linux

package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// host is a network namespace. It has no name, so it goes when the test's processes do.
// Making one takes root, and iproute2.
type host struct {
	namespace *os.File
	address   string
}

// visit calls do on a thread that enter has moved to another namespace.
func visit(enter, do func() error) error {
	runtime.LockOSThread()
	home, err := os.Open("/proc/thread-self/ns/net")
	if err != nil {
		return err
	}
	defer home.Close()
	defer func() {
		if unix.Setns(int(home.Fd()), unix.CLONE_NEWNET) == nil {
			runtime.UnlockOSThread()
		}
	}()
	if err := enter(); err != nil {
		return fmt.Errorf("entering a network namespace: %w", err)
	}
	return do()
}

func newHost(t *testing.T, address string) *host {
	h := &host{address: address}
	check(t, visit(func() error { return unix.Unshare(unix.CLONE_NEWNET) }, func() (err error) {
		h.namespace, err = os.Open("/proc/thread-self/ns/net")
		return err
	}))
	t.Cleanup(func() { h.namespace.Close() })
	h.ip(t, "link set lo up")
	return h
}

// newSwitch returns a host that others can be plugged into, and that reaches nothing else.
func newSwitch(t *testing.T) *host {
	h := newHost(t, "10.0.0.254")
	h.ip(t, "link add eth0 type bridge\naddress add %s/24 dev eth0\nlink set eth0 up", h.address)
	return h
}

func (h *host) plug(t *testing.T, number int) *host {
	other := newHost(t, fmt.Sprint("10.0.0.", number))
	h.ip(t, "link add port%d type veth peer name eth0 netns /proc/%d/fd/%d\nlink set port%[1]d master eth0 up", number, os.Getpid(), other.namespace.Fd())
	other.ip(t, "address add %s/24 dev eth0\nlink set eth0 up", other.address)
	return other
}

// within has the sockets and processes that do makes be the host's.
func (h *host) within(do func() error) error {
	return visit(func() error { return unix.Setns(int(h.namespace.Fd()), unix.CLONE_NEWNET) }, do)
}

func (h *host) ip(t *testing.T, format string, args ...any) {
	t.Helper()
	cmd := exec.Command("ip", "-batch", "-")
	cmd.Stdin, cmd.Stderr = strings.NewReader(fmt.Sprintf(format, args...)+"\n"), t.Output()
	check(t, h.within(cmd.Run))
}

func (h *host) dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	err = h.within(func() error {
		conn, err = new(net.Dialer).DialContext(ctx, network, address)
		return err
	})
	return conn, err
}

// Dial is for the NATS client.
func (h *host) Dial(network, address string) (net.Conn, error) {
	return h.dial(context.Background(), network, address)
}

// cut loses the packets between a host and some others, with no error for either side.
func (h *host) cut(t *testing.T, others ...*host) (mend func()) {
	each := func(format string) {
		for _, other := range others {
			if other != h {
				h.ip(t, format, other.address)
				other.ip(t, format, h.address)
			}
		}
	}
	each("neighbour replace %s dev eth0 lladdr 02:00:00:00:00:01 nud permanent")
	return func() { each("neighbour delete %s dev eth0") }
}

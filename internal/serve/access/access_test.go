package access

import (
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/internal/fault"
)

func TestCheck(t *testing.T) {
	open, _ := NewPolicy("", "")
	alone, _ := NewPolicy("main", "")
	both, _ := NewPolicy("main", "second")
	synctest.Test(t, func(t *testing.T) {
		for _, c := range []struct {
			policy         *Policy
			user, password string
			in, readOnly   bool
		}{
			{open, "anyone", "", true, false}, {open, Reader, "x", true, true},
			{alone, Writer, "main", true, false}, {alone, Reader, "", false, false}, {alone, Reader, "main", false, false},
			{both, Reader, "second", true, true}, {both, Writer, "second", false, false}, {both, "other", "main", false, false}, {both, "", "", false, false},
		} {
			login, err := c.policy.Check("127.0.0.1:1", c.user, c.password)
			if c.in != (err == nil) || !c.in && !fault.Is(err, fault.BadPassword) || login.ReadOnly != c.readOnly {
				t.Errorf("%q with %q: %+v, %v", c.user, c.password, login, err)
			}
		}
	})
}

func TestUnsafePasswordsAreRefused(t *testing.T) {
	for _, pair := range [][2]string{{"", "hush"}, {"hush", "hush"}, {"hush\a", ""}} {
		if _, err := NewPolicy(pair[0], pair[1]); err == nil || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q: %v", pair, err)
		}
	}
}

func TestWrongPasswordKeepsItsHostsTurn(t *testing.T) {
	p, _ := NewPolicy("main", "")
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		go func() { _ = p.Verdict("127.0.0.1:1", false) }()
		synctest.Wait()
		if p.turnstile("127.0.0.1:2").TryLock() {
			t.Error("another connection from the host need not wait")
		}
		time.Sleep(penalty)
		synctest.Wait()
		if err := p.Verdict("127.0.0.1:2", true); err != nil || time.Since(start) != penalty {
			t.Errorf("%v after %v", err, time.Since(start))
		}
	})
}

func TestDecoyIsStableAndLooksReal(t *testing.T) {
	p, _ := NewPolicy("main", "")
	known, _ := p.Credentials(Writer)
	first, _ := p.Credentials("nobody")
	second, _ := p.Credentials("nobody")
	if first.KeyFactors != second.KeyFactors || first.Salt == known.Salt || len(first.Salt) != len(known.Salt) || first.Iters != known.Iters {
		t.Errorf("%+v, %+v, %+v", known.KeyFactors, first.KeyFactors, second.KeyFactors)
	}
}

func TestListenerSharesTheCount(t *testing.T) {
	p, _ := NewPolicy("", "")
	p.Limits.Connections = 1
	release, _ := p.Admit()
	if _, err := p.Admit(); !fault.Is(err, fault.TooManyConnections) {
		t.Fatal(err)
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	go func() {
		if conn, err := p.Listener(l).Accept(); err == nil {
			_, _ = io.WriteString(conn, "in")
			_ = conn.Close()
		}
	}()
	for _, want := range []string{"", "in"} {
		conn, err := net.Dial("tcp", l.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := io.ReadAll(conn); string(got) != want {
			t.Errorf("got %q, want %q", got, want)
		}
		_ = conn.Close()
		release()
	}
	if p.Connections() != 0 {
		t.Errorf("%d connections are left", p.Connections())
	}
}

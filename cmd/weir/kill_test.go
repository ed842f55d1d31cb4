//go:build unix

package main

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

var kills = flag.Int("kills", 4, "how many times TestKills kills a loaded server")

// await returns once every client has had some more batches acknowledged.
func (l *ledger) await(t *testing.T, batches int64) {
	t.Helper()
	start := time.Now()
	for client, before := range l.counts() {
		for ; l.acknowledged[client].Load() < before+batches; time.Sleep(time.Millisecond) {
			if time.Since(start) > time.Minute {
				t.Fatalf("client %d is not being served", client)
			}
		}
	}
}

func TestKills(t *testing.T) {
	t.Parallel()
	dir, l := t.TempDir(), new(ledger)
	weir(t, 0, "", "sql", "--data", dir, "-c", ledgerViews)
	var unacknowledged, whileOpening int
	for round := 0; ; round++ {
		flags := []string{fmt.Sprint("--nodes=", 1+rand.IntN(4)), fmt.Sprintf("--memory=%dMiB", 1<<rand.IntN(7))}
		if round%4 == 3 {
			s := launch(t, dir, flags...)
			time.Sleep(rand.N(150 * time.Millisecond))
			s.kill(t)
			whileOpening++
			weir(t, 0, "no damage", "check", "--data", dir)
		}
		s := serve(t, dir, flags...)
		for client, found := range audit(t, s, l.counts(), l.counts()) {
			unacknowledged += int(found - l.acknowledged[client].Swap(found))
		}
		if round == *kills {
			check(t, s.stop())
			break
		}
		wait := l.load(t, s)
		l.await(t, 1)
		time.Sleep(rand.N(200 * time.Millisecond))
		s.kill(t)
		if err := errors.Join(wait()...); errors.Is(err, errRefused) {
			t.Fatal(err)
		}
	}
	t.Logf("%d kills under load, and %d more soon after starting; the clients have %v batches, of which %d were never acknowledged",
		*kills, whileOpening, l.counts(), unacknowledged)
}

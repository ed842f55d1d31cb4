//go:build integration

package kafka_test

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/connector/internal/linktest"
	"github.com/weir/weir/mview"
)

// broker is kfake in a process of its own, with its log on the disk.
type broker struct {
	t            *testing.T
	dir, address string
	process      *exec.Cmd
}

func startBroker(t *testing.T) *broker {
	b := &broker{t: t, dir: t.TempDir(), address: ":0"}
	b.start()
	t.Cleanup(b.kill)
	return b
}

func (b *broker) start() {
	_, port, _ := strings.Cut(b.address, ":")
	b.process = exec.Command(os.Args[0])
	b.process.Env, b.process.Stderr = append(os.Environ(), brokerVariable+"="+port+" "+b.dir), os.Stderr
	_, inErr := b.process.StdinPipe()
	out, outErr := b.process.StdoutPipe()
	check(b.t, errors.Join(inErr, outErr, b.process.Start()))
	_, err := fmt.Fscanln(out, &b.address)
	check(b.t, err)
}

func (b *broker) kill() {
	if b.process.Process.Kill() == nil {
		_ = b.process.Wait() // which says that it was killed
	}
}

func (b *broker) kcat(ctx context.Context, arguments ...string) *exec.Cmd {
	home, _ := os.UserHomeDir()
	path, err := exec.LookPath("kcat")
	if err != nil {
		path = filepath.Join(cmp.Or(os.Getenv("WEIR_TOOLS"), home+"/.cache/weir-tools"), "kcat/bin/kcat")
	}
	return exec.CommandContext(ctx, path, append(arguments, "-q", "-b", b.address, "-X", "reconnect.backoff.max.ms=200")...)
}

// feed has kcat send keyed records, and some bad ones, until stop.
func (b *broker) feed() (stop func()) {
	var stderr bytes.Buffer
	producer := b.kcat(b.t.Context(), "-P", "-E", "-t", "in", "-K", "|", "-z", "snappy")
	producer.Stderr = &stderr
	in, err := producer.StdinPipe()
	check(b.t, errors.Join(err, producer.Start()))
	steps := linktest.Load(b.t, 5*time.Millisecond, func(step int) error {
		text := []byte("bad|{\n")
		for n := step * 100; n < step*100+100; n++ {
			text = fmt.Appendf(text, "%d|{\"k\":%d,\"n\":%d}\n", n, n%499, n)
		}
		_, err := in.Write(text)
		return err
	})
	return func() {
		steps()
		if err := errors.Join(in.Close(), producer.Wait()); err != nil {
			b.t.Fatalf("kcat: %v: %s", err, &stderr)
		}
	}
}

// read has kcat give a topic's values, in order within each partition.
func (b *broker) read(topic string, each func(value []byte)) {
	text, err := b.kcat(b.t.Context(), "-C", "-e", "-t", topic, "-o", "beginning").Output()
	check(b.t, err)
	for lines := bufio.NewScanner(bytes.NewReader(text)); lines.Scan(); {
		each(lines.Bytes())
	}
}

func (b *broker) pipeline(dir string) *mview.DB {
	return linktest.Open(b.t, dir, "CREATE SOURCE s (k INT, n BIGINT)"+with(b.address, "in", "")+
		"CREATE MATERIALIZED VIEW v AS SELECT k, count(*) AS records, sum(n) AS sum FROM s GROUP BY k;"+
		"CREATE SINK o FROM v"+with(b.address, "out", ", flush_every = '50ms'"))
}

type group struct{ K, Records, Sum int64 }

func spell(groups map[int64]group) (lines []string) {
	for _, k := range slices.Sorted(maps.Keys(groups)) {
		lines = append(lines, fmt.Sprint(k, "|", groups[k].Records, "|", groups[k].Sum))
	}
	return lines
}

// verify compares the view with what kcat finds in the source's topic, which is the truth
// even where its own retries wrote a record twice, and then with what the sink has sent.
func (b *broker) verify(db *mview.DB) {
	want, records, bad := map[int64]group{}, 0, 0
	b.read("in", func(value []byte) {
		var r struct{ K, N int64 }
		if records++; json.Unmarshal(value, &r) != nil {
			bad++
		} else {
			want[r.K] = group{r.K, want[r.K].Records + 1, want[r.K].Sum + r.N}
		}
	})
	linktest.Await(b.t, db, "SELECT s.state, s.backlog, o.state FROM weir_sources s CROSS JOIN weir_sinks o", "running|0|running")
	linktest.Expect(b.t, db, "SELECT * FROM v ORDER BY k", spell(want)...)
	linktest.Expect(b.t, db, "SELECT rejected_rows FROM weir_sources", fmt.Sprint(bad))

	got, highest, seen, repeats := map[int64]group{}, map[int64]int64{}, map[[2]int64]group{}, 0
	b.read("out", func(value []byte) {
		var s struct {
			Seq int64
			Row *group
		}
		if check(b.t, json.Unmarshal(value, &s)); s.Row == nil {
			return
		}
		k := s.Row.K
		if before, repeated := seen[[2]int64{k, s.Seq}]; repeated && before == *s.Row {
			repeats++
		} else if repeated || s.Seq < highest[k] {
			b.t.Fatalf("%s is neither a repeat nor after number %d", value, highest[k])
		} else {
			got[k], highest[k], seen[[2]int64{k, s.Seq}] = *s.Row, s.Seq, *s.Row
		}
	})
	if records == 0 || !maps.Equal(got, want) {
		b.t.Fatalf("the sink sent %q\nwant %q", spell(got), spell(want))
	}
	b.t.Logf("%d records were counted exactly, and the sink sent %d steps and %d repeats", records, len(seen), repeats)
}

func TestKillProcess(t *testing.T) {
	t.Parallel()
	b, dir := startBroker(t), t.TempDir()
	check(t, b.pipeline(dir).Close())
	stop := b.feed()
	linktest.Kill(t, dir, "", 300*time.Millisecond)
	stop()
	b.verify(linktest.Open(t, dir, ""))
}

func TestKillBroker(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	db, stop := b.pipeline(t.TempDir()), b.feed()
	for kill := range *linktest.Kills {
		const rows = "rows_in FROM weir_sources"
		linktest.Await(t, db, "SELECT "+linktest.Lines(t, db, "SELECT "+rows)[0]+" < "+rows, "t")
		time.Sleep(rand.N(200 * time.Millisecond))
		if b.kill(); kill%2 == 0 {
			linktest.Await(t, db, "SELECT state FROM weir_sources", "retrying")
		}
		b.start()
	}
	t.Logf("killed the broker %d times", *linktest.Kills)
	stop()
	b.verify(db)
}

func TestSinkShowsAnOutage(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	db := linktest.Open(t, "", table+"CREATE SINK o FROM t"+with(b.address, "out", "")+"FLUSH")
	b.kill()
	check(t, db.Exec(t.Context(), "UPDATE t SET v = 'b'"))
	linktest.Await(t, db, "SELECT state FROM weir_sinks", "retrying")
	t.Log(linktest.Lines(t, db, "SELECT error FROM weir_sinks"))
	b.start()
	linktest.Await(t, db, "SELECT state, backlog FROM weir_sinks", "running|0")
}

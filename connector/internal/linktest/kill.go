package linktest

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/internal/leaktest"
	"github.com/weir/weir/mview"
)

// Kills is how many times a test should kill a process.
var Kills = flag.Int("kills", 6, "kill the database's process, or its broker, this many times in each test")

const dirVariable, workVariable = "WEIR_TEST_VICTIM", "WEIR_TEST_VICTIM_WORK"

// Main is the TestMain of a connector's tests. In a process that [Kill] has started, it
// runs the database and no tests.
func Main(m *testing.M, tested ...mview.Connector) {
	connectors = tested
	if dir := os.Getenv(dirVariable); dir != "" {
		log.Fatal(victim(dir, os.Getenv(workVariable)))
	}
	leaktest.Main(m)
}

// victim says when rows have first come in, and runs until it is killed or its parent is.
func victim(dir, work string) error {
	go func() {
		_, err := io.Copy(io.Discard, os.Stdin)
		log.Fatal("the test has ended: ", err)
	}()
	ctx := context.Background()
	db, err := mview.Open(dir, mview.Connectors(connectors...), mview.Nodes(1+rand.IntN(4)))
	for busy := false; err == nil; time.Sleep(time.Millisecond) {
		if err = db.Exec(ctx, work); busy || err != nil {
			continue
		}
		var fed []string
		fed, err = lines(ctx, db, "SELECT name FROM weir_sources WHERE rows_in > 0")
		if busy = work != "" || len(fed) > 0; busy {
			fmt.Println("busy")
		}
	}
	return err
}

// Kill opens the database in dir, which must be closed, in another process, and kills that
// at a random point, [Kills] times over. Most kills come within span of the first rows,
// and the others while it starts. The process runs the SQL of work again and again; if
// that is "", a source must be fed meanwhile.
func Kill(t testing.TB, dir, work string, span time.Duration) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Duration(*Kills)*patience)
	defer cancel()
	for kill := range *Kills {
		var stderr bytes.Buffer
		process := exec.CommandContext(ctx, os.Args[0])
		process.Env, process.Stderr = append(os.Environ(), dirVariable+"="+dir, workVariable+"="+work), &stderr
		_, inErr := process.StdinPipe()
		out, outErr := process.StdoutPipe()
		Check(t, errors.Join(inErr, outErr, process.Start()))
		var err error
		if kill%4 != 3 {
			_, err = out.Read(make([]byte, 1))
		}
		time.Sleep(rand.N(span))
		err = errors.Join(err, process.Process.Kill())
		if ended := process.Wait(); err != nil || stderr.Len() > 0 {
			t.Fatalf("before kill %d the process ended (%v, %v): %s", kill+1, ended, err, &stderr)
		}
	}
	t.Logf("killed the process %d times", *Kills)
}

// Load calls step with 0, 1, 2 and so on, on another goroutine, with a pause between
// calls. Stop returns how many calls there were.
func Load(t testing.TB, pause time.Duration, step func(n int) error) (stop func() int) {
	stopping, steps := make(chan struct{}), make(chan int)
	go func() {
		for n := 0; ; n++ {
			select {
			case <-stopping:
				steps <- n
				return
			case <-time.After(pause):
			}
			if err := step(n); err != nil {
				t.Errorf("step %d of the load: %v", n, err)
				steps <- n
				return
			}
		}
	}()
	stop = sync.OnceValue(func() int {
		close(stopping)
		return <-steps
	})
	t.Cleanup(func() { stop() })
	return stop
}

package file_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/weir/weir/connector/internal/linktest"
)

// A writer appends in pieces that end anywhere, and rotates in every way.
func TestKills(t *testing.T) {
	for name, header := range map[string]string{"app.jsonl": "", "app.csv": "A title\ns;n\n"} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.write(name, header)
			s.follow(name, "")
			s.stop()
			path, random := s.path(name), rand.New(rand.NewPCG(1, 2))
			rows, rotations, rest := 0, 0, ""
			rotated := func(n int) string { return fmt.Sprint(path, ".", n) }
			rotate := func() (err error) {
				for n := rotations; n > 0; n-- {
					if err = os.Rename(rotated(n), rotated(n+1)); err != nil {
						err = os.Rename(rotated(n)+".gz", rotated(n+1)+".gz")
					}
				}
				if rotations++; random.IntN(2) == 0 {
					err = errors.Join(err, os.Rename(path, rotated(1)), appendTo(path, header), appendTo(rotated(1), rest))
				} else {
					err = errors.Join(err, appendTo(path, rest), appendTo(rotated(1), s.read(name)), os.Truncate(path, 0), appendTo(path, header))
				}
				if rest = ""; random.IntN(3) == 0 {
					err = errors.Join(err, appendTo(rotated(1)+".gz", gzipped(s.read(name+".1"))), os.Remove(rotated(1)))
				}
				return err
			}
			stop := linktest.Load(t, 2*time.Millisecond, func(int) error {
				for range 1 + random.IntN(8) {
					if rows++; header == "" {
						rest += jsonLines(rows, rows+1)
					} else {
						rest += fmt.Sprintf("\"two\nlines\";%d\n", rows)
					}
				}
				cut := random.IntN(len(rest) + 1)
				err := appendTo(path, rest[:cut])
				if rest = rest[cut:]; err == nil && random.IntN(30+rotations) == 0 {
					err = rotate()
				}
				return err
			})
			linktest.Kill(t, s.data, "", 300*time.Millisecond)
			stop()
			s.add(name, rest)
			s.start()
			s.has(rows)
			s.rejected()
			s.replays()
			t.Logf("%d rows, %d rotations", rows, rotations)
		})
	}
}

package file_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/connector/file"
	"github.com/weir/weir/connector/internal/linktest"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/mview"
)

func TestMain(m *testing.M) { linktest.Main(m, file.Connector()) }

// scene is a directory of files, and a database whose view v counts each n in them.
type scene struct {
	*testing.T
	dir, data string
	db        *mview.DB
}

func newScene(t *testing.T) *scene {
	t.Parallel()
	return &scene{T: t, dir: t.TempDir(), data: t.TempDir()}
}

const counts = "SELECT n, count(*) AS c, max(s) AS s FROM src GROUP BY n"

func (s *scene) follow(path, options string) {
	s.db = linktest.Open(s, s.data, fmt.Sprintf(`CREATE SOURCE src (n BIGINT, s TEXT) WITH (connector = 'file', path = '%s' %s);
		CREATE MATERIALIZED VIEW v AS `+counts, s.path(path), options))
}

func (s *scene) path(name string) string { return filepath.Join(s.dir, name) }
func (s *scene) ok(err error)            { s.Helper(); linktest.Check(s, err) }
func (s *scene) stop()                   { s.ok(s.db.Close()) }
func (s *scene) start()                  { s.db = linktest.Open(s, s.data, "") }
func (s *scene) rename(from, to string)  { s.ok(os.Rename(s.path(from), s.path(to))) }
func (s *scene) remove(name string)      { s.ok(os.Remove(s.path(name))) }
func (s *scene) write(name, text string) { s.ok(os.WriteFile(s.path(name), []byte(text), 0o600)) }
func (s *scene) add(name, text string)   { s.ok(appendTo(s.path(name), text)) }

func (s *scene) read(name string) string {
	data, err := os.ReadFile(s.path(name))
	s.ok(err)
	return string(data)
}

// age makes a file look long finished.
func (s *scene) age(name string) {
	s.ok(os.Chtimes(s.path(name), time.Time{}, time.Now().Add(-time.Hour)))
}

func appendTo(path, text string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err == nil {
		defer f.Close()
		_, err = f.WriteString(text)
	}
	return err
}

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return b.String()
}

func jsonLines(from, to int) string {
	var b strings.Builder
	for n := from; n < to; n++ {
		fmt.Fprintf(&b, `{"n":%d,"s":"x"}`+"\n", n)
	}
	return b.String()
}

const tally = "SELECT count(*), max(c), max(n) - min(n) + 1 FROM "

// has checks that there are some numbers in a row, each once.
func (s *scene) has(n int) {
	s.Helper()
	linktest.Expect(s, s.db, tally+"v", fmt.Sprintf("%d|1|%d", n, n))
}

func (s *scene) awaits(n int) {
	s.Helper()
	linktest.Await(s, s.db, tally+"v", fmt.Sprintf("%d|1|%d", n, n))
}

// replays checks that a later view is given the same rows.
func (s *scene) replays() {
	s.Helper()
	s.ok(s.db.Exec(s.Context(), "CREATE MATERIALIZED VIEW later AS "+counts))
	linktest.Expect(s, s.db, "SELECT * FROM later ORDER BY n", linktest.Lines(s, s.db, "SELECT * FROM v ORDER BY n")...)
}

func (s *scene) rejected(want ...string) {
	s.Helper()
	linktest.Await(s, s.db, "SELECT count(*) FROM weir_rejected", fmt.Sprint(len(want)))
	got := strings.Join(linktest.Lines(s, s.db, "SELECT reason, raw FROM weir_rejected"), "\n")
	for _, text := range want {
		if !strings.Contains(got, text) {
			s.Errorf("no %q among the rejected:\n%s", text, got)
		}
	}
}

func TestGrowingJSON(t *testing.T) {
	s := newScene(t)
	s.follow("a.jsonl", "")
	s.add("a.jsonl", "\ufeff"+jsonLines(0, 2)+`{"n":`)
	s.has(2)
	s.add("a.jsonl", "2}\r\n\nnonsense\n"+`{"n":"x"}`+"\n"+`{"n":3}`)
	s.has(4)
	s.stop()
	s.add("a.jsonl", "\n"+jsonLines(4, 40_000)+"{}{\n")
	s.start()
	s.has(40_000)
	s.rejected("a.jsonl, line 5", `a.jsonl, line 6: column "n"`, "a.jsonl, line 40004")
	s.replays()
}

func TestCSVResumesWithEachFilesLayout(t *testing.T) {
	s := newScene(t)
	s.write("a.csv", "Monthly report\r\n\r\nS;N\r\n\"one\r\nline\";0\r\n\"half\n")
	s.write("b.tsv", "n\textra\ts\n1\t\tb\n")
	s.write("c.csv", "n,")
	s.write("d.csv.tmp", "n,s\n99,x\n")
	s.follow("", "")
	s.has(2)
	s.stop()
	s.add("a.csv", "way\";2\r\nx;bad\r\n")
	s.add("b.tsv", "3\t\tb\n4\t\t")
	s.add("c.csv", "s\n")
	s.start()
	s.has(4)
	s.add("b.tsv", "b\n")
	s.add("c.csv", "5,c\nTotal,\n")
	s.has(6)
	linktest.Expect(s, s.db, "SELECT s FROM v WHERE n IN (0, 2) ORDER BY n", "one\r\nline", "half\nway")
	s.rejected("a.csv, line 8", "c.csv, line 3")
	s.replays()
}

func TestEncoding(t *testing.T) {
	s := newScene(t)
	s.write("a.csv", "R\xe9sum\xe9\nn,s\n0,\xe9\n")
	s.follow("a.csv", ", encoding = 'latin1'")
	s.has(1)
	s.add("a.csv", "1,\xfc\n")
	linktest.Expect(s, s.db, "SELECT s FROM v ORDER BY n", "é", "ü")
}

func TestNoFinalNewline(t *testing.T) {
	s := newScene(t)
	s.write("a.csv", "n,s\n0,a\n1,a")
	s.write("b.csv", "n,s\n2,\"open\n2,b\n")
	s.follow("*.csv", "")
	s.has(1)
	s.age("a.csv")
	s.age("b.csv")
	s.awaits(3)
	s.add("a.csv", "bc\n3,a\n")
	s.has(4)
	s.rejected("a.csv, line 3: this is the rest of a line that was taken as ended|bc", "b.csv, line 2: a quote is left open")
}

func TestLongLine(t *testing.T) {
	s := newScene(t)
	s.write("a.jsonl", jsonLines(0, 1)+`{"n":1,"s":"`+strings.Repeat("x", 1<<20)+"\"}\n"+strings.Repeat("y", 17<<20)+"\n"+jsonLines(2, 3))
	s.follow("a.jsonl", "")
	s.has(3)
	s.rejected("a.jsonl, line 3: the line is longer than 16 MiB", "a.jsonl, line 3: this is the rest")
}

// Each way of rotating happens twice, with lines added unseen before each.
func TestRotation(t *testing.T) {
	copyTruncate := func(s *scene, to string) { s.write(to, s.read("app.csv")); s.write("app.csv", "") }
	for name, rotate := range map[string]func(s *scene, n int){
		"numbers": func(s *scene, n int) {
			if n > 0 {
				s.rename("app.csv.1", "app.csv.2")
			}
			s.rename("app.csv", "app.csv.1")
		},
		"dates":       func(s *scene, n int) { s.rename("app.csv", fmt.Sprint("app.csv-2024010", n)) },
		"other names": func(s *scene, n int) { s.rename("app.csv", fmt.Sprintf("app-T%d.csv", n)) },
		"copies":      func(s *scene, n int) { copyTruncate(s, fmt.Sprint("app.csv.", 2-n)) },
		"gzip": func(s *scene, n int) {
			s.rename("app.csv", "app.csv.1")
			s.write(fmt.Sprintf("app.csv.%d.gz", 1+n), gzipped(s.read("app.csv.1")))
			s.remove("app.csv.1")
		},
	} {
		for _, mode := range []string{"up", "down", "down, pattern", "up, long"} {
			t.Run(name+", "+mode, func(t *testing.T) {
				s, n, each := newScene(t), 0, 3
				if mode == "up, long" {
					each = 500
				}
				more := func(header string) {
					for range each {
						header, n = header+fmt.Sprintf("%d,x\n", n), n+1
					}
					s.add("app.csv", header)
				}
				more("n,s\n")
				s.follow(map[bool]string{false: "app.csv", true: "app*"}[mode == "down, pattern"], "")
				if s.has(n); mode[0] == 'd' {
					s.stop()
				}
				for i := range 2 {
					more("")
					rotate(s, i)
					// File times are coarse, and go by a listing's share of the processor.
					if time.Sleep(20 * time.Millisecond); mode[0] == 'u' {
						s.awaits(n)
					}
					more("n,s\n")
					if mode[0] == 'u' {
						s.awaits(n)
					}
				}
				if mode[0] == 'd' {
					s.start()
				}
				s.awaits(n)
				s.has(n)
				s.replays()
				s.rejected()
			})
		}
	}
}

func TestWriterLingersInTheOldFile(t *testing.T) {
	s := newScene(t)
	s.write("a.csv", "n,s\n0,x\n1,")
	s.follow("a.csv", "")
	s.has(1)
	s.rename("a.csv", "a.csv.1")
	s.add("a.csv.1", "x\n2,last")
	s.write("a.csv", "n,s\n3,x\n4,waits")
	s.awaits(4)
	s.rejected()
}

func TestCopyIsNotReadWhileItsOriginalLasts(t *testing.T) {
	s := newScene(t)
	s.write("a.jsonl", jsonLines(0, 100))
	s.follow("", "")
	s.has(100)
	s.write("a.jsonl.1", jsonLines(0, 90))
	s.write("a.jsonl.gz", gzipped(jsonLines(0, 100)))
	s.write("b.jsonl", jsonLines(100, 101))
	s.has(101)
	s.remove("a.jsonl.gz")
	s.write("a.jsonl", jsonLines(101, 102))
	s.has(102)
	s.write("c.jsonl", jsonLines(100, 101))
	linktest.Expect(s, s.db, "SELECT n FROM v WHERE c = 2", "100")
}

func TestLinkToTheCurrentFile(t *testing.T) {
	for _, path := range []string{"current.jsonl", "*.jsonl"} {
		t.Run(path, func(t *testing.T) {
			s := newScene(t)
			for n := range 3 {
				name := fmt.Sprint("day", n, ".jsonl")
				s.write(name, jsonLines(n, n+1))
				s.ok(os.Symlink(name, s.path("_next")))
				if s.rename("_next", "current.jsonl"); n == 0 {
					s.follow(path, "")
				}
				s.has(n + 1)
			}
			s.replays()
		})
	}
}

// Each file takes several commits, and the database restarts after any of them.
func TestResumesWithinWholeFiles(t *testing.T) {
	s, lines := newScene(t), strings.Repeat(jsonLines(0, 1000), 1500)
	s.write("a.jsonl.gz", gzipped(lines))
	s.ok(linktest.Open(t, "", "").Exec(t.Context(), fmt.Sprintf("COPY (SELECT * FROM '%s') TO '%s'", s.path("a.jsonl.gz"), s.path("b.parquet"))))
	s.follow("", "")
	for done := false; !done; {
		linktest.Await(t, s.db, "SELECT rows_in > 0 OR state = 'running' AND backlog = 0 FROM weir_sources", "t")
		done = linktest.Lines(t, s.db, "SELECT min(c) >= 3000 FROM v")[0] == "t"
		s.stop()
		s.start()
	}
	linktest.Expect(t, s.db, "SELECT min(c), max(c) FROM v", "3000|3000")
}

func TestSameInodeAndHead(t *testing.T) {
	s := newScene(t)
	header := "n,s," + strings.Repeat("w", 2000) + "\n"
	s.write("a.csv", header+"0,a,\n1,a,\n")
	s.follow("a.csv", "")
	s.has(2)
	s.write("a.csv", header+"2,a,\n3,a,\n4,a,\n")
	s.has(5)
	linktest.Expect(s, s.db, "SELECT partitions FROM weir_sources", "1")
}

func TestVanished(t *testing.T) {
	for name, lose := range map[string]func(s *scene){
		"deleted":  func(s *scene) { s.add("a.jsonl", `{"n"`); s.has(2); s.remove("a.jsonl") },
		"replaced": func(s *scene) { s.stop(); s.write("a.jsonl", " \n"); s.start() },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.write("a.jsonl", jsonLines(0, 2))
			s.follow("*.jsonl", "")
			s.has(2)
			lose(s)
			s.write("b.jsonl", jsonLines(2, 3))
			if err := s.db.Flush(t.Context()); !fault.Is(err, fault.TooOld) || !strings.Contains(err.Error(), "a.jsonl") {
				t.Fatal(err)
			}
			linktest.Await(t, s.db, "SELECT state FROM weir_sources", "failed")
			s.ok(s.db.Exec(t.Context(), "ALTER SOURCE src SET (on_expired = 'skip')"))
			s.has(3)
			s.rejected("from line 3 on")
		})
	}
}

func TestWholeFiles(t *testing.T) {
	s := newScene(t)
	other := linktest.Open(t, "", "")
	s.write("_rows.jsonl", jsonLines(0, 5000))
	s.ok(other.Exec(t.Context(), fmt.Sprintf("COPY (SELECT * FROM '%s') TO '%s'", s.path("_rows.jsonl"), s.path("_a.parquet"))))
	parquet, packed := s.read("_a.parquet"), gzipped(jsonLines(5000, 9000))
	for name, text := range map[string]string{
		"a.parquet": parquet[:2000], "b.jsonl.gz": packed[:len(packed)/2], "c.json": `[{"n":9000},` + "\n" + `{"n":"x"}, {"n":9001}]`,
		"d.csv": "\xff\xfen\x00,\x00s\x00\n\x009\x000\x000\x002\x00,\x00", "e.csv": "a,b\n1,2\n", "f.bin": "?", "g.csv.gz": "\x1f\x8bnonsense",
	} {
		s.write(name, text)
		s.age(name)
	}
	s.follow("", "")
	s.rejected("a.parquet is not a readable", "b.jsonl.gz", "c.json, line 2", "e.csv, line 1", "f.bin", "g.csv.gz")
	s.add("a.parquet", parquet[2000:])
	s.add("b.jsonl.gz", packed[len(packed)/2:])
	s.has(9003)
	s.stop()
	s.start()
	s.has(9003)
	s.replays()
	s.remove("a.parquet")
	linktest.Await(t, s.db, "SELECT partitions, state, rejected_rows FROM weir_sources", "6|running|6")
}

func TestLatest(t *testing.T) {
	s := newScene(t)
	s.write("a.csv", "s,n\nx,-9\n\"x\n")
	s.write("b.csv.gz", gzipped("n,s\n-8,x\n"))
	s.write("c.csv", "n,s\n-7,x")
	s.age("c.csv")
	s.follow("", ", start = 'latest'")
	s.add("a.csv", "y\",0\nx,1\nx,bad\n")
	s.write("d.csv", "n,s\n2,x\n")
	s.has(3)
	s.rejected("a.csv, line 6")
	s.replays()
}

func TestWatermark(t *testing.T) {
	s := newScene(t)
	// The older file has the later times, and takes more than one commit.
	s.write("a.csv", "t,s\n"+strings.Repeat("2024-01-02 00:00:00,"+strings.Repeat("x", 1000)+"\n", 10_000))
	s.age("a.csv")
	s.write("b.csv", "t,s\n2024-01-01 00:00:00,x\n")
	s.age("b.csv")
	s.db = linktest.Open(t, "", fmt.Sprintf(`CREATE SOURCE src (t TIMESTAMPTZ, s TEXT) WITH (connector = 'file', path = '%s', idle_timeout = '1d');
		CREATE MATERIALIZED VIEW v WITH (late = 'reject') AS SELECT window_start, count(*) AS c
		FROM TUMBLE(src, t, INTERVAL '1 hour') GROUP BY window_start EMIT ON WINDOW CLOSE`, s.dir))
	linktest.Expect(t, s.db, "SELECT c FROM v", "1")
	s.write("c.csv", "t,s\n2024-01-03 00:00:00,x\n")
	linktest.Expect(t, s.db, "SELECT c FROM v ORDER BY c", "1", "10000")
}

func TestRelativePath(t *testing.T) {
	s := &scene{T: t, dir: t.TempDir(), data: t.TempDir()}
	t.Chdir(s.dir)
	s.db = linktest.Open(t, s.data, "CREATE SOURCE src (n BIGINT, s TEXT) WITH (connector = 'file', path = 'a.jsonl'); CREATE MATERIALIZED VIEW v AS "+counts)
	s.stop()
	t.Chdir(t.TempDir())
	s.write("a.jsonl", jsonLines(0, 2))
	s.start()
	s.has(2)
}

func TestRefusals(t *testing.T) {
	s := newScene(t)
	db := linktest.Open(t, "", "", mview.Files(s.dir))
	for options, code := range map[string]fault.Code{
		"path = '../a.csv'": fault.Denied, "path = 'nowhere/a.csv'": fault.IO, "path = 'a.log'": fault.BadParameter, "format = 'csv'": fault.BadParameter,
		"path = '[.csv'": fault.BadParameter, "path = 'a.jsonl', delimiter = ';'": fault.BadParameter, "path = '.', format = 'xml'": fault.BadParameter,
		"path = 'a.csv', total_row = true": fault.UndefinedObject,
	} {
		if err := db.Exec(t.Context(), "CREATE SOURCE src (n BIGINT) WITH (connector = 'file', "+options+")"); !fault.Is(err, code) {
			t.Errorf("%s: %v", options, err)
		}
	}
	s.ok(os.MkdirAll(s.path("x/y"), 0o700))
	s.write("x/y/a.jsonl", jsonLines(0, 2))
	s.write("b.jsonl", jsonLines(2, 3))
	s.db = db
	s.ok(db.Exec(t.Context(), "CREATE SOURCE src (n BIGINT, s TEXT) WITH (connector = 'file', path = '**/*.jsonl'); CREATE MATERIALIZED VIEW v AS "+counts))
	s.has(3)
}

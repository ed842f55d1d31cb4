package bench

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/weir/weir/column"
)

// duckDB is the program, and whether it has a scanner's groups yet.
type duckDB struct {
	program string
	loaded  bool
}

// output runs a peer, and returns the lines that it prints.
func output(cmd *exec.Cmd) ([]string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", cmd.Path, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.FieldsFunc(string(out), func(r rune) bool { return r == '\n' || r == '\r' }), nil
}

func (t *trial) runDuckDB(program, script string) ([]string, error) {
	cmd := exec.CommandContext(t.ctx, program, "-bail", "-list", "-noheader", "-separator", " ", filepath.Join(t.Dir, "peer.duckdb"))
	cmd.Stdin = strings.NewReader(script)
	return output(cmd)
}

// loadDuckDB gives it the view's rows as a table, in the types that suit it best.
func (s *scanner) loadDuckDB() error {
	path := filepath.Join(s.Dir, "groups.parquet")
	groups := dataset{s.rows, []field{
		intField("window_start", column.Timestamp, s.at), bigint("customer", s.customer),
		bigint("n", func(int) int64 { return 1 }), bigint("total", s.amount),
	}}
	if err := groups.save(path); err != nil {
		return err
	}
	_, err := s.runDuckDB(s.duckDB.program, "CREATE TABLE v AS FROM "+literal(path)+";")
	s.duckDB.loaded = err == nil
	return err
}

// sampleDuckDB is [sample] for a query on the view's rows.
func (s *scanner) sampleDuckDB(n int, query string, want []int64) ([]float64, error) {
	if !s.duckDB.loaded {
		if err := s.loadDuckDB(); err != nil {
			return nil, err
		}
	}
	return s.timeDuckDB(s.duckDB.program, n, query, want)
}

// timeDuckDB returns the microseconds of n runs of a query, by DuckDB's own clock, so that
// starting it is left out.
func (t *trial) timeDuckDB(program string, n int, query string, want []int64) ([]float64, error) {
	const clock = "SELECT epoch_us(now());\n"
	lines, err := t.runDuckDB(program, clock+strings.Repeat(query+";\n"+clock, n))
	if err != nil {
		return nil, err
	}
	if err := same("DuckDB's count of lines", len(lines), 2*n+1); err != nil {
		return nil, err
	}
	var times []float64
	for i, line := range lines {
		if i%2 == 1 {
			err = same("DuckDB", "["+line+"]", fmt.Sprint(want))
		} else {
			times = append(times, 0)
			times[i/2], err = strconv.ParseFloat(line, 64)
		}
		if err != nil {
			return nil, err
		}
	}
	for i := range n {
		times[i] = times[i+1] - times[i]
	}
	return times[:n], nil
}

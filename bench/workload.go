package bench

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/arrowconv"
	"github.com/weir/weir/internal/decode"
	"github.com/weir/weir/internal/files"
	"github.com/weir/weir/internal/sql"
	"github.com/weir/weir/plan"
)

// workload is a source, one view on it, and its rows.
type workload struct {
	title, script, source string
	rows                  int
	// commits are by slice of event time.
	commits [][]arrow.RecordBatch
	// check, unless it is empty, is a query that must give want.
	check string
	want  []int64
}

// recipe is a workload that needs no file. Each slice is one hour or one day, whichever
// its view groups by.
type recipe struct {
	name, title, view string
	width             int64
	customer          series
}

func recipes(seed uint64) []recipe {
	const many = 100_000
	even, dice, fraction := uniform(seed, 1, many), uniform(seed, 3, 2), uniform(seed, 4, 1<<30)
	hot := func(row int) int64 { return even(row) * dice(row) }
	zipf := fraction.then(func(n int64) int64 { return int64(math.Pow(many, float64(n)/(1<<30))) })
	const selecting = "CREATE MATERIALIZED VIEW v AS SELECT count(*) AS n, sum(amount) AS total, "
	return []recipe{
		{"time", "Orders by hour", selecting + "window_start" + byHour + "GROUP BY window_start", hour, zero},
		{"customer", "Orders by hour and customer", hourly, hour, uniform(seed, 1, customers)},
		{"date-text", "Orders by the date as text", selecting + "to_char(at, 'YYYY-MM-DD') AS day FROM orders GROUP BY day", day, zero},
		{"zipf", "Orders by hour and customer, from Zipf customers", hourly, hour, zipf},
		{"hot", "Orders by hour and customer, half from one customer", hourly, hour, hot},
		{"distinct", "Distinct users by day", selecting + "count(DISTINCT customer) AS users, at::date AS day FROM orders GROUP BY day", day, even},
	}
}

// generated returns a benchmark for each recipe.
func (s *skewer) generated(run func(recipe) error) (all []benchmark) {
	for _, r := range recipes(s.Seed) {
		all = append(all, benchmark{name: r.name, run: func(*trial) error { return run(r) }})
	}
	return all
}

func (s *skewer) ordersOf(r recipe) orders {
	o := s.orders(s.Rows)
	o.at, o.customer = spanning(int64(s.slices)*r.width, o.rows), r.customer
	return o
}

// generate makes one of some equal parts of a recipe's rows.
func (s *skewer) generate(r recipe, part, parts int) (workload, error) {
	o := s.ordersOf(r).part(part, parts)
	w := workload{title: r.title, script: createSource(o.dataset()) + r.view, source: "orders"}
	err := column.Each(o.dataset().batches(o.rows), func(rows *column.Batch) error {
		return s.cut(&w, o.dataset().schema(), rows, func(row int) int { return int((o.at(row) - firstDay) / r.width) })
	})
	return w, err
}

// answerTo returns a query, and what it must give once all a recipe's rows are written.
func (s *skewer) answerTo(r recipe) (check string, want []int64) {
	if want = s.ordersOf(r).digest(r.width); strings.Contains(r.view, "DISTINCT") {
		return "SELECT sum(users), sum(n), sum(total) FROM v", want[:3]
	}
	return digestOf("v", "total"), want
}

// cut sorts rows into slices, keeping their order within each, and those into commits.
func (s *skewer) cut(w *workload, schema column.Schema, rows *column.Batch, sliceOf func(row int) int) error {
	members := make([][]uint32, s.slices)
	for row := range rows.Rows {
		slice := min(sliceOf(row), s.slices-1)
		members[slice] = append(members[slice], uint32(row))
	}
	w.rows, w.commits = rows.Rows, make([][]arrow.RecordBatch, s.slices)
	batch, arrowSchema := column.NewBatch(schema.Types()), arrowconv.Schema(schema)
	for slice := range members {
		for chunk := range slices.Chunk(members[slice], s.batch) {
			batch.Take(rows, chunk)
			record, err := arrowconv.Record(memory.NewGoAllocator(), arrowSchema, batch)
			if err != nil {
				return err
			}
			w.commits[slice] = append(w.commits[slice], record)
		}
	}
	return nil
}

// fromFile reads a user's rows into memory, and slices their span of time evenly.
func (s *skewer) fromFile(path, script string) (workload, error) {
	w := workload{title: path, script: script}
	source, err := firstSource(script)
	if err != nil {
		return w, err
	}
	at := slices.IndexFunc(source.Columns, func(f column.Field) bool {
		return f.Type.OnTimeline() && f.Name == cmp.Or(source.EventTime, f.Name)
	})
	if w.source = source.Name; at < 0 {
		return w, fmt.Errorf("source %q has no date or timestamp column to slice by", source.Name)
	}
	rows, err := readAll(path, source.Columns)
	if err != nil {
		return w, err
	}
	times, first, last := rows.Columns[at], math.Inf(1), math.Inf(-1)
	for row, t := range times.Ints {
		if !times.IsNull(row) {
			first, last = min(first, float64(t)), max(last, float64(t))
		}
	}
	if first > last {
		return w, fmt.Errorf("%s has no row with a time", path)
	}
	err = s.cut(&w, source.Columns, rows, func(row int) int {
		if times.IsNull(row) {
			return 0
		}
		return int((float64(times.Ints[row]) - first) / (last - first + 1) * float64(s.slices))
	})
	return w, err
}

func firstSource(script string) (*sql.CreateSource, error) {
	none := errors.New("the SQL must create a source, and then one materialized view on it")
	nothingExists := sql.Environment{Columns: func(plan.Plan) ([]string, error) { return nil, none }}
	for piece, err := range sql.Split(strings.NewReader(script)) {
		if err != nil {
			return nil, err
		}
		statement, err := sql.Parse(piece.Text, nothingExists)
		if source, ok := statement.(*sql.CreateSource); ok || err != nil {
			return source, err
		}
	}
	return nil, none
}

func readAll(path string, schema column.Schema) (*column.Batch, error) {
	file, err := decode.Open(files.Dir{}, path, schema, schema.Positions(), decode.Options{})
	if err != nil {
		return nil, err
	}
	defer file.Close()
	rows := column.NewBatch(schema.Types())
	for part, err := range file.Parts() {
		if err == nil {
			err = collect(rows, part)
		}
		if err != nil {
			return nil, err
		}
	}
	return rows, nil
}

package bench

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/weir/weir/column"
)

// Read is the cost of one query.
type Read struct {
	// Kind is "point", "day" or "roll-up".
	Kind string `json:"kind"`
	SQL  string `json:"sql"`
	// Nodes is how many it touched; in a cluster, how many members.
	Nodes int `json:"nodes"`
	// Micros is its median latency.
	Micros float64 `json:"micros"`
}

// viewInfo is enough about a view to write queries on it.
type viewInfo struct {
	name    string
	columns column.Schema
	// times and keys are the columns that it groups by: the time-like ones, and the rest.
	times, keys column.Schema
}

func identifier(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// inspect learns a view's keys from the engine: the time-like ones are those that
// one strategy hashes and the other does not.
func (s *skewer) inspect(w workload) (v viewInfo, err error) {
	var hashed [2][]string
	for i, strategy := range strategies()[:2] {
		err := s.withDatabase(w.script, func(db *database) error {
			views, err := db.rows("SELECT name, source, coalesce(distribution_key, '') FROM weir_views")
			if err != nil {
				return err
			}
			if len(views) != 1 || views[0][1] != w.source {
				return fmt.Errorf("the SQL must create just one materialized view, on %q", w.source)
			}
			v.name, hashed[i] = views[0][0], strings.Split(views[0][2], ",")
			result, err := db.Query(db.ctx, "SELECT * FROM "+identifier(v.name))
			if err == nil {
				v.columns = result.Schema
			}
			return err
		}, strategy.options...)
		if err != nil {
			return v, err
		}
	}
	for _, f := range v.columns {
		if slices.Contains(hashed[dropTime], f.Name) {
			v.keys = append(v.keys, f)
		} else if slices.Contains(hashed[hashAll], f.Name) {
			v.times = append(v.times, f)
		}
	}
	return v, nil
}

// queries returns a read of the view's first row, one of the rest of that row's
// day, and one of the whole view by day.
func (v viewInfo) queries(db *database) ([]Read, error) {
	from, keys := " FROM "+identifier(v.name), slices.Concat(v.keys, v.times)
	names, sums := []string{"1"}, "count(*)"
	for _, f := range keys {
		names = append(names, identifier(f.Name))
	}
	for _, f := range v.columns {
		if f.Type.IsNumber() && keys.Index(f.Name) < 0 {
			sums += ", sum(" + identifier(f.Name) + ")"
		}
	}
	list := strings.Join(names, ", ")
	first, err := db.query("SELECT " + list + from + " ORDER BY " + list + " LIMIT 1")
	if err != nil {
		return nil, err
	}
	if first.Rows == 0 {
		return nil, errors.New("the view has no rows to read")
	}
	var conditions []string
	for i := 1; i < len(names); i++ {
		condition := " IS NULL"
		if value := first.Columns[i].Value(0); !value.Null {
			condition = " = " + literal(value.String())
		}
		conditions = append(conditions, names[i]+condition)
	}
	where := func(conditions []string) string {
		return "SELECT *" + from + " WHERE " + cmp.Or(strings.Join(conditions, " AND "), "true")
	}
	reads := []Read{{Kind: "point", SQL: where(conditions)}, {Kind: "day", SQL: where(conditions)}, {Kind: "roll-up", SQL: "SELECT " + sums + from}}
	if len(v.times) > 0 {
		at, start := identifier(v.times[0].Name), first.Columns[1+len(v.keys)].Value(0)
		reads[2].SQL += " GROUP BY " + at
		if start.Type.IsTimestamp() && !start.Null {
			span := fmt.Sprintf("%[1]s >= %[2]s AND %[1]s < %[2]s::%[3]s + INTERVAL '24 hours'", at, literal(start.String()), start.Type.SQL())
			reads[1].SQL = where(append(conditions[:len(v.keys)], span))
			reads[2].SQL += "::date"
		}
	}
	return reads, nil
}

// timeReads takes what each query touches from the number after a label in its plan.
func (v viewInfo) timeReads(db *database, label string) ([]Read, error) {
	reads, err := v.queries(db)
	if err != nil {
		return nil, err
	}
	for i, read := range reads {
		plan, err := db.rows("EXPLAIN ANALYZE " + read.SQL)
		if err != nil {
			return nil, err
		}
		_, touched, _ := strings.Cut(fmt.Sprint(plan), label)
		if _, err := fmt.Sscanf(touched, "%d", &reads[i].Nodes); err != nil {
			return nil, fmt.Errorf("the plan of %s names no nodes: %w", read.SQL, err)
		}
		samples, err := sample(9, func(int) error { return db.Exec(db.ctx, read.SQL) })
		if err != nil {
			return nil, err
		}
		reads[i].Micros = quantile(samples, 0.5)
	}
	return reads, nil
}

// fingerprint hashes the view's rows, in any order. Floats agree only to rounding,
// so they are left out.
func (v viewInfo) fingerprint(db *database) (sum uint64, err error) {
	result, err := db.Query(db.ctx, "SELECT * FROM "+identifier(v.name))
	if err != nil {
		return 0, err
	}
	var text []byte
	err = column.Each(result.Batches(), func(b *column.Batch) error {
		for row := range b.Rows {
			text = text[:0]
			for _, c := range b.Columns {
				if text = append(text, 0); c.Type.Layout() != column.FloatLayout && !c.IsNull(row) {
					text = c.Value(row).AppendText(text, result.Zone)
				}
			}
			sum += xxhash.Sum64(text)
		}
		return nil
	})
	return sum, err
}

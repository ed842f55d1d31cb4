package bench

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// JSONConfig is what [JSON] takes.
type JSONConfig struct {
	Config
	// DuckDB is the path of its program. If it is empty, there is no baseline.
	DuckDB string
}

// jsonLayout is a way to write the orders, and what each program needs to read it.
type jsonLayout struct {
	name string
	// record formats the time, customer, amount, row and an optional field.
	record                string
	open, between, close  string
	copyOptions           string
	customer, duckColumns string
	// infer makes it a query on the file, with no columns declared.
	infer bool
}

const (
	flatOrder   = `{"at":"%s","customer":%d,"amount":%d,"id":%d%s}`
	nestedOrder = `{"id":%[4]d,"type":"order.created","at":"%[1]s","user":{"id":%[2]d,"country":"DE","vip":false}%[5]s,"amount":%[3]d,` +
		`"items":[{"sku":"A-%[3]d","count":2}],"agent":"Mozilla/5.0 (X11; Linux x86_64) \"shop\" 4.2"}`
)

// JSON measures the hourly view over JSON files, beside DuckDB's read_json.
func JSON(ctx context.Context, c JSONConfig) (Report, error) {
	const flat, nested = "customer: 'BIGINT'", "user: 'STRUCT(id BIGINT)'"
	return runSuite(ctx, c.Config, func(t *trial) error {
		var all []benchmark
		for _, layout := range []jsonLayout{
			{name: "lines", record: flatOrder, between: "\n", customer: "customer", duckColumns: flat},
			{name: "array", record: flatOrder, open: "[", between: ",\n", close: "]", customer: "customer", duckColumns: flat},
			{name: "nested", record: nestedOrder, between: "\n", copyOptions: " (PATHS 'customer = user.id')", customer: `"user".id`, duckColumns: nested},
			{name: "query", record: flatOrder, between: "\n", customer: "customer", infer: true},
		} {
			all = append(all, benchmark{name: layout.name, run: func(t *trial) error { return layout.race(t, c.DuckDB) }})
		}
		return t.each(all)
	})
}

func (l jsonLayout) save(path string, o orders) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	w, before := bufio.NewWriter(file), l.open
	for row := range o.rows {
		optional := ""
		if o.amount(row)%10 == 0 {
			optional = `,"coupon":"SPRING"`
		}
		at := time.UnixMicro(o.at(row)).UTC().Format("2006-01-02T15:04:05.000Z")
		fmt.Fprint(w, before)
		fmt.Fprintf(w, l.record, at, o.customer(row), o.amount(row), row, optional)
		before = l.between
	}
	fmt.Fprintln(w, l.close)
	return errors.Join(w.Flush(), file.Close())
}

func (l jsonLayout) race(t *trial, duckDB string) error {
	o, path := t.orders(t.Rows), filepath.Join(t.Dir, "orders.json")
	if err := l.save(path, o); err != nil {
		return err
	}
	grouped := func(hour, from string) string {
		return digestOf("(SELECT count(*) AS n, sum(amount) AS total FROM "+from+" GROUP BY "+hour+", "+l.customer+") AS v", "total")
	}
	j := o.hourlyJob(func(db *database) error { return db.Exec(db.ctx, "COPY orders FROM "+literal(path)+l.copyOptions) })
	name, from := "COPY into a view", "read_json("+literal(path)+", columns = {'at': 'TIMESTAMP', amount: 'BIGINT', "+l.duckColumns+"})"
	if l.infer {
		name, from = "SELECT from the file", "read_json("+literal(path)+")"
		query, want := grouped("window_start", "TUMBLE("+literal(path)+", at, INTERVAL '1 hour')"), j.want
		j = job{rows: o.rows, write: func(db *database) error { return db.expect(query, want...) }, check: "SELECT 1", want: []int64{1}}
	}
	want := o.digest(hour)
	peer := contender{"DuckDB read_json", func() (float64, error) {
		if duckDB == "" {
			t.note("DuckDB was not found, so there is no baseline.")
			return 0, nil
		}
		micros, err := t.timeDuckDB(duckDB, 1, grouped(`date_trunc('hour', "at"::TIMESTAMP)`, from), want)
		if err != nil {
			return 0, err
		}
		return float64(o.rows) / micros[0] * 1e6, nil
	}}
	return t.compare(t.contender(name, j), peer)
}

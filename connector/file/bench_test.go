package file_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/column"
	"github.com/weir/weir/connector/internal/linktest"
	"github.com/weir/weir/internal/decode"
	"github.com/weir/weir/internal/files"
)

const orders = `CREATE SOURCE orders (at TIMESTAMPTZ, customer BIGINT, amount NUMERIC(12,2), country TEXT) WITH (connector = 'file', path = '%s');
	CREATE MATERIALIZED VIEW v AS SELECT customer, count(*) AS n, sum(amount) AS total FROM orders GROUP BY customer`

// BenchmarkSource takes a file into a durable view, and in turn only decodes it on all cores.
func BenchmarkSource(b *testing.B) {
	const rows, block = 6_000_000, 200_000
	columns := column.Schema{{Name: "at", Type: column.TimestampTZ}, {Name: "customer", Type: column.Int64}, {Name: "amount", Type: column.Numeric(12, 2)}, {Name: "country", Type: column.String}}
	for _, kind := range [][3]string{
		{"jsonl", "", `{"at":"%s","customer":%d,"amount":%d.%02d,"country":"NL"}` + "\n"},
		{"csv", "at,customer,amount,country\n", "%s,%d,%d.%02d,NL\n"},
	} {
		b.Run(kind[0], func(b *testing.B) {
			path, text := filepath.Join(b.TempDir(), "orders."+kind[0]), []byte(nil)
			for i := range block {
				text = fmt.Appendf(text, kind[2], time.Unix(1_700_000_000+int64(i/100), 0).UTC().Format(time.RFC3339), i*7919%1000, i%500, i%100)
			}
			linktest.Check(b, appendTo(path, kind[1]))
			for range rows / block {
				linktest.Check(b, appendTo(path, string(text)))
			}
			var decoding, following time.Duration
			for b.Loop() {
				began := time.Now()
				file, err := decode.Open(files.Dir{}, path, columns, columns.Positions(), decode.Options{})
				linktest.Check(b, err)
				var parts errgroup.Group
				parts.SetLimit(runtime.GOMAXPROCS(0))
				for part, err := range file.Parts() {
					linktest.Check(b, err)
					parts.Go(func() error { return column.Each(part, func(*column.Batch) error { return nil }) })
				}
				linktest.Check(b, parts.Wait())
				file.Close()
				decoding += time.Since(began)

				db := linktest.Open(b, b.TempDir(), "")
				began = time.Now()
				linktest.Check(b, db.Exec(b.Context(), fmt.Sprintf(orders, path)))
				linktest.Expect(b, db, "SELECT sum(n) FROM v", fmt.Sprint(rows))
				following += time.Since(began)
				linktest.Check(b, db.Close())
			}
			b.ReportMetric(float64(b.N)*rows/decoding.Seconds()/1e6, "decode-Mrows/s")
			b.ReportMetric(float64(b.N)*rows/following.Seconds()/1e6, "source-Mrows/s")
			b.ReportMetric(100*decoding.Seconds()/following.Seconds(), "%-of-decode")
		})
	}
}

// BenchmarkManyFiles times one more file in a directory of 5,000, until it is in the view.
func BenchmarkManyFiles(b *testing.B) {
	dir, n := b.TempDir(), 0
	add := func() {
		n++
		linktest.Check(b, os.WriteFile(filepath.Join(dir, fmt.Sprint(n, ".jsonl")), fmt.Appendf(nil, `{"customer":%d}`+"\n", n), 0o600))
	}
	for range 5000 {
		add()
	}
	began := time.Now()
	db := linktest.Open(b, b.TempDir(), fmt.Sprintf(orders, dir))
	linktest.Expect(b, db, "SELECT sum(n) FROM v", "5000")
	first := time.Since(began)
	for b.Loop() {
		add()
		linktest.Await(b, db, "SELECT sum(n) FROM v", fmt.Sprint(n))
	}
	b.ReportMetric(first.Seconds(), "s-for-5000")
}

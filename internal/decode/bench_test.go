package decode

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/files"
)

var orders = column.Schema{
	{Name: "order_time", Type: column.Timestamp}, {Name: "customer_id", Type: column.Int64},
	{Name: "amount", Type: column.Int64}, {Name: "region", Type: column.String},
}

// orderRows spells n orders by a format that takes the four columns.
func orderRows(n int, format string) []string {
	random, start := rand.New(rand.NewPCG(1, 2)), time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC)
	rows := make([]string, n)
	for i := range rows {
		at := start.Add(time.Duration(8*i+random.IntN(4000)) * time.Millisecond).Format("2006-01-02 15:04:05.999")
		rows[i] = fmt.Sprintf(format, at, random.IntN(10000), random.IntN(10000), random.IntN(16))
	}
	return rows
}

func BenchmarkCSV(b *testing.B) {
	rows := orderRows(500_000, "%s,%d,%d,region-%d\n")
	benchmark(b, writeFile(b, "f.csv", strings.Join(orders.Names(), ",")+"\n"+strings.Join(rows, "")))
}

func BenchmarkText(b *testing.B) {
	rows := orderRows(500_000, "%s\t%d\t%d\tregion-%d\n")
	benchmarkWith(b, writeFile(b, "f", strings.Join(rows, "")), Options{Format: "text"})
}

func BenchmarkParquet(b *testing.B) {
	fields := []arrow.Field{
		{Name: "order_time", Type: &arrow.TimestampType{Unit: arrow.Microsecond}, Nullable: true},
		{Name: "customer_id", Type: arrow.PrimitiveTypes.Int64, Nullable: true},
		{Name: "amount", Type: arrow.PrimitiveTypes.Int64, Nullable: true},
		{Name: "region", Type: arrow.BinaryTypes.String, Nullable: true},
	}
	for _, n := range []int{1000, 65536} {
		b.Run(fmt.Sprint(n, "rows"), func(b *testing.B) {
			rows := orderRows(n, `{"order_time":%q,"customer_id":%d,"amount":%d,"region":"region-%d"}`)
			content := parquetOf(b, fields, rows, parquet.WithCompression(compress.Codecs.Snappy), parquet.WithDictionaryFor("order_time", false))
			benchmark(b, writeFile(b, "f.parquet", content))
		})
	}
}

func benchmark(b *testing.B, path string) { benchmarkWith(b, path, Options{}) }

func benchmarkWith(b *testing.B, path string, opts Options) {
	b.ReportAllocs()
	rows := 0
	for b.Loop() {
		f, err := Open(files.Dir{}, path, orders, every(orders), opts)
		if err == nil {
			err = eachBatch(f, func(batch *column.Batch) { rows += batch.Rows })
		}
		if err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(rows)/b.Elapsed().Seconds()/1e6, "Mrows/s")
}

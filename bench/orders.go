package bench

import (
	"fmt"

	"github.com/weir/weir/column"
)

// orders is the input of most benchmarks.
type orders struct {
	rows                 int
	at, customer, amount series
}

const (
	customers = 10_000
	maxAmount = 10_000
)

// orders returns a day of them in time order, from uniform customers.
func (t *trial) orders(rows int) orders {
	return orders{rows, spanning(day, rows), uniform(t.Seed, 1, customers), uniform(t.Seed, 2, maxAmount)}
}

// part returns every nth order, from the ith.
func (o orders) part(i, n int) orders {
	of := func(s series) series { return func(row int) int64 { return s(row*n + i) } }
	return orders{(o.rows - i + n - 1) / n, of(o.at), of(o.customer), of(o.amount)}
}

// dataset has the columns at, customer and amount, and any more.
func (o orders) dataset(more ...field) dataset {
	return dataset{o.rows, append([]field{intField("at", column.TimestampTZ, o.at), bigint("customer", o.customer), bigint("amount", o.amount)}, more...)}
}

func createSource(d dataset) string { return "CREATE SOURCE orders (" + d.columns() + ");" }

const (
	byHour = " FROM TUMBLE(orders, at, INTERVAL '1 hour') "
	// hourly is the plain case's view.
	hourly = "CREATE MATERIALIZED VIEW v AS SELECT window_start, customer, count(*) AS n, sum(amount) AS total" +
		byHour + "GROUP BY window_start, customer;"
)

// digestOf sums up a view that has columns n and total. The last term shows a row
// in the wrong group, however the keys are spelled.
func digestOf(view, total string) string {
	return fmt.Sprintf("SELECT count(*), sum(n), sum(%[1]s)::bigint, sum(n * coalesce(%[1]s, 0)::bigint %% 1009) FROM %[2]s", total, view)
}

// digest is what [digestOf] must give for the orders by window and customer.
func (o orders) digest(width int64) []int64 { return o.digestFrom(0, o.rows, width) }

func (o orders) digestFrom(first, end int, width int64) []int64 {
	groups := newTally()
	for row := first; row < end; row++ {
		groups.add(o.at(row)/width, o.customer(row), o.amount(row))
	}
	return groups.digest()
}

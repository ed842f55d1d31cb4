package nats_test

import (
	"context"
	"fmt"
	"log"

	"github.com/weir/weir/column"
	"github.com/weir/weir/connector/nats"
	"github.com/weir/weir/mview"
)

// This sums the orders in a stream, and publishes each customer's total as it changes.
func Example() {
	ctx := context.Background()
	db, err := mview.Open("data", mview.Connectors(nats.Connector()))
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	server := nats.Server{URL: "nats://localhost:4222"}
	err = db.CreateSource(ctx, mview.Source{
		Name: "orders", Columns: column.Schema{{Name: "customer", Type: column.String}, {Name: "amount", Type: column.Numeric(12, 2)}},
		From: nats.Source{Server: server, Stream: "ORDERS"}.Link(),
	})
	if err == nil {
		err = db.Exec(ctx, "CREATE MATERIALIZED VIEW spend AS SELECT customer, sum(amount) AS total FROM orders GROUP BY customer")
	}
	if err == nil {
		err = db.CreateSink(ctx, "spend_out", "spend", nats.Sink{Server: server, Subject: "spend"}.Link())
	}
	if err == nil {
		err = db.Flush(ctx)
	}
	fmt.Println(err)
}

func ExampleSource_Link() {
	link := nats.Source{Server: nats.Server{URL: "nats://localhost"}, Stream: "ORDERS", Subjects: []string{"orders.eu.>"}, Format: nats.Format{Name: "csv"}}.Link()
	fmt.Println(link.Connector, link.Options)
	// Output: nats map[format:csv stream:ORDERS subjects:orders.eu.> url:nats://localhost]
}

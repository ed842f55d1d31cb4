package postgres_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/weir/weir/connector/postgres"
	"github.com/weir/weir/mview"
)

// This keeps the table spend, in the database that DATABASE_URL names, equal to a view.
func Example() {
	ctx := context.Background()
	db, err := mview.Open("data", mview.Connectors(postgres.Connector()))
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	err = db.Exec(ctx, `CREATE SOURCE orders (customer text, amount numeric(12,2));
		CREATE MATERIALIZED VIEW spend AS SELECT customer, sum(amount) AS total FROM orders GROUP BY customer`)
	if err == nil {
		err = db.CreateSink(ctx, "spend_out", "spend", postgres.Sink{URL: os.Getenv("DATABASE_URL"), Table: "spend"}.Link())
	}
	if err == nil {
		err = db.Exec(ctx, "INSERT INTO orders VALUES ('ada', 3.50); FLUSH")
	}
	fmt.Println(err)
}

func ExampleSink_Link() {
	link := postgres.Sink{URL: "postgres://app@localhost/shop", Schema: "reports", Table: "spend"}.Link()
	fmt.Println(link.Connector, link.Options)
	// Output: postgresql map[schema:reports table:spend url:postgres://app@localhost/shop]
}

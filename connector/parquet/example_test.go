package parquet_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/weir/weir/connector/parquet"
	"github.com/weir/weir/mview"
)

func must(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "lake")
	must(err)
	defer os.RemoveAll(dir)
	db, err := mview.Open("", mview.Connectors(parquet.Connector()))
	must(err)
	defer db.Close()

	must(db.Exec(ctx, "CREATE TABLE stock (sku TEXT PRIMARY KEY, units BIGINT); INSERT INTO stock VALUES ('nail', 5)"))
	must(db.CreateSink(ctx, "stock_out", "stock", parquet.Sink{Path: dir}.Link()))
	must(db.Exec(ctx, "FLUSH; UPDATE stock SET units = 4; FLUSH"))

	result, err := db.Query(ctx, "SELECT _op AS op, units FROM '"+dir+"/*.parquet' WHERE sku = 'nail' ORDER BY _seq")
	must(err)
	for step, err := range mview.Rows[struct {
		Op    string
		Units int
	}](result) {
		must(err)
		fmt.Println(step.Op, step.Units)
	}
	// Output:
	// snapshot 5
	// update 4
}

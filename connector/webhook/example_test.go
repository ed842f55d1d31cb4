package webhook_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/weir/weir/connector/webhook"
	"github.com/weir/weir/mview"
)

func must(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func Example() {
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var steps []struct {
			Op  string
			Row json.RawMessage
		}
		must(json.NewDecoder(r.Body).Decode(&steps))
		for _, step := range steps {
			fmt.Println(step.Op, string(step.Row))
		}
	}))
	defer receiver.Close()

	ctx := context.Background()
	db, err := mview.Open("", mview.Connectors(webhook.Connector()))
	must(err)
	defer db.Close()
	must(db.Exec(ctx, "CREATE TABLE stock (sku TEXT PRIMARY KEY, units BIGINT); INSERT INTO stock VALUES ('nail', 5)"))
	must(db.CreateSink(ctx, "stock_out", "stock", webhook.Sink{URL: receiver.URL}.Link()))
	must(db.Exec(ctx, "FLUSH; UPDATE stock SET units = 4; FLUSH"))
	// Output:
	// snapshot {"sku":"nail","units":5}
	// ready null
	// update {"sku":"nail","units":4}
}

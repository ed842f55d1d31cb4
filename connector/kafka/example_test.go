package kafka_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/column"
	"github.com/weir/weir/connector/kafka"
	"github.com/weir/weir/mview"
)

func must(err error) {
	if err != nil {
		log.Panic(err)
	}
}

// Orders come from one topic, and each customer's total goes to another.
func Example() {
	ctx := context.Background()
	broker := kfake.MustCluster(kfake.SeedTopics(1, "orders", "spend"))
	defer broker.Close()
	client, err := kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...), kgo.DefaultProduceTopic("orders"), kgo.ConsumeTopics("spend"))
	must(err)
	defer client.Close()
	must(client.ProduceSync(ctx, kgo.StringRecord(`{"user": {"id": 7}, "amount": 19.99}`), kgo.StringRecord(`{"user": {"id": 7}, "amount": 5}`)).FirstErr())

	db, err := mview.Open("", mview.Connectors(kafka.Connector()))
	must(err)
	defer db.Close()
	cluster := kafka.Cluster{Brokers: broker.ListenAddrs()}
	must(db.CreateSource(ctx, mview.Source{
		Name:    "orders",
		Columns: column.Schema{{Name: "customer", Type: column.Int64}, {Name: "amount", Type: column.Numeric(12, 2)}},
		From:    kafka.Source{Cluster: cluster, Topic: "orders", Format: kafka.Format{Paths: map[string]string{"customer": "user.id"}}}.Link(),
	}))
	must(db.Exec(ctx, "CREATE MATERIALIZED VIEW spend AS SELECT customer, sum(amount) AS total FROM orders GROUP BY customer"))
	must(db.Flush(ctx))
	must(db.CreateSink(ctx, "spend_out", "spend", kafka.Sink{Cluster: cluster, Topic: "spend"}.Link()))

	first := client.PollRecords(ctx, 1).Records()[0]
	var change struct {
		Op  string
		Row struct{ Total float64 }
	}
	must(json.Unmarshal(first.Value, &change))
	fmt.Println(string(first.Key), change.Op, change.Row.Total)
	// Output: {"customer":7} snapshot 24.99
}

package kafka_test

import (
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/connector/internal/linktest"
	"github.com/weir/weir/connector/kafka"
	"github.com/weir/weir/mview"
)

var check = linktest.Check

// brokerVariable makes the test binary a broker, and holds its port and its directory.
const brokerVariable = "WEIR_TEST_BROKER"

func TestMain(m *testing.M) {
	if port, dir, ok := strings.Cut(os.Getenv(brokerVariable), " "); ok {
		n, _ := strconv.Atoi(port)
		c, err := kfake.NewCluster(kfake.Ports(n), kfake.DataDir(dir), kfake.SyncWrites(), kfake.SeedTopics(3, "in", "out"))
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(c.ListenAddrs()[0])
		_, err = os.Stdin.Read(make([]byte, 1))
		log.Fatal("the test has ended: ", err)
	}
	linktest.Main(m, kafka.Connector())
}

// cluster has the topics "in" and "out".
type cluster struct {
	*kfake.Cluster
	t      testing.TB
	client *kgo.Client
}

func start(t testing.TB, partitions int32, options ...kfake.Opt) *cluster {
	t.Helper()
	fake, err := kfake.NewCluster(append([]kfake.Opt{kfake.NumBrokers(2), kfake.SeedTopics(partitions, "in", "out")}, options...)...)
	check(t, err)
	t.Cleanup(fake.Close)
	c := &cluster{Cluster: fake, t: t}
	c.client = c.connect()
	return c
}

func (c *cluster) connect(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(c.ListenAddrs()...), kgo.DefaultProduceTopic("in"), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	check(c.t, err)
	c.t.Cleanup(client.Close)
	return client
}

func (c *cluster) with(topic, more string) string {
	return with(strings.Join(c.ListenAddrs(), ","), topic, more)
}

func with(brokers, topic, more string) string {
	return fmt.Sprintf(" WITH (connector = 'kafka', brokers = '%s', topic = '%s' %s);", brokers, topic, more)
}

const (
	totalView = "CREATE MATERIALIZED VIEW total AS SELECT count(*) AS records, sum(n) AS sum FROM s;"
	total     = "SELECT records, sum FROM total"
	rejected  = "SELECT reason, raw FROM weir_rejected ORDER BY reason"
)

// source opens a database that counts and sums the n of the topic "in".
func (c *cluster) source(dir, more string) *mview.DB {
	c.t.Helper()
	return linktest.Open(c.t, dir, "CREATE SOURCE s (n BIGINT)"+c.with("in", more)+totalView)
}

func (c *cluster) send(partition int32, values ...string) {
	c.t.Helper()
	send(c.t, c.client, partition, values...)
}

func send(t testing.TB, client *kgo.Client, partition int32, values ...string) {
	t.Helper()
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Partition: partition, Value: []byte(value)})
	}
	check(t, client.ProduceSync(t.Context(), records...).FirstErr())
}

// numbers returns a record for each n from first to last.
func numbers(first, last int) (values []string) {
	for n := first; n <= last; n++ {
		values = append(values, fmt.Sprintf(`{"n":%d}`, n))
	}
	return values
}

func fails(t *testing.T, err error, code, text string) {
	t.Helper()
	if failure, ok := errors.AsType[*mview.Error](err); !ok || string(failure.Code) != code || !strings.Contains(err.Error(), text) {
		t.Errorf("got %#v, want %s with %q", err, code, text)
	}
}

package kafka_test

import (
	"bytes"
	"encoding/binary"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/connector/internal/linktest"
)

// freeze takes the topic's metadata as it is now, which the brokers give while shown is set.
func (c *cluster) freeze() (metadata *kmsg.MetadataResponse, shown *atomic.Bool) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: new("in")}}
	metadata, err := request.RequestWith(c.t.Context(), c.client)
	check(c.t, err)
	shown = new(atomic.Bool)
	c.ControlKey(int16(kmsg.Metadata), func(request kmsg.Request) (kmsg.Response, error, bool) {
		c.KeepControl()
		response := *metadata
		response.Version = request.GetVersion()
		return &response, nil, shown.Load()
	})
	return metadata, shown
}

func TestBrokerThatHasNotHeardOfAPartition(t *testing.T) {
	t.Parallel()
	c, dir := start(t, 1), t.TempDir()
	_, behind := c.freeze()
	c.grow(2)
	send(t, c.connect(), 1, numbers(1, 3)...)
	db := c.source(dir, ", on_expired = skip")
	linktest.Expect(t, db, total, "3|6")
	check(t, db.Close())

	behind.Store(true)
	db = linktest.Open(t, dir, "")
	linktest.Await(t, db, "SELECT state = 'retrying' OR rejected_rows > 0 FROM weir_sources", "t")
	behind.Store(false)
	linktest.Await(t, db, "SELECT state FROM weir_sources", "running")
	linktest.Expect(t, db, total, "3|6")
	linktest.Expect(t, db, rejected)
}

// A cluster that keeps an old inter.broker.protocol.version offers fetches by id, and has no ids.
func TestNewBrokerWithoutTopicIDs(t *testing.T) {
	t.Parallel()
	c := start(t, 1)
	c.send(0, numbers(1, 3)...)
	metadata, shown := c.freeze()
	metadata.Topics[0].TopicID = [16]byte{}
	shown.Store(true)
	linktest.Expect(t, c.source("", ""), total, "3|6")
}

// boaster writes what Snappy would start with, given a gigabyte.
type boaster struct{}

func (boaster) Compress(*bytes.Buffer, []byte, ...kgo.CompressFlag) ([]byte, kgo.CompressionCodecType) {
	return binary.AppendUvarint(nil, 1<<30), kgo.CodecSnappy
}

func TestBatchThatUnpacksPastTheLimit(t *testing.T) {
	t.Parallel()
	c := start(t, 1)
	c.send(0, `{"n":1}`)
	send(t, c.connect(kgo.WithCompressor(boaster{})), 0, `{"n":100}`)
	c.send(0, `{"n":2}`)
	db := c.source("", "")
	linktest.Expect(t, db, total, "2|3")
	linktest.Expect(t, db, rejected, "partition 0, offset 1: the batch up to offset 1 unpacks to more than 256 MiB|")
}

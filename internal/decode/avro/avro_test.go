package avro_test

import (
	"errors"
	"math"
	"math/big"
	"strings"
	"testing"
	"time"

	library "github.com/twmb/avro"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/decode"
	"github.com/weir/weir/internal/decode/avro"
)

var schemas = map[int32]*library.Schema{
	1: library.MustParse(`{"type":"record","name":"Order","namespace":"shop","fields":[
		{"name":"id","type":"long"},
		{"name":"at","type":{"type":"long","logicalType":"timestamp-millis"}},
		{"name":"day","type":{"type":"int","logicalType":"date"}},
		{"name":"amount","type":["null",{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}]},
		{"name":"key","type":{"type":"fixed","name":"Key","size":16,"logicalType":"uuid"}},
		{"name":"took","type":{"type":"fixed","name":"Took","size":12,"logicalType":"duration"}},
		{"name":"raw","type":"bytes"},
		{"name":"rate","type":"double"},
		{"name":"state","type":{"type":"enum","name":"State","symbols":["NEW","PAID"]}},
		{"name":"tags","type":{"type":"map","values":{"type":"array","items":"float"}}},
		{"name":"user","type":{"type":"record","name":"User","fields":[
			{"name":"name","type":"string"},{"name":"vip","type":"boolean"},{"name":"boss","type":["null","User"]}]}}]}`),
	2: library.MustParse(`{"type":"record","name":"Order","fields":[{"name":"state","type":"string"},{"name":"ID","type":"int"}]}`),
	3: library.MustParse(`{"type":"record","name":"Order","fields":[{"name":"id","type":{"type":"array","items":"null"}}]}`),
}

var errOutage = errors.New("connection refused")

func lookup(id avro.SchemaID) (*avro.Schema, error) {
	number := int32(id[4])
	if number == 9 {
		return nil, errOutage
	} else if schemas[number] == nil {
		return nil, avro.ErrRejected
	}
	return new(avro.Parser).Parse(schemas[number].String())
}

func TestMessages(t *testing.T) {
	encode := func(id byte, v map[string]any) []byte {
		b, err := schemas[int32(id)].AppendEncode([]byte{0, 0, 0, 0, id}, v)
		if err != nil {
			t.Fatal(err)
		}
		return b
	}
	at := time.Date(2024, 3, 1, 9, 15, 0, 123e6, time.UTC)
	full := encode(1, map[string]any{
		"id": int64(math.MinInt64), "at": at, "day": at, "amount": big.NewRat(-1999, 100), "key": [16]byte{1, 15: 255},
		"took": library.Duration{Months: 1, Days: 2, Milliseconds: 3}, "raw": []byte{0, 255}, "rate": math.Inf(-1), "state": "PAID",
		"tags": map[string][]float32{"a": {0.1, 2}},
		"user": map[string]any{"name": "ann", "vip": true, "boss": map[string]any{"name": "b\"é", "vip": false, "boss": nil}},
	})
	declared := column.Schema{
		{Name: "id", Type: column.Int64}, {Name: "at", Type: column.TimestampTZ}, {Name: "day", Type: column.Date},
		{Name: "amount", Type: column.Numeric(9, 2)}, {Name: "key", Type: column.String}, {Name: "took", Type: column.Interval},
		{Name: "raw", Type: column.Bytes}, {Name: "rate", Type: column.Float64}, {Name: "state", Type: column.String},
		{Name: "tags", Type: column.String}, {Name: "user.boss.name", Type: column.String}, {Name: "user.vip", Type: column.Boolean},
	}
	records, err := decode.NewRecords(declared, declared.Positions(), decode.Options{Format: "json"})
	if err != nil {
		t.Fatal(err)
	}
	records.ToJSON = avro.NewTranslator(lookup).AppendJSON
	endless := []byte{0, 0, 0, 0, 3, 0xfe, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f, 0}
	messages := [][]byte{full, encode(2, map[string]any{"ID": 7, "state": "new"}), []byte("{}"), {0, 0, 0, 0, 4}, endless, append(full[:len(full):len(full)], 0)}
	for n := range full {
		messages = append(messages, full[:n])
	}
	batch, failures, err := records.Decode(messages)
	var got []string
	for row := range batch.Rows {
		for _, v := range batch.Columns {
			got = append(got, v.Value(row).String())
		}
	}
	want := `-9223372036854775808|2024-03-01 09:15:00.123+00|2024-03-01|-19.99|01000000-0000-0000-0000-0000000000ff|1 mon 2 days 00:00:00.003|` +
		`\x00ff|-Infinity|PAID|{"a":[0.1,2]}|b"é|t|7` + strings.Repeat("|NULL", 7) + "|new|NULL|NULL|NULL"
	if strings.Join(got, "|") != want || len(failures) != len(messages)-2 || err != nil {
		t.Errorf("got %s, %d failures of %d, %v", strings.Join(got, "|"), len(failures), len(messages), err)
	}
	if _, _, err := records.Decode([][]byte{full, {0, 0, 0, 0, 9}}); !errors.Is(err, errOutage) {
		t.Errorf("got %v, want the registry's error", err)
	}
}

// BenchmarkMessages sets decoding into columns beside the library's decoding into a struct.
func BenchmarkMessages(b *testing.B) {
	type order struct {
		At       time.Time `avro:"at"`
		Customer int64     `avro:"customer"`
		Amount   int64     `avro:"amount"`
		Status   string    `avro:"status"`
	}
	schema := library.MustSchemaFor[order]()
	messages := make([][]byte, 1000)
	for i := range messages {
		messages[i], _ = schema.AppendEncode([]byte{0, 0, 0, 0, 1}, &order{time.UnixMilli(1709284500123 + int64(i)), int64(i * 7), int64(i), "shipped"})
	}
	b.Run("columns", func(b *testing.B) {
		declared := column.Schema{{Name: "at", Type: column.TimestampTZ}, {Name: "customer", Type: column.Int64}, {Name: "amount", Type: column.Int64}}
		records, _ := decode.NewRecords(declared, declared.Positions(), decode.Options{Format: "json"})
		records.ToJSON = avro.NewTranslator(func(avro.SchemaID) (*avro.Schema, error) { return new(avro.Parser).Parse(schema.String()) }).AppendJSON
		for b.Loop() {
			if _, failures, _ := records.Decode(messages); len(failures) > 0 {
				b.Fatal(failures[0].Err)
			}
		}
	})
	b.Run("library", func(b *testing.B) {
		var o order
		for b.Loop() {
			for _, message := range messages {
				_, _ = schema.Decode(message[5:], &o)
			}
		}
	})
}

package kafka

import (
	"bytes"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/decode/avro"
)

// schemaIDHeader is where Confluent's serializers can put a value's schema id, instead of before the value.
const schemaIDHeader = "__value_schema_id"

// getSchemaIDHeader returns the value of a record's last [schemaIDHeader], or nil.
func getSchemaIDHeader(record *kgo.Record) []byte {
	for _, header := range slices.Backward(record.Headers) {
		if header.Key == schemaIDHeader {
			return header.Value
		}
	}
	return nil
}

// trimSchemaID returns the JSON object or array that follows a schema id. Any other value
// is unchanged, so that weir_rejected shows all of it.
func trimSchemaID(value []byte) []byte {
	length := avro.GetSchemaIDLength(value)
	if length == 0 {
		return value
	}
	payload := bytes.TrimLeft(value[length:], " \t\r\n")
	if bytes.HasPrefix(payload, []byte("{")) || bytes.HasPrefix(payload, []byte("[")) {
		return payload
	}
	return value
}

// getMessage returns a record's value in the form that d.Decoder takes: for Avro after its
// schema id, and for JSON without one. It reports false if [schemaIDHeader] is malformed.
func (d *decoder) getMessage(record *kgo.Record) (message []byte, valid bool) {
	if d.isJSON {
		return trimSchemaID(record.Value), true
	}
	id := getSchemaIDHeader(record)
	if d.ToJSON == nil || len(id) == 0 {
		return record.Value, true
	}
	if avro.GetSchemaIDLength(id) != len(id) {
		return nil, false
	}
	start := len(d.framed)
	d.framed = append(append(d.framed, id...), record.Value...)
	return d.framed[start:], true
}

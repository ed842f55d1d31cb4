package avro

import (
	"strings"
	"testing"
)

func TestSchemas(t *testing.T) {
	record := func(fields string) string { return `{"type":"record","name":"r","fields":[` + fields + `]}` }
	field := func(typeAndAttributes string) string { return record(`{"name":"a","type":` + typeAndAttributes + `}`) }
	for _, c := range []struct{ schema, data, expected string }{
		// The specification forbids these, but they determine an encoding.
		{field(`"string","default":null`), "\x02x", `{"a":"x"}`},
		{field(`["null","long"],"default":"none","order":"any","aliases":["a"]`), "\x02\x04", `{"a":2}`},
		{`{"type":"record","name":"order-v1","namespace":"shop-db.public","fields":[{"name":"1st name","type":["null","shop-db.public.order-v1"]}]}`,
			"\x02\x00", `{"1st name":{"1st name":null}}`},
		{field(`{"type":"enum","name":"e","symbols":["in-stock","n/a"],"default":"other"}`), "\x02", `{"a":"n/a"}`},
		{field(`["long",{"type":"long","logicalType":"timestamp-millis"}]`), "\x02\x02", `{"a":"1970-01-01 00:00:00.001+00"}`},
		{field(`{"type":"bytes","logicalType":"decimal","precision":"1","scale":"2"}`), "\x02\x7b", `{"a":1.23}`},
		{field(`{"type":"fixed","name":"f","size":1,"logicalType":"decimal","precision":64,"scale":1}`), "\x7b", `{"a":12.3}`},
		{field(`{"type":"bytes","logicalType":"decimal","precision":4,"scale":-1}`), "\x02\x7b", `{"a":"\\x7b"}`},
		{field(`{"type":"long","logicalType":"date"}`), "\x02", `{"a":1}`},
		{field(`["null","int"],"logicalType":"date"`), "\x02\x02", `{"a":"1970-01-02"}`},
		{field(`"enum","symbols":["x"]`), "\x00", `{"a":"x"}`},
		{field(`{"type":{"type":"array","items":"int"}}`), "\x02\x06\x00", `{"a":[3]}`},

		// A short name resolves in the enclosing namespace first.
		{`{"type":"record","name":"x.r","fields":[{"name":"a","type":{"type":"fixed","name":"f","size":1}},
			{"name":"b","type":{"type":"fixed","name":"f","namespace":"","size":2}},{"name":"c","type":"f"}]}`, "abcd", `{"a":"\\x61","b":"\\x6263","c":"\\x64"}`},

		{field(`"missing"`), "", `field "a": type "missing" is not defined`},
		{field(`{"type":"array"}`), "", `field "a": type "array" needs the attribute "items"`},
		{field(`{"type":"fixed","name":"f","size":1.5}`), "", `field "a": fixed "f" has the invalid size 1.5`},
		{field(`7`), "", `field "a": a type must be a name, an object or an array, not 7`},
		{record(`"a"`), "", "a record field has no name"},
		{`{"type":"record","name":"r","fields":{}}`, "", `"fields" of record "r" is not an array`},
		{`["null","string"]`, "", "its top-level type is union, which has no fields"},
		{`{`, "", "the schema is not valid JSON"},
		{field(`"r"`), "", "it is too large, or nested too deeply"},
	} {
		actual, err := translateValue(c.schema, c.data)
		if err != nil {
			actual = err.Error()
		}
		if !strings.HasPrefix(actual, c.expected) {
			t.Errorf("%s: got %s, expected %s", c.schema, actual, c.expected)
		}
	}
}

func translateValue(schemaText, data string) (string, error) {
	schema, err := new(Parser).Parse(schemaText)
	if err != nil {
		return "", err
	}
	if err := schema.CheckRows(); err != nil {
		return "", err
	}
	json, _, err := new(state).appendJSON(nil, []byte(data), schema)
	return string(json), err
}

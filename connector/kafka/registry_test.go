package kafka_test

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/connector/internal/linktest"
	"github.com/weir/weir/mview"
)

// framed returns an Avro message of longs.
func framed(id uint32, longs ...int64) string {
	message := binary.BigEndian.AppendUint32([]byte{0}, id)
	for _, n := range longs {
		message = binary.AppendVarint(message, n)
	}
	return string(message)
}

func TestAvro(t *testing.T) {
	t.Parallel()
	record := func(name, fields string) string {
		return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, fields)
	}
	const n = `{"name":"n","type":"long"}`
	answers := map[string]any{
		"/schemas/types": []string{"AVRO"},
		"/schemas/ids/1": map[string]any{"schema": record("e", n)},
		"/schemas/ids/2": map[string]any{"schema": record("e", `{"name":"user","type":"who"},`+n), "references": []any{map[string]any{"subject": "a/b", "version": 3}}},
		"/schemas/ids/3": map[string]any{"schema": "message E {}", "schemaType": "PROTOBUF"},
		"/schemas/ids/5": map[string]any{"schema": record("e", n)},

		"/subjects/a%2Fb/versions/3": map[string]any{"schema": record("who", `{"name":"id","type":"long"}`)},
	}
	var broken atomic.Int32
	registry := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := answers[r.URL.EscapedPath()]
		if user, password, _ := r.BasicAuth(); user != "ann" || password != "sesame" {
			w.WriteHeader(http.StatusUnauthorized)
		} else if status := broken.Load(); status != 0 && strings.Contains(r.URL.Path, "ids") {
			w.WriteHeader(int(status))
			answer = map[string]int32{"error_code": status}
		} else if answer == nil {
			w.WriteHeader(http.StatusNotFound)
			answer = map[string]int{"error_code": 40403}
		}
		_ = json.NewEncoder(w).Encode(answer)
	}))
	cert, key, config := certificate(t)
	registry.TLS = config
	registry.StartTLS()
	defer registry.Close()

	c := start(t, 2)
	c.send(0, framed(1, 10), framed(2, 7, 20), framed(3), framed(4, 1), "{}")
	c.send(1, framed(2, 8, 30), framed(1))
	create := "CREATE SOURCE s (n BIGINT, who BIGINT)" + c.with("in", fmt.Sprintf(`, format = avro, paths = 'who = user.id', on_unusable_schema = reject,
		schema_registry_url = '%s/', schema_registry_user = ann, schema_registry_password = sesame,
		schema_registry_tls_ca = '%s', schema_registry_tls_cert = '%[2]s', schema_registry_tls_key = '%s'`, registry.URL, cert, key))
	db := linktest.Open(t, "", "")
	fails(t, db.Exec(t.Context(), strings.Replace(create, "sesame", "barley", 1)), "28P01", "401")
	check(t, db.Exec(t.Context(), create+"CREATE MATERIALIZED VIEW v AS SELECT sum(n) AS n, sum(who) AS who FROM s"))
	linktest.Expect(t, db, "SELECT * FROM v", "60|15")
	linktest.Expect(t, db, "SELECT raw FROM weir_rejected ORDER BY reason", `\x0000000003`, `\x000000000402`, "{}", `\x0000000001`)

	// Neither an outage nor a proxy's 404 says anything of the record.
	broken.Store(http.StatusServiceUnavailable)
	c.send(0, framed(5, 40))
	linktest.Await(t, db, "SELECT state, error LIKE '%503%' FROM weir_sources", "retrying|t")
	broken.Store(http.StatusNotFound)
	linktest.Await(t, db, "SELECT state, error LIKE '%nothing at%' FROM weir_sources", "retrying|t")
	broken.Store(0)
	linktest.Await(t, db, "SELECT n, rejected_rows FROM v CROSS JOIN weir_sources", "100|4")
}

const longSchema = `{"type":"record","name":"e","fields":[{"name":"n","type":"long"}]}`

// fakeRegistry serves schemas by request URI, and denies any other.
type fakeRegistry struct {
	answers sync.Map
	// denialCount is how many more lookups are denied even if the schema is there.
	denialCount atomic.Int32
}

func (f *fakeRegistry) addSchema(uri, schema string) {
	f.answers.Store(uri, map[string]any{"schema": schema})
}

func (f *fakeRegistry) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	answer, found := f.answers.Load(r.RequestURI)
	if !found || f.denialCount.Add(-1) >= 0 {
		w.WriteHeader(http.StatusNotFound)
		answer = map[string]int{"error_code": 40403}
	}
	_ = json.NewEncoder(w).Encode(answer)
}

// startAvroSource returns a cluster, a registry whose URL ends in path, and a database that sums n from them.
func startAvroSource(t *testing.T, path string) (*cluster, *fakeRegistry, *mview.DB) {
	registry := new(fakeRegistry)
	server := httptest.NewServer(registry)
	t.Cleanup(server.Close)
	c := start(t, 1)
	return c, registry, c.source("", fmt.Sprintf(", format = avro, schema_registry_url = '%s'", server.URL+path))
}

func TestSchemaNotFoundIsRetried(t *testing.T) {
	t.Parallel()
	c, registry, db := startAvroSource(t, "")
	registry.addSchema("/schemas/ids/1?subject=in-value", longSchema)
	registry.denialCount.Store(1)
	c.send(0, framed(1, 10), framed(1, 20))
	linktest.Expect(t, db, total, "2|30")
	linktest.Expect(t, db, rejected)
}

func TestCachedSchemaMissExpires(t *testing.T) {
	t.Parallel()
	c, registry, db := startAvroSource(t, "")
	c.send(0, framed(1, 10), framed(2, 10), framed(1, 10))
	linktest.Expect(t, db, "SELECT count(*) FROM weir_rejected WHERE reason LIKE '%no such schema%'", "3")
	registry.addSchema("/schemas/ids/1", longSchema)
	c.send(0, framed(1, 20), framed(2, 10))
	linktest.Expect(t, db, "SELECT sum, rejected_rows FROM total CROSS JOIN weir_sources", "20|4")
}

func TestUnusableSchemaStopsTheSource(t *testing.T) {
	t.Parallel()
	for reason, answer := range map[string]map[string]any{
		"PROTOBUF":       {"schema": "message E {}", "schemaType": "PROTOBUF"},
		"is not defined": {"schema": `{"type":"record","name":"e","fields":[{"name":"n","type":"missing"}]}`},
		"has no fields":  {"schema": `"long"`},
	} {
		c, registry, db := startAvroSource(t, "")
		registry.answers.Store("/schemas/ids/1", answer)
		registry.addSchema("/schemas/ids/2", `{"type":"record","name":"e","namespace":"shop-db.public","fields":[{"name":"n","type":"long","default":null}]}`)
		c.send(0, framed(1, 10), framed(2, 20))
		linktest.Await(t, db, "SELECT state, rejected_rows FROM weir_sources WHERE error LIKE '%schema 1%"+reason+"%'", "failed|0")
		check(t, db.Exec(t.Context(), "ALTER SOURCE s SET (on_unusable_schema = 'reject')"))
		linktest.Expect(t, db, "SELECT sum, rejected_rows FROM total CROSS JOIN weir_sources", "20|1")
	}
}

func TestRegistryContexts(t *testing.T) {
	t.Parallel()
	c, registry, db := startAvroSource(t, "")
	// The same id and subject mean other schemas in the default context.
	registry.addSchema("/schemas/ids/1", `{"type":"record","name":"e","fields":[{"name":"other","type":"long"},{"name":"n","type":"long"}]}`)
	registry.addSchema("/subjects/who/versions/1?deleted=true", `{"type":"fixed","name":"who","size":8}`)
	registry.addSchema("/subjects/:.shop:who/versions/1?deleted=true", `{"type":"record","name":"who","fields":[{"name":"id","type":"long"}]}`)
	registry.answers.Store("/schemas/ids/1?subject=in-value", map[string]any{
		"subject": ":.shop:in-value", "references": []any{map[string]any{"subject": "who", "version": 1}},
		"schema": `{"type":"record","name":"e","fields":[{"name":"n","type":"long"},{"name":"user","type":"who"}]}`,
	})
	c.send(0, framed(1, 10, 7))
	linktest.Expect(t, db, total, "1|10")

	c, registry, db = startAvroSource(t, "/contexts/.shop")
	registry.addSchema("/contexts/.shop/schemas/ids/1", longSchema)
	c.send(0, framed(1, 20))
	linktest.Expect(t, db, total, "1|20")
}

// encodedGUID is the schema id 30313233-3435-3637-3839-616263646566.
const encodedGUID = "\x01" + "0123456789abcdef"

func TestSchemaIDFramings(t *testing.T) {
	t.Parallel()
	c, registry, db := startAvroSource(t, "")
	registry.addSchema("/schemas/ids/1", longSchema)
	registry.addSchema("/schemas/guids/30313233-3435-3637-3839-616263646566", longSchema)
	registry.answers.Store("/schemas/ids/2", map[string]any{"schema": "{}", "schemaType": "JSON"})
	for _, r := range []struct{ header, value string }{
		{encodedGUID, "\x02"}, {framed(1), "\x04"}, {framed(1), "\x00"}, {"", encodedGUID + "\x08"}, {"", framed(2) + `{"n":8}`}, {"\x01short", "a"},
	} {
		record := &kgo.Record{Value: []byte(r.value), Headers: []kgo.RecordHeader{{Key: "__value_schema_id", Value: []byte(r.header)}}}
		check(t, c.client.ProduceSync(t.Context(), record).FirstErr())
	}
	linktest.Expect(t, db, total, "5|15")
	linktest.Expect(t, db, rejected, "partition 0, offset 5: the header __value_schema_id is neither a schema id nor a GUID|a")
}

func TestJSONAfterSchemaID(t *testing.T) {
	t.Parallel()
	c := start(t, 1)
	c.send(0, framed(7)+`{"n":1}`, encodedGUID+` [{"n":2}]`, `{"n":4}`, framed(7, 1))
	db := c.source("", "")
	linktest.Expect(t, db, total, "3|7")
	linktest.Expect(t, db, "SELECT raw FROM weir_rejected", `\x000000000702`)
}

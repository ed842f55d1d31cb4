package decode

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/files"
)

const avroPersonSchema = `{"type":"record","name":"person","fields":[{"name":"id","type":"long"},{"name":"full_name","type":"string"}]}`

// encodeAvroFile returns a container file of records.
func encodeAvroFile(t *testing.T, schema string, records []map[string]any, options ...ocf.WriterOpt) string {
	var out bytes.Buffer
	writer, err := ocf.NewWriter(&out, avro.MustParse(schema), options...)
	if err != nil {
		t.Fatal(err)
	}
	for _, record := range records {
		if err := writer.Encode(record); err != nil {
			t.Fatal(err)
		}
	}
	if err := writer.Close(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func generateAvroPeople(count int) (records []map[string]any, expected string) {
	var rows strings.Builder
	for i := range count {
		records = append(records, map[string]any{"id": i, "full_name": fmt.Sprint("line\n", i)})
		fmt.Fprintf(&rows, "%d|\"line\\n%[1]d\"\n", i)
	}
	return records, rows.String()
}

func TestAvroCodecs(t *testing.T) {
	records, expected := generateAvroPeople(20_000)
	for _, codec := range []ocf.Codec{nil, ocf.DeflateCodec(1), ocf.SnappyCodec(), ocf.MustZstdCodec(nil, nil)} {
		path := writeFile(t, "f.avro", encodeAvroFile(t, avroPersonSchema, records, ocf.WithCodec(codec)))
		if actual := showAll(path, people); actual != expected {
			t.Errorf("%T: got %.200q, expected %.200q", codec, actual, expected)
		}
	}
	if actual := showAll("testdata/bzip2.avro", people); actual != "1|\"ann\"\n" {
		t.Errorf("bzip2: got %q", actual)
	}
	if actual := showAll(writeFile(t, "f.avro", encodeAvroFile(t, avroPersonSchema, nil)), people); actual != "" {
		t.Errorf("no records: got %q", actual)
	}
}

func TestAvroInferredColumns(t *testing.T) {
	const schema = `{"type":"record","name":"order","fields":[
		{"name":"Code","type":"string"},
		{"name":"at","type":{"type":"long","logicalType":"timestamp-millis"}},
		{"name":"amount","type":["null",{"type":"bytes","logicalType":"decimal","precision":64,"scale":2}]},
		{"name":"raw","type":"bytes"},
		{"name":"rate","type":"double"},
		{"name":"user","type":{"type":"record","name":"user","fields":[{"name":"id","type":"int"}]}}]}`
	path := writeFile(t, "f.avro", encodeAvroFile(t, schema, []map[string]any{
		{"Code": "007", "at": time.UnixMilli(1500), "amount": big.NewRat(1999, 100), "raw": []byte{255}, "rate": math.NaN(), "user": map[string]any{"id": 7}},
	}))
	inferred, err := Infer(t.Context(), files.Dir{}, path, SampleRows, Options{})
	if err != nil {
		t.Fatal(err)
	}
	var definitions []string
	for _, field := range inferred.Columns {
		definitions = append(definitions, field.Name+" "+field.Type.SQL())
	}
	actual := strings.Join(definitions, ", ") + "\n" + show(path, inferred.Columns, inferred.Columns.Positions(), inferred.opts, chunkBytes)
	const expected = "code varchar, at timestamptz, amount numeric(38,2), raw bytea, rate double precision, user varchar\n" +
		`"007"|1970-01-01 00:00:01.5+00|19.99|\xff|NaN|"{\"id\":7}"` + "\n"
	if actual != expected {
		t.Errorf("got %q, expected %q", actual, expected)
	}
	nested := column.Schema{{Name: "who", Type: column.Int64}}
	if actual := show(path, nested, []int{0}, Options{Paths: map[string]string{"who": "user.id"}}, chunkBytes); actual != "7\n" {
		t.Errorf("PATHS: got %q, expected 7", actual)
	}
}

func TestAvroBadRecords(t *testing.T) {
	records := []map[string]any{{"id": 1, "full_name": "ann"}, {"id": 2, "full_name": "bob"}, {"id": 3, "full_name": "cy"}}
	path := writeFile(t, "f.avro", strings.Replace(encodeAvroFile(t, avroPersonSchema, records), "\x06bob", "\x06b\xffb", 1))
	if actual := showAll(path, people); !strings.HasPrefix(actual, "error: f.avro, record 2: invalid byte sequence") {
		t.Errorf("got %q, expected an error for record 2", actual)
	}
	rejectedCount := 0
	opts := Options{Reject: func(_, _ string) { rejectedCount++ }}
	if actual := show(path, people, people.Positions(), opts, chunkBytes); actual != "1|\"ann\"\n3|\"cy\"\n" || rejectedCount != 1 {
		t.Errorf("got %q and %d rejected, expected records 1 and 3", actual, rejectedCount)
	}
}

func TestDamagedAvroIsAnError(t *testing.T) {
	records, _ := generateAvroPeople(3)
	headerLength := len(encodeAvroFile(t, avroPersonSchema, nil))
	content := encodeAvroFile(t, avroPersonSchema, records)
	readAll := func(input io.Reader) error {
		f, err := Read("f.avro", input, people, people.Positions(), Options{})
		if err != nil {
			return err
		}
		return eachBatch(f, func(*column.Batch) {})
	}
	damaged := []string{
		content[:len(content)-1] + string(content[len(content)-1]^1), // the sync marker
		content[:headerLength] + "\x04" + content[headerLength+1:],   // a record count of 2
		content[:headerLength] + "\x08" + content[headerLength+1:],   // a record count of 4
		`{"id":1}`,
	}
	for length := range len(content) {
		if length != headerLength {
			damaged = append(damaged, content[:length])
		}
	}
	for _, input := range damaged {
		if err := readAll(strings.NewReader(input)); err == nil || !strings.Contains(err.Error(), "f.avro is not readable as Avro") {
			t.Errorf("%q: got %v, expected a format error", input, err)
		}
	}
	streamError := errors.New("connection reset")
	if err := readAll(io.MultiReader(strings.NewReader(content[:headerLength+3]), iotest.ErrReader(streamError))); !errors.Is(err, streamError) {
		t.Errorf("got %v, expected %v", err, streamError)
	}
}

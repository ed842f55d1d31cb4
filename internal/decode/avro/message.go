package avro

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/weir/weir/internal/arrowconv"
	"github.com/weir/weir/internal/fault"
)

// SchemaID identifies a schema in a registry, in its wire format: the byte 0 and a
// 32-bit number, or the byte 1 and a 16-byte GUID.
type SchemaID string

// GetSchemaIDLength returns the length of the [SchemaID] that data starts with, or 0 if there is none.
func GetSchemaIDLength(data []byte) int {
	switch {
	case len(data) >= 5 && data[0] == 0:
		return 5
	case len(data) >= 17 && data[0] == 1:
		return 17
	}
	return 0
}

// IsGUID reports whether the id is a GUID and not a number.
func (id SchemaID) IsGUID() bool { return id[0] == 1 }

// String returns the number or the GUID as a registry's URLs have it.
func (id SchemaID) String() string {
	if id.IsGUID() {
		return string(arrowconv.AppendUUID(nil, []byte(id[1:])))
	}
	return fmt.Sprint(int32(binary.BigEndian.Uint32([]byte(id[1:]))))
}

// ErrRejected is wrapped by the error of a [Lookup] that rejects the messages with some schema id.
var ErrRejected = errors.New("the record is rejected")

// Lookup fetches a schema. An error that is not [ErrRejected] says nothing about the
// message, which should be tried again.
type Lookup func(SchemaID) (*Schema, error)

// Translator translates messages that start with a [SchemaID]. It is not safe for concurrent use.
type Translator struct {
	lookup Lookup
	// schemas caches successful lookups. Failures are for the Lookup to cache and expire.
	schemas map[SchemaID]*Schema
	// latest is the schema with latestID, which is nearly always the next one too.
	latest   *Schema
	latestID SchemaID
	state    state
}

// NewTranslator returns a translator that calls lookup for each id until it succeeds.
func NewTranslator(lookup Lookup) *Translator {
	return &Translator{lookup: lookup, schemas: map[SchemaID]*Schema{}}
}

// AppendJSON appends a message's JSON to dst. Bad says what is wrong with the
// message; err is the lookup's, and means that it should be tried again.
func (t *Translator) AppendJSON(dst, message []byte) (json []byte, bad, err error) {
	idLength := GetSchemaIDLength(message)
	if idLength == 0 {
		return dst, fault.New(fault.BadFile, "an Avro message must start with a zero byte and a schema id, or have the id in a header"), nil
	}
	if SchemaID(message[:idLength]) != t.latestID {
		err := t.selectSchema(message[:idLength])
		if errors.Is(err, ErrRejected) {
			return dst, err, nil
		}
		if err != nil {
			return dst, nil, err
		}
	}
	json, rest, bad := t.state.appendJSON(dst, message[idLength:], t.latest)
	if len(rest) > 0 {
		bad = errors.New("bytes are left over")
	}
	if bad != nil {
		return dst, fault.New(fault.BadFile, "invalid Avro for schema %s: %v", t.latestID, bad), nil
	}
	return json, nil, nil
}

// selectSchema sets t.latest to the schema whose id is encodedID.
func (t *Translator) selectSchema(encodedID []byte) error {
	id := SchemaID(encodedID)
	schema := t.schemas[id]
	if schema == nil {
		fetched, err := t.lookup(id)
		if err != nil {
			return fault.Within(err, "schema %s", id)
		}
		schema, t.schemas[id] = fetched, fetched
	}
	t.latest, t.latestID = schema, id
	return nil
}

// Package stored reads the JSON that a database stores.
package stored

import (
	"bytes"
	"encoding/json"
)

// Decode is [json.Unmarshal] that refuses a field which it does not know. That is from a
// newer weir, and to pass over it would change the meaning of the rest.
func Decode[T any](data []byte, into *T) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

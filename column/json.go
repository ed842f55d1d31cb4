package column

import (
	"encoding/json"
	"math"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/weir/weir/internal/stored"
)

// storedValue is a [Value] in terms that JSON keeps exactly: it has no NaN,
// and its strings must be UTF-8.
type storedValue struct {
	Type      Type   `json:"Type"`
	Null      bool   `json:"Null,omitzero"`
	Int       int64  `json:"Int,omitzero"`
	FloatBits uint64 `json:"FloatBits,omitzero"`
	High      int64  `json:"High,omitzero"`
	Low       uint64 `json:"Low,omitzero"`
	Text      string `json:"Text,omitzero"`
	Bytes     []byte `json:"Bytes,omitzero"`
}

// MarshalJSON writes the value exactly, for a stored catalog.
func (v Value) MarshalJSON() ([]byte, error) {
	s := storedValue{
		Type: v.Type, Null: v.Null, Int: v.Int, FloatBits: math.Float64bits(v.Float),
		High: v.Wide.HighBits(), Low: v.Wide.LowBits(), Text: v.Text,
	}
	if !utf8.ValidString(v.Text) {
		s.Text, s.Bytes = "", []byte(v.Text)
	}
	return json.Marshal(s)
}

// UnmarshalJSON reads what [Value.MarshalJSON] wrote.
func (v *Value) UnmarshalJSON(data []byte) error {
	var s storedValue
	if err := stored.Decode(data, &s); err != nil {
		return err
	}
	*v = Value{
		Type: s.Type, Null: s.Null, Int: s.Int, Float: math.Float64frombits(s.FloatBits),
		Wide: decimal128.New(s.High, s.Low), Text: s.Text + string(s.Bytes),
	}
	return nil
}

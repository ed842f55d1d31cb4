package journal

import (
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/column"
	"github.com/weir/weir/state"
)

const (
	// MaxRejected is how many of a relation's rejected rows are kept.
	MaxRejected = 100_000
	// maxRaw bounds the text of one, and maxText that of one commit's.
	maxRaw  = 64 << 10
	maxText = 64 << 20
)

// Rejections are the rows that a write has set aside. All are counted, and the first are spelled out.
type Rejections struct {
	Count   int64    `json:"Count"`
	Reasons []string `json:"Reasons,omitempty"`
	Rows    []string `json:"Rows,omitempty"`
	// Text is the length of those.
	Text int `json:"Text,omitzero"`
}

// Full reports whether further rows are only counted.
func (r *Rejections) Full() bool { return len(r.Rows) >= MaxRejected || r.Text >= maxText }

// Add sets a row aside. It keeps a copy of the text, as valid UTF-8.
func (r *Rejections) Add(reason, raw string) {
	if r.Count++; !r.Full() {
		r.keep(clean(reason), clean(raw))
	}
}

func clean(text string) string {
	const unknown = string(utf8.RuneError)
	return strings.Clone(strings.ReplaceAll(strings.ToValidUTF8(text[:min(len(text), maxRaw)], unknown), "\x00", unknown))
}

func (r *Rejections) keep(reason, raw string) {
	r.Reasons, r.Rows, r.Text = append(r.Reasons, reason), append(r.Rows, raw), r.Text+len(reason)+len(raw)
}

// Merge adds another's rows.
func (r *Rejections) Merge(other Rejections) {
	r.Count += other.Count
	for i := 0; i < len(other.Rows) && !r.Full(); i++ {
		r.keep(other.Reasons[i], other.Rows[i])
	}
}

// Rejected is a relation's journal of rejected rows, as its mark stores it.
type Rejected struct {
	Span
	Count int64 `json:"Count"`
}

// Record adds a write's rejections to the journal.
func (r *Rejected) Record(batch *state.Batch, owner state.ViewID, more Rejections) {
	r.Count += more.Count
	Journal{Owner: owner, Kind: state.Rejected}.Append(batch, &r.Span, &column.Batch{Rows: len(more.Rows), Columns: []*column.Vector{
		{Type: column.String, Strings: more.Reasons}, {Type: column.String, Strings: more.Rows},
	}}, MaxRejected)
}

// Rows streams the reason and the text of each row that is kept.
func (r Rejected) Rows(store *state.Store, owner state.ViewID) column.Stream {
	return Journal{store, owner, state.Rejected}.Rows(r.Span, column.String, column.String)
}

// Check is as [Journal.Check].
func (r Rejected) Check(store *state.Store, owner state.ViewID) error {
	return Journal{store, owner, state.Rejected}.Check(r.Span, column.String, column.String)
}

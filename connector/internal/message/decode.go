// Package message turns the messages that a source reads into rows, and a sink's
// changes into messages.
package message

import (
	"cmp"
	"encoding/hex"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/internal/decode"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/link"
)

// Format says how records are written. Its fields are COPY's options of the same
// names, and each may be left out.
type Format struct {
	// Name is "json", "csv" or "tsv", or for Kafka "avro".
	Name string
	// Delimiter, Quote, Escape and Null are for CSV.
	Delimiter, Quote, Escape, Null string
	// Paths leads columns to fields that have other names, such as "user.id".
	Paths map[string]string
	// DateOrder is "dmy", "mdy" or "ymd". EpochUnit is "s", "ms", "us" or "ns".
	DateOrder, DecimalSeparator, EpochUnit string
}

// Options returns the format as SQL gives it, with "" for what was left out.
func (f Format) Options() map[string]string {
	var paths []string
	for _, name := range slices.Sorted(maps.Keys(f.Paths)) {
		paths = append(paths, name+" = "+f.Paths[name])
	}
	return map[string]string{
		"format": f.Name, "delimiter": f.Delimiter, "quote": f.Quote, "escape": f.Escape, "null": f.Null, "paths": strings.Join(paths, ", "),
		"date_order": f.DateOrder, "decimal_separator": f.DecimalSeparator, "epoch_unit": f.EpochUnit,
	}
}

// Options reads a source's options that are named in [Format], and more of COPY's, such
// as "header". Faults go to e.Options. Its Format is "" if none was given.
func Options(e link.Endpoint, more ...string) decode.Options {
	opts := decode.Options{Zone: e.Zone}
	for _, name := range append(slices.Sorted(maps.Keys(Format{}.Options())), more...) {
		if value, given := e.Options.Lookup(name); given {
			_, err := opts.Set(name, value)
			e.Options.Check(name, err)
		}
	}
	return opts
}

// Decoder makes deliveries of messages. It is not safe for concurrent use.
type Decoder struct {
	*decode.Records
	rejected []link.Rejected
}

// NewDecoder returns a decoder for all of a source's columns. The default format is JSON.
func NewDecoder(e link.Endpoint, opts decode.Options) (*Decoder, error) {
	all := make([]int, len(e.Columns))
	for i := range all {
		all[i] = i
	}
	opts.Format = cmp.Or(opts.Format, format.JSON)
	records, err := decode.NewRecords(e.Columns, all, opts)
	return &Decoder{Records: records}, err
}

// Delivery decodes some of a partition's messages, which end before next. Place says where
// message i is, for weir_rejected. The result is valid until the next call, and while the
// messages are unchanged.
func (d *Decoder) Delivery(partition string, messages [][]byte, next link.Position, place func(i int) string) (link.Delivery, error) {
	rows, failures, err := d.Decode(messages)
	d.rejected = d.rejected[:0]
	for _, f := range failures {
		d.rejected = append(d.rejected, link.Rejected{Reason: fault.Within(f.Err, "%s", place(f.Message)).Error(), Raw: Raw(messages[f.Message])})
	}
	return link.Delivery{Partition: partition, Rows: rows, Rejected: d.rejected, Next: next}, err
}

// Raw spells a message that is not text as PostgreSQL spells bytes, so that it can be recovered.
func Raw(message []byte) string {
	if utf8.Valid(message) && !slices.Contains(message, 0) {
		return string(message)
	}
	return `\x` + hex.EncodeToString(message)
}

package format

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"

	"github.com/weir/weir/internal/fault"
)

// Options are COPY's options. One that was not given has its zero value.
type Options struct {
	// Zone is the one for times that are written without one. Nil is UTC.
	Zone *time.Location
	// Format is one of the constants, or "" to go by the file's name.
	Format string
	// Client says that the data comes from STDIN or goes to STDOUT, where
	// PostgreSQL's clients expect its defaults and its exact rules.
	Client bool

	// Header says whether a line names the columns. If nil, one does in a CSV file.
	Header *bool
	// MatchHeader makes a client's header name the columns, as a file's must.
	MatchHeader bool
	// Delimiter separates fields. In a CSV file it is found from the header if 0.
	Delimiter byte
	// Quote encloses a field, and within one Escape comes before either.
	Quote, Escape byte
	// Null is how NULL is spelled.
	Null                                *string
	ForceQuote, ForceNull, ForceNotNull Columns
	// Encoding is that of text to be read. Nil is UTF-8.
	Encoding encoding.Encoding
	// TotalRow says whether the last row, and rows labelled as subtotals, are to be left out.
	TotalRow *bool
	// Paths leads columns to fields of JSON that have other names.
	Paths map[string]string
	Spelling
	// ColumnSpellings overrides Spelling for the columns that it names.
	ColumnSpellings map[string]Spelling

	// Reject, if set, takes each bad row, and the others are read. Calls may overlap.
	Reject func(reason, raw string)
}

// Spelling settles the numbers and dates that could be read in two ways.
type Spelling struct {
	// DateOrder is "dmy", "mdy" or "ymd".
	DateOrder string
	// Decimal is '.' or ','. The other may then separate thousands.
	Decimal byte
	// Epoch is the unit of a number in a date or timestamp column.
	Epoch time.Duration
	// Exact says that the types were inferred, so a value must fit as it is written.
	Exact bool
	// Currencies, if set, lets a number have its column's one currency symbol.
	Currencies *Currencies
}

// GetSpellings returns the spelling of each of the named columns.
func (o *Options) GetSpellings(names []string) []Spelling {
	spellings := make([]Spelling, len(names))
	for i, name := range names {
		spellings[i] = cmp.Or(o.ColumnSpellings[name], o.Spelling)
	}
	return spellings
}

// Columns lists columns by name. An empty name stands for all.
type Columns []string

// Has reports whether the list takes in a column.
func (c Columns) Has(name string) bool { return slices.Contains(c, name) || slices.Contains(c, "") }

// Set gives an option by its name in lower case, and reports whether there is one.
func (o *Options) Set(name, value string) (known bool, err error) {
	switch name {
	case "format":
		o.Format = strings.ToLower(value)
	case "header":
		if o.MatchHeader = strings.EqualFold(value, "match"); o.MatchHeader {
			value = "true"
		}
		o.Header, err = boolean(name, value)
	case "total_row":
		o.TotalRow, err = boolean(name, value)
	case "freeze": // a hint to PostgreSQL's vacuum, which changes no result
		_, err = boolean(name, value)
	case "null":
		o.Null = &value
	case "delimiter":
		o.Delimiter, err = character(name, value)
	case "quote":
		o.Quote, err = character(name, value)
	case "escape":
		o.Escape, err = character(name, value)
	case "encoding":
		o.Encoding, err = oneOf(name, strings.NewReplacer("-", "", "_", "", "windows", "win", "iso-8859-1", "latin1").Replace(strings.ToLower(value)),
			[]string{"utf8", "latin1", "latin9", "win1250", "win1251", "win1252"},
			[]encoding.Encoding{nil, charmap.ISO8859_1, charmap.ISO8859_15, charmap.Windows1250, charmap.Windows1251, charmap.Windows1252})
	case "paths":
		o.Paths, err = paths(value)
	case "date_order":
		orders := []string{"dmy", "mdy", "ymd"}
		o.DateOrder, err = oneOf(name, value, orders, orders)
	case "decimal_separator":
		o.Decimal, err = oneOf(name, value, []string{".", ","}, []byte(".,"))
	case "epoch_unit":
		o.Epoch, err = oneOf(name, value, []string{"s", "ms", "us", "ns"}, []time.Duration{time.Second, time.Millisecond, time.Microsecond, time.Nanosecond})
	default:
		return false, nil
	}
	return true, err
}

func oneOf[T any](name, value string, words []string, meanings []T) (meaning T, err error) {
	i := slices.Index(words, strings.ToLower(value))
	if i < 0 {
		return meaning, fault.New(fault.BadParameter, "%s %q not recognized", strings.ToUpper(name), value).WithHint("use '%s'", strings.Join(words, "', '"))
	}
	return meanings[i], nil
}

// paths reads 'column = path, ...'.
func paths(list string) (map[string]string, error) {
	paths := map[string]string{}
	for item := range strings.SplitSeq(list, ",") {
		name, path, _ := strings.Cut(item, "=")
		if name, path = strings.TrimSpace(name), strings.TrimSpace(path); path == "" || paths[name] != "" {
			return nil, fault.New(fault.BadParameter, "PATHS must give each column one path, but has %q", item).
				WithHint("write it as PATHS 'customer = user.id, sku = items[0].sku'")
		}
		paths[name] = path
	}
	return paths, nil
}

func boolean(name, value string) (*bool, error) {
	i := slices.Index([]string{"true", "on", "1", "false", "off", "0"}, strings.ToLower(value))
	if i < 0 {
		return nil, fault.New(fault.Syntax, "%s requires a Boolean value", name)
	}
	return new(i < 3), nil
}

func character(name, value string) (byte, error) {
	if len(value) != 1 || value[0] == 0 || value[0] > '~' {
		return 0, fault.New(fault.BadParameter, "COPY %s must be a single one-byte character", name).WithHint(`a tab is written E'\t'`)
	}
	return value[0], nil
}

// HasHeader reports whether a line names the columns.
func (o *Options) HasHeader() bool { return *cmp.Or(o.Header, new(!o.Client && o.Format != Text)) }

// Dialect is the punctuation of CSV or of PostgreSQL's text, with its defaults filled in.
type Dialect struct {
	// In the text format Quote is 0, and Escape is the backslash.
	Delimiter, Quote, Escape byte
	Null                     string
}

// Dialect returns the punctuation that the options ask for.
func (o *Options) Dialect() Dialect {
	if o.Format == Text {
		return Dialect{Delimiter: cmp.Or(o.Delimiter, '\t'), Escape: '\\', Null: *cmp.Or(o.Null, new(`\N`))}
	}
	delimiter := byte(',')
	if o.Format == TSV {
		delimiter = '\t'
	}
	return Dialect{cmp.Or(o.Delimiter, delimiter), cmp.Or(o.Quote, '"'), cmp.Or(o.Escape, o.Quote, '"'), *cmp.Or(o.Null, new(""))}
}

// Check refuses options that contradict each other, or that the format has no use for.
func (o *Options) Check() error {
	csv := o.Format == CSV || o.Format == TSV
	delimited := csv || o.Format == Text
	for _, option := range []struct {
		name          string
		given, usable bool
	}{
		{"HEADER", o.Header != nil && *o.Header, delimited},
		{"DELIMITER", o.Delimiter != 0, delimited},
		{"NULL", o.Null != nil, delimited},
		{"ENCODING", o.Encoding != nil, delimited || o.Format == JSON},
		{"PATHS", o.Paths != nil, o.Format == JSON || o.Format == Avro},
		{"QUOTE", o.Quote != 0, csv},
		{"ESCAPE", o.Escape != 0, csv},
		{"FORCE_QUOTE", o.ForceQuote != nil, csv},
		{"FORCE_NULL", o.ForceNull != nil, csv},
		{"FORCE_NOT_NULL", o.ForceNotNull != nil, csv},
		{"TOTAL_ROW", o.TotalRow != nil, csv},
		{"ON_ERROR ignore", o.Reject != nil, o.Format != Binary},
		{"DATE_ORDER, DECIMAL_SEPARATOR or EPOCH_UNIT", o.DateOrder != "" || o.Decimal != 0 || o.Epoch != 0, o.Format != Binary},
	} {
		if option.given && !option.usable {
			return fault.New(fault.BadParameter, "cannot use %s with FORMAT %s", option.name, o.Format)
		}
	}
	d := o.Dialect()
	reserved := "\r\n" + string(d.Quote)
	switch {
	case strings.IndexByte(reserved, d.Delimiter) >= 0, d.Quote == '\r', d.Quote == '\n':
		return fault.New(fault.BadParameter, "COPY delimiter and quote must differ, and neither can be a line end")
	case o.Format == Text && strings.IndexByte(`\.abcdefghijklmnopqrstuvwxyz0123456789`, d.Delimiter) >= 0:
		return fault.New(fault.BadParameter, "COPY delimiter cannot be %q in the text format", d.Delimiter)
	case strings.ContainsAny(d.Null, reserved+string(d.Delimiter)):
		return fault.New(fault.BadParameter, "COPY null representation cannot hold the delimiter, a quote or a line end")
	}
	return nil
}

// CheckColumns refuses a FORCE option for a column that is not among names.
func (o *Options) CheckColumns(names []string) error {
	for _, name := range slices.Concat(o.ForceQuote, o.ForceNull, o.ForceNotNull) {
		if name != "" && !slices.Contains(names, name) {
			return fault.New(fault.UndefinedColumn, "column %q is not referenced by COPY", name).Suggest(name, names)
		}
	}
	return nil
}

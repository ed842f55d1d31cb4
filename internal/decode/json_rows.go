package decode

import (
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/decode/jsonscan"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/format"
)

// jsonText is a place in some JSON that holds objects, either one after another or in arrays.
type jsonText struct {
	data string
	at   int
	// arrays says which of the two it is, and inArray that an item has just been read.
	arrays, inArray bool
	// suspect says that some of it is not UTF-8.
	suspect bool
}

func startsArray(data string) bool { return strings.HasPrefix(data[jsonscan.SkipSpace(data, 0):], "[") }

// skip passes over white space and then c, if that is next.
func (t *jsonText) skip(c byte) bool {
	if t.at = jsonscan.SkipSpace(t.data, t.at); t.at == len(t.data) || t.data[t.at] != c {
		return false
	}
	t.at++
	return true
}

// advance moves to the next record, if there is one.
func (t *jsonText) advance() (more bool, err error) {
	for {
		t.at = jsonscan.SkipSpace(t.data, t.at)
		switch {
		case t.at == len(t.data):
			return false, nil
		case !t.arrays:
			return true, nil
		case t.inArray && t.skip(']'):
			t.inArray = false
		case t.inArray && !t.skip(','):
			return false, jsonscan.Expected(`"," or "]"`, t.data, t.at)
		case !t.inArray && !t.skip('['):
			return false, jsonscan.Expected("the end of the input", t.data, t.at)
		case t.inArray || !t.skip(']'):
			t.at, t.inArray = jsonscan.SkipSpace(t.data, t.at), true
			return true, nil
		}
	}
}

// finish checks that the input may end here.
func (t *jsonText) finish() error {
	if t.inArray {
		return jsonscan.Expected(`"]"`, t.data, len(t.data))
	}
	return nil
}

// read adds the record that is next to a scanner. With an error it stops at the place at fault.
func (t *jsonText) read(s *jsonscan.Scanner) (err error) {
	start := t.at
	if t.at, err = s.Record(t.data, start); err == nil && t.suspect && !utf8.ValidString(t.data[start:t.at]) {
		s.Truncate(s.Rows() - 1)
		t.at, err = start, fault.New(fault.BadEncoding, `invalid byte sequence for encoding "UTF8"`)
	}
	return err
}

// passOver moves past a bad record that begins at start, and reports whether it could.
// Outside an array, that is its line and those that seem to go on with it.
func (t *jsonText) passOver(s *jsonscan.Scanner, start int) bool {
	end, err := s.Skip(t.data, start)
	if t.arrays || err == nil && t.data[start] == '{' {
		t.at = end
		return err == nil
	}
	indent := 0
	for indent < start && (t.data[start-indent-1] == ' ' || t.data[start-indent-1] == '\t') {
		indent++
	}
	t.at = start
	for line := range strings.Lines(t.data[start:]) {
		text := strings.TrimLeft(line, " \t")
		if t.at > start && len(line)-len(text) <= indent && (text == "" || strings.IndexByte(`}]"`, text[0]) < 0) {
			break
		}
		t.at += len(line)
	}
	return true
}

// jsonPaths says where each declared column is in a record.
func jsonPaths(declared column.Schema, wanted []int, opts *Options) (*jsonscan.Paths, error) {
	paths := declared.Names()
	for name, path := range opts.Paths {
		if declared.Index(name) < 0 {
			return nil, fault.New(fault.UndefinedColumn, "PATHS names column %q, which is not being read", name).Suggest(name, declared.Names())
		}
		paths[declared.Index(name)] = path
	}
	return jsonscan.NewPaths(paths, wanted, looseName), nil
}

func noColumnFound(declared column.Schema, sample string) error {
	return fault.New(fault.UndefinedColumn, "the JSON has none of the columns %.200s", strings.Join(declared.Names(), ", ")).
		WithHint("it starts %.100s; PATHS can lead a column to a field", strings.Join(strings.Fields(strings.ToValidUTF8(sample, "")), " "))
}

// jsonRows gathers records as text, and gives them their types.
type jsonRows struct {
	*jsonscan.Scanner
	fields column.Schema
	opts   *Options
	// spellings has an entry for each field.
	spellings  []format.Spelling
	converters []converter
	text       column.Vector
	batch      column.Batch
}

func newJSONRows(paths *jsonscan.Paths, fields column.Schema, opts *Options) *jsonRows {
	return &jsonRows{
		Scanner: paths.Scanner(), fields: fields, opts: opts, spellings: opts.GetSpellings(fields.Names()),
		converters: make([]converter, len(fields)), batch: column.Batch{Columns: make([]*column.Vector, len(fields))},
	}
}

// convert returns all the rows, valid until the next call, and adds the faulty ones to bad.
func (r *jsonRows) convert(bad *badRows) *column.Batch {
	r.batch.Rows = r.Rows()
	for i, field := range r.fields {
		texts, kinds := r.Columns[i].Texts[:r.Rows()], r.Columns[i].Kinds[:r.Rows()]
		r.text = column.Vector{Type: column.String, Strings: texts, Nulls: column.Resize(r.text.Nulls, len(texts))}
		text, isText, nulls := r.text, field.Type.Layout() == column.StringLayout, false
		for row, kind := range kinds {
			text.Nulls[row] = kind <= jsonscan.Null || kind == jsonscan.String && !isText && isBlankOrNull(texts[row])
			if text.Nulls[row] {
				texts[row], nulls = "", true
			}
		}
		if !nulls {
			text.Nulls = nil
		}
		spelling, before := r.spellings[i], len(bad.faults)
		if spelling.Decimal == ',' && field.Type.IsNumber() {
			// The option is about strings: a JSON number always has a point.
			respellNumbers(texts, kinds, func(s string) string { return strings.Replace(s, ".", ",", 1) })
		}
		r.batch.Columns[i] = r.converters[i].convert(field, &text, spelling, r.opts.Zone, bad)
		if len(bad.faults) == before {
			continue
		}
		// Unlike text from a spreadsheet, a JSON number with an exponent has all its digits.
		switch {
		case field.Type.IsInteger():
			respellNumbers(texts, kinds, wholeNumber)
		case field.Type.OnTimeline() && spelling.Epoch != 0:
			respellNumbers(texts, kinds, expandExponent)
		default:
			continue
		}
		bad.faults = bad.faults[:before]
		r.converters[i].convert(field, &text, spelling, r.opts.Zone, bad)
	}
	return &r.batch
}

func isBlankOrNull(s string) bool {
	if s != "" && isDigit(s[0]) {
		return false
	}
	s = strings.TrimSpace(s)
	return s == "" || spellsNull(s)
}

func respellNumbers(texts []string, kinds []jsonscan.Kind, respell func(string) string) {
	for row, kind := range kinds {
		if kind == jsonscan.Number {
			texts[row] = respell(texts[row])
		}
	}
}

// wholeNumber writes 1e3 or 3.000 as the integer that it is, and leaves any other number.
func wholeNumber(s string) string {
	if !strings.ContainsAny(s, ".eE") {
		return s
	}
	const scale = 19
	v, err := column.Parse(column.Numeric(column.MaxPrecision, scale), s, nil)
	whole, ok := strings.CutSuffix(v.String(), "."+strings.Repeat("0", scale))
	if err != nil || !ok || whole == "0" && strings.Trim(s, "-0.") != "" {
		return s
	}
	return whole
}

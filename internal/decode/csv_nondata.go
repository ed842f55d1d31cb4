package decode

import (
	"bytes"
	"slices"
	"strings"
	"unicode"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
)

const byteOrderMark = "\ufeff"

// headerIndex recognizes the header, and the lines above it, where concatenated files repeat
// them. A record's label is its first field that is not empty.
type headerIndex struct {
	// names are the header's fields, and preamble the records above it, by [normalizeFields].
	names    []string
	preamble [][]string
	// labels are those that such records can have.
	labels []string
	// labelLengths has, for each first byte, a bit for each length of a label modulo 64.
	labelLengths [256]uint64
}

func newHeaderIndex(names []string, preamble [][]string) *headerIndex {
	h := &headerIndex{names: normalizeFields(names)}
	h.labelLengths[byteOrderMark[0]] = ^uint64(0)
	for _, name := range names {
		h.addLabel(name)
		h.addLabel(strings.TrimSpace(name))
	}
	for _, fields := range preamble {
		if index := findLabel(fields); index >= 0 {
			h.addLabel(fields[index])
			h.preamble = append(h.preamble, normalizeFields(fields))
		}
	}
	return h
}

func (h *headerIndex) addLabel(label string) {
	if label == "" || slices.Contains(h.labels, label) {
		return
	}
	h.labels = append(h.labels, strings.Clone(label))
	for _, variant := range []string{label, strings.ToLower(label), strings.ToUpper(label)} {
		h.labelLengths[variant[0]] |= 1 << (len(label) & 63)
	}
}

// labelFilter rules out most rows as headers and subtotals, by two bytes of their first field.
type labelFilter struct {
	firstBytes, lastBytes [256]bool
	// matchesEmpty is false only if every row is data.
	matchesEmpty bool
}

// newLabelFilter returns a filter that matches whatever [headerIndex.mayHaveLabel] or [mayBeSubtotal] does.
func (c *csvFile) newLabelFilter() (filter labelFilter) {
	detectsTotals := !c.loadsTotals()
	filter.matchesEmpty = detectsTotals || c.headerIndex != nil
	for b := range 256 {
		startsHeader := c.headerIndex != nil && c.headerIndex.labelLengths[b] != 0
		filter.firstBytes[b] = startsHeader || detectsTotals && strings.IndexByte("tsg", byte(b)|0x20) >= 0
		filter.lastBytes[b] = detectsTotals && strings.IndexByte("ls: et", byte(b)|0x20) >= 0
	}
	return filter
}

func (f *labelFilter) matches(field string) bool {
	if field == "" {
		return f.matchesEmpty
	}
	return f.firstBytes[field[0]] || f.lastBytes[field[len(field)-1]]
}

// mayHaveLabel is a cheap filter for [headerIndex.hasLabel].
func (h *headerIndex) mayHaveLabel(label string) bool {
	return h != nil && h.labelLengths[label[0]]&(1<<(len(label)&63)) != 0
}

func (h *headerIndex) hasLabel(label string) bool {
	return strings.HasPrefix(label, byteOrderMark) ||
		slices.ContainsFunc(h.labels, func(known string) bool { return len(known) == len(label) && strings.EqualFold(known, label) })
}

// isPreamble reports whether normalized fields repeat a title, or an annotation such as #datatype.
func (h *headerIndex) isPreamble(fields []string) bool {
	return slices.ContainsFunc(h.preamble, func(known []string) bool {
		return slices.Equal(known, fields) || isAnnotation(fields) && known[0] == fields[0]
	})
}

// normalizeFields returns a copy of fields without case, padding or trailing empty fields.
func normalizeFields(fields []string) []string {
	normalized := make([]string, filled(fields))
	for i := range normalized {
		normalized[i] = strings.Clone(looseName(fields[i]))
	}
	return normalized
}

// findLabel returns the index of the first field that is not blank, or -1.
func findLabel(fields []string) int {
	return slices.IndexFunc(fields, func(field string) bool { return strings.TrimSpace(field) != "" })
}

// checkRepeatedHeader reports whether record repeats the header or a line above it.
func (c *csvFile) checkRepeatedHeader(record []byte) (skip bool, err error) {
	fields := normalizeFields(c.firstRecord(bytes.TrimPrefix(record, []byte(byteOrderMark)), 0))
	names := c.headerIndex.names
	if !slices.Equal(fields, names) {
		isReordered := len(fields) == len(names) && slices.Equal(slices.Sorted(slices.Values(fields)), slices.Sorted(slices.Values(names)))
		if isReordered {
			err = fault.New(fault.BadFile, "the header is repeated with its columns in another order: %.100q", record).
				WithHint("split the file at this line, and load the parts with a pattern")
			if c.loadsAmbiguousRows {
				return false, err
			}
			return false, fatalError{err}
		}
		return c.headerIndex.isPreamble(fields), nil
	}
	if len(names) == 1 && c.declared[0].Type.Layout() == column.StringLayout {
		if c.opts.Header != nil || c.loadsAmbiguousRows {
			return false, nil
		}
		return false, fault.New(fault.BadFile, "%.100q could be data or a repeated header", record).
			WithHint("remove the line, or add HEADER true to load it")
	}
	c.repeatedHeaderCount.Add(1)
	return true, nil
}

// mayBeSubtotal is a cheap filter for [cutSubtotalLabel].
// It tests the first and the last two bytes, in lower case.
func mayBeSubtotal(label string) bool {
	n := len(label)
	if n < len("sum") {
		return false
	}
	switch [2]byte{label[0] | 0x20, label[1] | 0x20} {
	case [2]byte{'t', 'o'}, [2]byte{'s', 'u'}, [2]byte{'g', 'e'}:
		return true
	}
	switch [2]byte{label[n-2] | 0x20, label[n-1] | 0x20} {
	case [2]byte{'a', 'l'}, [2]byte{'l', 's'}, [2]byte{'l', ':'}, [2]byte{'l', ' '}, [2]byte{'i', 's'}, [2]byte{'m', 'e'}, [2]byte{'m', 't'}:
		return true
	}
	return false
}

// cutSubtotalLabel matches a word such as "Total", perhaps before or after the name of a
// group, which it returns.
func cutSubtotalLabel(label string) (group string, ok bool) {
	label = strings.TrimSpace(strings.TrimSuffix(strings.TrimSpace(label), ":"))
	if strings.EqualFold(label, "sum") || strings.EqualFold(label, "grand total") {
		return "", true
	}
	first, rest, _ := strings.Cut(label, " ")
	if isTotalWord(strings.TrimSuffix(first, ":")) {
		return rest, true
	}
	index := strings.LastIndexByte(label, ' ')
	if index > 0 && isTotalWord(label[index+1:]) {
		return label[:index], true
	}
	return "", false
}

func isTotalWord(word string) bool {
	for _, known := range [...]string{"total", "totals", "subtotal", "subtotals", "sub-total", "summe", "gesamt", "ergebnis", "gesamtergebnis", "gesamtsumme"} {
		if len(word) == len(known) && strings.EqualFold(word, known) {
			return true
		}
	}
	return false
}

// hasOnlyAmounts reports whether fields are all numbers or blank, and not all blank.
func hasOnlyAmounts(fields []string) bool {
	return filled(fields) > 0 && !slices.ContainsFunc(fields, func(field string) bool {
		return strings.ContainsFunc(field, unicode.IsLetter) && !spellsNull(strings.TrimSpace(field))
	})
}

// checkSubtotal reports whether record, whose label names a total of group, is to be left
// out. It fails if the record looks like a subtotal and TOTAL_ROW is not given. earlier is its
// chunk up to it, and previousLine the line before that chunk, or nil for the first.
func (c *csvFile) checkSubtotal(record, earlier, previousLine []byte, group string) (skip bool, err error) {
	fields := c.firstRecord(record, 0)
	labelIndex := findLabel(fields)
	if labelIndex < 0 || !hasOnlyAmounts(fields[labelIndex+1:]) {
		return false, nil
	}
	possible, certain := c.isTotal(fields, labelIndex)
	if !possible || !certain && c.loadsAmbiguousRows {
		return false, nil
	}
	// A name such as "Total Wine" is data unless the row differs from data in another way.
	saysSubtotal := strings.Contains(strings.ToLower(fields[labelIndex]), "subtotal")
	followsGroup := group != "" && slices.Contains(c.firstRecord(c.getLastLine(earlier, previousLine), 0), group)
	isDeclared := group == "" && c.opts.TotalRow != nil
	if !certain && !saysSubtotal && !followsGroup && !isDeclared && !c.hasBlankKey(fields) {
		return false, nil
	}
	mayBeName := !certain && !saysSubtotal && group != ""
	if mayBeName && !c.mayBeSum(fields, earlier, previousLine == nil) {
		return false, nil
	}
	if c.opts.TotalRow != nil {
		c.subtotalCount.Add(1)
		return true, nil
	}
	return false, fault.New(fault.BadFile, "the row %.100q could be data or a subtotal", fields[labelIndex]).
		WithHint("add TOTAL_ROW true to leave out subtotals and the last row, or TOTAL_ROW false to load them")
}

// hasBlankKey reports whether a field is blank outside the columns that are declared as numbers.
func (c *csvFile) hasBlankKey(fields []string) bool {
	for i, field := range fields[:min(len(fields), c.least)] {
		index := slices.Index(c.positions, i)
		isNumber := index >= 0 && c.declared[index].Type.IsNumber()
		if !isNumber && strings.TrimSpace(field) == "" {
			return true
		}
	}
	return false
}

// getLastLine returns the last line of data that is not blank, or fallback if there is none.
func (c *csvFile) getLastLine(data, fallback []byte) []byte {
	s := splitter{syntax: c.syntax, data: data}
	end := len(data)
	for end > 0 && s.isBlank(data[end-1]) {
		end--
	}
	if end == 0 {
		return fallback
	}
	return data[s.lastLineEnd(0, end):end]
}

// readLabel returns the first field that is not empty in the record at offset start.
func (p *csvRows) readLabel(start int) (label string) {
	s := splitter{syntax: p.syntax, data: p.records.data[:min(p.records.at, len(p.records.data))], at: start}
	for more := true; more && label == ""; {
		label, _, more, _ = s.field() // take has reported any error
	}
	return label
}

// checkNonData reports whether the record that was just read, from offset start, is a repeated
// header or a subtotal to leave out. previousLine is the last line before the chunk.
func (p *csvRows) checkNonData(firstField string, start int, previousLine []byte) (skip bool, err error) {
	label := firstField
	if label == "" {
		label = p.readLabel(start)
	}
	if label == "" {
		return false, nil
	}
	data := p.records.data
	record := data[start:min(p.records.at-1, len(data))]
	if p.headerIndex.mayHaveLabel(label) && p.headerIndex.hasLabel(label) {
		skip, err = p.checkRepeatedHeader(record)
		if skip || err != nil {
			return skip, err
		}
	}
	if !mayBeSubtotal(label) || p.loadsTotals() {
		return false, nil
	}
	group, ok := cutSubtotalLabel(label)
	if !ok {
		return false, nil
	}
	return p.checkSubtotal(record, data[:start], previousLine, group)
}

package decode

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/format"
)

// profile rules out the types that cannot hold the values of a column of text.
type profile struct {
	spelling format.Spelling
	// isText rules out every type, and onlyTimes the numbers and booleans.
	isText, onlyTimes bool
	// commaDelimited says that 1,2 may be a list.
	commaDelimited bool

	// seen counts the values, and stray is one that made text of a column of numbers or times.
	seen  int
	stray string
	// example is a short date, or a number with a separator: a comma, if any has one.
	example                      string
	notBoolean, notDate, notTime bool
	// point and comma have what the values are with each decimal separator.
	point, comma digits
	// excludedOrders are those in which some value is no date.
	excludedOrders orderSet
	// distant marks a year for which a timestamp has no nanoseconds.
	clock, zone, nanos, distant bool
	parsed                      column.Vector
}

// holder returns the type for such numbers. Up to 17 digits with a long fraction are a
// float that was printed, whose like may need any number of places.
func (d digits) holder() column.Type {
	bare := column.BareNumeric
	switch {
	case d.float, d.scale > 12 && d.significant <= 17:
		return column.Float64
	case d.scale == 0 && !d.big:
		return column.Int64
	case d.scale <= int(bare.Scale) && d.whole <= bare.Digits()-int(bare.Scale):
		return bare
	case d.whole+d.scale <= column.MaxPrecision:
		return column.Numeric(column.MaxPrecision, uint8(d.scale))
	}
	return column.String
}

func (p *profile) observe(v *column.Vector) {
	for i := 0; i < len(v.Strings) && !p.isText; i++ {
		s := strings.TrimSpace(v.Strings[i])
		if v.IsNull(i) || s == "" || spellsNull(s) {
			continue
		}
		p.notBoolean = p.notBoolean || p.onlyTimes || !isBoolean(s)
		p.observeNumber(&p.point, s, '.')
		p.observeNumber(&p.comma, s, ',')
		p.notTime = p.notTime || !fitsInferredType(column.Time, s, nil) || !p.parses(column.Time, s)
		p.notDate = p.notDate || !p.observeDate(s)
		p.isText = p.notBoolean && p.point.invalid && p.comma.invalid && p.notTime && p.notDate
		p.seen++
		mayBeStray := p.isText && !p.onlyTimes && s[0] != '0' && s[0] != '+'
		if mayBeStray && (p.seen > 2 || i+1 < len(v.Strings) && looksLikeValue(v.Strings[i+1])) {
			p.stray = strings.Clone(s)
		}
	}
}

// numericCode matches what is more often a code or an IP address than a number.
var numericCode = regexp.MustCompile(`^((\d+E|\d\d+e)\d+|\d+\.\d\d\.[\d.]+|([12]?\d?\d\.){3}[012]\d\d)$`)

// observeNumber widens total by s, whose decimal separator is taken to be mark.
func (p *profile) observeNumber(total *digits, s string, mark byte) {
	if total.invalid || p.onlyTimes || cmp.Or(p.spelling.Decimal, mark) != mark {
		total.invalid = true
		return
	}
	d := measure(s, mark)
	mayBeCode := p.spelling.Decimal == 0 && (d.float && total.scale == 0 && !total.float || strings.Count(s, ".") > 1)
	isBadFloat := d.float && !p.parses(column.Float64, strings.Replace(s, string(mark), ".", 1))
	total.invalid = d.invalid || isBadFloat || mayBeCode && numericCode.MatchString(s)
	total.whole, total.scale, total.significant = max(total.whole, d.whole), max(total.scale, d.scale), max(total.significant, d.significant)
	total.float, total.big = total.float || d.float, total.big || d.big
	if !total.invalid && (p.example == "" && strings.Contains(s, ".") || strings.Contains(s, ",")) {
		p.example = strings.Clone(s)
	}
}

func (p *profile) parses(t column.Type, s string) bool {
	_, err := p.parsed.Parse(t, &column.Vector{Type: column.String, Strings: []string{s}}, nil)
	return err == nil
}

// observeDate reports whether s is a date or timestamp, in an order that earlier values allow.
func (p *profile) observeDate(s string) bool {
	ok, clock, zone := classifyDate(s, p.spelling.DateOrder != "")
	_, fraction, _ := strings.Cut(s[strings.LastIndexByte(s, ':')+1:], ".")
	fraction, _ = cutDigits(fraction)
	p.clock, p.zone = p.clock || clock, p.zone || zone
	p.nanos = p.nanos || clock && len(strings.TrimRight(fraction, "0")) > 6
	if d, short := cutShortDate(s); ok && short {
		p.example = cmp.Or(p.example, strings.Clone(s))
		p.excludedOrders |= allOrders &^ d.getOrders()
		order := cmp.Or(p.spelling.DateOrder, (dayFirst &^ p.excludedOrders).getOnlyOrder(), (monthFirst &^ p.excludedOrders).getOnlyOrder())
		respelled, isDate := appendDate(nil, s, column.Timestamp, format.Spelling{DateOrder: order})
		s, ok = borrow(respelled), isDate && order != ""
	}
	ok = ok && p.parses(column.TimestampTZ, s)
	p.distant = p.distant || ok && max(p.parsed.Ints[0], -p.parsed.Ints[0]) > 9e15
	return ok
}

// choose returns the column's type, and adds to its spelling what the values show.
// A doubt says why it is text, if that may surprise.
func (p *profile) choose() (t column.Type, doubt string) {
	switch {
	case p.stray != "":
		return column.String, fmt.Sprintf("%.100q is not of the type that its other values have", p.stray)
	case p.isText || p.seen == 0:
		return column.String, ""
	case !p.notBoolean:
		return column.Boolean, ""
	case !p.point.invalid && !p.comma.invalid:
		return p.point.holder(), "" // ambiguous if it has a separator, which [Inferred.settle] decides
	case !p.point.invalid:
		p.spelling.Decimal = '.'
		return p.point.holder(), ""
	case !p.comma.invalid && p.commaDelimited && p.spelling.Decimal == 0:
		return column.String, "if its values are numbers with decimal commas, add DECIMAL_SEPARATOR ','"
	case !p.comma.invalid:
		p.spelling.Decimal = ','
		return p.comma.holder(), ""
	case !p.notTime:
		return column.Time, ""
	}
	p.spelling.DateOrder = cmp.Or(p.spelling.DateOrder, (allOrders &^ p.excludedOrders).getOnlyOrder())
	switch t = column.Timestamp; {
	case p.example != "" && p.spelling.DateOrder == "":
		return column.String, fmt.Sprintf("the order of day, month and year in %q is ambiguous; DATE_ORDER 'dmy', 'mdy' or 'ymd' settles it", p.example)
	case !p.clock:
		return column.Date, ""
	case p.zone:
		t = column.TimestampTZ
	}
	if p.nanos && !p.distant {
		t.Precision = 9
	}
	return t, ""
}

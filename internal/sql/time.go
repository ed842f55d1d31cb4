package sql

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/window"
)

// ParseDuration reads a short literal, in which 1d is 24 hours, or failing that
// a SQL interval, in which 1 day is a local day.
func ParseDuration(text string) (window.Duration, error) {
	d, err := window.ParseDuration(text)
	if fault.Is(err, fault.BadDatetime) {
		return parseInterval(text)
	}
	return d, err
}

func parseInterval(text string) (window.Duration, error) {
	value, err := column.Parse(column.Interval, text, nil)
	if err != nil {
		return window.Duration{}, err
	}
	span := column.SpanOf(value.Wide)
	if limit := int64(math.MaxInt64 / time.Microsecond); span.Micros > limit || span.Micros < -limit {
		return window.Duration{}, fault.New(fault.DatetimeOverflow, "duration %q is out of range", text)
	}
	return window.Duration{Months: span.Months, Days: span.Days, Ticks: time.Duration(span.Micros) * time.Microsecond}, nil
}

// isShort reports whether token i looks like a bare short literal, such as 30m.
func (p *parser) isShort(i int) bool {
	return p.kind(i) == numberToken && strings.Trim(p.spelling(i), "0123456789.") != ""
}

// liftDurations disguises as an empty string each bare short literal that ends an
// item among tokens from up to to. [parser.duration] reads it from the original text.
func (p *parser) liftDurations(from, to int) {
	for i := from; i < to; i++ {
		if p.isShort(i) && (i == from || p.isAny(i-1, ",", "-", "+", "(")) && (i+1 == to || p.isAny(i+1, ",", ")")) {
			p.rewrite(i, i+1, "''")
		}
	}
}

// duration converts an interval literal, a short literal that is bare or quoted, or 0.
func (p *parser) duration(node *ast.Node) window.Duration {
	e, parse := p.expr(node), ParseDuration
	if e.Op == expr.OpCast && e.Type == column.Interval {
		e, parse = e.Args[0], parseInterval
	}
	switch i := p.tokenAt(e.Position); {
	case e.Expect(column.Unknown):
		return window.Fixed(time.Hour) // any will do to find the statement's columns
	case e.Op == expr.OpLiteral && p.is(i, "0"):
		return window.Duration{}
	case !isString(e):
		p.fail(fault.New(fault.TypeMismatch, "expected a constant duration").
			WithHint("write it as INTERVAL '1 hour' or as 1h").At(e.Position))
	case p.isShort(i):
		e.Value.Text, parse = p.spelling(i), window.ParseDuration
	}
	d, err := parse(e.Value.Text)
	p.check(err, e.Position)
	return d
}

func (p *parser) nextDuration() *window.Duration {
	from, to := p.span()
	if p.is(from, "-") && p.isShort(from+1) {
		p.fail(fault.New(fault.BadParameter, "a duration must not be negative").At(p.position(from)))
	}
	if p.isShort(from) && to > from+1 {
		p.syntaxError(from + 1)
	}
	p.liftDurations(from, to)
	return new(p.duration(p.fragment(from, to)))
}

// timestamp reads the text of an instant that is bare, quoted or typed.
func (p *parser) timestamp() (text string, typed bool) {
	var bare strings.Builder
	for ; p.kind(p.next) == numberToken || p.isAny(p.next, "-", "+", ":"); p.next++ {
		if bare.Len() > 0 && p.tokens[p.next-1].end < p.tokens[p.next].start {
			bare.WriteByte(' ')
		}
		bare.WriteString(p.spelling(p.next))
	}
	if bare.Len() > 0 {
		return bare.String(), false
	}
	e, t := p.expr(p.fragment(p.span())), column.Unknown
	if typed = e.Op == expr.OpCast && (e.Type.IsTimestamp() || e.Type == column.Date); typed {
		e, t = e.Args[0], e.Type
	}
	if !isString(e) || e.Value.Text == "" {
		p.fail(fault.New(fault.TypeMismatch, "expected a constant timestamp").
			WithHint("write it as '2024-01-31 00:00:00'").At(e.Position))
	}
	if t.Kind == column.KindTimestampTZ {
		return e.Value.Text, true
	}
	// A TIMESTAMP drops any offset, and a DATE any time.
	value, err := column.Parse(t, e.Value.Text, nil)
	p.check(err, e.Position)
	return value.String(), typed
}

// boundary reads a timestamp, or milliseconds since the Unix epoch.
func (p *parser) boundary() *Boundary {
	position := p.here()
	text, typed := p.timestamp()
	millis, err := strconv.ParseInt(text, 10, 64)
	if typed || errors.Is(err, strconv.ErrSyntax) {
		return &Boundary{Text: text, Position: position}
	}
	if err != nil {
		p.fail(fault.New(fault.DatetimeOverflow, "BOUNDARY is out of range").At(position))
	}
	return &Boundary{Millis: millis, Position: position}
}

// zoneName returns the text of a constant that names a time zone.
func (p *parser) zoneName(e expr.Expr) string {
	if !isString(e) || e.Value.Text == "" {
		p.fail(fault.New(fault.BadParameter, "expected the name of a time zone").
			WithHint("write it as 'America/New_York'").At(e.Position))
	}
	return e.Value.Text
}

// ParsePositive reads a duration that is given as an option.
func ParsePositive(text string) (window.Duration, error) {
	if _, err := strconv.ParseFloat(strings.TrimSpace(text), 64); err == nil {
		return window.Duration{}, fault.New(fault.BadParameter, "%q has no unit", text).WithHint("write '%s days', say", text)
	}
	d, err := ParseDuration(text)
	if err == nil && (d == window.Duration{} || d.Months < 0 || d.Days < 0 || d.Ticks < 0) {
		err = fault.New(fault.BadParameter, "%q is not greater than zero", text)
	}
	return d, err
}

// ParseFixed is [ParsePositive] for a fixed length of time.
func ParseFixed(text string) (time.Duration, error) {
	d, err := ParsePositive(text)
	if err == nil && (d.Months != 0 || d.Days > 36500) {
		err = fault.New(fault.BadParameter, "%q is not a fixed length of time of at most 100 years", text)
	}
	return time.Duration(d.Days)*24*time.Hour + d.Ticks, err
}

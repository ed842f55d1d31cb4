//go:build integration

package differential

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// kind is a set of types that the same expressions suit. Its letter stands for an
// expression in a template.
type kind byte

const (
	integer   kind = 'I'
	wide      kind = 'W' // too large for arithmetic
	numeric   kind = 'N'
	float     kind = 'F' // in quarters, so that PostgreSQL's sums are exact too
	single    kind = 'R'
	boolean   kind = 'B'
	text      kind = 'S'
	binary    kind = 'Y'
	date      kind = 'D'
	timeOfDay kind = 'C'
	timestamp kind = 'T'
	instant   kind = 'Z'
	interval  kind = 'V' // with no days, since PostgreSQL's choice among equal intervals depends on row order
	// rough values agree only to rounding, so nothing is computed from them.
	rough kind = '~'
)

var instants = []string{"1969-12-31 23:30:00", "2024-02-29 00:00:00", "2024-02-29 00:59:59.999999", "2024-02-29 01:00:00", "2024-03-01 12:15:00", "2024-03-04 08:00:00", "2024-07-31 23:59:00"}

// kinds has each kind's types, its values, and expressions that cannot fail: one that
// did would fail a write in weir, and a read in PostgreSQL.
var kinds = map[kind]struct{ types, values, templates []string }{
	integer: {[]string{"INT", "SMALLINT", "BIGINT"}, []string{"0", "1", "2", "3", "-1", "-7", "12", "99"},
		[]string{"@I + @I", "@I - @I", "@I % 5", "@I / 3", "@I::bigint * 3", "abs(@I)", "length(@S)", "extract(month FROM @D)::int", "@B::int"}},
	wide:      {[]string{"BIGINT"}, []string{"9223372036854775807", "-9223372036854775808", "4294967296", "1"}, nil},
	numeric:   {[]string{"NUMERIC(12,2)", "NUMERIC(20,4)"}, []string{"0", "1.5", "-1.5", "0.01", "2.345", "19.99", "100"}, []string{"@N + @N", "@N - @I", "@N * 2", "round(@N, 1)", "floor(@N + 0.5)"}},
	float:     {[]string{"DOUBLE PRECISION"}, []string{"0", "-0", "0.25", "-1.5", "3", "1024.75", "7", "-2", "NaN", "Infinity"}, []string{"@F + @F", "@F * 2", "-@F", "@I::float8"}},
	single:    {[]string{"REAL"}, []string{"0", "0.5", "-2", "8"}, nil},
	text:      {[]string{"VARCHAR"}, []string{"", "a", "b", "A", "ab", "a b", "é", "x,\"y\"", "a rather longer piece of text"}, []string{"@S || @S", "left(@S, 1)", "replace(@S, 'a', 'b')", "@I::text", "to_char(@T, 'YYYY-MM')"}},
	binary:    {[]string{"BYTEA"}, []string{`\x`, `\x00`, `\x0000`, `\x00ff`, `\xff`}, nil},
	date:      {[]string{"DATE"}, []string{"1969-12-31", "2024-01-31", "2024-02-29", "2024-03-01", "2031-01-01"}, []string{"@D + 1", "@T::date"}},
	timeOfDay: {[]string{"TIME"}, []string{"00:00:00", "12:30:00.5", "23:59:59"}, []string{"@T::time"}},
	timestamp: {[]string{"TIMESTAMP"}, instants, []string{"@T + @V", "@T + INTERVAL '1 month'", "date_trunc('day', @T)", "@Z AT TIME ZONE 'Asia/Kathmandu'"}},
	instant:   {[]string{"TIMESTAMPTZ"}, instants, []string{"@Z - @V", "date_trunc('month', @Z)", "date_bin('15 minutes', @Z, TIMESTAMPTZ '2000-01-01')"}},
	interval:  {[]string{"INTERVAL"}, []string{"00:00:00", "00:00:01.5", "-00:45:00", "05:00:00"}, []string{"@V + @V"}},
	boolean: {[]string{"BOOLEAN"}, []string{"true", "false"},
		[]string{"@B AND @B", "@B OR @B", "NOT @B", "@I IN (1, 2, NULL)", "@I NOT IN (0, 3)", "@I BETWEEN @I AND 12", "@S LIKE 'a%'", "@I < @N", "@D <= @T"}},
}

var allKinds = []kind("IIIIWNNFRBSSSYDCTTZZV")

// field is a column, or any other expression.
type field struct {
	sql  string
	kind kind
}

type scope []field

func (s scope) of(kinds ...kind) scope {
	return slices.DeleteFunc(slices.Clone(s), func(f field) bool { return !slices.Contains(kinds, f.kind) })
}

func (s scope) exact() scope { return s.of(allKinds...) }

func (s scope) String() string { return list(len(s), func(i int) string { return s[i].sql }) }

func list(n int, item func(int) string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = item(i)
	}
	return strings.Join(items, ", ")
}

// generator makes SQL. Where the two must be told different things, it uses [either].
type generator struct {
	*rand.Rand
	relations []*relation
	names     int
}

func pick[T any](g *generator, from ...T) T { return from[g.IntN(len(from))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

// maybe returns a clause one time in n.
func (g *generator) maybe(n int, clause func() string) string {
	if g.oneIn(n) {
		return clause()
	}
	return ""
}

func (g *generator) name(prefix string) string {
	g.names++
	return fmt.Sprint(prefix, g.names)
}

func (g *generator) constant(k kind) string {
	value := pick(g, kinds[k].values...)
	return fmt.Sprintf("'%s'::%s", value, kinds[k].types[0])
}

func (g *generator) expr(s scope, k kind, depth int) string {
	if depth == 0 {
		if fields := s.of(k); len(fields) > 0 && !g.oneIn(8) {
			return pick(g, fields...).sql
		}
		return g.constant(k)
	}
	template := pick(g, slices.Concat(kinds[k].templates, []string{"coalesce(@_, @_)", "CASE WHEN @B THEN @_ END", "nullif(@_, @_)", "greatest(@_, @_)"})...)
	pieces := strings.Split(strings.ReplaceAll(template, "@_", "@"+string(k)), "@")
	for i := 1; i < len(pieces); i++ {
		pieces[i] = g.expr(s, kind(pieces[i][0]), g.IntN(depth)) + pieces[i][1:]
	}
	return "(" + strings.Join(pieces, "") + ")"
}

// value returns a column, or at times something computed.
func (g *generator) value(s scope) field {
	if s = s.exact(); len(s) == 0 {
		return field{g.constant(integer), integer}
	}
	f := pick(g, s...)
	if g.oneIn(3) {
		f.sql = g.expr(s, f.kind, 1+g.IntN(2))
	}
	return f
}

func (g *generator) condition(s scope) string {
	f := g.value(s)
	switch g.IntN(8) {
	case 0:
		return g.expr(s, boolean, 2)
	case 1:
		return f.sql + pick(g, " IS NULL", " IS NOT NULL")
	case 2:
		return "(" + g.condition(s) + pick(g, " AND ", " OR ") + g.condition(s) + ")"
	}
	return f.sql + pick(g, " = ", " = ", " <> ", " < ", " >= ", " IS DISTINCT FROM ") + g.constant(f.kind)
}

func (g *generator) where(s scope, oneIn int) string {
	return g.maybe(oneIn, func() string { return " WHERE " + g.condition(s) })
}

func (g *generator) aggregate(s scope, x field) field {
	filter := g.maybe(3, func() string { return " FILTER (WHERE " + g.condition(s) + ")" })
	arguments := "(" + pick(g, "", "", "DISTINCT ") + x.sql + ")" + filter
	calls := scope{{"count(*)" + filter, integer}, {"count" + arguments, integer}}
	add := func(k kind, names ...string) { calls = append(calls, field{pick(g, names...) + arguments, k}) }
	switch x.kind {
	case boolean:
		add(boolean, "bool_and", "bool_or")
	case integer, numeric:
		add(numeric, "sum")
	case wide, float, single, interval:
		add(x.kind, "sum")
	}
	if x.kind == integer || x.kind == numeric || x.kind == float {
		add(rough, "avg", "avg", "var_pop", "stddev_samp")
	}
	if x.kind != boolean {
		add(x.kind, "min", "max", "min", "max", either("any_value", "min"))
	}
	if filter == "" && g.oneIn(6) {
		y := g.value(s).sql
		return field{pick(g,
			either(fmt.Sprintf("arg_max(%s, %s)", x.sql, y), fmt.Sprintf("(array_agg(%[1]s ORDER BY %[2]s DESC, %[1]s) FILTER (WHERE %[2]s IS NOT NULL))[1]", x.sql, y)),
			either(fmt.Sprintf("first_value(%s ORDER BY %s)", x.sql, y), fmt.Sprintf("(array_agg(%[1]s ORDER BY %[2]s, %[1]s) FILTER (WHERE %[1]s IS NOT NULL))[1]", x.sql, y)),
		), x.kind}
	}
	return pick(g, calls...)
}

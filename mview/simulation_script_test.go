package mview_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/mview"
)

// simOp is something that a user does.
type simOp struct {
	text string
	// do is nil if the text is SQL.
	do func(*simulation) error
	// repeatable says that it has a batch id.
	repeatable bool
	// apply reports whether it should succeed. It is nil if nothing changes.
	apply func(*simModel) bool
	// gradual says that it takes several commits, which the next opening would complete.
	gradual bool
}

// simScript makes up operations. They follow from the seed alone, since one that a fault
// undoes is done again.
type simScript struct {
	*rand.Rand
	m *simModel
	// keys is how many there are, and large the most rows in a write.
	keys, large int
	lastID      int
	batches     map[int]simOp
}

// next returns operations that may run at the same time, or none.
func (g *simScript) next() []simOp {
	choices := []func() []simOp{
		g.createRoot, g.createView, g.createView, g.createView, g.createSink, g.flush, g.flush, g.alter, g.alter, g.drop, g.drop, g.pad, g.pad,
		g.insert, g.insert, g.insert, g.insert, g.insert, g.insert, g.insert, g.insertTogether, g.insertTogether, g.repeatBatch,
		g.correct, g.correct, g.correct, g.transact, g.transact, g.send, g.send, g.advance, g.advance, g.advance, g.advance, g.restart, g.read, g.follow, g.follow, g.follow,
	}
	if source, found := g.some(func(r *simRelation) bool {
		return r.kind == simSource && !slices.ContainsFunc(g.m.readers(r.id), func(v *simRelation) bool { return v.witness })
	}); found {
		r := g.newRelation(simView)
		r.simShape, r.input, r.witness = simCount, source.id, true
		return viewCreation(r, source.name, "")
	} else if n := len(g.m.relations); n < 7 {
		choices = choices[n/4 : 1+n/2]
	}
	return pick(g.Rand, choices...)()
}

func (g *simScript) some(is func(*simRelation) bool) (r simRelation, found bool) {
	if all := g.m.where(is); all != nil {
		return *pick(g.Rand, all...), true
	}
	return r, false
}

func (g *simScript) chance(oneIn int) bool { return g.IntN(oneIn) == 0 }

func (g *simScript) newRelation(kind int) simRelation {
	g.lastID++
	return simRelation{id: g.lastID, name: fmt.Sprint("r", g.lastID), kind: kind, columns: 3}
}

func creation(r simRelation, format string, args ...any) []simOp {
	return []simOp{{text: fmt.Sprintf(format, args...), gradual: r.input != 0, apply: func(m *simModel) bool {
		m.relations = append(m.relations, r)
		m.tick()
		return !r.fragile || m.get(r.input).kind == simLinked || !slices.ContainsFunc(m.get(r.input).rows, isPoison)
	}}}
}

func (g *simScript) createRoot() []simOp {
	if len(g.m.where(func(r *simRelation) bool { return r.kind < simView })) >= 4 {
		return nil
	}
	r := g.newRelation(pick(g.Rand, simSource, simSource, simLinked, simLinked, simTable, simKeyed, simKeyed))
	// The watermark of an idle source may be set back by a restart, so none is idle.
	return creation(r, map[int]string{
		simSource: "CREATE SOURCE %s (%s) WITH (idle_timeout = 1000d)",
		simLinked: "CREATE SOURCE %s (%s) WITH (connector = 'memory')",
		simTable:  "CREATE TABLE %s (%s)",
		simKeyed:  "CREATE TABLE %s (%s, PRIMARY KEY (k))",
	}[r.kind], r.name, `"time" TIMESTAMPTZ, k BIGINT, n BIGINT`)
}

func (g *simScript) createView() []simOp {
	onRoot := !g.chance(3)
	input, found := g.some(func(r *simRelation) bool { return r.kind != simSink && !r.retains && r.kind < simView == onRoot })
	table, hasTable := g.some(func(r *simRelation) bool { return r.kind == simKeyed })
	r := g.newRelation(simView)
	r.simShape, r.input, r.first = pick(g.Rand, simShapes...), input.id, (g.m.now+simHour-1)/simHour*simHour
	if r.next = r.first; !found || len(g.m.relations) > 12 || r.fragile && !onRoot || r.looksUp && (!hasTable || input.kind != simSource) {
		return nil
	}
	if onRoot && g.chance(4) {
		r.kind, r.simShape = simQuery, simShapes[0]
		return creation(r, "CREATE CQ q%d BEGIN SELECT k, sum(n)::bigint AS n INTO %s FROM %s GROUP BY TIME(1h), k END", r.id, r.name, input.name)
	}
	watermarked := input.kind == simSource && r.size > 0
	r.rejects, r.retains, r.onClose = watermarked && g.chance(3), watermarked && !r.fragile && g.chance(3), watermarked && g.chance(3)
	r.rejects = r.rejects && !r.fragile
	r.every = !r.onClose && onRoot && input.kind != simLinked && g.chance(2)
	if r.looksUp {
		r.lookUp = table.id
	}
	return viewCreation(r, input.name, table.name)
}

func viewCreation(r simRelation, input, table string) []simOp {
	when := func(is bool, text string) string { return map[bool]string{true: text}[is] }
	query := fmt.Sprintf(`SELECT window_start AS "time", %s, (%s)::bigint AS n FROM %s GROUP BY 1%s`, when(r.single, "0::bigint AS ")+"k", r.n,
		when(r.size == simHour, "TUMBLE(")+when(r.size > simHour, "HOP(")+input+`, "time", 1h`+when(r.size > simHour, fmt.Sprintf(", %dm", r.size))+")", when(!r.single, ", k"))
	if r.fold == nil {
		query = `SELECT "time", k, n FROM ` + input + " WHERE n % 3 <> 0"
	} else if r.size == 0 {
		query = fmt.Sprintf(`SELECT max(s."time") AS "time", s.k, (%s)::bigint AS n FROM %s s%s GROUP BY 2`, r.n, input,
			when(r.looksUp, " LEFT JOIN "+table+" FOR SYSTEM_TIME AS OF PROCTIME() d ON d.k = s.k"))
	}
	return creation(r, "CREATE MATERIALIZED VIEW %s WITH (history = 1000000%s%s) AS %s%s%s", r.name, when(r.rejects, ", late = 'reject'"),
		when(r.retains, fmt.Sprintf(", retention = %dm", simRetention)), query, when(r.onClose, " EMIT ON WINDOW CLOSE"), when(r.every, " EMIT EVERY 1h"))
}

// createSink makes at most one, since the broker keeps one list of what it receives.
func (g *simScript) createSink() []simOp {
	input, found := g.some((*simRelation).readable)
	if _, taken := g.some(func(r *simRelation) bool { return r.kind == simSink }); taken || !found {
		return nil
	}
	r := g.newRelation(simSink)
	r.input = input.id
	return creation(r, "CREATE SINK %s FROM %s WITH (connector = 'memory')", r.name, input.name)
}

func (r *simRelation) noun() string {
	return []string{"SOURCE", "SOURCE", "TABLE", "TABLE", "MATERIALIZED VIEW", "MATERIALIZED VIEW", "MATERIALIZED VIEW", "SINK"}[r.kind] + " " + r.name
}

func change(text string, apply func(*simModel)) []simOp {
	return []simOp{{text: text, apply: func(m *simModel) bool { apply(m); return true }}}
}

func (g *simScript) alter() []simOp {
	r, found := g.some(func(r *simRelation) bool { return r.kind < simView || r.kind != simSink && g.chance(3) })
	switch {
	case !found:
		return nil
	case r.kind == simQuery && g.chance(2):
		return change(fmt.Sprint("DROP CQ q", r.id), func(m *simModel) {
			v := m.get(r.id)
			v.rows = m.content(v)
			v.kind, v.input = simStopped, 0
		})
	case r.kind < simView && r.kind != simLinked && !g.chance(4):
		return change(fmt.Sprintf("ALTER %s ADD COLUMN c%d BIGINT DEFAULT 7", r.noun(), r.columns), func(m *simModel) { m.get(r.id).columns++ })
	}
	return change(fmt.Sprintf("ALTER %s RENAME TO %sx", r.noun(), r.name), func(m *simModel) { m.get(r.id).name += "x" })
}

func (g *simScript) drop() []simOp {
	r, found := g.some(func(r *simRelation) bool { return r.kind >= simView || g.chance(3) })
	if !found {
		return nil
	}
	text := "DROP " + r.noun()
	if r.kind != simSink {
		text += " CASCADE"
	}
	return change(text, func(m *simModel) { m.drop(r.id) })
}

// rows are mostly recent. Some are late, some have expired, and some are ahead of the clock.
func (g *simScript) rows(most int, poisoned bool) []simRow {
	rows, back := make([]simRow, 1+g.IntN(most)), pick[int64](g.Rand, 30, 200, 600, 3000)
	for i := range rows {
		rows[i] = simRow{g.m.now + 20 - g.Int64N(back), g.Int64N(int64(g.keys)), g.Int64N(50)}
	}
	if poisoned {
		rows[len(rows)-1].n = poison
	}
	return rows
}

func (r *simRelation) writable() bool {
	return r.kind == simTable || r.kind == simKeyed || r.kind == simSource
}

func insertSQL(r simRelation, rows []simRow) string {
	values := make([]string, len(rows))
	for i, row := range rows {
		values[i] = fmt.Sprintf("('%s', %d, %d)", simTime(row.time).Format(time.DateTime), row.k, row.n)
	}
	return fmt.Sprintf(`INSERT INTO %s ("time", k, n) VALUES %s`, r.name, strings.Join(values, ", "))
}

// insertion has a batch id if the relation has its first columns only.
func (g *simScript) insertion(r simRelation, rows []simRow) simOp {
	op := simOp{apply: func(m *simModel) bool { return m.insert(r.id, rows) }}
	if r.columns > 3 || len(rows) < 20 && g.chance(2) {
		op.text = insertSQL(r, rows)
		return op
	}
	type record struct {
		Time time.Time
		K, N int64
	}
	records, id := make([]record, len(rows)), fmt.Sprint(g.Uint64())
	for i, row := range rows {
		records[i] = record{simTime(row.time), row.k, row.n}
	}
	op.text, op.repeatable = fmt.Sprintf("append %d rows to %s as batch %s", len(rows), r.name, id), true
	op.do = func(s *simulation) error {
		_, err := mview.AppendOnce(s.ctx, s.db, s.model.get(r.id).name, id, records...)
		return err
	}
	if op.apply(g.m.clone()) {
		g.batches[r.id] = simOp{text: op.text + " again", do: op.do}
	}
	return op
}

func (g *simScript) insert() []simOp {
	r, found := g.some((*simRelation).writable)
	if !found {
		return nil
	}
	rows := g.rows(pick(g.Rand, 3, 20, 100, g.large), g.chance(8))
	if r.kind == simKeyed && !g.chance(8) {
		rows = withNewKeys(rows, byKey(r.rows))
	}
	if len(rows) == 0 {
		return nil
	}
	return []simOp{g.insertion(r, rows)}
}

func withNewKeys(rows []simRow, taken map[int64]int64) []simRow {
	return slices.DeleteFunc(rows, func(r simRow) bool {
		_, known := taken[r.k]
		taken[r.k] = 0
		return known
	})
}

// insertTogether writes rows that are never late, so that their order does not matter.
// A count of rows tells which writes have taken effect.
func (g *simScript) insertTogether() (ops []simOp) {
	for writer := range 3 {
		if r, found := g.some(func(r *simRelation) bool { return r.writable() && r.kind != simKeyed }); found {
			rows := g.rows(pick(g.Rand, 3, 100, g.large/4), false)
			for len(rows)%8 != 1<<writer {
				rows = append(rows, rows[0])
			}
			for i := range rows {
				rows[i].time = g.m.now
			}
			ops = append(ops, g.insertion(r, rows))
		}
	}
	return ops
}

func (g *simScript) repeatBatch() []simOp {
	if r, found := g.some(func(r *simRelation) bool { return g.batches[r.id].do != nil && r.writable() && r.columns == 3 }); found {
		return []simOp{g.batches[r.id]}
	}
	return nil
}

func (g *simScript) correct() []simOp {
	r, found := g.some(func(r *simRelation) bool { return r.kind == simTable || r.kind == simKeyed })
	if !found {
		return nil
	}
	modulus := 2 + g.Int64N(5)
	rest := g.Int64N(modulus)
	where, matches := fmt.Sprintf(" WHERE k %% %d = %d", modulus, rest), func(row simRow) bool { return row.k%modulus == rest }
	switch g.IntN(4) {
	case 0:
		return change("DELETE FROM "+r.name+where, func(m *simModel) { m.get(r.id).rows = slices.DeleteFunc(slices.Clone(r.rows), matches) })
	case 1, 2:
		if r.kind == simKeyed {
			rows := withNewKeys(g.rows(100, g.chance(8)), map[int64]int64{})
			return []simOp{{text: insertSQL(r, rows) + ` ON CONFLICT (k) DO UPDATE SET "time" = excluded."time", n = excluded.n`, apply: func(m *simModel) bool {
				m.get(r.id).rows = withNewKeys(slices.Clone(r.rows), byKey(rows))
				return m.insert(r.id, rows)
			}}}
		}
	}
	return change("UPDATE "+r.name+` SET n = n + 2, "time" = "time" - INTERVAL '25 minutes'`+where, func(m *simModel) {
		rows := slices.Clone(r.rows)
		for i, row := range rows {
			if matches(row) {
				rows[i] = simRow{row.time - 25, row.k, row.n + 2}
			}
		}
		m.get(r.id).rows = rows
	})
}

func (g *simScript) transact() []simOp {
	source, found := g.some(func(r *simRelation) bool { return r.kind == simSource })
	second := g.correct()
	if !found || second == nil {
		return nil
	}
	rows := g.rows(200, g.chance(8))
	return []simOp{{
		text:  fmt.Sprintf("BEGIN; %s; %s; COMMIT", insertSQL(source, rows), second[0].text),
		apply: func(m *simModel) bool { return m.insert(source.id, rows) && second[0].apply(m) },
	}}
}

func (g *simScript) send() []simOp {
	if _, found := g.some(func(r *simRelation) bool { return r.kind == simLinked }); !found {
		return nil
	}
	rows, partition, sent := g.rows(pick(g.Rand, 5, 200), g.chance(4)), pick(g.Rand, "a", "b"), false
	return []simOp{{
		text: fmt.Sprintf("send %d records", len(rows)), gradual: true,
		apply: func(m *simModel) bool { m.records = slices.Concat(m.records, rows); return true },
		do: func(s *simulation) error {
			var records []string
			for _, row := range rows {
				records = append(records, fmt.Sprintf("%s,%d,%d", simTime(row.time).Format(time.DateTime), row.k, row.n))
			}
			if !sent {
				s.broker.send(partition, records...)
			}
			sent = true
			return s.db.Exec(s.ctx, "FLUSH")
		},
	}}
}

func (g *simScript) moveClock(text string, minutes int64, do func(*simulation) error) []simOp {
	to := g.m.now + minutes
	return []simOp{{
		text: fmt.Sprint(text, " to ", to), gradual: true,
		apply: func(m *simModel) bool { m.now = to; m.tick(); return true },
		do:    func(s *simulation) error { s.now = to; return do(s) },
	}}
}

func (g *simScript) advance() []simOp {
	return g.moveClock("advance", pick[int64](g.Rand, 10, 30, 60, 60, 90, 200), (*simulation).advance)
}

func (g *simScript) restart() []simOp {
	return g.moveClock("restart, and be down", pick[int64](g.Rand, 0, 0, 60, 300), (*simulation).restart)
}

func (g *simScript) pad() []simOp {
	bytes, times := pick(g.Rand, 150<<10, 300<<10, 600<<10), 1+g.IntN(4)
	return []simOp{{text: fmt.Sprintf("pad the log %d times by %d bytes", times, bytes), do: func(s *simulation) (err error) {
		for i := 0; i < times && err == nil; i++ {
			err = s.db.Pad(bytes)
		}
		return err
	}}}
}

func (g *simScript) flush() []simOp {
	if _, found := g.some(func(r *simRelation) bool { return r.kind == simSink }); !found {
		return g.createSink()
	}
	return []simOp{{text: "flush the sink", do: (*simulation).checkSink}}
}

func (g *simScript) read() []simOp {
	k := g.Int64N(int64(g.keys))
	return []simOp{{text: fmt.Sprint("read all, and key ", k), do: func(s *simulation) error { return s.read(k) }}}
}

func (g *simScript) follow() []simOp {
	r, found := g.some((*simRelation).readable)
	if !found {
		return nil
	}
	return []simOp{{text: "follow " + r.name + " too", do: func(s *simulation) error { return s.follow(r.id) }}}
}

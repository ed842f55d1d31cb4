package mview_test

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// This file is what a database should hold, worked out from all of its rows each time.

// simRow is a row of any relation, so that any view can read any other. Times are in minutes.
type simRow struct{ time, k, n int64 }

func (r simRow) compare(other simRow) int {
	return cmp.Or(cmp.Compare(r.time, other.time), cmp.Compare(r.k, other.k), cmp.Compare(r.n, other.n))
}

func simTime(minutes int64) time.Time { return time.Unix(minutes*60, 0).UTC() }

const (
	simHour = 60
	// poison is the n that a fragile view cannot take.
	poison = -1
)

// simShape is a view's query.
type simShape struct {
	// n is the third column, and fold gives it for a group. Without fold rows are only filtered.
	n    string
	fold func([]int64) int64
	// Windows start every hour. With no size, the time is a key's latest.
	size             int64
	single           bool
	fragile, looksUp bool
}

func simSum(ns []int64) (sum int64) {
	for _, n := range ns {
		sum += n
	}
	return sum
}

func simDistinct(ns []int64) int64 {
	slices.Sort(ns)
	return int64(len(slices.Compact(ns)))
}

var simCount = simShape{n: "count(*)", fold: func(ns []int64) int64 { return int64(len(ns)) }, size: simHour, single: true}

var simShapes = []simShape{
	{n: "sum(n)", fold: simSum, size: simHour},
	{n: "sum(n)", fold: simSum, size: 3 * simHour},
	{n: "sum(n)", fold: simSum},
	simCount,
	{n: "count(DISTINCT n)", fold: simDistinct, size: simHour},
	{n: "count(DISTINCT n)", fold: simDistinct, size: 2 * simHour, single: true},
	{n: "max(n) - min(n)", fold: func(ns []int64) int64 { return slices.Max(ns) - slices.Min(ns) }, size: simHour},
	{n: "sum(n + 0 / (n + 1))", fold: simSum, size: simHour, fragile: true},
	{n: "sum(s.n + coalesce(d.n, 0))", fold: simSum, looksUp: true},
	{},
}

func (s simShape) of(input []simRow) (rows []simRow) {
	if s.fold == nil {
		return slices.DeleteFunc(slices.Clone(input), func(r simRow) bool { return r.n%3 == 0 })
	}
	groups, latest := map[simRow][]int64{}, map[int64]int64{}
	for _, r := range input {
		if s.single {
			r.k = 0
		}
		if s.size == 0 {
			groups[simRow{k: r.k}], latest[r.k] = append(groups[simRow{k: r.k}], r.n), max(latest[r.k], r.time)
		}
		for start := r.time / simHour * simHour; start+s.size > r.time; start -= simHour {
			groups[simRow{time: start, k: r.k}] = append(groups[simRow{time: start, k: r.k}], r.n)
		}
	}
	for key, ns := range groups {
		rows = append(rows, simRow{key.time + latest[key.k], key.k, s.fold(ns)})
	}
	return rows
}

// The kinds of relation.
const (
	simSource = iota
	simLinked // a source with a connector
	simTable
	simKeyed // a table whose primary key is k
	simView
	simQuery // the target of a continuous query
	simStopped
	simSink
)

const simRetention = 4 * simHour

type simRelation struct {
	simShape
	name                             string
	id, kind, input, lookUp, columns int
	onClose, every, rejects, retains bool
	// Each source has a witness: a view that shows every write at once, as the others may not.
	witness bool

	// rows are a table's or a stopped query's own, or those that a view has had from a source.
	rows, published  []simRow
	newest, rejected int64
	// first and next are times on its hourly schedule.
	first, next int64
}

// simModel can be copied with clone, as rows are replaced and never changed.
type simModel struct {
	now       int64
	relations []simRelation
	// records are the broker's, which every linked source reads from the start.
	records []simRow
}

func (m *simModel) clone() *simModel {
	return &simModel{m.now, slices.Clone(m.relations), m.records}
}

func (m *simModel) get(id int) *simRelation {
	for i := range m.relations {
		if m.relations[i].id == id {
			return &m.relations[i]
		}
	}
	return nil
}

func (m *simModel) where(is func(*simRelation) bool) (found []*simRelation) {
	for i := range m.relations {
		if is(&m.relations[i]) {
			found = append(found, &m.relations[i])
		}
	}
	return found
}

func (m *simModel) readers(id int) []*simRelation {
	return m.where(func(r *simRelation) bool { return r.input == id })
}

func (r *simRelation) readable() bool { return r.kind >= simTable && r.kind != simSink }

// content returns a relation's rows as the views on it see them.
func (m *simModel) content(r *simRelation) []simRow {
	if r.kind == simLinked {
		return m.records
	} else if r.input == 0 {
		return r.rows
	}
	input := r.rows
	if from := m.get(r.input); from.kind != simSource {
		input = m.content(from)
	}
	if r.fragile {
		input = slices.DeleteFunc(slices.Clone(input), isPoison)
	}
	return slices.DeleteFunc(r.of(input), func(row simRow) bool {
		return r.kind == simQuery && (row.time < r.first-simHour || row.time >= r.next-simHour)
	})
}

func isPoison(r simRow) bool { return r.n == poison }

func (m *simModel) expired(r *simRelation, start int64) bool {
	return r.retains && start+r.size+simRetention < min(r.newest, m.now)
}

// shown returns a relation's rows as readers see them, in order.
func (m *simModel) shown(r *simRelation) []simRow {
	rows := r.published
	if !r.every {
		rows = m.content(r)
	}
	rows = slices.DeleteFunc(slices.Clone(rows), func(row simRow) bool {
		return m.expired(r, row.time) || r.onClose && row.time+r.size > min(r.newest, m.now)
	})
	slices.SortFunc(rows, simRow.compare)
	return rows
}

// refuses reports whether a view of a relation would fail on some rows.
func (m *simModel) refuses(id int, rows []simRow) bool {
	return slices.ContainsFunc(rows, isPoison) && slices.ContainsFunc(m.readers(id), func(v *simRelation) bool { return v.fragile })
}

// insert reports whether the rows can be written. If not, the model must be thrown away.
func (m *simModel) insert(id int, rows []simRow) bool {
	r := m.get(id)
	if r.kind != simSource {
		r.rows = slices.Concat(r.rows, rows)
		return !m.refuses(id, rows) && (r.kind != simKeyed || len(byKey(r.rows)) == len(r.rows))
	}
	for _, v := range m.readers(id) {
		var extra map[int64]int64
		if v.looksUp {
			extra = byKey(m.get(v.lookUp).rows)
		}
		newest := v.newest
		v.rows = slices.Clip(v.rows)
		for _, row := range rows {
			newest, row.n = max(newest, row.time), row.n+extra[row.k]
			if start := row.time / simHour * simHour; m.expired(v, start) || v.rejects && start+simHour <= min(v.newest, m.now) {
				v.rejected++
			} else {
				v.rows = append(v.rows, row)
			}
		}
		v.newest = newest
	}
	return !m.refuses(id, rows)
}

func byKey(rows []simRow) map[int64]int64 {
	ns := map[int64]int64{}
	for _, r := range rows {
		ns[r.k] = r.n
	}
	return ns
}

// tick does what is due, for the views below before those above.
func (m *simModel) tick() {
	for _, r := range m.where(func(r *simRelation) bool { return (r.every || r.kind == simQuery) && r.next <= m.now }) {
		if r.next = (m.now/simHour + 1) * simHour; r.every {
			r.published = m.content(r)
		}
	}
}

func (m *simModel) drop(id int) {
	m.relations = slices.DeleteFunc(m.relations, func(r simRelation) bool { return r.id == id })
	for _, r := range slices.Clone(m.relations) {
		if r.input == id || r.lookUp == id {
			m.drop(r.id)
		}
	}
}

// simState is all that can be seen of a database: rows by relation, and other facts in order.
type simState struct {
	rows  map[string][]simRow
	facts []string
}

func (m *simModel) state() simState {
	s := simState{rows: map[string][]simRow{}}
	for _, r := range m.relations {
		if r.readable() {
			s.rows[r.name] = m.shown(&r)
		}
		if r.kind == simSink {
			s.facts = append(s.facts, fmt.Sprintf("sink|%s|%s", r.name, m.get(r.input).name))
		} else {
			s.facts = append(s.facts, fmt.Sprintf("columns|%s|%d", r.name, r.columns))
		}
		if r.rejected > 0 {
			s.facts = append(s.facts, fmt.Sprintf("rejected|%s|%d", r.name, r.rejected))
		}
		if r.kind == simQuery {
			s.facts = append(s.facts, fmt.Sprintf("next|q%d|%d", r.id, r.next*60))
			for at := r.first; at < r.next; at += simHour {
				s.facts = append(s.facts, fmt.Sprintf("run|q%d|%d", r.id, at*60))
			}
		}
	}
	slices.Sort(s.facts)
	return s
}

// differs says how a state is not the one that is wanted, or nothing if it is.
func (s simState) differs(want simState) string {
	if !slices.Equal(s.facts, want.facts) {
		return fmt.Sprintf("got %q, want %q", s.facts, want.facts)
	}
	for name, rows := range want.rows {
		if how := rowsDiffer(s.rows[name], rows); how != "" {
			return name + ": " + how
		}
	}
	return ""
}

func rowsDiffer(got, want []simRow) string {
	if slices.Equal(got, want) {
		return ""
	}
	i := 0
	for i < min(len(got), len(want)) && got[i] == want[i] {
		i++
	}
	return fmt.Sprintf("got %d rows, want %d; from row %d got %v, want %v", len(got), len(want), i, got[i:min(i+3, len(got))], want[i:min(i+3, len(want))])
}

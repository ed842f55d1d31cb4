package mview_test

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/catalog"
	"github.com/weir/weir/internal/coltest"
	"github.com/weir/weir/internal/fault"
)

// wrongAnswer is an error that no fault excuses.
type wrongAnswer struct{ error }

func wrongIf(how, format string, args ...any) error {
	if how == "" {
		return nil
	}
	return wrongAnswer{fmt.Errorf("%s: %s", fmt.Sprintf(format, args...), how)}
}

func (s *simulation) each(query string, visit func(b *column.Batch, row int)) error {
	result, err := s.db.Query(s.ctx, query)
	if err != nil {
		return err
	}
	return column.Each(result.Batches(), func(b *column.Batch) error {
		for row := range b.Rows {
			visit(b, row)
		}
		return nil
	})
}

func simRowAt(columns []*column.Vector, row int) simRow {
	return simRow{columns[0].Ints[row] / time.Minute.Microseconds(), columns[1].Ints[row], columns[2].Ints[row]}
}

// rowsOf reads relations in one query, and so as of one commit.
func (s *simulation) rowsOf(names []string, where string) (rows map[string][]simRow, err error) {
	rows = map[string][]simRow{}
	var selects []string
	for i, name := range names {
		selects = append(selects, fmt.Sprintf(`SELECT "time", k, n, %d FROM %s %s`, i, name, where))
	}
	if names != nil {
		err = s.each(strings.Join(selects, " UNION ALL "), func(b *column.Batch, row int) {
			name := names[b.Columns[3].Ints[row]]
			rows[name] = append(rows[name], simRowAt(b.Columns, row))
		})
	}
	for _, rows := range rows {
		slices.SortFunc(rows, simRow.compare)
	}
	return rows, err
}

func (s *simulation) observe() (state simState, err error) {
	// A statement brings a cluster's member up to date.
	if err := s.db.Exec(s.ctx, "SELECT 1"); err != nil {
		return state, err
	}
	var names []string
	for _, r := range s.db.Stats().Relations {
		if state.facts = append(state.facts, fmt.Sprintf("columns|%s|%d", r.Name, len(r.Columns))); r.Kind != "source" {
			names = append(names, r.Name)
		}
	}
	err = s.each(`SELECT 'sink', name, view_name FROM weir_sinks
		UNION ALL SELECT 'rejected', relation, count(*)::text FROM weir_rejected JOIN weir_views ON name = relation WHERE reason NOT LIKE 'uncovered:%' GROUP BY 2
		UNION ALL SELECT 'next', cq_id, extract(epoch FROM next_run)::bigint::text FROM weir_cqs
		UNION ALL SELECT 'run', cq_id, extract(epoch FROM scheduled_at)::bigint::text FROM weir_cq_runs`,
		func(b *column.Batch, row int) { state.facts = append(state.facts, coltest.Row(b.Columns, row)) })
	if slices.Sort(state.facts); err == nil {
		state.rows, err = s.rowsOf(names, "")
	}
	return state, err
}

// read compares everything with the model, and then looks one key up in each relation.
func (s *simulation) read(k int64) error {
	got, err := s.observe()
	if err != nil {
		return err
	}
	want := s.model.state()
	if err := wrongIf(got.differs(want), "read"); err != nil {
		return err
	}
	for name, rows := range want.rows {
		want.rows[name] = slices.DeleteFunc(rows, func(r simRow) bool { return r.k != k })
	}
	if got.rows, err = s.rowsOf(slices.Sorted(maps.Keys(want.rows)), fmt.Sprint("WHERE k = ", k)); err != nil {
		return err
	}
	return wrongIf(got.differs(want), "read of key %d", k)
}

// replica is what a subscriber makes of a relation's changes.
type replica struct {
	rows   map[simRow][]simRow
	cursor string
	// columns and readErrors are as of the last subscription. More of either may have ended the history.
	columns, readErrors int
}

func (c *replica) apply(r *simRelation, op string, row simRow) error {
	key, unique := simRow{time: row.time, k: row.k}, true
	switch {
	case r.kind == simKeyed || r.fold != nil && r.size == 0:
		key.time = 0
	case r.fold == nil:
		key, unique = row, false
	}
	held := c.rows[key]
	switch {
	case op == "ready":
	case op == "update" && len(held) == 1:
		c.rows[key] = []simRow{row}
	case op == "delete" && len(held) > 0 && held[0] == row:
		c.rows[key] = held[1:]
	case (op == "snapshot" || op == "insert") && (!unique || len(held) == 0):
		c.rows[key] = append(held, row)
	default:
		return wrongIf(fmt.Sprint(op, " ", row, " on top of ", held), "changes of %s", r.name)
	}
	return nil
}

// differs leaves out expired rows, for which no deletes come.
func (c *replica) differs(m *simModel, r *simRelation) string {
	rows := slices.DeleteFunc(slices.Concat(slices.Collect(maps.Values(c.rows))...), func(row simRow) bool { return m.expired(r, row.time) })
	slices.SortFunc(rows, simRow.compare)
	return rowsDiffer(rows, m.shown(r))
}

// follow subscribes to one more relation, and has every subscriber and sink catch up.
func (s *simulation) follow(id int) error {
	if s.replicas[id] == nil {
		s.replicas[id] = new(replica)
	}
	for _, r := range s.model.where(func(r *simRelation) bool { return s.replicas[r.id] != nil }) {
		c := s.replicas[r.id]
		err := s.catchUp(r, c)
		if fault.Is(err, fault.TooOld) && (c.columns != r.columns || c.readErrors != s.counts.of(readError, "all")) {
			*c = replica{}
			err = s.catchUp(r, c)
		}
		if err = cmp.Or(err, wrongIf(c.differs(s.model, r), "subscriber of %s", r.name)); err != nil {
			return err
		}
	}
	return s.checkSink()
}

func (s *simulation) catchUp(r *simRelation, c *replica) error {
	next := replica{map[simRow][]simRow{}, c.cursor, r.columns, s.counts.of(readError, "all")}
	if maps.Copy(next.rows, c.rows); c.cursor != "" {
		s.counts.add("checks", "resumed subscription")
	}
	err := s.db.CatchUp(s.ctx, r.name, c.cursor, func(b *column.Batch) (err error) {
		for row := 0; row < b.Rows && err == nil; row++ {
			next.cursor, err = b.Columns[1].Value(row).Text, next.apply(r, b.Columns[0].Strings[row], simRowAt(b.Columns[2:], row))
		}
		return err
	})
	if err = cmp.Or(err, s.disk.unheard()); err == nil {
		*c = next
	}
	return err
}

// checkSink replays all that the broker has received since the last whole snapshot.
func (s *simulation) checkSink() (err error) {
	sinks := s.model.where(func(r *simRelation) bool { return r.kind == simSink })
	if sinks == nil {
		return nil
	} else if err := s.db.Exec(s.ctx, "FLUSH"); err != nil {
		return err
	}
	var received []string
	s.broker.with(func() { received = s.broker.received })
	r, c, seen := s.model.get(sinks[0].input), replica{rows: map[simRow][]simRow{}}, map[string]string{}
	var snapshot string
	for _, message := range received {
		if rest, is := strings.CutPrefix(message, "ready "); is {
			snapshot, _, _ = strings.Cut(rest, " ")
		}
	}
	for _, message := range received {
		parts := strings.SplitN(message, " ", 3)
		op, sequence := parts[0], parts[1] // all are of one length
		if sequence < snapshot || op == "ready" {
			continue
		} else if earlier, repeat := seen[sequence]; repeat && op != "snapshot" {
			if s.counts.add("checks", "repeat at a sink"); earlier != message {
				return wrongIf(message, "the sink sent %s, and then", earlier)
			}
			continue
		}
		var row simRow
		text, numbers, _ := strings.Cut(parts[2], "|")
		at, timeErr := time.Parse(time.DateTime+"-07", text)
		_, err := fmt.Sscanf(numbers, "%d|%d", &row.k, &row.n)
		row.time, seen[sequence] = at.Unix()/60, message
		if err = cmp.Or(timeErr, err, c.apply(r, op, row)); err != nil {
			return wrongAnswer{fmt.Errorf("sink: %w", err)}
		}
	}
	s.counts.add("checks", "sink")
	return wrongIf(c.differs(s.model, r), "sink of %s", r.name)
}

// orphans looks in a closed store for keys that nothing owns, by the format in package state.
func orphans(files vfs.FS) (err error) {
	store, err := pebble.Open("/", &pebble.Options{FS: files, ReadOnly: true, Logger: unlogged{pebble.DefaultLogger}})
	if err != nil {
		return err
	}
	it, _ := store.NewIter(nil) // it cannot fail
	defer func() { err = errors.Join(err, it.Close(), store.Close()) }()
	owners, used, runs := map[uint32]bool{}, map[uint32]byte{}, map[byte]map[string]bool{'p': {}, 'r': {}}
	for it.First(); it.Valid(); it.Next() {
		switch key := it.Key(); key[0] {
		case 'c':
			entry, err := catalog.Decode(it.Value())
			if err != nil {
				return err
			}
			if entry.Source != nil {
				owners[entry.Source.ID] = true
			}
			if entry.View != nil {
				owners[uint32(entry.View.ID)] = true
			}
			if entry.Sink != nil {
				owners[uint32(entry.Sink.ID)] = true
			}
		case 'p', 'r':
			runs[key[0]][string(key[1:13])] = true
			fallthrough
		case 'b', 'j', 'l', 'm':
			used[binary.BigEndian.Uint32(key[1:])] = key[0]
		}
	}
	for id, prefix := range used {
		if !owners[id] {
			return fmt.Errorf("relation %d is not in the catalog, and has keys under %q", id, prefix)
		}
	}
	if !maps.Equal(runs['p'], runs['r']) {
		return fmt.Errorf("%d runs have pages, and %d are named", len(runs['p']), len(runs['r']))
	}
	return nil
}

type unlogged struct{ pebble.Logger }

func (unlogged) Infof(string, ...any) {}

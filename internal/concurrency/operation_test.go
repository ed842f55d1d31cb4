package concurrency

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/expr"
	"github.com/weir/weir/mview"
)

// worker runs random operations in one session.
type worker struct {
	client
	ctx    context.Context
	db     *mview.DB
	model  *model
	random *rand.Rand
	// viewName is that of the view that it creates and drops. viewQuery is its query while it exists.
	viewName, viewQuery string
}

// write is a statement, and its effects if it reports one row.
type write struct {
	statement string
	effects   []effect
	// allowedCode is an error, besides a serialization failure, that it may give.
	allowedCode string
}

// runOperation returns an error unless the operation succeeds, or fails in a way that it may.
func (w *worker) runOperation() error {
	operations := []func() error{
		w.runAlone, w.runAlone, w.runTransaction, w.runTransaction, w.runTransaction, w.runWritesAsPipeline, w.runWritesAsPipeline,
		w.callGoAPI, w.replaceVersion, w.replaceLoad, w.sendBatch, w.checkInvariants,
	}
	if w.random.IntN(25) == 0 {
		return w.changeDefinition()
	}
	return operations[w.random.IntN(len(operations))]()
}

// recordOutcome counts an outcome, and returns err unless its SQLSTATE is allowed.
func (w *worker) recordOutcome(err error, allowedCodes ...string) error {
	code := getCode(err)
	w.model.addOutcome(code)
	if code != "" && slices.Contains(allowedCodes, code) {
		return nil
	}
	return err
}

// pickEvent returns the id of a new event, or of one that may have been sent or have expired.
func (w *worker) pickEvent() int64 {
	if w.random.IntN(3) == 0 {
		return w.model.newestEvent.Add(1 + w.random.Int64N(4))
	}
	return w.model.newestEvent.Load() + 3 - w.random.Int64N(30)
}

// readCounter returns a counter's value, or 0 if it has no row.
func (w *worker) readCounter(key int64) (int64, error) {
	_, rows, err := w.runStatement(w.ctx, fmt.Sprint("SELECT n FROM counters WHERE id = ", key))
	switch {
	case err != nil || len(rows) == 0:
		return 0, err
	case len(rows) > 1:
		return 0, fmt.Errorf("counter %d has the rows %q", key, rows)
	}
	return strconv.ParseInt(rows[0], 10, 64)
}

func (w *worker) newWrite() (write, error) {
	key, otherKey, amount := w.random.Int64N(keyCount), w.random.Int64N(keyCount), 1+w.random.Int64N(1000)
	added := []effect{{"counters", key, amount}}
	insert := fmt.Sprintf("INSERT INTO counters (id, n) VALUES (%d, %d)", key, amount)
	switch w.random.IntN(9) {
	case 0:
		return write{insert, added, "23505"}, nil
	case 1:
		return write{insert + " ON CONFLICT DO NOTHING", added, ""}, nil
	case 2:
		return write{insert + " ON CONFLICT (id) DO UPDATE SET n = counters.n + excluded.n", added, ""}, nil
	case 3:
		return write{fmt.Sprintf("UPDATE counters SET n = n + %d WHERE id = %d", amount, key), added, ""}, nil
	case 4, 5:
		id := w.pickEvent()
		statement := fmt.Sprintf("INSERT INTO events VALUES (%d, '%s', 7) ON CONFLICT DO NOTHING", id, getEventTime(id).Format(timeLayout))
		return write{statement, []effect{{"billed", id, 7}}, ""}, nil
	case 6:
		id := w.pickEvent()
		statement := fmt.Sprintf("UPDATE events SET at = at + INTERVAL '3 minutes', n = n + %d WHERE id = %d", amount, id)
		return write{statement, []effect{{"billed", id, amount}}, "72000"}, nil
	}
	// These name the value that they remove, so that their effect is known.
	value, err := w.readCounter(key)
	condition, removed := fmt.Sprintf("WHERE id = %d AND n = %d", key, value), effect{"counters", key, -value}
	if w.random.IntN(3) > 0 {
		return write{"DELETE FROM counters " + condition, []effect{removed}, ""}, err
	}
	return write{fmt.Sprintf("UPDATE counters SET id = %d %s", otherKey, condition), []effect{removed, {"counters", otherKey, value}}, "23505"}, err
}

// getEffects returns the write's effects, given the row count that it reported.
func (w write) getEffects(rowCount int64) []effect { return slices.Repeat(w.effects, int(rowCount)) }

// runAlone runs a write outside a transaction, where it must not fail to serialize.
func (w *worker) runAlone() error {
	next, err := w.newWrite()
	if err != nil {
		return err
	}
	rowCount, _, err := w.runStatement(w.ctx, next.statement)
	if err == nil {
		w.model.addEffects(next.getEffects(rowCount)...)
	}
	return w.recordOutcome(err, next.allowedCode)
}

func (w *worker) execute(statement string) error {
	runtime.Gosched()
	_, _, err := w.runStatement(w.ctx, statement)
	return err
}

// inTransaction runs body between BEGIN and COMMIT, or ROLLBACK if it fails.
func (w *worker) inTransaction(body func() error) error {
	if err := w.execute("BEGIN"); err != nil {
		return err
	}
	if err := body(); err != nil {
		return errors.Join(err, w.execute("ROLLBACK"))
	}
	return w.execute("COMMIT")
}

func (w *worker) runTransaction() error {
	var effects []effect
	allowedCodes := []string{"40001"}
	runWrite := func() error {
		next, err := w.newWrite()
		if err != nil {
			return err
		}
		allowedCodes = append(allowedCodes, next.allowedCode)
		runtime.Gosched()
		rowCount, _, err := w.runStatement(w.ctx, next.statement)
		effects = append(effects, next.getEffects(rowCount)...)
		return err
	}
	undoWrite := func() error {
		kept := len(effects)
		if err := w.execute("SAVEPOINT s"); err != nil {
			return err
		}
		err := runWrite()
		if err != nil && !slices.Contains(allowedCodes, getCode(err)) {
			return err
		}
		effects = effects[:kept]
		return w.execute("ROLLBACK TO s")
	}
	steps := []func() error{runWrite, runWrite, runWrite, runWrite, undoWrite, w.checkInvariants}
	err := w.inTransaction(func() (err error) {
		for remaining := 1 + w.random.IntN(4); remaining > 0 && err == nil; remaining-- {
			err = steps[w.random.IntN(len(steps))]()
		}
		return err
	})
	if err == nil {
		w.model.addEffects(effects...)
	}
	return w.recordOutcome(err, allowedCodes...)
}

func (w *worker) runWritesAsPipeline() error {
	var writes []write
	var statements []string
	allowedCodes := []string{"40001"} // a Go group is not run again, and a cluster's follower may use up its attempts
	for range 2 + w.random.IntN(3) {
		next, err := w.newWrite()
		if err != nil {
			return err
		}
		writes, statements = append(writes, next), append(statements, next.statement)
		allowedCodes = append(allowedCodes, next.allowedCode)
	}
	rowCounts, err := w.runPipeline(w.ctx, statements)
	for i := 0; err == nil && i < len(writes); i++ {
		w.model.addEffects(writes[i].getEffects(rowCounts[i])...)
	}
	return w.recordOutcome(err, allowedCodes...)
}

// callGoAPI updates or deletes a counter without SQL.
func (w *worker) callGoAPI() error {
	key, amount := w.random.Int64N(keyCount), 1+w.random.Int64N(1000)
	value, err := w.readCounter(key)
	if err != nil {
		return err
	}
	hasKey := expr.Col("id").Eq(expr.Lit(key))
	var rowCount int64
	if w.random.IntN(2) == 0 {
		rowCount, err = w.db.Update(w.ctx, "counters", map[string]expr.Expr{"n": expr.Call("+", expr.Col("n"), expr.Lit(amount))}, hasKey)
	} else {
		amount = -value
		rowCount, err = w.db.Delete(w.ctx, "counters", expr.Call("and", hasKey, expr.Col("n").Eq(expr.Lit(value))))
	}
	if err == nil {
		w.model.addEffects(effect{"counters", key, amount * rowCount})
	}
	return w.recordOutcome(err)
}

func (w *worker) replaceVersion() error {
	key, version := w.random.Int64N(keyCount), w.model.clock.Add(1)
	var err error
	var allowedCodes []string
	if w.random.IntN(2) == 0 {
		err = mview.Upsert(w.ctx, w.db, "versions", struct{ ID, Version int64 }{key, version})
	} else {
		allowedCodes = []string{"40001"}
		statement := fmt.Sprintf("INSERT INTO versions VALUES (%d, %d) ON CONFLICT (id) DO UPDATE SET id = excluded.id, version = excluded.version", key, version)
		err = w.inTransaction(func() error { return w.execute(statement) })
	}
	if err == nil {
		w.model.addVersion(key, version)
	}
	return w.recordOutcome(err, allowedCodes...)
}

// replaceLoad replaces the rows of loads, or empties it so that two replacements have no row in common.
func (w *worker) replaceLoad() error {
	if w.random.IntN(2) == 0 {
		return w.recordOutcome(w.execute("TRUNCATE loads"))
	}
	insert := fmt.Sprintf("INSERT INTO loads SELECT %d, i FROM generate_series(1, %d) i", w.model.clock.Add(1), loadRowCount)
	err := w.inTransaction(func() error {
		if err := w.execute("TRUNCATE loads"); err != nil {
			return err
		}
		return w.execute(insert)
	})
	return w.recordOutcome(err, "40001")
}

// sendBatch sends a batch that other sessions may send too.
func (w *worker) sendBatch() error {
	id := w.pickEvent()
	var rows []usageRow
	for i := range int64(3) {
		rows = append(rows, usageRow{getEventTime(id - 4*i), (id + i) & 3, 1 + id&15})
	}
	batchID := fmt.Sprint("batch ", id)
	err := w.loadBatch(w.ctx, batchID, rows)
	if err == nil {
		w.model.addBatch(batchID, rows)
	}
	// A cluster asks for a stream to be sent again if a window has expired while it was read.
	return w.recordOutcome(err, "57P03")
}

// invariantQueries each give rows only if something is wrong. They must hold within a transaction too.
var invariantQueries = []string{
	"SELECT 'duplicate counter', id FROM counters GROUP BY id HAVING count(*) > 1",
	"SELECT 'duplicate version', id FROM versions GROUP BY id HAVING count(*) > 1",
	"SELECT 'duplicate event', id FROM events GROUP BY id HAVING count(*) > 1",
	"SELECT 'event billed more than once', k FROM billed_rows WHERE n <> 1",
	"SELECT 'window counted twice', k FROM usage_minutes WHERE n <> 1",
	fmt.Sprint("SELECT 'mixed loads', count(*) FROM loads HAVING count(DISTINCT load) > 1 OR count(*) % ", loadRowCount, " <> 0"),
	newDifferenceQuery("by_bucket", viewQueries[0]),
}

// newDifferenceQuery returns a query for the rows that a view and its query do not have equally often.
func newDifferenceQuery(view, query string) string {
	return fmt.Sprintf(`SELECT 'difference in %s', k, n FROM (SELECT k, n, 1 AS sign FROM %[1]s UNION ALL SELECT k, n, -1 FROM (%s) q) u
		GROUP BY k, n HAVING sum(sign) <> 0`, view, query)
}

func (w *worker) expectNoRows(query string) error {
	_, rows, err := w.runStatement(w.ctx, query)
	if len(rows) > 0 {
		return errors.New(strings.Join(rows, "; "))
	}
	return err
}

func (w *worker) checkInvariants() error {
	return w.expectNoRows(invariantQueries[w.random.IntN(len(invariantQueries))])
}

// changeDefinition creates, checks or drops the worker's view, or alters a table.
func (w *worker) changeDefinition() error {
	switch choice := w.random.IntN(6); {
	case choice == 0:
		return w.recordOutcome(w.execute(fmt.Sprintf("ALTER TABLE counters ADD COLUMN IF NOT EXISTS extra_%d INT", w.random.IntN(20))))
	case choice == 1:
		return w.recordOutcome(w.execute(fmt.Sprintf("ALTER TABLE events SET (retention = '%d minutes')", 10+w.random.IntN(20))))
	case w.viewQuery == "":
		w.viewQuery = viewQueries[w.random.IntN(len(viewQueries))]
		return w.recordOutcome(w.execute(fmt.Sprintf("CREATE MATERIALIZED VIEW %s AS %s", w.viewName, w.viewQuery)))
	}
	if err := w.expectNoRows(newDifferenceQuery(w.viewName, w.viewQuery)); err != nil {
		return err
	}
	w.viewQuery = ""
	return w.recordOutcome(w.execute("DROP MATERIALIZED VIEW " + w.viewName))
}

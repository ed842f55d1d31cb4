package concurrency

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// The model needs no order of commits. Each write adds an amount to a key, by the row count that
// it reported, so a key must end with the sum of the acknowledged amounts.

const schema = `
CREATE TABLE counters (id BIGINT PRIMARY KEY, n BIGINT);
CREATE TABLE versions (id BIGINT PRIMARY KEY, version BIGINT);
CREATE TABLE loads (load BIGINT, i BIGINT);
CREATE TABLE events (id BIGINT PRIMARY KEY, at TIMESTAMP, n BIGINT) WITH (retention = '20 minutes');
CREATE MATERIALIZED VIEW billed AS SELECT id AS k, sum(n)::bigint AS n FROM events GROUP BY 1;
CREATE MATERIALIZED VIEW billed_rows AS SELECT id AS k, count(*) AS n FROM events GROUP BY 1;
CREATE SOURCE usage (at TIMESTAMP, k BIGINT, n BIGINT);
CREATE MATERIALIZED VIEW recent_usage WITH (retention = '5 minutes') AS
	SELECT window_start, k, sum(n) AS n FROM TUMBLE(usage, at, 1m) GROUP BY 1, 2;
CREATE MATERIALIZED VIEW total_usage AS SELECT k, sum(n)::bigint AS n FROM recent_usage GROUP BY 1;
CREATE MATERIALIZED VIEW usage_minutes AS SELECT window_start, k, count(*) AS n FROM recent_usage GROUP BY 1, 2;
`

// viewQueries are those of the views that must equal them. The first is by_bucket's, which the last reads.
var viewQueries = []string{
	"SELECT id % 4 AS k, sum(n)::bigint AS n FROM counters GROUP BY 1",
	"SELECT id % 3 AS k, max(n) AS n FROM counters GROUP BY 1",
	"SELECT n % 5 AS k, count(DISTINCT id) AS n FROM counters GROUP BY 1",
	"SELECT id AS k, n FROM counters WHERE n % 2 = 0",
	"SELECT id % 2 AS k, min(version) AS n FROM versions GROUP BY 1",
	"SELECT k % 2 AS k, min(n) AS n FROM by_bucket GROUP BY 1",
}

const (
	keyCount     = 10
	loadRowCount = 3
	timeLayout   = time.DateTime
)

// getEventTime returns the time of an event or a batch, which never changes when it is sent again.
func getEventTime(id int64) time.Time {
	return time.Date(2020, 1, 1, 0, int(id), 0, 0, time.UTC)
}

type usageRow struct {
	At   time.Time
	K, N int64
}

// effect is an amount that a write has added to one key of a relation.
type effect struct {
	relation    string
	key, amount int64
}

// versionWrite is an acknowledged replacement of a row of versions. Its version is its start on the model's clock.
type versionWrite struct{ start, end int64 }

// model is what the sessions have been told. It is safe for concurrent use.
type model struct {
	clock atomic.Int64
	// newestEvent grows, so that the events and batches before it expire.
	newestEvent atomic.Int64

	mu       sync.Mutex
	sums     map[string]map[int64]int64
	batches  map[string]bool
	versions map[int64][]versionWrite
	// outcomes counts operations by their SQLSTATE, which is "" for success.
	outcomes map[string]int
}

func newModel() *model {
	return &model{
		sums:    map[string]map[int64]int64{"counters": {}, "billed": {}, "total_usage": {}},
		batches: map[string]bool{}, versions: map[int64][]versionWrite{}, outcomes: map[string]int{},
	}
}

func (m *model) addEffects(effects ...effect) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, e := range effects {
		m.sums[e.relation][e.key] += e.amount
	}
}

// addBatch counts a batch's rows, unless its id has been acknowledged before.
func (m *model) addBatch(batchID string, rows []usageRow) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.batches[batchID] {
		return
	}
	m.batches[batchID] = true
	for _, row := range rows {
		m.sums["total_usage"][row.K] += row.N
	}
}

func (m *model) addVersion(key, start int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.versions[key] = append(m.versions[key], versionWrite{start, m.clock.Add(1)})
}

func (m *model) addOutcome(code string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.outcomes[code]++
}

// getExpectedRows returns a relation's keys and sums, sorted as text. Amounts are positive, so a key whose sum is 0 has no row.
func (m *model) getExpectedRows(relation string) (rows []string) {
	for key, sum := range m.sums[relation] {
		if sum != 0 {
			rows = append(rows, fmt.Sprintf("%d|%d", key, sum))
		}
	}
	slices.Sort(rows)
	return rows
}

// isFinalVersion reports whether a row is one that was acknowledged, and that no write which began later has replaced.
func (m *model) isFinalVersion(key, version int64) bool {
	writes := m.versions[key]
	i := slices.IndexFunc(writes, func(w versionWrite) bool { return w.start == version })
	return i >= 0 && !slices.ContainsFunc(writes, func(w versionWrite) bool { return w.start > writes[i].end })
}

package pgwire_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"
)

// sendTogether sends statements as one simple query, or as one pipeline, and returns the sum of their row counts.
func sendTogether(t *testing.T, conn *pgconn.PgConn, statements []string, isSimple bool) (rowCount int64, err error) {
	var results []*pgconn.Result
	if isSimple {
		results, err = conn.Exec(t.Context(), strings.Join(statements, ";")).ReadAll()
	} else {
		var batch pgconn.Batch
		for _, statement := range statements {
			batch.ExecParams(statement, nil, nil, nil, nil)
		}
		results, err = conn.ExecBatch(t.Context(), &batch).ReadAll()
	}
	for _, result := range results {
		rowCount += result.CommandTag.RowsAffected()
	}
	return rowCount, err
}

func TestOverlappingPipelinesInsertEachKeyOnce(t *testing.T) {
	s := start(t)
	var inserted atomic.Int64
	var writers errgroup.Group
	for writer := range 4 {
		conn := s.connect("").PgConn()
		writers.Go(func() error {
			for first := 0; first < 300; first += 20 {
				var statements []string
				for id := first; id < first+20; id++ {
					statements = append(statements, fmt.Sprintf("INSERT INTO items VALUES (%d, 'x') ON CONFLICT DO NOTHING", id))
				}
				rowCount, err := sendTogether(t, conn, statements, writer%2 == 0)
				if err != nil {
					return err
				}
				inserted.Add(rowCount)
			}
			return nil
		})
	}
	check(t, writers.Wait())
	equal(t, inserted.Load(), 300)
	var rowCount int
	check(t, s.connect("").QueryRow(t.Context(), "SELECT count(*) FROM items").Scan(&rowCount))
	equal(t, rowCount, 300)
}

// A client that has seen a row count may act on it, so its pipeline is not run again.
func TestPipelineWhoseResultWasSeenFailsToSerialize(t *testing.T) {
	s := start(t)
	const insert = "INSERT INTO items VALUES (1, 'x') ON CONFLICT DO NOTHING"
	pipeline := s.connect("").PgConn().StartPipeline(t.Context())
	pipeline.SendQueryParams(insert, nil, nil, nil, nil)
	pipeline.SendFlushRequest()
	check(t, pipeline.Flush())
	result, err := pipeline.GetResults()
	check(t, err)
	equal(t, result.(*pgconn.ResultReader).Read().CommandTag.RowsAffected(), 1)
	check(t, s.db.Exec(t.Context(), insert))
	check(t, pipeline.Sync())
	wantCode(t, pipeline.Close(), "40001")
}

func TestGroupReportsRejectedRows(t *testing.T) {
	s := start(t)
	check(t, s.db.Exec(t.Context(), `CREATE SOURCE days (at DATE);
		CREATE MATERIALIZED VIEW strict WITH (late = 'reject') AS SELECT window_start, count(*) FROM TUMBLE(days, at, 1d) GROUP BY 1;
		INSERT INTO days VALUES ('2020-03-09')`))
	config, err := pgconn.ParseConfig(s.dsn(""))
	check(t, err)
	var notices []string
	config.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) { notices = append(notices, notice.Message) }
	conn, err := pgconn.ConnectConfig(t.Context(), config)
	check(t, err)
	defer conn.Close(t.Context())
	const insert = "INSERT INTO days VALUES ('2020-03-01')"
	for _, isSimple := range []bool{true, false} {
		notices = nil
		_, err := sendTogether(t, conn, []string{insert, insert}, isSimple)
		check(t, err)
		equal(t, strings.Join(notices, "\n"), `2 rows were rejected by "strict"; see weir_rejected`)
	}
}

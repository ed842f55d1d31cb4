package concurrency

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weir/weir/internal/coltest"
	"github.com/weir/weir/mview"
)

// client is one session, through Go or the wire.
type client interface {
	// runStatement returns a write's row count, or a query's rows with | between values.
	runStatement(ctx context.Context, statement string) (rowCount int64, rows []string, err error)
	// runPipeline sends writes together with no BEGIN, and returns the row count of each.
	runPipeline(ctx context.Context, statements []string) (rowCounts []int64, err error)
	// loadBatch writes rows to the source usage under a batch id.
	loadBatch(ctx context.Context, batchID string, rows []usageRow) error
}

type goClient struct {
	db      *mview.DB
	session *mview.Session
}

func (c goClient) runStatement(ctx context.Context, statement string) (int64, []string, error) {
	result, err := c.session.Query(ctx, statement)
	if err != nil {
		return 0, nil, err
	}
	rows, err := coltest.Lines(result.Batches())
	if err != nil {
		c.session.Fail()
	}
	return result.Count, rows, err
}

func (c goClient) runPipeline(ctx context.Context, statements []string) (rowCounts []int64, err error) {
	c.session.Group()
	for i := 0; i < len(statements) && err == nil; i++ {
		var rowCount int64
		rowCount, _, err = c.runStatement(ctx, statements[i])
		rowCounts = append(rowCounts, rowCount)
	}
	return rowCounts, errors.Join(err, c.session.EndGroup(ctx))
}

func (c goClient) loadBatch(ctx context.Context, batchID string, rows []usageRow) error {
	_, err := mview.AppendOnce(ctx, c.db, "usage", batchID, rows...)
	return err
}

type wireClient struct{ conn *pgconn.PgConn }

func (c wireClient) runStatement(ctx context.Context, statement string) (int64, []string, error) {
	result := c.conn.ExecParams(ctx, statement, nil, nil, nil, nil).Read()
	var rows []string
	for _, row := range result.Rows {
		values := make([]string, len(row))
		for i, value := range row {
			values[i] = string(value)
		}
		rows = append(rows, strings.Join(values, "|"))
	}
	return result.CommandTag.RowsAffected(), rows, result.Err
}

// runPipeline uses a simple query for an odd number of statements, and the extended protocol otherwise.
func (c wireClient) runPipeline(ctx context.Context, statements []string) (rowCounts []int64, err error) {
	var reader *pgconn.MultiResultReader
	if len(statements)%2 == 1 {
		reader = c.conn.Exec(ctx, strings.Join(statements, ";"))
	} else {
		var batch pgconn.Batch
		for _, statement := range statements {
			batch.ExecParams(statement, nil, nil, nil, nil)
		}
		reader = c.conn.ExecBatch(ctx, &batch)
	}
	results, err := reader.ReadAll()
	for _, result := range results {
		rowCounts = append(rowCounts, result.CommandTag.RowsAffected())
	}
	return rowCounts, err
}

func (c wireClient) loadBatch(ctx context.Context, batchID string, rows []usageRow) error {
	var data strings.Builder
	for _, row := range rows {
		fmt.Fprintf(&data, "%s\t%d\t%d\n", row.At.Format(timeLayout), row.K, row.N)
	}
	_, err := c.conn.CopyFrom(ctx, strings.NewReader(data.String()), fmt.Sprintf("COPY usage FROM STDIN (BATCH_ID '%s')", batchID))
	return err
}

// getCode returns an error's SQLSTATE, or "" if it has none.
func getCode(err error) string {
	if failure, ok := errors.AsType[*mview.Error](err); ok {
		return string(failure.Code)
	}
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code
	}
	return ""
}

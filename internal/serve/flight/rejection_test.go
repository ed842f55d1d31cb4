package flight

import (
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
)

func TestWritesReportRejectedRows(t *testing.T) {
	f := start(t)
	must(f.ExecuteUpdate(f.ctx, "CREATE SOURCE days (at DATE)"))
	must(f.ExecuteUpdate(f.ctx, "CREATE MATERIALIZED VIEW strict WITH (late = 'reject') AS SELECT window_start, count(*) FROM TUMBLE(days, at, 1d) GROUP BY 1"))
	must(f.ExecuteUpdate(f.ctx, "INSERT INTO days VALUES ('2020-03-09')"))
	schema := arrow.NewSchema([]arrow.Field{{Name: "at", Type: arrow.FixedWidthTypes.Date32}}, nil)
	var trailer metadata.MD
	must(f.ExecuteIngest(f.ctx, stream(batch(schema, `[{"at": "2020-03-01"}, {"at": "2020-03-02"}, {"at": "2020-03-09"}]`)), into("days"), grpc.Trailer(&trailer)))
	f.equal(trailer.Get("weir-rejected"), []string{"2"})
}

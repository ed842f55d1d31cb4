package file_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/weir/weir/column"
	"github.com/weir/weir/connector/file"
	"github.com/weir/weir/mview"
)

func must(err error) {
	if err != nil {
		log.Panic(err)
	}
}

// The last line is half written, so it waits.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "logs")
	must(err)
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "requests.csv")
	must(os.WriteFile(path, []byte("status,bytes\n200,512\n200,100\n200,3"), 0o600))

	db, err := mview.Open("", mview.Connectors(file.Connector()))
	must(err)
	defer db.Close()
	must(db.CreateSource(ctx, mview.Source{
		Name: "requests", Columns: column.Schema{{Name: "status", Type: column.Int64}, {Name: "bytes", Type: column.Int64}},
		From: file.Source{Path: path}.Link(),
	}))
	must(db.Exec(ctx, "CREATE MATERIALIZED VIEW traffic AS SELECT status, sum(bytes) AS bytes FROM requests GROUP BY status"))
	must(db.Flush(ctx))
	fmt.Println(mview.Get[struct{ Bytes int }](ctx, db, "traffic", mview.Key("status", 200)))
	// Output: {612} true <nil>
}

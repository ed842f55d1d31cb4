package mview

import (
	"context"
	"fmt"

	export "github.com/weir/weir/internal/encode"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/sql"
)

// copyTo writes a query's rows to a file or to the client.
func (s *Session) copyTo(ctx context.Context, r *relations, st *sql.CopyTo) (*Result, error) {
	result, err := s.db.queryPlan(ctx, r, st.Query.In(s.zone))
	if err != nil {
		return nil, err
	}
	opts := st.Options
	opts.Zone = s.zone
	var rows int64
	if st.Path != "" {
		rows, err = export.File(s.db.files, st.Path, result.Schema, result.Batches(), opts)
	} else {
		rows, err = s.copyOut(result, opts)
	}
	return &Result{Tag: fmt.Sprint("COPY ", rows), Count: rows}, err
}

func (s *Session) copyOut(result *Result, opts format.Options) (rows int64, err error) {
	if s.Stdout == nil {
		return 0, fault.New(fault.Unsupported, "COPY TO STDOUT has no output here").WithHint("use SELECT")
	}
	output, err := export.Prepare("STDOUT", result.Schema, opts)
	if err != nil {
		return 0, err
	}
	w, err := s.Stdout(len(result.Schema), isBinary(opts))
	if err != nil {
		return 0, err
	}
	return output.Write(w, result.Batches())
}

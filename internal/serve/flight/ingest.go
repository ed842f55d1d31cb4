package flight

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	arrowflight "github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/arrowconv"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/mview"
)

const batchIDOption = "batch_id"

// DoPutCommandStatementIngest writes a whole stream in one commit.
func (s *server) DoPutCommandStatementIngest(ctx context.Context, cmd flightsql.StatementIngest, r arrowflight.MessageReader) (int64, error) {
	if err := checkIngest(cmd); err != nil {
		return 0, err
	}
	session, err := s.session(ctx)
	if err != nil {
		return 0, err
	}
	defer session.Close()
	schema, err := schemaOf(r)
	if err != nil {
		return 0, err
	}
	if schema.NumFields() == 0 {
		return 0, malformed("the stream has no columns")
	}
	if err := s.defineTable(ctx, session, cmd, schema); err != nil {
		return 0, err
	}
	ctx, reportRejections := countRejections(ctx)
	defer reportRejections()
	result, err := session.LoadArrow(ctx, cmd.GetTable(), cmd.GetOptions()[batchIDOption], recycling(ctx, records(r)))
	if err == nil {
		err = session.EndGroup(ctx)
	}
	if err != nil || result.Repeated {
		return 0, err
	}
	return result.Count, nil
}

func checkIngest(cmd flightsql.StatementIngest) error {
	for name, value := range cmd.GetOptions() {
		switch {
		case name != batchIDOption:
			return fault.New(fault.BadParameter, "unknown ingest option %q", name).WithHint("the only one is %s", batchIDOption)
		case value == "":
			return fault.New(fault.BadParameter, "%s is empty", batchIDOption)
		case cmd.GetTableDefinitionOptions().GetIfExists() == flightsql.TableDefinitionOptionsTableExistsOptionReplace:
			return fault.New(fault.BadParameter, "an ingest that replaces a table takes no %s, as it is already safe to repeat", batchIDOption)
		}
	}
	if cmd.GetTemporary() {
		return fault.New(fault.Unsupported, "temporary tables are not supported")
	}
	return cmp.Or(noTransaction(cmd.GetTransactionId()), checkPlace(cmd.GetCatalog(), cmd.GetSchema()))
}

func checkPlace(catalog, schema string) error {
	if catalog != "" && catalog != catalogName || schema != "" && schema != schemaName {
		return fault.New(fault.UndefinedObject, "the only catalog is %q, and its only schema is %q", catalogName, schemaName)
	}
	return nil
}

// defineTable does what an ingest's options ask before its rows. With none, it
// appends to a relation that exists.
func (s *server) defineTable(ctx context.Context, session *mview.Session, cmd flightsql.StatementIngest, schema *arrow.Schema) error {
	name, options := cmd.GetTable(), cmd.GetTableDefinitionOptions()
	existing, _, err := s.db.Describe(name)
	if err != nil && options.GetIfNotExist() == flightsql.TableDefinitionOptionsTableNotExistOptionCreate {
		if err := createTable(ctx, session, name, schema); !fault.Is(err, fault.DuplicateRelation) {
			return err
		}
		existing, _, err = s.db.Describe(name) // Another client was quicker.
	}
	if err != nil {
		return err
	}
	switch options.GetIfExists() {
	case flightsql.TableDefinitionOptionsTableExistsOptionFail:
		return fault.New(fault.DuplicateRelation, "relation %q already exists", name)
	case flightsql.TableDefinitionOptionsTableExistsOptionReplace:
		// Dropping the table would take its views with it, and could not be undone.
		if !slices.EqualFunc(existing, schema.Fields(), func(c column.Field, f arrow.Field) bool { return strings.EqualFold(c.Name, f.Name) }) {
			return fault.New(fault.TypeMismatch, "an ingest can replace the rows of %q, but not its columns", name).WithHint("drop it first")
		}
		session.Group()
		_, err = session.Query(ctx, "TRUNCATE "+quote(name))
	}
	return err
}

func createTable(ctx context.Context, session *mview.Session, name string, schema *arrow.Schema) error {
	columns, err := arrowconv.Columns(schema)
	if err != nil {
		return err
	}
	definitions := make([]string, len(columns))
	for i, c := range columns {
		if c.Type == column.Unknown {
			c.Type = column.String // as CREATE TABLE AS does with a NULL
		}
		definitions[i] = quote(c.Name) + " " + c.Type.SQL()
	}
	_, err = session.Query(ctx, "CREATE TABLE "+quote(name)+" ("+strings.Join(definitions, ", ")+")")
	return err
}

func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

package flight

import (
	"context"
	"errors"
	"runtime/debug"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowflight "github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql/schema_ref"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/arrowconv"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/mview"
)

// Every relation is in one catalog and schema.
const (
	catalogName = "weir"
	schemaName  = "public"
)

var tableTypes = []string{"SOURCE", "TABLE", "VIEW"}

// sqlInfo is what GetSqlInfo knows.
var sqlInfo = map[flightsql.SqlInfo]any{
	flightsql.SqlInfoFlightSqlServerName:                        "weir",
	flightsql.SqlInfoFlightSqlServerVersion:                     version(),
	flightsql.SqlInfoFlightSqlServerArrowVersion:                arrow.PkgVersion,
	flightsql.SqlInfoFlightSqlServerReadOnly:                    false,
	flightsql.SqlInfoFlightSqlServerSql:                         true,
	flightsql.SqlInfoFlightSqlServerSubstrait:                   false,
	flightsql.SqlInfoFlightSqlServerTransaction:                 int32(flightsql.SqlTransactionNone),
	flightsql.SqlInfoFlightSqlServerCancel:                      false,
	flightsql.SqlInfoFlightSqlServerBulkIngestion:               true,
	flightsql.SqlInfoFlightSqlServerIngestTransactionsSupported: false,
	flightsql.SqlInfoDDLCatalog:                                 false,
	flightsql.SqlInfoDDLSchema:                                  false,
	flightsql.SqlInfoDDLTable:                                   true,
	flightsql.SqlInfoIdentifierCase:                             int32(flightsql.SqlCaseSensitivityLowerCase),
	flightsql.SqlInfoIdentifierQuoteChar:                        `"`,
	flightsql.SqlInfoNullOrdering:                               int32(flightsql.SqlNullOrderingSortHigh),
	flightsql.SqlInfoSearchStringEscape:                         `\`,
}

func version() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		return build.Main.Version
	}
	return ""
}

func (s *server) registerInfo() (err error) {
	s.Alloc = memory.DefaultAllocator
	for id, value := range sqlInfo {
		err = errors.Join(err, s.RegisterSqlInfo(id, value))
	}
	return err
}

type infoIDs []uint32

func (ids infoIDs) GetInfo() []uint32 { return ids }

// DoGetSqlInfo leaves out what it does not know, where the library would fail.
func (s *server) DoGetSqlInfo(ctx context.Context, cmd flightsql.GetSqlInfo) (*arrow.Schema, chunks, error) { //nolint:revive // The library names it.
	var known infoIDs
	for id := range sqlInfo {
		if len(cmd.GetInfo()) == 0 || slices.Contains(cmd.GetInfo(), uint32(id)) {
			known = append(known, uint32(id))
		}
	}
	if slices.Sort(known); known == nil {
		return newListing(schema_ref.SqlInfo).send(nil)
	}
	return s.BaseServer.DoGetSqlInfo(ctx, known)
}

// listing builds a small result whose first columns are text.
type listing struct{ *array.RecordBuilder }

func newListing(schema *arrow.Schema) listing {
	return listing{array.NewRecordBuilder(memory.DefaultAllocator, schema)}
}

func (l listing) add(texts ...string) {
	for i, text := range texts {
		l.Field(i).(*array.StringBuilder).Append(text)
	}
}

func (l listing) send(err error) (*arrow.Schema, chunks, error) {
	defer l.Release()
	if err != nil {
		return nil, nil, err
	}
	out := make(chan arrowflight.StreamChunk, 1)
	out <- arrowflight.StreamChunk{Data: l.NewRecordBatch()}
	close(out)
	return l.Schema(), out, nil
}

// pattern is a LIKE pattern's parameter. With none, all names match.
func pattern(p *string) column.Value {
	if p == nil {
		return column.ValueOf("%")
	}
	return column.ValueOf(*p)
}

// inScope reports whether a command's filters let the one schema through.
func (s *server) inScope(ctx context.Context, cmd flightsql.GetDBSchemas) (bool, error) {
	result, err := s.db.Query(ctx, "SELECT $1 LIKE $2 AS matches", column.ValueOf(schemaName), pattern(cmd.GetDBSchemaFilterPattern()))
	if err != nil || cmd.GetCatalog() != nil && *cmd.GetCatalog() != catalogName {
		return false, err
	}
	for row, err := range mview.Rows[struct{ Matches bool }](result) {
		return row.Matches, err
	}
	return false, nil
}

func (s *server) GetFlightInfoCatalogs(_ context.Context, d *arrowflight.FlightDescriptor) (*arrowflight.FlightInfo, error) {
	return info(d, schema_ref.Catalogs, d.Cmd), nil
}

func (s *server) DoGetCatalogs(context.Context) (*arrow.Schema, chunks, error) {
	l := newListing(schema_ref.Catalogs)
	l.add(catalogName)
	return l.send(nil)
}

func (s *server) GetFlightInfoSchemas(_ context.Context, _ flightsql.GetDBSchemas, d *arrowflight.FlightDescriptor) (*arrowflight.FlightInfo, error) {
	return info(d, schema_ref.DBSchemas, d.Cmd), nil
}

func (s *server) DoGetDBSchemas(ctx context.Context, cmd flightsql.GetDBSchemas) (*arrow.Schema, chunks, error) {
	l := newListing(schema_ref.DBSchemas)
	ok, err := s.inScope(ctx, cmd)
	if ok {
		l.add(catalogName, schemaName)
	}
	return l.send(err)
}

func (s *server) GetFlightInfoTableTypes(_ context.Context, d *arrowflight.FlightDescriptor) (*arrowflight.FlightInfo, error) {
	return info(d, schema_ref.TableTypes, d.Cmd), nil
}

func (s *server) DoGetTableTypes(context.Context) (*arrow.Schema, chunks, error) {
	l := newListing(schema_ref.TableTypes)
	for _, t := range tableTypes {
		l.add(t)
	}
	return l.send(nil)
}

func tablesSchema(cmd flightsql.GetTables) *arrow.Schema {
	if cmd.GetIncludeSchema() {
		return schema_ref.TablesWithIncludedSchema
	}
	return schema_ref.Tables
}

func (s *server) GetFlightInfoTables(_ context.Context, cmd flightsql.GetTables, d *arrowflight.FlightDescriptor) (*arrowflight.FlightInfo, error) {
	return info(d, tablesSchema(cmd), d.Cmd), nil
}

func (s *server) DoGetTables(ctx context.Context, cmd flightsql.GetTables) (*arrow.Schema, chunks, error) {
	l := newListing(tablesSchema(cmd))
	return l.send(s.listTables(ctx, cmd, l))
}

func (s *server) listTables(ctx context.Context, cmd flightsql.GetTables, l listing) error {
	if ok, err := s.inScope(ctx, cmd); !ok {
		return err
	}
	result, err := s.db.Query(ctx, `SELECT name, CASE kind WHEN 'source' THEN 'SOURCE' WHEN 'table' THEN 'TABLE' ELSE 'VIEW' END AS type
		FROM weir_relations WHERE name LIKE $1 ORDER BY name`, pattern(cmd.GetTableNameFilterPattern()))
	if err != nil {
		return err
	}
	for relation, err := range mview.Rows[struct{ Name, Type string }](result) {
		if err != nil {
			return err
		}
		columns, _, err := s.db.Describe(relation.Name)
		if dropped := fault.Is(err, fault.UndefinedRelation); dropped || len(cmd.GetTableTypes()) > 0 && !slices.Contains(cmd.GetTableTypes(), relation.Type) {
			continue
		}
		if l.add(catalogName, schemaName, relation.Name, relation.Type); cmd.GetIncludeSchema() {
			l.Field(4).(*array.BinaryBuilder).Append(serialize(arrowconv.Schema(columns)))
		}
	}
	return nil
}

func (s *server) GetFlightInfoPrimaryKeys(_ context.Context, _ flightsql.TableRef, d *arrowflight.FlightDescriptor) (*arrowflight.FlightInfo, error) {
	return info(d, schema_ref.PrimaryKeys, d.Cmd), nil
}

func (s *server) DoGetPrimaryKeys(_ context.Context, table flightsql.TableRef) (*arrow.Schema, chunks, error) {
	l := newListing(schema_ref.PrimaryKeys)
	if table.Catalog != nil && *table.Catalog != catalogName || table.DBSchema != nil && *table.DBSchema != schemaName {
		return l.send(nil)
	}
	_, key, err := s.db.Describe(table.Table)
	for i, name := range key {
		l.add(catalogName, schemaName, table.Table, name)
		l.Field(4).(*array.Int32Builder).Append(int32(i + 1))
		l.Field(5).AppendNull()
	}
	return l.send(err)
}

package pgcatalog

import (
	"maps"
	"slices"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/pgvalue"
)

// The relations of information_schema.

type schemaInfo struct{ CatalogName, SchemaName, SchemaOwner string }

type tableName struct{ TableCatalog, TableSchema, TableName string }

type tableInfo struct {
	tableName
	TableType, IsInsertableInto string
}

type columnInfo struct {
	tableName
	ColumnName                                            string
	OrdinalPosition                                       int32
	ColumnDefault                                         *string
	IsNullable, DataType                                  string
	CharacterMaximumLength                                *int32
	NumericPrecision, NumericPrecisionRadix, NumericScale *int32
	DatetimePrecision                                     *int32
	CollationName, DomainName                             *string
	UdtCatalog, UdtSchema, UdtName                        string
	IsIdentity, IsGenerated, IsUpdatable                  string
}

type constraintName struct{ ConstraintCatalog, ConstraintSchema, ConstraintName string }

type constraintInfo struct {
	constraintName
	tableName
	ConstraintType string
}

type keyColumnInfo struct {
	constraintName
	tableName
	ColumnName      string
	OrdinalPosition int32
}

func init() {
	define(Information+".schemata", func(d *Database, add func(schemaInfo)) {
		for _, name := range slices.Sorted(maps.Keys(Schemas)) {
			add(schemaInfo{d.Name, name, Owner})
		}
	})
	byRelation(Information+".tables", func(d *Database, r Relation, add func(tableInfo)) {
		add(tableInfo{tableName{d.Name, r.Schema, r.Name}, kinds[r.Kind].standard, yesOrNo(r.Kind == Table || r.Kind == Source)})
	})
	byRelation(Information+".columns", func(d *Database, r Relation, add func(columnInfo)) {
		for i, field := range r.Columns {
			t := pgvalue.Of(field.Type)
			c := columnInfo{
				tableName: tableName{d.Name, r.Schema, r.Name}, ColumnName: field.Name, OrdinalPosition: int32(i + 1),
				ColumnDefault: r.defaultOf(i), IsNullable: yesOrNo(!r.notNull(i)), DataType: t.SQL(-1),
				UdtCatalog: d.Name, UdtSchema: Catalog, UdtName: t.Name, IsIdentity: "NO", IsGenerated: "NEVER", IsUpdatable: yesOrNo(r.Kind == Table),
			}
			c.measure(field.Type)
			add(c)
		}
	})
	byRelation(Information+".table_constraints", func(d *Database, r Relation, add func(constraintInfo)) {
		if len(r.PrimaryKey) > 0 {
			add(constraintInfo{constraintName{d.Name, r.Schema, r.KeyName()}, tableName{d.Name, r.Schema, r.Name}, "PRIMARY KEY"})
		}
	})
	byRelation(Information+".key_column_usage", func(d *Database, r Relation, add func(keyColumnInfo)) {
		for i, name := range r.PrimaryKey {
			add(keyColumnInfo{constraintName{d.Name, r.Schema, r.KeyName()}, tableName{d.Name, r.Schema, r.Name}, name, int32(i + 1)})
		}
	})
}

func yesOrNo(b bool) string {
	if b {
		return "YES"
	}
	return "NO"
}

var bits = map[column.Type]int32{column.Int16: 16, column.Int32: 32, column.Int64: 64, column.Float32: 24, column.Float64: 53}

// measure fills in the length, precision and scale that a type has.
func (c *columnInfo) measure(t column.Type) {
	switch {
	case t.Length > 0:
		c.CharacterMaximumLength = &t.Length
	case t.Kind == column.KindNumeric:
		if c.NumericPrecisionRadix = new(int32(10)); t != column.BareNumeric {
			c.NumericPrecision, c.NumericScale = new(int32(t.Precision)), new(int32(t.Scale))
		}
	case t.IsNumber():
		if c.NumericPrecision, c.NumericPrecisionRadix = new(bits[t]), new(int32(2)); t.IsInteger() {
			c.NumericScale = new(int32)
		}
	case t == column.Time, t == column.Interval:
		c.DatetimePrecision = new(int32(6))
	case t.IsDatetime():
		c.DatetimePrecision = new(int32(t.Precision))
	}
}

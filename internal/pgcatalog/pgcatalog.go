// Package pgcatalog describes a database in the relations that PostgreSQL's tools
// read: those of pg_catalog and information_schema.
package pgcatalog

import (
	"iter"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/setting"
	"github.com/weir/weir/internal/structs"
)

// Database is what one session sees at one moment.
type Database struct {
	Name, User string
	ProcessID  int32
	Settings   []setting.Setting
	Relations  iter.Seq[Relation]
}

// Kind says what a relation is. It is also the name of its access method.
type Kind string

// The kinds of relation.
const (
	Table            Kind = "table"
	Source           Kind = "source"
	MaterializedView Kind = "materialized view"
	SystemView       Kind = "system view"
)

// Relation is a table, a source or a view.
type Relation struct {
	// ID tells it from the others of the user's, or of the system's.
	ID           uint32
	Kind         Kind
	Schema, Name string
	Columns      column.Schema
	PrimaryKey   []string
	// NotNull and Defaults go by a column's position.
	NotNull  []int
	Defaults map[int]expr.Expr
}

// The schemas. All of a user's relations are in Public, and weir's own system views
// are in Catalog.
const (
	Public      = "public"
	Catalog     = "pg_catalog"
	Information = "information_schema"
)

// Schemas has the OID of each schema.
var Schemas = map[string]int64{Catalog: 11, Public: 2200, Information: 13000}

// Owner owns everything.
const Owner = "weir"

const (
	ownerOID       = 10
	firstSystemOID = 12000
	firstUserOID   = 16384
)

// OID lasts as long as the relation, whatever its name.
func (r Relation) OID() int64 {
	if r.Kind == SystemView {
		return firstSystemOID + int64(r.ID)
	}
	return firstUserOID + 2*int64(r.ID)
}

// KeyOID stands for the primary key, both as an index and as a constraint.
func (r Relation) KeyOID() int64 { return r.OID() + 1 }

// KeyName is the primary key's name.
func (r Relation) KeyName() string { return r.Name + "_pkey" }

// KeyColumns spells the primary key's columns as a list in brackets.
func (r Relation) KeyColumns() string {
	names := slices.Clone(r.PrimaryKey)
	for i, name := range names {
		names[i] = Quote(name)
	}
	return "(" + strings.Join(names, ", ") + ")"
}

func (r Relation) notNull(i int) bool {
	return slices.Contains(r.NotNull, i) || slices.Contains(r.PrimaryKey, r.Columns[i].Name)
}

// Roles has the OIDs of the owner and of the session's user.
func (d *Database) Roles() map[string]int64 {
	roles := map[string]int64{d.User: firstUserOID - 1}
	roles[Owner] = ownerOID
	return roles
}

var plainName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)

// Quote puts a name in quotes unless it is all small letters, digits and underscores.
func Quote(name string) string {
	if plainName.MatchString(name) {
		return name
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

// View is one of the relations of this package.
type View struct {
	Columns column.Schema
	// Rows is nil for a relation of things that weir does not have, such as policies.
	Rows func(*Database) column.Stream
}

// Views has them all by the name that a plan scans, which is bare for those of
// pg_catalog and qualified for those of information_schema.
var Views = map[string]View{}

var (
	wordStart   = regexp.MustCompile(`([a-z])([A-Z])`)
	columnTypes = map[reflect.Kind]column.Type{
		reflect.Bool: column.Boolean, reflect.Int16: column.Int16, reflect.Int32: column.Int32, reflect.Int64: column.Int64,
		reflect.Float32: column.Float32, reflect.String: column.String, reflect.Struct: column.TimestampTZ,
	}
)

// columnsOf gives a column for each of a struct's fields: table_name for TableName.
func columnsOf[Row any]() (columns column.Schema) {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Row]()) {
		t := field.Type
		if t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		if !field.Anonymous {
			name := strings.ToLower(wordStart.ReplaceAllString(field.Name, "${1}_$2"))
			columns = append(columns, column.Field{Name: name, Type: columnTypes[t.Kind()]})
		}
	}
	return columns
}

// define adds a view, whose rows list passes to add whenever it is scanned.
func define[Row any](name string, list func(d *Database, add func(Row))) {
	columns := columnsOf[Row]()
	Views[name] = View{columns, func(d *Database) column.Stream {
		return column.Generate(func(emit func(*column.Batch) error) error {
			encoder, err := structs.NewEncoder(reflect.TypeFor[Row](), columns, columns.Positions())
			if err != nil {
				return err
			}
			var rows []Row
			list(d, func(row Row) { rows = append(rows, row) })
			return column.Each(structs.Encode(encoder, rows, 0), emit)
		})
	}}
}

// byRelation is [define] for a view with some rows for each relation.
func byRelation[Row any](name string, list func(d *Database, r Relation, add func(Row))) {
	define(name, func(d *Database, add func(Row)) {
		for r := range d.Relations {
			list(d, r, add)
		}
	})
}

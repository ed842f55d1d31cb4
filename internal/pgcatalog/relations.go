package pgcatalog

import (
	"slices"
	"strings"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/pgvalue"
)

// The relations of pg_catalog that describe relations. A field that is never set is
// about something that weir does not have, and is false, 0, empty or NULL.

// kinds has each kind's letter, its access method's OID and its name in the SQL
// standard. A source is listed as a table, since it is written to like one.
var kinds = map[Kind]struct {
	letter   string
	method   int64
	standard string
}{
	Table: {"r", 9001, "BASE TABLE"}, Source: {"r", 9002, "BASE TABLE"},
	MaterializedView: {"m", 9003, "VIEW"}, SystemView: {"v", 0, "VIEW"},
}

// KeyMethod is the access method of a primary key, by which a table's rows are kept.
const KeyMethod = "sorted"

const keyMethodOID = 9004

type method struct {
	OID            int64
	Amname, Amtype string
}

type class struct {
	OID                                                                    int64
	Relname                                                                string
	Relnamespace, Reloftype, Relowner, Relam, Reltablespace, Reltoastrelid int64
	Reltuples                                                              float32
	Relhasindex, Relisshared                                               bool
	Relpersistence, Relkind                                                string
	Relnatts, Relchecks                                                    int16
	Relhasrules, Relhastriggers, Relhassubclass                            bool
	Relrowsecurity, Relforcerowsecurity, Relispopulated                    bool
	Relreplident                                                           string
	Relispartition                                                         bool
	Relacl, Reloptions, Relpartbound                                       *string
}

type attribute struct {
	Attrelid                   int64
	Attname                    string
	Atttypid                   int64
	Attlen, Attnum             int16
	Atttypmod                  int32
	Attndims                   int16
	Attstorage, Attcompression string
	Attnotnull, Atthasdef      bool
	Attidentity, Attgenerated  string
	Attisdropped, Attislocal   bool
	Attinhcount                int16
	Attcollation               int64
	Attstattarget              *int16
	Attacl, Attoptions         *string
}

type attributeDefault struct {
	Adrelid int64
	Adnum   int16
	Adbin   string
}

type index struct {
	Indexrelid, Indrelid                                                  int64
	Indnatts, Indnkeyatts                                                 int16
	Indisunique, Indisprimary, Indisclustered, Indisvalid, Indisreplident bool
	Indexprs, Indpred                                                     *string
}

type constraint struct {
	OID                                                  int64
	Conname                                              string
	Connamespace                                         int64
	Contype                                              string
	Condeferrable, Condeferred, Convalidated             bool
	Conrelid, Contypid, Conindid, Conparentid, Confrelid int64
	Conperiod                                            bool
}

type table struct {
	Schemaname, Tablename, Tableowner              string
	Tablespace                                     *string
	Hasindexes, Hasrules, Hastriggers, Rowsecurity bool
}

type materializedView struct {
	Schemaname, Matviewname, Matviewowner string
	Tablespace                            *string
	Hasindexes, Ispopulated               bool
}

type view struct{ Schemaname, Viewname, Viewowner string }

func init() {
	define("pg_am", func(_ *Database, add func(method)) {
		for _, kind := range []Kind{Table, Source, MaterializedView} {
			add(method{kinds[kind].method, string(kind), "t"})
		}
		add(method{keyMethodOID, KeyMethod, "i"})
	})
	byRelation("pg_class", classes)
	byRelation("pg_attribute", attributes)
	byRelation("pg_attrdef", func(_ *Database, r Relation, add func(attributeDefault)) {
		for i := range r.Columns {
			if text := r.defaultOf(i); text != nil {
				add(attributeDefault{r.OID(), int16(i + 1), *text})
			}
		}
	})
	byRelation("pg_index", func(_ *Database, r Relation, add func(index)) {
		if n := int16(len(r.PrimaryKey)); n > 0 {
			add(index{Indexrelid: r.KeyOID(), Indrelid: r.OID(), Indnatts: n, Indnkeyatts: n, Indisunique: true, Indisprimary: true, Indisvalid: true})
		}
	})
	byRelation("pg_constraint", func(_ *Database, r Relation, add func(constraint)) {
		if len(r.PrimaryKey) > 0 {
			add(constraint{OID: r.KeyOID(), Conname: r.KeyName(), Connamespace: Schemas[r.Schema], Contype: "p", Convalidated: true,
				Conrelid: r.OID(), Conindid: r.KeyOID()})
		}
	})
	byRelation("pg_tables", func(_ *Database, r Relation, add func(table)) {
		if r.Kind == Table || r.Kind == Source {
			add(table{Schemaname: r.Schema, Tablename: r.Name, Tableowner: Owner, Hasindexes: len(r.PrimaryKey) > 0})
		}
	})
	byRelation("pg_matviews", func(_ *Database, r Relation, add func(materializedView)) {
		if r.Kind == MaterializedView {
			add(materializedView{Schemaname: r.Schema, Matviewname: r.Name, Matviewowner: Owner, Ispopulated: true})
		}
	})
	byRelation("pg_views", func(_ *Database, r Relation, add func(view)) {
		if r.Kind == SystemView {
			add(view{r.Schema, r.Name, Owner})
		}
	})
}

func classes(_ *Database, r Relation, add func(class)) {
	const uncounted = -1
	c := class{
		OID: r.OID(), Relname: r.Name, Relnamespace: Schemas[r.Schema], Relowner: ownerOID, Relam: kinds[r.Kind].method,
		Reltuples: uncounted, Relhasindex: len(r.PrimaryKey) > 0, Relpersistence: "p", Relkind: kinds[r.Kind].letter,
		Relnatts: int16(len(r.Columns)), Relispopulated: true, Relreplident: "d",
	}
	if add(c); c.Relhasindex {
		c.OID, c.Relname, c.Relam, c.Relkind, c.Relnatts, c.Relhasindex = r.KeyOID(), r.KeyName(), keyMethodOID, "i", int16(len(r.PrimaryKey)), false
		add(c)
	}
}

func attributes(_ *Database, r Relation, add func(attribute)) {
	of := func(relation int64, position int, field column.Field) attribute {
		t := pgvalue.Of(field.Type)
		return attribute{Attrelid: relation, Attname: field.Name, Atttypid: int64(t.OID), Attlen: t.Size, Attnum: int16(position + 1),
			Atttypmod: pgvalue.Modifier(field.Type), Attstorage: "p", Attislocal: true, Attcollation: collationOf(field.Type)}
	}
	for i, field := range r.Columns {
		a := of(r.OID(), i, field)
		a.Attnotnull, a.Atthasdef = r.notNull(i), r.defaultOf(i) != nil
		add(a)
		if k := slices.Index(r.PrimaryKey, field.Name); k >= 0 {
			add(of(r.KeyOID(), k, field))
		}
	}
}

func (r Relation) defaultOf(i int) *string {
	if e, ok := r.Defaults[i]; ok {
		return new(e.String())
	}
	return nil
}

// The relations that are always empty, with the columns that tools ask for. An array
// is declared as text.
func init() {
	types := map[string]column.Type{"": column.String, "oid": column.Int64, "int": column.Int32, "bool": column.Boolean}
	for name, columns := range map[string]string{
		"pg_description":           "objoid:oid classoid:oid objsubid:int description",
		"pg_enum":                  "oid:oid enumtypid:oid enumsortorder:int enumlabel",
		"pg_extension":             "oid:oid extname extowner:oid extnamespace:oid extversion",
		"pg_inherits":              "inhrelid:oid inhparent:oid inhseqno:int inhdetachpending:bool",
		"pg_policy":                "oid:oid polname polrelid:oid polcmd polpermissive:bool polroles polqual polwithcheck",
		"pg_publication":           "oid:oid pubname pubowner:oid puballtables:bool",
		"pg_publication_namespace": "oid:oid pnpubid:oid pnnspid:oid",
		"pg_publication_rel":       "oid:oid prpubid:oid prrelid:oid prqual prattrs",
		"pg_statistic_ext":         "oid:oid stxrelid:oid stxname stxnamespace:oid stxowner:oid stxkeys stxstattarget:int stxkind",
		"pg_tablespace":            "oid:oid spcname spcowner:oid",
	} {
		var schema column.Schema
		for spec := range strings.FieldsSeq(columns) {
			name, t, _ := strings.Cut(spec, ":")
			schema = append(schema, column.Field{Name: name, Type: types[t]})
		}
		Views[name] = View{Columns: schema}
	}
}

package pgcatalog

import (
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/pgvalue"
)

// The relations of pg_catalog that describe the database as a whole.

// UTF8 is PostgreSQL's number for the one encoding that weir has.
const UTF8 = 6

const defaultCollationOID = 100

type namespace struct {
	OID      int64
	Nspname  string
	Nspowner int64
	Nspacl   *string
}

type dataType struct {
	OID                         int64
	Typname                     string
	Typnamespace, Typowner      int64
	Typlen                      int16
	Typtype, Typdelim, Typinput string
	Typrelid, Typelem, Typarray int64
	Typnotnull                  bool
	Typbasetype                 int64
	Typtypmod, Typndims         int32
	Typcollation                int64
	Typstorage                  string
	Typdefault                  *string
}

type collation struct {
	OID           int64
	Collname      string
	Collnamespace int64
}

type database struct {
	OID                                          int64
	Datname                                      string
	Datdba                                       int64
	Encoding                                     int32
	Datlocprovider                               string
	Datistemplate, Datallowconn                  bool
	Datconnlimit                                 int32
	Datcollate, Datctype                         string
	Datlocale, Daticulocale, Daticurules, Datacl *string
}

type role struct {
	OID                                              int64
	Rolname                                          string
	Rolsuper, Rolinherit, Rolcreaterole, Rolcreatedb bool
	Rolcanlogin, Rolreplication, Rolbypassrls        bool
	Rolconnlimit                                     int32
	Rolvaliduntil                                    *time.Time
}

type parameter struct{ Name, Setting, ShortDesc string }

func init() {
	const none = -1
	define("pg_namespace", func(_ *Database, add func(namespace)) {
		for _, name := range slices.Sorted(maps.Keys(Schemas)) {
			add(namespace{OID: Schemas[name], Nspname: name, Nspowner: ownerOID})
		}
	})
	define("pg_type", func(_ *Database, add func(dataType)) {
		for _, t := range pgvalue.Types {
			input := t.Name + "in"
			if t.Column.IsDatetime() || slices.Contains([]string{"numeric", "json", "jsonb", "uuid"}, t.Name) {
				input = t.Name + "_in"
			}
			add(dataType{Typinput: input, OID: int64(t.OID), Typname: t.Name, Typnamespace: Schemas[Catalog], Typowner: ownerOID, Typlen: t.Size,
				Typtype: "b", Typdelim: ",", Typtypmod: none, Typcollation: collationOf(t.Column), Typstorage: "p"})
		}
	})
	define("pg_collation", func(_ *Database, add func(collation)) {
		add(collation{defaultCollationOID, "default", Schemas[Catalog]})
	})
	define("pg_database", func(d *Database, add func(database)) {
		add(database{OID: 1, Datname: d.Name, Datdba: ownerOID, Encoding: UTF8, Datlocprovider: "b", Datallowconn: true, Datconnlimit: none,
			Datcollate: "C", Datctype: "C.UTF-8"})
	})
	define("pg_roles", func(d *Database, add func(role)) {
		roles := d.Roles()
		for _, name := range slices.Sorted(maps.Keys(roles)) {
			add(role{OID: roles[name], Rolname: name, Rolinherit: true, Rolcanlogin: true, Rolconnlimit: none})
		}
	})
	define("pg_settings", func(d *Database, add func(parameter)) {
		for _, s := range d.Settings {
			add(parameter{s.Name, s.Value, s.Description})
		}
	})
}

func collationOf(t column.Type) int64 {
	if t.Kind == column.KindString {
		return defaultCollationOID
	}
	return 0
}

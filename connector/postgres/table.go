package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/link"
	"github.com/weir/weir/internal/pgvalue"
)

const (
	// sequenceColumn has the number of the step that last wrote a row.
	sequenceColumn = "weir_sequence"
	// maxName is where PostgreSQL would cut a name short.
	maxName = 63
)

// table is where a sink's rows go. Its names are quoted.
type table struct {
	name string
	// columns are the view's and then the sequence.
	columns column.Schema
	key     []int
}

// tableOf reads the options that name the table, and checks that the view can have one.
func tableOf(e link.Endpoint) (table, error) {
	path := slices.DeleteFunc(pgx.Identifier{e.Options.Text("schema"), e.Options.Required("table")}, func(part string) bool { return part == "" })
	t := table{path.Sanitize(), append(slices.Clone(e.Columns), column.Field{Name: sequenceColumn, Type: column.Int64}), e.Key}
	switch {
	case e.Options.Err() != nil:
		return t, e.Options.Err()
	case !e.Keyed:
		return t, fault.New(fault.BadDefinition, "the rows have no key to upsert by").WithHint("use a view that selects all that it groups by, or a table with a primary key")
	case e.Columns.Index(sequenceColumn) >= 0:
		return t, fault.New(fault.DuplicateColumn, "the sink needs the column name %q for itself", sequenceColumn)
	case e.Options.Text("schema") == "" && strings.Contains(path[0], "."):
		return t, fault.New(fault.BadParameter, "option table: %q could be a name, or a schema and a name", path[0]).WithHint("give the schema in the option schema")
	}
	for _, name := range slices.Concat(path, e.Columns.Names()) {
		if len(name) > maxName || strings.ContainsRune(name, 0) {
			return t, fault.New(fault.BadParameter, "%q is no name in PostgreSQL, which allows %d bytes and no zero byte", name, maxName)
		}
	}
	for i := range t.columns {
		field := &t.columns[i]
		if field.Type.IsTimestamp() && field.Type.Precision > 6 {
			if field.Type.Precision = 6; slices.Contains(t.key, i) {
				return t, fault.New(fault.TypeMismatch, "key column %q has nanoseconds, which PostgreSQL cannot tell apart", field.Name)
			}
		}
		field.Name = pgx.Identifier{field.Name}.Sanitize()
	}
	return t, nil
}

// list spells some columns. In the pattern, %[1]s is a column's name, %[2]s its name in
// the staging table, and %[3]s its type.
func (t table) list(pattern string, positions []int) string {
	items := make([]string, len(positions))
	for n, i := range positions {
		items[n] = fmt.Sprintf(pattern, t.columns[i].Name, staged(i), t.columns[i].Type.SQL())
	}
	return strings.Join(items, ", ")
}

func staged(i int) string { return fmt.Sprint("c", i) }

func (t table) create() string {
	unique := ""
	if len(t.key) > 0 {
		unique = ", " + t.unique()
	}
	return fmt.Sprintf("CREATE TABLE %s (%s NOT NULL%s); %s", t.name, t.list("%[1]s %[3]s", t.columns.Positions()), unique, t.buildReplicaIdentity())
}

// buildReplicaIdentity returns the statement that lets a publication have the table's updates
// and deletes. A unique index cannot be the identity, as its columns allow NULL.
func (t table) buildReplicaIdentity() string {
	return "ALTER TABLE " + t.name + " REPLICA IDENTITY FULL"
}

func (t table) unique() string { return "UNIQUE NULLS NOT DISTINCT (" + t.list("%[1]s", t.key) + ")" }

// stage makes the table that steps are copied into.
func (t table) stage() string {
	return "CREATE TEMPORARY TABLE " + staging + " (" + t.list("%[2]s %[3]s", t.columns.Positions()) + ", gone boolean) ON COMMIT DELETE ROWS"
}

const staging = "pg_temp.weir_staged_steps"

func (t table) sequence() string { return staged(len(t.columns) - 1) }

// remove applies the staged deletes whose keys have their NULLs where nulls has a 1. With
// IS NOT DISTINCT FROM one statement would do for all, but could use no index.
func (t table) remove(nulls string) string {
	text := fmt.Sprintf("DELETE FROM %s t USING %s s WHERE s.gone AND coalesce(t.%s, 0) < s.%s", t.name, staging, sequenceColumn, t.sequence())
	for n := range t.key {
		if nulls[n] == 1 {
			text += t.list(" AND t.%[1]s IS NULL AND s.%[2]s IS NULL", t.key[n:n+1])
		} else {
			text += t.list(" AND t.%[1]s = s.%[2]s", t.key[n:n+1])
		}
	}
	return text
}

// upsert applies each key's last staged step, unless that is a delete.
func (t table) upsert() string {
	all := t.columns.Positions()
	insert := fmt.Sprintf("INSERT INTO %s AS t (%s) SELECT %s FROM", t.name, t.list("%[1]s", all), t.list("%[2]s", all))
	if len(t.key) == 0 {
		return fmt.Sprintf(`DELETE FROM %[1]s WHERE coalesce(%[2]s, 0) < (SELECT max(%[3]s) FROM %[4]s);
			%[5]s (SELECT * FROM %[4]s ORDER BY %[3]s DESC LIMIT 1) s WHERE NOT gone AND NOT EXISTS (SELECT FROM %[1]s)`,
			t.name, sequenceColumn, t.sequence(), staging, insert)
	}
	rest := slices.DeleteFunc(all, func(i int) bool { return slices.Contains(t.key, i) })
	return fmt.Sprintf(`%[1]s (SELECT DISTINCT ON (%[2]s) * FROM %[3]s ORDER BY %[2]s, %[4]s DESC) s WHERE NOT gone
		ON CONFLICT (%[5]s) DO UPDATE SET %[6]s WHERE coalesce(t.%[7]s, 0) < excluded.%[7]s`,
		insert, t.list("%[2]s", t.key), staging, t.sequence(), t.list("%[1]s", t.key), t.list("%[1]s = excluded.%[1]s", rest), sequenceColumn)
}

// sweep deletes the rows that a snapshot does not have.
func (t table) sweep(snapshot int64) string {
	return fmt.Sprintf("DELETE FROM %s WHERE coalesce(%s, 0) < %d", t.name, sequenceColumn, snapshot)
}

// existing is a column of a table that is already there.
type existing struct {
	Name, Type string
	OID        uint32
	Modifier   int32
	// Required columns need a value in each insert.
	Required bool
}

// holds reports whether the column takes every value of a type, unchanged.
func (c existing) holds(t column.Type) bool {
	unlimited := c.Modifier == -1 || c.Modifier == 6 && (t.IsTimestamp() || t.Kind == column.KindTime)
	return c.OID == pgvalue.Of(t).OID && (unlimited || c.Modifier == pgvalue.Modifier(t)) ||
		t.Kind == column.KindString && (c.Type == "text" || c.Type == "character varying")
}

// check names the first way in which a table that exists does not suit.
func (t table) check(ctx context.Context, conn *pgx.Conn) error {
	rows, _ := conn.Query(ctx, `SELECT '"' || replace(attname, '"', '""') || '"', format_type(atttypid, atttypmod), atttypid, atttypmod,
			attnotnull AND NOT atthasdef AND attidentity = ''
		FROM pg_attribute WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum`, t.name)
	found, err := pgx.CollectRows(rows, pgx.RowToStructByPos[existing])
	if err != nil {
		return err
	}
	for _, field := range t.columns {
		if i := slices.IndexFunc(found, func(c existing) bool { return c.Name == field.Name }); i < 0 {
			return fault.New(fault.UndefinedColumn, "table %s has no column %s", t.name, field.Name).
				WithHint("ALTER TABLE %s ADD %s %s; the sink will replace all of the table's rows", t.name, field.Name, field.Type.SQL())
		} else if !found[i].holds(field.Type) {
			return fault.New(fault.TypeMismatch, "column %s of table %s is %s, but the sink writes %s", field.Name, t.name, found[i].Type, field.Type.SQL())
		}
	}
	for _, c := range found {
		if c.Required && t.columns.Index(c.Name) < 0 {
			return fault.New(fault.NotNull, "column %s of table %s needs a value, and the view has none for it", c.Name, t.name)
		}
	}
	unique := len(t.key) == 0
	if !unique {
		err = conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_index, LATERAL (
				SELECT array_agg('"' || replace(attname, '"', '""') || '"') AS names, bool_and(attnotnull) AS required
				FROM pg_attribute WHERE attrelid = indrelid AND attnum = ANY (indkey[0:indnkeyatts - 1])) a
			WHERE indrelid = $1::text::regclass AND indisunique AND indisvalid AND indimmediate AND indpred IS NULL AND indexprs IS NULL
				AND (indnullsnotdistinct OR required) AND names @> $2::text[] AND names <@ $2::text[])`, t.name, t.columns.Pick(t.key).Names()).Scan(&unique)
	}
	if err == nil && !unique {
		return fault.New(fault.BadDefinition, "table %s has no unique key on (%s) that treats NULLs as equal", t.name, t.list("%[1]s", t.key)).
			WithHint("ALTER TABLE %s ADD %s", t.name, t.unique())
	}
	return err
}

// lock waits for any other sink's transaction on a table. The first number is "weir" in ASCII.
func lock(oid uint32) string {
	return fmt.Sprintf("SELECT pg_advisory_xact_lock(2003134834, %d::oid::int)", oid)
}

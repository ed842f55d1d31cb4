// Package pgvalue gives weir's types PostgreSQL's identities, and turns values into
// and out of its text and binary formats, for the wire protocol and for COPY.
package pgvalue

import (
	"slices"

	"github.com/weir/weir/column"
)

// Type is one of PostgreSQL's types.
type Type struct {
	OID uint32
	// Name is pg_type.typname, such as int8.
	Name string
	// Size is a value's length in bytes, or negative if that varies.
	Size int16
	// Column is the type in which weir holds its values.
	Column column.Type
}

const (
	oidOID     = 26
	uuidOID    = 2950
	jsonbOID   = 3802
	varcharOID = 1043
)

// Types lists the types that weir knows. It starts with one for each [column.Kind],
// in their order. After varchar come those that only a parameter may have.
var Types = []Type{
	{705, "unknown", -2, column.Unknown},
	{16, "bool", 1, column.Boolean},
	{21, "int2", 2, column.Int16},
	{23, "int4", 4, column.Int32},
	{20, "int8", 8, column.Int64},
	{700, "float4", 4, column.Float32},
	{701, "float8", 8, column.Float64},
	{1700, "numeric", -1, column.BareNumeric},
	{25, "text", -1, column.String},
	{17, "bytea", -1, column.Bytes},
	{1082, "date", 4, column.Date},
	{1083, "time", 8, column.Time},
	{1114, "timestamp", 8, column.Timestamp},
	{1184, "timestamptz", 8, column.TimestampTZ},
	{1186, "interval", 16, column.Interval},
	{varcharOID, "varchar", -1, column.String},
	{18, "char", 1, column.String},
	{19, "name", 64, column.String},
	{oidOID, "oid", 4, column.Int64},
	{114, "json", -1, column.String},
	{1042, "bpchar", -1, column.String},
	{uuidOID, "uuid", 16, column.String},
	{jsonbOID, "jsonb", -1, column.String},
}

// Of returns the type that clients see: for strings, varchar with a length and text
// without one.
func Of(t column.Type) Type {
	if t.Length > 0 {
		varchar, _ := ByOID(varcharOID)
		return varchar
	}
	return Types[t.Kind]
}

// ByOID finds a type in [Types].
func ByOID(oid uint32) (t Type, found bool) {
	i := slices.IndexFunc(Types, func(t Type) bool { return t.OID == oid })
	if i < 0 {
		return Type{}, false
	}
	return Types[i], true
}

// Modifier returns PostgreSQL's typmod for t's length or precision, or -1 for none.
func Modifier(t column.Type) int32 {
	switch {
	case t.Length > 0:
		return t.Length + header
	case t.Kind == column.KindNumeric && t.Precision > 0:
		return int32(t.Precision)<<16 | int32(t.Scale) + header
	case t.IsTimestamp() && t.Precision != 6:
		return int32(t.Precision)
	}
	return -1
}

// The binary format counts dates and timestamps from 2000-01-01.
const (
	epochDays   = 10957
	epochMicros = epochDays * 86400 * 1e6
)

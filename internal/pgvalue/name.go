package pgvalue

import (
	"cmp"
	"fmt"
)

// sqlNames has the types that SQL spells otherwise than pg_type does, each as the
// words before and after its modifier.
var sqlNames = map[string][2]string{
	"bool": {"boolean"}, "int2": {"smallint"}, "int4": {"integer"}, "int8": {"bigint"},
	"float4": {"real"}, "float8": {"double precision"},
	"varchar": {"character varying"}, "bpchar": {"character"}, "char": {`"char"`},
	"time": {"time", " without time zone"}, "timestamp": {"timestamp", " without time zone"}, "timestamptz": {"timestamp", " with time zone"},
}

// SQL spells the type with a [Modifier], as PostgreSQL's format_type does.
func (from Type) SQL(modifier int32) string {
	words, brackets := sqlNames[from.Name], ""
	switch size := modifier - header; {
	case modifier >= 0 && words[1] != "":
		brackets = fmt.Sprintf("(%d)", modifier)
	case size >= 0 && from.Name == "numeric":
		brackets = fmt.Sprintf("(%d,%d)", size>>16, size&0xffff)
	case size > 0 && (from.Name == "varchar" || from.Name == "bpchar"):
		brackets = fmt.Sprintf("(%d)", size)
	}
	return cmp.Or(words[0], from.Name) + brackets + words[1]
}

// header is the length of a variable-length value's header, which a modifier counts in.
const header = 4

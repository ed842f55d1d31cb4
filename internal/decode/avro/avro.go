// Package avro translates Avro data to JSON: messages that are framed for Confluent's
// schema registry, and object container files. Fields then match columns by name and
// path as JSON's do, whichever version of a schema wrote them.
package avro

import (
	"errors"
	"slices"

	"github.com/weir/weir/column"
)

// Schema is a parsed schema. It is safe for concurrent use.
type Schema struct {
	root      *node
	translate step
}

// JSONPassthrough is the schema of messages that a registry says are JSON already.
var JSONPassthrough = &Schema{root: &node{kind: "record"}, translate: func(s *state) {
	s.out.Buf, s.in = append(s.out.Buf, s.in...), nil
}}

// CheckRows returns an error if no value of the schema can be a row.
func (s *Schema) CheckRows() error {
	if !canHoldFields(s.root) {
		return errors.New("its top-level type is " + s.root.kind + ", which has no fields to match columns")
	}
	return nil
}

func canHoldFields(n *node) bool {
	return n.kind == "record" || n.kind == "map" || slices.ContainsFunc(n.children, canHoldFields)
}

// Columns returns the fields of a top-level record with their SQL types. A field of
// type null is [column.Unknown], and one with no SQL equivalent is text.
func (s *Schema) Columns() (column.Schema, error) {
	root := unwrapNullable(s.root)
	if root.kind != "record" {
		return nil, errors.New("its top-level type is " + root.kind + ", and columns are inferred only from a record")
	}
	columns := make(column.Schema, len(root.names))
	for i, name := range root.names {
		columns[i] = column.Field{Name: name, Type: getSQLType(unwrapNullable(root.children[i]))}
	}
	return columns, nil
}

// unwrapNullable returns T for a union of null and T, and any other type unchanged.
func unwrapNullable(n *node) *node {
	if n.kind != "union" {
		return n
	}
	branches := slices.DeleteFunc(slices.Clone(n.children), func(branch *node) bool { return branch.kind == "null" })
	if len(branches) != 1 {
		return n
	}
	return branches[0]
}

// appendJSON translates the value at the start of data, and returns the bytes that follow it.
func (s *state) appendJSON(dst, data []byte, schema *Schema) (json, rest []byte, err error) {
	s.in, s.out.Buf, s.limit, s.depth, s.err = data, dst, len(dst)+maxJSON, 0, nil
	schema.translate(s)
	return s.out.Buf, s.in, s.err
}

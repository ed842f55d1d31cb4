package mview

import (
	"slices"

	"github.com/weir/weir/column"
)

// Describe returns a relation's columns, and those of its primary key if it has one.
func (db *DB) Describe(relation string) (columns column.Schema, primaryKey []string, err error) {
	r := db.relations.Load()
	found, err := r.schema.Relation(relation)
	if err != nil {
		return nil, nil, err
	}
	if s := r.sources[relation]; s != nil {
		primaryKey = slices.Clone(s.PrimaryKey)
	}
	return slices.Clone(found.Columns), primaryKey, nil
}

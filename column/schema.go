package column

import "slices"

// Field is a named, typed column.
type Field struct {
	Name string `json:"Name"`
	Type Type   `json:"Type"`
}

// Schema is the columns of a relation or a batch, in order.
type Schema []Field

// Index returns the position of the first column with that name, or -1.
func (s Schema) Index(name string) int {
	return slices.IndexFunc(s, func(f Field) bool { return f.Name == name })
}

// Names returns the columns' names.
func (s Schema) Names() []string {
	names := make([]string, len(s))
	for i, f := range s {
		names[i] = f.Name
	}
	return names
}

// Types returns the columns' types.
func (s Schema) Types() []Type {
	types := make([]Type, len(s))
	for i, f := range s {
		types[i] = f.Type
	}
	return types
}

// Pick returns the columns at the given positions.
func (s Schema) Pick(positions []int) Schema { return gather(nil, s, positions) }

// Positions returns the position of every column.
func (s Schema) Positions() []int {
	all := make([]int, len(s))
	for i := range all {
		all[i] = i
	}
	return all
}

package decode

import (
	"cmp"
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/arrowconv"
	"github.com/weir/weir/internal/fault"
)

// fromTyped takes the first file's columns, with types that hold those of every file.
// A column of a type that weir lacks is called text, and fails only a query that reads it.
func (in *Inferred) fromTyped(ctx context.Context, describe func(*File) (column.Schema, error)) error {
	for n, path := range in.paths {
		var stored column.Schema
		err := in.peek(path, func(f *File) (err error) {
			stored, err = describe(f)
			return cmp.Or(err, ctx.Err())
		})
		if err == nil && n == 0 {
			err = in.name(distinctNames(stored.Names()))
		}
		if err != nil {
			return err
		}
		positions, _, err := match(in.Columns, stored.Names())
		if err != nil {
			return fault.Within(err, "%s", path)
		}
		for i, at := range positions {
			c, t := &in.Columns[i], stored[at].Type
			switch {
			case t == column.Unknown:
			case n == 0, t.Kind > c.Type.Kind && (t.IsInteger() && c.Type.IsInteger() || t == column.Float64 && c.Type == column.Float32):
				c.Type = t
			case t.Kind == c.Type.Kind && t.Scale == c.Type.Scale:
				c.Type.Precision = max(c.Type.Precision, t.Precision)
			case t.IsInteger() && c.Type.IsInteger(), t == column.Float32 && c.Type == column.Float64:
			default:
				return fault.New(fault.TypeMismatch, "column %q is %s in %s, but %s in %s", c.Name, c.Type.SQL(), in.paths[0], t.SQL(), path).
					WithHint("declare a table, and COPY the files into it")
			}
		}
	}
	return nil
}

func (f *File) arrowSchema() (stored column.Schema, err error) {
	records, err := f.startArrow()
	if err != nil {
		return nil, err
	}
	for _, field := range records.Schema().Fields() {
		c := column.Field{Name: field.Name}
		if alone, err := arrowconv.Columns(arrow.NewSchema([]arrow.Field{field}, nil)); err == nil {
			c = alone[0]
		}
		stored = append(stored, c)
	}
	return stored, nil
}

func (f *File) parquetSchema() (stored column.Schema, err error) {
	content, err := f.randomAccess()
	if err != nil {
		return nil, err
	}
	defer f.survive(&err)
	footer, err := readParquetFooter(content)
	if err != nil {
		return nil, f.damaged(err)
	}
	s := footer.Schema
	for i := range s.Root().NumFields() {
		node := s.Root().Field(i)
		// Bytes that are not marked as text stay bytes.
		c := parquetColumn{Field: column.Field{Type: column.Bytes}}
		if _, plain := node.LogicalType().(schema.NoLogicalType); !plain {
			c.Type = column.String
		}
		_, isNull := node.LogicalType().(schema.NullLogicalType)
		// Only the stored type matters, not whether it converts.
		if _ = c.bind(footer, node); c.stored.Validate() != nil || isNull {
			c.stored = column.Unknown
		}
		stored = append(stored, column.Field{Name: node.Name(), Type: c.stored})
	}
	return stored, nil
}

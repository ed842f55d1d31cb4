package decode

import (
	"time"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/format"
)

// parquetColumn is a wanted column, and how a file stores it.
type parquetColumn struct {
	column.Field
	index    int
	leaf     *schema.Column
	zone     *time.Location
	spelling format.Spelling
	// stored is the SQL type of the file's values.
	stored column.Type
	// unsigned, millis and nanos say that stored integers need adjusting to that type.
	unsigned, millis, nanos bool
	// fromParquetCpp says that the writer was Arrow C++ before version 4, under its earlier name.
	fromParquetCpp bool
}

func findColumns(footer *parquetFooter, declared column.Schema, wanted []int, opts Options) ([]parquetColumn, error) {
	s := footer.Schema
	names := make([]string, s.Root().NumFields())
	for i := range names {
		names[i] = s.Root().Field(i).Name()
	}
	positions, _, err := match(declared, names)
	if err != nil {
		return nil, err
	}
	columns := make([]parquetColumn, len(wanted))
	for i, at := range wanted {
		columns[i].Field, columns[i].zone, columns[i].spelling = declared[at], opts.Zone, opts.Spelling
		if err := columns[i].bind(footer, s.Root().Field(positions[at])); err != nil {
			return nil, fault.Within(err, "column %q", declared[at].Name)
		}
	}
	return columns, nil
}

func (c *parquetColumn) bind(footer *parquetFooter, node schema.Node) error {
	if node.Type() != schema.Primitive || node.RepetitionType() == parquet.Repetitions.Repeated {
		return fault.New(fault.Unsupported, "lists, maps and structs are not supported")
	}
	c.index = footer.Schema.ColumnIndexByNode(node)
	c.leaf = footer.Schema.Column(c.index)
	if footer.unsupported[c.index] {
		return fault.New(fault.Unsupported, "its Parquet logical type is unknown, or invalid for the physical type %s", c.leaf.PhysicalType())
	}
	c.fromParquetCpp = footer.WriterVersion().App == "parquet-cpp"
	if c.stored = c.storedType(); c.stored.Validate() != nil {
		return fault.New(fault.Unsupported, "Parquet type %s is not supported", c.leaf.LogicalType())
	}
	if c.isEpoch() && c.spelling.Epoch == 0 {
		return fault.New(fault.TypeMismatch, "the file holds plain integers, which have no unit to make them a %s", c.Type.SQL()).
			WithHint(epochHint)
	}
	_, err := c.converter()
	return err
}

func (c *parquetColumn) isEpoch() bool { return c.stored.IsInteger() && c.Type.OnTimeline() }

// converter returns nil if the column needs none: text is parsed instead.
func (c *parquetColumn) converter() (*expr.Converter, error) {
	if c.stored == c.Type || c.stored == column.String || c.isEpoch() {
		return nil, nil
	}
	return expr.NewConverter(c.stored, c.Type, c.zone)
}

// storedType returns Unknown if no type fits.
func (c *parquetColumn) storedType() column.Type {
	switch t := c.leaf.LogicalType().(type) {
	case schema.NoLogicalType:
		return c.physicalType()
	case schema.StringLogicalType, schema.EnumLogicalType, schema.JSONLogicalType, schema.BSONLogicalType:
		return c.physicalType()
	case schema.NullLogicalType:
		// No row has a value, and text can become any type.
		return column.String
	case schema.UUIDLogicalType:
		return column.String
	case schema.IntLogicalType:
		if c.unsigned = !t.IsSigned(); c.unsigned && t.BitWidth() == 64 {
			return column.Numeric(20, 0)
		} else if c.unsigned {
			return column.Int64
		}
		return c.physicalType()
	case schema.DecimalLogicalType:
		return column.Numeric(uint8(min(t.Precision(), 255)), uint8(t.Scale()))
	case schema.Float16LogicalType:
		return column.Float32
	case schema.DateLogicalType:
		return column.Date
	case schema.IntervalLogicalType:
		return column.Interval
	case schema.TimeLogicalType:
		c.millis, c.nanos = t.TimeUnit() == schema.TimeUnitMillis, t.TimeUnit() == schema.TimeUnitNanos
		return column.Time
	case schema.TimestampLogicalType:
		stored := column.Timestamp
		if t.IsAdjustedToUTC() {
			stored = column.TimestampTZ
		}
		if c.millis = t.TimeUnit() == schema.TimeUnitMillis; t.TimeUnit() == schema.TimeUnitNanos {
			stored.Precision = 9
		}
		return stored
	}
	return column.Unknown
}

func (c *parquetColumn) physicalType() column.Type {
	switch c.leaf.PhysicalType() {
	case parquet.Types.Boolean:
		return column.Boolean
	case parquet.Types.Int32:
		return column.Int32
	case parquet.Types.Int64:
		return column.Int64
	case parquet.Types.Float:
		return column.Float32
	case parquet.Types.Double:
		return column.Float64
	case parquet.Types.Int96:
		// It does not say whether it is an instant, so the declared type decides.
		// Its range is too wide for nanoseconds unless they are asked for.
		stored := column.Timestamp
		if c.Type.IsTimestamp() {
			stored.Kind = c.Type.Kind
		}
		if c.Type.IsTimestamp() && c.Type.Precision > 6 {
			stored.Precision = 9
		}
		return stored
	}
	// Some writers do not mark text, so the declared type decides.
	if c.Type == column.Bytes {
		return column.Bytes
	}
	return column.String
}

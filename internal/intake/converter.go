package intake

import "github.com/weir/weir/column"

// Convert checks a vector and converts it, as a [Loader] does. The result is valid
// until the next call. With an error it returns the index of the invalid row.
type Convert func(v *column.Vector) (out *column.Vector, badRow int, err error)

// NewConvert returns a Convert for data whose natural type is known only while it is
// read. unsigned is as in [Input], and the zone is UTC.
func NewConvert(natural, declared column.Type, unsigned bool) (Convert, error) {
	c, err := newCast(natural, declared, unsigned, nil)
	return c.apply, err
}

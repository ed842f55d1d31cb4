package decode

import (
	"slices"
	"strings"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
)

// looseName drops what people vary in a name: case, and spaces for underscores.
func looseName(name string) string {
	return strings.ToLower(strings.Join(strings.Fields(name), "_"))
}

// match finds each declared column among a file's names. It reports the first
// that it cannot place, and how many it found.
func match(declared column.Schema, names []string) (positions []int, found int, err error) {
	names = withDistinct(names, declared)
	exact, loose := map[string][]int{}, map[string][]int{}
	for i, name := range names {
		exact[name] = append(exact[name], i)
		if declared.Index(name) < 0 {
			loose[looseName(name)] = append(loose[looseName(name)], i)
		}
	}
	positions = make([]int, len(declared))
	for i, field := range declared {
		at := exact[field.Name]
		if at == nil {
			at = loose[looseName(field.Name)]
		}
		if len(at) > 0 {
			positions[i] = at[0]
			found++
		}
		switch {
		case err != nil:
		case len(at) > 1:
			err = fault.New(fault.AmbiguousColumn, "the file has column %q more than once, as fields %d and %d", field.Name, at[0]+1, at[1]+1)
		case len(at) == 0, slices.Contains(positions[:i], at[0]):
			err = missing(field.Name, declared, names)
		}
	}
	return positions, found, err
}

func missing(name string, declared column.Schema, names []string) error {
	spare := slices.DeleteFunc(slices.Clone(names), func(n string) bool { return declared.Index(n) >= 0 })
	return fault.New(fault.UndefinedColumn, "the file has no column %q", name).
		WithHint("it has %.200q", strings.Join(names, ", ")).
		Suggest(name, spare)
}

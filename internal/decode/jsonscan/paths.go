package jsonscan

import (
	"slices"
	"strconv"
	"strings"
)

// Paths says which values to pick. A path is keys and array positions joined by
// dots, as in items.0.price or $.items[0].price. A key may itself hold dots.
type Paths struct {
	names  []string
	wanted int
	fold   func(key string) string
	// exact and loose give the columns at each path, of which there may be none.
	exact, loose map[string][]int
	// parents has every loose path that leads on to another.
	parents map[string]bool
	// items is past the greatest array position in any path.
	items int
}

var brackets = strings.NewReplacer("[", ".", "]", "")

// NewPaths picks the wanted ones, by position, of some paths. A key that no path
// spells exactly matches those that fold to the same text.
func NewPaths(paths []string, wanted []int, fold func(key string) string) *Paths {
	p := &Paths{wanted: len(wanted), fold: fold, exact: map[string][]int{}, loose: map[string][]int{}, parents: map[string]bool{}}
	p.names = make([]string, len(wanted))
	for i, path := range paths {
		var columns []int
		for at := slices.Index(wanted, i); at >= 0 && at < len(wanted); at++ {
			if wanted[at] == i {
				columns, p.names[at] = append(columns, at), path
			}
		}
		p.add(path, columns)
		if dotted := brackets.Replace(strings.TrimPrefix(path, "$.")); dotted != path {
			p.add(dotted, columns)
		}
	}
	return p
}

func (p *Paths) add(path string, columns []int) {
	loose := p.loosen(path)
	p.exact[path], p.loose[loose] = append(p.exact[path], columns...), append(p.loose[loose], columns...)
	for i := range len(loose) {
		if loose[i] == '.' {
			p.parents[loose[:i]] = true
			step, _, _ := strings.Cut(loose[i+1:], ".")
			if n, err := strconv.ParseUint(step, 10, 16); err == nil {
				p.items = max(p.items, int(n)+1)
			}
		}
	}
}

func (p *Paths) loosen(path string) string {
	steps := strings.Split(path, ".")
	for i, step := range steps {
		steps[i] = p.fold(step)
	}
	return strings.Join(steps, ".")
}

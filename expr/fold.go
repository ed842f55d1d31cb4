package expr

import (
	"slices"
	"strings"

	"github.com/weir/weir/column"
)

// Fold evaluates r's constant parts, and simplifies AND, OR, CASE and coalesce
// around them. A part that fails is an error, unless one of those might never
// evaluate it: then it is left as it is.
func (r Resolved) Fold() (Resolved, error) { return new(Folder).Fold(r) }

// Folder folds the expressions of one statement, and bounds the text that they come to.
type Folder struct{ text int }

// Fold is [Resolved.Fold].
func (f *Folder) Fold(r Resolved) (Resolved, error) { return f.fold(r, true) }

func (f *Folder) keep(r Resolved) (Resolved, error) {
	f.text += len(r.Value.Text)
	return r, column.CheckText(f.text)
}

// fold is certain if every row reaches r.
func (f *Folder) fold(r Resolved, certain bool) (Resolved, error) {
	if len(r.Args) == 0 {
		return r, nil
	}
	logic := r.Name == "and" || r.Name == "or"
	lazy := logic || r.Name == "case" || r.Name == "coalesce"
	r.Args = slices.Clone(r.Args)
	for i, arg := range r.Args {
		var err error
		if r.Args[i], err = f.fold(arg, certain && !logic && (!lazy || i == 0)); err != nil {
			return r, err
		}
	}
	switch _, compares := comparisons[r.Name]; {
	case r.hasConstantArgs() && certain:
		value, err := r.evaluate()
		if err != nil {
			return r, err
		}
		return f.keep(value)
	case r.hasConstantArgs():
		return f.keep(r.tryEvaluate())
	case logic:
		return r.foldLogic(), nil
	case r.Name == "case":
		return r.foldCase(), nil
	case r.Name == "coalesce":
		r.Args = slices.DeleteFunc(r.Args, func(arg Resolved) bool { return arg.Value.Null })
		if i := slices.IndexFunc(r.Args, Resolved.isLiteral); i >= 0 {
			r.Args = r.Args[:i+1]
		}
		return r.orOnlyArg(), nil
	case compares:
		return r.foldComparison(), nil
	}
	return r, nil
}

func (r Resolved) isLiteral() bool { return r.Op == OpLiteral }

func (r Resolved) hasConstantArgs() bool {
	return !slices.ContainsFunc(r.Args, func(arg Resolved) bool { return !arg.isLiteral() })
}

func (r Resolved) orOnlyArg() Resolved {
	if len(r.Args) == 1 {
		return r.Args[0]
	}
	return r
}

func (r Resolved) foldLogic() Resolved {
	decisive, neutral := Const(column.ValueOf(r.Name == "or")), Const(column.ValueOf(r.Name == "and"))
	if slices.ContainsFunc(r.Args, decisive.Equal) {
		return decisive
	}
	r.Args = flatten(r.Name, slices.DeleteFunc(r.Args, neutral.Equal))
	return r.orOnlyArg()
}

func (r Resolved) foldCase() Resolved {
	var kept []Resolved
	otherwise := r.Args[len(r.Args)-1]
	for i := 0; i+1 < len(r.Args); i += 2 {
		if condition := r.Args[i]; !condition.isLiteral() {
			kept = append(kept, condition, r.Args[i+1])
		} else if !condition.Value.Null && condition.Value.Int != 0 {
			otherwise = r.Args[i+1]
			break
		}
	}
	kept = append(kept, otherwise)
	r.Args = kept
	return r.orOnlyArg()
}

// foldComparison takes a lossless cast off one side, if the other has become a
// literal that can be converted instead.
func (r Resolved) foldComparison() Resolved {
	for i, side := range r.Args {
		if side.Op != OpCast || side.Zone != "" || !r.Args[1-i].isLiteral() {
			continue
		}
		inner, args := side.Args[0], slices.Clone(r.Args)
		from, to := inner.Type, side.Type
		lossless := to.Scale >= from.Scale && (!from.IsTimestamp() || to.Precision >= from.Precision)
		if args[i] = inner; lossless && from.Layout() != column.StringLayout && widens(from, to.Kind) && narrowLiterals(args, r.Args) {
			r.Args = args
			break
		}
	}
	return r
}

// evaluate turns an expression that reads no columns into a literal.
func (r Resolved) evaluate() (Resolved, error) {
	program, err := Compile(r)
	if err != nil {
		return r, err
	}
	out, err := program.Eval(&column.Batch{Rows: 1})
	if err != nil {
		return r, err
	}
	value := out.Columns[0].Value(0)
	value.Text = strings.Clone(value.Text)
	return Const(value), nil
}

// tryEvaluate returns r's value if its arguments are literals and it does not
// fail. Otherwise it returns r, to fail when a row reaches it.
func (r Resolved) tryEvaluate() Resolved {
	if r.hasConstantArgs() {
		r, _ = r.evaluate()
	}
	return r
}

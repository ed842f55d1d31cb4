package plan

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/expr"
	"github.com/weir/weir/window"
)

// node is an operator as it is drawn: a line and its notes, above its inputs.
type node struct {
	lines  []string
	inputs []node
}

func (n node) String() string {
	var text strings.Builder
	n.draw(&text, "\n")
	return text.String()
}

func (n node) draw(text *strings.Builder, indent string) {
	bar := "| "
	if n.inputs == nil {
		bar = "  "
	}
	text.WriteString(strings.Join(n.lines, indent+bar))
	for i, input := range n.inputs {
		text.WriteString(indent + "+----")
		if i < len(n.inputs)-1 {
			input.draw(text, indent+"|    ")
		} else {
			input.draw(text, indent+"     ")
		}
	}
}

// String draws the plan as a tree, with its scan at the bottom.
func (r *Resolved) String() string { return r.Annotate(func(*Resolved) []string { return nil }) }

// Annotate is like String, with more notes under each step.
func (r *Resolved) Annotate(notes func(step *Resolved) []string) string {
	return r.node(notes).String()
}

func (r *Resolved) node(notes func(step *Resolved) []string) node {
	n, name := node{lines: append(r.Operator.describe(r), notes(r)...)}, r.Operator.name()
	if op, ok := r.Operator.(interface{ kind() stepKind }); ok {
		name = string(op.kind())
	}
	n.lines[0] = strings.TrimSuffix(name+": "+n.lines[0], ": ")
	for _, input := range []*Resolved{r.Input, r.Right()} {
		if input != nil {
			n.inputs = append(n.inputs, input.node(notes))
		}
	}
	return n
}

func (s ScanOp) describe(r *Resolved) []string {
	lines := []string{fmt.Sprintf("%s columns=[%s]", s.Relation.Name, refs(r.Columns))}
	all := s.Relation.Columns
	if s.Range.Limited {
		lines = append(lines, "range: "+s.Range.describe(expr.Ref(all, all.Index(s.Relation.Time))))
	}
	if len(s.Key) > 0 {
		terms := make([]string, len(s.Key))
		for i, value := range s.Key {
			terms[i] = fmt.Sprintf("%s = %s", expr.Ref(all, all.Index(s.Relation.Key[i])), expr.Const(value))
		}
		lines = append(lines, "key: "+strings.Join(terms, ", "))
	}
	if s.NewestFirst {
		lines = append(lines, "newest segments first, until one answers")
	}
	return lines
}

func (r Range) describe(time expr.Resolved) string {
	at := func(t int64) string { return "'" + column.Value{Type: time.Type, Int: t}.String() + "'" }
	switch {
	case r.First > r.Last:
		return "empty"
	case r.First == r.Last:
		return time.String() + " = " + at(r.First)
	}
	text := time.String()
	if r.First > math.MinInt64 {
		text = at(r.First) + " <= " + text
	}
	if r.Last < math.MaxInt64 {
		text += " < " + at(r.Last+1)
	}
	return text
}

func (a AggregateOp) describe(r *Resolved) []string {
	keys := r.Columns[:len(a.Keys)]
	lines := []string{fmt.Sprintf("keys=[%s] aggregates=[%s]", named(a.Keys, keys), named(a.Calls, r.Columns[len(keys):]))}
	if d := a.Distribution; d != nil {
		if len(d.Key) == 0 {
			lines = append(lines, "distribution: Single")
		} else {
			lines = append(lines, "distribution: Hash("+strings.Join(keys.Pick(d.Key).Names(), ", ")+")")
		}
		for _, dropped := range d.Dropped {
			lines = append(lines, fmt.Sprintf("dropped %s: %s", expr.Ref(keys, dropped.Key), dropped.Reason))
		}
	}
	if a.TwoPhase {
		lines = append(lines, "phases: partial where rows are read, then final on the owning node")
	}
	return lines
}

func (OneRowOp) describe(*Resolved) []string { return []string{""} }

func (w WindowOp) kind() stepKind {
	switch {
	case w.IsBuckets():
		return bucketsStep
	case w.Sliced():
		return hopStep
	}
	return tumbleStep
}

func (w WindowOp) describe(*Resolved) []string {
	text := w.Time.String()
	if r := w.Resample; r != nil {
		text += fmt.Sprintf(" every=%s range=[%s, %s] zone=%s", r.Every, r.Start, r.End, r.Zone)
		if r.Interval != (window.Duration{}) {
			text += sizes(r.Step, r.Interval, "")
		}
	} else if !w.IsBuckets() {
		text += sizes(w.Slide, w.Size, w.Zone)
	}
	if w.Origin != nil {
		text += " origin=" + expr.Const(column.Value{Type: w.Time.Type, Int: w.Time.Type.Ticks(*w.Origin)}).String()
	}
	if w.Sliced() {
		return []string{text, "kept as slices, which are added up into windows on reading"}
	}
	return []string{text}
}

func (s SelectionOp) describe(*Resolved) []string { return []string{s.Predicate.String()} }

func (p ProjectionOp) describe(r *Resolved) []string { return []string{named(p.Exprs, r.Columns)} }

func (o OrderByOp) describe(*Resolved) []string {
	lines := []string{list(o.Keys, func(k OrderKey) string { return k.Expr.String() + direction(k.Descending, k.NullsFirst) })}
	if o.Top > 0 {
		lines = append(lines, fmt.Sprint("keeps only the top ", o.Top))
	}
	return lines
}

func (o OffsetOp) describe(*Resolved) []string { return []string{fmt.Sprint(o.Rows)} }

func (l LimitOp) describe(*Resolved) []string { return []string{fmt.Sprint(l.Rows)} }

func list[T any](items []T, text func(T) string) string {
	return strings.Join(mapped(items, text), ", ")
}

func refs(columns column.Schema) string {
	return list(columns.Positions(), func(i int) string { return expr.Ref(columns, i).String() })
}

func named(exprs []expr.Resolved, columns column.Schema) string {
	return list(columns.Positions(), func(i int) string {
		if name := columns[i].Name; name != exprs[i].Name {
			return exprs[i].String() + " AS " + name
		}
		return exprs[i].String()
	})
}

func sizes(slide, size window.Duration, zone string) (text string) {
	if slide != size {
		text = " slide=" + slide.String()
	}
	if text += " size=" + size.String(); zone != "" {
		text += " zone=" + zone
	}
	return text
}

func direction(descending, nullsFirst bool) string {
	switch {
	case descending && nullsFirst:
		return " DESC"
	case descending:
		return " DESC NULLS LAST"
	case nullsFirst:
		return " NULLS FIRST"
	}
	return ""
}

// String draws the plan as a tree, with its scan at the bottom.
func (p Plan) String() string { return p.node().String() }

func (p Plan) node() (top node) {
	for i, s := range p.steps {
		n := node{lines: []string{strings.TrimSuffix(string(s.kind)+": "+s.describe(), ": ")}}
		if i > 0 {
			n.inputs = []node{top}
		}
		if s.right != nil {
			n.inputs = append(n.inputs, s.right.node())
		}
		top = n
	}
	return top
}

func (s step) describe() string {
	aliased := func(e expr.Expr) string {
		if e.Alias != "" {
			return e.As("").String() + " AS " + e.Alias
		}
		return e.String()
	}
	switch s.kind {
	case scanStep:
		text := s.name
		if !s.from.IsZero() {
			text += " from=" + s.from.Format(time.RFC3339Nano)
		}
		if !s.to.IsZero() {
			text += " to=" + s.to.Format(time.RFC3339Nano)
		}
		return text
	case tumbleStep, hopStep:
		text := s.exprs[0].String() + sizes(s.slide, s.size, s.name)
		if len(s.exprs) > 1 {
			text += " origin=" + s.exprs[1].String()
		}
		return text
	case valuesStep:
		return list(s.rows, func(row []expr.Expr) string { return "(" + list(row, aliased) + ")" })
	case aggregateStep:
		return fmt.Sprintf("keys=[%s] aggregates=[%s]", list(s.exprs, aliased), list(s.aggregates, aliased))
	case orderByStep, rankStep:
		return list(s.order, func(k SortKey) string { return k.Expr.String() + direction(k.Descending, k.NullsFirst) })
	case offsetStep, limitStep:
		return fmt.Sprint(s.count)
	case aliasStep:
		if len(s.columns) > 0 {
			return s.name + "(" + strings.Join(s.columns, ", ") + ")"
		}
		return s.name
	}
	return list(s.exprs, aliased)
}

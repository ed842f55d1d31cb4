package expr

import (
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/zoned"
)

// Program evaluates expressions a batch at a time. It reuses its memory, so it
// is not for concurrent use.
type Program struct {
	steps []*step
	out   column.Batch
	// texts are the outputs that may have more text than the input.
	texts []*column.Vector
}

// Compile prepares expressions for evaluation. Equal parts are computed once.
func Compile(exprs ...Resolved) (*Program, error) {
	c := compiler{known: map[stepKey]*step{}}
	out := column.Batch{Columns: make([]*column.Vector, len(exprs))}
	var texts []*column.Vector
	for i, r := range exprs {
		s, err := c.compile(r, nil)
		if err != nil {
			return nil, err
		}
		if r.Type.Layout() == column.StringLayout && (r.Op != OpColumn || slices.Contains(out.Columns[:i], &s.out)) {
			texts = append(texts, &s.out)
		}
		out.Columns[i] = &s.out
	}
	return &Program{steps: c.steps, out: out, texts: texts}, CheckOperations(len(c.steps))
}

// Eval returns a column for each expression, borrowed until the next call and
// for no longer than in is. Columns of in that are not read may be nil.
func (p *Program) Eval(in *column.Batch) (*column.Batch, error) {
	made, given := 0, 0
	for _, s := range p.steps {
		s.earlier = made
		if err := s.eval(in); err != nil {
			return nil, err
		}
		made += len(s.text)
	}
	for _, v := range p.texts {
		given += v.TextBytes()
	}
	if err := column.CheckText(given); err != nil {
		return nil, err
	}
	p.out.Rows = in.Rows
	return &p.out, nil
}

type compiler struct {
	steps []*step
	known map[stepKey]*step
}

// stepKey identifies what a step computes.
type stepKey struct {
	op    Op
	name  string
	zone  string
	t     column.Type
	index int
	value column.Value
	float uint64 // the value's, by bits: 0 and -0 differ
	args  string

	precise bool
}

// branch is the rows that reach an argument of CASE, coalesce, AND or OR. The
// steps in it treat all other rows as NULL, and so raise no errors for them.
type branch struct {
	parent    *branch
	condition *step
	entry     outcomes
	// others is the step whose NULLs mark the other rows, once something needs it.
	others *step
	// closed is set once the branch is compiled: its results are of no use outside.
	closed bool
}

func (c *compiler) compile(r Resolved, within *branch) (*step, error) {
	key := stepKey{op: r.Op, name: r.Name, zone: r.Zone, t: r.Type, index: r.Index, value: r.Value, float: math.Float64bits(r.Value.Float)}
	key.value.Float, key.precise = 0, r.Precise
	var list *valueSet
	if r.Op == OpCall && r.Name == "in" && len(r.Args) > 1 {
		list, r.Args = splitList(r.Args)
		key.value.Text = list.identity()
	}
	args, err := c.compileArgs(r, within)
	if err != nil {
		return nil, err
	}
	ids := make([]byte, 0, 16)
	for _, arg := range args {
		ids = binary.AppendUvarint(ids, uint64(arg.id))
	}
	key.args = string(ids)
	if s := c.known[key]; s != nil && (s.within == nil || !s.within.closed) {
		return s, nil
	}
	s := &step{source: r, list: list}
	if r.Zone != "" {
		if s.location, err = r.zones.Load(r.Zone); err != nil {
			return nil, err
		}
		s.zone = zoned.Of(s.location)
	}
	for _, arg := range args {
		s.args = append(s.args, &arg.out)
	}
	safe, ok := s.bind()
	if !ok {
		return nil, fault.New(fault.Unsupported, "cannot evaluate %s", r)
	}
	if !safe && within != nil {
		s.within, s.unreached = within, &c.others(within).out
	}
	c.known[key] = c.add(s)
	return s, nil
}

func (c *compiler) compileArgs(r Resolved, within *branch) (args []*step, err error) {
	args, outer := make([]*step, len(r.Args)), within
	for i, arg := range r.Args {
		if r.Name == "case" && i%2 == 1 {
			then := &branch{parent: within, condition: args[i-1], entry: whenTrue}
			args[i], err = c.compile(arg, then)
			then.closed = true
			within = &branch{parent: within, condition: args[i-1], entry: whenFalse | whenNull}
		} else {
			args[i], err = c.compile(arg, within)
			if entry, lazy := goesOn[r.Name]; lazy {
				within = &branch{parent: within, condition: args[i], entry: entry}
			}
		}
		if err != nil {
			return nil, err
		}
	}
	for ; within != outer; within = within.parent {
		within.closed = true
	}
	return args, nil
}

func (c *compiler) others(b *branch) *step {
	if b.others == nil {
		s := &step{source: apply("branch", column.Boolean), run: b.entry.nullOthers, args: []*column.Vector{&b.condition.out}, seesNulls: true}
		if b.parent != nil {
			s.unreached = &c.others(b.parent).out
		}
		b.others = c.add(s)
	}
	return b.others
}

func (c *compiler) add(s *step) *step {
	s.id, c.steps = len(c.steps), append(c.steps, s)
	return s
}

// bind finds the step's kernel, and reports whether it is safe on any row.
func (s *step) bind() (safe, ok bool) {
	r := s.source
	switch f, isForm := forms[r.Name]; {
	case r.Op == OpColumn || r.Op == OpLiteral:
		return true, r.Index >= 0
	case r.Op == OpCast && len(r.Args) == 1:
		if r.Zone == "" && keepsBits(r.Args[0].Type, r.Type) {
			return true, true
		}
		s.run = castKernel(r.Args[0].Type, r.Type)
	case r.Op != OpCall:
	case isForm:
		s.run, s.seesNulls = f.run, f.seesNulls
		return f.safe, s.list != nil || f.takes(len(r.Args))
	case r.Precise && r.Type == column.Float64:
		s.run = preciseKernels[overloadKey{r.Name, len(r.Args)}]
	default:
		for _, o := range functions[r.Name] {
			if slices.EqualFunc(o.params, r.Args, func(kind column.Kind, arg Resolved) bool { return kind == arg.Type.Kind }) {
				s.run = o.run
			}
		}
	}
	return false, s.run != nil
}

// Converter converts the columns that a reader has decoded to their declared
// type. It is not for concurrent use.
type Converter struct {
	program *Program
	in      column.Batch
}

// NewConverter allows the casts of [Resolved.Assign], and text to any type.
func NewConverter(from, to column.Type, zone *time.Location) (*Converter, error) {
	if from.Kind != column.KindString && !assignable(from, to) {
		return nil, fault.New(fault.TypeMismatch, "cannot convert type %s to %s", from.SQL(), to.SQL())
	}
	r, err := Resolved{Op: OpColumn, Type: from}.cast(to, assignment, zone)
	if err != nil {
		return nil, err
	}
	program, err := Compile(r)
	return &Converter{program: program, in: column.Batch{Columns: make([]*column.Vector, 1)}}, err
}

// Convert returns v in the new type, borrowed until the next call and for no
// longer than v is. With an error, badRow is the row that caused it.
func (c *Converter) Convert(v *column.Vector) (out *column.Vector, badRow int, err error) {
	c.in.Rows, c.in.Columns[0] = v.Len(), v
	result, err := c.program.Eval(&c.in)
	if err != nil {
		return nil, c.program.steps[len(c.program.steps)-1].badRow, err
	}
	return result.Columns[0], 0, nil
}

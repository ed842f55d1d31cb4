package sql

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/pgcatalog"
	"github.com/weir/weir/internal/setting"
)

// Set is SET, RESET or DISCARD ALL.
type Set struct {
	// Tag says which.
	Tag     string
	Changes []Change
	// Local changes last until the transaction ends.
	Local bool
	// All resets every setting.
	All bool
}

// Change gives a setting a value, or its default.
type Change struct {
	Name, Value string
	Default     bool
	Position    int
}

// Show is SHOW of one setting.
type Show struct {
	Name     string
	Position int
}

// Deallocate is DEALLOCATE. The name is empty for ALL.
type Deallocate struct{ Name string }

func (*Set) statement()        {}
func (*Show) statement()       {}
func (*Deallocate) statement() {}

// DiscardAll is the tag of the [Set] that also forgets prepared statements.
const DiscardAll = "DISCARD ALL"

// set converts the SET or RESET at token i.
func (p *parser) set(i int) *Set {
	s := p.tree().GetVariableSetStmt()
	p.refuse(s == nil, p.position(i), "SET CONSTRAINTS")
	set := &Set{Tag: strings.ToUpper(p.spelling(i)), Local: s.IsLocal}
	switch s.Kind {
	case ast.VariableSetKind_VAR_SET_CURRENT:
		p.refuse(true, p.position(i), "FROM CURRENT")
	case ast.VariableSetKind_VAR_RESET_ALL:
		set.All = true
	case ast.VariableSetKind_VAR_SET_MULTI:
		p.refuse(s.Name == "TRANSACTION SNAPSHOT", p.position(i), "SET TRANSACTION SNAPSHOT")
		prefix := "default_"
		if s.Name == "TRANSACTION" {
			prefix, set.Local = "", true
		}
		set.Changes = p.modes(prefix, s.Args)
	case ast.VariableSetKind_VAR_SET_VALUE:
		set.Changes = []Change{{Name: s.Name, Value: p.settingValues(s.Name, s.Args), Position: p.locate(s.Args[0])}}
	default:
		set.Changes = []Change{{Name: s.Name, Default: true, Position: p.position(i)}}
	}
	return set
}

// modes converts a transaction's modes into settings, whose names get a prefix.
func (p *parser) modes(prefix string, modes []*ast.Node) (changes []Change) {
	for _, node := range modes {
		mode := node.GetDefElem()
		changes = append(changes, Change{Name: prefix + mode.Defname, Value: p.settingValue(mode.Arg), Position: at(mode.Location)})
	}
	return changes
}

func (p *parser) settingValues(name string, args []*ast.Node) string {
	if len(args) > 1 && !setting.TakesList(name) {
		p.fail(fault.New(fault.BadParameter, "SET %s takes only one argument", name).At(p.locate(args[1])))
	}
	if strings.EqualFold(name, "timezone") {
		return p.zone(args[0])
	}
	values := make([]string, len(args))
	for i, arg := range args {
		if values[i] = p.settingValue(arg); strings.EqualFold(name, "search_path") {
			values[i] = pgcatalog.Quote(values[i])
		}
	}
	return strings.Join(values, ", ")
}

func (p *parser) settingValue(arg *ast.Node) string {
	p.refuse(arg.GetAConst() == nil, p.locate(arg), "a setting that is not a constant")
	return p.expr(arg).Value.String()
}

// zone returns a zone's name, or an ISO offset such as +05:45.
func (p *parser) zone(arg *ast.Node) string {
	position := p.locate(arg)
	if cast := arg.GetTypeCast(); cast != nil {
		if p.is(p.tokenAt(position)+2, "to") { // HOUR TO MINUTE is how SQL spells an offset.
			cast.TypeName.Typmods = nil
		}
		d := p.duration(arg)
		if d.Months != 0 || d.Days != 0 {
			p.fail(fault.New(fault.BadParameter, "time zone interval must not include months or days").At(position))
		}
		return p.offset(d.Ticks.Hours(), position)
	}
	value := p.expr(arg)
	if hours, err := strconv.ParseFloat(value.Value.String(), 64); err == nil {
		return p.offset(hours, position)
	}
	return p.zoneName(value)
}

// offset spells some hours east of Greenwich as in ISO 8601, to the second.
func (p *parser) offset(hours float64, position int) string {
	seconds := math.Round(hours * 3600)
	if math.IsNaN(hours) || math.Abs(seconds) >= 24*3600 {
		p.fail(fault.New(fault.BadParameter, "UTC timezone offset is out of range").At(position))
	}
	sign := '+'
	if seconds < 0 {
		sign = '-'
	}
	clock := time.Unix(int64(math.Abs(seconds)), 0).UTC().Format(time.TimeOnly)
	return fmt.Sprintf("%c%s", sign, strings.TrimSuffix(clock, ":00"))
}

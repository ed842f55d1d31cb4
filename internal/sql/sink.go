package sql

// Sink is the kind in DROP SINK and ALTER SINK.
const Sink Kind = "SINK"

// CreateSink is CREATE SINK.
type CreateSink struct {
	Name, View  string
	IfNotExists bool
	Options     []Option
	// Position is the view's.
	Position int
}

// AlterLink is ALTER {SOURCE | SINK} with SET or RESET. Its View is either's name.
type AlterLink struct {
	Kind Kind
	Alter
}

// PauseSink is ALTER SINK with PAUSE, or if Paused is false with RESUME.
type PauseSink struct {
	Name   string
	Paused bool
	// Position is the name's.
	Position int
}

func (*CreateSink) statement() {}
func (*PauseSink) statement()  {}
func (*AlterLink) statement()  {}

func (p *parser) createSink() *CreateSink {
	sink := &CreateSink{IfNotExists: p.accept("if", "not", "exists"), Name: p.name()}
	p.expect("from")
	sink.Position, sink.View = p.here(), p.name()
	sink.Options = p.liftWith()
	p.finish()
	return sink
}

func (p *parser) alterSink() Statement {
	position := p.here()
	name := p.name()
	paused := p.accept("pause")
	if paused || p.accept("resume") {
		p.finish()
		return &PauseSink{Name: name, Paused: paused, Position: position}
	}
	return &AlterLink{Sink, *p.settings(&Alter{Position: position, View: name})}
}

func (p *parser) dropSink() *Drop {
	drop := &Drop{Kind: Sink, IfExists: p.accept("if", "exists")}
	for more := true; more; more = p.accept(",") {
		drop.Names = append(drop.Names, p.name())
	}
	p.finish()
	return drop
}

package sql

import "github.com/weir/weir/internal/fault"

func (p *parser) advanceClock() *AdvanceClock {
	p.expect("clock", "to")
	advance := &AdvanceClock{Position: p.here()}
	advance.To, _ = p.timestamp()
	p.finish()
	return advance
}

func (p *parser) subscribe() *Subscribe {
	p.expect("to")
	subscribe := &Subscribe{Position: p.here()}
	if subscribe.View = p.name(); p.accept("from") {
		cursor := p.expr(p.fragment(p.span()))
		if subscribe.Cursor = cursor.Value.Text; !isString(cursor) || subscribe.Cursor == "" {
			p.fail(fault.New(fault.BadParameter, "expected a cursor, in quotes").At(cursor.Position))
		}
	}
	p.finish()
	return subscribe
}

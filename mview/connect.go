package mview

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/catalog"
	"github.com/weir/weir/internal/cluster"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/link"
	"github.com/weir/weir/internal/sql"
	"github.com/weir/weir/state"
)

// Connector is a kind of thing that sources read or sinks write. The packages under
// connector have them.
type Connector = link.Connector

// Connectors lets sources and sinks use some connectors. A source or a sink whose
// connector is left out does not run, and weir_sources or weir_sinks says so.
func Connectors(connectors ...Connector) Option {
	return func(o *options) { o.connectors = append(o.connectors, connectors...) }
}

// Link says what a source reads or a sink writes, as the WITH clause of SQL does. The
// packages under connector make them.
type Link struct {
	Connector string
	Options   map[string]string
	// Zone is for times that are written without one. Nil is UTC.
	Zone *time.Location
}

const connectorOption = "connector"

// linkOf takes a link out of some options, and leaves those that own has setters for.
func linkOf(options []sql.Option, zone *time.Location, own setters) (l *Link, rest []sql.Option) {
	if !slices.ContainsFunc(options, func(o sql.Option) bool { return o.Name == connectorOption }) {
		return nil, options
	}
	l = &Link{Options: map[string]string{}, Zone: zone}
	for _, option := range options {
		switch {
		case option.Name == connectorOption:
			l.Connector = strings.ToLower(option.Value)
		case own[option.Name] != nil:
			rest = append(rest, option)
		default:
			l.Options[option.Name] = option.Value
		}
	}
	return l, rest
}

func (db *DB) defineLink(l *Link) (*catalog.Link, error) {
	var names []string
	for _, connector := range db.connectors {
		names = append(names, connector.Name)
	}
	if !slices.Contains(names, l.Connector) {
		return nil, fault.New(fault.UndefinedObject, "there is no connector %q", l.Connector).
			WithHint("those given to mview.Connectors are: %s", strings.Join(names, ", ")).Suggest(l.Connector, names)
	}
	if err := db.member.checkConnector(db.connectors[slices.Index(names, l.Connector)]); err != nil {
		return nil, err
	}
	zone, err := db.zones.Keep(l.Zone.String())
	if err != nil {
		return nil, err
	}
	options := maps.Clone(l.Options)
	for _, name := range db.connectors[slices.Index(names, l.Connector)].Paths {
		if options[name] != "" {
			if options[name], err = db.files.Anchor(options[name]); err != nil {
				return nil, err
			}
		}
	}
	return &catalog.Link{Connector: l.Connector, Options: options, Zone: zone.String()}, nil
}

func (db *DB) spec(name string, l *catalog.Link, columns column.Schema) link.Spec {
	zone, _ := db.zones.Load(l.Zone) // it was checked when it was defined
	s := link.Spec{Connector: Connector{Name: l.Connector}, Options: l.Options, Endpoint: link.Endpoint{Name: name, Columns: columns, Zone: zone, Files: db.files}}
	if i := slices.IndexFunc(db.connectors, func(c Connector) bool { return c.Name == l.Connector }); i >= 0 {
		s.Connector = db.connectors[i]
	}
	return s
}

// links are the running readers and writers. Only whoever is defining changes them.
type links struct {
	mu      sync.Mutex
	readers map[state.ViewID]runningReader
	writers map[state.ViewID]runningWriter
}

type runningReader struct {
	*link.Reader
	definition *catalog.Source
}

type runningWriter struct {
	*link.Writer
	definition *catalog.Sink
	view       *openView
}

func (l *links) reader(id state.ViewID) *link.Reader {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.readers[id].Reader
}

func (l *links) writer(id state.ViewID) *link.Writer {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.writers[id].Writer
}

// stopLinks stops the readers and writers whose definitions are not those of some relations.
func (db *DB) stopLinks(r *relations) {
	l := &db.links
	for id, running := range l.readers {
		if s := r.sources[running.definition.Name]; s == nil || s.Source != running.definition {
			running.Stop()
			l.mu.Lock()
			delete(l.readers, id)
			l.mu.Unlock()
		}
	}
	for id, running := range l.writers {
		if _, v := r.byID(running.definition.View); r.sinks[running.definition.Name] != running.definition || v != running.view {
			running.Stop()
			l.mu.Lock()
			delete(l.writers, id)
			l.mu.Unlock()
		}
	}
}

// superviseLinks has a reader or a writer run for each of the current definitions.
func (db *DB) superviseLinks() {
	r, l := db.relations.Load(), &db.links
	ctx, leads := db.tenure()
	if !leads {
		return
	}
	db.stopLinks(r)
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range r.sources {
		if s.Link != nil && l.readers[s.id()].Reader == nil {
			l.readers[s.id()] = runningReader{link.Read(ctx, db.linked(s)), s.Source}
		}
	}
	for _, s := range r.sinks {
		if l.writers[s.ID].Writer == nil {
			_, v := r.byID(s.View)
			l.writers[s.ID] = runningWriter{link.Write(ctx, db.linkedSink(s, v)), s, v}
		}
	}
}

// Flush returns once each source has committed what its connector can read now, and each
// sink that is not paused has then delivered what is committed. It fails if one of them does meanwhile.
func (db *DB) Flush(ctx context.Context) error {
	return db.use(func() (err error) {
		r := db.relations.Load()
		if !r.working() {
			return cluster.ErrNotLeader()
		}
		defer func() {
			if !r.leads() { // so positions may show that were never committed
				err = cluster.ErrNotLeader()
			}
		}()
		for name, s := range r.sources {
			if reader := db.links.reader(s.id()); reader != nil {
				if err := reader.Flush(ctx); err != nil {
					return fault.Within(err, "source %q", name)
				}
			}
		}
		for name, s := range r.sinks {
			if writer := db.links.writer(s.ID); writer != nil {
				if err := writer.Flush(ctx); err != nil {
					return fault.Within(err, "sink %q", name)
				}
			}
		}
		return nil
	})
}

// alterLink changes a connector's options, if it can connect with the new ones.
func (db *DB) alterLink(ctx context.Context, statement *sql.AlterLink) error {
	altered := func(old *catalog.Link) (*catalog.Link, error) {
		l := new(*old)
		l.Options = map[string]string{}
		maps.Copy(l.Options, old.Options)
		fixed := append([]string{connectorOption, link.StartOption, "max_future", "idle_timeout"}, db.spec("", l, nil).Connector.Fixed...)
		for i, option := range slices.Concat(statement.Set, statement.Reset) {
			if slices.Contains(fixed, option.Name) {
				return nil, fault.New(fault.Unsupported, "option %s cannot be changed", option.Name).WithHint("drop %q and create it again", statement.View).At(option.Position)
			}
			if l.Options[option.Name] = option.Value; i >= len(statement.Set) {
				delete(l.Options, option.Name)
			}
		}
		return l, nil
	}
	return db.redefine(ctx, func(next *relations) (err error) {
		if statement.Kind == sql.Sink {
			old, err := next.sink(statement.View)
			if err != nil {
				return err
			}
			sink := new(*old)
			if sink.Link, err = altered(old.Link); err != nil {
				return err
			}
			return db.putSink(ctx, next, sink)
		}
		old, err := next.source(statement.View)
		if err != nil {
			return err
		} else if old.Link == nil {
			return fault.New(fault.WrongObject, "source %q has no connector whose options could change", old.Name)
		}
		definition := new(*old.Source)
		if definition.Link, err = altered(old.Link); err == nil {
			_, _, err = db.spec(old.Name, definition.Link, old.Columns).End(ctx)
		}
		if err != nil {
			return err
		}
		return db.reconnect(ctx, next, []*source{next.putSource(definition, old.inlet)}, func() error { return db.save(old.Name, catalog.Entry{Source: definition}) })
	})
}

var (
	statusColumns = append(texts("state", "error"), column.Field{Name: "since", Type: column.TimestampTZ}, column.Field{Name: "backlog", Type: column.Int64})
	sourceColumns = slices.Concat(texts("name", "connector"), statusColumns, integers("partitions", "rows_in", "rejected_rows"))
	sinkColumns   = slices.Concat(texts("name", "view_name", "connector"), statusColumns, integers("snapshots"))
)

func integers(names ...string) column.Schema {
	columns := texts(names...)
	for i := range columns {
		columns[i].Type = column.Int64
	}
	return columns
}

func statusValues(status link.Status) []column.Value {
	values := []column.Value{text(status.State), column.Null(column.String), column.ValueOf(status.Since.Truncate(time.Microsecond)), column.ValueOf(status.Backlog)}
	if status.Err != nil {
		values[1] = text(strings.ToValidUTF8(status.Err.Error(), "?"))
	}
	return values
}

func sourceRows(_ context.Context, r *relations, _ []int) column.Stream {
	var rows []column.Stream
	for _, name := range slices.Sorted(maps.Keys(r.sources)) {
		s := r.sources[name]
		if s.Table {
			continue
		}
		values, in := []column.Value{text(name)}, s.intake.Load()
		if reader := r.db.links.reader(s.id()); reader != nil && s.Link != nil {
			values = slices.Concat(values, []column.Value{text(s.Link.Connector)}, statusValues(reader.Status()), []column.Value{column.ValueOf(len(in.Read.Partitions))})
		}
		for len(values) < len(sourceColumns)-2 {
			values = append(values, column.Null(sourceColumns[len(values)].Type))
		}
		rows = append(rows, oneRow(append(values, column.ValueOf(s.rows.Load()), column.ValueOf(in.Rejected.Count))...))
	}
	return column.Concat(rows)
}

func sinkRows(_ context.Context, r *relations, _ []int) column.Stream {
	var rows []column.Stream
	for _, name := range slices.Sorted(maps.Keys(r.sinks)) {
		if s := r.sinks[name]; r.db.links.writer(s.ID) != nil {
			writer := r.db.links.writer(s.ID)
			rows = append(rows, oneRow(slices.Concat([]column.Value{text(name), r.nameOf(s.View), text(s.Link.Connector)},
				statusValues(writer.Status()), []column.Value{column.ValueOf(writer.Sent().Snapshots)})...))
		}
	}
	return column.Concat(rows)
}

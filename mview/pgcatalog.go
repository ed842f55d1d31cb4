package mview

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/column"
	"github.com/weir/weir/internal/pgcatalog"
	"github.com/weir/weir/internal/setting"
)

// sessionKey finds, in a statement's context, the session that runs it.
type sessionKey struct{}

func init() {
	for name, v := range pgcatalog.Views {
		systemViews[name] = systemView{v.Columns, func(ctx context.Context, r *relations, _ []int) column.Stream {
			if v.Rows == nil {
				return column.Concat(nil)
			}
			s, ok := ctx.Value(sessionKey{}).(*Session)
			if !ok { // A plan from the builder has none.
				s = &Session{settings: settingsFrom(setting.Defaults())}
			}
			return v.Rows(s.catalog(r))
		}}
	}
}

// catalog returns the database as PostgreSQL's catalog would have it.
func (s *Session) catalog(r *relations) *pgcatalog.Database {
	d := &pgcatalog.Database{Name: cmp.Or(s.Database, "weir"), User: s.user(), ProcessID: s.ProcessID, Relations: r.described}
	for one := range s.settings.All() {
		d.Settings = append(d.Settings, s.shown(one))
	}
	return d
}

// described yields every relation, in order of name.
func (r *relations) described(yield func(pgcatalog.Relation) bool) {
	var systemID uint32
	for _, name := range slices.Sorted(maps.Keys(r.schema)) {
		d := pgcatalog.Relation{Kind: pgcatalog.MaterializedView, Schema: pgcatalog.Public, Name: name, Columns: r.schema[name].Columns}
		if s := r.sources[name]; s != nil {
			d.ID = s.ID
			if d.Kind, d.PrimaryKey, d.NotNull, d.Defaults = pgcatalog.Source, s.PrimaryKey, s.NotNull, s.Defaults; s.Table {
				d.Kind = pgcatalog.Table
			}
		} else if v := r.views[name]; v != nil {
			d.ID = uint32(v.id())
		} else {
			systemID++
			d.ID, d.Kind, d.Schema = systemID, pgcatalog.SystemView, pgcatalog.Catalog
			if schema, bare, qualified := strings.Cut(name, "."); qualified {
				d.Schema, d.Name = schema, bare
			}
		}
		if !yield(d) {
			return
		}
	}
}

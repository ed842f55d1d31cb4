// Package postgres keeps a PostgreSQL table equal to a view. Its connector is named
// "postgresql", and needs PostgreSQL 15 or later.
package postgres

import (
	"time"

	"github.com/weir/weir/connector/internal/config"
	"github.com/weir/weir/connector/internal/secure"
	"github.com/weir/weir/mview"
)

const name = "postgresql"

// Connector is for [mview.Connectors].
func Connector() mview.Connector {
	return mview.Connector{Name: name, OpenOutput: openOutput, Fixed: []string{"schema", "table"}}
}

// TLS asks for an encrypted connection to a server whose certificate is checked.
type TLS = secure.TLS

// Sink upserts a view's rows into a table, by the view's key.
type Sink struct {
	// URL is as in postgres://user@host:5432/database. Nothing is taken from the environment.
	URL string
	// Password may be in the URL instead.
	Password string
	TLS      *TLS
	// Table is created if it is missing. Schema defaults to the user's search path.
	Schema, Table string
	// FlushEvery is the time between transactions. The default is a second.
	FlushEvery time.Duration
}

// Link is for [mview.DB.CreateSink].
func (s Sink) Link() *mview.Link {
	return config.Link(name, nil, s.TLS.Options(""), map[string]string{
		"url": s.URL, "password": s.Password, "schema": s.Schema, "table": s.Table, "flush_every": config.Duration(s.FlushEvery),
	})
}

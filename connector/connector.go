// Package connector lets sources read from, and sinks write to, things outside the
// database. Package mview links none of them, so a program takes all with [All], or only
// those that it needs from the packages below this one, with [mview.Connectors].
//
// Each of those has a Connector function, and typed configs whose Link method gives what
// [mview.Source] and [mview.DB.CreateSink] take. They are the options of CREATE SOURCE
// and CREATE SINK in SQL.
package connector

import (
	"github.com/weir/weir/connector/file"
	"github.com/weir/weir/connector/kafka"
	"github.com/weir/weir/connector/nats"
	"github.com/weir/weir/connector/parquet"
	"github.com/weir/weir/connector/postgres"
	"github.com/weir/weir/connector/webhook"
	"github.com/weir/weir/mview"
)

// All gives a database every connector.
func All() mview.Option {
	return mview.Connectors(
		file.Connector(),
		kafka.Connector(),
		nats.Connector(),
		parquet.Connector(),
		postgres.Connector(),
		webhook.Connector(),
	)
}

// Package concurrency tests many sessions at once against a model. They run random transactions,
// pipelines, upserts, key updates, deletes, expiring rows, batch ids and DDL, through Go and the
// PostgreSQL protocol, on one process and on a cluster. It has only tests.
//
// A seed fixes each session's random choices, and not the order in which sessions run. For a long run:
//
//	go test ./internal/concurrency -v -seeds 100 -operations 500 -timeout 1h
package concurrency

package postgres

import (
	"context"
	"fmt"

	"github.com/weir/weir/internal/fault"
)

// CanResume reports whether the last step that the table has is the one numbered sequence.
// It is not after a truncation, a restore of either side, or a failover that lost commits.
// A delete leaves no number, so after one the sink sends a snapshot to be safe.
func (o *output) CanResume(ctx context.Context, sequence int64) (bool, error) {
	if o.oid == 0 {
		return true, nil // Write reports that the table was dropped
	}
	var highest int64
	err := o.conn.QueryRow(ctx, fmt.Sprintf("SELECT coalesce(max(%s), 0) FROM %s", sequenceColumn, o.table.name)).Scan(&highest)
	return highest == sequence, explain(err)
}

// getFileNodes lists the files of the table and its partitions. TRUNCATE replaces them, as does recreating the table.
func (o *output) getFileNodes(ctx context.Context) (string, error) {
	var fileNodes string
	err := o.conn.QueryRow(ctx, `SELECT coalesce(array_agg(pg_relation_filenode(relid) ORDER BY relid)::text, '')
		FROM (SELECT to_regclass($1) AS relid UNION SELECT relid FROM pg_partition_tree(to_regclass($1))) AS relations`, o.table.name).Scan(&fileNodes)
	return fileNodes, explain(err)
}

// checkFileNodes fails if the table's files have changed since the sink connected. The sink then
// reconnects, and [output.CanResume] decides whether rows were lost.
func (o *output) checkFileNodes(ctx context.Context) error {
	fileNodes, err := o.getFileNodes(ctx)
	if err == nil && fileNodes != o.fileNodes {
		return fault.New(fault.NotReady, "table %s was truncated, rewritten or replaced", o.table.name)
	}
	return err
}

// ensureReplicaIdentity gives a published table a replica identity if it has none, since
// PostgreSQL would refuse its updates and deletes.
func (o *output) ensureReplicaIdentity(ctx context.Context) error {
	var missing bool
	err := o.conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_class c
		JOIN pg_namespace n ON n.oid = c.relnamespace
		JOIN pg_publication_tables t ON (t.schemaname, t.tablename) = (n.nspname, c.relname)
		JOIN pg_publication p USING (pubname)
		WHERE c.oid = $1 AND (p.pubupdate OR p.pubdelete) AND c.relreplident = 'd' AND pg_get_replica_identity_index(c.oid) IS NULL)`, o.oid).Scan(&missing)
	if err != nil || !missing {
		return err
	}
	statement := o.table.buildReplicaIdentity()
	if err := o.run(ctx, statement); err != nil {
		return fault.Within(err, "the table is published, so it needs %s", statement)
	}
	return nil
}

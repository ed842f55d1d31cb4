package flight

import (
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"
)

func TestOverlappingUpdatesAreEachAppliedOnce(t *testing.T) {
	f := start(t)
	var writers errgroup.Group
	for range 4 {
		upsert := must(f.Prepare(f.ctx, "INSERT INTO items VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET name = items.name || excluded.name"))
		writers.Go(func() error {
			for range 25 {
				upsert.SetRecordReader(stream(batch(itemRows, `[{"id": 1, "name": "a"}, {"id": 2, "name": "b"}]`)))
				rowCount, err := upsert.ExecuteUpdate(f.ctx)
				if err != nil || rowCount != 2 {
					return fmt.Errorf("the update wrote %d rows, with the error %w", rowCount, err)
				}
			}
			return nil
		})
	}
	f.check(writers.Wait())
	f.equal(f.query("SELECT id, length(name) FROM items ORDER BY id"), "1 100; 2 100")
}

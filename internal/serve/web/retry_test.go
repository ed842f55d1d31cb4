package web_test

import (
	"fmt"
	"sync"
	"testing"
)

func TestOverlappingRequestsInsertEachKeyOnce(t *testing.T) {
	s := serve(t, openPolicy(nil), "CREATE TABLE t (id INT PRIMARY KEY)")
	var writers sync.WaitGroup
	for range 4 {
		writers.Go(func() {
			for id := range 50 {
				const insert = "INSERT INTO t VALUES (%d) ON CONFLICT DO NOTHING;"
				s.expect(200, `"tag":"INSERT`, "POST /query", fmt.Sprintf(insert+insert, id, id+50))
			}
		})
	}
	writers.Wait()
	s.expect(200, "count\n100\n", "POST /query?format=csv", "SELECT count(*) FROM t")
}

//go:build integration

package bench

import (
	"context"
	"log"
	"os"
	"testing"

	"github.com/weir/weir/internal/cluster/jetstream/natstest"
)

func TestMain(m *testing.M) {
	if os.Args[len(os.Args)-1] != "member" {
		m.Run()
	} else if err := ServeMember(context.Background(), os.Stdin, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func TestClusterSkew(t *testing.T) {
	c := ClusterConfig{Config: tiny(t, "customer", "costs"), Slices: 3, Batch: 1000, Member: []string{os.Args[0], "member"}, Server: natstest.Program()}
	report, err := ClusterSkew(t.Context(), c)
	if err != nil || len(report.Outcomes) != 3 || len(report.Costs) != 4 {
		t.Fatalf("%v\n%s", err, report)
	}
	hashed, byDefault := report.Outcomes[hashAll], report.Outcomes[twoPhase]
	if hashed.Partials.Total != int64(c.Rows) || byDefault.Partials.Total >= hashed.Partials.Total || byDefault.NetworkBytes < byDefault.Partials.Total {
		t.Errorf("the counters are wrong:\n%s", report)
	}
	if hashed.Reads[1].Nodes != Members || byDefault.Reads[1].Nodes != 1 || byDefault.Reads[2].Nodes != Members {
		t.Errorf("the reads touch the wrong members:\n%s", report)
	}
	if left, err := os.ReadDir(c.Dir); len(left) > 0 || err != nil {
		t.Errorf("scratch files are left: %v, %v", left, err)
	}
}
